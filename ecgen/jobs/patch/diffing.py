"""Makes a diff of the changes in a working tree, and has GNU patch prove that it gives those very files."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.errors import EcgenError
from ecgen.jobs.patch.litter import refuse_mixed_work, stage_work
from ecgen.jobs.patch.markers import leftover
from ecgen.jobs.patch.opened import Opened
from ecgen.patches.applying import PatchedSource, PatchResult, is_reversal
from ecgen.patches.patch import NO_FILE, Patch, decode, encode
from ecgen.patches.source import Unpacked
from ecgen.patches.writing import renamed_diff
from ecgen.publish.working_tree import ChangedFile, WorkingTree
from ecgen.software import software_of
from ecgen.text import listing
from ecgen.workspace.series import attempt, is_patched_from_above, within_source


class Edits:
    """All that differs from the base of the working tree, be it committed, staged or neither."""

    def __init__(self, tree: WorkingTree, opened: Opened, easyconfig: Easyconfig) -> None:
        self._tree = tree
        self._opened = opened
        self._easyconfig = easyconfig
        self.left_out = stage_work(tree, opened.touched)
        self.files = tree.changes_since(opened.base)
        self._base = PatchedSource(self._source_without(self.files))

    def pristine(self) -> Unpacked:
        """The source with no patch at all."""
        return self._source_without(self._tree.changes_since(self._opened.pristine))

    def _source_without(self, changes: Mapping[str, ChangedFile]) -> Unpacked:
        originals = {path: file.before for path, file in changes.items()}
        return Unpacked(self._tree.root, software_of(self._easyconfig).layout, self._opened.top_name, originals)

    def refuse_what_no_patch_holds(self) -> None:
        opened, root = self._opened, self._tree.root
        if not self.files:
            raise EcgenError(f"has no changes to save{self._why_none()}", root)
        for path, (before, after, is_plain) in self.files.items():
            if not is_plain and (before is not None or after is None):
                raise EcgenError("is or was a link or a checkout, which cannot be saved; undo that change", root / path)
            if b"\0" in (before or b"") + (after or b"") and before != after:
                raise EcgenError("is a binary file, which GNU patch cannot change; undo that change", root / path)
            if marker := leftover(path, before or b"", after or b"", opened.content, path in opened.marked):
                cause = "has a conflict marker left; keep the lines that you want, and delete the markers"
                raise EcgenError(cause, root / path, marker.line)
        refuse_mixed_work(root, self.files, self.left_out)

    @property
    def warnings(self) -> list[str]:
        if not self.left_out:
            return []
        return [f"not saved, as a program seems to have left it: {listing(self.left_out)}; `git add -f` takes it in"]

    def _why_none(self) -> str:
        name = self._opened.name
        if self.left_out:
            return f"; {self.warnings[0]}"
        if any(patch.name == name for patch in self._easyconfig.patches):
            return f"; `ecgen remove --patch {name}` takes a patch out"
        return f"; if the source needs nothing of {name}, just delete this folder" if name else ""

    def is_made_by(self, content: bytes, spec: PatchSpec) -> bool:
        """Whether that patch makes these files, without fuzz."""
        trial = self._attempt(content, spec)
        return not trial.has_fuzz and not self._flaw(trial)

    def refuse_unless_made_by(self, content: bytes, spec: PatchSpec) -> None:
        """The diff is proven already, but GNU patch may find another in the text above it."""
        if flaw := self._flaw(self._attempt(content, spec)):
            cause = f"GNU patch takes a part of the description of {self._opened.name} for a diff: {flaw}"
            raise EcgenError(f"{cause}. Copy your changes to a folder that is opened without --patch", self._tree.root)

    def changes_modes_as(self, content: bytes) -> bool:
        ours = self._tree.diff_since(self._opened.base, "", ("a/", "b/"))
        modes = re.compile(rb"(?m)^new (?:mode [0-9]+|file mode 100755)")
        return sorted(modes.findall(ours)) == sorted(modes.findall(content))

    def diff(self, listed: PatchSpec | None) -> tuple[str, PatchSpec]:
        """For the entry that the patch has, or else for a new one, which states a level if eb would guess wrongly."""
        for spec in [listed] if listed else [PatchSpec(""), PatchSpec("", level=1)]:
            diff = self._diff(spec)
            flaw = self._flaw(self._attempt(encode(diff), spec))
            if not flaw:
                return diff, spec
        advice = "; --name saves a new patch in its place" if listed else ""
        raise EcgenError(f"its changes do not make a patch that eb applies: {flaw}{advice}", self._tree.root)

    def _diff(self, spec: PatchSpec) -> str:
        start = self._base.start_folder(within_source(spec, self._easyconfig).subdir)
        if start and (outside := [path for path in self.files if not path.startswith(f"{start}/")]):
            cause = f"lies outside {start}, where this patch is applied; --name saves a new one in its place"
            raise EcgenError(cause, self._tree.root / outside[0])
        level = 1 if spec.level is None else spec.level
        top = f"{self._opened.top_name}/" if is_patched_from_above(spec, self._easyconfig) else ""
        prefixes = ("a/" * level + top, "b/" * level + top)
        diff = decode(self._tree.diff_since(self._opened.base, start, prefixes, is_reversal(spec.options.split())))
        for path, text in self._opened.unseen.items():
            diff += renamed_diff(Patch.parse(text).files[0], path.removeprefix(f"{start}/"), prefixes)
        return _with_file_names(diff)

    def _attempt(self, content: bytes, listed: PatchSpec) -> PatchResult:
        return attempt(self._base, Patch.parse(content), listed, self._easyconfig)

    def _flaw(self, trial: PatchResult) -> str | None:
        if trial.problem or trial.doubt:
            return trial.problem or trial.doubt
        for path in sorted({*self.files, *trial.changed} - set(trial.unverified)):
            file = self.files.get(path)
            if file is None or (file.is_plain and trial.changed.get(path, file.before) != file.after):
                return f"it would not give {path} as it is here"
        return None


def _with_file_names(diff: str) -> str:
    """Give a diff without hunks, as of a mode, the `---` and `+++` lines by which eb knows a patch."""
    if "\n+++ " in diff:
        return diff
    *_, names = re.findall(r"(?m)^diff --git (.*)", diff)
    old, new = names[: len(names) // 2], names[len(names) // 2 + 1 :]
    last_file = diff.rpartition("diff --git ")[2]
    old = NO_FILE if "\nnew file mode" in last_file else old
    new = NO_FILE if "\ndeleted file mode" in last_file else new
    return f"{diff}--- {old}\t\n+++ {new}\t\n"
