"""Builds the plan for one easyconfig, offer by offer: each is applied, suggested, or found to be there."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.locate import MAX_PATCH_BYTES
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.kb.offers import Offer
from ecgen.kb.schema import Exclusion, PatchFix, SetFlag, Variable, as_list
from ecgen.patches.patch import Patch
from ecgen.plan import Change, Key, Place, Plan
from ecgen.planning.context import Context
from ecgen.planning.ordering import position_of
from ecgen.planning.selection import Selection
from ecgen.publish.history import author
from ecgen.software import software_of
from ecgen.workspace.series import apply_series

if TYPE_CHECKING:
    from ecgen.patches.applying import PatchedSource


class Planner:
    def __init__(
        self, context: Context, place: Place, easyconfig: Easyconfig, selection: Selection, is_new: bool = False
    ) -> None:
        self.context = context
        self.place = place
        self.selection = selection
        self.draft = Draft(easyconfig)
        self.finder = context.finder(easyconfig, place.path.parent, place.origin.parent)
        # The file that a new one starts from is a sibling like any other.
        self.inventory = context.inventory(
            easyconfig, self.finder, [place.path, place.origin.with_name(place.path.name) if is_new else place.origin]
        )
        self.tree: PatchedSource | None = None  # the patched source, if it is at hand anyway
        self.known_suites: set[str] | None = None
        self.changes: list[Change] = []
        self.warnings: list[str] = []
        self._suggestions: dict[Key, Offer | Change] = {}
        self.waived: list[str] = []
        self._ruled_out: set[str] = set()
        self._last_comment: tuple[object, ...] = ()
        selection.meet(f"patch:{patch.name}" for patch in easyconfig.patches)

    @property
    def easyconfig(self) -> Easyconfig:
        """With the changes so far."""
        return self.draft.now

    def plan(self) -> Plan:
        pending = (it for it in self._suggestions.values() if isinstance(it, Change) or not self.inventory.has(it))
        suggestions = tuple(it if isinstance(it, Change) else it.change for it in pending)
        warnings = [*self.warnings, *(f"not used as a sibling: {error}" for error in self.inventory.skipped)]
        files = tuple({**self.finder.planned, **self.draft.side_files}.items())
        draft = self.draft
        return Plan(
            self.place,
            draft.original.text,
            tuple(draft.edits),
            tuple(self.changes),
            suggestions,
            tuple(dict.fromkeys(warnings)),
            files,
            tuple(self.waived),
        )

    # Deciding

    def wants(self, ids: set[str], arch: str = "") -> bool:
        self.selection.meet(ids)
        return self.selection.wants(ids, arch) and not ids & self.draft.original.ignored_ids

    def consider(self, offer: Offer, is_sure: bool) -> None:
        if not self.wants(offer.ids, offer.change.arch) or self.inventory.has(offer):
            return
        fix = offer.fix
        if isinstance(fix, Variable):
            value = self.easyconfig.environment(fix.step).get(fix.name)
            if value is not None and value not in as_list(fix.replaces) and not self.selection.names(offer.ids):
                if is_sure:
                    self.warnings.append(
                        f"{fix.name}={value} is kept; --accept {offer.change.id} would make it {fix.value}"
                    )
                return
        elif is_sure and (doubt := self._doubt(offer)):
            offer, is_sure = offer.but(reason=f"{offer.change.reason}. {doubt}"), False
        if is_sure or self.selection.accepts(offer.ids):
            self.take(offer)
        else:
            self._suggestions.setdefault(offer.key, offer)

    def rule_out(self, patch: str) -> None:
        """What the source has shown outweighs what was observed."""
        self._ruled_out.add(patch)

    def suggest(self, change: Change) -> None:
        self._suggestions.setdefault(change.key, change)

    def best_of(self, alternatives: Sequence[list[Offer]]) -> list[Offer]:
        """Nothing if the file has any of them. Else the first that can be had, or the first whose checksum is known."""
        self.selection.meet(id for group in alternatives for offer in group for id in offer.ids)
        if any(all(map(self.inventory.has, group)) for group in alternatives):
            return []
        possible = [
            group
            for group in alternatives
            if not isinstance(group[0].fix, Exclusion)
            or software_of(self.easyconfig).has_own_easyblock(self.easyconfig)
        ]
        return next(
            (group for group in possible if len(possible) == 1 or self._can_be_had(group[0])),
            possible[0] if possible else [],
        )

    def _can_be_had(self, offer: Offer) -> bool:
        if isinstance(offer.fix, PatchFix):
            return self.find(offer.fix) is not None
        return not isinstance(offer.fix, SetFlag) or self._recipe_diff(offer.fix) is not None

    def _doubt(self, offer: Offer) -> str | None:
        """What the source or the other patches say against a fix that the knowledge is sure of."""
        name = offer.change.value
        if isinstance(offer.fix, Exclusion) and self.known_suites and name not in self.known_suites:
            return "The source has no such suite"
        if not isinstance(offer.fix, PatchFix):
            return None
        if name in self._ruled_out:
            return "It does not fit this source"
        if self.tree and (
            problem := self.tree.attempt(Patch.parse(self.find(offer.fix) or b""), offer.fix.level).problem
        ):
            return f"It does not apply after the others: {problem}"
        rival = self._rival(name)
        return rival and f"It changes the same lines as {rival}"

    def _rival(self, name: str) -> str | None:
        """A listed patch that changes the same spot, and was never seen together with this one."""
        inventory = self.inventory
        files = set(inventory.facts(name).files)
        for other in (patch.name for patch in self.easyconfig.patches):
            is_suspect = files & set(inventory.facts(other).files) and not inventory.go_together(name, other)
            if is_suspect and inventory.patch(name).competes_with(inventory.patch(other)):
                return other
        return None

    # Applying

    def take(self, offer: Offer) -> None:
        fix, change = offer
        if isinstance(fix, (Exclusion, Variable)) and not software_of(self.easyconfig).has_own_easyblock(
            self.easyconfig
        ):
            raise self.easyconfig.refusal("does not use the PyTorch easyblock", "easyblock")
        if isinstance(fix, Exclusion):
            comment = (change.reason, *[link for link in change.evidence if "://" in link][:2])
            is_repeat = self._last_comment == (change.arch, comment)
            self._last_comment = (change.arch, comment)
            self.draft.exclude(change.value, change.arch, () if is_repeat else comment)
        elif isinstance(fix, Variable):
            self.draft.set_variable(fix.step, fix.name, fix.value)
        elif isinstance(fix, PatchFix):
            if not self._add_known_patch(fix, change):
                return
        elif diff := self._recipe_diff(fix):
            self.add_patch(change.value, self.written_patch([change.reason, *change.evidence], diff), is_generated=True)
        else:
            self.warnings.append(
                f"{change.id} is left out: its patch needs a --source in which {fix.file} sets {fix.flag}"
            )
            return
        self.record(change)

    def record(self, change: Change) -> None:
        self.changes.append(change)
        self.inventory.easyconfig = self.easyconfig

    def add_patch(self, name: str, content: bytes, level: int | None = None, is_generated: bool = False) -> None:
        self.place_file(name, content)
        is_on_top = is_generated or self.tree is not None
        self.draft.add_patch(name, sha256(content), position_of(name, self.inventory, is_on_top), level)
        if self.tree:
            self.tree.apply(Patch.parse(content), level)

    def place_file(self, name: str, content: bytes) -> None:
        if not self.is_free(name, content):
            raise EcgenError(
                "exists with other content, and is never overwritten; rename or remove one of the two",
                self.place.path.with_name(name),
            )
        self.finder.planned[name] = content

    def is_free(self, name: str, content: bytes) -> bool:
        """Whether the name can be given to this content."""
        path = self.place.path.with_name(name)
        there = read_bytes(path, MAX_PATCH_BYTES) if os.path.lexists(path) else self.finder.planned.get(name, content)
        return there == content

    def find(self, fix: PatchFix) -> bytes | None:
        """The first copy that is the patch which the knowledge means."""
        known = {fix.sha256, *(seen.patches.get(fix.name) for seen in self.inventory.observations)} - {None}
        contents = (read_bytes(path, MAX_PATCH_BYTES) for path in self.finder.copies(fix.name))
        return next((content for content in contents if not fix.sha256 or sha256(content) in known), None)

    def _add_known_patch(self, fix: PatchFix, change: Change) -> bool:
        content = self.find(fix)
        if content is not None:
            self.add_patch(fix.name, content, fix.level)
            return True
        if other := next(self.finder.copies(fix.name), None):
            raise EcgenError(
                f"has another checksum than {change.id} knows; `ecgen add --patch` takes it as it is",
                other,
            )
        if fix.sha256 is None:
            self.warnings.append(f"{fix.name} is left out: neither its file nor its checksum was found")
            return False
        releases = [seen.release for seen in self.inventory.observations if seen.release and fix.name in seen.patches]
        releases += [text.rpartition(" ")[2] for text in change.evidence if " in EasyBuild " in text]
        where = f"EasyBuild {releases[0]} ships it" if releases else "put it beside the easyconfig"
        self.warnings.append(f"{fix.name} is listed with its known checksum, but its file was not found; {where}")
        self.waived.append(fix.name)
        self.draft.add_patch(fix.name, fix.sha256, position_of(fix.name, self.inventory), fix.level)
        return True

    # Writing patches

    def patched_tree(self) -> PatchedSource | None:
        """The source as the tests would see it, with the changes so far."""
        source = self.context.source(self.easyconfig, self.finder, all_python=True)
        return apply_series(self.easyconfig, self.finder, source)[0] if source else None

    def written_patch(self, paragraphs: Sequence[str], diff: str) -> bytes:
        from ecgen.patches.writing import write_patch

        return write_patch(paragraphs, self._author, diff)

    @cached_property
    def _author(self) -> str:
        return author(self.place.path.parent)

    def _recipe_diff(self, fix: SetFlag) -> str | None:
        from ecgen.patches.set_flag import diff_from_memory, diff_from_source

        tree = self.patched_tree()
        if tree and tree.source.is_of_series(self.easyconfig.version) and not tree.source.lacks_part(fix.file):
            return diff_from_source(fix.file, tree.read(fix.file), fix.flag, fix.to)
        return diff_from_memory(fix.file, fix.line, fix.flag, fix.was, fix.to) if fix.was else None
