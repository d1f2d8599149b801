"""The plugin that pytest loads in a trial. It runs in the tests' own Python, which has no ecgen and may be 3.8.

It picks the cases, turns retries off, and keeps a journal that outlives a crash.
"""

from __future__ import annotations

import json
import os
import traceback
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

VARIABLE = "ECGEN_TRIAL_ORDERS"
_orders: dict[str, Any] = {}
_subtest_numbers = count()
_plain_subtest = unittest.TestCase.subTest


def pytest_cmdline_main(config: Any) -> None:
    with open(os.environ[VARIABLE]) as orders:
        _orders.update(json.load(orders), pid=os.getpid())
    vars(config.option).update(reruns=0, maxfail=0, flake_finder_enable=False)
    if _orders["only"]:
        unittest.TestCase.subTest = _noted_subtest  # type: ignore[method-assign, assignment]


def pytest_collection_modifyitems(items: list[Any]) -> None:
    done = set(_orders["done"])
    wanted = [item for item in items if _is_wanted(_case_name(item.nodeid))]
    most = _orders["most"]
    if most and len(wanted) > most:
        wanted = [wanted[number * len(wanted) // most] for number in range(most)]
    items[:] = [item for item in wanted if _case_name(item.nodeid) not in done]
    for item in items:
        item.own_markers[:] = [mark for mark in item.own_markers if mark.name != "flaky"]
        _note("picked", _case_name(item.nodeid))
    _note("collected")


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        _note("not-imported", text=report.longreprtext)


def pytest_runtest_logstart(nodeid: str) -> None:
    _note("started", _case_name(nodeid))


def pytest_runtest_logreport(report: Any) -> None:
    name = _case_name(report.nodeid)
    if report.failed:
        _note("failed", name, report.longreprtext)
    elif hasattr(report, "context"):  # of a subtest
        return
    elif report.skipped and hasattr(report, "wasxfail"):
        _note("failed-as-expected", name)
    elif report.skipped:
        _note("skipped", name, str(report.longrepr[2]))
    elif report.when == "call":
        _note("passed", name)


def pytest_runtest_logfinish(nodeid: str) -> None:
    _note("finished", _case_name(nodeid))


@contextmanager
def _noted_subtest(case: unittest.TestCase, /, *message: Any, **parameters: Any) -> Iterator[None]:
    """Note how each subtest ends. pytest-subtests reports no pass, and its 0.13 hides a failure after a skip."""
    number = str(next(_subtest_numbers))
    with _plain_subtest(case, *message, **parameters):
        try:
            yield
        except BaseException as error:
            if isinstance(error, unittest.SkipTest) or type(error).__name__ in ("Skipped", "XFailed"):
                _note("subtest-skipped", number, str(error))
            else:
                _note("subtest-failed", number, traceback.format_exc())
            raise
        _note("subtest-passed", number)


def _is_wanted(name: str) -> bool:
    wanted = _orders["only"]
    return wanted is None or wanted in (name, name.partition("::")[2])


def _note(event: str, name: str = "", text: str = "") -> None:
    if _orders and _orders["pid"] == os.getpid():  # not from a test's fork
        with open(_orders["journal"], "a") as journal:
            journal.write(json.dumps([event, name, text]) + "\n")


def _case_name(node_id: str) -> str:
    return node_id.partition("::")[2]
