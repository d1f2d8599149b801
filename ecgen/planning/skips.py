"""Plans a patch that skips single cases, on top of the easyconfig's other patches."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.patches.applying import PatchedSource
from ecgen.patches.patch import Patch
from ecgen.plan import Change
from ecgen.planning.planner import Planner
from ecgen.software.pytorch.cases import Cases, Located
from ecgen.suites import CaseId
from ecgen.text import listing, slug


class SkipPatch(NamedTuple):
    change: Change
    content: bytes


class Skipper:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner

    @cached_property
    def tree(self) -> PatchedSource | None:
        planner = self._planner
        tree = planner.patched_tree()
        if tree and (mismatch := tree.source.mismatch(planner.easyconfig.version)):
            planner.warnings.append(mismatch)
        if tree and (
            missing := [patch.name for patch in planner.easyconfig.patches if planner.finder.read(patch.name) is None]
        ):
            planner.warnings.append(
                f"the skip is made without {listing(missing)}, not found, and may not apply after that"
            )
        return tree

    def needs_source(self) -> EcgenError:
        cause = (
            "skipping one case takes a patch, which needs PyTorch's source; pass --source with its folder or tarball"
        )
        return EcgenError(cause, self._planner.place.origin)

    @cached_property
    def _cases(self) -> Cases:
        if self.tree is None:
            raise self.needs_source()
        return Cases(self.tree)

    def locate(self, case: CaseId) -> Located:
        located = self._cases.locate(case)
        if not located.is_certain:
            self._planner.warnings.append(
                f"{case} is made at run time, so its spelling is not verified; a wrong one skips nothing"
            )
        return located

    def write(self, cases: Sequence[Located], reason: str, evidence: tuple[str, ...], arch: str) -> SkipPatch | None:
        """For cases of one suite. None if there is nothing left to skip."""
        if not cases or self.tree is None:
            return None
        from ecgen.software.pytorch.skipping import skip_diff

        planner, ids = self._planner, [located.case for located in cases]
        diff = skip_diff(self.tree, cases, reason, arch)
        if not diff:
            return None
        heading = f"Skip {'this test' if len(ids) == 1 else 'these tests'}{f' on {arch}' if arch else ''}:"
        content = planner.written_patch([heading, *map(str, ids), reason, *evidence], diff)
        what = ids[0].case if len(ids) == 1 else f"{len(ids)}-tests-in-{ids[0].suite}"
        stem = f"PyTorch-{slug(planner.easyconfig.version)}_skip-{slug(what)[:64]}{f'-on-{arch}' if arch else ''}"
        names = (f"{stem}-{number}.patch" if number > 1 else f"{stem}.patch" for number in count(1))
        listed = {patch.name for patch in planner.easyconfig.patches}
        name = next(name for name in names if name not in listed and planner.finder.read(name) in (None, content))
        told = f"Skips {listing(case.case for case in ids)} in {ids[0].suite}. {reason}"
        return SkipPatch(Change.of("patch", name, told, evidence, arch), content)

    def take(self, patch: SkipPatch) -> None:
        if self.tree and (problem := self.tree.apply(Patch.parse(patch.content)).problem):
            raise EcgenError(
                f"the generated {patch.change.value} does not apply: {problem}", self._planner.place.origin
            )
        self._planner.add_patch(patch.change.value, patch.content, is_generated=True)
        self._planner.record(patch.change)
