"""What holds for every curated entry."""

import hashlib

import pytest

from ecgen.fixes import KINDS
from ecgen.kb.knowledge import load_entries
from tests.support import PYTORCH, ROOT

CURATED = sorted((ROOT / "knowledge/curated").glob("*.toml"))


@pytest.fixture(scope="module")
def entries():
    return [stored.entry for path in CURATED for stored in load_entries(path, tuple(KINDS))]


def test_every_entry_says_where_the_fault_lies(entries):
    assert [entry.id for entry in entries if entry.kind is None] == []


def test_patches_have_the_checksums_of_upstream(entries):
    patches = [fix for entry in entries for fix in entry.fixes if getattr(fix, "sha256", None)]
    assert patches
    for patch in patches:
        assert hashlib.sha256((PYTORCH / patch.name).read_bytes()).hexdigest() == patch.sha256
