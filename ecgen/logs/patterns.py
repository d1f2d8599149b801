"""How a reader declares the lines that it understands."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property

from ecgen.logs.state import Log

Handler = Callable[[Log, "re.Match[str]"], None]


class Pattern:
    """A kind of line, and what to do with it."""

    def __init__(self, needle: str, regex: str, handler: Handler, is_frequent: bool, is_shortcut: bool) -> None:
        self.needle = needle  # a quick test that spares most lines the regular expression
        self.handler = handler
        self.is_frequent = is_frequent or is_shortcut  # in a big log. Skimming tries these first, and then no others
        self.is_shortcut = is_shortcut  # for skimming only: a slower pattern reads the same lines, and more
        self._regex = regex
        initial = re.match(r"\^?([\w=])", regex)
        self.initial = initial and initial[1]  # of all lines that it matches at their start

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
