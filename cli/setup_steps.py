"""The steps of `setup`, in order. One that fails does not keep the user from the rest."""

import math
import sqlite3
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from debriefd.cli import setup_offers as offers
from debriefd.cli.common import Screen
from debriefd.config import Config, load_config
from debriefd.core.errors import Problem
from debriefd.core.options import FOREVER, show_duration
from debriefd.core.text import epoch, one_line
from debriefd.ingest.listing import History, survey
from debriefd.ingest.sessions import Sessions
from debriefd.ingest.sync import sync
from debriefd.llm import clis
from debriefd.outputs.phrasing import day, from_home, plural, span, times
from debriefd.processors.attention import AWAY
from debriefd.processors.rules import RULES
from debriefd.reflect.reflection import Reflection, reflect
from debriefd.reflect.text import WITH_A_MODEL, highlights, to_fix
from debriefd.sources.registry import AGENTS, source_for
from debriefd.store.records import Total

_TOLD = 3
_LONG_READ = 30_000_000
"""Bytes of transcripts from which the user is told the first fact while the older ones are still read."""
_SHORTEST_PAUSE = 60
_WORTH_TELLING = 300
"""Seconds of pauses, in all."""


def set_up(
    screen: Screen,
    judge: offers.Judge | None,
    since: timedelta | None,
    wait: timedelta,
    **wanted: bool | None,
) -> None:
    """None is for a question that no flag answers."""
    with screen.working("Counting sessions"):
        saved = load_config()
        _check_judge(saved, judge)
        config = saved if since is None else _reaching_back(saved, since)
        history = survey(config, time.time())
    _say_found(screen, config, history)
    config = _reaching_back(config, offers.offer_older(screen, config, history, may_ask=since is None))
    # Reading comes before the service, whose daemon would hold the lock and read only `daemon.since`.
    is_read = False
    with screen.attempt():
        _read(screen, config, history, further=config.daemon.since > saved.daemon.since)
        is_read = True
    screen.say()
    with screen.attempt():
        if judge := offers.choose_judge(screen, config, history, judge):
            config = replace(config, model=replace(config.model, backend=judge))
            offers.save_judge(screen, config, judge)
    screen.say()
    with screen.attempt():
        offers.offer_service(screen, config, wanted["service"])
    for command in ("hooks", "mcp"):
        with screen.attempt():
            offers.offer_to_install(screen, command, wanted[command])
    screen.say()
    with screen.attempt():
        _learn(screen, config, history, wait, is_read, wanted["hooks"] is not False)


def _reaching_back(config: Config, since: timedelta) -> Config:
    return replace(config, daemon=replace(config.daemon, since=since))


def _check_judge(config: Config, judge: offers.Judge | None) -> None:
    if judge in clis.CLIS and config.model.backend == "none" and judge not in clis.installed(config.model):
        where = f"at {config.model.command} (model.command)" if config.model.command else "on the PATH"
        raise Problem(f"--judge {judge}: there is no `{judge}` {where}")


def _say_found(screen: Screen, config: Config, history: History) -> None:
    width = max(len(source_for(agent).title) for agent in AGENTS)
    for agent in AGENTS:
        own = [each.identity for each in history.sessions if each.identity.agent == agent]
        began = min((who.started for who in own if epoch(who.started)), key=epoch, default="")
        found = plural(len(own), "session") + (f" since {day(began)}" if began else "") if own else "none"
        folders = ", ".join(from_home(str(root)) for root in config.roots_of(agent))
        screen.say(
            f"{found} in {folders}" if folders else found, lead=f"  {source_for(agent).title:{width}}  "
        )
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


def _learn(
    screen: Screen, config: Config, history: History, wait: timedelta, is_read: bool, reminds: bool
) -> None:
    if not (history.sessions or config.reflection_log.exists()):
        screen.say("There is no session to learn from yet. `debriefd demo` shows what you will get.")
        return
    with screen.working("Looking for lessons"):
        reflection = reflect(config, steps=screen.step, wait=0)
        learned = _learned(config, reflection)
    if reflection.shortfall and wait:
        _say_list(screen, "Before the model has its say:", learned)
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
    _say_list(screen, "What debriefd learned:", learned, gap=False)
    if reminds:
        offers.offer_reminders(screen, config, reflection)


def _learned(config: Config, reflection: Reflection) -> list[str]:
    return [*highlights(reflection.lessons, _TOLD), *_stored_facts(config)][:_TOLD]


def _say_list(screen: Screen, heading: str, items: list[str], *, gap: bool = True) -> None:
    if items:
        screen.say(heading, bold=True)
        for number, item in enumerate(items, 1):
            screen.say(item, lead=f"  {number}. ")
        if gap:
            screen.say()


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
