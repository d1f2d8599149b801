"""A recipe for a patch that sets a top-level name in one of the source's Python files."""

import ast
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Annotated, Optional

from msgspec import Meta, structs

from ecgen.fixes.base import Fix, Label, Materials, TrialChange
from ecgen.fixes.patch import compose_patch
from ecgen.kb.schema import Line, Name, PatchName
from ecgen.patches.diff import encode, unified_diff
from ecgen.patches.outline import parse_python
from ecgen.resources import render
from ecgen.results import Change
from ecgen.software import KNOWN
from ecgen.suites import SUITE_NAME
from ecgen.trials.model import NotTriable
from ecgen.workspace.revision import Revision


class SetFlag(Fix, tag="set-flag", frozen=True):
    """Patches the value of a flag. With `was`, the old expression, the patch can be written without a source."""

    file: Annotated[str, Meta(pattern=rf"\A{SUITE_NAME}\.py\Z")]
    flag: Name
    to: Line
    was: Optional[Line] = None
    line: Annotated[int, Meta(ge=1)] = 1
    name: Optional[PatchName] = None

    def __post_init__(self) -> None:
        try:
            ast.literal_eval(self.to)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            raise ValueError("`to` must be a Python literal such as False") from None

    def parts(self, archs: Sequence[str], version: Optional[str]) -> Sequence[Fix]:
        subject = f"set-{self.flag}-in-{PurePosixPath(self.file).stem}"
        return [structs.replace(self, name=self.name or KNOWN.patch_name(version, subject))]

    @property
    def label(self) -> Label:
        return Label("patch", str(self.name))

    def is_in(self, revision: Revision) -> bool:
        if self.name in revision.patch_names:
            return True
        siblings = revision.siblings
        patches = [siblings.patch(name) for name in revision.patch_names if self.file in siblings.facts(name).files]
        diffs = [diff for patch in patches for diff in patch.files if diff.likely_path == self.file]
        setting = re.compile(rf"\+{re.escape(self.flag)} *= *{re.escape(self.to)} *(#.*)?")
        return any(setting.fullmatch(line) for diff in diffs for hunk in diff.hunks for line in hunk.lines)

    def apply(self, revision: Revision, why: Change) -> bool:
        diff = self._make_diff(revision)
        if diff is None:
            needs = f"a --source in which {self.file} sets {self.flag}"
            revision.warnings.append(f"{why.id} is left out: its patch needs {needs}")
            return False
        revision.add_patch(why.value, compose_patch(revision, [why.reason, *why.evidence], diff), is_on_top=True)
        return True

    def for_trial(self, materials: Materials) -> TrialChange:
        diff = self._diff_against(materials.source.read(self.file) or b"")
        if diff is None:
            raise NotTriable(f"{self.file} does not set {self.flag}, or has this value already")
        return TrialChange(encode(diff))

    def is_at_hand(self, revision: Revision) -> bool:
        return self._make_diff(revision) is not None

    def _make_diff(self, revision: Revision) -> Optional[str]:
        patched = revision.patched_source()
        version = revision.easyconfig.version
        if patched and patched.source.is_of_series(version) and not patched.source.lacks_part(self.file):
            return self._diff_against(patched.read(self.file) or b"")
        if self.was is None:
            return None
        # A hunk without context. GNU patch finds the line even if it has moved.
        return render("set-flag.diff.j2", path=self.file, line=self.line, flag=self.flag, was=self.was, value=self.to)

    def _diff_against(self, content: bytes) -> Optional[str]:
        module = parse_python(content)
        assignments = [node for node in module.body if isinstance(node, ast.Assign)] if module else []
        assignments = [node for node in assignments if ast.unparse(node.targets[0]) == self.flag]
        if len(assignments) != 1:
            return None
        node, lines = assignments[0], content.splitlines(keepends=True)
        last = (node.end_lineno or node.lineno) - 1
        lines[node.lineno - 1 : last + 1] = [encode(f"{self.flag} = {self.to}") + lines[last][node.end_col_offset :]]
        return unified_diff(self.file, content, b"".join(lines)) or None
