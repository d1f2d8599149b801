"""Any log gets a diagnosis, and none that hides a broken build."""

import tempfile
from pathlib import Path

from hypothesis import given

import ecgen
from ecgen.cli.triage_report import view_of
from tests.helpers import DATA
from tests.strategies import mutated

SAMPLES = [path.read_bytes() for path in sorted((DATA / "reports").rglob("*.log"))]


@given(mutated(SAMPLES))
def test_only_a_test_at_fault_is_given_up(content):
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "a.log")
        log.write_bytes(b"\n" + content)
        try:
            result = ecgen.triage(log, no_builtin_knowledge=True, robot_paths="")
        except ecgen.EcgenError as error:
            assert "is not text" in str(error)
            return
    assert len(view_of(result, is_verbose=False).rows) == len(result.runs)
    for cause in (cause for run in result.runs for cause in run.causes):
        assert cause.kind in ("test", "unknown") or not cause.fixes
