"""A note in the git folder of what a run is about to do. It tells an interrupted run from the user's own edits."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.publish.history import git_folder
from ecgen.publish.writing import Write, replace


def journal_path(checkout: Path) -> Path:
    return git_folder(checkout) / "ecgen-journal.json"


class Journal(NamedTuple):
    branch: str
    start_branch: str | None  # None is a detached HEAD
    start_commit: str | None  # None before the first commit
    staged: str  # the files' entries in the index, as `git ls-files --stage -z` gives them
    writes: list[Write]
    files: list[str]  # to commit, relative to the checkout

    def save(self, checkout: Path) -> None:
        writes = [
            (str(path), None if before is None else before.hex(), after.hex()) for path, before, after in self.writes
        ]
        replace(journal_path(checkout), json.dumps(self._asdict() | {"writes": writes}).encode())

    @classmethod
    def load(cls, checkout: Path) -> Journal:
        path = journal_path(checkout)
        try:
            fields = json.loads(path.read_bytes())
            fields["writes"] = [
                Write(Path(name), None if before is None else bytes.fromhex(before), bytes.fromhex(after))
                for name, before, after in fields["writes"]
            ]
            return cls(**fields)
        except (ValueError, TypeError, KeyError) as error:
            raise EcgenError(
                "is a damaged journal of an interrupted run; see `git status`, then delete it", path
            ) from error
