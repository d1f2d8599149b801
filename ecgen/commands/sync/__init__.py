"""`ecgen sync`: the change of one easyconfig, made in others where it fits, with the patch files that come along."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import groupby

from msgspec.structs import replace

from ecgen.commands.deliver import Delivery, deliver, locked_easyconfigs
from ecgen.commands.destination import read_easyconfigs, warn_of_new_file_name
from ecgen.commands.losses import refuse_losses
from ecgen.commands.options import Many, PathLike, many, open_workspace, path_of
from ecgen.commands.patch_users import rehash_replaced_patches, release_patch
from ecgen.commands.sync.checksums import checksums_by_file, find_changed_checksums, follow_files, sections_of
from ecgen.commands.sync.differences import Difference, Merge
from ecgen.commands.sync.sides import Sides, find_sides
from ecgen.decide.known import is_about_cuda
from ecgen.decide.named_versions import NamedVersions
from ecgen.easyconfig.draft import Draft, dependency_entry
from ecgen.easyconfig.edits import Edit, Insert, Replace
from ecgen.easyconfig.entries import FOR_BUILDING, FOR_RUNNING, ChecksumEntry, Dependency, PatchSpec
from ecgen.easyconfig.evaluate import read_by
from ecgen.easyconfig.expressions import NotDetermined
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.rewrite import rewrite
from ecgen.easyconfig.verify import comments_of
from ecgen.errors import EcgenError, plain_errors
from ecgen.patches.diff import Patch
from ecgen.publish.atomic import content_of
from ecgen.publish.history import is_committed
from ecgen.results import Change, EditResult
from ecgen.rules import checksum_missing
from ecgen.text import did_you_mean, listing
from ecgen.workspace.offers import Offers
from ecgen.workspace.revision import Revision


@plain_errors()
def sync(
    easyconfigs: Many,
    *,
    from_: PathLike | None = None,
    base: PathLike | None = None,
    accept: Many = (),
    source: PathLike | None = None,
    dry_run: bool = False,
    repo: PathLike | None = None,
    branch: str | None = None,
    no_branch: bool = False,
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> EditResult:
    """Make in easyconfigs what has changed from `base` to `from_`, or upstream since they were copied."""
    accepted = set(many(accept))
    lead_name, base_name = (None if name is None else many(name)[0] for name in (from_, base))
    delivery = Delivery(dry_run, path_of(repo), branch, no_branch)
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source)
    with locked_easyconfigs(workspace, easyconfigs, delivery) as paths:
        files = read_easyconfigs(paths, workspace.locator, delivery.repo)
        revisions = [SyncRevision(workspace, destination, easyconfig) for destination, easyconfig in files]
        obstacles = []
        for revision in revisions:
            sides = find_sides(revision, lead_name, base_name, delivery.repo)
            if isinstance(sides, str):
                obstacles.append(EcgenError(sides, revision.destination.origin))
                revision.warnings.append(f"left alone: {sides}")
            else:
                revision.sides = sides
                _sync_easyconfig(revision, accepted)
        if len(obstacles) == len(revisions):
            raise obstacles[0]
        _check_ids(accepted, revisions)
        for name in dict.fromkeys(name for revision in revisions for name in revision.unlisted_patches):
            release_patch(name, revisions)
        return deliver(rehash_replaced_patches(revisions), delivery)


def _sync_easyconfig(revision: SyncRevision, accepted: set[str]) -> None:
    base, lead = revision.sides.base, revision.sides.lead
    is_sibling = revision.has_other_toolchain or revision.has_other_version
    merge = Merge(base, lead, revision.software.subject_of, is_sibling)
    left = _carry(revision, partial(merge.find_differences, of_order=False), accepted)
    left += _carry(revision, partial(merge.find_differences, of_order=True), accepted)
    left += _carry(revision, partial(find_changed_checksums, base, lead), accepted)
    revision.changes.sort(key=lambda change: change.id)
    revision.bring_files()
    _warn_of_left_comments(revision, left)
    warn_of_new_file_name(revision)
    if revision.changes and not revision.sides.is_order_known:
        doubt = f"it is not known whether {lead.path} is newer than what this copy was made from"
        revision.warnings.append(f"{doubt}; if it is older, these changes undo later fixes")
    if revision.sides.is_upstream:
        # While a suggestion is open, the next run has to find it again.
        revision.synced_to = base.text if revision.suggestions else lead.text


def _carry(
    revision: SyncRevision, find_differences: Callable[[Easyconfig], Iterable[Difference]], accepted: set[str]
) -> list[Difference]:
    """Make the differences that fit or are accepted, and suggest the others. Return those that are not made.

    One change may make room for another, as a dependency does for its patch, so what is left gets another turn.
    """
    ignored_ids = revision.draft.original.ignored_ids
    differences = list(find_differences(revision.easyconfig))
    while True:
        judged = [(raw.change, difference) for raw in differences if (difference := revision.judge(raw))]
        wanted = [difference for _, difference in judged if difference.change.id not in ignored_ids]
        chosen = [one for one in wanted if one.edits and (not one.doubt or accepted & {"all", one.change.id})]
        failures = _make_by_halves(revision, chosen, accepted)
        made = {difference.change for difference in chosen} - failures.keys()
        left = [(raw, difference) for raw, difference in judged if difference.change not in made]
        if not made or not left:
            break
        open_changes = {raw for raw, _ in left}
        differences = [raw for raw in find_differences(revision.easyconfig) if raw.change in open_changes]
    for difference in (difference for difference in wanted if difference.change not in made):
        change, failure = difference.change, failures.get(difference.change)
        if change.id in accepted:
            raise EcgenError(f"--accept {change.id}: {failure or difference.doubt}", revision.destination.origin)
        revision.suggestions.append(revision.report(change, f"Not made: {failure}" if failure else difference.doubt))
    return [difference for _, difference in left]


def _make_by_halves(revision: SyncRevision, differences: Sequence[Difference], accepted: set[str]) -> dict[Change, str]:
    """Make the differences at once, or else by halves. Return why each that is left cannot be made."""
    if not differences:
        return {}
    first = differences[0].change
    try:
        revision.make(differences, is_accepted=len(differences) == 1 and bool(accepted & {"all", first.id}))
    except EcgenError as error:
        if half := len(differences) // 2:
            failures = _make_by_halves(revision, differences[:half], accepted)
            return failures | _make_by_halves(revision, differences[half:], accepted)
        return {first: error.message}
    revision.changes += dict.fromkeys(revision.report(difference.change) for difference in differences)
    return {}


def _warn_of_left_comments(revision: SyncRevision, left: Sequence[Difference]) -> None:
    """Name the lead's changes of comments that belong to nothing that this easyconfig has, or is offered."""
    base, lead = revision.sides.base, revision.sides.lead
    old, new, own = (comments_of(side.text) for side in (base, lead, revision.easyconfig))
    offered = {comment for difference in left for comment in difference.comments}
    files = {name for side in (base, lead) for part in sections_of(side).values() for name in checksums_by_file(part)}
    for verb, comments in (("added", new.keys() - old - own.keys()), ("removed", (old.keys() - new) & own.keys())):
        texts = {comment.decode(errors="replace").rstrip() for comment in comments} - offered
        if texts := {text for text in texts if text.strip("# ") not in files}:  # those only label a checksum
            quoted = listing(map(repr, sorted(texts)))
            revision.warnings.append(f"not carried: {revision.sides.label} has {verb} the comment {quoted}")


def _check_ids(accepted: set[str], revisions: Sequence[SyncRevision]) -> None:
    known = {change.id for revision in revisions for change in (*revision.changes, *revision.suggestions)}
    for unknown in sorted(accepted - known - {"all"}):
        raise EcgenError(f"--accept {unknown}: no change or suggestion has this id{did_you_mean(unknown, known)}")


class SyncRevision(Revision):
    """It is edited and read back in stages, since a change of a helper variable changes the values that read it."""

    sides: Sides

    @property
    def has_other_toolchain(self) -> bool:
        return self.draft.original.toolchain not in (self.sides.base.toolchain, self.sides.lead.toolchain)

    @property
    def has_other_version(self) -> bool:
        return self.draft.original.version not in (self.sides.base.version, self.sides.lead.version)

    def edited(self, old: Easyconfig) -> Easyconfig:
        return Easyconfig.parse(old.path, self.easyconfig.text)

    def has_dropped_patch(self, name: str) -> bool:
        return name in self.unlisted_patches

    def has_explained(self, code: str, file: str | None) -> bool:
        is_warned_of = code == checksum_missing.CODE and any(
            text.startswith(f"{file} has no") for text in self.warnings
        )
        return is_warned_of or super().has_explained(code, file)

    def make(self, differences: Sequence[Difference], is_accepted: bool) -> None:
        """Make all the differences and have the second reader prove the result, or refuse and make none."""
        old = new = self.easyconfig
        read = read_by(old.tree) | read_by(self.sides.lead.tree)
        # After a change of something that other values read, those have to be read anew.
        for _, stage in groupby(differences, key=lambda difference: read & {difference.edits[0].address[0]}):
            draft = Draft(new)
            for difference in stage:
                draft.apply_written(difference.edits, difference.containers, difference.emptied)
            new = rewrite(new, draft.edits)
        if edits := follow_files(old, new, self.sides.lead, takes_unknown=is_accepted).edits:
            new = rewrite(new, edits)
        self.draft.now = new
        try:
            refuse_losses(self, new)
        except EcgenError:
            self.draft.now = old
            raise

    # What does not fit

    def judge(self, difference: Difference) -> Difference | None:
        """Return the difference with what speaks against it in this easyconfig, or None if that has it already."""
        kind = difference.change.kind
        with suppress(NotDetermined):
            if kind in ("dependency", "build-dependency"):
                return self._judge_dependency(difference)
            if kind in ("patch", "changed-patch"):
                return self._judge_patch(difference)
        return difference

    def _judge_patch(self, difference: Difference) -> Difference | None:
        change = difference.change
        part, _, written = change.value.rpartition(":")
        owners = (section for section in sections_of(self.sides.lead).values() if section.name == part or not part)
        specs = (spec for owner in owners for spec in _patches_of(owner) if spec.name == owner.resolve(written))
        if (spec := next(specs, None)) is None:
            return difference
        if not part and change.reason == "Added" and spec.name in self.patch_names:
            return None  # under another spelling
        if not part and self.has_other_version and change.kind == "patch":
            edits = [_spell_out(edit, spec.name) for edit in difference.edits]
            difference = difference._replace(edits=edits)
        change = Change.of(change.kind, change.value.removesuffix(written) + spec.name, change.reason)
        places = (edit.address for edit in difference.edits if isinstance(edit, (Insert, Replace)))
        position = next((int(address[1]) for address in places if address[0] == "patches"), None)
        doubt = difference.doubt or next(self._find_patch_doubts(change, spec, position), "")
        return difference._replace(change=change, doubt=doubt)

    def _judge_dependency(self, difference: Difference) -> Difference:
        change, lead = difference.change, self.sides.lead
        name, parameter = change.value.partition("/")[0], str(difference.edits[0].address[0])
        new, was = (_find_dependency(side, name, parameter) for side in (lead, self.sides.base))
        if new is None or new.version is None or difference.doubt:
            return difference
        other_list = FOR_BUILDING if parameter == FOR_RUNNING else FOR_RUNNING
        own = _find_dependency(self.draft.original, name, other_list)
        if own and own.version and own != new == _find_dependency(self.sides.base, name, other_list):
            return _with_dependency(difference, own)  # it has only moved to the other list
        if new.needs_cuda and self._lacks_cuda and not was:
            return difference._replace(doubt="It is for CUDA, which this does not use")
        if not self.has_other_toolchain or new.toolchain or (was and was.version == new.version):
            return difference
        offers = Offers(self, name, new)
        if (offer := offers.of_version(new.version)) and offer.dependency == new:
            return difference
        doubt = f"Version {new.version} is for {lead.toolchain}; for {self.easyconfig.toolchain} the robot path has"
        offer = offers.best()
        if offer is None or was:
            return difference._replace(doubt=f"{doubt} {offer.file if offer else 'none'}")
        return _with_dependency(difference, offer.dependency)._replace(doubt=f"{doubt} {offer.file}")

    @property
    def _lacks_cuda(self) -> bool:
        return self.sides.base.target.has_cuda and not self.easyconfig.target.has_cuda

    def _find_patch_doubts(self, change: Change, spec: PatchSpec, position: int | None) -> Iterator[str]:
        lead = self.sides.lead
        content = self.sides.read_patch(spec)
        own_copy = content_of(self.destination.path.parent / spec.name)
        if content and own_copy not in (None, content) and not self._is_base_patch(spec.name, own_copy):
            yield "A file of that name with other content lies beside this easyconfig, and would be replaced"
        if ":" in change.value or spec.is_copied or change.kind == "changed-patch":
            return
        patch, subject_of = Patch.parse(content or b""), self.software.subject_of
        if self._lacks_cuda and is_about_cuda(lead.name, subject_of(spec.name), patch):
            yield "It is for CUDA, which this does not use"
        known = {spec.name for side in (self.sides.base, lead) for spec in side.patches}
        for other in self.patch_names:
            if other not in known and subject_of(other) == subject_of(spec.name):
                yield f"This file has {other}"
        if doubt := NamedVersions(self).find_doubt_against(spec.name, patch, lead):
            yield doubt
        for listed in set(self.easyconfig.patches) - set(self.draft.original.patches):
            self._bring_patch(listed)  # this one may build on it
        if position is not None and (misfit := self.find_misfit(spec.name, content, spec.level, position)):
            yield misfit

    def _is_base_patch(self, name: str, content: bytes | None) -> bool:
        entries = (checksums_by_file(section).get(name) for section in sections_of(self.sides.base).values())
        return any(entry and ChecksumEntry(entry).accepts(name, content or b"") for entry in entries)

    # Files

    def bring_files(self) -> None:
        """Have each patch written that is new or has a new checksum, unless EasyBuild finds it as it is."""
        old_sections = sections_of(self.draft.original)
        lead_sections = sections_of(self.sides.lead)
        for key, section in sections_of(self.easyconfig).items():
            old, new = checksums_by_file(old_sections.get(key)), checksums_by_file(section)
            changed = [name for name in new if name not in old or old[name] != new[name]]
            for spec in _patches_of(section):
                if spec.name in changed and not spec.is_url:
                    self._bring_patch(spec)
            for name in (name for name in changed if not new[name]):
                checksum = checksums_by_file(lead_sections.get(key)).get(name)
                checksum = checksum.get(name) if isinstance(checksum, dict) else checksum
                if section.json_checksums is not None and not section.checksums and isinstance(checksum, str):
                    self.draft.record_checksum(name, checksum)
                else:
                    self.warnings.append(f"{name} has no checksum; `ecgen check --fix` adds it once the file is there")
        untried = [change.value for change in self.changes if change.kind == "patch"]
        if untried and self.has_other_version and not self.workspace.sources.named:
            version = self.easyconfig.version
            self.warnings.append(f"not tried on version {version}: {listing(untried)}; --source would do that")

    @cached_property
    def unlisted_patches(self) -> list[str]:
        """The patches that it listed, and lists no more once all is carried."""
        old, new = (
            {spec.name for part in sections_of(side).values() for spec in _patches_of(part)}
            for side in (self.draft.original, self.easyconfig)
        )
        return sorted(name for name in old - new if "/" not in name)

    def _bring_patch(self, spec: PatchSpec) -> None:
        content, present = self.sides.read_patch(spec), self.finder.read(spec)
        if content is None or spec.location or os.path.basename(spec.name) != spec.name:
            if present is None:
                self.missing_patches[spec.name] = None
        elif present != content:
            self.finder.planned[spec.name] = content
            path = self.destination.path.with_name(spec.name)
            if path.exists() and not (self._is_base_patch(spec.name, content_of(path)) or is_committed(path)):
                raise EcgenError("exists with other content, and is never overwritten unless git has it", path)
            if path.exists():
                self.renewed_patches.append(spec.name)

    def report(self, change: Change, doubt: str = "") -> Change:
        """Return the change with the file that it comes from, and the doubt about it."""
        reason = f"{change.reason} in {self.sides.label}" + (f". {doubt}" if doubt else "")
        return replace(change, reason=reason)


def _with_dependency(difference: Difference, dependency: Dependency) -> Difference:
    entry, change = dependency_entry(dependency), difference.change
    edits = [
        edit._replace(value=entry, code="") if isinstance(edit, (Insert, Replace)) else edit
        for edit in difference.edits
    ]
    return difference._replace(
        change=Change.of(change.kind, f"{dependency.name}/{dependency.version}", change.reason), edits=edits
    )


def _spell_out(edit: Edit, name: str) -> Edit:
    """Return the edit with the lead's name of a patch, where templates would give another here."""
    if not isinstance(edit, (Insert, Replace)):
        return edit
    if isinstance(edit.value, dict):
        return edit._replace(value=edit.value | {"name": name}, code="")
    return edit._replace(value=(name, *edit.value[1:]) if isinstance(edit.value, (tuple, list)) else name, code="")


def _find_dependency(easyconfig: Easyconfig, name: str, parameter: str) -> Dependency | None:
    return next((entry for entry in easyconfig.dependencies(parameter) if entry.name == name), None)


def _patches_of(section: Easyconfig) -> list[PatchSpec]:
    return section.all_patches if checksums_by_file(section) else []
