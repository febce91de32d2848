"""What Codex gives a hook, and what it takes back."""

import os
import re
import time
from contextlib import suppress
from typing import Any

from debriefd.core.acts import Act, patch_edits
from debriefd.sources.hooks import Attempt, HookInput, call_of, common_context, common_input, common_refusal

add_context = common_context
refuse = common_refusal
_PATCHED = ("*** Add File: ", "*** Update File: ", "*** Delete File: ")
_TAIL = 4 << 20
_REVIEWER = b'"approvals_reviewer":"'


def read_input(request: dict[str, Any]) -> HookInput | None:
    name = str(request.get("transcript_path")).rpartition("/")[2]
    if "session_id" not in request or not ("turn_id" in request or name.startswith("rollout-")):
        return None
    read = common_input(request, _subject(request))
    return read._replace(step="other") if read.step == "asked" and not _asks_its_user(request) else read


def read_attempt(request: dict[str, Any]) -> Attempt:
    tool, given = call_of(request)
    text = str(given.get("command", ""))
    act = Act(text if tool == "Bash" else "", patch_edits(text) if tool == "apply_patch" else ())
    output, again = str(request.get("tool_response") or ""), bool(request.get("stop_hook_active"))
    return Attempt(request.get("cwd") or os.getcwd(), act, "", output, lambda: _failed(request), again)


def _failed(request: dict[str, Any]) -> bool:
    """The hook is not given the exit code. The rollout has it, though perhaps only a moment later."""
    item = f'"CommandExecution","id":"{request.get("tool_use_id")}"'.encode()
    with suppress(OSError), open(request.get("transcript_path") or "", "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL))
        tail = b""
        for pause in (0, 0.01, 0.02):
            time.sleep(pause)
            tail += file.read()
            line, whole, _ = tail.partition(item)[2].partition(b"\n")
            if whole:
                return re.search(rb'"exit_code":-?[1-9]', line) is not None
    return False


def _subject(request: dict[str, Any]) -> str:
    tool, given = call_of(request)
    command = str(given.get("command", ""))
    if tool == "apply_patch":
        paths = [line.partition(": ")[2] for line in command.splitlines() if line.startswith(_PATCHED)]
        return " ".join([tool, *(path.removeprefix(f"{request.get('cwd')}/") for path in paths)])
    return command if tool == "Bash" else tool


def _asks_its_user(request: dict[str, Any]) -> bool:
    """The hook also runs when a model reviews the request, which only the rollout's last context shows."""
    import mmap

    with (
        suppress(OSError, ValueError),
        open(request.get("transcript_path") or "", "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as rollout,
    ):
        at = rollout.rfind(_REVIEWER)
        return at < 0 or rollout[at : at + 80].startswith(_REVIEWER + b'user"')
    return True
