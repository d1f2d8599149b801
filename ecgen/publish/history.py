"""What git knows of a file. Outside a checkout it knows nothing, and GitPython is not loaded.

Inside one, a git that cannot answer is an error.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ecgen.errors import EcgenError
from ecgen.publish.repository import Repository, enclosing_checkout, has_git, read_user_name, repository_of, require_git

# They overrule the user's settings. With log.follow, what a bump left out would pass for removed from the new file.
_PLAIN_LOG = ("--no-follow", "--no-show-signature")
_PLAIN_GREP = ("--no-color", "--no-recurse-submodules")


def find_checkout(path: Path) -> Path | None:
    """Return the checkout that the easyconfigs of this folder, or beside this file, belong in.

    One that tracks none of them only happens to lie around them if it ignores them, or is the home folder.
    """
    folder = path.resolve()
    if folder.is_file() or folder.suffix == ".eb":
        folder = folder.parent
    with suppress(EcgenError):  # then it counts as their checkout, and whoever needs git there gets the error
        if (repository := repository_of(folder)) and _is_unrelated_checkout(repository, folder):
            return None
    return enclosing_checkout(folder)


def removed_lines(path: Path) -> list[str]:
    """Return every line that a commit took out of the file."""
    if not path.exists():
        return []
    log = _log_lines(path, "--format=", "--unified=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
    return [line[1:] for line in log if line.startswith("-") and not line.startswith("---")]


def is_shallow(path: Path) -> bool:
    """Whether the file is in a clone that lacks its older commits."""
    repository = repository_of(path.parent)
    return repository is not None and repository.run("rev-parse", "--is-shallow-repository") == "true"


def earlier_texts(path: Path, count: int) -> Iterator[bytes]:
    """Yield the file as its last commits left it, newest first."""
    if not path.exists() or not (repository := repository_of(path.parent)):
        return
    path = _in_real_folder(path)
    for commit in _log_lines(path, f"--max-count={count}", "--format=%H"):
        yield from repository.contents(commit, [path]).values()


def easyconfigs_naming(folder: Path, text: str) -> list[Path]:
    """List the easyconfigs of the folder's checkout that have the text in them, committed or not."""
    if not (repository := repository_of(folder)):
        return []
    names = repository.ask("grep", *_PLAIN_GREP, "--untracked", "-l", "-z", "--fixed-strings", "-e", text).split("\0")
    return [repository.root / name for name in names if name.endswith(".eb")]


def last_trailer(path: Path, prefix: str) -> str | None:
    """Return what follows the prefix in the newest commit message of the file that has such a line."""
    lines = _log_lines(path, "-1", "--format=%B", "--fixed-strings", f"--grep={prefix}")
    return next((line.removeprefix(prefix) for line in lines if line.startswith(prefix)), None)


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
    """Return the name for the Author line of a patch that ecgen writes."""
    name = os.environ.get("GIT_AUTHOR_NAME")
    if not name and has_git():
        require_git(enclosing_checkout(folder) or folder)
        name = read_user_name(folder if folder.is_dir() else Path())
    return f"{name}, with ecgen" if name else "ecgen"


def _is_unrelated_checkout(repository: Repository, folder: Path) -> bool:
    if ".eb\0" in repository.run("ls-files", "-z", paths=[folder]):
        return False
    is_home = repository.root == Path(os.path.expanduser("~")).resolve()
    return is_home or bool(repository.ask("check-ignore", str(folder / "any.eb")))


def _log_lines(path: Path, *options: str) -> list[str]:
    """Return the lines of `git log` for one file."""
    repository = repository_of(path.parent)
    if repository is None or repository.head() is None:
        return []
    return repository.run("log", *_PLAIN_LOG, *options, paths=[_in_real_folder(path)]).splitlines()


def _in_real_folder(path: Path) -> Path:
    return path.parent.resolve() / path.name
