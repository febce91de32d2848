"""The rules' explanations, for `debriefd rules` and for the docs alike."""

from dataclasses import asdict, fields
from datetime import timedelta
from typing import Any

from debriefd.core.options import show_duration
from debriefd.processors.rules import RULES


def explain(id: str, options: Any | None = None) -> str:
    """As Markdown, with the thresholds of `options`, or else the defaults."""
    rule = RULES[id]
    values = {
        name: f'"{show_duration(value)}"' if isinstance(value, timedelta) else value
        for name, value in asdict(options or rule.Options()).items()
    }
    plain = {name: str(value).strip('"') for name, value in values.items()}
    settings = [
        f"`{item.name} = {values[item.name]}`" for item in fields(rule.Options) if item.name != "enabled"
    ]
    lines = [f"- **Trigger:** {rule.trigger.format(**plain)}", f"- **Proof:** {rule.proof.format(**plain)}"]
    if settings:
        lines.append(f"- **Settings,** under `[rules.{id}]`: {', '.join(settings)}")
    if not values["enabled"]:
        lines.append("- **It is switched off** in your config.")
    return f"### {id}: {rule.name} ({rule.severity})\n\n{rule.why}\n\n" + "\n".join(lines) + "\n"
