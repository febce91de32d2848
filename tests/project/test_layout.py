import ast
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import click
import pytest

from debriefd.cli.group import debriefd
from debriefd.core import locations
from debriefd.sources.registry import AGENTS
from support import ROOT
from support.cli import run

FOLDERS = sorted(file.parent.name for file in ROOT.glob("*/__init__.py"))
# Each of these knows only those before it. The other folders are features, which may use one another.
BASE = ["core", "sources", "processors", "config"]


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def used_by(folder):
    names = (name for file in (ROOT / folder).rglob("*.py") for name in imports(file))
    return {name.split(".")[1] for name in names if name.startswith("debriefd.")}


@pytest.mark.parametrize("folder", BASE)
def test_the_base_imports_one_way(folder):
    assert folder in used_by(folder) <= set(BASE[: BASE.index(folder) + 1])


def test_an_upgrade_is_looked_for_in_every_folder():
    assert sorted(locations.FOLDERS) == FOLDERS


def test_only_a_front_end_imports_a_front_end_or_the_resident_daemon():
    assert [folder for folder in FOLDERS if "cli" in used_by(folder)] == ["cli"]
    assert [folder for folder in FOLDERS if "web" in used_by(folder)] == ["cli", "web"]
    assert {folder for folder in FOLDERS if "daemon" in used_by(folder)} <= {"cli", "daemon", "ingest", "web"}


def test_processors_have_no_files_clock_or_database_and_know_no_agent():
    files = list((ROOT / "processors").rglob("*.py"))
    used = {name.split(".")[0] for file in files for name in imports(file)}
    assert used.isdisjoint({"os", "pathlib", "time", "sqlite3", "asyncio", "subprocess", "socket"})
    name = re.compile(rf"(?<![a-z])(?<!\"-)(?:{'|'.join(AGENTS)})(?![a-z])", re.IGNORECASE)
    assert [file.name for file in files if name.search(file.read_text())] == []


def commands(group, *words):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield (*words, name)
        if isinstance(command, click.Group):
            yield from commands(command, name)


@pytest.mark.parametrize("words", list(commands(debriefd)), ids=" ".join)
def test_every_commands_help_has_an_example(words):
    assert re.search(rf"Examples?:\n.*debriefd {' '.join(words)}", run(*words, "--help").stdout, re.DOTALL)


def test_help_lists_each_command_whole_on_one_line_with_six_to_start_with():
    text = run("--help").stdout
    listed = re.findall(r"^  ([a-z]+)  +[A-Z].*[^.]\.$", text, re.MULTILINE)
    assert listed == debriefd.list_commands(None)
    assert len(text.partition("Start here:\n")[2].partition("\n\n")[0].splitlines()) == 6


def test_bash_completes_a_command():
    script = (
        run("completion", "bash").stdout
        + '\nCOMP_WORDS=(debriefd tim); COMP_CWORD=1; _debriefd_completion "$1"; echo $COMPREPLY'
    )
    program = str(Path(sys.executable).with_name("debriefd"))
    assert (
        subprocess.run(["bash", "-c", script, "bash", program], capture_output=True, text=True).stdout
        == "timeline\n"
    )


def test_the_wheel_has_every_source_file_and_template_and_works_by_itself(tmp_path):
    copy = tmp_path / "copy"
    for name in FOLDERS:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {f"debriefd/{file.relative_to(copy)}" for file in copy.rglob("*") if file.is_file()}
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", copy], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(copy.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("debriefd/")} == expected
        wheel.extractall(tmp_path / "site")
    # Without `site`, the checkout's editable install is out of reach.
    script = "import sys; sys.path += sys.argv[1:]; sys.argv[1:] = ['service', 'install', '--print']"
    script += "; import debriefd.cli.__main__"
    libraries = Path(click.__file__).parents[1]
    done = subprocess.run(
        [sys.executable, "-IS", "-c", script, tmp_path / "site", libraries], capture_output=True, text=True
    )
    assert "debriefd.cli" in done.stdout, done.stderr


def test_the_generated_references_are_current():
    done = subprocess.run(
        [sys.executable, ROOT / "docs/generate.py", "--check"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_links_in_the_docs_lead_somewhere_and_the_readme_lists_every_page():
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"), ROOT / "plugin/README.md"]
    links = {
        (page, (page.parent / (file or page.name)).resolve(), anchor)
        for page in pages
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    }
    assert [link for link in links if not link[1].exists()] == []
    assert [link for link in links if link[2] and link[2] not in anchors_of(link[1])] == []
    assert {page.resolve() for page in pages[1:]} <= {target for page, target, _ in links if page == pages[0]}
