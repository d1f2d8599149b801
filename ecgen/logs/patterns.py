"""How a reader declares the lines that it understands."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property

from ecgen.logs.log import Log

_NOTED_CASE = re.compile(r"(?<![\w/.-])(?:([A-Z]\w{0,200})(?:\.|::))?(test_\w{1,400})(?![\w/]|\.py|\.\.\.|…| \d+/\d)")

Handler = Callable[[Log, "re.Match[str]"], None]


class Pattern:
    """A kind of line, and what to do with it."""

    def __init__(self, needle: str, regex: str, handler: Handler, is_frequent: bool, is_shortcut: bool) -> None:
        self.needle = needle  # a quick test that spares most lines the regular expression
        self.handler = handler
        self.is_frequent = is_frequent or is_shortcut  # in a big log. Skimming tries these first, and then no others
        self.is_shortcut = is_shortcut  # for skimming only: a slower pattern reads the same lines, and more
        self._regex = regex
        self.initial = regex[1] if re.match(r"\^[\w=]", regex) else None  # of all lines that it matches

    @cached_property
    def regex(self) -> re.Pattern[str]:
        """Compiling them all would take longer than reading most reports."""
        return re.compile(self._regex, re.ASCII)


class Reader(list[Pattern]):
    """The patterns of one format."""

    def on(
        self, needle: str, regex: str, is_frequent: bool = False, is_shortcut: bool = False
    ) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.append(Pattern(needle, regex, handler, is_frequent, is_shortcut))
            return handler

        return register


def read_note(log: Log, suite: str, note: str) -> None:
    """People add the failing case to the line of its suite."""
    if "test_" not in note:
        return
    note = re.split(r"\(at |\[Errno|\(took | -x ", note[:2000])[0]
    note = re.sub(r"\b(?:as|like|than|see|and also in|cf\.?) test_\w+", "", note)  # another suite, for comparison
    for cls, case in _NOTED_CASE.findall(note):
        if case != suite.rpartition("/")[2] and case not in log.results.suites:
            log.case_failed(suite, cls or None, case).is_certain = True
