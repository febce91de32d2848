"""Makes sessions that run into a fault of their environment."""

import json
import time

from support.claude import Transcript
from support.cli import run

NO_PYTHON = "bash: line 1: python: command not found"


def session(number, cwd="/srv/shop", hours_ago=None):
    """Later numbers begin later, all of them within the last few days unless told otherwise."""
    start = time.time() - 3600 * (100 - number if hours_ago is None else hours_ago)
    return Transcript(f"{number:08}-0000-4000-8000-000000000000", str(cwd), start).user(f"Do task {number}.")


def stumbling(number, cwd="/srv/shop", **when):
    script = f"tools/job{number}.py"
    return session(number, cwd, **when).bash(f"python {script}", NO_PYTHON, 127).bash(f"python3 {script}")


def reflected():
    return json.loads(run("reflect", "--json").stdout)
