"""The XML reports are counted as the easyblock counts them."""

from pathlib import Path

import pytest

from ecgen.logs.inputs import read_runs
from tests.helpers import write
from tests.logs.samples import xml
from tests.logs.test_merge import FAILURE, REPORT, ids

STATES = {"failed": FAILURE, "passed": "", "skipped": "<skipped/>", "xfailed": '<skipped type="pytest.xfail"/>'}


@pytest.mark.parametrize("other", STATES)
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("folder", "cls"), [("python-pytest", "A"), ("dist-gloo", "A"), ("python-pytest", "a.test_b.A")]
)
def test_as_many_fail_as_for_the_easyblock(other, order, folder, cls):
    from easybuild.easyblocks.pytorch import get_test_results

    reports = [("python-pytest", "A", "failed"), (folder, cls, other)][::order]
    for number, (backend, owner, state) in enumerate(reports):
        text = xml(("test_a", STATES[state]), at=f"2025-03-0{number + 1}").replace('"A"', f'"{owner}"')
        counts = '<testsuite tests="2" errors="0" failures="1" skipped="1" '
        write(f"dist-builds/test-reports/{backend}/test_x/test_x-{number}.xml", text.replace("<testsuite ", counts))
    has_failed = any(suite.failures for suite in get_test_results(Path("dist-builds/test-reports")).values())
    assert ids("dist-builds") == [["test_x::A::test_a"] * has_failed]


def test_its_own_message_beats_what_a_test_printed():
    printed = "<system-err>Traceback (most recent call last):\nKeyError: 1</system-err>"
    write(REPORT, xml(("test_a", f'<failure message="Failed: Unexpected success"/>{printed}')))
    (failure,) = read_runs(["build"])[0].failures
    assert (failure.error, failure.details) == ("Failed: Unexpected success", ("KeyError: 1",))


@pytest.mark.parametrize(("host", "cases"), [("node1", []), ("node2", ["test_x::A::test_a"])])
def test_only_a_pass_on_the_same_machine_hides_a_failure(host, cases):
    write(REPORT, xml(("test_a", FAILURE)))
    write(REPORT.replace("-1", "-2"), xml(("test_a", ""), at="2025-03-02T10:00:00", host=host))
    assert ids("build") == [cases]


@pytest.mark.parametrize("named", ["build", REPORT])
@pytest.mark.parametrize("end", ["KeyError", "test_b"])
def test_a_report_that_is_cut_off(named, end):
    write(REPORT, xml(("test_a", FAILURE), ("test_b", "")).partition(end)[0])
    (run,) = read_runs([named])
    assert [failure.case for failure in run.failures] == ["test_a"]
    assert f"{REPORT} is cut off" in run.notes[0]
