"""Random Claude Code sessions in which every processor has something to find."""

import random

from support.claude import Transcript

FILES = ("cart.py", "coupons.py", "shipping.py", "tax.py", "docs/guide.md")


def act(session, choose):
    """Add one episode."""
    file, number = choose.choice(FILES), choose.randrange(1000)
    episodes = (
        lambda: session.read(file, f"contents of {file}"),
        lambda: [session.read(name, "héllo wörld ✓") for name in choose.sample(FILES, 3)],
        lambda: [session.read(f"gone/{name}{number}.py", "File does not exist.", True) for name in "abcd"],
        lambda: session.edit(file),
        lambda: session.together(*[("Read", {"file_path": session.file(name)}) for name in FILES]),
        lambda: [session.bash("pytest", "1 failed", code=1) for _ in range(choose.randint(1, 3))],
        lambda: session.bash("pytest", "3 passed"),
        lambda: session.bash("git status", "clean"),
        lambda: session.say("All tests pass."),
        lambda: session.think("hmm " * 2000).interrupt(),
        lambda: (
            session.say("I will use pip.")
            .user(f"no, don't use pip, use uv ({number})")
            .say("You're right, sorry.")
        ),
        lambda: session.reject("Bash", {"command": "git push"}, "stop, never push without asking"),
        lambda: session.user("now add the tax"),
        lambda: session.delegate(f"Look in src/part{number}/", "None.", child=f"c{number}"),
        lambda: (
            session.launch("Look for dead code", f"b{number}").say("Waiting.").notify("No.", f"b{number}")
        ),
        lambda: session.add("queue-operation", operation="enqueue", content=f"also fix {file}").add(
            "queue-operation", operation="remove"
        ),
        lambda: session.skill("release-notes"),
        session.compact,
    )
    choose.choice(episodes)()
    return session


def story(seed, episodes=25, **options):
    choose, session = random.Random(seed), Transcript(**options).user("Fix the cart total")
    for _ in range(episodes):
        act(session, choose)
    return session.say("Done.")
