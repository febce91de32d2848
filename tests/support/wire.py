"""A scripted reply in the wire format that a request asks for."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    """A tool call. Text as its input makes it one of the Responses API's custom calls."""

    name: str
    input: dict | str


def render(request, reply, number):
    """The content type and the body."""
    route = request.path.partition("?")[0].rpartition("/")[2]
    if isinstance(reply, dict | list):
        reply = Call("StructuredOutput", reply) if "StructuredOutput" in request.tools else json.dumps(reply)
    if route == "completions" and not request.body.get("stream"):
        message, finish = _chat_message(reply, number)
        return "application/json", json.dumps({"choices": [{"message": message, "finish_reason": finish}]})
    if route == "completions":
        chunks = [*map(json.dumps, _chat_chunks(reply, number)), "[DONE]"]
        return "text/event-stream", "".join(f"data: {chunk}\n\n" for chunk in chunks)
    events = {"messages": _messages_events, "responses": _responses_events}[route](request, reply, number)
    return "text/event-stream", "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n" for kind, fields in events
    )


def _chat_message(reply, number):
    if isinstance(reply, str):
        return {"role": "assistant", "content": reply}, "stop"
    function = {"name": reply.name, "arguments": json.dumps(reply.input)}
    call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
    return {"role": "assistant", "tool_calls": [call]}, "tool_calls"


def _chat_chunks(reply, number):
    message, finish = _chat_message(reply, number)
    chunk = {"id": f"chat_{number}", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    yield {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]}
    yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}


def _messages_events(request, reply, number):
    if isinstance(reply, str):
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}, "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.name, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(reply.input)}, "tool_use"
    message = {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": [],
        "usage": {"input_tokens": 100, "output_tokens": 1},
    }
    yield "message_start", {"message": message}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": stop}, "usage": {"output_tokens": 10}}
    yield "message_stop", {}


def _responses_events(request, reply, number):
    if isinstance(reply, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    elif isinstance(reply.input, str):
        item = {"type": "custom_tool_call", "input": reply.input}
    else:
        item = {"type": "function_call", "arguments": json.dumps(reply.input)}
    if isinstance(reply, Call):
        item |= {"name": reply.name, "call_id": f"call_{number}"}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    yield "response.created", {"response": {"id": f"resp_{number}"}}
    yield "response.output_item.done", {"item": {"id": f"item_{number}", **item}}
    yield "response.completed", {"response": {"id": f"resp_{number}", "usage": usage}}
