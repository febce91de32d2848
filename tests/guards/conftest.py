import pytest


@pytest.fixture
def guards(home):
    """Writes the user's guards file."""

    def write(text):
        path = home / ".config/debriefd/guards.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return write


@pytest.fixture
def shop(home, monkeypatch):
    """A repository on `main`, which is the working directory."""
    folder = home / "shop"
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (folder / ".debriefd").mkdir()
    monkeypatch.chdir(folder)
    return folder
