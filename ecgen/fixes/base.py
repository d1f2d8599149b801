"""What every kind of fix can do."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from msgspec.structs import replace

from ecgen.errors import EcgenError
from ecgen.kb.schema import Observation, StoredFix, Symptom
from ecgen.patches.apply import PatchedSource
from ecgen.results import Change
from ecgen.software import KNOWN
from ecgen.trials.model import NotTriable
from ecgen.workspace.revision import Revision

if TYPE_CHECKING:
    from ecgen.software import Tests


class Label(NamedTuple):
    """What a fix is called. Two fixes with the same label are the same fix."""

    kind: str
    value: str
    arch: str = ""  # all architectures
    scope: str = ""  # whatever else sets two of the same value apart

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.value}"


class Reach(IntEnum):
    """How much of the tests a fix gives up. The narrowest wins."""

    NOTHING = 0
    TOLERANCE = 1
    CASE = 2
    SUITE = 3


class Materials(NamedTuple):
    """What a fix has to go on when it is to be tried on a failed build."""

    source: PatchedSource
    tests: Tests
    read_patch: Callable[[str, str | None], bytes | None]  # by its name and checksum


class TrialChange(NamedTuple):
    """A fix in the form that a trial takes."""

    patch: bytes = b""
    variables: tuple[tuple[str, str], ...] = ()
    package: Path | None = None  # a wheel or source archive, to put before the installed packages


class Fix(StoredFix, frozen=True):
    """One edit of an easyconfig. Each kind has `label`, `is_in` and `apply`; its fields are its keys in entries."""

    reach: ClassVar[Reach] = Reach.NOTHING

    @property
    def label(self) -> Label:
        raise NotImplementedError

    def is_in(self, revision: Revision) -> bool:
        """Whether the easyconfig has it, under whatever name."""
        raise NotImplementedError

    def apply(self, revision: Revision, why: Change) -> bool:
        """Make the edit. Return False, with a warning, if it has to be left out."""
        raise NotImplementedError

    def remove(self, revision: Revision) -> bool:
        """Undo the edit. Return False if it is not there, or is of a kind that `ecgen remove` cannot name."""
        return False

    def for_trial(self, materials: Materials) -> TrialChange:
        raise NotTriable("only a new build can show what it does")

    def patch(self, revision: Revision, reason: str) -> Fix | None:
        """Return what it becomes once it is accepted, or None if nothing is left to do. Most fixes stay as they are."""
        return self

    def described(self, change: Change) -> Change:
        """Return the change with what the label does not tell."""
        return change

    # What the policy asks before it applies a fix

    def suits(self, revision: Revision) -> bool:
        """Whether the easyconfig has any place for it."""
        return True

    def is_at_hand(self, revision: Revision) -> bool:
        """Whether all that it needs is in reach."""
        return True

    def doubt(self, revision: Revision) -> str | None:
        """Return what speaks against it here, though the knowledge is sure of it."""
        return None

    def was_in(self, removed_code: str, revision: Revision) -> bool:
        """Whether it shows in the lines that commits took out of the easyconfig."""
        word = self.label.value
        return word in removed_code and bool(re.search(rf"(?<![\w/.-]){re.escape(word)}(?![\w/.-])", removed_code))

    def overrides(self, revision: Revision) -> tuple[str, str] | None:
        """Return the maintainer's own setting that it would replace, and the new value."""
        return None

    # In the knowledge

    @classmethod
    def observed_in(cls, observation: Observation) -> Iterable[Fix]:
        return ()

    def parts(self, archs: Sequence[str], version: str | None) -> Sequence[Fix]:
        """Return the single fixes that this one of an entry stands for."""
        return [self]

    def symptoms(self) -> list[Symptom]:
        """Return the failures that it is evidently for."""
        return []

    def stored(self, revision: Revision) -> tuple[Fix, dict[str, bytes]]:
        """Return the form in which a site's knowledge keeps it, and the files that go with that."""
        return self, {}


class InPart(Fix, frozen=True):
    """Any fix, made in the entry of `exts_list` or `components` that has the name `part`."""

    fix: Fix
    part: str

    @property
    def label(self) -> Label:
        return self.fix.label._replace(scope=self.part)

    def described(self, change: Change) -> Change:
        return replace(change, extension=self.part)

    def suits(self, revision: Revision) -> bool:
        return [part.name for part in revision.easyconfig.parts].count(self.part) == 1

    def is_in(self, revision: Revision) -> bool:
        if not self.suits(revision):
            return False
        with revision.within(revision.draft.original.part(self.part)):
            return self.fix.is_in(revision)

    def apply(self, revision: Revision, why: Change) -> bool:
        with revision.within(revision.draft.original.part(self.part)):
            return self.fix.apply(revision, why)


def require_own_easyblock(revision: Revision, what: str) -> None:
    if not revision.software.has_own_easyblock(revision.easyconfig):
        cause = f"does not use the {KNOWN.name} easyblock, and no other knows {what}"
        raise revision.easyconfig.refusal(cause, "easyblock")


def require_source(revision: Revision, purpose: str) -> PatchedSource:
    """Return the source to make a patch from. One of another series is refused, and of another release warned of."""
    patched, version = revision.patched_source(), revision.easyconfig.version
    if patched is None:
        raise EcgenError(f"{purpose}; pass --source with its folder or tarball", revision.destination.origin)
    if mismatch := patched.source.mismatch(version):
        if not patched.source.is_of_series(version):
            raise EcgenError(f"{mismatch}, so a patch that is made from it may not apply", revision.destination.origin)
        revision.warnings.append(mismatch)
    return patched
