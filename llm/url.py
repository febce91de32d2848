"""An OpenAI-compatible server: Ollama, llama.cpp, vLLM or a hosted one."""

import os
import re
import socket
import threading
import time
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

import orjson

from debriefd.config.sections import ModelSettings
from debriefd.core.errors import reason
from debriefd.core.text import count, mapping, string
from debriefd.llm.base import LONGEST_ANSWER, ModelError, ModelUnavailable, RateLimited, Schema, ServerFault
from debriefd.llm.prompt import decode

_ABOUT_THE_REQUEST = (200, 400, 413, 422)
_SMALLEST_WINDOW = 500
_USUAL_WINDOWS = (2048, 4096, 8192)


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
    status, body, retry_after = _post(settings, key, orjson.dumps(request))
    if status in (400, 422) and (b"response_format" in body or b"json_schema" in body):
        # This server cannot constrain its output. The prompt has the schema too, and the answer is checked.
        del request["response_format"]
        status, body, retry_after = _post(settings, key, orjson.dumps(request))
    try:
        reply = mapping(orjson.loads(body))
    except orjson.JSONDecodeError:
        reply = {}
    if status != 200 or reply.get("error"):
        error = reply.get("error")
        why = string(error) or string(mapping(error).get("message")) or body.decode(errors="replace")
        why = why.replace(key, "{REDACTED}") if key else why
        why = f"HTTP {status}: {why}" if why else f"HTTP {status}"
        if status == 429 or (status == 503 and retry_after):
            raise RateLimited(why, _seconds(retry_after))
        raise ModelError(why) if status in _ABOUT_THE_REQUEST else ServerFault(why)
    choices = reply.get("choices")
    if not isinstance(choices, list) or not choices:
        raise ServerFault("the reply is not a chat completion; check model.url")
    if _was_cut(system + prompt, read := count(mapping(reply.get("usage")).get("prompt_tokens"))):
        raise ModelError(
            f"the server read only {read:,} tokens of the request; raise its context"
            " (for Ollama, OLLAMA_CONTEXT_LENGTH), or lower model.context_chars"
        )
    choice = mapping(choices[0])
    if choice.get("finish_reason") == "length":
        raise ModelError("the answer was cut short; lower model.context_chars, or raise the server's context")
    message = mapping(choice.get("message"))
    if refusal := string(message.get("refusal")):
        raise ModelError(f"refused: {refusal}")
    # LM Studio can file the whole of a reasoning model's answer as its reasoning.
    texts = (string(message.get(name)).strip() for name in ("content", "reasoning_content", "reasoning"))
    return decode(next(filter(None, texts), ""))


def _was_cut(sent: str, tokens: int) -> bool:
    """Whether `tokens` cannot be all of `sent`. Ollama drops what is beyond its window, and does not say."""
    if tokens < _SMALLEST_WINDOW:
        return False
    # A word takes a token at least, and so do most runs of marks.
    least = len(re.findall(r"\w+", sent)) + len(re.findall(r"[^\w\s]+", sent)) // 2
    fills_a_window = any(0 <= window - tokens <= 1 for window in _USUAL_WINDOWS)
    return tokens < least * (1.5 if fills_a_window else 0.85)


def _seconds(retry_after: str) -> float | None:
    """The header holds a number of seconds, or a date."""
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", retry_after):
        return float(retry_after)
    try:
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def _post(settings: ModelSettings, key: str, body: bytes) -> tuple[int, bytes, str]:
    """The status, the body and any Retry-After.

    Follows no redirect and uses no proxy: the data and the key go to the configured host alone.
    """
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
        raise ServerFault(f"{url.netloc}: {reason(error)}") from None
    if expired.is_set():
        raise TimeoutError
    if len(reply) > LONGEST_ANSWER:
        raise ModelError("the answer is too long")
    return response.status, reply, response.getheader("Retry-After", "").strip()
