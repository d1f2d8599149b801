"""Puts patches onto the files of a working tree."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ecgen import progress
from ecgen.easyconfig.model import PatchSpec
from ecgen.errors import EcgenError
from ecgen.jobs.patch.markers import conflicts_in
from ecgen.patches import gnu_patch, output
from ecgen.patches.applying import PatchedSource, PatchResult
from ecgen.patches.patch import NO_FILE, Patch, encode
from ecgen.patches.porting import Porter
from ecgen.patches.porting.marking import with_markers
from ecgen.patches.prose import ignored_change
from ecgen.patches.source import Source, is_gits, is_inside, stays_inside
from ecgen.publish.working_tree import WorkingTree
from ecgen.results import PatchVerdict
from ecgen.text import listing
from ecgen.workspace.revision import Revision
from ecgen.workspace.series import attempt, read_patch


class Uncommitted(NamedTuple):
    """What `Opened` has to know of the patch that is open."""

    unseen: dict[str, bytes]
    touched: tuple[str, ...]
    marked: tuple[str, ...]


class Laying:
    """Each patch is tried on copies first. What is not done is told in the warnings of the revision."""

    def __init__(self, tree: WorkingTree, source: Source, revision: Revision) -> None:
        self._tree = tree
        self._source = PatchedSource(source)  # nothing is kept in it, so it always shows the folder
        self._revision = revision
        self._warnings = revision.warnings

    def commit_each(self, series: Sequence[PatchSpec]) -> list[str]:
        """Apply those of the earlier patches that fit. Returns their names."""
        applied, partial = [], []
        with progress.display.get().counting("Applying patches", len(series)) as advance:
            for spec in series:
                if trial := self._fitting(spec):
                    self._lay(trial)
                    self._tree.commit_files(spec.name, self._touched(trial))
                    applied.append(spec.name)
                    partial += [spec.name] if trial.unverified else []
                advance()
        if partial:
            self._warnings.append(f"applied without the files that this source lacks: {listing(partial, 1)}")
        return applied

    def _fitting(self, spec: PatchSpec) -> PatchResult | None:
        content = self._revision.finder.read(spec)
        if spec.is_copied or content is None:
            cause = "it is a file that eb copies" if spec.is_copied else "its file was not found"
            self._warnings.append(f"{spec.name} is left out: {cause}")
            return None
        trial = self._attempt(spec, read_patch(spec.name, content))
        if problem := trial.problem or trial.doubt:
            self._warnings.append(f"{spec.name} is left out, as it does not apply: {problem}")
            return None
        return trial

    def leave_uncommitted(self, spec: PatchSpec, patch: Patch, old: PatchResult | None) -> Uncommitted:
        trial = self._attempt(spec, patch)
        if trial.doubt:
            raise self._refusal(spec.name, trial.doubt)
        if line := ignored_change(patch):
            self._warnings.append(f"patch ignores `{line[:60]}` in {spec.name}, as the @@ line above does not count it")
        if spec in self._revision.easyconfig.patches and not trial.problem:
            self._lay(trial)  # as in the build
            touched = self._touched(trial)
        else:
            touched = self._fit(spec.name, trial, old)
        self._tree.announce(touched)
        unseen = self._unseen(trial)
        if unseen:
            self._warnings.append(f"the source lacks {listing(unseen)}; that part of the patch stays as it is")
        marked = tuple(sorted({conflict.path for conflict in conflicts_in(self._tree.root, touched)}))
        return Uncommitted(unseen, tuple(sorted(touched)), marked)

    def _unseen(self, trial: PatchResult) -> dict[str, bytes]:
        lacking = {path for path in trial.unverified if not self._source.is_file(path)}
        unseen = {path: encode(diff.text) for diff, path in zip(trial.patch.files, trial.paths) if path in lacking}
        if lacking and (len(unseen) != sum(path in lacking for path in trial.paths) or not trial.patch.is_plain):
            cause = f"the source lacks {listing(sorted(lacking))}, so that part of the patch would be lost"
            raise EcgenError(f"{cause}; name a whole source", self._revision.place.origin)
        return unseen

    def _fit(self, name: str, trial: PatchResult, old: PatchResult | None) -> set[str]:
        """Apply as much as has a sure place. Returns the files that may have changed."""
        porter = Porter(self._source)
        judgement = porter.judge(name, trial, old)
        if judgement.verdict in (PatchVerdict.UPSTREAM, PatchVerdict.GONE):
            self._warnings.append(f"{name} has nothing left to do: {judgement.detail}")
            return set()
        if judgement.verdict is PatchVerdict.CONFLICT:
            return self._mark(name, trial, old, porter)
        if judgement.verdict is PatchVerdict.PORTED:
            self._warnings.append("; ".join(filter(None, [f"{name} is ported, so read it", judgement.detail])))
            trial = self._source.attempt(Patch.parse(encode(judgement.diff)), level=1)
        self._lay(trial)
        return self._touched(trial)

    def _mark(self, name: str, trial: PatchResult, old: PatchResult | None, porter: Porter) -> set[str]:
        blocks = porter.blocks(name, trial, old)
        if not blocks:
            return self._merge(name, trial)
        marked = with_markers(blocks, self._source)
        self._warnings += (f"left out of {name}: {cause}" for cause in dict.fromkeys(marked.left_out))
        deleted = {file.path for file in trial.files if file.diff.new_path == NO_FILE}
        for path, content in marked.contents.items():
            if not is_inside(path) or is_gits(path) or not stays_inside(self._tree.root / path, self._tree.root):
                raise self._refusal(name, f"{path} is not in the source")
            self._tree.write(path, None if path in deleted and not content.strip() else content)
        return self._past_links(marked.contents)

    def _merge(self, name: str, trial: PatchResult) -> set[str]:
        """For a patch that the porter cannot take apart."""
        code, said = self._run_patch(trial, "--merge=diff3")
        if code > 1:  # it has stopped halfway, and the rest would be lost
            raise self._refusal(name, f"{said.strip().splitlines()[-1][:200]}. Mend the patch file itself first")
        if missing := output.files_not_found(said):
            self._warnings.append(f"left out of {name}: all its changes to {listing(missing)}, which is not there")
        if complaint := output.complaint(said):
            self._warnings.append(f"left out of {name}: {complaint}")
        self._warnings.append(f"GNU patch has merged what it could of {name}; compare `git diff` with the patch")
        return self._touched(trial)

    def _refusal(self, name: str, cause: str) -> EcgenError:
        return EcgenError(f"{name} cannot be opened: {cause}", self._revision.place.origin)

    def _attempt(self, listed: PatchSpec, patch: Patch) -> PatchResult:
        trial = self._source.as_meant(attempt(self._source, patch, listed, self._revision.easyconfig))
        if any(map(is_gits, (*trial.paths, *trial.before, *trial.changed))):
            return PatchResult(patch, doubt="it changes the files of git itself")
        return trial

    def _lay(self, trial: PatchResult) -> None:
        """Of modes, links, renamings and emptied folders only GNU patch knows, so for those it runs again."""
        if not trial.patch.is_plain or None in trial.changed.values():
            self._run_patch(trial)
            return
        for path, content in trial.changed.items():
            self._tree.write(path, content)

    def _run_patch(self, trial: PatchResult, *options: str) -> tuple[int, str]:
        options = (f"-p{trial.level}", *trial.options, *options)
        return gnu_patch.run_in(self._tree.root / trial.start, trial.patch.content, options)

    def _touched(self, trial: PatchResult) -> set[str]:
        return self._past_links(filter(is_inside, (*trial.paths, *trial.before, *trial.changed)))

    def _past_links(self, paths: Iterable[str]) -> set[str]:
        """git knows a file only by the path that goes through no link."""
        files = (self._tree.root / path for path in paths)
        return {os.path.relpath(file.parent.resolve() / file.name, self._tree.root) for file in files}
