from click.testing import CliRunner

from debriefd.cli.group import debriefd


def run(*arguments, input=None, ok=True):
    """Run a command in this process. The result has `stdout`, `stderr` and `exit_code`."""
    result = CliRunner().invoke(
        debriefd, [str(word) for word in arguments], input=input, catch_exceptions=False
    )
    assert ok in (None, result.exit_code == 0), result.output
    return result


def write_config(home, text):
    path = home / ".config/debriefd/config.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
