"""Questions to git that planning asks."""

from __future__ import annotations

import os
import shutil
from pathlib import Path


def find_checkout(path: Path) -> Path | None:
    resolved = path.resolve()
    return next((folder for folder in (resolved, *resolved.parents) if _is_checkout(folder)), None)


def _is_checkout(folder: Path) -> bool:
    return os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git" / "HEAD")


def git_folder(checkout: Path) -> Path:
    """A linked worktree has a file in place of the folder."""
    marker = checkout / ".git"
    return checkout / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip() if marker.is_file() else marker


def _ask(folder: Path, command: str, *arguments: str) -> str:
    if not shutil.which("git"):
        return ""
    import git

    environment = {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0"}
    return str(getattr(git.Git(folder), command)(*arguments, env=environment, with_exceptions=False))


def removed_lines(path: Path) -> list[str]:
    """Every line that a commit took out of the file."""
    if not path.exists() or not find_checkout(path):
        return []
    log = _ask(
        path.parent, "log", "--format=", "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv", "--", path.name
    )
    return [line[1:] for line in log.splitlines() if line.startswith("-") and not line.startswith("---")]


def is_tracked(path: Path) -> bool:
    return bool(path.exists() and find_checkout(path) and _ask(path.parent, "ls-files", "--", path.name))


def is_committed(path: Path) -> bool:
    """Whether git could bring the file back as it is."""
    return is_tracked(path) and not _ask(path.parent, "status", "--porcelain", "--", path.name)


def author(folder: Path) -> str:
    """Who a written patch is by."""
    name = (
        os.environ.get("GIT_AUTHOR_NAME") or _ask(folder if folder.is_dir() else Path(), "config", "user.name").strip()
    )
    return f"{name}, with ecgen" if name else "ecgen"
