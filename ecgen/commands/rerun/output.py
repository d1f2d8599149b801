"""Saves the result of `rerun`, and loses no trial of an earlier one."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ecgen.errors import EcgenError
from ecgen.logs.formats.saved import is_saved
from ecgen.logs.text import Text
from ecgen.publish.atomic import save_report
from ecgen.results import Failure, RerunResult, Run, TriageResult


def check_output(path: Path) -> None:
    """Refuse a file that cannot take the result, before trials that may take hours."""
    folder = path.resolve().parent
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise EcgenError("cannot be written: its folder is missing or read-only", path)
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as stream:
            text = Text(stream, Path())
            if not text.head or is_saved(text):
                return
    raise EcgenError("exists and is no result of ecgen's, so it is not overwritten", path)


def save_result(result: RerunResult, path: Path, logs: Sequence[str]) -> RerunResult:
    """Write the result. If the file has trials that it lacks, one of the two gets another name."""
    content = path.read_bytes() if path.exists() else b""
    earlier = _parse_runs(content)
    if earlier is not None and set(_list_findings(earlier)) <= set(_list_findings(result.runs)):
        return _write_result(result, path, logs)
    numbered = (path.with_name(f"{path.stem}.{number}{path.suffix}") for number in count(1))
    spare = next(name for name in numbered if not os.path.lexists(name))
    if result.interrupted or _has_run_less(result.runs, earlier or ()):
        return _write_result(replace(result, earlier_saved_as=str(path)), spare, logs)
    save_report(spare, content, [str(path)])
    return _write_result(replace(result, earlier_saved_as=str(spare)), path, logs)


def _write_result(result: RerunResult, path: Path, logs: Sequence[str]) -> RerunResult:
    result = replace(result, saved_as=str(path))
    document = {"schema": result.schema, **msgspec.to_builtins(result)}
    # A console leads to a log that the user has not named.
    quoted = {run.log for run in result.runs} | {cause.log for run in result.runs for cause in run.causes if cause.log}
    opened = filter(os.path.isfile, sorted(quoted))
    save_report(path.resolve(), f"{json.dumps(document, indent=2)}\n".encode(), [*logs, *opened])
    return result


def _parse_runs(content: bytes) -> Sequence[Run] | None:
    """Return the builds of a saved result, or None if it cannot be read."""
    try:
        return msgspec.convert(json.loads(content), TriageResult).runs if content else ()
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None


def _list_findings(runs: Sequence[Run]) -> Iterator[tuple[object, ...]]:
    """Yield what each test did alone, and each verdict on a fix."""
    for run in runs:
        for failure in run.failures:
            test = run.easyconfig, run.host, _test_id(failure)
            if failure.trial and failure.trial.runs:
                yield (*test, failure.trial.result, failure.trial.runs)
            yield from ((*test, fix.kind, fix.value, fix.proved) for fix in failure.fixes if fix.proved is not None)


def _has_run_less(runs: Sequence[Run], earlier: Sequence[Run]) -> bool:
    """Whether the new runs have run nothing, or have left out one of their tests that ran before."""
    not_run = {_test_id(failure) for run in runs for failure in run.failures} - _tests_run(runs)
    return not _tests_run(runs) or bool(not_run & _tests_run(earlier))


def _tests_run(runs: Sequence[Run]) -> set[tuple[str | None, ...]]:
    return {_test_id(failure) for run in runs for failure in run.failures if failure.trial and failure.trial.runs}


def _test_id(failure: Failure) -> tuple[str | None, ...]:
    return failure.suite, failure.class_, failure.case
