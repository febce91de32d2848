"""What `setup` asks, and does on a yes. An offer raises `Problem` or `OSError` if it cannot be made good."""

import os
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Literal

import click

from debriefd.cli.common import Screen, on_a_terminal
from debriefd.config import Config, is_written, write_setting
from debriefd.core import locations
from debriefd.core.errors import Problem, reason
from debriefd.core.files import lock_path
from debriefd.core.options import FOREVER, show_duration
from debriefd.core.text import one_line
from debriefd.daemon.service import secrets_left_out, service_for
from debriefd.hooks import install
from debriefd.ingest.listing import History
from debriefd.ingest.sync import running_pid
from debriefd.llm import clis
from debriefd.llm.clis import CLIS, CliName
from debriefd.outputs.phrasing import from_home, plural
from debriefd.reflect.asking import estimate
from debriefd.reflect.reflection import Reflection
from debriefd.reflect.text import spread, to_fix
from debriefd.reflect.triage import answer_lesson

Judge = CliName | Literal["none"]
_REMINDERS = 4


def _agreed(question: str, given: bool | None = None) -> bool:
    """There is no default, so an Enter that was pressed during a wait agrees to nothing."""
    return on_a_terminal() and click.confirm(question, default=None, err=True) if given is None else given


def _config_file() -> str:
    return from_home(str(locations.config_file()))


def offer_older(screen: Screen, config: Config, history: History, *, may_ask: bool) -> timedelta:
    """How far back to read."""
    since, count = config.daemon.since, len(history.older)
    if count:
        unchanged = f"{'has' if count == 1 else 'have'} not changed in the last {show_duration(since)}"
        screen.say(f"{count:,} of them {unchanged}, which is as far back as debriefd reads.")
        if may_ask and _agreed("Read all of your history this once?"):
            return FOREVER
        screen.say("`debriefd setup --since all` reads the rest.")
    return since


def choose_judge(screen: Screen, config: Config, history: History, given: Judge | None) -> Judge | None:
    """The answer to save, if there is a new one."""
    model = config.model
    if model.backend != "none" and given != "none":
        named = f"{model.backend} ({model.name})" if model.name else model.backend
        screen.say(f"Your model is kept: {named}. To use another, edit [model] in {_config_file()}.")
        return None
    if given == "none":
        return given
    if not given and is_written("model", "backend"):
        screen.say(f"No model, as {_config_file()} says. To change that: {_with_judge(*CLIS)}.")
        return None
    used = Counter(each.identity.agent for each in history.sessions)
    choices = [given] if given else sorted(clis.installed(model), key=lambda name: -used[name])
    if not choices:
        missing = " nor ".join(f"`{name}`" for name in CLIS)
        screen.say(f"No model: neither {missing} is on the PATH. Lessons come only from what recurs.")
        return None
    if not (given or on_a_terminal()):
        screen.say(f"No model, so nothing is sent. One would find more lessons: {_with_judge(*choices)}.")
        return None
    _say_what_is_sent(screen, config, choices)
    return given or _ask_for_judge(screen, config, choices)


def _with_judge(*names: str) -> str:
    return f"`debriefd setup --judge {'|'.join(names)}`"


def _say_what_is_sent(screen: Screen, config: Config, choices: list[CliName]) -> None:
    with screen.working("Measuring what would be sent"):
        backlog = estimate(config, datetime.now(UTC))
    programs = " or ".join(f"`{name}`" for name in choices)
    makers = " or ".join(CLIS[name].maker for name in choices)
    screen.say(f"A model finds far more lessons than counting does. Your {programs} can be that model.")
    screen.say(
        "each message that you type, with a little of what the agent said and did around it; the error lines"
        " of failed commands, and what reviews and hooks told the agent; and your instruction files and"
        " skills. Secrets are masked first, by their shape.",
        lead="  What:  ",
    )
    screen.say(
        f"{makers}, or the provider that you have set it to, on your own plan or key.", lead="  To:    "
    )
    for cli in (CLIS[name] for name in choices if os.environ.get(CLIS[name].key)):
        screen.say(
            f"your sign-in. The key in {cli.key} is billed only if there is none, or for a gateway.",
            lead="  Payer: ",
        )
    now = "nothing yet"
    if backlog.requests:
        tokens = int(float(f"{backlog.characters / 4:.2g}"))
        now = (
            f"{plural(backlog.messages, 'message')} from {plural(backlog.sessions, 'session')} to begin with,"
            f" in about {plural(backlog.requests, 'request')} and {tokens:,} tokens"
        )
    cap = plural(config.model.daily_cap, "request")
    screen.say(f"{now}. Then what is new each night, and never over {cap} a day.", lead="  Size:  ")


def _ask_for_judge(screen: Screen, config: Config, choices: list[CliName]) -> Judge | None:
    if len(choices) == 1:
        name = choices[0] if _agreed(f"Use `{choices[0]}` as the model?") else None
    else:
        answer = click.prompt("Use which model?", type=click.Choice([*choices, "none"], False), err=True)
        name = next((each for each in choices if each == answer), None)
    if name is None:
        return "none"
    with screen.working(f"Asking {name} whether it is signed in"):
        if clis.is_signed_in(config.model, name):
            return name
    screen.say(
        f"`{name}` does not say that it is signed in. Sign in and run `debriefd setup` again, or if it"
        f" needs no sign-in, {_with_judge(name)}."
    )
    others = [each for each in choices if each != name]
    return _ask_for_judge(screen, config, others) if others else None


def save_judge(screen: Screen, config: Config, judge: Judge) -> None:
    try:
        write_setting("model", "backend", judge)
    except (Problem, OSError) as error:
        raise Problem(
            f'your answer holds for this run only: {reason(error)}. Set backend = "{judge}" under [model]'
        ) from None
    model = f" with the model {config.model.name}" if config.model.name else ""
    answer = "No model, so nothing is sent" if judge == "none" else f"`{judge}` will look for lessons{model}"
    screen.say(f"{answer}. That is saved in {_config_file()}.")


def offer_reminders(screen: Screen, config: Config, reflection: Reflection) -> None:
    """No flag answers this: an agent is told nothing that the user has not read."""
    best = [each for each in to_fix(reflection.lessons) if each.place == "reminder"][:_REMINDERS]
    if not (best and on_a_terminal()):
        return
    screen.say()
    screen.say(
        "A reminder tells the agent what works, once a session, when a known error appears:", bold=True
    )
    for number, each in enumerate(best, 1):
        screen.say(one_line(f"{each.reminder} ({each.project}, {spread(each)})", 1200), lead=f"  {number}. ")
    if _agreed("Accept this reminder?" if len(best) == 1 else f"Accept these {len(best)} reminders?"):
        for each in best:
            answer_lesson(config, str(reflection.report), each, "reminded", datetime.now(UTC))
        hooks = " They need the hooks: `debriefd hooks install`." if install.lacking() else ""
        screen.say(f"Accepted. Fixes, in `debriefd ui`, takes one back.{hooks}")
    else:
        screen.say("None was accepted. `debriefd triage` asks about each by itself.")


def offer_service(screen: Screen, config: Config, given: bool | None) -> None:
    service, pid = service_for(), running_pid(config.data_dir)
    is_installed, is_stale = service.file.exists(), pid is not None and _changed_since_start(config)
    stale = f"The daemon (pid {pid}) goes on with its old settings until you restart it."
    if pid is not None and not is_installed:
        if is_stale:
            screen.warn(stale)
        if given:
            raise Problem(f"no service: another debriefd is running (pid {pid}); stop it first")
        screen.say(f"A daemon is running (pid {pid}), though not as a service.")
        return
    if pid is not None and not is_stale:
        screen.say("The service is running.")
        return
    question = "Restart the service, so that it takes the changed config?"
    if pid is None:
        question = "The service is installed but not running. Start it?"
    if not is_installed:
        question = "Install and start the service?"
        if given is None and on_a_terminal():
            screen.say(
                "The service runs from login on. It tells you when a session needs you or goes wrong, writes"
                " each one up, and looks for lessons each night."
            )
    if _agreed(question, given):
        with screen.working("Starting the service"):
            service.install(service.render(model=config.model.backend != "none"), config.data_dir)
        screen.say(f"The service is running. Its log: {from_home(service.logs)}")
        if config.model.backend in CLIS and (note := secrets_left_out()):
            screen.warn(note)
    elif pid is None:
        screen.say("No daemon is following your sessions. To start one: `debriefd service install`.")
    else:
        screen.warn(f"{stale} `debriefd service install` does that.")


def _changed_since_start(config: Config) -> bool:
    """A daemon reads the config once, just before it writes its pid into the lock."""
    file = locations.config_file()
    return file.exists() and file.stat().st_mtime > lock_path(config.data_dir).stat().st_mtime


_WHY = {
    "hooks": "With hooks, an agent tells debriefd at once when it asks for permission. They go in:",
    "mcp": "With the MCP server, an agent can search its project's earlier sessions, other agents' too, and"
    " ask for the lessons. What it returns goes to that agent's provider. It goes in:",
}


def offer_to_install(screen: Screen, command: str, given: bool | None) -> None:
    what, planned = ("hooks", install.plan) if command == "hooks" else ("MCP server", install.plan_mcp)
    is_, was = ("are", "were") if command == "hooks" else ("is", "was")
    with screen.working("Looking at the agents' settings"):
        plans = [plan for plan in planned() if plan.state != "no agent"]
    due = [plan for plan in plans if plan.changes]
    if in_place := [plan.title for plan in plans if plan.state == "installed"]:
        screen.say(f"The {what} {is_} in place for {', '.join(in_place)}.")
    if due and given is None and on_a_terminal():
        screen.say(_WHY[command])
        for plan in due:
            screen.say(from_home(str(plan.file)), lead="  ")
    if due and not _agreed(f"Add the {what}?", given):
        screen.say(f"No {what} {was} added. `debriefd {command} install` shows each change first.")
        due = []
    # A running agent may have saved its file while the user read the question.
    for plan in planned() if due or given else ():
        if plan.changes or plan.state == "unusable":
            with screen.attempt():
                screen.say(install.apply(plan))
    for plan in plans if given is None and not due else ():
        if plan.state == "unusable":
            screen.say(plan.summary())
