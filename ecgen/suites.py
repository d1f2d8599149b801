"""The names of test suites, and of the cases in them."""

from __future__ import annotations

import re
from typing import NamedTuple

from ecgen.errors import EcgenError

# Exclusions reach the shell unquoted, so nothing else may be in one.
SUITE_NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]*(?:/[A-Za-z0-9_][A-Za-z0-9_-]*)*"


def tidy_suite(spelling: str) -> str:
    """Return the suite that a path such as `test/test_nn.py` means."""
    return spelling.strip().removeprefix("./").removeprefix("test/").removesuffix(".py")


def parse_suite(spelling: str) -> str:
    suite = tidy_suite(spelling)
    if not re.fullmatch(SUITE_NAME, suite):
        hint = "; --skip-test skips one case" if re.fullmatch(r"[\w/]+(?:(?:\.|::)\w+)+", suite) else ""
        raise EcgenError(f"{spelling!r} is not the name of a suite, such as test_nn or distributed/test_store{hint}")
    return suite


def dropped_with(exclusion: str, suites: set[str]) -> list[str]:
    """Return the other suites that an exclusion drops, since `-x` matches by prefix."""
    return sorted(suite for suite in suites if suite.startswith(exclusion) and suite != exclusion)


class CaseId(NamedTuple):
    """One test, as SUITE::CLASS::CASE."""

    suite: str
    cls: str | None
    case: str

    @classmethod
    def parse(cls, spelling: str) -> CaseId:
        match = re.fullmatch(r"([^:]+)::(?:([A-Za-z_]\w*)?(?:::|\.))?(test[\w.-]*(?:\[.*\])?)", spelling.strip())
        if not match:
            raise EcgenError(f"{spelling!r} is not a test id of the form SUITE::CLASS::CASE")
        return cls(parse_suite(match[1]), match[2], match[3])

    @property
    def path(self) -> str:
        """The file of its suite in the source."""
        return f"test/{self.suite}.py"

    def __str__(self) -> str:
        return "::".join(part for part in self if part)
