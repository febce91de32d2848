"""Which of the accepted reminders are about the error that a call has just given.

Nearly every output shows none, and `suspected` tells that without importing anything more.
"""

from debriefd.core.checkout import main_worktree, worktree_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from debriefd.core.acts import Ending
    from debriefd.hooks.answer import Record

PREFACE = "debriefd: this error has come before in this project, and the user asked that you be told:"
_NEAR = 400
"""Characters within which the words of one error's line stand."""


def output_in(request: "Record") -> str:
    """Whatever could hold an error, in any client's fields: not what a tool has read or written."""
    if "tool_calls" in request:
        said = (str(each.get("tool_response")) for each in request["tool_calls"])
        return "\n".join(each for each in said if each.startswith("<tool_use_error>"))
    given = request.get("tool_input") or request.get("input") or request.get("toolArgs")
    printed = request.get("tool_response") or request.get("output") or request.get("toolResult")
    return str(request.get("error") or (isinstance(given, dict) and "command" in given and printed) or "")


def suspected(projects: "dict[str, list[Record]]", folders: list[str], output: str) -> "list[Record]":
    """Those of the folders' projects whose error's words stand together in the output."""
    roots = {main_worktree(top) if (top := worktree_of(folder)) else folder for folder in folders}
    own = (each for root in sorted(roots) for each in projects.get(root, ()))
    return [each for each in own if all(map(output.__contains__, each["words"])) and _near(output, each)]


def _near(output: str, reminder: "Record") -> bool:
    parts = (output[at : at + 2 * _NEAR] for at in range(0, len(output), _NEAR))
    return any(all(word in part for word in reminder["words"]) for part in parts)


def confirmed(suspects: "list[Record]", command: str, ending: "Ending") -> "list[Record]":
    """Those that are about this error. The output is read as a transcript's would be."""
    from debriefd.core.error_lines import errors_of
    from debriefd.reflect.errors import normalised, telling

    lines = telling(errors_of("failed" if ending.failed else "ok", ending.output, command))
    ran = (each for each in suspects if any(name in command for name in each["programs"] or [""]))
    return [each for each in ran if each["key"] in map(normalised, lines)]


def is_allowed(reminder: "Record") -> bool:
    """If the user has changed what is excluded since the hook's copy was written, the ledger decides."""
    from debriefd.config import load_config

    if [*(config := load_config()).daemon.exclude] == reminder["exclude"]:
        return True
    from debriefd.reflect.reminders import accepted

    return reminder["id"] in accepted(config)
