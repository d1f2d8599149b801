"""Each sample of a failed build gets its answer: the step, the line, the kind, the cure, and no harmful advice."""

import json
from functools import cache

import pytest

import ecgen
from tests.helpers import DATA, easyconfig, write

SAMPLES = sorted([*(DATA / "reports" / "causes").glob("*.log"), *(DATA / "builds").glob("*.log")])


def skipped(changes):
    """The suites that lose all their tests, and those that lose a case."""
    whole = {change.value for change in changes if change.kind == "exclusion"}
    return whole, {change.value.partition("::")[0] for change in changes if change.kind == "skip-test"}


@cache
def triage(log):
    (run,) = ecgen.triage(log).runs
    return run


def update(version, logs=()):
    return ecgen.update(easyconfig(version=version), log=logs, accept="all", dry_run=True).easyconfigs[0]


@cache
def excluded_without_a_log(version):
    return skipped(update(version).changes)[0]


@pytest.mark.parametrize("log", SAMPLES, ids=lambda path: path.stem)
def test_triage(log):
    answer = json.loads(log.with_suffix(".json").read_text())
    run = triage(log)
    found = {"outcome": run.outcome, "step": run.step, "gpus": run.gpu_count}
    assert {key: answer.get(key, value) for key, value in found.items()} == found
    if answer.get("kinds") == []:
        assert run.causes == ()
        return

    cause = run.causes[0]
    assert cause.kind in answer.get("kinds", [cause.kind])
    assert cause.line in [line.line for line in cause.excerpt]
    assert any(text in cause.error for text in answer["error"])
    assert cause.error[:20] in log.read_text(encoding="utf-8").split("\n")[cause.line - 1]
    cure = " ".join([cause.summary, cause.advice or "", *(fix.value for fix in cause.fixes)]).lower()
    assert [words for words in answer.get("advice", ()) if not any(word.lower() in cure for word in words)] == []
    assert [word for word in answer.get("must_not_say", ()) if word.lower() in cure] == []
    assert "fix" not in answer or any(part in cause.fixes[0].value for part in answer["fix"])
    whole, cases = skipped([fix for each in run.causes for fix in each.fixes])
    banned = answer.get("must_not_skip", ())
    assert not (whole | cases if banned == "*" else whole & set(banned))


@pytest.mark.parametrize("name", ["compile", "meson-missing-program", "pytest-three-errors", "ext-import-name"])
def test_a_saved_result_gives_the_same_causes(ecgen, name):
    (log,) = (path for path in SAMPLES if path.stem == name)
    saved = write("saved.json", ecgen("triage", log, "--json").out)
    first, second = (ecgen.json("triage", path)["runs"][0]["causes"] for path in (log, saved))
    assert first == second


@pytest.mark.parametrize("log", SAMPLES, ids=lambda path: path.stem)
@pytest.mark.slow
def test_update_hides_nothing_either(log):
    version = (triage(log).easyconfig or "PyTorch-2.6.0").split("-")[1]
    logged = update(version, log)
    cures = json.loads(log.with_suffix(".json").read_text()).get("fix", ())
    assert skipped(logged.changes + logged.suggestions)[0] - set(cures) == excluded_without_a_log(version)
