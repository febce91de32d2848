from debriefd.processors.detector import Occurrence
from debriefd.processors.rules.base import Rule
from debriefd.processors.shared.env_files import env_files_read, secrets_in
from debriefd.processors.shared.wording import quoted
from debriefd.sources.events import Call, Result

_NAMED = 3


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
        for_tests = all("test" in file.replace("\\", "/").rpartition("/")[2] for file in files)
        certain = [] if for_tests else [name for name, sure in found.items() if sure]
        if not (names := certain or list(found)):
            return
        subject = ", ".join(map(quoted, names[:_NAMED]))
        if len(names) > _NAMED:
            subject += f" and {len(names) - _NAMED} more"
        source = self.short(files[0]) if len(files) == 1 else f"{len(files)} env files"
        evidence = f"turn {call.turn} printed the value{'s' * (len(names) > 1)} of {subject}, from {source}"
        if self.table.get(key := f"{subject} {bool(certain)}") is None:
            self.record(Occurrence(evidence, bool(certain), [call.turn], subject), result, key=key)
