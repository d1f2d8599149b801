"""What is to change in an easyconfig: in the maintainer's words (changes), and as values (edits)."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.edits import Edit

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
