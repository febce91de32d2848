"""The sections of the config file. The reference in the docs is generated from these."""

import math
import re
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from debriefd.config.exclude import expand
from debriefd.core.options import FOREVER, Section, option, parse_duration
from debriefd.processors.rules import RULES


class PathSettings(Section):
    data: Path | None = option(None, "The store and the ledger. Default: `$XDG_DATA_HOME/debriefd`.")
    reports: Path | None = option(None, "Reports and timelines. Default: `reports` in the data folder.")
    reflection_log: Path | None = option(None, "Default: `~/.claude/reflection/log.md`.")
    reflection_reports: Path | None = option(None, "Default: `~/.claude/reflection/reports`.")
    index: Path | None = option(None, "Default: `~/.claude/session-analysis/llm-session-errors-index.yaml`.")


class DaemonSettings(Section):
    idle_after: timedelta = option(
        timedelta(minutes=10), "A session is written up after this long unchanged."
    )
    since: timedelta = option(timedelta(days=30), "Transcripts not modified for this long are left unread.")
    exclude: tuple[str, ...] = option(
        (), "Globs. A session that works in a folder that matches one, or below it, is not stored."
    )
    workers: int = option(0, "Processes that read a backlog; 0 is one a core, up to 4.", least=0, most=64)

    def __post_init__(self) -> None:
        for pattern in self.exclude:
            expand(pattern)


_HOURS = re.compile(r"([01]\d|2[0-3]):[0-5]\d-([01]\d|2[0-3]):[0-5]\d")


class NotifySettings(Section):
    desktop: bool = option(True, "Show desktop notifications. Without them, notices go to the log.")
    rules: tuple[str, ...] | None = option(
        None,
        "The rules that notify. Default: "
        + ", ".join(id for id, rule in RULES.items() if rule.interrupts)
        + "; `run --json` then prints every other proven warning too.",
    )
    quiet_hours: str = option("", 'Local hours with no notifications, as in "22:00-08:00".')
    urls: tuple[str, ...] = option((), "Apprise URLs to notify as well. Needs the `urls` extra.")
    urls_after: timedelta = option(
        timedelta(minutes=5), "A URL is told of a wait once it has lasted this long."
    )
    allowance: float = option(
        90.0,
        "Notify once a window when this per cent of a subscription's limit is used. 0 is never.",
        least=0,
        most=100,
    )
    session_budget: float = option(
        0.0, "Notify once when a session has cost this many dollars. 0 is never.", least=0
    )
    day_budget: float = option(0.0, "The same for all of a day's sessions together.", least=0)

    def __post_init__(self) -> None:
        if self.quiet_hours and not _HOURS.fullmatch(self.quiet_hours):
            raise ValueError(f'quiet_hours is {self.quiet_hours!r}, but must be like "22:00-08:00"')
        for id in self.rules or ():
            if id not in RULES:
                raise ValueError(f"rules names {id!r}; allowed: {', '.join(RULES)}")


class ReflectionSettings(Section):
    nightly: bool = option(True, "Write the reflection report each night.")
    at: str = option("04:00", "The local time of the nightly run. A run that was missed follows on waking.")

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", self.at):
            raise ValueError(f'at is {self.at!r}, but must be a time of day like "04:00"')


class IndexSettings(Section):
    enabled: bool = option(True, "Append each session to the error index when it goes idle.")
    min_bytes: int = option(102400, "Smaller sessions are not indexed.", least=0)


class McpSettings(Section):
    projects: Literal["current", "all"] = option(
        "current", "Whose sessions and lessons `debriefd mcp` gives an agent, and so its provider."
    )


class ModelSettings(Section):
    backend: Literal["none", "claude", "codex", "url"] = option(
        "none", "What `analyze` and `reflect` ask: a CLI that you are signed in to, or the server at `url`."
    )
    name: str = option("", "The model's name. A server needs one; a CLI has a default of its own.")
    url: str = option("", 'An OpenAI-compatible server, as in "http://localhost:11434/v1".')
    key_env: str = option(
        "", "The name of the variable that holds the server's key, or the key that a CLI is to bill."
    )
    command: Path | None = option(None, "The CLI's executable. Default: `claude` or `codex` on the PATH.")
    context_chars: int = option(
        0, "Characters of data in one request; 0 is 200,000 for a CLI and 24,000 for a server.", least=0
    )
    timeout: timedelta = option(timedelta(minutes=5), "A request is given up after this long.")
    daily_cap: int = option(50, "Requests in one day, failed ones included.", least=0)

    def __post_init__(self) -> None:
        if self.backend == "url":
            # Neither message repeats the value, which may be a key put in the wrong place.
            if not _is_url(self.url):
                raise ValueError('url must be like "http://localhost:11434/v1", with no user or password')
            if not self.name:
                raise ValueError('name must be set when backend is "url"')
        if self.key_env and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.key_env):
            raise ValueError("key_env must be the name of an environment variable, not the key itself")
        if 0 < self.context_chars < 4000:
            raise ValueError(f"context_chars is {self.context_chars}, but must be 0 or at least 4000")
        if not timedelta(0) < self.timeout <= timedelta(days=1):
            raise ValueError('timeout must be more than "0s" and at most "1d"')


def _is_url(text: str) -> bool:
    try:
        return bool(re.fullmatch(r"https?://[^\s/@?#]+(/[!-~]*)?", text)) and urlsplit(text).port != 0
    except ValueError:
        return False


class Price(Section):
    input: float | None = option(None, "US dollars for a million input tokens. Required.", least=0)
    output: float | None = option(None, "For a million output tokens. Required.", least=0)
    cache_read: float | None = option(None, "For a million read from the cache. Default: `input`.", least=0)
    cache_write: float | None = option(None, "For a million written to it. Default: `input`.", least=0)
    cache_write_1h: float | None = option(
        None, "For a million written to it for an hour. Default: `cache_write`.", least=0
    )

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value == math.inf or (value is None and name in ("input", "output")):
                raise ValueError(f"{name} must be given, as US dollars for a million tokens")


class RetentionSettings(Section):
    keep: timedelta = option(
        FOREVER, "A session's journal, report and timeline go after this long unchanged, in days or hours."
    )
    max_mb: int = option(
        0, "The oldest sessions go when they all take more than this; 0 is no limit.", least=0
    )

    @staticmethod
    def check_wording(table: dict[str, Any]) -> None:
        """A slip here deletes the only copy of a session, so take nothing that could be one."""
        keep = table.get("keep", "forever")
        in_minutes_or_less = re.fullmatch(r"[\d. ms]+", keep.lower())
        if in_minutes_or_less or parse_duration(keep) < timedelta(hours=1):
            raise ValueError(
                f'keep is {keep!r}, which would delete sessions almost at once ("m" is minutes, and 0 is not'
                ' "no limit"). Write days or hours, such as "180d" or "12h", or "forever"'
            )


CUES = ("first_call", "parallel_calls", "all_returned", "task_worktree_call")

_INFRASTRUCTURE = """
    pom.xml *.gradle *.gradle.kts gradle.properties gradlew mvnw module-info.java build.xml build.sbt
    .mvn/** gradle/wrapper/** Makefile *.mk justfile CMakeLists.txt *.cmake meson.build configure.ac BUILD
    *.bazel *.bzl Dockerfile Dockerfile.* *.dockerfile Containerfile docker-compose*.y*ml compose.y*ml
    .dockerignore Jenkinsfile Procfile *.tf *.tfvars *.nix .github/workflows/** .github/actions/**
    .gitlab-ci.yml .circleci/** .ci/** .devcontainer/** /k8s/** /helm/** .gitignore .gitattributes
    .editorconfig .pre-commit-config.yaml .env .env.* package.json package-lock.json pnpm-*.yaml *.lock
    tsconfig*.json *.config.js *.config.cjs *.config.mjs /*.config.ts vite*.config.ts .eslintrc*
    .prettierrc* pyproject.toml setup.py setup.cfg tox.ini requirements*.txt Pipfile Cargo.toml go.mod
    go.sum Gemfile Rakefile *.gemspec composer.json *.csproj *.sln Package.swift Podfile pubspec.yaml
    mix.exs build.zig turbo.json biome.json .goreleaser.y*ml .golangci.y*ml .github/**.y*ml .husky/**
    .git/**
"""
_TESTS = """
    test/** tests/** __tests__/** e2e/** testdata/** Tests/** *.Tests/** src/*Test/** test_*.py conftest.py
    *_test.* *.test.* *.spec.* *_spec.rb *Test.java *Tests.java *IT.java *Test.kt *Test.php *Tests.cs
    *Tests.swift *.bats test-*.py !src/main/java/** !src/main/kotlin/** !src/main/scala/**
"""
_DOCUMENTATION = """
    *.md *.mdx *.rst *.adoc *.txt *.tex README LICENSE NOTICE CHANGELOG /docs/** /doc/**
"""
_SOURCE = """
    src/main/java/** *.java *.kt *.kts *.scala *.groovy *.clj *.py *.pyi *.ipynb *.js *.jsx *.mjs *.cjs *.ts
    *.tsx *.mts *.vue *.svelte *.astro *.html *.css *.scss *.go *.rs *.c *.h *.cc *.cpp *.cxx *.hpp *.cu *.m
    *.mm *.swift *.cs *.fs *.rb *.erb *.heex *.php *.pl *.lua *.r *.R *.jl *.dart *.ex *.exs *.erl *.hs *.ml
    *.zig *.sh *.bash *.zsh *.ps1 *.sql *.proto *.graphql *.sol
"""


class TimelineSettings(Section):
    enabled: bool = option(True, "Write a timeline beside each report.")
    infrastructure: tuple[str, ...] = option(
        tuple(_INFRASTRUCTURE.split()), "Globs for build, CI and deployment files. Tried first."
    )
    test_files: tuple[str, ...] = option(tuple(_TESTS.split()), "Globs for tests. Tried second.")
    documentation: tuple[str, ...] = option(
        tuple(_DOCUMENTATION.split()), "Globs for documentation. Tried third."
    )
    source_files: tuple[str, ...] = option(tuple(_SOURCE.split()), "Globs for source files. Tried last.")
    main_worktrees: tuple[str, ...] = option(
        ("**/workspace/main",), "Folders that are a main worktree, besides the one that git names."
    )
    task_worktrees: tuple[str, ...] = option(
        ("**/workspace/tasks/{task}/code", "**/.worktrees/*", "**/.*/worktrees/*"),
        "Folders that are a task's worktree, besides the linked ones that git names.",
    )
    agent_worktrees: tuple[str, ...] = option(
        ("**/workspace/tasks/{task}/agents/{agent}/code", "**/.*/worktrees/agent-{agent}"),
        "Folders that are one agent's worktree.",
    )
    task_folder: str = option(
        "**/workspace/tasks/{task}", "The folder that holds a task's state file and its agents' outputs."
    )
    task_file: str = option("task.json", "The name of the JSON file whose `state` is the task's.")
    agent_output: str = option("*-{agent}-requirements.md", "The name of an agent's output in that folder.")
    states: tuple[str, ...] = option(
        ("INIT", "CLASSIFIED", "REQUIREMENTS", "SYNTHESIS", "IMPLEMENTATION", "VALIDATION", "COMPLETE"),
        "A task's states, in order. It begins in the first and is finished in the last.",
    )
    inferred: dict[str, str] = option(
        dict(zip(CUES, ("CLASSIFIED", "REQUIREMENTS", "SYNTHESIS", "IMPLEMENTATION"), strict=True)),
        "The state that each pattern of sub-agent calls leads to. One that is not in `states` is unused.",
    )
    checkpoints: dict[str, str] = option(
        {"after_synthesis": "SYNTHESIS"},
        "Named checkpoints, each with the state that takes approval to pass.",
    )
    approvals: tuple[str, ...] = option(
        ("yes", "approve", "approved", "proceed", "continue", "go ahead", "lgtm", "looks good"),
        "Words that approve, when whole and not negated.",
    )
    main_branches: tuple[str, ...] = option(
        ("main", "master", "trunk", "develop"),
        "Names for the main branch, tried in order if `origin/HEAD` names none.",
    )
    git_timeout: timedelta = option(timedelta(seconds=5), "How long git may take over one repository.")

    def __post_init__(self) -> None:
        if len(set(self.states)) < max(len(self.states), 2) or not all(map(str.strip, self.states)):
            raise ValueError("states must be two or more different names")
        for name, state in self.checkpoints.items():
            if state not in self.states:
                raise ValueError(f"checkpoints.{name} is {state!r}; allowed: {', '.join(self.states)}")
        for cue in self.inferred:
            if cue not in CUES:
                raise ValueError(f"inferred names {cue!r}; allowed: {', '.join(CUES)}")
        if not all(map(str.strip, self.approvals)):
            raise ValueError("approvals must not hold an empty string")
        if not self.task_file or "/" in self.task_file:
            raise ValueError(f"task_file is {self.task_file!r}, but must be a file's name, without a folder")
        if self.git_timeout <= timedelta(0):
            raise ValueError('git_timeout must be longer than nothing, as in "5s"')
        for key, name in (("task_folder", "{task}"), ("agent_output", "{agent}")):
            if getattr(self, key).count(name) != 1:
                raise ValueError(f"{key} is {getattr(self, key)!r}, but must hold {name} once")
        for key in ("main_worktrees", "task_worktrees", "agent_worktrees", "task_folder"):
            given = getattr(self, key)
            for pattern in [given] if isinstance(given, str) else given:
                if not pattern.startswith(("/", "**/")) and pattern[1:3] not in (":/", ":\\"):
                    raise ValueError(f'{key} has {pattern!r}, which must be absolute or start with "**/"')
