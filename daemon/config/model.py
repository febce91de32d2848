"""The `[model]` section of the config."""

import re
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from debriefd.processors.options import option


@dataclass(frozen=True)
class ModelSettings:
    backend: Literal["none", "claude", "codex", "url"] = option(
        "none", "What `analyze` and `reflect` ask: a CLI that you are signed in to, or the server at `url`."
    )
    name: str = option("", "The model's name. A server needs one; a CLI has a default of its own.")
    url: str = option("", 'An OpenAI-compatible server, as in "http://localhost:11434/v1".')
    key_env: str = option("", "The name of the environment variable that holds the server's key, if any.")
    command: Path | None = option(None, "The CLI's executable. Default: `claude` or `codex` on the PATH.")
    context_chars: int = option(
        0, "Characters of data in one request; 0 is 200,000 for a CLI and 24,000 for a server.", least=0
    )
    timeout: timedelta = option(timedelta(minutes=5), "A request is given up after this long.")
    daily_cap: int = option(50, "Requests in one day, failed ones included.", least=0)

    def __post_init__(self) -> None:
        if self.backend == "url":
            # Neither message repeats the value, which may be a key put in the wrong place.
            if not _is_url(self.url):
                raise ValueError('url must be like "http://localhost:11434/v1", with no user or password')
            if not self.name:
                raise ValueError('name must be set when backend is "url"')
        if self.key_env and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.key_env):
            raise ValueError("key_env must be the name of an environment variable, not the key itself")
        if 0 < self.context_chars < 4000:
            raise ValueError(f"context_chars is {self.context_chars}, but must be 0 or at least 4000")
        if not timedelta(0) < self.timeout <= timedelta(days=1):
            raise ValueError('timeout must be more than "0s" and at most "1d"')


def _is_url(text: str) -> bool:
    try:
        return bool(re.fullmatch(r"https?://[^\s/@?#]+(/[!-~]*)?", text)) and urlsplit(text).port != 0
    except ValueError:
        return False
