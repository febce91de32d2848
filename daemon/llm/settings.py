"""The `[model]` section of the config."""

from dataclasses import dataclass

from debriefd.processors.options import option


@dataclass(frozen=True)
class ModelSettings:
    backend: str = option("none", "Which model to use.")
