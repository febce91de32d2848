"""`debriefd hooks`, on settings as people keep them."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debriefd.core.errors import Problem
from debriefd.hooks import install
from debriefd.sources.claude.client import EVENTS
from debriefd.sources.hook_setup import appended, removed
from support.cli import run
from support.clients import ROOT

THEIRS = {"matcher": "Edit", "hooks": [{"type": "command", "command": "prettier --write ünï"}]}
SETTINGS = {"model": "opus", "hooks": {"PostToolUse": [THEIRS]}, "env": {"A": "}]"}}
SAVED = {
    "two spaces": json.dumps(SETTINGS, indent=2) + "\n",
    "tabs and no last newline": json.dumps(SETTINGS, indent="\t", ensure_ascii=False),
    "a BOM and CRLF": "\ufeff" + json.dumps(SETTINGS, indent=4).replace("\n", "\r\n") + "\r\n\r\n",
    "an empty object": "{}",
    "an empty object on a line": "{}\n",
    "one line": json.dumps(SETTINGS, separators=(",", ":")),
    "by hand": '\n{\n   "env" : { "A": "}]" },\n\n   "cleanupPeriodDays": 1e3\n}\n',
}


@pytest.fixture
def settings(home, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    (home / ".claude/projects").mkdir(parents=True)
    return home / ".claude/settings.json"


def commands(file):
    """Those that run us, by event."""
    events = json.loads(file.read_bytes())["hooks"]
    found = {
        event: [
            each["command"] for group in groups for each in group["hooks"] if "debriefd" in each["command"]
        ]
        for event, groups in events.items()
    }
    return {event: lines for event, lines in found.items() if lines}


@pytest.mark.parametrize("layout", SAVED)
def test_it_only_adds_can_be_run_twice_and_is_undone_to_the_byte(settings, layout):
    saved = SAVED[layout]
    settings.write_bytes(saved.encode())
    run("hooks", "install", "--yes")
    once = settings.read_bytes().decode()
    assert {event: len(lines) for event, lines in commands(settings).items()} == dict.fromkeys(EVENTS, 1)
    letters = iter(once)
    assert all(letter in letters for letter in saved)
    assert once.count("\r") == (once.count("\n") if "\r" in saved else 0)
    assert "Claude Code: hooks installed" in run("hooks", "install").stdout
    assert settings.read_bytes().decode() == once
    run("hooks", "uninstall", "--yes")
    assert settings.read_bytes().decode() == saved


def test_a_file_that_was_empty_is_not_deleted(settings):
    settings.touch()
    run("hooks", "install", "--yes")
    run("hooks", "uninstall", "--yes")
    assert settings.read_text() == "{}\n"


def test_the_change_is_shown_first_and_needs_a_yes(settings):
    assert '+    "PermissionRequest": [' in run("hooks", "install", input="n\n").stdout
    assert "--yes" in run("hooks", "install", input="", ok=False).stderr
    assert not settings.exists()
    assert "Claude Code: hooks not installed" in run("hooks", "status").stdout
    run("hooks", "install", input="y\n")
    assert "Claude Code: hooks installed" in run("hooks", "status").stdout
    run("hooks", "uninstall", input="y\n")
    assert not settings.exists()


def test_an_agent_that_is_not_there_is_left_alone(home, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    (home / ".claude/reflection").mkdir(parents=True)
    assert "Claude Code: not found on this machine" in run("hooks", "install", "--yes").stdout
    assert [path.name for path in home.rglob("*")] == [".claude", "reflection"]


def test_a_link_and_the_permissions_are_kept(settings, home):
    kept = home / "dotfiles.json"
    kept.write_text("{}")
    kept.chmod(0o644)
    settings.symlink_to(kept)
    run("hooks", "install", "--yes")
    assert (set(commands(kept)), kept.stat().st_mode & 0o777) == (set(EVENTS), 0o644)
    run("hooks", "uninstall", "--yes")
    assert (settings.is_symlink(), json.loads(kept.read_text())) == (True, {})


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b'\n{\n  // mine\n  "a": 1\n}', "line 3 has a comment"),
        (b'{"a": 1,}', "line 1 is not valid JSON"),
        pytest.param(b'{"a":' * 5000 + b"1" + b"}" * 5000, "nested too deeply", id="deep"),
        (b"[]", "does not hold a JSON object"),
        (b'{"hooks": []}', '"hooks" is not an object'),
        (b'{"hooks": {"SessionEnd": {}}}', '"hooks.SessionEnd" is not a list'),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_holds_up_no_other(settings, home, saved, cause):
    settings.write_bytes(saved)
    (home / ".codex").mkdir()
    result = run("hooks", "install", "--yes", ok=False)
    assert f"{settings} is left alone" in result.stderr
    assert cause in result.stderr
    assert settings.read_bytes() == saved
    assert "PermissionRequest" in commands(home / ".codex/hooks.json")
    assert "type /hooks" in result.stdout


def test_a_file_that_changes_while_the_user_reads_is_not_overwritten(settings):
    [plan] = install.plan("hooks", agents=["claude"])
    settings.write_text('{"model": "opus"}')
    with pytest.raises(Problem, match="changed meanwhile"):
        install.apply(plan)
    assert settings.read_text() == '{"model": "opus"}'


def test_hooks_of_a_moved_installation_are_replaced(settings, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sys.executable", "/old R&D/python")
        run("hooks", "install", "--yes")
    assert "hooks out of date" in run("hooks", "status").stdout
    run("hooks", "install", "--yes")
    assert "/old" not in settings.read_text()
    assert set(commands(settings)) == set(EVENTS)


def test_a_hook_that_the_user_wrote_for_us_is_neither_doubled_nor_removed(settings):
    own = {"hooks": [{"type": "command", "command": "tee -a ~/calls | debriefd hook"}]}
    settings.write_text(saved := json.dumps({"hooks": {"PostToolUse": [own]}}))
    run("hooks", "install", "--yes")
    assert commands(settings)["PostToolUse"] == ["tee -a ~/calls | debriefd hook"]
    run("hooks", "uninstall", "--yes")
    assert settings.read_text() == saved


def test_only_what_an_older_plugin_lacks_is_added(settings, home):
    declared = json.loads((ROOT / "plugin/hooks/hooks.json").read_text())["hooks"]
    (home / "plugin/hooks").mkdir(parents=True)
    (home / "plugin/hooks/hooks.json").write_text(
        json.dumps({"hooks": {"PostToolUse": declared["PostToolUse"]}})
    )
    (home / ".claude/plugins").mkdir()
    known = {"plugins": {"debriefd@debriefd": [{"scope": "user", "installPath": str(home / "plugin")}]}}
    (home / ".claude/plugins/installed_plugins.json").write_text(json.dumps(known))
    for enabled, left_out in ((False, set()), (True, {"PostToolUse"})):
        settings.write_text(json.dumps({"enabledPlugins": {"debriefd@debriefd": enabled}}))
        run("hooks", "install", "--yes")
        assert set(EVENTS) - set(commands(settings)) == left_out


def test_codexs_file_loses_the_bom_that_codex_cannot_read(home):
    (home / ".codex").mkdir()
    (home / ".codex/hooks.json").write_text("\ufeff{}")
    run("hooks", "install", "--agent", "codex", "--yes")
    assert "SessionEnd" in json.loads((home / ".codex/hooks.json").read_text())["hooks"]


def test_no_hook_of_the_users_changes_its_place_in_codex(home, monkeypatch):
    (home / ".codex").mkdir()
    file = home / ".codex/hooks.json"
    with monkeypatch.context() as patch:
        patch.setattr("sys.executable", "/old/python")
        run("hooks", "install", "--agent", "codex", "--yes")
    file.write_text(appended(file.read_text(), ["hooks", "PreToolUse"], THEIRS))
    for verb, ours in (("install", 1), ("uninstall", 0), ("install", 1)):
        run("hooks", verb, "--agent", "codex", "--yes")
        first, second = json.loads(file.read_text())["hooks"]["PreToolUse"]
        assert (len(first["hooks"]), second, "/old" in file.read_text()) == (ours, THEIRS, False)


def test_hooks_that_the_client_has_turned_off_are_not_called_installed(settings, home):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text("[features]\nhooks = false")
    settings.write_text('{"disableAllHooks": true}')
    run("hooks", "install", "--yes")
    assert run("hooks", "status").stdout.count("hooks turned off") == 2
    assert "only watch in Codex" in run("guard", "add", "g", "--forbid", "x", "--mode", "block").stdout


def test_opencodes_plugin_goes_where_its_variable_says(home, monkeypatch):
    (home / "mine").mkdir()
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(home / "mine"))
    run("hooks", "install", "--agent", "opencode", "--yes")
    assert (home / "mine/plugins/debriefd.js").exists()


@pytest.mark.parametrize(
    ("agent", "name"),
    [
        ("opencode", ".config/opencode/plugins/debriefd.js"),
        ("copilot", ".copilot/hooks/debriefd.json"),
        ("pi", ".pi/agent/extensions/debriefd.js"),
    ],
)
def test_a_file_of_our_own_comes_and_goes_but_a_strangers_stays(home, agent, name):
    (plugin := home / name).parent.parent.mkdir(parents=True)
    run("hooks", "install", "--agent", agent, "--yes")
    assert f"hooks installed ({plugin})" in run("hooks", "status").stdout
    said = run("guard", "add", "g", "--forbid", "x", "--mode", "block").stdout
    assert ("Guards only watch in" in said) == (agent != "opencode")
    run("hooks", "uninstall", "--yes")
    assert not plugin.exists()
    plugin.write_text("export default {}")
    for verb in ("install", "uninstall"):
        assert "debriefd did not write it" in run("hooks", verb, "--yes", ok=False).stderr
    assert plugin.read_text() == "export default {}"


def test_the_hook_finds_a_moved_config_without_the_shells_variables(settings, home, monkeypatch):
    (home / "my config.toml").write_text('[paths]\ndata = "~/data"')
    (home / "data/signals").mkdir(parents=True)
    monkeypatch.setenv("DEBRIEFD_CONFIG", str(home / "my config.toml"))
    run("hooks", "install", "--yes")
    [command] = commands(settings)["SessionEnd"]
    request = b'{"session_id": "s", "hook_event_name": "SessionEnd"}'
    subprocess.run(
        command, shell=True, input=request, env={"HOME": str(home), "PATH": "/nowhere"}, check=True
    )
    assert (home / "data/signals/claude.s.closed").exists()


def test_doctor_says_how_they_stand(settings):
    assert "Claude Code: hooks not installed" in run("doctor", ok=False).stdout


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\,:]} \n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a}:"), inner, max_size=3),
)


@given(st.lists(VALUES, max_size=3), VALUES, st.sampled_from([None, 0, 2, "\t"]))
def test_an_edit_of_the_text_is_the_edit_of_its_value(items, new, indent):
    text = json.dumps({"list": items}, indent=indent)
    assert json.loads(appended(text, ["list"], new)) == {"list": [*items, new]}
    assert removed(appended(text, [], new, "key"), ["key"]) == text
    for index in range(len(items)):
        assert json.loads(removed(text, ["list", index])) == {"list": items[:index] + items[index + 1 :]}
