"""The `[timeline]` section of the config."""

from dataclasses import dataclass
from datetime import timedelta

from debriefd.processors.options import option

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


@dataclass(frozen=True)
class TimelineSettings:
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
        ("yes", "approve", "proceed", "continue", "go ahead", "lgtm", "looks good"),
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
