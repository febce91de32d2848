"""Sessions whose tokens a test chooses, and the commands that add them up."""

import json
import time

from support.claude import Transcript
from support.cli import run

SONNET = "claude-sonnet-4-5-20250929"
"""A million tokens: $3 in, $15 out, $0.30 read, $3.75 written, $6 for an hour. Dearer above 200,000."""


def recent(name, cwd="/srv/shop", hours=6):
    return Transcript(name, cwd, time.time() - hours * 3600).user(f"Work on the {name} part")


def spend(session, model=SONNET, *, block=None, stop="end_turn", fresh=1000, output=100, read=0, **usage):
    """One response, which costs $0.0045 unless told otherwise."""
    usage |= {"input_tokens": fresh, "output_tokens": output, "cache_read_input_tokens": read}
    content = [block or {"type": "text", "text": "Done."}]
    message = {"id": f"msg_{session.new_id()}", "role": "assistant", "model": model, "content": content}
    return session.add("assistant", message=message | {"usage": usage, "stop_reason": stop})


def correct(session, times=1):
    for number in range(times):
        spend(session.user(f"no, don't use pip, use uv ({number})"))
    return session


def write_up():
    run("run", "--once", "--since", "all", "--idle-after", "0s")


def summary(*options):
    return json.loads(run("summary", "--json", *options).stdout)


def listed(*options):
    return json.loads(run("list", "--json", *options).stdout)
