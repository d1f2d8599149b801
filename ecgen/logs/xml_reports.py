"""The JUnit XML files that the suites write into `test-reports`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import ParseError, XMLParser

from ecgen.errors import EcgenError
from ecgen.files import MB
from ecgen.logs.model import Failure
from ecgen.logs.patterns import SUITE, plain_suite

MAX_DEPTH = 100
MAX_BYTES = 512 * MB
_MAX_TAG_BYTES = 16 * MB  # the parser holds a tag whole


def is_xml(head: str) -> bool:
    return bool(re.match(r"\s*<(?:\?xml|testsuite|!DOCTYPE testsuite)", head))


class Reports:
    """The reports of one build. A case that is run again has the result of its last attempt."""

    def __init__(self) -> None:
        self._failed: dict[tuple[str, Failure], tuple[str, str | None]] = {}  # with the time and the message
        self._passed: dict[tuple[str, Failure], str] = {}

    def read(self, path: Path, blocks: Iterable[str]) -> None:
        report = _Report(path)
        report.parse(blocks)
        # Each backend of a distributed suite has a folder of its own, and a result of its own.
        backend = next((part for part in path.parts if part.startswith("dist-")), "")
        for case, (time, message) in report.failed.items():
            self._failed[backend, case] = max(
                self._failed.get((backend, case), ("", None)), (time, message), key=lambda pair: pair[0]
            )
        for case, time in report.passed.items():
            self._passed[backend, case] = max(self._passed.get((backend, case), ""), time)

    def failures(self) -> list[Failure]:
        final = (
            case._replace(message=message)
            for (backend, case), (time, message) in self._failed.items()
            if self._passed.get((backend, case), "") <= time
        )
        return list({failure[:3]: failure for failure in final}.values())


class _Report:
    """One file. It takes the parser's events itself: `iterparse` would hold all that the tests printed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        folder = path.absolute().parent.name.replace(".", "/")
        self._suite = plain_suite(folder) if re.fullmatch(SUITE, folder) and folder != "test_reports" else None
        self._depth = 0
        self._unparsed = 0  # characters since the last event
        self._time = ""
        self._case: Failure | None = None
        self._is_skipped = False
        self.failed: dict[Failure, tuple[str, str | None]] = {}
        self.passed: dict[Failure, str] = {}

    def parse(self, blocks: Iterable[str]) -> None:
        parser = XMLParser(target=self)
        size = 0
        try:
            for block in blocks:
                size += len(block)
                self._unparsed += len(block)
                parser.feed(block)
                if size > MAX_BYTES or self._unparsed > _MAX_TAG_BYTES:
                    limits = f"{MAX_BYTES // MB} MB for XML and {_MAX_TAG_BYTES // MB} MB for a tag"
                    raise EcgenError(f"passes the limits of {limits}", self._path)
            parser.close()
        except ParseError as error:
            raise BrokenReport(f"is not valid XML: {error}", self._path) from error

    def data(self, text: str) -> None:
        self._unparsed = 0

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
            self._time = attributes.get("timestamp", "")
        elif tag == "testcase":
            self._case, self._is_skipped = self._identify(attributes), False
        elif tag == "skipped":
            self._is_skipped = True
        elif tag in ("failure", "error") and self._case and (self._case.suite or self._case.case):
            self.failed[self._case] = self._time, attributes.get("message", "").partition("\n")[0][:500] or None

    def end(self, tag: str) -> None:
        self._depth -= 1
        if tag == "testcase" and self._case:
            if not self._is_skipped and self._case not in self.failed:
                self.passed[self._case] = self._time
            self._case = None

    def _identify(self, attributes: dict[str, str]) -> Failure:
        *module, cls = attributes.get("classname", "").split(".")
        if cls.startswith("test_"):  # a plain function
            module, cls = [*module, cls], ""
        file = attributes.get("file", "").removesuffix(".py") or "/".join(module)
        suite = self._suite or (plain_suite(file) if re.fullmatch(SUITE, file) else None)
        case = re.match(r"test\w*(?:\[.*\])?(?=$| )", attributes.get("name", ""))  # a subtest adds its parameters
        is_whole_file = not attributes.get("classname") and not self._is_function(attributes, suite)
        return Failure(suite) if case is None or is_whole_file else Failure(suite, cls or None, case[0])

    @staticmethod
    def _is_function(attributes: dict[str, str], suite: str | None) -> bool:
        """An error on import is reported as a case with the name of the file."""
        return attributes.get("name") != (suite or "").rpartition("/")[2]


class BrokenReport(EcgenError):
    """A suite that is killed may leave half a report."""
