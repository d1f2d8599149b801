"""How a reader declares the lines that it understands, and the names that they all look for."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from ecgen.logs.log import Log

# Every repetition is bounded and starts at the edge of a word, so that no line takes more than linear time.
_FILE = r"(?:test_[\w-]{1,100}|\w{1,60}_(?:test|example)|doctests)"
SUITE = rf"(?<![\w/.-])(?:(?:[\w.-]{{1,60}}/){{0,8}}{_FILE}|cpp/\w{{1,100}})(?![\w/])"
SHARD = r"(?: [0-9]{1,3}/[0-9]{1,3})?"
CASE = r"test\w{0,400}(?:[.-]\w{1,100}){0,10}(?:\[[^\]]{0,400}\]{1,3})?"
# A suite's file, classes and case, as pytest writes them.
NODE = (
    rf"(?<![\w/.-])(?P<file>[\w/.-]{{1,300}})\.py::(?:(?:\w{{1,200}}::){{0,3}}(?P<cls>\w{{1,200}})::)?(?P<case>{CASE})"
)
_NOTED_CASE = re.compile(r"(?<![\w/.-])(?:([A-Z]\w{0,200})(?:\.|::))?(test_\w{1,400})(?![\w/]|\.py|\.\.\.|…| \d+/\d)")
_EASYBUILDS_TESTS = re.compile(r"\btest[./](easyconfigs|easyblocks|framework)[./]")

Handler = Callable[[Log, "re.Match[str]"], None]


class Pattern(NamedTuple):
    """A kind of line, and what to do with it."""

    needle: str  # a quick test that spares most lines the regular expression
    regex: re.Pattern[str]
    handler: Handler


class Reader(list[Pattern]):
    """The patterns of one format."""

    def on(self, needle: str, regex: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.append(Pattern(needle, re.compile(regex, re.ASCII), handler))
            return handler

        return register


def plain_suite(name: str) -> str:
    """Less the prefix of a distributed backend, and the folder that all tests are in."""
    return re.sub(r"^(?:dist-[\w-]+/|(?:.*/)?test/)", "", name) if "test/" in name or name.startswith("dist-") else name


def is_easybuilds_own(module: str, cls: str | None) -> bool:
    """The CI of the easyconfigs repository reports into the same threads."""
    return cls in ("EasyConfigTest", "StyleTest") or bool(_EASYBUILDS_TESTS.search(module))


def node_of(found: re.Match[str]) -> tuple[str, str | None, str]:
    return plain_suite(found["file"]), found["cls"], found["case"]


def read_note(log: Log, suite: str, note: str) -> None:
    """People add the failing case to the line of its suite."""
    note = re.split(r"\(at |\[Errno|\(took | -x ", note[:2000])[0]
    note = re.sub(r"\b(?:as|like|than|see|and also in|cf\.?) test_\w+", "", note)  # another suite, for comparison
    for cls, case in _NOTED_CASE.findall(note):
        if case != suite.rpartition("/")[2] and case not in log.results.suites:
            log.results.case_failed(suite, cls or None, case).is_certain = True
