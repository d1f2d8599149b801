"""The JUnit XML files that the suites write into `test-reports`, counted as the easyblock counts them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from xml.parsers import expat

from ecgen.errors import EcgenError
from ecgen.files import MB
from ecgen.logs.model import Failure
from ecgen.logs.names import SUITE, plain_suite
from ecgen.logs.tracebacks import Source, Trace, read_trace

MAX_DEPTH = 100
MAX_BYTES = 512 * MB
MAX_FAILURE = 16 * MB  # and for a tag, which the parser holds whole
# Tests print these all the same.
_NOT_IN_XML = re.compile(r"[\x01-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#(?:x1[bB]|27|0);")
_DECLARATION = re.compile(r"<\?xml .*?\?>")
_CaseKey = tuple[str, str, "str | None", str, str]  # host, backend, suite, class with its module, and name


def is_xml(head: str) -> bool:
    return bool(re.match(r"(?:\s|<!--(?:[^-]|-(?!->))*-->)*<(?:\?xml|testsuite|!DOCTYPE testsuite)", head))


def reports_folder(report: Path) -> Path:
    """Give the folder above `test-reports`, or above what is usually in it."""
    for names in (("test-reports",), ("python-pytest", "python-unittest")):
        if above := next((folder for folder in report.parents if folder.name in names), None):
            return above.parent
    folder = report.parent
    while folder.name.startswith("dist-") or re.fullmatch(SUITE, folder.name.replace(".", "/")):
        folder = folder.parent
    return folder


class Reports:
    """The reports of one build. A case that has passed in any of them has not failed."""

    def __init__(self) -> None:
        self._failed: dict[_CaseKey, Failure] = {}
        self._passed: set[_CaseKey] = set()
        self.notes: list[str] = []

    def read(self, path: Path, blocks: Iterable[str]) -> None:
        report = _Report(path)
        try:
            report.parse(blocks)
        except expat.ExpatError as error:  # a suite that is killed may leave half a report
            if not (report.failed or report.passed):
                raise EcgenError(f"is not valid XML: {error}", path) from error
            self.notes.append(f"{path} is cut off or damaged, and was read only up to there: {error}")
        for key, failure in report.failed.items():
            self._failed.setdefault(key, failure)
        self._passed |= report.passed - report.failed.keys()

    def failures(self) -> list[Failure]:
        return [failure for key, failure in self._failed.items() if key not in self._passed]


class _Report:
    """One file. It takes the parser's events itself: `iterparse` would hold all that the tests printed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        folder = path.absolute().parent
        name = folder.name.replace(".", "/")
        self._suite = (
            plain_suite(name) if re.fullmatch(SUITE, name) and name not in ("test_reports", "run_test") else None
        )
        # Each backend of a distributed suite has a folder of its own, and a result of its own.
        self._backend = folder.parent.name if folder.parent.name.startswith("dist-") else ""
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.CharacterDataHandler, self._parser.StartDoctypeDeclHandler = self._add_text, self._refuse_doctype
        self._open_tags: list[str] = []
        self._held = 0  # characters since the last event, or since a failure began
        self._host = ""
        self._case: tuple[_CaseKey, Failure] | None = None
        self._is_skipped = False
        self._message: str | None = None  # of the case's failure
        self._traceback: list[str] = []
        self._printed: list[str] = []
        self.failed: dict[_CaseKey, Failure] = {}
        self.passed: set[_CaseKey] = set()

    def parse(self, blocks: Iterable[str]) -> None:
        size = 0
        try:
            for block in blocks:
                # The text is decoded by now, and an editor may have put a blank line first.
                self._held += len(block)
                self._parser.Parse(_NOT_IN_XML.sub("", block if size else _DECLARATION.sub("", block, 1)))
                size += len(block)
                if size > MAX_BYTES or self._held > MAX_FAILURE:
                    limits = f"{MAX_BYTES // MB} MB for XML and {MAX_FAILURE // MB} MB for a tag or a failure"
                    raise EcgenError(f"passes the limits of {limits}", self._path)
            self._parser.Parse("", True)
        finally:
            self._keep_failure()

    def _refuse_doctype(self, *_: object) -> None:
        raise EcgenError(
            "has a DOCTYPE, which no test report has, and whose entities could fill the memory", self._path
        )

    def _add_text(self, text: str) -> None:
        if self._message is not None and self._open_tags[-1] in ("failure", "error"):
            self._traceback.append(text)
            return
        if self._message is not None and self._open_tags[-1] in ("system-out", "system-err"):
            self._printed += [text] if len(self._printed) < 10_000 else []
        self._held = 0

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._open_tags.append(tag)
        self._held = 0
        if len(self._open_tags) > MAX_DEPTH:
            raise EcgenError(f"is nested deeper than the limit of {MAX_DEPTH}", self._path)
        if tag == "testsuite":
            self._host = attributes.get("hostname", "")
        elif tag == "testcase":
            self._case, self._is_skipped = self._identify(attributes), False
        elif tag == "skipped":
            self._is_skipped = attributes.get("type") != "pytest.xfail"
        elif tag in ("failure", "error") and self._case and self._message is None:
            key, failure = self._case
            self._case = key, failure._replace(line=self._parser.CurrentLineNumber, file=str(self._path))
            self._message = attributes.get("message", "").strip()

    def _end(self, tag: str) -> None:
        self._open_tags.pop()
        if self._traceback and tag in ("failure", "error"):
            self._traceback.append("\n")
        if tag == "testcase" and self._case:
            if self._message is None and not self._is_skipped:
                self.passed.add(self._case[0])
            self._keep_failure()
            self._case = None

    def _keep_failure(self) -> None:
        message, text, printed = self._message, "".join(self._traceback), "".join(self._printed)
        self._message, self._traceback, self._printed = None, [], []
        if self._case is None or message is None or not any(self._case[1].id):
            return
        key, failure = self._case
        line = failure.line or 1
        whole = f"{text}--- Captured output ---\n{printed}" if printed else text
        trace = read_trace(whole, lambda place: line + text.count("\n", 0, place))
        if trace.source is not Source.TRACEBACK and message:
            summary = Trace(Source.SUMMARY, message.partition("\n")[0][:1000], line)
            trace = trace.joined(read_trace(message, lambda _: line)).joined(summary)
        self.failed.setdefault(key, trace.explains(failure._replace(suite=failure.suite or trace.suite)))

    def _identify(self, attributes: dict[str, str]) -> tuple[_CaseKey, Failure]:
        owner, name = attributes.get("classname", ""), attributes.get("name", "")
        *module, cls = owner.split(".")
        if cls.startswith("test_"):  # a plain function
            module, cls = [*module, cls], ""
        file = attributes.get("file", "").removesuffix(".py") or "/".join(module)
        suite = self._suite or (plain_suite(file) if re.fullmatch(SUITE, file) else None)
        owner = owner.removeprefix("test.").removeprefix(f"{suite}.".replace("/", "."))
        case = re.match(r"test[^\s\[]*(?:\[.*\])?(?=$| )", name)  # a subtest adds its parameters
        # An error on import is reported as a case with the name of the file.
        is_whole_file = not attributes.get("classname") and name == (suite or "").rpartition("/")[2]
        failure = Failure(suite) if case is None or is_whole_file else Failure(suite, cls or None, case[0])
        return (self._host, self._backend, suite, owner, name), failure
