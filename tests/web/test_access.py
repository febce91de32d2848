import re

import pytest

from debriefd.config import Config
from debriefd.web.app import create_app
from debriefd.web.stored import CatchUp
from support.cli import run
from support.faults import reflected
from support.reflection import FORCE_PUSHES, write_instructions, write_log
from support.web import TOKEN, request


def test_every_address_needs_the_token(view):
    rules = create_app(view.port, TOKEN, CatchUp()).url_map.iter_rules()
    asked = [(re.sub("<.*?>", "ui.js", rule.rule), rule.methods & {"GET", "POST"}) for rule in rules]
    assert len(asked) > 10
    for path, (method,) in asked:
        for query, cookie in (
            ("", ""),
            ("?token=", ""),
            ("?token=wr%C3%B6ng", f"debriefd-{view.port}=wrong"),
        ):
            response = request(view.port, path + query, method, Cookie=cookie, Origin=view.origin)
            assert (response.status, response.getheader("Set-Cookie")) == (403, None), path
            assert "<code>debriefd ui</code> printed" in response.text


def test_the_address_gives_a_cookie_that_scripts_and_other_sites_cannot_use(view):
    response = request(view.port, f"/?token={TOKEN}")
    cookie, *flags = response.getheader("Set-Cookie").split("; ")
    assert {"HttpOnly", "SameSite=Strict"} <= set(flags)
    assert TOKEN not in response.text
    assert request(view.port, "/sessions", Cookie=cookie).status == 200


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:{}", 200), ("other.test:{}", 403), ("127.0.0.1.other.test:{}", 403), ("127.0.0.1", 403)],
)
def test_only_its_own_host_is_answered(view, host, status):
    response = request(view.port, f"/?token={TOKEN}", Host=host.format(view.port))
    assert (response.status, bool(response.getheader("Set-Cookie"))) == (status, status == 200)


def test_an_answer_is_taken_only_by_post_from_its_own_origin(view):
    write_instructions()
    log = write_log(*FORCE_PUSHES)
    path, before = f"/fixes/{reflected()['findings'][0]['id']}", log.read_text()
    for origin in ({}, {"Origin": "null"}, {"Origin": "http://other.test"}, {"Origin": "http://127.0.0.1:1"}):
        assert request(view.port, path, "POST", "answer=declined", Cookie=view.cookie, **origin).status == 403
    assert request(view.port, path, Cookie=view.cookie, Origin="http://other.test").status == 403
    assert view.get(f"{path}?answer=declined").status == 200
    assert log.read_text() == before
    assert view.post(path, "answer=declined").status == 303
    assert "status: open" not in Config().reflection_log.read_text()
    assert "Nothing is waiting" in run("triage").stdout


@pytest.mark.parametrize("path", ["/", "/absent", "/?since=soon", "/static/ui.js"])
def test_every_response_has_the_strict_policy_and_is_not_cached(view, path):
    response = view.get(path)
    policy = response.getheader("Content-Security-Policy")
    assert policy.startswith("default-src 'none';")
    assert "frame-ancestors 'none'" in policy
    assert set(re.findall(r" ('.*?'|\*|\w+:)", policy)) == {"'none'", "'self'"}
    assert response.getheader("Cache-Control") == "no-store"
