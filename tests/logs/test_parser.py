"""Properties of the log readers. Seeded and quick; `make fuzz` runs them on many new examples."""

import io
from contextlib import suppress
from pathlib import Path

from hypothesis import given

from ecgen.errors import EcgenError
from ecgen.logs.formats.junit import Reports
from ecgen.logs.inputs import read_text
from ecgen.logs.text import Text
from tests.helpers import DATA
from tests.strategies import mutated

REPORTS = [path.read_bytes() for path in sorted((DATA / "reports").rglob("*.log"))]
XML = [path.read_bytes() for path in sorted((DATA / "runs").rglob("*.xml")) if b"<failure" in path.read_bytes()]


def read(content):
    runs = [found.run for found in read_text(Text(io.BytesIO(content), Path("a.log")))]
    last_line = content.count(b"\n") + 1
    for run in runs:
        assert all(failure.suite or failure.case for failure in run.failures)
        assert all(1 <= failure.line <= last_line for failure in run.failures)
        numbers = [line.number for line in run.output]
        assert numbers == sorted(numbers)


@given(mutated(REPORTS))
def test_any_text_is_read_as_a_log(content):
    read(b"\n" + content)


@given(mutated(XML))
def test_any_report_is_read_or_refused(content):
    reports = Reports()
    with suppress(EcgenError):
        reports.read(Path("a.xml"), Text(io.BytesIO(content), Path("a.xml")).blocks())
    assert all(failure.suite or failure.case for failure in reports.failures())
