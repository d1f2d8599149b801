"""The tests in a source of PyTorch."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Sequence
from functools import cached_property

from ecgen.errors import EcgenError
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch
from ecgen.redaction import is_private, redact
from ecgen.software.base import Tests
from ecgen.software.pytorch.cases import Cases
from ecgen.software.pytorch.comparisons import find_obstacle
from ecgen.software.pytorch.conditions import conditions_in, find_skips, guess_conditions, write_conditions
from ecgen.software.pytorch.runner import PyTorchRunner, suite_names
from ecgen.software.pytorch.test_edits import skip_diff, tolerance_diff
from ecgen.software.pytorch.test_files import decorators_of
from ecgen.suites import CaseId
from ecgen.trials.model import Runner

_INTERNAL = "torch/testing/_internal"
# By the argument in which a test gets an entry.
_TABLES = {
    "op": r"common_methods_invocations|opinfo/definitions/\w+",
    "module_info": "common_modules",
    "optim_info": "common_optimizers",
}
_HARNESS = re.compile(rf"{_INTERNAL}/common_(?:utils|device_type)\.py|torch/testing/_comparison\.py")


class PyTorchTests(Tests):
    """The suites and cases of PyTorch, read without running any of them."""

    def __init__(self, source: PatchedSource) -> None:
        self._source = source
        self._cases = Cases(source)

    @cached_property
    def _suites(self) -> set[str] | None:
        return suite_names(self._source)

    def suite_names(self) -> set[str] | None:
        return self._suites

    def renamed(self, suite: str, old_source: PatchedSource | None) -> str | None:
        suites = self._suites or set()
        if suite in suites or suite.startswith("cpp/"):
            return suite
        if f"test_{suite}" in suites:  # up to 1.4, the names lacked this
            return f"test_{suite}"
        if self._source.is_file(f"test/{suite}.py"):
            return None
        namesakes = [other for other in suites if posixpath.basename(other) == posixpath.basename(suite)]
        if old_source and (tests := _read_test_names(old_source, suite)):
            # The same tests, in a file that is new.
            new_files = [other for other in namesakes if not old_source.is_file(f"test/{other}.py")]
            shared = {other: tests & _read_test_names(self._source, other) for other in new_files}
            successors = [other for other in new_files if len(shared[other]) > len(tests) / 2]
        else:
            # A package that was made public.
            successors = [other for other in namesakes if other.replace("/_", "/") == suite.replace("/_", "/")]
        return successors[0] if len(successors) == 1 else None

    def confirm(self, case: CaseId) -> tuple[CaseId, str | None]:
        if is_private(case.case):
            raise EcgenError(
                f"{redact(str(case))} has a secret or a home folder in its name, which a patch would publish"
            )
        located = self._cases.locate(case)
        if located.is_certain:
            return located.case, None
        return (
            located.case,
            f"{case} is not verified: {located.doubt}. Copy it from the log, since a wrong one has no effect",
        )

    def file_of(self, case: CaseId) -> str | None:
        return self._cases.file_of(case)

    def definition_of(self, case: CaseId) -> tuple[str, int] | None:
        function = self._cases.function_of(case)
        return (function.module.path, function.node.lineno) if function else None

    def tables_for(self, case: CaseId) -> list[str]:
        function = self._cases.function_of(case)
        arguments = [node.arg for node in ast.walk(function.node) if isinstance(node, ast.arg)] if function else []
        pattern = "|".join(_TABLES[name] for name in arguments if name in _TABLES)
        paths = self._source.files_in(_INTERNAL) if pattern else []
        return [path for path in paths if re.fullmatch(rf"{_INTERNAL}/(?:{pattern})\.py", path)]

    def is_harness(self, path: str) -> bool:
        return bool(_HARNESS.fullmatch(path))

    def conditions_of(self, diff: bytes) -> tuple[str, ...] | None:
        blocks = (block for file in Patch.parse(diff).files for hunk in file.hunks for block in hunk.blocks)
        conditions = {when for block in blocks if (when := conditions_in(_as_skip(block.added))) is not None}
        return min(conditions, default=None)

    def skip_diff(self, cases: Sequence[CaseId], reason: str, arch: str, when: Sequence[str] = ()) -> str:
        located = [self._cases.locate(case) for case in cases]
        return skip_diff(self._source, located, reason, write_conditions(self._source, arch, when))

    def tolerance_diff(
        self, case: CaseId, atol: float, rtol: float, reason: str, arch: str = "", when: Sequence[str] = ()
    ) -> str:
        conditions = write_conditions(self._source, arch, when)
        return tolerance_diff(self._cases.definitions, self._cases.locate(case), atol, rtol, reason, conditions)

    def guess_conditions(self, case: CaseId, error: str) -> list[str]:
        function = self._cases.locate(case).function
        return guess_conditions(error, function.name if function else case.case)

    def find_skips(self, case: CaseId) -> list[tuple[str, ...]]:
        located = self._cases.locate(case)
        function, owner = located.written, located.cls.definition.node if located.cls else None
        decorators = [node for code in (function, owner) if code for node in decorators_of(code)]
        statements = [ast.unparse(node) for node in function.body] if function else []
        return find_skips("\n".join([*(f"@{ast.unparse(node)}" for node in decorators), *statements]).splitlines())

    def confirm_tolerance(self, case: CaseId, atol: float, rtol: float) -> str | None:
        obstacle = find_obstacle(self._cases.locate(case), atol, rtol)
        if obstacle and obstacle.is_certain:
            cause = f"this tolerance can do nothing for {case}: {obstacle.cause}"
            raise EcgenError(f"{cause}; `ecgen patch open` lets you change the test", self._source.source.path)
        return f"this tolerance may do nothing for {case}: {obstacle.cause}" if obstacle else None

    def runner(self) -> Runner:
        return PyTorchRunner(self._source.source)


def _as_skip(lines: list[str]) -> list[str]:
    """Return an `if` that only widens a tolerance as one that skips, so that its condition can be read."""
    code = [line for line in lines if line.strip()]
    is_tolerance = bool(code) and code[0].startswith("if ") and "toleranceOverride" in "".join(code)
    return [code[0], "    raise SkipTest"] if is_tolerance else lines


def _read_test_names(source: PatchedSource, suite: str) -> set[bytes]:
    return set(re.findall(rb"def (test\w+)", source.read(f"test/{suite}.py") or b""))
