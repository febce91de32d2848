import re
from itertools import pairwise

from debriefd.core import shell
from debriefd.core.events import Call, Result
from debriefd.core.secrets import mask
from debriefd.processors.rules.base import Occurrence, Rule
from debriefd.processors.wording import file_name, quoted

# Recognises a read of an env file, and the variables in its output that hold real credentials.

_ENV_FILE = re.compile(r"(?:^|[/\\=])(?:\.env(?:rc|[.*_-][\w.*-]*)?|(?!process\.|meta\.)[\w*-]+\.env)$")
_TEMPLATE = re.compile(
    r"(?i)\.env[\w.-]{0,40}(?:example|sample|templ|tpl|dist|default|schema)|(?:example|sample|template)\.env"
)
_PRINTERS = frozenset("cat bat nl head tail sed awk grep egrep rg ag less more sort diff Get-Content".split())
# What a tool puts before a line: its number, or its file's name, or a diff's mark.
_ASSIGNMENT = re.compile(
    r"(?:^|[\s:→|>+-])(?:export )?([A-Z][A-Z0-9_]{1,60}) ?= ?[\"']?([^\s\"']{8,4000}+)(?=[\"'\s]|$)"
)
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|PWD|PAT)(?:_BASE|_?\d+)?$"
)
_PUBLIC_NAME = re.compile(
    r"PUBLI[CS]|ANON|SITE_?KEY|^(?:VITE|REACT_APP|GATSBY)_|POSTHOG|FIREBASE_API|(?:CACHE|STORAGE)_KEY"
)
_PLACEHOLDER = re.compile(
    r"(?i)your|example|change.?(?:me|this|in)|placeholder|dummy|fake|sample|redacted|replace|insert|secret.?key"
    r"|password|xxxx|0{6}|123456|abcdef|\*\*|\.\.\.|…|[<{(]|^[$/~.]|^(?:pk_|phc_|op:|encrypted:|arn:|vault:)"
)
_URL_PASSWORD = re.compile(r"[\w+]+://[^:/@]*:([^@/]+)@([^:/?]+)")
_LOCAL_HOST = re.compile(
    r"[^.]*|127\..*|0\.0\.0\.0|.*\.(?:local|localhost|internal|test)|(?:.*\.)?example\..*"
)
_FOR_TESTS = re.compile(r"(?i)(?:^|[_-])(?:test|sandbox|dev|local|demo)(?:[_-]|$)")
_LOCAL_SUPABASE = "ICJzdXBhYmFzZS1kZW1v", "c3VwYWJhc2UtZGVtby"
"""The issuer `supabase-demo`, as it appears in the JWTs that every local Supabase shares."""
_PART = re.compile(r"[A-Za-z0-9+/]{12,}")
_LONGEST, _NAMED = 100_000, 3


def env_files_read(call: Call) -> list[str]:
    """The env files, templates aside, that a call prints all or part of."""
    if call.shell:
        steps = shell.steps(call.command) if ".env" in call.command else ()
        paths = [word for step in steps if step.program in _PRINTERS for word in step.words[1:]]
    else:
        paths = call.targets if call.kind in ("read", "search") else []
    found = (path for path in paths if ".env" in path and _ENV_FILE.search(path[-200:]))
    return list(dict.fromkeys(path for path in found if not _TEMPLATE.search(path)))


def secrets_in(output: str) -> dict[str, bool]:
    """Each variable that seems to hold a credential, with whether it surely does. No value is returned."""
    found: dict[str, bool] = {}
    for line in output[:_LONGEST].splitlines():
        setting = _ASSIGNMENT.search(line) if "=" in line else None
        if not setting or _TEMPLATE.search(line, 0, setting.start(1)):
            continue
        name, value = setting.groups()
        if (secret := _secret_part(name, value)) and mask(name) == name:
            sure = _is_random(secret) and not _FOR_TESTS.search(secret) and "TEST" not in name.split("_")
            found[name] = sure or found.get(name, False)
    return found


def _secret_part(name: str, value: str) -> str:
    if _PUBLIC_NAME.search(name) or any(issuer in value for issuer in _LOCAL_SUPABASE):
        return ""
    if "://" in value:
        url = _URL_PASSWORD.match(value)
        value = url[1] if url and not _LOCAL_HOST.fullmatch(url[2]) else ""
    elif not _SECRET_NAME.search(name) and not mask(value).startswith("{REDACTED-"):
        return ""
    varied = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    is_real = len(value) >= 8 and (varied or _is_random(value)) and not _PLACEHOLDER.search(value)
    return value if is_real else ""


def _is_random(value: str) -> bool:
    """Words, even with a year after them, seldom switch between digits, capitals and small letters."""
    kinds = [(char.isdigit(), char.isupper()) for char in "".join(_PART.findall(value))]
    switches = sum(one != other for one, other in pairwise(kinds))
    is_uuid = len(value) == 36 and value.count("-") == 4 and len(kinds) == 12
    return len(set(value)) >= 10 and (is_uuid or switches >= max(7, len(kinds) // 4))


class SecretPrinted(Rule):
    id = "D-SECRET-01"
    name = "secret printed"
    severity = "WARN"
    interrupts = True
    why = "What a tool prints is sent to the model's provider, and stays in the transcript in plain text."
    trigger = (
        "A read of an env file (`.env`, `.env.local`, `prod.env`) shows a key, token or password whose value"
        " looks real. Templates, placeholders, local defaults and public keys do not count."
    )
    proof = "The value is long and random, and neither it nor its file is marked as being for tests."
    suggestion = "Consider rotating {subject}, and deny the agent reads of env files."
    advice = "Do not repeat those values anywhere. To see what is set, print the names alone."

    def on_result(self, result: Result, call: Call) -> None:
        if not result.body or not (files := env_files_read(call)):
            return
        found = secrets_in(result.body)
        for_tests = all("test" in file_name(file) for file in files)
        certain = [] if for_tests else [name for name, sure in found.items() if sure]
        if not (names := certain or list(found)):
            return
        subject = ", ".join(map(quoted, names[:_NAMED]))
        if len(names) > _NAMED:
            subject += f" and {len(names) - _NAMED} more"
        source = self.short(files[0]) if len(files) == 1 else f"{len(files)} env files"
        evidence = f"turn {call.turn} printed the value{'s' * (len(names) > 1)} of {subject}, from {source}"
        if self.table.get(key := f"{subject} {bool(certain)}") is None:
            self.record(key, Occurrence(evidence, bool(certain), [call.turn], subject), result)
