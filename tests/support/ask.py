"""A script that asks the configured model to count its argument's items, and prints what came of it."""

import json
import sys

from msgspec import Struct, to_builtins

from debriefd.config import load_config
from debriefd.llm.base import ModelError
from debriefd.llm.models import open_model
from debriefd.store.ledger import Ledger


class Count(Struct):
    count: int


if __name__ == "__main__":
    config = load_config()
    with Ledger(config.data_dir) as ledger:
        try:
            outcome = open_model(config, ledger).ask("Count the items.", json.loads(sys.argv[1]), Count)
        except ModelError as error:
            outcome = str(error)
    print(json.dumps(to_builtins(outcome)))
