"""`debriefd ui` and `debriefd demo --ui`, as processes."""

import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest

from debriefd.core import locations
from support.cli import run
from support.daemon import eventually, resident
from support.faults import session
from support.programs import script
from support.web import request


@contextmanager
def running(*arguments, **environment):
    command = [*locations.command(), *arguments]
    with subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def parts(address):
    port, token = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/\?token=([\w-]{32})\n", address).groups()
    return int(port), f"token={token}"


def test_with_no_daemon_it_reads_the_transcripts_and_older_ones_on_request(home):
    session(1).say("Done.").write(home)
    os.utime(session(2, hours_ago=2000).say("Done.").write(home), (1e9, 1e9))
    with running("ui", "--port", "0", "--no-browser") as ui:
        port, token = parts(ui.stdout.readline())

        def settled():
            return eventually(
                lambda: "were last read at" in (page := request(port, f"/sessions?{token}").text) and page
            )

        assert "<h1>1 session<" in settled()
        request(port, f"/catch-up?{token}", "POST", "since=all", Origin=f"http://127.0.0.1:{port}")
        assert "<h1>2 sessions<" in settled()
        with resident(home):
            assert "No daemon" not in request(port, f"/?{token}").text
        ui.send_signal(signal.SIGINT)
        assert (ui.wait(), ui.stdout.read()) == (0, "")


def test_two_views_have_their_own_ports_and_tokens_and_one_opens_the_browser(tmp_path):
    script(tmp_path / "browser", f'echo "$1" >> {(opened := tmp_path / "opened")}')
    browser = str(tmp_path / "browser")
    with running("ui", "--no-browser", BROWSER=browser) as first, running("ui", BROWSER=browser) as second:
        (port, _), (other, token) = parts(first.stdout.readline()), parts(address := second.stdout.readline())
        assert port != other
        assert (request(port, f"/?{token}").status, request(other, f"/?{token}").status) == (403, 200)
        assert eventually(lambda: opened.exists() and opened.read_text()) == address


def test_a_port_in_use_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on port {port}: it is in use" in run("ui", "--port", port, ok=False).stderr


@pytest.mark.slow
def test_the_demo_opens_a_view_of_its_own_sessions_and_takes_it_down(tmp_path):
    with running("demo", "--ui", TMPDIR=str(tmp_path), BROWSER="true") as demo:
        port, token = parts(next(line for line in demo.stdout if line.startswith("Web view"))[19:])
        eventually(lambda: "Should a gift card cover shipping too?" in request(port, f"/now?{token}").text)
        overview = request(port, f"/?{token}").text
        assert "Use uv for packages, never pip" in overview
        assert re.search(r"<dt>Cost</dt><dd>\$\d", overview)
    assert demo.returncode == 0
    with pytest.raises(ConnectionRefusedError):
        request(port)
