"""The README, the manual and the demo say what ecgen does."""

import json
import os
import re
import subprocess
from pathlib import Path

import msgspec
import pytest

import ecgen as package
from tests.helpers import git, write
from tests.support import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


def assert_sample_is_in(output, page):
    """The first console block of a page may leave lines out, and cut one with three dots."""
    sample = re.search(r"(?s)```console\n(.*?)```", page.read_text())[1]
    lines = [line.partition("...")[0].rstrip() for line in sample.splitlines() if not line.startswith("$ ")]
    assert lines and [line for line in lines if line not in output] == []


def test_the_demo_commits_the_cure_and_prints_what_the_manual_shows():
    environment = os.environ | {"TMPDIR": str(Path.cwd())}
    out = subprocess.check_output(["sh", ROOT / "examples" / "demo.sh"], env=environment, text=True)
    checkout = out.split()[-1]
    assert git("branch", "--show-current", cwd=checkout) == "ecgen/PyTorch-2.6.0-foss-2024a"
    assert "with this fix it passed 3 of 3" in " ".join(git("log", "-1", cwd=checkout).split())
    assert re.findall(r"(?m)^  \+ (\w+)", out) == ["exclusion", "patch", "env", "patch"]
    for page in (ROOT / "README.md", DOCS / "fix.md", DOCS / "rerun.md"):
        assert_sample_is_in(out, page)


def test_the_saved_result_of_the_demo_is_of_its_log(ecgen):
    (saved,) = json.loads((ROOT / "examples" / "rerun.json").read_text())["runs"]
    (read,) = ecgen.json("triage", ROOT / "examples" / "failed-build.log")["runs"]
    assert saved["causes"][0]["excerpt"] == read["causes"][0]["excerpt"]


def test_the_sample_of_triage_is_what_it_prints(ecgen, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert_sample_is_in(ecgen("triage", "benchmarks/failures/matmul-tolerance-260.log").out, DOCS / "triage.md")


def test_the_entries_in_the_manual_are_valid(ecgen):
    entries = re.findall(r"(?s)```toml\n(.*?)```", (DOCS / "knowledge.md").read_text())
    for number, text in enumerate(entries):
        write(f"site/{number}.toml", text)
    assert entries
    ecgen("kb", "lint", "--knowledge", "site")


def test_every_key_of_a_result_is_in_the_manual():
    public = [getattr(package, name) for name in package.__all__]
    structs = [value for value in public if isinstance(value, type) and issubclass(value, msgspec.Struct)]
    keys = {key for struct in structs for key in struct.__struct_encode_fields__}
    page = (DOCS / "commands.md").read_text()
    assert keys and [key for key in keys if f'"{key}"' not in page] == []


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in list_anchors(target), f"{name}#{anchor}"
