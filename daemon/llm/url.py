"""An OpenAI-compatible server: Ollama, llama.cpp, vLLM or a hosted one."""

import os
import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

import orjson

from debriefd.daemon.config.model import ModelSettings
from debriefd.daemon.errors import reason
from debriefd.daemon.llm.base import LONGEST_ANSWER, ModelError, ModelUnavailable, Schema
from debriefd.daemon.llm.prompt import decode
from debriefd.sources.text import mapping, string


def ask(settings: ModelSettings, system: str, prompt: str, schema: Schema) -> object:
    key = os.environ.get(settings.key_env, "").strip()
    if settings.key_env and not (key and key.isascii() and key.isprintable()):
        raise ModelUnavailable("the environment variable that model.key_env names holds no key")
    request = {
        "model": settings.name,
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": prompt}],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "answer", "strict": True, "schema": schema},
        },
        "stream": False,
    }
    status, body = _post(settings, key, orjson.dumps(request))
    if status in (400, 422) and (b"response_format" in body or b"json_schema" in body):
        # This server cannot constrain its output. The prompt has the schema too, and the answer is checked.
        del request["response_format"]
        status, body = _post(settings, key, orjson.dumps(request))
    try:
        reply = mapping(orjson.loads(body))
    except orjson.JSONDecodeError:
        reply = {}
    if status != 200 or reply.get("error"):
        error = reply.get("error")
        why = string(error) or string(mapping(error).get("message")) or body.decode(errors="replace")
        why = why.replace(key, "{REDACTED}") if key else why
        raise ModelError(f"HTTP {status}: {why}" if why else f"HTTP {status}")
    choices = reply.get("choices")
    if not isinstance(choices, list) or not choices:
        raise ModelError("the reply is not a chat completion; check model.url")
    choice = mapping(choices[0])
    if choice.get("finish_reason") == "length":
        raise ModelError("the answer was cut short; lower model.context_chars, or raise the server's context")
    message = mapping(choice.get("message"))
    if refusal := string(message.get("refusal")):
        raise ModelError(f"refused: {refusal}")
    return decode(string(message.get("content")))


def _post(settings: ModelSettings, key: str, body: bytes) -> tuple[int, bytes]:
    """Follows no redirect and uses no proxy: the data and the key go to the configured host alone."""
    url = urlsplit(settings.url)
    path = url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    headers = {"Content-Type": "application/json", "User-Agent": "debriefd"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    seconds = settings.timeout.total_seconds()
    connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
    expired = threading.Event()

    def hang_up(line: socket.socket) -> None:
        expired.set()
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    try:
        with closing(connect(url.netloc, timeout=seconds)) as connection:
            connection.connect()
            # A socket's timeout bounds each read only, so a server that trickles would never meet it.
            limit = threading.Timer(seconds, hang_up, [connection.sock])
            limit.start()
            try:
                connection.request("POST", f"{path}?{url.query}" if url.query else path, body, headers)
                with connection.getresponse() as response:
                    reply = response.read(LONGEST_ANSWER + 1)
            finally:
                limit.cancel()
    except (OSError, HTTPException, UnicodeError) as error:
        if expired.is_set() or isinstance(error, TimeoutError):
            raise TimeoutError from None
        raise ModelError(f"{url.netloc}: {reason(error)}") from None
    if expired.is_set():
        raise TimeoutError
    if len(reply) > LONGEST_ANSWER:
        raise ModelError("the answer is too long")
    return response.status, reply
