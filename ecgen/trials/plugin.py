"""The plugin that pytest loads in a trial. It runs in the tests' own Python, which has no ecgen.

It picks the cases, turns retries off, and keeps a journal that outlives a crash.
"""

from __future__ import annotations

import json
import os
from typing import Any

VARIABLE = "ECGEN_TRIAL_ORDERS"
_orders: dict[str, Any] = {}


def _note(event: str, node_id: str = "", text: str = "") -> None:
    if _orders and _orders["pid"] == os.getpid():  # not from a test's fork
        with open(_orders["journal"], "a") as journal:
            journal.write(json.dumps([event, node_id.partition("::")[2], text]) + "\n")


def _is_wanted(name: str) -> bool:
    wanted = _orders["only"]
    return wanted is None or wanted in (name, name.partition("::")[2])


def pytest_cmdline_main(config: Any) -> None:
    with open(os.environ[VARIABLE]) as orders:
        _orders.update(json.load(orders), pid=os.getpid())
    vars(config.option).update(reruns=0, maxfail=0, flake_finder_enable=False)


def pytest_collection_modifyitems(items: list[Any]) -> None:
    done = set(_orders["done"])
    names = [item.nodeid.partition("::")[2] for item in items]
    items[:] = [item for item, name in zip(items, names) if _is_wanted(name) and name not in done]
    for item in items:
        item.own_markers[:] = [mark for mark in item.own_markers if mark.name != "flaky"]
        _note("picked", item.nodeid)
    _note("collected")


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        _note("not-imported", text=report.longreprtext)


def pytest_runtest_logstart(nodeid: str) -> None:
    _note("started", nodeid)


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        _note("failed", report.nodeid, report.longreprtext)


def pytest_runtest_logfinish(nodeid: str) -> None:
    _note("finished", nodeid)
