"""The agents' own programs that can serve as the model. The command line imports this: keep it light."""

from typing import Literal, NamedTuple

CliName = Literal["claude", "codex"]


class Cli(NamedTuple):
    maker: str
    status: tuple[str, ...]
    """The arguments with which it exits 0 only if it is signed in."""
    key: str
    """The variable whose key it would take before its sign-in."""
    gateway: str
    """The variable that sends it to another server, for which that key may be meant."""
    variables: dict[str, str]
    """What it is run with."""


CLIS: dict[CliName, Cli] = {
    # A client too old for the subcommand refuses the flag, where it would take bare words for a prompt.
    "claude": Cli(
        "Anthropic",
        ("auth", "status", "--json"),
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        # No request is sent twice, so a cache only costs. And by itself it tries a bad key for minutes.
        {"DISABLE_PROMPT_CACHING": "1", "CLAUDE_CODE_MAX_RETRIES": "2"},
    ),
    "codex": Cli("OpenAI", ("login", "status"), "CODEX_API_KEY", "OPENAI_BASE_URL", {}),
}


# The variables that decide where a client sends its requests, and those with which it signs in.
ROUTE = (
    r"(?:ANTHROPIC|OPENAI)_\w*(?:BASE_URL|MODEL|PROJECT_ID|RESOURCE)|CLAUDE_CODE_(?:USE|SKIP)_\w+"
    r"|AWS_(?:DEFAULT_)?REGION|AWS_PROFILE|CLOUD_ML_REGION|GOOGLE_APPLICATION_CREDENTIALS"
    r"|(?i:(?:https?|all|no)_proxy)|NODE_EXTRA_CA_CERTS|SSL_CERT_(?:FILE|DIR)|CODEX_CA_CERTIFICATE"
)
KEYS = (
    r"ANTHROPIC_(?:API_KEY|AUTH_TOKEN|CUSTOM_HEADERS)|CLAUDE_CODE_OAUTH_TOKEN|CODEX_API_KEY"
    r"|AWS_(?:BEARER_TOKEN_BEDROCK|SECRET_ACCESS_KEY)"
)
ON_A_MAC = "If Claude Code is not logged in there, `claude setup-token` gives a CLAUDE_CODE_OAUTH_TOKEN."
