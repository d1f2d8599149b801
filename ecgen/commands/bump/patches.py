"""Gives each patch its verdict on the new source, in order, and keeps, ports or drops it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from ecgen.commands.bump.revision import BumpRevision
from ecgen.commands.bump.sources import Release
from ecgen.decide.known import known_fixes
from ecgen.decide.proposal import Reasons, labels_in, observed_fixes
from ecgen.easyconfig.conflicts import conflict_comment
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.files import sha256
from ecgen.fixes.base import Fix
from ecgen.fixes.patch import KnownPatch
from ecgen.kb.conditions import holds, version_holds
from ecgen.patches.apply import FileState, PatchedSource, PatchResult
from ecgen.patches.diff import Patch, encode, with_diff
from ecgen.patches.port import Judgement, Porter
from ecgen.publish.message import display_path
from ecgen.results import CarriedPatch, Change, PatchVerdict
from ecgen.software.base import Software
from ecgen.target import Host
from ecgen.text import listing, shell_command, slug
from ecgen.workspace.series import apply_series, attempt, read_series
from ecgen.workspace.siblings import observe


class PatchCarrier:
    """Carries the patches of one release. Then `source` is the new source with those that remain."""

    def __init__(self, revision: BumpRevision, release: Release) -> None:
        self._revision = revision
        self._release = release
        self._files = {spec.name: patch for spec, patch in read_series(release.new, revision.finder)}
        self.source = PatchedSource(release.source) if release.source else None
        self.old_source: PatchedSource | None = None
        self._old_results: dict[str, PatchResult] = {}
        if release.source and release.old_source:
            self.old_source, self._old_results = apply_series(release.old, revision.finder, release.old_source)
        self._porter = Porter(self.source, release.old.version, release.new.version) if self.source else None

    def carry(self, ended: Mapping[str, str]) -> list[CarriedPatch]:
        """Return the verdict of each patch. `ended` are those that the knowledge rules out, with why."""
        new, verdicts = self._release.new, []
        for spec in new.patches:
            cause = ended.get(spec.name)
            verdict = None if cause else self._take_known_port(spec.name)
            verdict = verdict or self._judge(spec, cause)
            if verdict.verdict in (PatchVerdict.UPSTREAM, PatchVerdict.GONE):
                self._revision.draft.remove_patch(spec.name)
            elif verdict.verdict is PatchVerdict.CONFLICT:
                self._revision.draft.remove_patch(spec.name, leaves=conflict_comment(spec.name))
                self._revision.excused_files.append(spec.name)
                verdict = replace(verdict, command=_mend_command(spec, self._revision, self._release))
            verdicts.append(verdict)
        later = (spec.name for spec in new.all_patches[len(new.patches) :])
        return verdicts + [_unverified(name, "it is not applied with the others") for name in later]

    def _judge(self, spec: PatchSpec, ended: str | None) -> CarriedPatch:
        name = spec.name
        if self.source is None or self._porter is None or name not in self._files:
            if ended:
                return CarriedPatch(name, PatchVerdict.GONE, detail=ended)
            if self.source is None:
                return _unverified(name, "no source")
            return _unverified(name, "it is copied, not applied" if spec.is_copied else "its file was not found")
        result = self.source.at_intended_level(attempt(self.source, self._files[name], spec, self._release.new))
        if excuse := self._explain_absent_file(spec, result):
            return _unverified(name, excuse)
        judgement = self._porter.judge(name, result, self._old_results.get(name))
        if ended and judgement.verdict is not PatchVerdict.UPSTREAM:
            return CarriedPatch(name, PatchVerdict.GONE, detail=ended)
        if judgement.verdict in (PatchVerdict.KEPT, PatchVerdict.UNVERIFIED):
            self.source.keep(result)
        if judgement.verdict is PatchVerdict.PORTED:
            return self._port(spec, judgement, self.source)
        return CarriedPatch(name, judgement.verdict, None, judgement.detail, judgement.excerpt)

    def _explain_absent_file(self, spec: PatchSpec, result: PatchResult) -> str | None:
        """Return why a file that this source lacks may be there in the build. Such a patch must not be dropped."""
        absent = [file.path for file in result.files if file.state is FileState.ABSENT] if result.problem else []
        old, new = self._old_results.get(spec.name), self._release.new
        if absent and self._release.is_sdist_for_an_archive:
            return f"{absent[0]} is not in PyPI's file, but may be in the one that eb fetches"
        if not absent or (old and not old.problem):
            return None
        copied = {posixpath.basename(patch.name) for patch in new.patches if patch.is_copied}
        if posixpath.basename(absent[0]) in copied:
            return f"it changes {absent[0]}, which is copied into the source"
        if self._revision.software.has_knowledge:
            return None
        if old and any(file.state is FileState.ABSENT and file.path == absent[0] for file in old.files):
            return f"{absent[0]} is in neither source, so the build gets it from elsewhere"
        if len(new.sources) > 1 or new.source_specs[0].is_from_git:
            return f"{absent[0]} is not in this source, but may be in another or in a submodule"
        return None

    def _port(self, spec: PatchSpec, judgement: Judgement, source: PatchedSource) -> CarriedPatch:
        revision, new = self._revision, self._release.new
        note = f"Ported to {new.name} {new.version} by ecgen, from {spec.name}"
        ported = with_diff(self._files[spec.name], judgement.diff, note)
        meant = source.attempt(Patch.parse(encode(judgement.diff)), level=1).changed
        # Now with its description, and with the level left to eb if that guesses it.
        for level in (None, 1):
            proof = attempt(source, Patch.parse(ported), PatchSpec(spec.name, level), new)
            if not proof.problem and not proof.doubt and proof.changed == meant:
                source.keep(proof)
                subject = Software(new.whole_file.name).subject_of(revision.software.subject_of(_stem(spec.name)))
                name = revision.free_name([subject, f"{subject}-ported"], ported)
                return self._replace(spec.name, PatchSpec(name, level), ported, judgement.detail)
        cause = proof.problem or proof.doubt or "eb would apply it to other files"
        return CarriedPatch(spec.name, PatchVerdict.CONFLICT, detail=f"its port does not apply: {cause}")

    def _take_known_port(self, name: str) -> CarriedPatch | None:
        """Take the port that an easyconfig of the new version has, since that one has been through a build."""
        revision = self._revision
        if revision.siblings.with_patch(name) or not revision.software.has_knowledge:
            return None
        subject_of = revision.software.subject_of
        for sibling in revision.siblings.all:
            for port, checksum in sibling.patches.items():
                if subject_of(port) != subject_of(name) or port in revision.patch_names or port in sibling.patch_levels:
                    continue
                content = KnownPatch(port, checksum).content(revision)
                if content and not (self.source and self.source.apply(Patch.parse(content)).problem):
                    return self._replace(name, PatchSpec(port), content, f"as in {sibling.evidence}")
        return None

    def _replace(self, name: str, port: PatchSpec, content: bytes, detail: str) -> CarriedPatch:
        self._revision.place_file(port.name, content)
        self._revision.draft.swap_patch(name, port.name, sha256(content), port.level)
        return CarriedPatch(name, PatchVerdict.PORTED, port.name, detail)


def _unverified(name: str, cause: str) -> CarriedPatch:
    return CarriedPatch(name, PatchVerdict.UNVERIFIED, detail=cause)


def _stem(name: str) -> str:
    """Return the name without its folder and packing, since a port is a plain file beside the easyconfig."""
    name = posixpath.basename(name)
    for ending in (".gz", ".bz2", ".xz", ".diff"):
        name = name.removesuffix(ending)
    return name


def _mend_command(spec: PatchSpec, revision: BumpRevision, release: Release) -> str:
    """Return the command that opens a patch for mending. The patch goes by its path unless its name is enough."""
    path = next(revision.finder.copies(spec))
    locator = revision.workspace.locator
    is_in_reach = path.parent == revision.destination.path.parent or locator.is_installed(path)
    folder = slug(f"mend-{revision.software.subject_of(path.name)}")[:60]
    words = ["ecgen", "patch", "open", display_path(revision.destination.path), folder]
    words += ["--patch", path.name if is_in_reach else display_path(path)]
    if release.new is not release.new.whole_file:
        namesakes = [part for part in release.new.whole_file.parts if part.name == release.new.name]
        words += ["--extension", release.new.name + (f"/{release.new.version}" if len(namesakes) > 1 else "")]
    for option, source in (("--source", release.source), ("--old-source", release.old_source)):
        if source:
            words += [option, display_path(source.path)]
    if locator.given is not None:
        words += ["--robot-paths", locator.given]
    return shell_command(words)


def drop_ended_fixes(revision: BumpRevision, old: Easyconfig) -> dict[str, str]:
    """Drop the fixes whose entries end before the new version. Patches are only returned, each with why."""
    knowledge, new = revision.workspace.knowledge, revision.easyconfig
    before, after = Reasons(knowledge, old.target), Reasons(knowledge, new.target)
    shipped = labels_in(revision.siblings.all)
    patches = {}
    for label, fix in observed_fixes(observe(new)).items():
        entry = before.entry_for(fix)
        if entry is None or after.entry_for(fix) or label in shipped:
            continue
        if version_holds(entry.when, old.version) and version_holds(entry.when, new.version) is False:
            cause = f"{entry.id} ends before {new.version}"
            if label.value in revision.patch_names:
                patches[label.value] = cause
            else:
                _drop_fix(revision, fix, cause)
    return patches


def drop_cuda_fixes(revision: BumpRevision) -> None:
    """Drop the fixes that only the builds with CUDA have, or that an entry keeps for those."""
    siblings, target = revision.siblings.all, revision.easyconfig.target
    reasons = Reasons(revision.workspace.knowledge, target)
    with_cuda = labels_in(sibling for sibling in siblings if sibling.target.has_cuda)
    without = labels_in(sibling for sibling in siblings if not sibling.target.has_cuda)
    due = {proposal.label for proposal in known_fixes(revision, ()) if proposal.is_sure}  # they would come back
    for label, fix in observed_fixes(observe(revision.easyconfig)).items():
        if label in due:
            continue
        entry = reasons.entry_for(fix)
        is_ruled_out = entry and entry.when.cuda and holds(entry.when, target, Host()) is False
        if label not in without and (is_ruled_out or (without and label in with_cuda)):
            _drop_fix(revision, fix, "Only the builds with CUDA have it")


def _drop_fix(revision: BumpRevision, fix: Fix, cause: str) -> None:
    label = fix.label
    if fix.remove(revision):
        revision.changes.append(Change.of(f"dropped-{label.kind}", label.value, cause, arch=label.arch))
    else:
        revision.warnings.append(f"{label.value} is no longer needed: {cause}")


def follow_suites(revision: BumpRevision, source: PatchedSource | None, old_source: PatchedSource | None) -> None:
    """Rename or drop the exclusions that the new runner does not know, since one would stop all the tests."""
    excluded = [(arch, name) for arch, names in revision.easyconfig.exclusions.items() for name in names]
    if not excluded:
        return
    tests = revision.software.tests(source) if source else None
    if tests is None or tests.suite_names() is None:
        doubt = "the names in excluded_tests are unverified, and one that is gone stops the tests"
        revision.warnings.append(f"{doubt}; --source checks them")
        return
    for arch, name in excluded:
        renamed = {word: tests.renamed(word, old_source) for word in name.split()}
        if all(was == now for was, now in renamed.items()):
            continue
        kept = [
            now for now in renamed.values() if now and (now in renamed or not revision.easyconfig.excludes(now, arch))
        ]
        revision.draft.replace_exclusion(arch, name, kept)
        for was, now in renamed.items():
            if now is None:
                reason = f"{revision.software.runner} no longer knows it"
                revision.changes.append(Change.of("dropped-exclusion", was, reason, arch=arch))
            elif now != was:
                revision.changes.append(Change.of("renamed-exclusion", now, f"Was {was}", arch=arch))


def describe_needless_patches(revision: BumpRevision) -> Iterator[str]:
    """Yield a warning for the conflicts, and for the untried patches, that upstream has given up in the new version."""
    released, subject_of = revision.siblings.released, revision.software.subject_of
    if not released:
        return
    subjects = {subject_of(name) for sibling in released for name in sibling.patches}
    given_up = [patch for patch in revision.carried_patches if subject_of(patch.name) not in subjects]
    for verdict, kind in ((PatchVerdict.CONFLICT, "in conflict"), (PatchVerdict.UNVERIFIED, "unverified")):
        if names := [patch.name for patch in given_up if patch.verdict is verdict]:
            yield f"{kind}, and upstream builds {revision.easyconfig.version} without: {listing(names, 10)}"


def question_patches(revision: BumpRevision, old: Easyconfig) -> Iterator[str]:
    """Yield a warning for each patch that still applies, but was made for another version of a dependency."""
    new = revision.easyconfig
    before, after = _dependency_versions(old), _dependency_versions(new)
    changed = {name: was for name, was in before.items() if after.get(name, was) != was}
    if not changed:
        return
    carried = {patch.new_name or patch.name for patch in revision.carried_patches}
    for section in (new, *new.parts):
        for spec in (spec for spec in section.patches if spec.name in carried and not spec.is_copied):
            description = Patch.parse(revision.finder.read(spec) or b"").description[:2000]
            for name, was in changed.items():
                outgrown = name != section.name and _find_outgrown_version(
                    name, was, after[name], spec.name, description
                )
                if outgrown and not _is_released_with(revision, spec.name):
                    yield f"{spec.name} is for {name} {outgrown}, and this has {after[name]}; is it still right?"


def _dependency_versions(easyconfig: Easyconfig) -> dict[str, str]:
    versions = {entry.name: easyconfig.resolve(entry.version) for entry in easyconfig.all_dependencies if entry.version}
    return versions | ({"GCC": easyconfig.toolchain.gcc} if easyconfig.toolchain.gcc else {})


def _is_released_with(revision: BumpRevision, patch: str) -> bool:
    released = revision.siblings.upstream
    return released is not None and patch in released.patches


def _find_outgrown_version(name: str, was: str, now: str, file: str, description: str) -> str | None:
    """Return the version that the patch names, if that fitted the old dependency and does not fit the new.

    "3.12+" or "since 3.12" is for the later ones too.
    """
    mention = rf"(?<![a-z0-9]){re.escape(name)}[-_ /]?v?([0-9]+(?:\.[0-9]+)*)"
    named = re.findall(mention, f"{file} {description}", re.I)
    onwards = re.findall(rf"{mention}(?:\+| (?:and|or) (?:up|above|later|newer|higher))", description, re.I)
    onwards += re.findall(rf"(?:since|as of|starting (?:with|from)) {mention}", description, re.I)
    return next(
        (version for version in named if version not in onwards and _fits(version, was) and not _fits(version, now)),
        None,
    )


def _fits(named: str, version: str) -> bool:
    return f"{version}.".startswith(f"{named}.")
