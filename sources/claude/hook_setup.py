"""Claude Code's hooks go in its settings, unless our plugin brings them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from debriefd.sources.claude.client import config_folder
from debriefd.sources.hook_setup import Installed, events_served, settings_of, with_handlers, without_handlers

EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "Elicitation",
    "ElicitationResult",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "SubagentStop",
    "Stop",
    "SessionEnd",
)


def has_run() -> bool:
    """The folder alone shows nothing: our own log and index are kept in it."""
    return file().exists() or (config_folder() / "projects").is_dir()


def file() -> Path:
    return config_folder() / "settings.json"


def with_hooks(text: str, command: Sequence[str]) -> Installed:
    plugin, served = _plugin(text)
    wanted = with_handlers(text, command, {event: 5 for event in EVENTS if event not in served})
    if settings_of(text).get("disableAllHooks"):
        return Installed(wanted, "No hook runs while disableAllHooks is set in that file.", is_off=True)
    share = "them" if served.issuperset(EVENTS) else "some of them"
    return Installed(wanted, f"The plugin {plugin} brings {share}." if served else "")


def without_hooks(text: str) -> Installed:
    plugin, served = _plugin(text)
    note = f"The plugin's hooks stay until you run `claude plugin uninstall {plugin}`."
    return Installed(without_handlers(text), note if served else "")


def _plugin(text: str) -> tuple[str, set[str]]:
    """Our plugin, if it is on in every project, and the events that the installed version serves."""
    enabled = settings_of(text).get("enabledPlugins")
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        known = settings_of((config_folder() / "plugins/installed_plugins.json").read_text("utf-8"))[
            "plugins"
        ]
        for name in known:
            if name.startswith("debriefd@") and enabled and enabled.get(name):
                top = {each["scope"]: Path(each["installPath"]) for each in known[name]}["user"]
                return name, events_served((top / "hooks/hooks.json").read_text("utf-8"))
    return "", set()
