import os
import plistlib
import shutil
import subprocess
import sys

import pytest

from debriefd.core.logs import LogFile
from debriefd.daemon.doctor import examine
from debriefd.daemon.service import route_in, service_for
from support.claude import Transcript
from support.cli import run, write_config
from support.daemon import caught_up_daemon, corrected
from support.programs import script

AWKWARD = '/srv/50% "off" & $more\\claude'


def printed(platform):
    return run("service", "install", "--print", "--platform", platform).stdout


@pytest.fixture
def manager(home, monkeypatch):
    """Stands in for systemctl and launchctl, which would reach the user's real ones. It gives their calls."""
    (home / "bin").mkdir()
    for name in ("systemctl", "launchctl"):
        script = home / "bin" / name
        script.write_text(f'#!/bin/sh\necho "$*" >> {home}/calls\necho active\ntest ! -e {home}/broken\n')
        script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    return lambda: (home / "calls").read_text().splitlines()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_unit_passes_systemd_analyze(home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", AWKWARD)
    text = printed("systemd")
    assert not list(home.iterdir())
    assert f'ExecStart="{sys.executable}" -P -m debriefd.cli run\n' in text
    assert 'Environment="CLAUDE_CONFIG_DIR=/srv/50%% \\"off\\" & $more\\\\claude"' in text

    def verify(unit):
        (home / "debriefd.service").write_text(unit)
        command = ["systemd-analyze", "--user", "verify", "--recursive-errors=no", home / "debriefd.service"]
        return subprocess.run(command, env=os.environ | {"XDG_RUNTIME_DIR": str(home)}, capture_output=True)

    assert verify(text).returncode == 0, verify(text).stderr
    assert verify(text.replace("WatchdogSec", "WatchdogSecs")).returncode != 0


def test_the_plist_parses_and_carries_the_roots_but_no_secrets(monkeypatch):
    monkeypatch.setenv("CODEX_HOME", AWKWARD)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    plist = plistlib.loads(printed("launchd").encode())
    assert plist["ProgramArguments"][:5] == [sys.executable, "-P", "-m", "debriefd.cli", "run"]
    assert plist["EnvironmentVariables"].keys() == {"CODEX_HOME", "PATH"}
    assert plist["EnvironmentVariables"]["CODEX_HOME"] == AWKWARD
    assert plist["KeepAlive"] == {"SuccessfulExit": False}


@pytest.mark.skipif(sys.platform == "darwin", reason="systemd is not this machine's manager")
def test_install_status_and_uninstall(home, manager):
    unit = home / ".config/systemd/user/debriefd.service"
    output = run("service", "install").stdout
    assert "the last 30d of history" in output
    assert f"{home}/.claude/projects" in output
    assert f"{home}/.claude/reflection/log.md" in output
    assert unit.read_text() == printed("systemd")
    assert manager()[-2:] == ["--user enable debriefd.service", "--user restart debriefd.service"]
    assert "State: active" in run("service", "status").stdout
    run("service", "uninstall")
    assert "--user disable --now debriefd.service" in manager()
    assert "not installed" in run("service", "status").stdout
    (home / "broken").touch()
    assert "Nothing was installed" in run("service", "install", ok=False).stderr
    assert not unit.exists()


@pytest.mark.skipif(sys.platform == "darwin", reason="systemd is not this machine's manager")
def test_installing_again_keeps_the_variables_that_the_user_added(home, manager, monkeypatch):
    unit = home / ".config/systemd/user/debriefd.service"
    added = 'Environment="MY_KEY=k"\nEnvironmentFile=%h/keys\n'
    monkeypatch.setenv("CODEX_HOME", "/srv/codex")
    run("service", "install")
    unit.write_text(unit.read_text().replace("Nice=", f"{added}Nice="))
    monkeypatch.delenv("CODEX_HOME")
    run("service", "install")
    run("service", "install")
    assert unit.read_text().replace(added, "", 1) == printed("systemd") != unit.read_text()


def test_the_log_file_is_bounded(home):
    stderr = os.dup(2)
    try:
        log = LogFile(home / "logs/debriefd.log")
        for _ in range(4):
            os.write(2, bytes(700_000))
            log.rotate()
    finally:
        os.dup2(stderr, 2)
    assert sorted(file.stat().st_size for file in (home / "logs").iterdir()) == [0, 1_400_000]


def test_doctor_gives_each_failure_its_remedy(home):
    assert "FAIL no agent has any transcripts here\n     Start a session" in run("doctor", ok=False).stdout
    Transcript().user("Hi").say("Hello.").write(home)
    assert "ok   Claude Code: 1 transcripts" in run("doctor").stdout
    (home / "file").touch()
    write_config(home, '[roots]\ncodex = ["~/nowhere"]\n[paths]\nreports = "~/file/reports"')
    output = run("doctor", ok=False).stdout
    assert "nowhere does not exist\n     Correct roots.codex." in output
    assert "or set paths.reports." in output
    write_config(home, "[daemon]\nidle = 3")
    assert "FAIL config" in run("doctor", ok=False).stdout


def test_doctor_says_what_each_exclusion_matches(home):
    for name, cwd in (("a", "/srv/clients/x"), ("b", "/srv/clients/y"), ("c", "/srv/shop")):
        Transcript(name, cwd).user("Hi").write(home)
    write_config(home, '[daemon]\nexclude = ["/srv/clients/*", "/srv/typo"]')
    output = run("doctor").stdout
    assert "ok   exclude: /srv/clients/* matches 2 sessions, in /srv/clients/x, /srv/clients/y\n" in output
    assert "note exclude: /srv/typo matches no session" in output


@pytest.fixture
def routed(home, monkeypatch):
    """A user whose `claude` goes through a gateway and a proxy. It answers only if it has the gateway."""
    answer = '{"type": "result", "structured_output": {"ready": true}}'
    script(home / "own/claude", f"test -n \"$ANTHROPIC_BASE_URL\" && echo '{answer}'")
    write_config(home, '[model]\nbackend = "claude"\n[notify]\ndesktop = false')
    monkeypatch.setenv("PATH", str(home / "own"), prepend=os.pathsep)
    for name in [each for each in os.environ if route_in({each: "set"})]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://gateway.example")
    monkeypatch.setenv("HTTPS_PROXY", "http://dev:hunter2@proxy.example:3128")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "hunter3")


def test_the_service_takes_the_shells_route_and_programs_but_no_secret(home, routed):
    done = run("service", "install", "--print", "--platform", "launchd")
    variables = plistlib.loads(done.stdout.encode())["EnvironmentVariables"]
    assert variables["ANTHROPIC_BASE_URL"] == "https://gateway.example"
    assert variables["HTTPS_PROXY"] == "http://proxy.example:3128"
    assert variables["PATH"].startswith(f"{home}/own:")
    assert variables["USER"]
    assert "hunter" not in done.output
    assert "ANTHROPIC_AUTH_TOKEN" in done.stderr
    assert "HTTPS_PROXY" in done.stderr


@pytest.mark.skipif(sys.platform == "darwin", reason="systemd is not this machine's manager")
def test_doctor_asks_the_model_as_the_service_would(home, manager, routed, monkeypatch):
    def said():
        return next(check for check in examine() if check.finding.startswith("model:"))[:2]

    assert said() == ("ok", "model: it answers from this shell")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    run("service", "install")
    assert said() == ("FAIL", "model: as the service reaches it: exit status 1: no answer")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://gateway.example")
    assert "lacks this shell's ANTHROPIC_BASE_URL" in said()[1]
    run("service", "install")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    run("service", "install")
    assert said() == ("ok", "model: it answers as the service reaches it")


@pytest.fixture
def installed(home, manager):
    """Gives the agents' settings as they were before."""
    settings = {
        home / ".claude/settings.json": '{\n  "statusLine": {"command": "debriefd statusline"}\n}\n',
        home / ".claude.json": '{"numStartups": 3}\n',
        home / ".codex/config.toml": '# Mine\nmodel = "gpt"\n',
    }
    for path, text in settings.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    (home / ".codex/sessions").mkdir()
    corrected(Transcript().user("Fix it")).write(home)
    for line in ("run --once --idle-after 0s", "reflect", "hooks install --yes", "mcp install --yes"):
        run(*line.split())
    service_for().file.parent.mkdir(parents=True)
    service_for().file.touch()
    assert {"debriefd.cli" in (home / name).read_text() for name in (*settings, ".codex/hooks.json")} == {
        True
    }
    return settings


def test_uninstall_takes_out_all_that_runs_and_says_where_the_data_is(home, config, installed):
    said = run("uninstall").stdout
    assert {path: path.read_text() for path in installed} == installed
    assert not service_for().file.exists()
    assert "take `debriefd statusline` out of" in said
    assert not (home / ".codex/hooks.json").exists()
    assert f"  {config.data_dir}\n  {config.reflection_log}\n" in said
    assert "needs --yes" in run("uninstall", "--delete-data", ok=False).stderr
    with caught_up_daemon(config.data_dir):
        assert "still running" in run("uninstall", "--delete-data", "--yes", ok=False).stderr
    assert (config.data_dir / "store.db").exists()
    said = run("uninstall", "--delete-data", "--yes").stdout
    assert [path.exists() for path in (config.data_dir, config.reflection_reports)] == [False, False]
    assert f"  {config.reflection_log}\n" in said


@pytest.mark.parametrize("is_link", [True, False])
def test_uninstall_leaves_what_a_link_leads_to_and_a_log_in_the_data_folder(home, config, is_link):
    kept = config.data_dir / "mine.md"
    (home / "disk" if is_link else config.data_dir).mkdir(parents=True)
    if is_link:
        config.data_dir.parent.mkdir(parents=True, exist_ok=True)
        config.data_dir.symlink_to(home / "disk")
    else:
        write_config(home, f'[paths]\nreflection_log = "{kept}"')
    run("run", "--once")
    kept.write_text("Mine.")
    assert f"  {config.data_dir}\n" in run("uninstall", "--delete-data", "--yes").stdout
    assert (kept.read_text(), list(config.data_dir.glob("*.db"))) == ("Mine.", [])


def test_uninstall_leaves_other_files_in_a_folder_that_the_config_names(home, installed):
    write_config(home, '[paths]\ndata = "~/mine"')
    run("run", "--once", "--idle-after", "0s")
    (home / "mine/thesis.md").write_text("Mine.")
    assert f"  {home}/mine\n" in run("uninstall", "--delete-data", "--yes").stdout
    assert [path.name for path in (home / "mine").rglob("*") if path.suffix in (".md", ".db")] == [
        "thesis.md"
    ]


def test_uninstall_does_what_it_can_with_a_broken_config_and_broken_settings(home, installed):
    write_config(home, "[oops")
    (home / ".claude/settings.json").write_text("{")
    said = run("uninstall", ok=False).stderr
    assert ("settings.json is left alone" in said, "config.toml" in said) == (True, True)
    assert not (home / ".codex/hooks.json").exists()
