"""When no tolerance is offered, and how one is rounded."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgen.cures.tolerance import MAX_ROUNDS, round_up
from ecgen.errors import EcgenError
from ecgen.suites import CaseId
from ecgen.trials.model import Ending, Trial
from tests.software.fakes import find_tolerance, reader, suites

SUITE = """from torch.testing._comparison import assert_close

class TestA:
    def test_a(self):
        assert_close(1.0, 1.1)
"""


def mismatch(absolute, relative, atol=1e-5):
    return (
        f"Greatest absolute difference: {absolute} at index (7, 1) (up to {atol} allowed)\n"
        f"Greatest relative difference: {relative} at index (7,) (up to 1.3e-06 allowed)"
    )


class Scripted:
    """A bench on which the case fails with one error after another."""

    def __init__(self, errors):
        self._errors = iter(errors)

    def patched(self, patch):
        return self

    def run(self, *arguments):
        return Trial(Ending.FAILED, "AssertionError", next(self._errors))


@pytest.mark.parametrize(
    ("errors", "refusal"),
    [
        ([mismatch("nan", "nan")], "NaN"),
        ([mismatch("inf", "inf")], "infinite"),
        (["Greatest absolute difference: 1 at index (0,)\nGreatest relative difference: 1e-06 at index (0,)"], "integ"),
        ([mismatch(0.002, "inf")], "beyond the cap"),
        ([mismatch(0.2, 0.2, atol=0.1)], "beyond the cap"),
        ([mismatch(2e-5, 1.0), mismatch(9e-4, 1.0, 3e-5), mismatch(0.002, 1.0, 1e-3)], "beyond the cap"),
        ([mismatch(2e-5, 1.0)] * 2, "does not reach"),
        ([mismatch(2e-5, 1.0), "False is not true"], "no comparison"),
        ([mismatch(n * 1e-4 - 9e-5, 1.0, max(n - 1, 0.1) * 1e-4 + 1e-4) for n in range(2, MAX_ROUNDS + 3)], "rounds"),
    ],
)
def test_no_tolerance_is_offered(errors, refusal):
    bench, tests = Scripted(errors), reader(suites(test_x=SUITE))
    with pytest.raises(EcgenError, match=refusal):
        find_tolerance(bench, tests, CaseId("test_x", "TestA", "test_a"), bench.run())


@given(st.floats(1e-12, 1))
def test_a_round_value_has_one_digit_and_is_the_next_above(value):
    rounded = round_up(value)
    assert value * (1 - 1e-11) <= rounded <= 2 * value
    assert rounded == float(f"{rounded:.0e}") == round_up(rounded)
