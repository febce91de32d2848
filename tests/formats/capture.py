"""Saves what today's code stores, for `test_released.py` to open in every later release.

    HOME=/home/dev PYTHONPATH=tests python tests/formats/capture.py NAME

Give it an empty HOME whose path you are willing to publish. Never capture over a released folder.
"""

import json
import shutil
import sys
from pathlib import Path

from debriefd.daemon.config import load_config
from support.claude import Transcript
from support.cli import run, write_config
from support.daemon import corrected, stuck


def main(folder):
    home = Path.home()
    write_config(home, "[index]\nmin_bytes = 0")
    kept = Transcript("kept").user("Fix the cart total").read("cart.py").read("cart.py").read("cart.py")
    corrected(corrected(stuck(kept)), "that's wrong, the tax is in cents").delegate("Find the tests", "None.")
    paths = [kept.write(home), kept.child("Find the tests").read("test_cart.py").say("None.").write(home)]
    paths.append(corrected(Transcript("forgotten").user("Plan the party")).write(home))
    run("forget", "forgotten")
    run("run", "--once", "--idle-after", "0s")
    config = load_config()
    lines = config.reflection_log.read_text().splitlines(keepends=True)
    config.reflection_log.write_text("".join(line for line in lines if "cents" not in line))
    run("triage", json.loads(run("reflect", "--json").stdout)["findings"][0]["id"], "--story", "SHOP-1")

    stored = [config.data_dir / name for name in ("store.db", "ledger.db", "reflection.json")]
    for path in [*paths, *stored, config.reflection_log, config.index_file]:
        copy = folder / "home" / path.relative_to(home)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    for command in ("report", "timeline"):
        flags = ["--json"] * (command == "report")
        (folder / f"{command}.json").write_text(run(command, "--session", "kept", *flags).stdout)


if __name__ == "__main__":
    main(Path(__file__).with_name(sys.argv[1]))
