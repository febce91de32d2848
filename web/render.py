"""Fills the web view's templates, which can use the static reports' parts too."""

from functools import cache
from pathlib import Path

from flask import Response, g, request
from jinja2 import Environment, FileSystemLoader

from debriefd.core.acts import edits_in
from debriefd.core.errors import without_controls
from debriefd.core.text import full_length, iso_time, masked_again, plain
from debriefd.outputs.pages import TEMPLATES, environment
from debriefd.outputs.phrasing import span, wait_in_words
from debriefd.reflect import text
from debriefd.sources.registry import AGENTS, source_for
from debriefd.summary import wording
from debriefd.web import address, markup

FOLDER = Path(__file__).parent


@cache
def _environment() -> Environment:
    own = environment().overlay(loader=FileSystemLoader([FOLDER / "templates", TEMPLATES]))
    own.globals = own.globals | {
        "agents": {agent: source_for(agent).title for agent in AGENTS},
        "here": address.here,
        "link": address.link,
        "periods": address.PERIODS,
        "session_address": address.session_address,
        "iso_time": iso_time,
        "span": span,
        "wording": wording,
        "text": text,
        "edits_in": edits_in,
        "wait_in_words": wait_in_words,
        "g": g,
        "request": request,
    }
    own.filters = own.filters | {
        "masked": masked_again,
        "plain": plain,
        "is_cut": lambda text: " chars]" in text and full_length(text) > len(text),
        **{each.__name__: each for each in (markup.code, markup.diff, markup.markdown, markup.marked)},
    }
    return own


def compile_templates() -> None:
    for name in _environment().list_templates(["html"]):
        _environment().get_template(name)


def render(template: str, status: int = 200, /, **values: object) -> Response:
    page = without_controls(_environment().get_template(template).render(values))
    return Response(page.encode(errors="replace"), status, mimetype="text/html")
