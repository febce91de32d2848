"""The ways in which a Claude Code session comes to wait."""

from debriefd.hooks import signals
from support.claude import SESSION, Transcript

URL = '[notify]\nurls = ["json://127.0.0.1:9"]\n'


def begin(daemon, name=SESSION):
    return Transcript(name, start=daemon.clock.now - 20).user("Fix the cart")


def open_call(session, tool, **arguments):
    return session.respond(session.use(tool, **arguments))


def ask(session, question="Which database?"):
    return open_call(session, "AskUserQuestion", questions=[{"question": question, "options": []}])


def slow_run(session):
    open_call(session, "Bash", command="make all", timeout=600_000).now += 360
    return session.result("built")


def finish(session, reply="Done."):
    session.say(reply).records[-1]["message"]["stop_reason"] = "end_turn"
    return session.add("system", subtype="turn_duration")


def fail(session, kind, text):
    message = {"role": "assistant", "model": "<synthetic>", "content": [{"type": "text", "text": text}]}
    return session.add("assistant", message=message, isApiErrorMessage=True, error=kind)


def hook_says(daemon, kind, text=""):
    signals.leave(daemon.config.data_dir, "claude", SESSION, kind, text)
    daemon.touch(next(signals.folder(daemon.config.data_dir).glob(f"*.{kind}")))
    return daemon.work().after(seconds=3)
