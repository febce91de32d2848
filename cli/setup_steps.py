"""The steps of `setup`, in order, and its questions. One that fails does not keep the user from the rest."""

import math
import os
import sqlite3
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import click

from debriefd.cli.common import Screen, on_a_terminal
from debriefd.config import Config, is_written, load_config, write_setting
from debriefd.core import locations
from debriefd.core.errors import Problem, reason
from debriefd.core.files import lock_path
from debriefd.core.options import FOREVER, show_duration
from debriefd.core.text import epoch, one_line
from debriefd.daemon.service import secrets_left_out, service_for
from debriefd.hooks import install
from debriefd.ingest.listing import History, survey
from debriefd.ingest.sessions import Sessions
from debriefd.ingest.sync import running_pid, sync
from debriefd.llm.clis import CLIS, CliName
from debriefd.llm.process import installed, is_signed_in
from debriefd.outputs.phrasing import day, from_home, plural, span, times
from debriefd.processors.attention import AWAY
from debriefd.processors.rules import RULES
from debriefd.reflect.asking import estimate
from debriefd.reflect.reflection import Reflection, reflect
from debriefd.reflect.text import WITH_A_MODEL, highlights, spread, to_fix
from debriefd.reflect.triage import answer_lesson
from debriefd.sources.registry import AGENTS, source_for
from debriefd.store.records import Total

Judge = CliName | Literal["none"]
_TOLD = 3
_REMINDERS = 4
_LONG_READ = 30_000_000
"""Bytes of transcripts from which the user is told the first fact while the older ones are still read."""
_SHORTEST_PAUSE = 60
_WORTH_TELLING = 300
"""Seconds of pauses, in all."""


def set_up(screen: Screen, judge: Judge | None, since: timedelta | None, **flags: Any) -> None:
    """None is for a question that no flag answers."""
    with screen.working("Counting sessions"):
        saved = load_config()
        _check_judge(saved, judge)
        config = saved if since is None else _reaching_back(saved, since)
        history = survey(config, time.time())
    _say_found(screen, config, history)
    if history.older:
        config = _offer_older(screen, config, len(history.older), may_ask=since is None)
    # Reading comes before the service, whose daemon would hold the lock and read only `daemon.since`.
    is_read = False
    with screen.attempt():
        _read(screen, config, history, further=config.daemon.since > saved.daemon.since)
        is_read = True
    screen.say()
    with screen.attempt():
        if judge := _choose_judge(screen, config, history, judge):
            config = replace(config, model=replace(config.model, backend=judge))
            _save_judge(screen, config, judge)
    screen.say()
    with screen.attempt():
        _offer_service(screen, config, flags["service"])
    for part in install.PARTS:
        with screen.attempt():
            _offer_to_install(screen, part, flags[part])
    screen.say()
    with screen.attempt():
        _learn(screen, config, history, flags, is_read)


def _reaching_back(config: Config, since: timedelta) -> Config:
    return replace(config, daemon=replace(config.daemon, since=since))


def _check_judge(config: Config, judge: Judge | None) -> None:
    if judge in CLIS and config.model.backend == "none" and judge not in installed(config.model):
        where = f"at {config.model.command} (model.command)" if config.model.command else "on the PATH"
        raise Problem(f"--judge {judge}: there is no `{judge}` {where}")


def _say_found(screen: Screen, config: Config, history: History) -> None:
    titles = {agent: source_for(agent).title for agent in AGENTS}
    width = max(map(len, titles.values()))
    for agent, title in titles.items():
        own = [each.identity for each in history.sessions if each.identity.agent == agent]
        began = min((who.started for who in own if epoch(who.started)), key=epoch, default="")
        found = plural(len(own), "session") + (f" since {day(began)}" if began else "") if own else "none"
        folders = ", ".join(from_home(str(root)) for root in config.roots_of(agent))
        screen.say(f"{found} in {folders}" if folders else found, lead=f"  {title:{width}}  ")
    if history.excluded:
        screen.say(f"Left out, as excluded or forgotten: {plural(history.excluded, 'session')}.")
    for path, problem in list(history.unreadable.items())[:1]:
        more = f", and {len(history.unreadable) - 1:,} more" if len(history.unreadable) > 1 else ""
        screen.warn(f"cannot read {one_line(path, 300)} ({problem}){more}.")


def _read(screen: Screen, config: Config, history: History, *, further: bool) -> None:
    if not history.sessions:
        return
    look_at = 1 if sum(each.entry.size for each in history.sessions) >= _LONG_READ else math.inf

    def progress(done: int, total: int) -> None:
        nonlocal look_at
        screen.step("Reading transcripts", done, total)
        if look_at <= done < total:
            look_at = done * 1.5
            for fact in _stored_facts(config)[:1]:
                screen.say(f"So far, {fact[0].lower()}{fact[1:]}")
                look_at = math.inf

    with screen.working("Reading transcripts"):
        is_own_work = sync(config, progress)
        facts = _stored_facts(config)
    screen.say()
    if further and not is_own_work:
        screen.say(
            "The running daemon writes up only what is within `daemon.since`. Older sessions are searched"
            " for corrections and faults, but get no write-up."
        )
    if config.reports_dir.is_dir():
        screen.say(f"Up to date. The sessions' write-ups are in {from_home(str(config.reports_dir))}.")
    for fact in facts[:1]:
        screen.say(fact)


def _learn(screen: Screen, config: Config, history: History, flags: dict[str, Any], is_read: bool) -> None:
    if not (history.sessions or config.reflection_log.exists()):
        screen.say("There is no session to learn from yet. `debriefd demo` shows what you will get.")
        return
    with screen.working("Looking for lessons"):
        reflection = reflect(config, steps=screen.step, wait=0)
        learned = _learned(config, reflection)
    if reflection.shortfall and (wait := flags["wait"]):
        _say_list(screen, "Before the model has its say:", learned)
        screen.say()
        limit = f" for up to {show_duration(wait)}" if wait < FOREVER else ""
        screen.say(f"Asking the model{limit}. Ctrl-C ends the wait, and keeps what it has said.")
        with screen.working("Asking the model"):
            reflection = reflect(config, steps=screen.step, wait=wait.total_seconds())
            learned = _learned(config, reflection)
        screen.say()
    for warning in filter(None, (*reflection.warnings, reflection.shortfall)):
        screen.warn(one_line(warning, 1000))
    if reflection.shortfall:
        screen.say("`debriefd reflect` goes on with the model, and so does the service each night.")
    elif config.model.backend == "none":
        screen.say(WITH_A_MODEL.partition(":")[0] + ".")
    if reflection.lessons:
        screen.say(f"The full report: {from_home(str(reflection.report))}")
    if waiting := len(to_fix(reflection.lessons)):
        screen.say(f"`debriefd triage` takes you through its {plural(waiting, 'lesson')}.")
    if not learned:
        if is_read and not reflection.shortfall:
            screen.say(
                "Nothing to tell yet: no correction, recurring error or proven finding in what was read."
            )
        return
    screen.say()
    _say_list(screen, "What debriefd learned:", learned)
    if flags["hooks"] is not False:
        _offer_reminders(screen, config, reflection)


def _learned(config: Config, reflection: Reflection) -> list[str]:
    return [*highlights(reflection.lessons, _TOLD), *_stored_facts(config)][:_TOLD]


def _say_list(screen: Screen, heading: str, items: list[str]) -> None:
    if items:
        screen.say(heading, bold=True)
    for number, item in enumerate(items, 1):
        screen.say(item, lead=f"  {number}. ")


def _stored_facts(config: Config) -> list[str]:
    """What the store alone can tell a new user, the most useful first. None is of what did not happen."""
    kinds: dict[str, list[Total]] = defaultdict(list)
    with suppress(sqlite3.Error, Problem), Sessions(config) as sessions:
        for each in sessions.store.totals(_SHORTEST_PAUSE, AWAY):
            kinds[each.rule or each.kind] += [each] * (each.stream not in sessions.hidden)
    counts = Counter({kind: sum(each.amount for each in totals) for kind, totals in kinds.items()})
    facts = []
    if count := counts["correction"]:
        said = "reads as a correction" if count == 1 else "read as corrections"
        log = from_home(str(config.reflection_log))
        facts.append(f"{count:,} of your messages {said}{_where(kinds['correction'])}. See {log}.")
    if (seconds := sum(each.seconds for each in kinds["pause"])) >= _WORTH_TELLING:
        pauses = plural(counts["pause"], "pause")
        facts.append(
            f"Your agents sat idle for {span(seconds)} until you answered, in {pauses} of a"
            " minute to an hour. The daemon tells you when one ends a long run or needs you."
        )
    # What would have been worth a notification comes first, and then the commonest.
    for id in sorted(
        filter(kinds.get, RULES), key=lambda id: (not RULES[id].interrupts, -len(kinds[id]), id)
    ):
        facts.append(
            f"“{RULES[id].name.capitalize()}” is proven in {plural(len(kinds[id]), 'session')}."
            f" {RULES[id].why} See `debriefd report --session {kinds[id][0].session}`."
        )
    if count := counts["interruption"]:
        facts.append(f"You interrupted an agent at work {times(count)}{_where(kinds['interruption'])}.")
    return [one_line(fact, 600) for fact in facts]


def _where(totals: list[Total]) -> str:
    projects: Counter[str] = Counter()
    for each in totals:
        projects[each.project or ""] += each.amount
    sessions = f", in {plural(len(totals), 'session')}"
    for project, count in projects.most_common(1):
        if project and len(projects) == 1:
            return f"{sessions} of {project}"
        if project and count > 1:
            return f"{sessions}; {project} alone has {count:,}"
    return sessions


# What is asked, and done on a yes. An offer raises `Problem` or `OSError` if it cannot be made good.


def _agreed(question: str, given: bool | None = None) -> bool:
    """There is no default, so an Enter that was pressed during a wait agrees to nothing."""
    return on_a_terminal() and click.confirm(question, default=None, err=True) if given is None else given


def _config_file() -> str:
    return from_home(str(locations.config_file()))


def _offer_older(screen: Screen, config: Config, count: int, *, may_ask: bool) -> Config:
    unchanged = f"{count:,} of them {'has' if count == 1 else 'have'} not changed in the last"
    screen.say(f"{unchanged} {show_duration(config.daemon.since)}, which is as far back as debriefd reads.")
    if may_ask and _agreed("Read all of your history this once?"):
        return _reaching_back(config, FOREVER)
    screen.say("`debriefd setup --since all` reads the rest.")
    return config


def _choose_judge(screen: Screen, config: Config, history: History, given: Judge | None) -> Judge | None:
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
    choices = [given] if given else sorted(installed(model), key=lambda name: -used[name])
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
        if is_signed_in(config.model, name):
            return name
    screen.say(
        f"`{name}` does not say that it is signed in. Sign in and run `debriefd setup` again, or if it"
        f" needs no sign-in, {_with_judge(name)}."
    )
    others = [each for each in choices if each != name]
    return _ask_for_judge(screen, config, others) if others else None


def _save_judge(screen: Screen, config: Config, judge: Judge) -> None:
    try:
        write_setting("model", "backend", judge)
    except (Problem, OSError) as error:
        raise Problem(
            f'your answer holds for this run only: {reason(error)}. Set backend = "{judge}" under [model]'
        ) from None
    model = f" with the model {config.model.name}" if config.model.name else ""
    answer = "No model, so nothing is sent" if judge == "none" else f"`{judge}` will look for lessons{model}"
    screen.say(f"{answer}. That is saved in {_config_file()}.")


def _offer_reminders(screen: Screen, config: Config, reflection: Reflection) -> None:
    """No flag answers this: an agent is told nothing that the user has not read."""
    best = [each for each in to_fix(reflection.lessons) if each.place == "reminder"][:_REMINDERS]
    if not (best and on_a_terminal()):
        return
    screen.say()
    heading = "A reminder tells the agent what works, once a session, when a known error appears:"
    _say_list(screen, heading, [one_line(f"{e.reminder} ({e.project}, {spread(e)})", 1200) for e in best])
    if _agreed("Accept this reminder?" if len(best) == 1 else f"Accept these {len(best)} reminders?"):
        for each in best:
            answer_lesson(config, str(reflection.report), each, "reminded", datetime.now(UTC))
        hooks = " They need the hooks: `debriefd hooks install`." if install.lacking() else ""
        screen.say(f"Accepted. Fixes, in `debriefd ui`, takes one back.{hooks}")
    else:
        screen.say("None was accepted. `debriefd triage` asks about each by itself.")


def _offer_service(screen: Screen, config: Config, given: bool | None) -> None:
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


def _offer_to_install(screen: Screen, part: str, given: bool | None) -> None:
    what, why = install.PARTS[part]
    is_, was = ("are", "were") if part == "hooks" else ("is", "was")
    with screen.working("Looking at the agents' settings"):
        plans = install.plan(part)
    if in_place := [plan.title for plan in plans if plan.state == "installed"]:
        screen.say(f"The {what} {is_} in place for {', '.join(in_place)}.")
    if (due := [plan for plan in plans if plan.changes]) and given is None and on_a_terminal():
        screen.say(f"{why} {'They go' if part == 'hooks' else 'It goes'} in:")
        for plan in due:
            screen.say(from_home(str(plan.file)), lead="  ")
    is_agreed = _agreed(f"Add the {what}?", given) if due else given
    if due and not is_agreed:
        screen.say(f"No {what} {was} added. `debriefd {part} install` shows each change first.")
    # A running agent may have saved its file while the user read the question.
    for plan in install.plan(part) if is_agreed else plans:
        if is_agreed and (plan.changes or plan.state == "unusable"):
            with screen.attempt():
                screen.say(install.apply(plan))
        elif plan.state == "unusable" and given is None:
            screen.say(plan.summary())
