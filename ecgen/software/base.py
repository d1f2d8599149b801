"""What the core asks about a package."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ecgen.easyconfig.model import Easyconfig
from ecgen.patches.source import Layout
from ecgen.text import slug

if TYPE_CHECKING:
    from ecgen.kb.schema import PatchFacts
    from ecgen.patches.apply import PatchedSource
    from ecgen.software.pytorch.tests import Tests
    from ecgen.software.requirements import Requirement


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

    def tests(self, source: PatchedSource) -> Tests | None:
        """Return the tests of a patched source. Of most software ecgen knows none."""
        return None

    def suite_names(self, source: PatchedSource) -> set[str] | None:
        """Return the names that the runner takes as exclusions, or None if the source does not tell."""
        tests = self.tests(source)
        return tests.suite_names() if tests else None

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
