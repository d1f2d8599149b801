"""The fixes that `--apply` puts into a running build, and the easyconfig that EasyBuild then archives."""

from __future__ import annotations

import copy
import posixpath
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ecgen.commands.hook import Answer, Build
from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Proposal
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.easyconfig.rewrite import rewrite
from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.patches.apply import PatchResult
from ecgen.patches.diff import Patch, strip
from ecgen.redaction import redact
from ecgen.text import MAX_COLUMNS, listing, wrap
from ecgen.workspace.revision import Destination, Revision
from ecgen.workspace.series import apply_series

# eb has acted on these by the time that the source is unpacked.
_TOO_LATE = {
    *("dependencies", "builddependencies", "hiddendependencies", "osdependencies", "toolchain", "toolchainopts"),
    *("name", "version", "versionprefix", "versionsuffix", "easyblock", "moduleclass", "buildininstalldir"),
    *("sources", "source_urls", "exts_list", "postinstallpatches", "tests", "parallel", "maxparallel", "use_pip"),
}
_PATCH_LISTS = ("patches", "checksums")  # eb gets the files themselves
_PATCH_KEYS = ("name", "level", "sourcepath", "copy", "opts")


class Amendment:
    """Takes in one fix after another, and none that could fail a build which would have passed."""

    def __init__(self, build: Build, written: Easyconfig) -> None:
        self._build = build
        self._policy = Policy(archs=[build.arch])
        workspace, destination = build.workspace(), Destination(written.path, written.path, written.text)
        self._as_written = Revision(workspace, destination, written)
        fetched = [patch for patch in build.patches if not patch.get("postinstall")]
        contents = {patch["name"]: read_bytes(Path(patch["path"]), MAX_PATCH_BYTES) for patch in fetched}
        built = build.as_built(written)
        self._before = built.with_values(built.values | _patch_lists(built, fetched, contents))
        self.revision = Revision(workspace, destination, self._before)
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
                self._verify_change(draft.now, revision.easyconfig)
                self._applied.append(proposal)
                self._notes.append(f"applied {_name_fix(proposal)}")
        except EcgenError as obstacle:
            revision.draft = draft
            del revision.changes[count:]
            revision.warnings.clear()
            self._notes.append(f"warning: left out {_name_fix(proposal)}: {obstacle.message}")
        self._notes += [f"warning: {warning}" for warning in revision.warnings]
        revision.warnings.clear()

    def answer(self) -> Answer:
        after = self.revision.easyconfig
        parameters = {name: self._build.defaults[name] for name in _changed_parameters(self._before, after)}
        parameters |= {name: ascii(after.values[name]) for name in parameters if name in after.values}
        doubted = [f"warning: left out {change}: {change.reason}" for change in self.revision.suggestions]
        notes = [*self._notes, *doubted] or ["no sure fix is missing for this machine"]
        if not self._applied:
            return Answer(notes)
        folder = Path(tempfile.mkdtemp(prefix="ecgen-", dir=self._build.tmpdir))
        patches = [self._write_patch(spec, folder) for spec in self._patches]
        text, comment = self._edit_for_archive(patches)
        archived = folder / self._before.path.name
        archived.write_bytes(text + comment.encode())
        shutil.copymode(self._before.path, archived)  # eb passes the mode on
        return Answer(notes, parameters=parameters, patches=patches, archived=str(archived), comment=comment)

    def _verify_change(self, before: Easyconfig, after: Easyconfig) -> None:
        """Raise what keeps a change from this build."""
        for name in _changed_parameters(before, after):
            if name in _TOO_LATE:
                raise EcgenError(f"a hook comes too late to change {name}; `ecgen update` edits the easyconfig")
            if name not in self._build.parameters:
                raise EcgenError(f"this EasyBuild has no parameter {name}")
        if any(patch not in after.patches for patch in before.patches):
            raise EcgenError("it takes out a patch; `ecgen update` edits the easyconfig")
        if excluded := _excluded_suites(after) - _excluded_suites(before):
            if not after.test_command.uses_exclusions:
                raise EcgenError("runtest lacks %(excluded_tests)s")
            suites = self.revision.software.suite_names(self._source) or set()
            if excluded - suites:
                raise EcgenError(f"this source shows no suite {listing(sorted(excluded - suites))}")
        for patch in after.patches:
            if patch not in before.patches:
                self._apply_patch_last(patch)

    def _apply_patch_last(self, spec: PatchSpec) -> None:
        """Try a patch after all others, so that it can keep none of them from applying."""
        content = self.revision.finder.read(spec.name)
        if content is None:
            raise EcgenError("its file is not on the robot path")
        result = self._source.attempt(Patch.parse(content), spec.level)
        if result.problem or result.unverified or not result.files:
            problem = result.problem or f"the source lacks {listing(result.unverified, 1) or 'what it changes'}"
            raise EcgenError(f"it does not apply: {problem}")
        self._source.keep(result)
        self._patches.append(spec._replace(level=_find_patch_level(result)))

    def _edit_for_archive(self, patches: list[dict[str, Any]]) -> tuple[bytes, str]:
        """Return the easyconfig with the fixes in it, and a comment for its end that names them."""
        draft = self._as_written.draft
        remarks = ["This build got these fixes from `ecgen hook --apply`:"]
        remarks += [f"- {_name_fix(proposal)}" for proposal in self._applied]
        try:
            for proposal in self._applied:
                if proposal.label.kind != "patch":
                    proposal.fix.apply(self._as_written, proposal.change)
            for patch in patches:  # they go last, as they did in the build
                draft.add_patch(patch["name"], patch["checksum"], len(draft.now.patches), patch["level"])
            text = rewrite(draft.original, draft.edits).text
        except EcgenError as error:
            text = draft.original.text
            remarks.append(f"They are not written in above: {error.message}")
        lines = [line for remark in remarks for line in wrap(redact(remark), MAX_COLUMNS - 2)]
        comment = "\n" + "".join(f"# {line}\n" for line in lines)
        return text, comment.encode("ascii", "backslashreplace").decode()  # eb reads it in the job's locale

    def _write_patch(self, spec: PatchSpec, folder: Path) -> dict[str, Any]:
        """Write a patch to the folder, and describe it as eb does one that it has fetched."""
        content = self.revision.finder.read(spec.name) or b""
        (folder / spec.name).write_bytes(content)
        fetched = {"path": str(folder / spec.name), "checksum": sha256(content), "postinstall": False}
        return {"name": spec.name, "level": spec.level, **fetched}


def _patch_lists(built: Easyconfig, fetched: list[dict[str, Any]], contents: dict[str, bytes]) -> dict[str, Any]:
    """Return `patches` and `checksums` for what eb is about to apply, however it came into the build."""
    patches = [{key: patch[key] for key in _PATCH_KEYS if key in patch} for patch in fetched]
    hashes = [sha256(contents[patch["name"]]) for patch in fetched]
    checksums = [None] * len(built.sources) + hashes + [None] * len(built.post_install_patches)
    return {"patches": patches, "checksums": checksums}


def _changed_parameters(before: Easyconfig, after: Easyconfig) -> list[str]:
    names = [name for name in before.values | after.values if name not in _PATCH_LISTS]
    return [name for name in names if before.values.get(name) != after.values.get(name)]


def _excluded_suites(easyconfig: Easyconfig) -> set[str]:
    return {suite for suites in easyconfig.exclusions.values() for suite in suites}


def _find_patch_level(result: PatchResult) -> int | None:
    """Return the level at which a patch applied, so that eb does not guess another."""
    file = result.files[0]
    levels = range(file.diff.path.count("/") + 1)
    return next((level for level in levels if posixpath.normpath(strip(file.diff.path, level)) == file.path), None)


def _name_fix(proposal: Proposal) -> str:
    return f"{proposal.change} ({proposal.entry})" if proposal.entry else str(proposal.change)
