"""Properties of the log readers. Seeded and quick; `make fuzz` runs them on many new examples."""

import io
from pathlib import Path

from hypothesis import given

from ecgen.logs.reading import read_text
from ecgen.logs.unpacking import Text
from tests.helpers import DATA
from tests.strategies import mutated


@given(mutated([path.read_bytes() for path in sorted((DATA / "reports").rglob("*.log"))]))
def test_any_text_is_read_as_a_log(content):
    for found in read_text(Text(io.BytesIO(b"\n" + content), Path("a.log"))):
        assert all(failure.suite or failure.case for failure in found.run.failures)
        numbers = [line.number for line in found.run.output]
        assert numbers == sorted(numbers)
