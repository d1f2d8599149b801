"""The git working tree in which a patch is edited. Only git's plumbing is used, so no hook or style has a say."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ecgen.errors import EcgenError, temporary_files
from ecgen.files import MB
from ecgen.publish.atomic import folders_made, uninterrupted
from ecgen.publish.repository import Repository, has_git, initialise, require_git

# They outrank the source's own attributes, so that git sees the bytes that GNU patch will see.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !eol !diff\n"
# They outrank the user's, with which git would overlook an edit, or run hooks that are meant for other projects.
_SETTINGS = "[core]\n\tignoreStat = false\n\tfsmonitor = false\n\thooksPath = .git/no-hooks\n"
EDITOR_LITTER = (
    *("*.orig", "*.rej", "*~", "*.bak", ".*.sw?", "[#]*#", ".#*", ".nfs*", ".DS_Store", ".idea", ".vscode"),
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".ipynb_checkpoints"),
)
_BRANCH = "refs/heads/series"
_IDENTITY = {
    "GIT_AUTHOR_NAME": "ecgen",
    "GIT_AUTHOR_EMAIL": "",
    "GIT_COMMITTER_NAME": "ecgen",
    "GIT_COMMITTER_EMAIL": "",
}
_MAX_CHANGED_BYTES = 256 * MB
_NO_FILE, _CHECKOUT = "000000", "160000"
_PLAIN_MODES = (_NO_FILE, "100644", "100755")


class ChangedFile(NamedTuple):
    """A file that differs from a commit. A content is None where there is no file."""

    before: bytes | None
    after: bytes | None
    is_plain: bool  # neither a link nor a checkout


class WorkingTree:
    """A source under git."""

    def __init__(self, root: Path) -> None:
        _require_plain_git(root)
        self.root = root
        self._repository = Repository(root)

    @classmethod
    @contextmanager
    def created(cls, folder: Path) -> Iterator[WorkingTree]:
        """Make a working tree in a folder that is new or empty. If the block fails, the folder is left as it was."""
        _require_plain_git(folder)
        if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
            raise EcgenError("exists and is not an empty folder; name a new one", folder)
        root = folder.resolve()
        with folders_made([root]):
            try:
                initialise(root)
                with (root / ".git" / "config").open("a") as config:
                    config.write(_SETTINGS)
                (root / ".git" / "info").mkdir(exist_ok=True)
                (root / ".git" / "info" / "attributes").write_text(_ATTRIBUTES)
                (root / ".git" / "info" / "exclude").write_text("\n".join(EDITOR_LITTER) + "\n")
                yield cls(root)
            except BaseException:
                with uninterrupted():
                    _empty_folder(root)
                raise

    def commit_source(self, subject: str) -> str:
        """Make the first commit, of all files, and return its id."""
        self._repository.run("symbolic-ref", "HEAD", _BRANCH)
        self._repository.run("add", "--all", "--force")
        return self._commit(subject)

    def commit_files(self, subject: str, paths: Iterable[str]) -> None:
        files = (path for path in paths if (self.root / path).is_symlink() or not (self.root / path).is_dir())
        self._stage(files)
        self._commit(subject, "-p", "HEAD")

    def _stage(self, paths: Iterable[str]) -> None:
        names = b"".join(os.fsencode(path) + b"\0" for path in paths)
        self._repository.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=names)

    def _commit(self, subject: str, *parents: str) -> str:
        tree = self._repository.run("write-tree")
        with self._repository.repo.git.custom_environment(**_IDENTITY):
            commit = self._repository.run("commit-tree", "--no-gpg-sign", *parents, tree, stdin=os.fsencode(subject))
        self._repository.run("update-ref", "HEAD", commit)
        return commit

    def head(self) -> str:
        return self._repository.run("rev-parse", "HEAD")

    def write(self, path: str, content: bytes | None) -> None:
        file = self.root / path
        if content is None:
            file.unlink(missing_ok=True)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)

    def mark_for_adding(self, paths: Iterable[str]) -> None:
        """Have `git diff` show the new files among the paths, even if the source ignores such files."""
        if files := [self.root / path for path in paths if os.path.lexists(self.root / path)]:
            self._repository.run("add", "--force", "--intent-to-add", paths=files)

    @contextmanager
    def scratch_index(self) -> Iterator[None]:
        """Stage on a copy of the index in this block, so that the user's own stays as it is."""
        with TemporaryDirectory(prefix="ecgen-") as folder:
            index = Path(folder, "index")
            with temporary_files():
                shutil.copy2(self.root / ".git" / "index", index)
            # GIT_DIFF_OPTS outranks the options of any diff.
            with self._repository.repo.git.custom_environment(GIT_INDEX_FILE=str(index), GIT_DIFF_OPTS="-u3"):
                yield

    def untracked_files(self) -> list[str]:
        """List the new files, ignored or not. A checkout within the source counts as one file."""
        return self._list_files("--others")

    def ignored_files(self) -> list[str]:
        return self._list_files("--others", "--ignored", "--exclude-standard")

    def unstaged_files(self) -> list[str]:
        return self._list_files("--modified")

    def _list_files(self, *options: str) -> list[str]:
        return [path.rstrip("/") for path in self._repository.records("ls-files", *options)]

    def stage_changes(self, new_files: Iterable[str]) -> None:
        """Stage each file that git knows as it is now, and these new ones."""
        self._repository.run("add", "--update")
        self._stage(new_files)

    def changes_since(self, commit: str) -> dict[str, ChangedFile]:
        fields = self._repository.records("diff-index", "--cached", "--no-renames", commit, "--")
        changes, size = {}, 0
        for facts, path in zip(fields[::2], fields[1::2]):
            old_mode, new_mode, old, new, _ = facts.lstrip(":").split()
            if new_mode != _NO_FILE:
                size += os.lstat(self.root / path).st_size
            if size > _MAX_CHANGED_BYTES:
                cause = f"the changed files pass the limit of {_MAX_CHANGED_BYTES // MB} MB; remove what a build left"
                raise EcgenError(cause, self.root / path)
            is_plain = old_mode in _PLAIN_MODES and new_mode in _PLAIN_MODES
            changes[path] = ChangedFile(self._read_blob(old, old_mode), self._read_blob(new, new_mode), is_plain)
        return changes

    def _read_blob(self, name: str, mode: str) -> bytes | None:
        if mode in (_NO_FILE, _CHECKOUT):
            return None
        return bytes(self._repository.repo.git.get_object_data(name)[3])

    def diff_since(self, commit: str, folder: str, prefixes: tuple[str, str], is_reversed: bool = False) -> bytes:
        """Return the diff, with names from `folder` on. New files come last: eb guesses the level by the first."""
        options = ["--cached", "--patch", "--no-renames", f"--src-prefix={prefixes[0]}", f"--dst-prefix={prefixes[1]}"]
        options += [f"--relative={folder}/"] if folder else []
        options += ["-R"] if is_reversed else []
        diff = b""
        with TemporaryDirectory(prefix="ecgen-") as scratch:
            output = Path(scratch, "diff")
            for kinds in ("MT", "AD"):
                self._repository.run(
                    "diff-index", *options, f"--diff-filter={kinds}", f"--output={output}", commit, "--"
                )
                diff += output.read_bytes()
        return diff


def _require_plain_git(folder: Path) -> None:
    if not has_git():
        raise EcgenError("git is needed to edit a patch, and is not on the PATH", folder)
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"):
        if os.environ.get(name):
            raise EcgenError(f"{name} is set, and leads git elsewhere; unset it", folder)
    require_git(folder)


def _empty_folder(folder: Path) -> None:
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
