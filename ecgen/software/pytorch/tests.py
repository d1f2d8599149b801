"""The tests in a source of PyTorch."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Sequence

from ecgen.errors import EcgenError
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch
from ecgen.redaction import is_private, redact
from ecgen.software.pytorch.cases import Cases
from ecgen.software.pytorch.comparisons import find_obstacle
from ecgen.software.pytorch.conditions import conditions_in, find_skips, guess_conditions, write_conditions
from ecgen.software.pytorch.edited_file import EditedFile
from ecgen.software.pytorch.runner import PyTorchRunner
from ecgen.software.pytorch.test_edits import CaseEditor
from ecgen.software.pytorch.test_files import Module, decorators_of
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


class Tests(Cases):
    """The suites and cases of PyTorch, read without running any of them."""

    def suite_names(self) -> set[str] | None:
        """Return the names that the runner takes as exclusions, or None if the source does not tell."""
        return self.definitions.suites

    def renamed(self, suite: str, old_source: PatchedSource | None) -> str | None:
        """Return the name that a suite of an older version has now, or None if it is gone or not certain."""
        suites = self.suite_names() or set()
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
        """Return the id in full, and what could not be confirmed about it. Refuse one that cannot exist."""
        if is_private(case.case):
            raise EcgenError(
                f"{redact(str(case))} has a secret or a home folder in its name, which a patch would publish"
            )
        located = self.locate(case)
        advice = "Copy it from the log, since a wrong one has no effect"
        return located.case, located.doubt and f"{case} is not verified: {located.doubt}. {advice}"

    def file_of(self, case: CaseId) -> str | None:
        """Return the file that defines the function behind a case, if the source shows one."""
        function = self.function_of(case)
        return function.module.path if function else None

    def definition_of(self, case: CaseId) -> tuple[str, int] | None:
        """Return the file and the line of the function behind a case, if the source shows one."""
        function = self.function_of(case)
        return (function.module.path, function.node.lineno) if function else None

    def tables_for(self, case: CaseId) -> list[str]:
        """Return the files that list the operators or modules which a generated case is for."""
        function = self.function_of(case)
        arguments = [node.arg for node in ast.walk(function.node) if isinstance(node, ast.arg)] if function else []
        pattern = "|".join(_TABLES[name] for name in arguments if name in _TABLES)
        paths = self._source.files_in(_INTERNAL) if pattern else []
        return [path for path in paths if re.fullmatch(rf"{_INTERNAL}/(?:{pattern})\.py", path)]

    def is_harness(self, path: str) -> bool:
        """Whether a file only runs tests and compares values, and so is in the traceback of any failure."""
        return bool(_HARNESS.fullmatch(path))

    def conditions_of(self, diff: bytes) -> tuple[str, ...] | None:
        """Return the conditions of a skip or tolerance that a diff adds: none for everywhere, None if it has none."""
        blocks = (block for file in Patch.parse(diff).files for hunk in file.hunks for block in hunk.blocks)
        conditions = {when for block in blocks if (when := conditions_in(_as_skip(block.added))) is not None}
        return min(conditions, default=None)

    def skip_diff(self, cases: Sequence[CaseId], reason: str, arch: str, when: Sequence[str] = ()) -> str:
        """Return a diff that skips just these cases of one suite. It is empty if they are all skipped already."""
        located = [self.locate(case) for case in cases]
        conditions, files = write_conditions(self._source, arch, when), dict[Module, EditedFile]()
        for one in located:
            CaseEditor(one, conditions, files).skip(reason)
        return "".join(file.diff() for file in files.values())

    def tolerance_diff(
        self, case: CaseId, atol: float, rtol: float, reason: str, arch: str = "", when: Sequence[str] = ()
    ) -> str:
        """Return a diff that raises the tolerances of one case to at least these. It is empty if they are."""
        conditions, files = write_conditions(self._source, arch, when), dict[Module, EditedFile]()
        CaseEditor(self.locate(case), conditions, files).widen(float(atol), float(rtol), reason)
        return "".join(file.diff() for file in files.values())

    def guess_conditions(self, case: CaseId, error: str) -> list[str]:
        """Return the conditions that may be why a case has this error, the likeliest first."""
        function = self.locate(case).function
        return guess_conditions(error, function.name if function else case.case)

    def find_skips(self, case: CaseId) -> list[tuple[str, ...]]:
        """Return each set of conditions under which the source skips a case. What `--when` cannot say comes as code."""
        located = self.locate(case)
        function, owner = located.written, located.cls.definition.node if located.cls else None
        decorators = [node for code in (function, owner) if code for node in decorators_of(code)]
        statements = [ast.unparse(node) for node in function.body] if function else []
        return find_skips("\n".join([*(f"@{ast.unparse(node)}" for node in decorators), *statements]).splitlines())

    def confirm_tolerance(self, case: CaseId, atol: float, rtol: float) -> str | None:
        """Return why a tolerance may do nothing for the case. Refuse one that surely does nothing."""
        obstacle = find_obstacle(self.locate(case), atol, rtol)
        if obstacle and obstacle.is_certain:
            cause = f"this tolerance can do nothing for {case}: {obstacle.cause}"
            raise EcgenError(f"{cause}; `ecgen patch open` lets you change the test", self._source.source.path)
        return f"this tolerance may do nothing for {case}: {obstacle.cause}" if obstacle else None

    def runner(self) -> Runner:
        """Return what runs these tests again, from the source's folder as it is on disk."""
        return PyTorchRunner(self._source.source)


def _as_skip(lines: list[str]) -> list[str]:
    """Return an `if` that only widens a tolerance as one that skips, so that its condition can be read."""
    code = [line for line in lines if line.strip()]
    is_tolerance = bool(code) and code[0].startswith("if ") and "toleranceOverride" in "".join(code)
    return [code[0], "    raise SkipTest"] if is_tolerance else lines


def _read_test_names(source: PatchedSource, suite: str) -> set[bytes]:
    return set(re.findall(rb"def (test\w+)", source.read(f"test/{suite}.py") or b""))
