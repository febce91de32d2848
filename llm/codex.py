"""The `codex` CLI, with the user's sign-in and provider and none of their hooks, plugins or tools.

No one flag turns its tools off. They come from three places: features, MCP servers, and the
model's entry in the client's catalogue.
"""

import json
from typing import Any

import orjson

from debriefd.config.sections import ModelSettings
from debriefd.core.text import mapping, string
from debriefd.llm.base import ModelError, ModelUnavailable, Schema
from debriefd.llm.process import Client, failure, open_client
from debriefd.llm.prompt import decode, records

_FLAGS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules", "--sandbox=read-only")
_FEATURES = """
    apps artifact browser_use code_mode code_mode_only computer_use config_tools context_management
    current_time_reminder daemon_auto_start deferred_executor fast_mode goals hooks image_generation memories
    multi_agent multi_agent_v2 plugins request_permissions_tool send_message_to_user_async shell_snapshot
    shell_tool sleep_tool standalone_web_search token_budget tool_suggest unbounded_connection_retries
    unified_exec view_image
""".split()
_SWITCHES = """
    agents.enabled include_environment_context include_permissions_instructions skills.include_instructions
    tools.experimental_request_user_input.enabled tools.update_plan.enabled
""".split()
_OVERRIDES = (
    *(f"--config={name}=false" for name in _SWITCHES),
    '--config=web_search="disabled"',
    '--config=developer_instructions=""',
    "--config=notify=[]",
    '--config=model_reasoning_effort="medium"',
    "--config=project_doc_max_bytes=0",
)
_NO_TOOLS: dict[str, Any] = {
    "shell_type": "disabled",
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}


def ask(settings: ModelSettings, system: str, prompt: str, schema: Schema) -> object:
    with open_client(settings) as client:
        off = [*_OVERRIDES, *_no_features(client)]
        instructions = client.file("instructions.md", system.encode())
        finished = client.run(
            *_FLAGS,
            *off,
            _no_servers(client, off),
            _catalogue_without_tools(client, off),
            f"--config=model_instructions_file={_toml(instructions)}",
            f"--output-schema={client.file('schema.json', orjson.dumps(schema))}",
            *([f"--model={settings.name}"] if settings.name else []),
            "-",
            # The client sends the user's skill that "$name" names. A "$" can stand only inside a JSON
            # string, where its escape means the same.
            stdin=prompt.replace("$", "\\u0024"),
        )
    events = {string(event.get("type")): event for event in records(finished.stdout)}
    if finished.status or "turn.completed" not in events:
        error = mapping(events.get("turn.failed", {}).get("error")) or events.get("error", {})
        raise failure(string(error.get("message")) or finished.complaint)
    items = [mapping(event.get("item")) for event in records(finished.stdout)]
    replies = [string(item.get("text")) for item in items if item.get("type") == "agent_message"]
    return decode(replies[-1] if replies else "")


def _no_features(client: Client) -> list[str]:
    """Features come and go with versions, and the client refuses a name that it does not know."""
    rows = [line.split() for line in _output(client, "features list", []).splitlines()]
    known = {row[0] for row in rows if row and "removed" not in row}
    if not known.intersection(_FEATURES):
        raise _unsupported("features list")
    return [f"--disable={name}" for name in _FEATURES if name in known]


def _no_servers(client: Client, off: list[str]) -> str:
    """An override is merged into the user's table, never put in its place: so each server is named."""
    servers = _listing(client, "mcp list --json", off)
    if not isinstance(servers, list):
        raise _unsupported("mcp list")
    names = [_toml(string(mapping(server).get("name"))) for server in servers]
    return "--config=mcp_servers={" + ",".join(f"{name}={{enabled=false}}" for name in names) + "}"


def _catalogue_without_tools(client: Client, off: list[str]) -> str:
    models = mapping(_listing(client, "debug models", off)).get("models")
    if not isinstance(models, list):
        raise _unsupported("debug models")
    catalogue = orjson.dumps({"models": [mapping(model) | _NO_TOOLS for model in models]})
    return f"--config=model_catalog_json={_toml(client.file('models.json', catalogue))}"


def _listing(client: Client, command: str, off: list[str]) -> object:
    try:
        return orjson.loads(_output(client, command, off))
    except orjson.JSONDecodeError:
        return None


def _output(client: Client, command: str, off: list[str]) -> str:
    finished = client.run(*command.split(), *off)
    if finished.status:
        raise ModelError(f"`codex {command}`: {finished.complaint}")
    return finished.stdout


def _unsupported(command: str) -> ModelUnavailable:
    return ModelUnavailable(f"cannot turn this client's tools off: `codex {command}` has an unknown format")


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
