"""Questions to git that planning asks. They do without GitPython, which takes a tenth of a second to load."""

from __future__ import annotations

import os
import subprocess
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


def _ask(folder: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", "--literal-pathspecs", *arguments], cwd=folder, capture_output=True, check=False)
    except OSError:
        return ""
    return done.stdout.decode(errors="replace") if done.returncode == 0 else ""


def removed_lines(path: Path) -> list[str]:
    """Every line that a commit took out of the file."""
    if not path.exists() or not find_checkout(path):
        return []
    log = _ask(
        path.parent, "log", "--format=", "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv", "--", path.name
    )
    return [line[1:] for line in log.splitlines() if line.startswith("-") and not line.startswith("---")]


def is_tracked(path: Path) -> bool:
    return bool(path.exists() and _ask(path.parent, "ls-files", "--", path.name))


def is_committed(path: Path) -> bool:
    """Whether git could bring the file back as it is."""
    return is_tracked(path) and not _ask(path.parent, "--no-optional-locks", "status", "--porcelain", "--", path.name)


def author(folder: Path) -> str:
    """Who a written patch is by."""
    name = (
        os.environ.get("GIT_AUTHOR_NAME") or _ask(folder if folder.is_dir() else Path(), "config", "user.name").strip()
    )
    return f"{name}, with ecgen" if name else "ecgen"
