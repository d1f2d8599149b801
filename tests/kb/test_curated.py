"""The curated causes fit the errors that they were written for, and no others."""

import hashlib
import json
import re

import pytest

from ecgen.fixes import KINDS
from ecgen.kb.loading import load_entry
from tests.support import PYTORCH, ROOT

CURATED = sorted((ROOT / "knowledge/curated").glob("*.toml"))
SAMPLES = sorted((ROOT / "tests/data/reports/causes").glob("*.log"))


@pytest.fixture(scope="module")
def entries():
    return [load_entry(path, tuple(KINDS)) for path in CURATED]


def shows(symptom, text):
    if not (symptom.message or symptom.pattern):
        return False
    has_message = (symptom.message or "").lower() in text.lower()
    return has_message and bool(re.search(symptom.pattern or "", text, re.IGNORECASE))


def is_about(symptom, text):
    names = [symptom.suite, symptom.case]
    choices = [[name] if isinstance(name, str) else name for name in names if name]
    return all(any(name.rstrip("*") in text for name in choice) for choice in choices)


@pytest.mark.parametrize("log", SAMPLES, ids=lambda log: log.stem)
def test_one_entry_has_the_answer_to_each_sample(log, entries):
    answer, text = json.loads(log.with_suffix(".json").read_text()), log.read_text(encoding="utf-8")
    found = [entry for entry in entries if any(shows(it, text) and is_about(it, text) for it in entry.symptoms)]
    if not answer["kinds"]:
        assert found == []
        return
    [entry] = found
    assert entry.kind in answer["kinds"]
    assert entry.step in (None, answer["step"])
    cure = f"{entry.reason} {entry.advice}".lower()
    assert all(any(word in cure for word in words) for words in answer["advice"])
    assert not any(word in cure for word in answer.get("must_not_say", ()))
    if "fix" in answer:
        assert any(part in fix.name for part in answer["fix"] for fix in entry.fixes)


def test_every_entry_says_where_the_fault_lies(entries):
    assert [entry.id for entry in entries if entry.kind is None] == []


def test_patches_have_the_checksums_of_upstream(entries):
    patches = [fix for entry in entries for fix in entry.fixes if getattr(fix, "sha256", None)]
    assert patches
    for patch in patches:
        assert hashlib.sha256((PYTORCH / patch.name).read_bytes()).hexdigest() == patch.sha256
