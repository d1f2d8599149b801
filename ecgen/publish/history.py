"""What git knows of a file. Outside a checkout, or without git, it knows nothing, and GitPython is not loaded."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ecgen.publish.repository import Repository

# They overrule the user's settings. With log.follow, what a bump left out would pass for removed from the new file.
_PLAIN_LOG = ("--no-follow", "--no-show-signature")
_PLAIN_GREP = ("--no-color", "--no-recurse-submodules")


def has_git() -> bool:
    return shutil.which("git") is not None


def enclosing_checkout(path: Path) -> Path | None:
    resolved = path.resolve()
    return next((folder for folder in (resolved, *resolved.parents) if _is_checkout(folder)), None)


def _is_checkout(folder: Path) -> bool:
    return os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git" / "HEAD")


def git_folder(checkout: Path) -> Path:
    """A linked worktree has a file in place of the folder."""
    marker = checkout / ".git"
    if marker.is_file():
        return checkout / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
    return marker


def repository_of(path: Path) -> Repository | None:
    root = enclosing_checkout(path)
    if root is None or not has_git():
        return None
    from ecgen.publish.repository import Repository

    return Repository(root)


def find_checkout(path: Path) -> Path | None:
    """The checkout that the easyconfigs of this folder, or beside this file, belong in.

    One that tracks none of them only happens to lie around them if it ignores them, or is the home folder.
    """
    repository = repository_of(path)
    if repository is None:
        return enclosing_checkout(path)
    folder = path.resolve()
    if folder.is_file() or folder.suffix == ".eb":
        folder = folder.parent
    if ".eb\0" in repository.ask("ls-files", "-z", paths=[folder]):
        return repository.root
    is_home = repository.root == Path(os.path.expanduser("~")).resolve()
    if is_home or repository.ask("check-ignore", str(folder / "any.eb")):
        return None
    return repository.root


def _in_real_folder(path: Path) -> Path:
    return path.parent.resolve() / path.name


def removed_lines(path: Path) -> list[str]:
    """Every line that a commit took out of the file."""
    if not path.exists() or not (repository := repository_of(path.parent)):
        return []
    options = ("--format=", "--unified=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
    log = repository.ask("log", *_PLAIN_LOG, *options, paths=[_in_real_folder(path)])
    return [line[1:] for line in log.splitlines() if line.startswith("-") and not line.startswith("---")]


def earlier_texts(path: Path, count: int) -> Iterator[bytes]:
    """The file as its last commits left it, newest first."""
    if not path.exists() or not (repository := repository_of(path.parent)):
        return
    path = _in_real_folder(path)
    with closing(repository.repo):
        for name in repository.ask("rev-list", f"--max-count={count}", "HEAD", paths=[path]).split():
            if (commit := repository.find(name)) and (content := repository.content(commit, path)):
                yield content


def easyconfigs_naming(folder: Path, text: str) -> list[Path]:
    """Those of the folder's checkout that have the text in them, committed or not."""
    if not (repository := repository_of(folder)):
        return []
    names = repository.ask("grep", *_PLAIN_GREP, "--untracked", "-l", "-z", "--fixed-strings", "-e", text).split("\0")
    return [repository.root / name for name in names if name.endswith(".eb")]


def last_trailer(path: Path, start: str) -> str | None:
    """The rest of the line that starts so, in the newest message of the file's commits that has one."""
    if not (repository := repository_of(path.parent)):
        return None
    options = ("-1", "--format=%B", "--fixed-strings", f"--grep={start}")
    lines = repository.ask("log", *_PLAIN_LOG, *options, paths=[_in_real_folder(path)]).splitlines()
    return next((line.removeprefix(start) for line in lines if line.startswith(start)), None)


def is_tracked(path: Path) -> bool:
    if not path.exists() or not (repository := repository_of(path.parent)):
        return False
    return bool(repository.ask("ls-files", paths=[_in_real_folder(path)]))


def is_hidden(path: Path) -> bool:
    """Whether git has the file, and keeps it out of a sparse checkout."""
    if path.exists() or not (repository := repository_of(path.parent)):
        return False
    return repository.ask("ls-files", "-t", paths=[_in_real_folder(path)]).startswith("S")


def is_committed(path: Path) -> bool:
    """Whether git could bring the file back as it is, so that it may be replaced or deleted."""
    if path.is_symlink() or not is_tracked(path) or not (repository := repository_of(path.parent)):
        return False
    path = _in_real_folder(path)
    return repository.entries([path])[path].is_watched and not repository.status([path]).changes


def author(folder: Path) -> str:
    """Who a written patch is by."""
    name = os.environ.get("GIT_AUTHOR_NAME")
    if not name and has_git():
        from ecgen.publish.repository import setting

        name = setting(folder if folder.is_dir() else Path(), "user.name")
    return f"{name}, with ecgen" if name else "ecgen"
