"""The `debriefd` command."""

import sys


def main() -> None:
    # The agent waits for these two on every call, so they skip the argument parser and its imports.
    if sys.argv[1:2] in (["hook"], ["statusline"]) and "--help" not in sys.argv:
        from debriefd.daemon.delivery.hook import answer

        answer(sys.argv[1])
    else:
        from debriefd.cli.group import debriefd

        debriefd(prog_name="debriefd")
