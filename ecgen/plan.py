"""What is to change in an easyconfig: in the maintainer's words (changes), and as values (edits)."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple, Union

# The way to a value: a parameter, then keys and positions, as in ("excluded_tests", "POWER", 0).
Address = tuple[Union[str, int], ...]


class Insert(NamedTuple):
    """A new parameter, dict key or list item."""

    at: Address
    value: object
    comment: tuple[str, ...] = ()  # paragraphs that go above it
    label: str = ""  # the file that a bare checksum belongs to


class Remove(NamedTuple):
    at: Address
    label: str = ""  # a comment that says only this goes too


class Replace(NamedTuple):
    at: Address
    value: object
    relabel: tuple[str, str] | None = None  # the old and the new file name, for the comment on a bare checksum


class RenameKey(NamedTuple):
    at: Address
    key: str


class Split(NamedTuple):
    """Makes an item of each of the strings that Python joins into one."""

    at: Address
    pieces: tuple[str, ...]


class Splice(NamedTuple):
    """Puts `text` in place of the characters `start:end` of a string parameter."""

    at: Address
    start: int
    end: int
    text: str


Edit = Union[Insert, Remove, Replace, RenameKey, Split, Splice]


Key = tuple[str, str, str]  # kind, value and architecture: what makes two changes the same fix


class Change(NamedTuple):
    id: str
    kind: str
    value: str
    arch: str = ""  # all architectures
    reason: str = ""
    evidence: tuple[str, ...] = ()

    @classmethod
    def of(cls, kind: str, value: str, reason: str, evidence: tuple[str, ...] = (), arch: str = "") -> Change:
        """A change that no curated entry names."""
        return cls(f"{kind}:{value}", kind, value, arch, reason, evidence)

    @property
    def key(self) -> Key:
        return self.kind, self.value, self.arch

    @property
    def plain_id(self) -> str:
        """The id that it would have without a curated entry."""
        return f"{self.kind}:{self.value}"

    def __str__(self) -> str:
        return f"{self.kind} {self.value}" + (f" on {self.arch}" if self.arch else "")


class PatchVerdict(NamedTuple):
    name: str
    verdict: str
    new_name: str | None = None
    detail: str = ""
    excerpt: str = ""  # of a conflict: the failing hunk, and what is there now


class Place(NamedTuple):
    """Where an easyconfig is read from, and where the result goes."""

    origin: Path
    path: Path
    before: bytes | None  # what lay at `path` when it was read


class Plan(NamedTuple):
    place: Place
    base: bytes  # the text that the edits apply to
    edits: tuple[Edit, ...] = ()
    changes: tuple[Change, ...] = ()
    suggestions: tuple[Change, ...] = ()
    warnings: tuple[str, ...] = ()
    files: tuple[tuple[str, bytes], ...] = ()  # what must lie beside the result
    waived: tuple[str, ...] = ()  # files whose faults the warnings already tell of
    lessons: tuple[tuple[Path, bytes], ...] = ()  # new files in the site's knowledge
    verdicts: tuple[PatchVerdict, ...] | None = None  # bump only


class Finding(NamedTuple):
    """What `check` and `kb lint` report."""

    path: str
    line: int | None
    code: str
    severity: str  # "error" or "warning"
    message: str
