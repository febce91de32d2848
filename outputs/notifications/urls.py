"""Sends a notification to a URL through Apprise, in a process of its own: Apprise is large."""

import json
import subprocess
import sys
from importlib.util import find_spec

from debriefd.outputs.notifications.wording import Message

_TIMEOUT = 30
_UNKNOWN_URL = 3
MISSING = "Apprise is not installed; install debriefd with its `urls` extra"


class Undelivered(Exception):
    def __init__(self, why: str, *, lasting: bool = False) -> None:
        super().__init__(why)
        self.lasting = lasting
        """Another try would fail too."""


def name_of(url: str) -> str:
    """All of a URL that may be shown: the rest holds its credentials."""
    return f"{url.partition('://')[0][:20]}://…" if "://" in url else "a URL with no scheme"


def installed() -> bool:
    return find_spec("apprise") is not None


def send(url: str, message: Message) -> None:
    if not installed():
        raise Undelivered(MISSING, lasting=True)
    # A zero-width space keeps a quoted "@everyone" or "<!channel>" from being a mention.
    title, body = (
        text.replace("@", "@\u200b").replace("<!", "<\u200b!") for text in (message.title, message.body)
    )
    request = json.dumps({"url": url, "title": title, "body": body, "urgent": message.urgent}).encode()
    try:
        command = [sys.executable, "-P", "-m", __name__]
        status = subprocess.run(command, input=request, capture_output=True, timeout=_TIMEOUT).returncode
    except (OSError, subprocess.TimeoutExpired):
        raise Undelivered("no answer") from None
    if status == _UNKNOWN_URL:
        raise Undelivered("Apprise does not accept this URL", lasting=True)
    if status:
        raise Undelivered("the service could not be reached, or refused")


def _main() -> int:
    from apprise import Apprise, NotifyFormat, NotifyType

    request, sender = json.load(sys.stdin), Apprise()
    if not sender.add(request["url"]):
        return _UNKNOWN_URL
    kind = NotifyType.WARNING if request["urgent"] else NotifyType.INFO
    return not sender.notify(request["body"], request["title"], kind, body_format=NotifyFormat.TEXT)


if __name__ == "__main__":
    sys.exit(_main())
