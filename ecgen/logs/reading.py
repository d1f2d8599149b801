"""Reads whatever the user has: files, folders and standard input, as text or XML."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path

from ecgen import progress
from ecgen.errors import EcgenError
from ecgen.logs import easyblock_summary, easybuild_log, github_report, pytest_output, runner_output, unittest_output
from ecgen.logs.log import Build, Log
from ecgen.logs.model import Failure, Run
from ecgen.logs.pasted import CutMessage, as_printed, undress
from ecgen.logs.patterns import Handler
from ecgen.logs.scanning import Text, skim
from ecgen.logs.xml_reports import BrokenReport, Reports, is_xml
from ecgen.target import Host, Target

# Those that say which build a line is about come first, and a case comes before the verdict on its suite.
_PATTERNS = [
    pattern
    for module in (github_report, easybuild_log, unittest_output, pytest_output, runner_output, easyblock_summary)
    for pattern in module.READER
]
_LONG_LINE = 400
_NOT_TEXT = re.compile(r"PK\x03\x04|\x7fELF|.PNG|.{0,300}ustar(?:00|  )|(?:[^\x01-\x06]{0,100}[\x01-\x06]){8}")
_Matches = tuple[tuple[Handler, "re.Match[str]"], ...]


def read_runs(inputs: Sequence[str]) -> list[Run]:
    """One run for each build. XML reports join the run of the log that they came with."""
    runs: dict[Path, list[Run]] = {}
    reports: dict[Path, Reports] = {}
    for path, is_named in _files(inputs):
        with _opened(path) as text:
            if is_xml(text.head) or (path.suffix == ".xml" and not text.head):
                try:
                    reports.setdefault(_build_folder(path), Reports()).read(path, text.blocks())
                except BrokenReport:
                    if is_named:
                        raise
            elif _NOT_TEXT.match(text.head):
                if is_named:
                    raise EcgenError(
                        "is not text, or is packed with something other than gzip, bzip2, xz or zstd", path
                    )
            else:
                runs[path] = [run for run in read_text(text) if is_named or _says_anything(run)]
    extras: dict[Path, list[Failure]] = {folder: found.failures() for folder, found in reports.items()}
    for path in [
        path for path in runs if "test-reports" in path.parts and path.suffix == ".log" and str(path) not in inputs
    ]:
        extras.setdefault(_build_folder(path), []).extend(failure for run in runs.pop(path) for failure in run.failures)
    for folder, failures in extras.items():
        _join(runs, folder, failures, is_only=len(extras) == 1)
    return [run for found in runs.values() for run in found] or [Build().run(inputs[0], Target())]


def read_text(text: Text) -> list[Run]:
    log, cut = Log(), CutMessage()

    def wants_next() -> bool:
        return log.lines_wanted > 0 or log.continuation is not None or cut.left is not None

    for chunk in text.chunks():
        if chunk.is_first or chunk.is_near_end:
            lines = as_printed(chunk.data.removesuffix("\n").split("\n"))
            last = max((at for at, line in enumerate(lines) if line.strip()), default=0) if chunk.is_last else -1
            for at, line in enumerate(lines):
                log.is_first_line, log.is_last_line = chunk.is_first and at == 0, at == last
                _read_line(log, cut, line.strip())
        else:
            for raw in skim(chunk.data, wants_next):
                for line in _undressed(raw) if len(raw) < _LONG_LINE else _undressed.__wrapped__(raw):
                    _read_line(log, cut, line)
    return log.runs(str(text.path))


@lru_cache(maxsize=4096)
def _undressed(raw: str) -> list[str]:
    return [line.strip() for line in undress(raw.removesuffix("\n"))]


@lru_cache(maxsize=4096)  # a runner repeats itself
def _matches(line: str) -> _Matches:
    if " items in this shard" in line[:40]:
        return ()  # pytest's list of all that it is about to run, which is half of a log
    return tuple(
        (handler, found) for needle, regex, handler in _PATTERNS if needle in line and (found := regex.search(line))
    )


def _read_line(log: Log, cut: CutMessage, line: str) -> None:
    if cut.left is not None or "first 300" in line:
        line = cut.trim(line)
    if log.lines_wanted:
        log.lines_wanted -= 1
    if log.continuation and not log.continuation(line):
        log.continuation = None
        log.in_summary = log.in_own_list = False
    for handler, found in _matches(line) if len(line) < _LONG_LINE else _matches.__wrapped__(line):
        handler(log, found)
    log.previous = line or log.previous


def _files(inputs: Iterable[str]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether the user named it."""
    for path in map(Path, dict.fromkeys(inputs)):
        if not path.is_dir():
            yield path, True
            continue
        found = sorted(
            inner for inner in path.rglob("*") if inner.is_file() and "/." not in f"/{inner.relative_to(path)}"
        )
        if not found:
            raise EcgenError("is an empty folder", path)
        # These name tests without being about a build.
        yield from ((inner, False) for inner in found if inner.suffix not in (".eb", ".patch", ".py", ".json", ".toml"))


@contextmanager
def _opened(path: Path) -> Iterator[Text]:
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else progress.display.get().reading(path) as stream:
            text = Text(stream, path)
            if text.is_truncated and not text.head:
                raise EcgenError("is a compressed file that stops before any text", path)
            yield text
    except OSError as error:
        raise EcgenError.from_os(error, path) from error


def _says_anything(run: Run) -> bool:
    return bool(run.failures or run.outcome or run.facts or run.host != Host())


def _build_folder(report: Path) -> Path:
    """The folder above `test-reports`, or above what is usually in it."""
    for names in (("test-reports",), ("python-pytest", "python-unittest")):
        if above := next((folder for folder in report.parents if folder.name in names), None):
            return above.parent
    return Path()


def _join(runs: dict[Path, list[Run]], folder: Path, failures: list[Failure], is_only: bool) -> None:
    logs = [path for path, found in runs.items() if len(found) == 1]
    near = [path for path in logs if path.parent in (folder, folder.parent)]
    candidates = [path for path in near if path.parent == folder] or near or (logs if is_only else [])
    path = candidates[0] if len(candidates) == 1 else folder / "test-reports"
    run = runs.get(path, [Build().run(str(path), Target())])[0]
    merged = list(run.failures)
    for failure in failures:
        same = [known for known in merged if all(mine in (None, other) for mine, other in zip(known[:3], failure[:3]))]
        if not failure.case and any(known.suite == failure.suite for known in merged):
            continue
        merged = [known for known in merged if known not in same or (known.signal and not known.case)]
        signal = next((known.signal for known in same if known.case and known.signal), failure.signal)
        merged.append(
            failure._replace(signal=signal, message=failure.message or next((known.message for known in same), None))
        )
    order = {
        suite: at for at, suite in reversed(list(enumerate(failure.suite for failure in (*run.failures, *merged))))
    }
    runs[path] = [run._replace(failures=sorted(merged, key=lambda failure: order[failure.suite]))]
