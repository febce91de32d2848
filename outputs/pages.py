"""Fills the HTML templates. Every value is escaped, and a page may neither run nor fetch anything."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from debriefd.core.errors import without_controls
from debriefd.core.text import one_line
from debriefd.outputs.phrasing import clock, day, plural

TEMPLATES = Path(__file__).with_name("templates")


@cache
def environment() -> Environment:
    made = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters |= {
        "clock": clock,
        "day": day,
        "line": one_line,
        "number": "{:,}".format,
        "percent": lambda share: f"{share * 100:.2f}%",
        "plural": plural,
    }
    return made


def render_page(template: str, **values: object) -> str:
    return without_controls(environment().get_template(template).render(values))
