"""Commands that only run another: `sudo`, `timeout 60`, `uv run`, `bash -c`."""

import re

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")

# Each wrapper's words, with those of its options that take a value.
_WRAPPERS = {
    tuple(name.split()): frozenset(valued.split())
    for name, valued in {
        **dict.fromkeys(("!", "nohup", "command", "builtin", "setsid", "stdbuf", "caffeinate"), ""),
        **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "hatch run", "bundle exec", "pipx run"), ""),
        **dict.fromkeys(
            ("npx", "bunx", "bun x", "npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx"),
            "-p --package -w --workspace",
        ),
        **dict.fromkeys(
            ("uv run", "uvx"),
            "-p --python --with --with-requirements --from --project --directory --package --extra --group"
            " --env-file",
        ),
        **dict.fromkeys(("rtk", "rtk proxy", "rtk test", "rtk err"), ""),
        "conda run": "-n --name -p --prefix",
        "sudo": "-u --user -g --group -C -D -h -p",
        "doas": "-u",
        "env": "-u --unset -C --chdir",
        "exec": "-a",
        "time": "-f -o",
        "nice": "-n",
        "timeout": "-s --signal -k --kill-after",
        "watch": "-n --interval",
        "xargs": "-I -n -P -L -d -a -s -E",
    }.items()
}
_FIRST_WORDS = frozenset(name[0] for name in _WRAPPERS)
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh"})
_SCRIPT_FLAG = re.compile(r"-[a-z]*c[a-z]*")


def program_of(word: str) -> str:
    return word.rpartition("/")[2]


def wrapper_length(words: tuple[str, ...]) -> int:
    """How many of the first words are a wrapper's own; 0 if it is none, or runs nothing."""
    program = program_of(words[0])
    if program not in _FIRST_WORDS or (program == "command" and words[1:2] in (("-v",), ("-V",))):
        return 0
    name = (program, *words[1:2]) if (program, *words[1:2]) in _WRAPPERS else (program,)
    if name not in _WRAPPERS:
        return 0
    length = len(name)
    while length < len(words) and words[length].startswith("-"):
        length += 1 + (words[length] in _WRAPPERS[name])
    length += program == "timeout"  # Its duration.
    return length if length < len(words) else 0


def inner_script(words: tuple[str, ...]) -> str:
    """The text that `bash -c` or `eval` is given to run."""
    if words[0] == "eval":
        return " ".join(words[1:])
    if program_of(words[0]) in _SHELLS:
        for index, word in enumerate(words[1:-1], 1):
            if _SCRIPT_FLAG.fullmatch(word):
                return words[index + 1]
            if not word.startswith("-") and not words[index - 1].endswith("o"):
                break  # A script's name, so the rest is its own.
    return ""
