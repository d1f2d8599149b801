"""Properties of the reader. Seeded and quick; `make fuzz` runs them on many new examples."""

import io
import re
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecgen.errors import EcgenError
from ecgen.logs import parser, text
from ecgen.logs.formats.junit import Reports
from ecgen.logs.inputs import read_text
from tests.helpers import DATA
from tests.logs.samples import FILLER, PASSING, sample_id
from tests.strategies import mutated

PATHS = sorted(DATA.rglob("*.log"))
SMALL = [path.read_bytes() for path in PATHS if path.stat().st_size < 10_000]
# After these, a program may print any amount that tells nothing.
ROOM = re.compile(rb"^(?:Output \(stdout.*|.*and output:|-+ Captured .*|Executing \[.*|.* PASSED .*)\n", re.MULTILINE)
LINES = st.lists(st.sampled_from(["g++ -Werror -c a.cpp\n", "a.c:1:2: error: no\n", "\n", "x" * 40 + "\n"]))
XML = [path.read_bytes() for path in sorted((DATA / "runs").rglob("*.xml")) if b"<failure" in path.read_bytes()]
PADDINGS = [FILLER.encode(), PASSING.encode()]


def read(content):
    return [file.run for file in read_text(text.Text(io.BytesIO(content), Path("a.log")))]


def facts(runs, numbers=lambda number: number):
    """All that was read but the output, with the numbers that the lines have without any padding."""
    return [
        run._replace(
            output=None,
            message=[(numbers(number), line) for number, line in run.message],
            easyblock_verdict=run.easyblock_verdict and run.easyblock_verdict.text,
            failures=[failure._replace(line=numbers(failure.line), excerpt=None) for failure in run.failures],
        )
        for run in runs
    ]


def assert_padding_changes_nothing(content, place, padding):
    above, added = content.count(b"\n", 0, place), padding.count(b"\n")
    plain, padded = read(content), read(content[:place] + padding + content[place:])

    def without_padding(number):
        return number - added if number > above else number

    assert facts(padded, without_padding) == facts(plain)
    for short, long in zip(plain, padded):
        assert set(short.output) - {line for line in short.output if not line.text} <= {
            (without_padding(number), line) for number, line in long.output
        }


@given(mutated(SMALL))
def test_any_text_is_read(content):
    for run in read(b"\n" + content):
        assert all(failure.suite or failure.case for failure in run.failures)
        assert all(1 <= failure.line <= content.count(b"\n") + 2 for failure in run.failures)
        assert all(not failure.excerpt or failure.excerpt.error in failure.excerpt.lines for failure in run.failures)
        numbers = [line.number for line in run.output]
        assert numbers == sorted(numbers)


@settings(max_examples=max(1, settings().max_examples // 2))
@given(
    st.sampled_from([path for path in PATHS if ROOM.search(path.read_bytes())]), st.sampled_from(PADDINGS), st.data()
)
def test_no_answer_depends_on_how_much_a_command_printed(path, padding, data):
    content = path.read_bytes()
    place = data.draw(st.sampled_from([room.end() for room in ROOM.finditer(content)]))
    if padding is PADDINGS[1] and not content[:place].endswith(b"%]\n"):
        padding = PADDINGS[0]  # a test that passes does tell something elsewhere
    size = data.draw(st.integers(0, len(padding)))
    assert_padding_changes_nothing(content, place, padding[: padding.rfind(b"\n", 0, size) + 1])


@pytest.mark.parametrize("path", sorted(DATA.glob("reports/*.log")), ids=sample_id)
def test_a_paste_is_read_alike_in_the_middle_of_a_long_text(path):
    content = b"\n" + path.read_bytes() + b"\n"
    line = PADDINGS[0].splitlines(keepends=True)[0]
    short, long = (read(padding + content + padding) for padding in (line, line * 7001))
    assert facts(long, lambda number: number - 7000) == facts(short)


@given(st.sampled_from(PATHS), st.integers(100, 30_000))
def test_no_answer_depends_on_where_the_pages_end(path, block):
    content = path.read_bytes()
    whole = read(content)
    with patch.object(text, "BLOCK_BYTES", block):
        assert read(content) == whole


@pytest.mark.parametrize("path", PATHS, ids=sample_id)
def test_the_cues_miss_no_line_that_matters(path):
    picked = read(path.read_bytes())
    with patch.object(parser, "_CUES", [re.compile(r"\n(?=.)")]):
        assert read(path.read_bytes()) == picked


@given(LINES, st.integers(1, 50))
def test_an_output_is_the_same_in_any_portions(lines, size):
    lines *= 12
    with patch.multiple(text, END=200, _ABOVE=2, _BELOW=3, MAX_ERRORS=5):
        whole, in_portions = text.Output(), text.Output()
        whole.add([text.Piece(1, "".join(lines))])
        for start in range(0, len(lines), size):
            in_portions.add([text.Piece(start + 1, "".join(lines[start : start + size]))])
        kept = whole.lines()
        assert in_portions.lines() == kept
    assert all(lines[number - 1] == f"{line}\n" for number, line in kept)
    assert not lines or kept[-1].number == len(lines)


@given(mutated(XML))
def test_any_report_is_read_or_refused(content):
    reports = Reports()
    with suppress(EcgenError):
        reports.read(Path("a.xml"), text.Text(io.BytesIO(content), Path("a.xml")).blocks())
    assert all(failure.suite or failure.case for failure in reports.failures())
