"""What is known of why a test failed, and how two accounts of that come together."""

from __future__ import annotations

import re
from enum import IntEnum
from sys import intern
from typing import NamedTuple

from ecgen.logs.model import Failure

MAX_DETAILS = 10
_TIMED_OUT = re.compile(r"(?:Command took|Timeout) >|TimeoutExpired|Timing out after|terminated or timed out")


class Source(IntEnum):
    """What an error was taken from. A later one is better."""

    NOTHING = 0
    OUTPUT = 1
    SUMMARY = 2
    TRACEBACK = 3


class Trace(NamedTuple):
    """The error of one failure, and what stands around it."""

    source: Source = Source.NOTHING
    error: str | None = None
    line: int | None = None
    where: str | None = None
    details: tuple[str, ...] = ()
    command: str | None = None
    suite: str | None = None  # of the outermost test file in the traceback

    def joined(self, other: Trace) -> Trace:
        """The better of two accounts of one failure, with what the other adds. Of two equals the first counts."""
        if self is NO_TRACE or other is NO_TRACE:
            return other if self is NO_TRACE else self
        best, rest = (other, self) if other.source > self.source else (self, other)
        details = best.details
        if rest.source is Source.OUTPUT or not details:
            details = tuple(dict.fromkeys(details + rest.details))[:MAX_DETAILS]
        where, command, suite = best.where or rest.where, best.command or rest.command, best.suite or rest.suite
        return Trace(best.source, best.error, best.line, where, details, command, suite)

    def interned(self) -> Trace:
        """Sharing the texts that thousands of failures may have in common."""
        source, error, line, where, details, command, suite = self
        where, suite = where and intern(where), suite and intern(suite)
        return Trace(source, error, line, where, tuple(map(intern, details)), command, suite)

    def explains(self, failure: Failure) -> Failure:
        """That failure, with this error."""
        details = tuple(detail for detail in self.details if detail != self.error)
        text = "\n".join((self.error or "", *details))
        timed_out = ("im" in text or "took" in text) and bool(_TIMED_OUT.search(text))
        line = self.line or failure.line
        return Failure(*failure[:4], self.error, line, self.where, details, self.command, timed_out, failure.file)


NO_TRACE = Trace()
