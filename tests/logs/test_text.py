"""A long output keeps its start, its errors and its end."""

from tests.logs.samples import FILLER, FILLER_LINES, printed, run_of, texts


def test_an_error_in_the_middle_is_kept_with_the_lines_around_it():
    error = "CMake Error at a.txt:1 (message):\n  no way\n"
    run = run_of(f"== building...\nfirst\n{FILLER}{error}{FILLER}last\n")
    assert (FILLER_LINES + 4, "  no way") in run.output
    assert (run.output[0].text, run.output[-1], run.notes) == ("first", (2 * FILLER_LINES + 5, "last"), [])
    assert len(run.output) < FILLER_LINES / 2


def test_errors_beyond_the_limit_are_mentioned():
    run = run_of(FILLER + "".join(f"a.c:{number}:1: error: no\n" for number in range(2000)) + FILLER)
    assert "a.c:0:1" in printed(run) and "only the first 300 errors" in run.notes[0]


def test_a_long_line_keeps_both_ends():
    (line,) = texts(run_of(f"g++ {'-Ia ' * 9000}a.c:1:2: error: no").output)
    assert line.startswith("g++ ") and line.endswith("error: no") and len(line) < 2100
