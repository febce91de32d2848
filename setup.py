"""Installs each top-level folder of source as `debriefd.FOLDER`. All else is in pyproject.toml."""

from pathlib import Path

from setuptools import setup

FOLDERS = sorted(file.parent.name for file in Path().glob("*/__init__.py"))

PACKAGES = {
    ".".join(("debriefd", *file.parent.parts))
    for folder in FOLDERS
    for file in Path(folder).rglob("*")
    if file.is_file() and "__pycache__" not in file.parts
}

setup(packages=sorted(PACKAGES), package_dir={f"debriefd.{folder}": folder for folder in FOLDERS})
