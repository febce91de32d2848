"""When a session that needs its user is told of, and when it is not."""

import json

import pytest

from debriefd.hooks import signals
from debriefd.processors.wording import closing_question, limit_in_brief, opening_words
from support.claude import SESSION, Transcript
from support.cli import run, write_config
from support.waits import URL, ask, begin, fail, finish, hook_says, open_call, slow_run


def first_alert(daemon, home, session):
    """The rule that tells of the session, and the whole minutes after its last record at which it does."""
    daemon.clock.now = session.now
    daemon.touch(session.write(home))
    daemon.work()
    for minute in range(70):
        if daemon.alerts:
            assert len(daemon.after(hours=2).alerts) == 1
            return daemon.alerts[0], minute
        daemon.after(minutes=1, milliseconds=5)
    return None


def pause(session, seconds):
    session.now += seconds
    return session


def command(session, name):
    return session.user(f"<command-name>/{name}</command-name>")


def progress(session):
    return session.add("progress", parentToolUseID=session.last_call, data={"type": "bash_progress"})


def in_background(session, command):
    return session.call("Bash", {"command": command}, extra={"backgroundTaskId": "b1"})


UNREAD = {"routing": {"sender": "team-lead", "target": "@qa"}}
TOLD = {
    "a question in a reply": (lambda s: finish(s, "Postgres or SQLite?"), ("D-WAIT-01", 5)),
    "a long run that ends on a question": (lambda s: finish(slow_run(s), "Push?"), ("D-WAIT-01", 3)),
    "a long run that leaves a server": (
        lambda s: finish(in_background(slow_run(s), "npm run dev")),
        ("D-DONE-01", 3),
    ),
    "a long run that leaves a command": (
        lambda s: finish(in_background(slow_run(s), "make test")),
        ("D-DONE-01", 20),
    ),
    "a question": (ask, ("D-WAIT-01", 3)),
    "a plan": (lambda s: open_call(s, "ExitPlanMode", plan="# Add tax"), ("D-WAIT-01", 3)),
    "an edit": (lambda s: open_call(s, "Write", file_path="/srv/shop/a.py", content=""), ("D-WAIT-01", 3)),
    "a silent command": (lambda s: open_call(s, "Bash", command="rm -r build"), ("D-WAIT-01", 5)),
    "a command past its own time limit": (
        lambda s: open_call(s, "Bash", command="make", timeout=600_000),
        ("D-WAIT-01", 10),
    ),
    "a question with permissions bypassed": (
        lambda s: ask(s.user("Go", permissionMode="bypassPermissions")),
        ("D-WAIT-01", 3),
    ),
    "a limit": (lambda s: fail(s, "rate_limit", "You've hit your limit"), ("D-STOP-01", 0)),
    "a late error": (lambda s: fail(pause(s, 90), "server_error", "API Error: 500"), ("D-STOP-01", 0)),
    "a long run": (lambda s: finish(slow_run(s)), ("D-DONE-01", 3)),
    "a long run that left a message to a sub-agent that had returned": (
        lambda s: finish(slow_run(s).call("SendMessage", {}, extra=UNREAD)),
        ("D-DONE-01", 3),
    ),
    "a long run that a sub-agent made so": (
        lambda s: finish(pause(finish(s.launch("Look")), 400).notify("Seen.")),
        ("D-DONE-01", 3),
    ),
}
NOT_TOLD = {
    "an answered question": lambda s: ask(s).result("answered"),
    "a sub-agent at work": lambda s: open_call(s, "Agent", prompt="Look"),
    "a poll": lambda s: open_call(s, "TaskOutput", task_id="1"),
    "an edit behind a sub-agent": lambda s: s.respond(
        s.use("Agent", prompt="Look"), s.use("Write", file_path="/a", content="")
    ),
    "a command that shows progress": lambda s: progress(open_call(s, "Bash", command="make")),
    "a deliberate wait": lambda s: open_call(s, "Bash", command="gh run watch 7"),
    "a command with permissions bypassed": lambda s: open_call(
        s.user("Go", permissionMode="bypassPermissions"), "Bash", command="make"
    ),
    "an interrupted call": lambda s: open_call(s, "Bash", command="make").interrupt(),
    "an error that the user saw": lambda s: fail(s, "server_error", "API Error: 500"),
    "an error in a tool's output": lambda s: pause(s, 90).bash("curl x", "API Error: 429", code=1),
    "a retry": lambda s: pause(s, 90).add(
        "system", subtype="api_error", retryAttempt=1, error={"status": 529}
    ),
    "a short exchange": finish,
    "a long run that was interrupted": lambda s: slow_run(s).interrupt(),
    "a run that was long only by waiting for its user": lambda s: finish(pause(ask(s), 900).result("yes")),
    "a long run with a message queued": lambda s: finish(
        slow_run(s).add("queue-operation", operation="enqueue", content="and the docs")
    ),
    "a sub-agent whose transcript is not to be seen": lambda s: finish(slow_run(s).launch("Look")),
    "a long run that a teammate's answer will wake": lambda s: finish(
        slow_run(s.call("Agent", {}, extra={"status": "teammate_spawned"})).call(
            "SendMessage", {}, extra=UNREAD
        )
    ),
    "a long run that a workflow will wake": lambda s: finish(
        slow_run(s.call("Workflow", {}, extra={"status": "async_launched", "taskId": "w1"}).user("Go on"))
    ),
    "a long run that only its last mark says will be woken": lambda s: finish(slow_run(s)).add(
        "system", subtype="turn_duration", pendingWorkflowCount=1
    ),
    "a long run that a monitor will wake": lambda s: finish(
        slow_run(s).call("Monitor", {}, extra={"taskId": "m1", "timeoutMs": 3_600_000})
    ),
    "a long run that a timer will wake": lambda s: finish(slow_run(s).call("ScheduleWakeup", {})),
    "a short run that leaves a command running": lambda s: finish(in_background(s, "make test")),
    "a question that a headless run ends on": lambda s: finish(s.user("Go", entrypoint="sdk-cli"), "Push?"),
    "a question of the turn before": lambda s: (
        finish(s, "Push?").user("Yes").bash("git push").add("system", subtype="turn_duration")
    ),
    "a run that was long only by waiting for permission": lambda s: finish(
        pause(open_call(s, "Bash", command="git push"), 900).result("ok")
    ),
    "a long run whose user came back": lambda s: command(finish(slow_run(s)), "cost"),
    "a closed session": lambda s: command(finish(slow_run(s)), "exit"),
    "a headless run": lambda s: finish(slow_run(s.user("Go", entrypoint="sdk-cli"))),
    "a headless run on a limit": lambda s: fail(s.user("Go", entrypoint="sdk-cli"), "rate_limit", "Limit"),
    "a sub-agent's own wait": lambda s: open_call(s.child("Look"), "Write", file_path="/a", content=""),
}


@pytest.mark.parametrize("case", TOLD)
def test_a_wait_is_told_once_and_on_time(daemon, home, case):
    story, expected = TOLD[case]
    assert first_alert(daemon, home, story(begin(daemon))) == expected


@pytest.mark.parametrize("case", NOT_TOLD)
def test_a_near_miss_is_not(daemon, home, case):
    assert first_alert(daemon, home, NOT_TOLD[case](begin(daemon))) is None


def test_the_thresholds_are_settings(daemon, home):
    write_config(home, '[rules.D-DONE-01]\nrun = "1s"\nafter = "7m"')
    assert first_alert(daemon, home, finish(begin(daemon))) == ("D-DONE-01", 7)


def test_a_list_of_rules_that_the_user_has_set_keeps_its_meaning(daemon, home):
    write_config(home, '[notify]\nrules = ["D-STUCK-01"]')
    assert first_alert(daemon, home, ask(begin(daemon))) is None


@pytest.mark.parametrize(
    ("story", "words", "needs"),
    [
        (ask, "Needs your answer, for 3m", "Which database?"),
        (lambda s: ask(s, "There is a catch. " * 12 + "Go on?"), "Needs your answer, for 3m", "Go on?"),
        (
            lambda s: open_call(s, "Edit", file_path="/srv/shop/cart.py"),
            "Needs your permission, for 3m",
            "Edit cart.py",
        ),
        (
            lambda s: finish(slow_run(s), "## Done\nThe total is **right** now.\n\nTests pass."),
            "Finished 3m ago, after 6m",
            "Done: The total is right now.",
        ),
    ],
)
def test_it_reads_well_in_two_lines(daemon, home, story, words, needs):
    first_alert(daemon, home, story(begin(daemon)))
    assert [(each.title, each.body) for each in daemon.shown] == [
        ("Fix the cart · shop (main)", f"{words}\n{needs}")
    ]
    assert "cart" not in daemon.shown[0].summary


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (
            "All done. Here is what landed:\n\n- The **tax** is in cents\n- More",
            "All done. Here is what landed: The tax is in cents",
        ),
        (
            "`★ Insight ─────`\n#87 is merged, see [the run](https://ci.test/1).",
            "#87 is merged, see the run.",
        ),
        ("Changed:\n| File | Why |\n|---|---|\nAll of it passes.", "Changed: All of it passes."),
        ("Shall I commit?", "Shall I commit?"),
        ("word " * 50, "word " * 30 + "word…"),
        ("", ""),
        (
            '::code-comment{title="A race" body="In {x}"}\n::git-push{cwd="/a"}\n<proposed_plan>\nNo more.',
            "A race: No more.",
        ),
    ],
)
def test_the_last_reply_is_cut_to_what_it_says(reply, words):
    assert opening_words(reply) == words


ASKED = {
    "Done. Want me to push?": "Want me to push?",
    "**Which one?**\n\n1. Postgres\n2. SQLite\n\nI lean to the first.": "Which one?",
    "Shall I run `a ? b : c`? It takes a minute.": "Shall I run `a ? b : c`?",
    'May I push?\n\n::git-stage{cwd="/a"}\n<oai-mem-citation>\nx\n</oai-mem-citation>': "May I push?",
    "```\n<my-tag>\n```\nKeep it?": "Keep it?",
    "完成了。要推送吗？": "要推送吗？",
    "C'est fait. Je pousse la branche ?": "Je pousse la branche ?",
    "Listo. ¿Quieres que lo suba ahora? Tarda un minuto.": "¿Quieres que lo suba ahora?",
    "هل أتابع؟": "هل أتابع؟",
    "Να συνεχίσω;": "Να συνεχίσω;",
    "Why did we fail? The cache was stale.": "",
    "Should you worry? No, it is harmless.": "",
    "Warum ist der Test gescheitert? Der Cache war alt.": "",
    "**The catch?** It is slower.": "",
    "## What changed?\n\nThe total.": "",
    "It now prints:\n```\nOverwrite?\n```": "",
    'It now asks "Do you want to go on?"': "",
    "See https://ci.test/run?id=1 and `x?`": "",
    "> Can you fix it?\n\nFixed.": "",
    "Fixed. Anything else?": "",
}


@pytest.mark.parametrize("reply", ASKED)
def test_only_a_question_that_is_left_to_the_user_counts(reply):
    assert closing_question(reply) == ASKED[reply]


def test_a_sub_agent_is_silent_only_from_its_last_line_and_until_its_next(daemon, home):
    session = finish(begin(daemon).launch("Look"))
    child, daemon.clock.now = session.child("Look"), session.now
    daemon.touch(session.write(home))
    for _ in range(3):
        daemon.touch(child.read("a.py").write(home))
        assert daemon.work().after(minutes=10).alerts == []
    assert daemon.after(minutes=6).shown[0].body.startswith("Waits for a silent sub-agent, for 16m")
    daemon.touch(child.read("b.py").write(home))
    assert len(daemon.work().after(seconds=4).withdrawn) == 1


def test_a_teammate_in_a_session_of_its_own_can_be_silent_too(daemon, home):
    spawned = {"status": "teammate_spawned", "name": "qa"}
    daemon.touch(finish(begin(daemon).call("Agent", {}, "Spawned successfully.", extra=spawned)).write(home))
    brief = '<teammate-message teammate_id="lead">Test it</teammate-message>'
    daemon.touch(Transcript("qa", start=daemon.clock.now).user(brief).say("On it.").write(home))
    assert daemon.work().after(minutes=14).echoed == []
    assert [(each["session"], each["need"]) for each in daemon.after(minutes=2).echoed] == [
        (SESSION, "agent")
    ]


def test_a_limit_loses_its_links_and_keeps_its_time():
    said = "You've hit your usage limit. Upgrade to Pro (https://a.test/pro), visit https://a.test/usage to"
    said += " purchase more credits or try again at 3:12 PM."
    assert limit_in_brief(said) == "You've hit your usage limit. Try again at 3:12 PM."


def test_a_limit_says_when_it_resets(daemon, home):
    session = begin(daemon)
    first_alert(
        daemon, home, fail(session, "rate_limit", f"Claude AI usage limit reached|{int(session.now) + 60}")
    )
    assert daemon.shown[0].body.startswith("Stopped on a limit; resets at ")
    assert daemon.echoed[0]["resets"] > daemon.echoed[0]["since"]


def test_a_limit_that_a_timer_runs_into_again_is_one_wait(daemon, home):
    session = fail(begin(daemon), "rate_limit", "Limit")
    session.write(home)
    daemon.work()
    fail(session.notify("Seen."), "rate_limit", "Limit").write(home)
    assert (daemon.work().alerts, daemon.withdrawn) == (["D-STOP-01"], [])
    fail(session.user("Try again"), "rate_limit", "Limit").write(home)
    assert daemon.work().alerts == ["D-STOP-01"] * 2


def test_it_is_withdrawn_when_the_session_moves_on_and_the_next_wait_is_told(daemon, home):
    session = ask(begin(daemon))
    session.write(home)
    assert daemon.work().after(minutes=3).withdrawn == []
    session.result("Postgres").write(home)
    assert daemon.work().withdrawn == [daemon.shown[0].tag]
    session.now = daemon.clock.now - 10
    ask(session).write(home)
    assert len(daemon.work().after(minutes=3).shown) == 2


@pytest.mark.parametrize(("minutes", "told"), [(1, 1), (3, 1), (45, 1), (90, 0)])
def test_a_wait_under_way_at_the_start_is_told_once_but_history_is_not(daemon, home, minutes, told):
    session = ask(begin(daemon))
    daemon.touch(session.write(home))
    daemon.after(minutes=minutes).restart().after(minutes=1).restart().after(minutes=1)
    session.fork("copy").write(home)
    assert len(daemon.work().alerts) == told


def test_a_line_whose_file_event_was_missed_is_read_before_a_wait_is_told(daemon, home):
    session = ask(begin(daemon))
    session.write(home)
    daemon.work()
    session.result("Postgres").write(home)
    daemon.clock.now += 180
    daemon.parts.scheduler.step()
    assert daemon.alerts == []


def test_time_alone_causes_no_second_write_up(daemon, home):
    daemon.touch(ask(begin(daemon)).write(home))
    assert daemon.idle().parts.scheduler.written == 1
    assert daemon.restart().work().parts.scheduler.written == 0


@pytest.mark.parametrize(("slept", "told"), [(10, 3), (540, 0)])
def test_nothing_is_told_as_the_machine_wakes(daemon, home, slept, told):
    for name in "abc":
        ask(begin(daemon, name), f"Question {name}?").write(home)
    daemon.work().clock.now += slept * 60
    daemon.parts.scheduler.woke()
    assert daemon.work().after(seconds=160).alerts == []
    assert len(daemon.after(seconds=21).after(seconds=6).alerts) == told
    assert [each.title for each in daemon.shown][1:] == ["2 more sessions need you"] * bool(told)


@pytest.mark.parametrize("restart", [False, True])
def test_a_url_is_told_only_of_a_wait_that_lasts(daemon, home, restart):
    write_config(home, URL)
    answered, lasting = ask(begin(daemon, "a")), ask(begin(daemon, "b"), "Still there?")
    for session in (answered, lasting):
        session.write(home)
    assert (len(daemon.work().after(minutes=3).alerts), daemon.sent) == (2, [])
    answered.result("Postgres").write(home)
    (daemon.work().restart() if restart else daemon).work().after(minutes=2).after(minutes=30)
    assert [each.body for each in daemon.sent] == ["Needs your answer, for 5m\nStill there?"]
    assert len(daemon.restart().work().sent) == 1


def test_with_hooks_a_request_for_permission_is_told_at_once_and_a_slow_command_never(daemon, home):
    session = begin(daemon)
    open_call(session, "Bash", command="make slow").write(home)
    assert hook_says(daemon.work(), "prompted").after(minutes=20).alerts == []
    session.now = daemon.clock.now - 10
    open_call(session.result("done"), "Bash", command="git push").write(home)
    hook_says(daemon.work(), "asked", "git push")
    assert [each.body for each in daemon.shown] == ["Needs your permission\ngit push"]
    session.now = daemon.after(minutes=20).clock.now
    progress(session).write(home)
    assert (len(daemon.work().after(minutes=20).alerts), daemon.withdrawn) == (1, [daemon.shown[0].tag])


def test_a_question_that_a_hook_announces_before_it_is_written_is_one_wait(daemon, home):
    session = begin(daemon)
    session.write(home)
    hook_says(daemon.work(), "asked", "Which database?")
    ask(session).write(home)
    assert (daemon.work().after(minutes=9).alerts, daemon.withdrawn) == (["D-WAIT-01"], [])


def test_a_session_that_a_hook_says_is_closed_is_not_told_of(daemon, home):
    ask(begin(daemon)).write(home)
    assert hook_says(daemon.work(), "closed").after(minutes=9).alerts == []


def test_what_a_hook_says_of_an_excluded_session_is_not_kept(daemon, home):
    write_config(home, '[daemon]\nexclude = ["/srv/shop"]')
    ask(begin(daemon)).write(home)
    hook_says(daemon.work(), "asked", "private")
    assert (daemon.after(seconds=30).alerts, signals.listing(daemon.config.data_dir)) == ([], set())


def test_status_and_watch_list_those_that_need_the_user_first(daemon, home):
    begin(daemon, "busy").read("a.py").write(home)
    finish(begin(daemon, "done")).write(home)
    fail(begin(daemon, "limited"), "rate_limit", "Limit").write(home)
    ask(begin(daemon, "asking")).write(home)
    daemon.work()
    states = json.loads(run("status", "--json").stdout)["states"]
    assert [(each["session"], each["state"], each["need"]) for each in states] == [
        ("asking", "waiting", "question"),
        ("limited", "stopped", "limit"),
        ("done", "finished", "reply"),
        ("busy", "working", None),
    ]
    assert all(each["since"].endswith("Z") for each in states)
    assert "2 waiting for you" in run("status").stdout
    lines = [line for line in run("watch").stdout.splitlines() if " since " in line]
    assert [line.split()[0] for line in lines] == ["waiting", "stopped", "finished", "working"]
    assert "needs your answer · Which database?" in lines[0]


def test_a_state_is_no_fault_but_the_report_gives_the_time_spent_waiting(daemon, home):
    write_config(home, "[index]\nmin_bytes = 0")
    session = pause(ask(Transcript().user("Fix it")), 199).result("Postgres")
    pause(finish(session), 38).user("And the docs")
    pause(finish(session), 9 * 3600).user("Good morning")
    daemon.clock.now = ask(session).now
    daemon.touch(session.write(home))
    assert daemon.idle().alerts == ["D-WAIT-01"]
    assert "**Waiting for you:** 4m 00s in 2 waits, the longest 3m 20s" in daemon.report()
    assert "D-WAIT" not in daemon.report() + daemon.config.index_file.read_text()
    assert json.loads(run("report", "--session", SESSION, "--json").stdout)["waitingSeconds"] == 240


def test_a_command_that_catches_up_notifies_nobody_and_leaves_the_wait_to_the_daemon(daemon, home):
    ask(Transcript(start=daemon.clock.now - 260).user("Fix the cart")).write(home)
    assert "notification" not in run("summary").stderr
    assert daemon.work().alerts == ["D-WAIT-01"]
