"""What git knows of a file. Outside a checkout it knows nothing, and GitPython is not loaded.

Inside one, a git that cannot answer is an error.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ecgen.errors import EcgenError

if TYPE_CHECKING:
    from ecgen.publish.repository import Repository

# They overrule the user's settings. With log.follow, what a bump left out would pass for removed from the new file.
_PLAIN_LOG = ("--no-follow", "--no-show-signature")
_PLAIN_GREP = ("--no-color", "--no-recurse-submodules")


def has_git() -> bool:
    return shutil.which("git") is not None


def require_git(root: Path) -> None:
    """Load GitPython, or say why git cannot work on the checkout at that folder."""
    if not has_git():
        raise EcgenError("git is not on the PATH; install it, or use --no-branch if the edit needs no history", root)
    try:
        import_module("ecgen.publish.repository")
    except Exception as error:  # GitPython runs `git version` while it is imported, and fails in several ways
        raise EcgenError(f"{shutil.which('git')} does not work; see what `git version` says", root) from error
    for name, usual in (("GIT_DIR", git_folder(root)), ("GIT_WORK_TREE", root)):
        if os.environ.get(name) and (root / os.environ[name]).resolve() != usual.resolve():
            raise EcgenError(f"{name} is set, and leads git elsewhere; unset it", root)


def enclosing_checkout(path: Path) -> Path | None:
    resolved = path.resolve()
    return next((folder for folder in (resolved, *resolved.parents) if _is_checkout(folder)), None)


def _is_checkout(folder: Path) -> bool:
    """A checkout that is damaged or closed to this user is still one. A stray folder named .git is not."""
    marker = folder / ".git"
    if not os.path.isdir(marker):
        return os.path.lexists(marker)
    return not os.access(marker, os.X_OK) or any(os.path.lexists(marker / name) for name in ("HEAD", "index"))


def git_folder(checkout: Path) -> Path:
    """A linked worktree has a file in place of the folder."""
    marker = checkout / ".git"
    if marker.is_file():
        return checkout / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
    return marker


def repository_of(path: Path) -> Repository | None:
    root = enclosing_checkout(path)
    if root is None:
        return None
    require_git(root)
    from ecgen.publish.repository import Repository

    return Repository(root)


def find_checkout(path: Path) -> Path | None:
    """The checkout that the easyconfigs of this folder, or beside this file, belong in.

    One that tracks none of them only happens to lie around them if it ignores them, or is the home folder.
    """
    folder = path.resolve()
    if folder.is_file() or folder.suffix == ".eb":
        folder = folder.parent
    with suppress(EcgenError):  # then it counts as their checkout, and whoever needs git there gets the error
        if (repository := repository_of(folder)) and _only_lies_around(repository, folder):
            return None
    return enclosing_checkout(folder)


def _only_lies_around(repository: Repository, folder: Path) -> bool:
    if ".eb\0" in repository.run("ls-files", "-z", paths=[folder]):
        return False
    is_home = repository.root == Path(os.path.expanduser("~")).resolve()
    return is_home or bool(repository.ask("check-ignore", str(folder / "any.eb")))


def _log(path: Path, *options: str) -> list[str]:
    """The lines of `git log` for one file."""
    repository = repository_of(path.parent)
    if repository is None or repository.head() is None:
        return []
    return repository.run("log", *_PLAIN_LOG, *options, paths=[_in_real_folder(path)]).splitlines()


def _in_real_folder(path: Path) -> Path:
    return path.parent.resolve() / path.name


def removed_lines(path: Path) -> list[str]:
    """Every line that a commit took out of the file."""
    if not path.exists():
        return []
    log = _log(path, "--format=", "--unified=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
    return [line[1:] for line in log if line.startswith("-") and not line.startswith("---")]


def earlier_texts(path: Path, count: int) -> Iterator[bytes]:
    """The file as its last commits left it, newest first."""
    if not path.exists() or not (repository := repository_of(path.parent)):
        return
    path = _in_real_folder(path)
    for commit in _log(path, f"--max-count={count}", "--format=%H"):
        yield from repository.contents(commit, [path]).values()


def easyconfigs_naming(folder: Path, text: str) -> list[Path]:
    """Those of the folder's checkout that have the text in them, committed or not."""
    if not (repository := repository_of(folder)):
        return []
    names = repository.ask("grep", *_PLAIN_GREP, "--untracked", "-l", "-z", "--fixed-strings", "-e", text).split("\0")
    return [repository.root / name for name in names if name.endswith(".eb")]


def last_trailer(path: Path, start: str) -> str | None:
    """The rest of the line that starts so, in the newest message of the file's commits that has one."""
    lines = _log(path, "-1", "--format=%B", "--fixed-strings", f"--grep={start}")
    return next((line.removeprefix(start) for line in lines if line.startswith(start)), None)


def is_tracked(path: Path) -> bool:
    if not path.exists() or not (repository := repository_of(path.parent)):
        return False
    return bool(repository.run("ls-files", paths=[_in_real_folder(path)]))


def is_hidden(path: Path) -> bool:
    """Whether git has the file, and keeps it out of a sparse checkout."""
    if path.exists() or not (repository := repository_of(path.parent)):
        return False
    return repository.run("ls-files", "-t", paths=[_in_real_folder(path)]).startswith("S")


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
        require_git(enclosing_checkout(folder) or folder)
        from ecgen.publish.repository import setting

        name = setting(folder if folder.is_dir() else Path(), "user.name")
    return f"{name}, with ecgen" if name else "ecgen"
