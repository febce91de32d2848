"""A session's page, in Chromium."""

from urllib.parse import quote

import pytest

from support.agents import BUILDERS
from support.browser import MARKUP, contrast, overflow, unfold
from support.claude import SESSION, Transcript
from support.cli import run, write_config
from support.waits import begin, fail, finish, open_call

expect = pytest.importorskip("playwright.sync_api", reason="browser tests need the playwright package").expect
expect.set_options(timeout=60_000)

OWN = f"/sessions/claude/{SESSION}"
SECRET = "ghp_" + "a1B2c3" * 6
FILLER = "".join(f"collected item {number}\n" for number in range(400))


def past(daemon):
    return Transcript(start=daemon.clock.now - 3600)


def stored(daemon, *transcripts):
    paths = [each.write(daemon.home) for each in transcripts]
    daemon.idle()
    return paths[0]


def slash(transcript, name, words=""):
    return transcript.user(f"<command-name>/{name}</command-name>\n<command-args>{words}</command-args>")


def test_it_shows_what_was_asked(browser, daemon, view):
    transcript = past(daemon).user("Implement the following plan:\n\n# Mend the cart\n\n1. Round *once*")
    slash(slash(transcript.say("Done."), "commit").say("Committed."), "review-loop", "gemini").say("Asked.")
    questions = [{"question": "Which database?", "options": [{"label": "Postgres"}, {"label": "SQLite"}]}]
    transcript.call("AskUserQuestion", {"questions": questions}, extra={"answers": {"Which": "Postgres"}})
    transcript.call("ExitPlanMode", {"plan": "# Move the tax\n\nIn two steps."})
    fail(transcript.user("Go on"), "rate_limit", "You've hit your limit").user("Go on").say("Going.")
    stored(daemon, transcript)
    with view.visit(browser, OWN) as page:
        expect(page.locator("#plan-1 h3")).to_have_text("Mend the cart")
        expect(page.locator("#plan-1 li em")).to_have_text("once")
        expect(page.locator(".user > div, .api-error > div")).to_have_text(
            [
                "/commit",
                "/review-loop gemini",
                "Postgres",
                "Go on",
                "The request failed: You've hit your limit",
                "Go on",
            ]
        )
        expect(page.locator(".question :is(p, li)")).to_have_text(["Which database?", "Postgres", "SQLite"])
        page.click("summary:has-text('Move the tax')")
        expect(page.get_by_text("In two steps.")).to_be_visible()
        for words in ("commit", "limit", "once", "SQLite"):
            page.goto(f"/sessions?q={words}")
            page.locator(".hit a", has_not_text="reply" if words == "commit" else "title").first.click()
            expect(page.locator("mark")).to_have_text(words)
            expect(page.locator("mark")).to_be_in_viewport()


@pytest.mark.parametrize("agent", ["claude", "codex", "copilot", "pi"])
def test_a_command_that_the_user_ran_is_shown_masked_and_is_no_title(browser, daemon, view, agent):
    session, command = BUILDERS[agent](daemon.clock.now - 3600), f"deploy --zeppelin {SECRET}"
    {
        "claude": lambda: session.user(f"<bash-input>{command}</bash-input>"),
        "codex": lambda: session.injected(f"<user_shell_command>\n<command>\n{command}\n</command>"),
        "copilot": lambda: session.add("tool.user_requested", toolCallId="a", arguments={"command": command}),
        "pi": lambda: session.message("bashExecution", command=command, output=""),
    }[agent]()
    stored(daemon, session.user("Fix it up").say("Fixed."))
    with view.visit(browser, "/sessions?q=zeppelin") as page:
        page.click(".hit a")
        expect(page.locator("h1")).to_have_text("Fix it up")
        expect(page.locator(".user[data-focus]")).to_contain_text("!deploy --zeppelin {REDACTED")
        assert "a1B2c3" not in page.content()


def test_titles_say_what_each_session_was_about_and_are_found(browser, daemon, view):
    openings = {
        "Mend the cart": "Implement the following plan:\n\n# Mend the cart\n\nRound once.",
        "Round the tax": "<system-instruction>You work in a box.</system-instruction>\nRound the tax",
        "the coupon bug is back": "[the coupon bug](https://example.com/7) is back",
    }
    openings["Zeppelin"] = "Look at the shipping"
    made = [Transcript(f"s{n}", start=daemon.clock.now - 3600 * (n + 1)) for n in range(4)]
    for each, text in zip(made, openings.values(), strict=True):
        each.user(text).edit("mod.rs").records.append({"type": "ai-title", "aiTitle": "Coding session"})
    made[3].records.append({"type": "custom-title", "customTitle": "Zeppelin"})
    stored(daemon, *made)
    with view.visit(browser, "/sessions") as page:
        expect(page.locator("a.title")).to_have_text(list(openings))
        page.goto("/sessions?q=zeppelin")
        expect(page.locator(".hit")).to_have_text("title Zeppelin")


def test_it_shows_what_was_changed_and_why_a_call_failed(browser, daemon, view):
    transcript = (
        past(daemon).user("Fix the cart").edit("cart.py", old=f"{FILLER}floor(x)", new=f"{FILLER}round(x)")
    )
    transcript.edit("tax.py", "<tool_use_error>String to replace not found</tool_use_error>", error=True)
    transcript.bash("pytest", f"{FILLER}\x1b[31mE   KeyError: 'vat'\x1b[0m\n{FILLER}", 1)
    path = stored(daemon, transcript)
    with view.visit(browser, OWN, permissions=["clipboard-read", "clipboard-write"]) as page:
        expect(page.locator(".why")).to_contain_text(["String to replace not found", "E   KeyError: 'vat'"])
        expect(page.locator("#changed > div")).to_have_text(["cart.py+1 −1"])
        expect(page.locator(".figures div", has_text="Files changed")).to_have_text("Files changed1")
        page.click("#changed a")
        expect(page.locator(".diff :is(.removed, .added)")).to_have_text(["-floor(x)", "+round(x)"])
        expect(page.locator(".added")).to_be_in_viewport()
        unfold(page)
        expect(page.locator("[data-whole]")).to_have_count(0)
        assert not any(noise in page.inner_text("main") for noise in ("tool_use_error", "[31m"))
        page.click("text=Copy")
        assert page.evaluate("navigator.clipboard.readText()") == f"cd /srv/shop && claude --resume {SESSION}"
        path.unlink()
        page.reload()
        expect(page.locator(".why").last).to_contain_text("KeyError: 'vat'")
        expect(page.locator("[data-focus]")).to_contain_text("only what debriefd kept")
        expect(page.locator("#resume")).to_have_count(0)


@pytest.mark.parametrize("agent", BUILDERS)
def test_a_row_unfolds_whole_and_masked(browser, daemon, view, agent):
    session = BUILDERS[agent](daemon.clock.now - 3600).user("Deploy")
    coloured = f"{SECRET[:9]}\x1b[1m{SECRET[9:]}"
    session.bash(f"deploy {'--flag ' * 200}{SECRET} --last", f"{FILLER}{SECRET} {coloured} the end", 0)
    stored(daemon, session.say(f"{FILLER}the middle {SECRET}\n{FILLER}"))
    with view.visit(browser, f"/sessions/{agent}/{session.id}") as page:
        assert not any(words in page.content() for words in ("--last", "the end", "the middle"))
        page.click(".call summary")
        expect(page.locator(".inside pre")).to_contain_text(["--last", "the end"])
        page.click("text=Show the part that was cut")
        expect(page.locator(".turn .said")).to_contain_text("the middle {REDACTED")
        assert "a1B2c3" not in page.content()
        expect(page.locator("#resume")).to_contain_text(f"{agent} ")
        assert (page.foreign, page.complaints) == ([], [])


def test_what_is_excluded_or_forgotten_does_not_unfold_and_leaves_an_open_page(browser, home, daemon, view):
    stored(daemon, past(daemon).user("Fix the cart").bash("cat notes", "private words"))
    with view.visit(browser, OWN) as page:
        part = f"{page.get_attribute('[data-whole]', 'href')}&part"
        assert "private words" in view.get(part).text
        config = write_config(home, '[daemon]\nexclude = ["/srv/shop"]\n')
        assert view.get(part).status == 404
        config.unlink()
        daemon.close()
        run("forget", SESSION, input="y\n")
        assert view.get(part).status == 404
        page.evaluate("poll()")
        expect(page.locator("h1")).to_have_text("Not found")


@pytest.mark.parametrize(("width", "dark"), [(1280, True), (360, False)])
def test_a_reply_is_drawn_as_markdown_that_runs_and_fetches_nothing(browser, daemon, view, width, dark):
    reply = (
        f"## Result\n\n| File | Lines |\n|---|--:|\n| `cart.py` | {'9' * 200} |\n\n"
        f"```python\ndef total(): return 'x'  # {MARKUP}\n```\n\n```{MARKUP}\nx\n```\n\n{MARKUP}\n\n"
        "![chart](pixel.png) [docs](docs.html) [run](javascript:alert(1))"
    )
    stored(daemon, past(daemon).user("**Not** Markdown").say(reply))
    with view.visit(browser, OWN, width=width, dark=dark) as page:
        expect(page.locator(".prose td.right")).to_have_css("text-align", "right")
        expect(page.locator(".prose pre .t-k")).to_have_text(["def", "return"])
        expect(page.locator(".prose")).to_contain_text("<script>x</script>")
        expect(page.locator(".words")).to_have_text("**Not** Markdown")
        assert page.locator(".prose :is(img, a, script, i, [onerror], [data-x])").count() == 0
        assert (overflow(page), contrast(page)[1] >= 4.5, page.foreign, page.complaints) == (0, True, [], [])


def test_routine_calls_are_folded_but_a_failure_is_not_and_a_link_opens_the_fold(browser, daemon, view):
    mixed = [*(("Read", {"file_path": name}) for name in "efg"), ("Write", {"file_path": "h"})]
    transcript = past(daemon).user("Look around").read("a.py").bash("git status").read("b.py")
    stored(daemon, transcript.read("c.py", "No such file", error=True).read("d.py").together(*mixed))
    with view.visit(browser, OWN) as page:
        expect(page.locator(".run > details > summary")).to_have_text("3 routine calls: Read ×2, Bash")
        expect(page.locator(".run")).to_have_css("background-color", "rgba(0, 0, 0, 0)")
        assert [page.is_visible(f"#turn-{number}") for number in range(1, 6)] == [False] * 3 + [True] * 2
        expect(page.locator("#turn-6 summary:visible")).to_contain_text(["3 routine calls: Read ×3", "Write"])
        page.goto(f"{OWN}?turn=2#turn-2")
        expect(page.locator("#turn-2")).to_be_in_viewport()


def test_a_sub_agent_has_its_conversation_and_a_hit_opens_on_its_words(browser, daemon, view):
    transcript = past(daemon).user("Fix the cart")
    child = transcript.child("Find the tax")
    for number in range(210):
        child.edit(f"part_{number}.py")
    child.bash("make UserProfileCard.tsx", f"{FILLER}Error: zeppelin is missing\n{FILLER}", 2)
    stored(daemon, transcript.delegate("Find the tax", "It is **gone**."), child)
    with view.visit(browser, OWN) as page:
        page.click("text=Its conversation")
        expect(page.locator("#brief-1")).to_contain_text("Find the tax")
        page.locator("[rel=next]").first.click()
        expect(page.locator("#turn-211")).to_contain_text("zeppelin")
        page.click("text=Back to where it was started")
        expect(page.locator("[data-focus] strong")).to_have_text("gone")
        for words in ("zeppelin", "ProfileCard.tsx"):
            page.goto(f"/sessions?q={quote(words)}")
            page.locator(".hit a").first.click()
            expect(page.locator("[data-focus] .inside mark").first).to_be_in_viewport()
            assert "".join(page.locator(".inside mark").all_inner_texts()) == words


def test_a_live_session_says_so_and_grows_around_what_is_unfolded(browser, daemon, view):
    transcript = open_call(begin(daemon).bash("ls", "cart.py"), "Bash", command="make all")
    transcript.write(daemon.home)
    daemon.work()
    with view.visit(browser, OWN) as page:
        expect(page.locator("#live")).to_have_text("Live · Working")
        expect(page.locator("#turn-2 .outcome")).to_have_text("no result yet")
        page.click("#turn-1 summary")
        expect(page.locator(".output")).to_have_text("cart.py")
        page.evaluate("document.querySelector('.output').same = true")
        finish(transcript.result("built"), "All built.").write(daemon.home)
        daemon.work().after(seconds=30)
        expect(page.locator("#turn-3")).to_contain_text("All built.")
        expect(page.locator("#live, .outcome")).to_have_count(0)
        assert page.evaluate("document.querySelector('.output').same")
        assert page.complaints == []


def test_a_prompt_with_no_answer_is_listed_and_found_and_is_not_called_clean(browser, daemon, view):
    stored(daemon, fail(past(daemon).user("Fix the zeppelin"), "authentication_failed", "API Error: 401"))
    with view.visit(browser, "/sessions?q=zeppelin") as page:
        expect(page.locator(".wrong .reasons")).to_have_text("no answer")
        page.click("a.title")
        expect(page.locator(".verdict:not(.good)")).to_have_text(
            "The last request got no answer: API Error: 401."
        )
        assert "clean" not in page.inner_text("main")
    daemon.close()
    assert "no answer" in run("list").stdout
    assert "clean" not in run("report", "--session", SESSION).stdout


def test_a_rewound_turn_is_shown_as_rewound(browser, daemon, view):
    transcript = past(daemon).user("Fix the cart").say("Fixed.")
    transcript.user("Use floats", parentUuid="p").say("Floats.").user("Use cents", parentUuid="p").say(
        "Cents."
    )
    stored(daemon, transcript)
    with view.visit(browser, OWN) as page:
        expect(page.locator(".rewound > div")).to_have_text(["rewound Use floats", "rewound Floats."])
        expect(page.locator("#rewind-1")).to_contain_text("You went back")
