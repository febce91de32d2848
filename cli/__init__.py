"""The `debriefd` command."""

import atexit
import gc
import io
import os
import sys


def main() -> None:
    # The agent waits for these two on every call, so they skip the argument parser and its imports.
    if sys.argv[1:2] in (["hook"], ["statusline"]) and "--help" not in sys.argv:
        gc.disable()
        from debriefd.hooks.answer import answer

        answer(sys.argv[1])
        os._exit(0)  # The collector would go through every module's objects, as it runs and as Python exits.
    elif sys.getfilesystemencoding() != "utf-8":
        from debriefd.core.locations import command

        # The agents name files in UTF-8 whatever the locale, and Python can switch to that only as it starts.
        utf8 = {"PYTHONUTF8": "1", "PYTHONIOENCODING": sys.getfilesystemencoding()}
        os.execve(sys.executable, [*command(), *sys.argv[1:]], os.environ | utf8)
    else:
        if sys.argv[1:2] in (["summary"], ["list"]):
            # They make many rows and no cycles, and the collector would walk those again and again.
            gc.set_threshold(1_000_000)
            atexit.register(gc.freeze)

        from debriefd.cli.group import debriefd

        if isinstance(sys.stdout, io.TextIOWrapper):
            # JSON and HTML are UTF-8 in any locale. Other text is for the terminal, as far as it can show it.
            encoding = "utf-8" if {"--json", "--html"} & {*sys.argv} else None
            sys.stdout.reconfigure(encoding=encoding, errors="replace")
        debriefd(prog_name="debriefd")
