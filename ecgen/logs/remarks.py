"""The cases that people add to the line of a failed suite."""

from __future__ import annotations

import re

from ecgen.logs.state import Log

_NO_REMARK = re.compile(r"\(at |\[Errno|\(took | -x ")
_COMPARISON = re.compile(r"\b(?:as|like|than|see|and also in|cf\.?) test_\w+")  # with another suite
_CASE = re.compile(r"(?<![\w/.-])(?:([A-Z]\w{0,200})(?:\.|::))?(test_\w{1,400})(?![\w/]|\.py|\.\.\.|…| \d+/\d)")


def read_remark(log: Log, suite: str, remark: str) -> None:
    if "test_" not in remark:
        return
    remark = _COMPARISON.sub("", _NO_REMARK.split(remark[:2000])[0])
    for cls, case in _CASE.findall(remark):
        if case != suite.rpartition("/")[2] and case not in log.results.suites:
            log.case_failed(suite, cls or None, case).is_certain = True
