"""What a release has saved opens whole in every later one."""

import json

import pytest

from tests.helpers import BARE, DATA, write

SAVED = DATA / "saved-1"
CONCLUSIONS = {"causes", "to_pass", "notes", "cured", "failures", "verdict", "reason", "cause", "fixes", "rerun"}


def assert_facts_are_kept(before, now):
    """Keys may have been added."""
    for key in before.keys() - CONCLUSIONS:
        if isinstance(before[key], dict):
            assert_facts_are_kept(before[key], now[key])
        else:
            assert (key, now[key]) == (key, before[key])


def proofs(failure):
    """A doubt about a proof may have been put before it."""
    keys = "kind", "value", "atol", "rtol"
    return [[*map(fix.get, keys), fix["proof"].rpartition(": ")[2]] for fix in failure["fixes"] if fix["proof"]]


@pytest.mark.parametrize("name", ["rerun.json", "triage.json"])
def test_the_facts_of_each_build_are_all_there(ecgen, name):
    saved, opened = json.loads((SAVED / name).read_text()), ecgen.json("triage", SAVED / name, *BARE)
    assert len(opened["runs"]) == len(saved["runs"])
    for before, now in zip(saved["runs"], opened["runs"]):
        assert_facts_are_kept(before, now)
        assert set(before["notes"]) <= set(now["notes"])
        assert {(cause["error"], cause["line"]) for cause in before["causes"] if cause["error"]} <= {
            (cause["error"], cause["line"]) for cause in now["causes"]
        }


def test_each_failure_keeps_its_trial_and_its_proofs(ecgen):
    (saved,) = json.loads((SAVED / "rerun.json").read_text())["runs"]
    (opened,) = ecgen.json("triage", SAVED / "rerun.json", *BARE)["runs"]
    assert len(opened["failures"]) == len(saved["failures"]) == 4
    for before, now in zip(saved["failures"], opened["failures"]):
        assert_facts_are_kept(before, now)
        assert all(proof in proofs(now) for proof in proofs(before) if proof[0] != "env")  # that is a site's
    assert [fix["proved"] for fix in opened["failures"][2]["fixes"]] == [True, True]


@pytest.mark.parametrize("log", sorted((DATA / "builds").glob("*.log")), ids=lambda path: path.stem)
def test_a_result_gives_the_causes_that_its_log_gave(ecgen, log):
    saved = ecgen.json("triage", log, *BARE)
    opened = ecgen.json("triage", write("saved.json", json.dumps(saved)), *BARE)
    before, now = (
        [(cause["kind"], cause["error"], cause["line"]) for run in result["runs"] for cause in run["causes"]]
        for result in (saved, opened)
    )
    assert now == before
