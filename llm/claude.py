"""The `claude` CLI, with the user's sign-in and none of their hooks, plugins, tools or instructions."""

import orjson

from debriefd.config.sections import ModelSettings
from debriefd.core.text import string
from debriefd.llm.base import ModelError, Schema
from debriefd.llm.process import failure, open_client
from debriefd.llm.prompt import records

_FLAGS = (
    "--print",
    "--output-format=json",
    "--no-session-persistence",
    "--safe-mode",
    "--strict-mcp-config",
    "--tools=",
    # The user's own choice survives safe mode, and would have every lesson written in that language.
    '--settings={"language":""}',
    # The client asks again after an answer that does not fit the schema.
    "--max-turns=3",
)


def ask(settings: ModelSettings, system: str, prompt: str, schema: Schema) -> object:
    with open_client(settings) as client:
        finished = client.run(
            *_FLAGS,
            f"--json-schema={orjson.dumps(schema).decode()}",
            f"--system-prompt={system}",
            *([f"--model={settings.name}"] if settings.name else []),
            # Even with no tools, the client reads and sends the file that "@path" names. An "@" can
            # stand only inside a JSON string, where its escape means the same.
            stdin=prompt.replace("@", "\\u0040"),
        )
    result = next((record for record in records(finished.stdout) if record.get("type") == "result"), None)
    if result is None:
        raise failure(finished.complaint)
    if result.get("subtype") in ("error_max_turns", "error_max_structured_output_retries"):
        raise ModelError("invalid answer: no attempt fitted the schema")
    if finished.status or result.get("is_error"):
        errors = result.get("errors")
        listed = "; ".join(map(str, errors)) if isinstance(errors, list) else ""
        said = string(result.get("result")) or listed or finished.complaint
        raise failure(said, result.get("api_error_status"))
    if "structured_output" not in result:
        raise ModelError("invalid answer: plain text in place of the form asked for")
    return result["structured_output"]
