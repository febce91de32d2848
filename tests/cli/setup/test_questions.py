"""What `setup` asks, and what it does with each answer."""

import os
import stat
import tomllib

import pytest

from debriefd.config import load_config
from support.cli import run, write_config
from support.daemon import corrected, resident
from support.faults import session
from support.terminal import on_terminal

CONFIG = ".config/debriefd/config.toml"
UNIT = ".config/systemd/user/debriefd.service"
HOOKS = ".claude/settings.json"
MCP = ".claude.json"
NO_OFFERS = ("--no-service", "--no-hooks", "--no-mcp")


def test_with_no_terminal_and_no_flag_every_answer_is_no_and_none_is_remembered(home, programs, manager):
    claude = programs("claude")
    corrected(session(1)).write(home)
    said = run("setup", input="y\ny\ny\n").stdout
    assert "nothing is sent" in said
    assert "debriefd setup --judge claude" in said
    assert claude() == manager() == []
    assert [name for name in (CONFIG, UNIT, HOOKS, MCP) if (home / name).exists()] == []


def test_flags_answer_every_question_and_it_can_be_run_again(home, programs, manager):
    programs("claude")
    flags = ("--judge", "claude", "--service", "--hooks")
    assert "Anthropic" in run("setup", *flags).stdout
    assert load_config().model.backend == "claude"
    assert "--user restart" in manager()
    written = {name: (home / name).read_text() for name in (CONFIG, UNIT, HOOKS)}
    assert "debriefd.cli" in written[HOOKS]
    assert "hooks are in place for Claude Code" in run("setup", *flags).stdout
    assert written == {name: (home / name).read_text() for name in written}


def test_a_no_is_remembered_and_no_client_is_run_before_a_yes(home, programs):
    claude = programs("claude")
    corrected(session(1)).write(home)
    with on_terminal("setup", *NO_OFFERS) as terminal:
        terminal.expect("2 messages from 1 session").answer("Use `claude` as the model? [y/n]:", "")
        assert terminal.answer("Use `claude` as the model? [y/n]:", "n").finish() == 0
    with on_terminal("setup", *NO_OFFERS) as terminal:
        assert terminal.finish() == 0
        assert "the model?" not in terminal.text
    assert claude() == []
    run("setup", "--judge", "claude", "--wait", "0s")
    assert load_config().model.backend == "claude"


def test_a_client_that_is_not_signed_in_is_passed_over_and_the_offers_are_taken(home, programs, manager):
    programs("claude", "exit 1")
    codex = programs("codex")
    with on_terminal("setup") as terminal:
        terminal.answer("Use which model? (claude, codex, none):", "claude").expect("that it is signed in")
        terminal.answer("Use `codex` as the model? [y/n]:", "y").answer("start the service? [y/n]:", "y")
        terminal.expect(HOOKS).answer("Add the hooks? [y/n]:", "y").expect("provider.").expect(MCP)
        assert terminal.answer("Add the MCP server? [y/n]:", "y").finish() == 0
    assert "debriefd.cli" in (home / MCP).read_text()
    assert codex() == ["login status"]
    assert load_config().model.backend == "codex"
    assert (home / UNIT).exists()
    assert (home / HOOKS).exists()


def test_a_configured_model_is_kept_until_the_user_says_none(home, programs):
    programs("claude")
    text = '[model]\nbackend = "codex"\nname = "mini"\n'
    path = write_config(home, text)
    for flags in ((), ("--judge", "claude")):
        assert "Your model is kept: codex (mini)" in run("setup", *flags).stdout
        assert path.read_text() == text
    run("setup", "--judge", "none")
    assert path.read_text() == text.replace("codex", "none")


def test_a_judge_that_is_not_installed_is_refused_before_anything_changes(home):
    assert "no `codex` on the PATH" in run("setup", "--judge", "codex", "--hooks", ok=False).stderr
    assert not (home / ".local").exists()


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "# Mine\n\n[daemon]\n  since   = '90d'  # Long\n",
        "\ufeff# Mine\n[daemon]\nworkers = 1",
        '# Mine\n[model]  # Off\nbackend = "none"  # For now\n\n# Next\n[daemon]\nworkers = 1\n',
        "# Mine\n[model]\ndaily_cap = 9\n\n[daemon]\nworkers = 1\n",
        "# Mine\nmodel.daily_cap = 9\ndaemon.workers = 1\nmodel.timeout = '1m'\n[index]\n",
        "# Mine\nmodel = { daily_cap = 9 }\n",
    ],
)
def test_the_config_keeps_its_comments_layout_line_ends_mode_and_link(home, programs, text, line_end):
    programs("claude")
    before, real, link = text.replace("\n", line_end), home / "dotfiles.toml", home / CONFIG
    real.write_bytes(before.encode())
    real.chmod(0o644)
    link.parent.mkdir(parents=True)
    link.symlink_to(real)
    run("setup", "--judge", "claude")
    after = real.read_bytes().decode()
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o644)
    expected = tomllib.loads(before.lstrip("\ufeff"))
    expected.setdefault("model", {})["backend"] = "claude"
    assert tomllib.loads(after.lstrip("\ufeff")) == expected
    assert after.count("\n") == after.count(line_end)
    kept = iter(after.split(line_end))
    assert all(line in kept for line in before.replace("none", "claude").split(line_end) if "{" not in line)


def test_what_cannot_be_done_is_named_and_the_rest_goes_on(home, programs):
    programs("claude")
    corrected(session(1)).write(home)
    (home / HOOKS).write_text("{ broken")
    write_config(home, "").with_name(".config.toml.tmp").mkdir()
    result = run("setup", "--judge", "claude", "--service", "--hooks", "--wait", "0s", ok=False)
    for words in ("this run only", "othing was installed", "settings.json is left alone"):
        assert words in result.stderr
    assert (home / HOOKS).read_text() == "{ broken"
    assert "What debriefd learned" in result.stdout


def test_a_daemon_that_began_before_the_answer_is_restarted_or_warned_of(home, manager):
    os.utime(write_config(home, '[model]\nbackend = "codex"\n'), (0, 0))
    with resident(home):
        assert "until you restart it" not in run("setup").stderr
        assert "until you restart it" in run("setup", "--judge", "none").stderr
        assert "stop it first" in run("setup", "--service", ok=False).stderr
        (home / UNIT).parent.mkdir(parents=True)
        (home / UNIT).touch()
        assert "until you restart it" in run("setup").stderr
        assert manager() == []
        run("setup", "--service")
    assert "--user restart" in manager()
