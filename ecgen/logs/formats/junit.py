"""The JUnit XML files that the suites write into `test-reports`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import ParseError, XMLParser

from ecgen.errors import EcgenError
from ecgen.files import MB
from ecgen.logs.model import Failure, TestId
from ecgen.logs.names import SUITE, plain_suite
from ecgen.logs.trace import Source, Trace
from ecgen.logs.tracebacks import read_trace

MAX_DEPTH = 100
MAX_BYTES = 512 * MB
_MAX_TAG_BYTES = 16 * MB  # the parser holds a tag whole
_MAX_TEXT = 1 << 17  # that is read of one failure
# Tests print these all the same.
_NOT_IN_XML = re.compile(r"[\x01-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#(?:x1[bB]|27|0);")
_BEFORE_A_FAILURE = re.compile(r"(?=<(?:failure|error)\b)")


def is_xml(head: str) -> bool:
    return bool(re.match(r"\s*<(?:\?xml|testsuite|!DOCTYPE testsuite)", head))


class Reports:
    """The reports of one build. A case that is run again has the result of its last attempt."""

    def __init__(self) -> None:
        self._failed: dict[tuple[str, str, TestId], tuple[str, Failure]] = {}  # by host and backend, with the time
        self._passed: dict[tuple[str, str, TestId], str] = {}
        self.notes: list[str] = []

    def read(self, path: Path, blocks: Iterable[str]) -> None:
        report = _Report(path)
        try:
            report.parse(blocks)
        except ParseError as error:  # a suite that is killed may leave half a report
            if not (report.failed or report.passed):
                raise EcgenError(f"is not valid XML: {error}", path) from error
            self.notes.append(f"{path} is cut off or damaged, and was read only up to there: {error}")
        # Each backend of a distributed suite has a folder of its own, and a result of its own.
        backend = next((part for part in path.parts if part.startswith("dist-")), "")
        for (host, case), (time, failure) in report.failed.items():
            key = host, backend, case
            if key not in self._failed or self._failed[key][0] < time:
                self._failed[key] = time, failure
        for (host, case), time in report.passed.items():
            self._passed[host, backend, case] = max(self._passed.get((host, backend, case), ""), time)

    def failures(self) -> list[Failure]:
        final = {key[2]: it for key, (time, it) in self._failed.items() if self._passed.get(key, "") <= time}
        return list(final.values())


class _Report:
    """One file. It takes the parser's events itself: `iterparse` would hold all that the tests printed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        folder = path.absolute().parent.name.replace(".", "/")
        self._suite = plain_suite(folder) if re.fullmatch(SUITE, folder) and folder != "test_reports" else None
        self._depth = 0
        self._unparsed = 0  # characters since the last event
        self._line = 1
        self._time = self._host = ""
        self._case: Failure | None = None
        self._is_skipped = False
        self._message: str | None = None  # of the case's failure
        self._texts: list[str] = []  # its traceback, and what the case printed
        self._room = 0  # for more of those
        self.failed: dict[tuple[str, TestId], tuple[str, Failure]] = {}
        self.passed: dict[tuple[str, TestId], str] = {}

    def parse(self, blocks: Iterable[str]) -> None:
        parser = XMLParser(target=self)
        size = 0
        try:
            for block in blocks:
                size += len(block)
                self._unparsed += len(block)
                for piece in _BEFORE_A_FAILURE.split(_NOT_IN_XML.sub("", block)):  # the parser tells no line numbers
                    parser.feed(piece)
                    self._line += piece.count("\n")
                if size > MAX_BYTES or self._unparsed > _MAX_TAG_BYTES:
                    limits = f"{MAX_BYTES // MB} MB for XML and {_MAX_TAG_BYTES // MB} MB for a tag"
                    raise EcgenError(f"passes the limits of {limits}", self._path)
            parser.close()
        finally:
            self._keep_failure()

    def data(self, text: str) -> None:
        self._unparsed = 0
        if self._room > 0:
            self._texts.append(text[: self._room])
            self._room -= len(text)

    def doctype(self, *_: object) -> None:
        raise EcgenError(
            "has a DOCTYPE, which no test report has, and whose entities could fill the memory", self._path
        )

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self._unparsed = 0
        if self._depth > MAX_DEPTH:
            raise EcgenError(f"is nested deeper than the limit of {MAX_DEPTH}", self._path)
        if tag == "testsuite":
            self._time, self._host = attributes.get("timestamp", ""), attributes.get("hostname", "")
        elif tag == "testcase":
            self._case, self._is_skipped = self._identify(attributes), False
        elif tag == "skipped":
            self._is_skipped = True
        elif tag in ("failure", "error") and self._case and self._message is None:
            self._case = self._case._replace(line=self._line, file=str(self._path))
            self._message, self._room = attributes.get("message", ""), _MAX_TEXT
        elif tag in ("system-out", "system-err") and self._message is not None and len(self._texts) < _MAX_TEXT:
            self._texts.append("\n--- Captured output ---\n")
            self._room = _MAX_TEXT // 8

    def end(self, tag: str) -> None:
        self._depth -= 1
        self._room = 0
        if tag == "testcase" and self._case:
            key = self._host, self._case.id
            self._keep_failure()
            if not self._is_skipped and key not in self.failed:
                self.passed[key] = self._time
            self._case = None

    def _keep_failure(self) -> None:
        case, message, text = self._case, self._message, "".join(self._texts)
        self._message, self._texts = None, []
        if case is None or message is None or not (case.suite or case.case):
            return
        line = case.line or 1
        trace = read_trace(text, lambda place: line + text.count("\n", 0, place))
        if trace.source is not Source.TRACEBACK and message.strip():
            told = read_trace(message[:_MAX_TEXT], lambda _: line)
            trace = trace.joined(told).joined(Trace(Source.SUMMARY, message.strip().partition("\n")[0][:1000], line))
        self.failed[self._host, case.id] = self._time, trace.explains(case._replace(suite=case.suite or trace.suite))

    def _identify(self, attributes: dict[str, str]) -> Failure:
        *module, cls = attributes.get("classname", "").split(".")
        if cls.startswith("test_"):  # a plain function
            module, cls = [*module, cls], ""
        file = attributes.get("file", "").removesuffix(".py") or "/".join(module)
        suite = self._suite or (plain_suite(file) if re.fullmatch(SUITE, file) else None)
        case = re.match(r"test[^\s\[]*(?:\[.*\])?(?=$| )", attributes.get("name", ""))  # a subtest adds its parameters
        is_whole_file = not attributes.get("classname") and not self._is_function(attributes, suite)
        return Failure(suite) if case is None or is_whole_file else Failure(suite, cls or None, case[0])

    @staticmethod
    def _is_function(attributes: dict[str, str], suite: str | None) -> bool:
        """An error on import is reported as a case with the name of the file."""
        return attributes.get("name") != (suite or "").rpartition("/")[2]
