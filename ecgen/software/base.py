"""What the core asks about a package."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ecgen.easyconfig.model import Easyconfig
from ecgen.patches.source import Layout
from ecgen.text import slug

if TYPE_CHECKING:
    from ecgen.kb.schema import PatchFacts
    from ecgen.patches.apply import PatchedSource
    from ecgen.software.requirements import Requirement
    from ecgen.suites import CaseId
    from ecgen.trials.model import Runner


class Tests:
    """The tests of a patched source. Of most software ecgen knows none."""

    def suite_names(self) -> set[str] | None:
        """Return the names that the runner takes as exclusions, or None if the source does not tell."""
        return None

    def renamed(self, suite: str, old_source: PatchedSource | None) -> str | None:
        """Return the name that a suite of an older version has now, or None if it is gone or not certain."""
        return suite

    def confirm(self, case: CaseId) -> tuple[CaseId, str | None]:
        """Return the id in full, and what could not be confirmed about it. Refuse one that cannot exist."""
        raise NotImplementedError

    def confirm_tolerance(self, case: CaseId, atol: float, rtol: float) -> str | None:
        """Return why a tolerance may do nothing for the case. Refuse one that surely does nothing."""
        raise NotImplementedError

    def file_of(self, case: CaseId) -> str | None:
        """Return the file that defines the function behind a case, if the source shows one."""
        return None

    def definition_of(self, case: CaseId) -> tuple[str, int] | None:
        """Return the file and the line of the function behind a case, if the source shows one."""
        return None

    def file_of_suite(self, suite: str) -> str:
        return f"test/{suite}.py"

    def tables_for(self, case: CaseId) -> list[str]:
        """Return the files that list the operators or modules which a generated case is for."""
        return []

    def is_harness(self, path: str) -> bool:
        """Whether a file only runs tests and compares values, and so is in the traceback of any failure."""
        return False

    def conditions_of(self, diff: bytes) -> tuple[str, ...] | None:
        """Return the conditions of a skip or tolerance that a diff adds: none for everywhere, None if it has none."""
        return None

    def tolerance_diff(
        self, case: CaseId, atol: float, rtol: float, reason: str, arch: str = "", when: Sequence[str] = ()
    ) -> str:
        """Return a diff that raises the tolerances of one case to at least these. It is empty if they are."""
        raise NotImplementedError

    def skip_diff(self, cases: Sequence[CaseId], reason: str, arch: str, when: Sequence[str] = ()) -> str:
        """Return a diff that skips just these cases of one suite. It is empty if they are all skipped already."""
        raise NotImplementedError

    def guess_conditions(self, case: CaseId, error: str) -> list[str]:
        """Return the conditions that may be why a case has this error, the likeliest first."""
        return []

    def find_skips(self, case: CaseId) -> list[tuple[str, ...]]:
        """Return each set of conditions under which the source skips a case. What `--when` cannot say comes as code."""
        return []

    def runner(self) -> Runner:
        """Return what runs these tests again, from the source's folder as it is on disk."""
        raise NotImplementedError


class Software:
    """These answers hold for any package. A subclass knows better."""

    has_knowledge = False  # the knowledge is about it, and ecgen knows its tests
    runner = "the test runner"
    own_packages: tuple[str, ...] = ()  # the Python packages that it installs
    only_for_cuda: tuple[str, ...] = ()  # dependencies that exist without CUDA too, but are of no use to it then

    def __init__(self, name: str) -> None:
        self.name = name
        self.layout = Layout(name)

    def patch_name(self, version: str | None, subject: str) -> str:
        """Return what upstream would call a patch."""
        if version is None:
            return f"{slug(self.name)}-{subject}.patch"
        return f"{slug(self.name)}-{slug(version)}_{subject}.patch"

    def subject_of(self, patch_name: str) -> str:
        """Return the name of a patch, less the version that it was made for."""
        name_and_version = rf"(?i)^{re.escape(self.name)}[-_]v?[0-9][0-9.]*(?:[a-z]{{1,4}}[0-9]*)?[-_]"
        return re.sub(name_and_version, "", patch_name).removesuffix(".patch")

    def has_own_easyblock(self, easyconfig: Easyconfig) -> bool:
        """Whether it is built by an easyblock that knows `excluded_tests` and `custom_opts`."""
        return False

    def preferred_version(self, dependency: str) -> str:
        """Return how the version of a dependency must begin, where the easyblock is particular."""
        return ""

    def requirements(self, source: PatchedSource, cuda: str | None) -> list[Requirement]:
        """What the source says of its dependencies. `cuda` is the version of CUDA, if the build has one."""
        from ecgen.software.requirements import least_cmake
        from ecgen.software.requirements.python import Package

        return [*Package(source).requirements(), *least_cmake(source)]

    def tested_with(self, source: PatchedSource) -> list[Requirement]:
        """Return the versions of Python packages that the source requires, or that its makers test with."""
        return self.requirements(source, None)

    def new_packages(self, source: PatchedSource, old_source: PatchedSource) -> list[Requirement]:
        """Those that it has begun to use without requiring them."""
        return []

    def tests(self, source: PatchedSource) -> Tests:
        return Tests()

    def exclusion_name(self, suite: str, version: str | None) -> str:
        """Return the name that the runner takes for a suite that the log names."""
        return suite

    def test_command(self, suite: str | None, cls: str | None, case: str | None, hint: str | None) -> str | None:
        """Return the shell command that runs one test from the top of the source. `hint` is the log's own."""
        return None

    def runner_command(self) -> str | None:
        """The shell command that starts the test runner and runs no test, from the top of the source."""
        return None

    def functions_behind(self, case: str) -> list[str]:
        """Return the name of the case, then each shorter name that it may have been generated from."""
        return [case]

    def suites_of(self, patch: PatchFacts) -> list[str]:
        """Return the test files that a patch changes, named as suites."""
        return []

    def runs(self, suite: str, test_file: str) -> bool:
        """Whether a suite runs the tests of that file."""
        return suite == test_file
