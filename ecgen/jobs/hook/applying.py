"""`--apply`: the sure fixes for this machine, as new values and files for a build whose source is unpacked."""

from __future__ import annotations

import copy
import os
import posixpath
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ecgen.decide.known import known_fixes
from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.compare import this_machine
from ecgen.easyconfig.locate import MAX_PATCH_BYTES
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.jobs.hook.archive import edit_for_archive, name_fix
from ecgen.jobs.hook.protocol import Answer, Build
from ecgen.patches.applying import PatchResult
from ecgen.patches.patch import Patch, strip
from ecgen.software import software_of
from ecgen.text import listing
from ecgen.workspace.revision import Place, Revision
from ecgen.workspace.series import apply_series

# eb has acted on these by the time that the source is unpacked.
_TOO_LATE = {
    *("dependencies", "builddependencies", "hiddendependencies", "osdependencies", "toolchain", "toolchainopts"),
    *("name", "version", "versionprefix", "versionsuffix", "easyblock", "moduleclass", "buildininstalldir"),
    *("sources", "source_urls", "exts_list", "postinstallpatches", "tests", "parallel", "maxparallel", "use_pip"),
}
_PATCH_LISTS = ("patches", "checksums")  # eb gets the files themselves
_PATCH_KEYS = ("name", "level", "sourcepath", "copy", "opts")


def sure_fixes(build: Build) -> Answer:
    written = build.as_written()
    # A package that is only unpacked and copied has no use for upstream's fixes, but the site may have a patch for it.
    is_compiled = software_of(written).has_knowledge
    is_unpacked = not written.is_bundle and build.source and os.path.isdir(build.source)
    site_entries = build.workspace().knowledge.site_entries
    if not (is_compiled or (is_unpacked and site_entries)):
        return Answer()
    amendment = _Amendment(build, written)
    host = this_machine()._replace(arch=build.arch)
    for proposal in known_fixes(amendment.revision, [build.arch], host):
        if is_compiled or (proposal.entry in site_entries and proposal.label.kind == "patch"):
            amendment.consider(proposal)
    return amendment.answer()


class _Amendment:
    """Takes in one fix after another, and none that could fail a build which would have passed."""

    def __init__(self, build: Build, written: Easyconfig) -> None:
        self._build = build
        self._policy = Policy(archs=[build.arch])
        workspace, place = build.workspace(), Place(written.path, written.path, written.text)
        self._as_written = Revision(workspace, place, written)
        fetched = [patch for patch in build.patches if not patch.get("postinstall")]
        contents = {patch["name"]: read_bytes(Path(patch["path"]), MAX_PATCH_BYTES) for patch in fetched}
        built = build.as_built(written)
        self._before = built.with_values(built.values | _patch_lists(built, fetched, contents))
        self.revision = Revision(workspace, place, self._before)
        self.revision.finder.planned |= contents
        source = workspace.sources.open(self._before, self.revision.finder)
        if source is None:
            raise EcgenError("has no source to try fixes on", written.path)
        self._source = apply_series(self._before, self.revision.finder, source).source
        self._patches: list[PatchSpec] = []
        self._applied: list[Proposal] = []
        self._notes: list[str] = []

    def consider(self, proposal: Proposal) -> None:
        # If the file has it and the build does not, the site's hooks have taken it out.
        if not proposal.is_sure or proposal.fix.is_in(self._as_written):
            return
        revision = self.revision
        draft, count = copy.copy(revision.draft), len(revision.changes)
        draft.edits = list(draft.edits)
        try:
            self._policy.follow([proposal], revision)
            if len(revision.changes) > count:
                self._verify(draft.now, revision.easyconfig)
                self._applied.append(proposal)
                self._notes.append(f"applied {name_fix(proposal)}")
        except EcgenError as obstacle:
            revision.draft = draft
            del revision.changes[count:]
            revision.warnings.clear()
            self._notes.append(f"warning: left out {name_fix(proposal)}: {obstacle.message}")
        self._notes += [f"warning: {warning}" for warning in revision.warnings]
        revision.warnings.clear()

    def _verify(self, before: Easyconfig, after: Easyconfig) -> None:
        """Raises what keeps a change from this build."""
        for name in _changed(before, after):
            if name in _TOO_LATE:
                raise EcgenError(f"a hook comes too late to change {name}; `ecgen update` edits the easyconfig")
            if name not in self._build.parameters:
                raise EcgenError(f"this EasyBuild has no parameter {name}")
        if any(patch not in after.patches for patch in before.patches):
            raise EcgenError("it takes out a patch; `ecgen update` edits the easyconfig")
        if excluded := _excluded(after) - _excluded(before):
            if not after.test_command.uses_exclusions:
                raise EcgenError("runtest lacks %(excluded_tests)s")
            suites = self.revision.software.tests(self._source, after.version).suite_names() or set()
            if excluded - suites:
                raise EcgenError(f"this source shows no suite {listing(sorted(excluded - suites))}")
        for patch in after.patches:
            if patch not in before.patches:
                self._put_on_top(patch)

    def _put_on_top(self, spec: PatchSpec) -> None:
        """After all others, so that it can keep none of them from applying."""
        content = self.revision.finder.read(spec.name)
        if content is None:
            raise EcgenError("its file is not on the robot path")
        trial = self._source.attempt(Patch.parse(content), spec.level)
        if trial.problem or trial.unverified or not trial.files:
            problem = trial.problem or f"the source lacks {listing(trial.unverified, 1) or 'what it changes'}"
            raise EcgenError(f"it does not apply: {problem}")
        self._source.keep(trial)
        self._patches.append(spec._replace(level=_level(trial)))

    def answer(self) -> Answer:
        after = self.revision.easyconfig
        parameters = {name: self._build.defaults[name] for name in _changed(self._before, after)}
        parameters |= {name: ascii(after.values[name]) for name in parameters if name in after.values}
        doubted = [f"warning: left out {change}: {change.reason}" for change in self.revision.suggestions]
        notes = [*self._notes, *doubted] or ["no sure fix is missing for this machine"]
        if not self._applied:
            return Answer(notes)
        folder = Path(tempfile.mkdtemp(prefix="ecgen-", dir=self._build.tmpdir))
        patches = [self._hand_over(spec, folder) for spec in self._patches]
        checksums = [patch["checksum"] for patch in patches]
        text, comment = edit_for_archive(self._as_written, self._applied, list(zip(self._patches, checksums)))
        archived = folder / self._before.path.name
        archived.write_bytes(text + comment.encode())
        shutil.copymode(self._before.path, archived)  # eb passes the mode on
        return Answer(notes, parameters=parameters, patches=patches, archived=str(archived), comment=comment)

    def _hand_over(self, spec: PatchSpec, folder: Path) -> dict[str, Any]:
        """In the form in which eb keeps a patch that it has fetched."""
        content = self.revision.finder.read(spec.name) or b""
        (folder / spec.name).write_bytes(content)
        fetched = {"path": str(folder / spec.name), "checksum": sha256(content), "postinstall": False}
        return {"name": spec.name, "level": spec.level, **fetched}


def _patch_lists(built: Easyconfig, fetched: list[dict[str, Any]], contents: dict[str, bytes]) -> dict[str, Any]:
    """The patches that eb is about to apply, however they came into the build."""
    patches = [{key: patch[key] for key in _PATCH_KEYS if key in patch} for patch in fetched]
    hashes = [sha256(contents[patch["name"]]) for patch in fetched]
    checksums = [None] * len(built.sources) + hashes + [None] * len(built.post_install_patches)
    return {"patches": patches, "checksums": checksums}


def _changed(before: Easyconfig, after: Easyconfig) -> list[str]:
    names = [name for name in before.values | after.values if name not in _PATCH_LISTS]
    return [name for name in names if before.values.get(name) != after.values.get(name)]


def _excluded(easyconfig: Easyconfig) -> set[str]:
    return {suite for suites in easyconfig.exclusions.values() for suite in suites}


def _level(trial: PatchResult) -> int | None:
    """The level at which it was tried, so that eb does not guess another."""
    file = trial.files[0]
    levels = range(file.diff.path.count("/") + 1)
    return next((level for level in levels if posixpath.normpath(strip(file.diff.path, level)) == file.path), None)
