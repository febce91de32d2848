import os

import pytest

from debriefd.sources.projects import guess_root, project_of


@pytest.mark.parametrize(
    ("folder", "name", "root"),
    [
        ("/srv/shop/.claude/worktrees/tax/api", "shop", "/srv/shop"),
        ("/srv/shop/.worktrees/tax", "shop", "/srv/shop"),
        ("/srv/shop-worktrees/tax", "shop", "/srv/shop"),
        ("/srv/shop.worktrees/tax", "shop", "/srv/shop"),
        ("/Users/ada/.codex/worktrees/07be/shop/api", "shop", "/Users/ada/.codex/worktrees/07be/shop"),
        ("/Users/ada/conductor/workspaces/shop/oslo", "shop", "/Users/ada/conductor/workspaces/shop/oslo"),
        ("/home/ada/.cursor/worktrees/shop/x1/api", "shop", "/home/ada/.cursor/worktrees/shop/x1"),
        ("/home/ada/.claude-worktrees/shop/tax", "shop", "/home/ada/.claude-worktrees/shop/tax"),
        (r"C:\Users\ada\.tool\worktrees\shop\tax", "shop", r"C:\Users\ada\.tool\worktrees\shop\tax"),
        ("/home/ada/.worktrees/tax/api", "ada", "/home/ada"),
        ("/srv/shop-tax", "shop-tax", "/srv/shop-tax"),
    ],
)
def test_a_worktree_that_is_gone_is_known_by_its_path(folder, name, root):
    assert project_of(folder)[:2] == (name, root)
    assert guess_root(folder) == root


def test_a_deleted_folder_named_after_the_repository_beside_it_was_its_worktree(tmp_path):
    for name in ("shop", "shop-api"):
        (tmp_path / name / ".git").mkdir(parents=True)
    (tmp_path / "shop-notes").mkdir()
    (tmp_path / "blog").mkdir()
    names = ["shop-tax/web", "shop-api-tax", "shop-api", "shop-notes", "shopping", "blog-tax"]
    found = [project_of(str(tmp_path / name)).name for name in names]
    assert found == ["shop", "shop-api", "shop-api", "shop-notes", "shopping", "blog-tax"]


def test_guessing_a_root_touches_no_folder(tmp_path, monkeypatch):
    guess_root("/srv/shop")
    with monkeypatch.context() as patch:
        for name in ("stat", "lstat", "open", "scandir"):
            patch.setattr(os, name, None)
        root = guess_root(f"{tmp_path}/shop/.worktrees/tax")
    assert root == f"{tmp_path}/shop"
