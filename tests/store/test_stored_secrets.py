"""What a release with a weaker mask stored."""

from debriefd.core import secrets
from debriefd.core.text import digest
from debriefd.outputs.log.entries import parse_line
from support.claude import Transcript
from support.cli import run
from support.daemon import Stepped

SECRET = "Zq81LmXv0Tt5RrEe77Ww"


def test_a_session_whose_transcript_is_gone_is_shown_under_the_present_mask(home, monkeypatch):
    transcript = Transcript().user(f"Deploy with DB_PASS={SECRET}")
    for _ in range(3):
        transcript.bash(f"vercel --token {SECRET}", "refused", code=1)
    path = transcript.write(home)
    with monkeypatch.context() as weaker:
        weaker.setattr("debriefd.core.secrets.mask_named", lambda text: text)
        weaker.setattr(secrets, "_mask_short", secrets._mask)
        weaker.setattr("debriefd.store.journal._code", lambda: "that release")
        Stepped(home).idle().close()
    assert SECRET in next((home / ".local/share/debriefd/reports/claude").glob("*.md")).read_text()
    path.unlink()
    for command in (("report", "--verbose"), ("report", "--json"), ("report", "--html"), ("timeline",)):
        shown = run(*command, "--session", path.stem).stdout
        assert SECRET[:8] not in shown
        assert "REDACTED" in shown


def test_a_log_entry_keeps_the_key_that_its_answer_is_stored_under():
    quote = f"no, use DB_PASS={SECRET}"
    entry = parse_line(
        f"- **2026-03-01** | context: shop | trigger: repeat | {quote} | status: open | session: s1"
    )
    assert entry.quote == "no, use DB_PASS={REDACTED}"
    assert entry.key == digest(f"2026-03-01|s1|shop|{quote}")
