"""Every entry of the catalogue is reached by what its tool prints, and by nothing but a diagnosis."""

import re

import pytest

import ecgen
from ecgen.diagnosis.explain import Matcher
from ecgen.fixes import KINDS
from ecgen.kb.knowledge import Knowledge
from tests.diagnosis.builds import causes_of, entry_id
from tests.helpers import DATA, easyconfig

CATALOGUE = Knowledge(tuple(KINDS)).catalogue
# Kept apart from the catalogue, so that no entry is lost or changes its kind unnoticed.
EXPECTED = dict(line.split() for line in (DATA / "catalogue.txt").read_text().splitlines())


def test_no_entry_is_lost():
    assert {entry.id: entry.kind for entry in CATALOGUE} == EXPECTED


def test_each_example_reaches_its_own_entry():
    """One that does not is hidden by another entry."""
    matchers, hidden = {}, []
    for entry in CATALOGUE:
        step, has_condition = entry.steps[0] if entry.step else "build", bool(entry.when.conditions)
        software = "toolz" if entry.id == "tests-before-install" else entry.software or "demo"
        key = step, software, has_condition
        if key not in matchers:
            rivals = [rival for rival in CATALOGUE if step in rival.steps and rival.is_about(software)]
            rivals = [rival for rival in rivals if has_condition or not rival.when.conditions]
            matchers[key] = Matcher([(rival, symptom) for rival in rivals for symptom in rival.symptoms], software)
        for symptom in entry.symptoms:
            match = matchers[key].find_best(symptom.example.partition("\n")[0], symptom.example)
            if match is None or match.entry is not entry:
                hidden.append((entry.id, symptom.example[:60], match and match.entry.id))
    assert not hidden, "\n".join(map(str, hidden))


def test_free_text_never_goes_into_a_command():
    for entry in CATALOGUE:
        commands = " ".join(re.findall("`[^`]*`", entry.advice))
        wordings = " ".join(f"{symptom.wording} {symptom.near}" for symptom in entry.symptoms)
        assert [name for name in re.findall(r"\{(\w+)\*\}", wordings) if f"{{{name}}}" in commands] == []


def test_only_a_missing_dependency_is_captured_under_the_names_that_fixes_are_found_by():
    for entry in CATALOGUE:
        captures = re.search(r"(\{|P<)(program|header|library|module|package)\b", str(entry.symptoms))
        assert not captures or entry.kind == "dependency", entry.id


def test_it_stays_on_without_the_built_in_knowledge():
    assert (
        entry_id(causes_of("make: bison: No such file or directory", no_builtin_knowledge=True)[0]) == "missing-command"
    )


def test_it_stays_out_of_a_query(ecgen):
    assert EXPECTED.keys().isdisjoint(entry["id"] for entry in ecgen.json("kb", "query")["entries"])


def test_an_update_without_a_log_does_not_load_it(monkeypatch):
    monkeypatch.setattr(Knowledge, "catalogue", property(lambda _: pytest.fail("the catalogue was loaded")))
    assert ecgen.update(easyconfig(version="2.6.0"), dry_run=True).easyconfigs[0].changes
