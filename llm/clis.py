"""The agents' own programs that can serve as the model. The command line imports this: keep it light."""

import shutil
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from debriefd.config.sections import ModelSettings

CliName = Literal["claude", "codex"]


class Cli(NamedTuple):
    maker: str
    status: tuple[str, ...]
    """The arguments with which it exits 0 only if it is signed in."""


CLIS: dict[CliName, Cli] = {
    # A client too old for the subcommand refuses the flag, where it would take bare words for a prompt.
    "claude": Cli("Anthropic", ("auth", "status", "--json")),
    "codex": Cli("OpenAI", ("login", "status")),
}


def installed(settings: "ModelSettings") -> list[CliName]:
    """It runs none of them. If `model.command` is set, only the one that it is named after counts."""
    if settings.command:
        return [name for name in CLIS if name in settings.command.name and shutil.which(settings.command)]
    return [name for name in CLIS if shutil.which(name)]


def is_signed_in(settings: "ModelSettings", name: CliName) -> bool:
    """A client may call its maker whenever it starts, so ask this only with the user's consent."""
    from datetime import timedelta

    from debriefd.llm.base import ModelError
    from debriefd.llm.process import open_client

    try:
        with open_client(replace(settings, backend=name, timeout=timedelta(seconds=15))) as client:
            return client.run(*CLIS[name].status).status == 0
    except (ModelError, OSError):
        return False
