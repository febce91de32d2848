import json
import shutil
import threading
from contextlib import closing
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from subprocess import PIPE, Popen

import pytest

from debriefd.config.sections import NotifySettings
from debriefd.core.logs import Health
from debriefd.outputs.notifications.desktop import Desktop, osascript_command
from debriefd.outputs.notifications.notifier import NIGHTLY
from debriefd.outputs.notifications.sender import NotificationSender
from debriefd.outputs.notifications.wording import Message
from support.claude import SESSION, Transcript
from support.cli import run, write_config
from support.daemon import PATIENCE, Clock, eventually, resident, stuck
from support.waits import ask


def reread(session, name="cart.py"):
    return session.read(name).read(name).read(name)


def test_a_notice_names_the_rule_project_branch_title_and_evidence(daemon, home):
    stuck(daemon.session(branch="fix-cart").user("Fix the cart")).write(home)
    (message,) = daemon.work().shown
    assert message.title == "Fix the cart · shop (fix-cart)"
    assert message.body.startswith("Keeps failing the same way\n`make check` failed the same way 3 times")
    assert message.urgent
    (notice,) = daemon.echoed
    assert {"id", "severity", "certainty", "turns", "evidence", "suggestion"} <= notice.keys()
    assert (notice["session"], notice["turns"]) == (SESSION, [1, 2, 3])


def test_once_a_rule_and_session_even_across_a_restart(daemon, home):
    session = reread(daemon.session().user("Fix it"))
    session.write(home)
    daemon.work().restart()
    reread(session, "tax.py").write(home)
    assert daemon.work().alerts == ["D-RED-01"]


def test_stuck_notifies_again_only_after_recovery(daemon, home):
    session = stuck(stuck(daemon.session().user("Fix it")))
    session.write(home)
    assert daemon.work().alerts == ["D-STUCK-01"]
    stuck(session.bash("make check")).write(home)
    assert daemon.work().alerts == ["D-STUCK-01"] * 2


def test_old_events_sub_agents_hypotheses_and_info_never_notify(daemon, home):
    stuck(Transcript("old", start=daemon.clock.now - 200).user("Fix it")).write(home)
    session = daemon.session().user("Fix it").bash("ls").bash("ls").edit("a.py").say("All tests pass.")
    session.write(home)
    stuck(session.child("Look")).write(home)
    assert daemon.idle().alerts == []
    assert "D-RED-02** repeated command (INFO, proven)" in daemon.report()


def test_the_first_goes_at_once_and_the_next_five_seconds_are_folded(daemon, home):
    for name in "abc":
        stuck(daemon.session(name).user("Fix it")).write(home)
    assert (len(daemon.work().after(seconds=4).shown), len(daemon.echoed)) == (1, 3)
    assert [message.title for message in daemon.after(seconds=1.1).shown][1:] == ["2 more findings"]


def test_efficiency_is_printed_but_interrupts_only_those_who_ask_and_then_gently(daemon, home):
    def serial_reads(name):
        daemon.session(name).user("Look").read("aa.py").read("bb.py").read("cc.py").say("Seen.").write(home)

    serial_reads("a")
    assert (daemon.work().alerts, daemon.shown, daemon.sent) == (["D-PAR-01"], [], [])
    write_config(home, '[notify]\nrules = ["D-PAR-01"]')
    serial_reads("b")
    assert [message.urgent for message in daemon.restart().work().shown] == [False]


def test_which_rules_notify_is_a_setting(daemon, home):
    write_config(home, '[notify]\nrules = ["D-RED-02"]')
    stuck(daemon.session().user("Fix it")).write(home)
    assert daemon.work().alerts == ["D-RED-02"]


@pytest.mark.parametrize(("hours", "shown"), [("22:00-08:00", 0), ("23:00-23:45", 0), ("08:00-22:00", 1)])
def test_quiet_hours(daemon, home, hours, shown):
    daemon.clock.now = datetime(2026, 7, 10, 23, 30).astimezone().timestamp()
    write_config(home, f'[notify]\nquiet_hours = "{hours}"')
    stuck(daemon.session().user("Fix it")).write(home)
    assert len(daemon.work().shown) == shown


def test_mute_and_unmute(daemon, home):
    assert "Muted until 2" in run("mute", "30m").stdout
    stuck(daemon.session("a").user("Fix it")).write(home)
    assert daemon.work().shown == []
    assert "Muted" in run("status").stdout
    run("mute", "off")
    stuck(daemon.session("b").user("Fix it")).write(home)
    assert len(daemon.work().after(seconds=6).shown) == 1
    assert "not a duration" in run("mute", "soon", ok=False).stderr


def test_the_nights_news_waits_for_the_users_next_message(daemon, home):
    news = {"report": "/r/night.html", "causes": 2, "subjects": "pip (shop)"}
    daemon.work().parts.scheduler.ledger.put(NIGHTLY, "news", news)
    Transcript("old").user("Long ago").write(home)
    assert daemon.work().shown == []
    session = daemon.session()
    for words in ("Good morning", "Hello again"):
        session.user(words).write(home)
        daemon.work()
    assert [message.body for message in daemon.shown] == ["pip (shop)\n/r/night.html"]


def test_without_a_desktop_it_goes_to_the_log_without_the_transcripts_text(home):
    stuck(Transcript(start=Clock().now - 30).user("Private plans"), "private-command").write(home)
    result = run("run", "--once", "--json")
    assert json.loads(result.stdout)["id"] == "D-STUCK-01"
    assert "notification: D-STUCK-01 stuck in shop" in result.stderr
    assert "rivate" not in result.stderr


def test_macos_gets_the_text_as_arguments_never_as_script():
    command = osascript_command(Message("-e", '" & do shell script "x'))
    assert command[-3:] == ["--", "-e", '" & do shell script "x']
    assert "shell" not in " ".join(command[:-3])


def test_a_real_notification_is_read_back_from_dunst(home, dunst):
    with resident(home, DBUS_SESSION_BUS_ADDRESS=dunst.address):
        stuck(Transcript(start=Clock().now - 30).user("Fix it"), "make '<b>it</b> & C:\\new'").write(home)
        (shown,) = eventually(lambda: dunst("close-all") and json.loads(dunst("history").stdout)["data"][0])
    assert shown["summary"]["data"] == "Fix it · shop (main)"
    assert "&lt;b&gt;it&lt;/b&gt; &amp; C:\\new" in shown["message"]["data"]


def test_a_real_server_shows_a_wait_until_it_is_withdrawn(home, dunst):
    session = ask(Transcript(start=Clock().now - 260).user("Fix it"))
    with resident(home, DBUS_SESSION_BUS_ADDRESS=dunst.address):
        session.write(home)
        eventually(lambda: int(dunst("count", "displayed").stdout) == 1)
        session.result("Postgres").write(home)
        eventually(lambda: int(dunst("count", "displayed").stdout) == 0)
        (shown,) = json.loads(dunst("history").stdout)["data"][0]
    assert shown["summary"]["data"] == "Fix it · shop (main)"
    assert shown["timeout"]["data"] == 0


def test_a_real_server_has_it_withdrawn_by_the_next_daemon(home, dunst):
    session = ask(Transcript(start=Clock().now - 260).user("Fix it"))
    with resident(home, DBUS_SESSION_BUS_ADDRESS=dunst.address) as first:
        session.write(home)
        eventually(lambda: "notification: D-WAIT-01" in first.log())
    assert int(dunst("count", "displayed").stdout) == 1
    session.result("Postgres").write(home)
    with resident(home, DBUS_SESSION_BUS_ADDRESS=dunst.address):
        eventually(lambda: int(dunst("count", "displayed").stdout) == 0)


def test_an_id_that_an_earlier_server_gave_closes_nothing(home, dunst, monkeypatch):
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", dunst.address)
    with closing(Desktop()) as desktop:
        desktop.show(Message("Another program's", "", tag=(tag := home / "tag")))
        eventually(lambda: int(dunst("count", "displayed").stdout) == 1)
        tag.write_text(tag.read_text().replace("\n", "\n0", 1))
        desktop.withdraw(tag)
    assert (dunst("count", "displayed").stdout.strip(), tag.exists()) == (b"1", False)


@pytest.mark.skipif(not shutil.which("dbus-run-session"), reason="needs dbus")
def test_nothing_is_kept_of_a_message_whose_server_has_ended(home, monkeypatch):
    """Some servers end when they have been idle for a while."""
    (tag := home / "tag").write_text('{"claude:s": "moment"}\nbus :1.1\n7')
    command = ["dbus-run-session", "sh", "-c", 'echo "$DBUS_SESSION_BUS_ADDRESS"; read _']
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True) as bus, closing(Desktop()) as desktop:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", bus.stdout.readline().strip())
        desktop.withdraw(tag)
    assert not tag.exists()


def test_alerts_that_come_together_wait_for_the_disk_once(daemon, home, monkeypatch):
    sessions = [daemon.session(name).user("Fix it") for name in "abc"]
    for session in sessions:
        session.write(home)
    ledger, writes = daemon.work().parts.scheduler.ledger, []
    monkeypatch.setattr(ledger, "update", writes.append)
    for session in sessions:
        stuck(session).write(home)
    assert (len(daemon.work().alerts), len(writes)) == (3, 1)


def test_a_url_is_retried_without_blocking(capsys):
    received, release = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            release.wait(PATIENCE)
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if len(received) == 1 else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = (f"json://127.0.0.1:{server.server_port}", "nonsense://hunter2")
        health = Health()
        sender = NotificationSender(NotifySettings(desktop=False, urls=urls), health, pauses=[0, 0])
        sender.show(Message("Stuck", "ask @everyone"), "urls")
        release.set()
        sender.close(PATIENCE)
        server.shutdown()
    assert [(each["title"], each["message"]) for each in received] == [("Stuck", "ask @\u200beveryone")] * 2
    log = capsys.readouterr().err
    assert "nonsense://… not sent: Apprise does not accept" in log
    assert "hunter2" not in log
    assert list(health.problems) == ["notify.urls, number 2"]


def test_urls_without_apprise_are_a_problem_from_the_start(home, monkeypatch):
    monkeypatch.setattr("debriefd.outputs.notifications.urls.find_spec", lambda _: None)
    write_config(home, '[notify]\ndesktop = false\nurls = ["nonsense://x"]')
    assert "notify.urls: Apprise is not installed" in run("run", "--once").stderr
    assert "--force '.[urls]'" in run("doctor", ok=False).stdout
