"""Guards a checkout: a lock keeps other runs out, and after a kill a journal tells ecgen's bytes from the user's."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.publish.atomic import Write, content_of, remove_leftovers, replace, restore, uninterrupted
from ecgen.publish.repository import IndexEntry, Repository, enclosing_checkout, git_folder, require_git
from ecgen.text import listing

_LOCK_PATIENCE = 5.0  # seconds


class Journal(NamedTuple):
    """What a run is about to commit, and where."""

    checkout: Path
    branch: str
    start: str | None  # the commit that it builds on
    writes: Sequence[Write]
    entries: dict[Path, IndexEntry]  # what the index had of its files

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Keep the journal in the git folder for the block."""
        fields = (str(self.checkout), self.branch, self.start, self.writes, list(self.entries.items()))
        replace(journal_path(self.checkout), json.dumps(fields, default=_as_text).encode())
        try:
            yield
        finally:
            journal_path(self.checkout).unlink(missing_ok=True)


@contextmanager
def exclusive(folders: Sequence[Path]) -> Iterator[None]:
    """Keep other runs out of the folders from reading to publishing, and clear up after one that was killed."""
    existing = [folder for folder in folders if folder.is_dir()]
    with ExitStack() as stack:
        for folder in sorted({enclosing_checkout(folder) or folder.resolve() for folder in existing}):
            stack.enter_context(locked(folder))
            if journal_path(folder).exists():
                require_git(folder)
                _recover(folder)
        for folder in existing:
            remove_leftovers(folder)
        yield


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out. The kernel drops the lock with the process, so it is never stale."""
    descriptor = os.open(folder, os.O_RDONLY)
    deadline = time.monotonic() + _LOCK_PATIENCE
    try:
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                raise EcgenError(
                    "another run of ecgen holds the lock on this folder; try again when it is done", folder
                )
            time.sleep(0.05)
        yield
    finally:
        os.close(descriptor)


def journal_path(checkout: Path) -> Path:
    return git_folder(checkout) / "ecgen-journal.json"


def is_patch(path: Path) -> bool:
    """Whether an easyconfig may list the file, with its checksum."""
    return path.suffix not in (".eb", ".json", ".toml")


def check_no_lock(checkout: Path) -> None:
    for name in ("index.lock", "HEAD.lock"):
        if os.path.exists(lock := git_folder(checkout) / name):
            raise EcgenError("this lock of git's is in the way; delete it if no git is running", lock)


def unstage(repository: Repository, writes: Sequence[Write], entries: dict[Path, IndexEntry]) -> None:
    """Put back the entries of the index that hold ecgen's bytes, and no others."""
    now = repository.entries(write.path for write in writes)
    lines = []
    for write in writes:
        old, new = entries.get(write.path), now.get(write.path)
        if new != old and (entry := old or new) and _is_entry_of(repository, new, write):
            fields = f"{entry.mode if old else 0} {entry.blob}"  # mode 0 takes it out
            lines.append(f"{fields}\t{repository.name(write.path)}\0")
    if lines:
        repository.run("update-index", "-z", "--index-info", stdin=os.fsencode("".join(lines)))


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Some cluster file systems have no locks. The check for changed files still holds there.
    return True


def _recover(root: Path) -> None:
    """Take back a killed run's edits if nothing has touched them since. Else leave all as it is, and say so once."""
    check_no_lock(root)  # git outlives a killed run, and may yet make the commit
    repository, journal = Repository(root), _read_journal(root)
    writes = [write for write in journal.writes if write.path.is_relative_to(root)]
    status = repository.status(write.path for write in writes)
    is_in_place = (journal.checkout, journal.branch, journal.start) == (root, status.branch, status.commit)
    unfinished = []
    with uninterrupted():
        if is_in_place and _is_as_written(journal) and _is_as_staged(repository, writes, journal.entries):
            _take_back(repository, journal)
        else:
            unfinished = _unfinished_files(repository, writes, status.changes)
        for folder in {write.path.parent for write in writes}:
            remove_leftovers(folder)
        journal_path(root).unlink()
    if unfinished:
        raise EcgenError(
            f"an interrupted run did not finish committing {listing(unfinished)}. The checkout has changed since, so"
            " all stays as it is. See `git status`, commit or discard that work, and run the command again",
            root,
        )


def _read_journal(root: Path) -> Journal:
    """Read the journal of this checkout. If the checkout is a copy, the paths are those of the copied files."""

    def relocate(name: str) -> Path:
        return root / Path(name).relative_to(checkout) if Path(name).is_relative_to(checkout) else Path(name)

    try:
        checkout, branch, start, writes, entries = json.loads(journal_path(root).read_bytes())
        writes = [Write(relocate(name), _as_bytes(before), _as_bytes(after)) for name, before, after in writes]
        return Journal(
            Path(checkout), branch, start, writes, {relocate(name): IndexEntry(*entry) for name, entry in entries}
        )
    except (ValueError, TypeError) as error:
        cause = "is a damaged journal of an interrupted run; see `git status`, then delete it"
        raise EcgenError(cause, journal_path(root)) from error


def _take_back(repository: Repository, journal: Journal) -> None:
    # Any easyconfig, anywhere, may have come to list a new patch. The next commit takes it as it is.
    edits = [write for write in journal.writes if not _is_new_patch(write)]
    unstage(repository, [write for write in edits if write.path.is_relative_to(repository.root)], journal.entries)
    deleted = (write.path for write in edits if write.after is None and write.path in journal.entries)
    restore(edits, {path: int(journal.entries[path].mode, 8) for path in deleted})


def _is_new_patch(write: Write) -> bool:
    return write.before is None and is_patch(write.path) and write.path.exists()


def _is_as_written(journal: Journal) -> bool:
    """Whether the files are ecgen's, and no easyconfig beside them, which might build on them, was saved since."""
    began = journal_path(journal.checkout).stat().st_mtime
    paths = {write.path for write in journal.writes}
    neighbours = {path for folder in {path.parent for path in paths} for path in folder.glob("*.eb")} - paths
    if any(path.lstat().st_mtime > began for path in neighbours):
        return False
    return all(content_of(write.path) in (write.before, write.after) for write in journal.writes)


def _is_as_staged(repository: Repository, writes: Sequence[Write], entries: dict[Path, IndexEntry]) -> bool:
    """Whether the index is as a run leaves it, which stages only the files that git did not have."""
    now = repository.entries(write.path for write in writes)
    changed = [write for write in writes if now.get(write.path) != entries.get(write.path)]
    return all(write.path not in entries and _is_entry_of(repository, now[write.path], write) for write in changed)


def _unfinished_files(repository: Repository, writes: Sequence[Write], changes: dict[Path, str]) -> list[str]:
    """Name the files that are neither back as they were nor committed, and the patches committed wrongly."""
    head = repository.head()
    committed = repository.contents(head, [write.path for write in writes]) if head else {}
    names = []
    for path, before, after in writes:
        is_pending = path in changes and content_of(path) != before
        is_spoilt = is_patch(path) and committed.get(path) not in (None, before, after)
        if is_pending or is_spoilt:
            names.append(repository.name(path))
    return names


def _is_entry_of(repository: Repository, entry: IndexEntry | None, write: Write) -> bool:
    """Whether the entry is what staging ecgen's bytes gives."""
    if entry is None or write.after is None:
        return entry is None and write.after is None
    name = repository.name(write.path)
    return entry.blob == repository.run("hash-object", "--stdin", f"--path={name}", stdin=write.after)


def _as_text(value: Path | bytes) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)


def _as_bytes(text: str | None) -> bytes | None:
    return None if text is None else bytes.fromhex(text)
