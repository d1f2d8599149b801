"""`ecgen check` on folders, on many cores, and in a CI job."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import ecgen as library
from ecgen.commands import parallel
from tests.helpers import easyconfig, excluding, patch, sha, write
from tests.rules.samples import PLACES, SUM, kit, listing


def test_a_folder_means_all_below_it_but_the_hidden_and_archived(ecgen):
    for folder in ("tree", "tree/k/Kit", "elsewhere", "tree/.git", "tree/__archive__/k"):
        kit("sources = ['a.tgz']", folder=folder)
    Path("tree/linked").symlink_to("../elsewhere")
    Path("tree/k/loop").symlink_to("..")
    Path("tree/dead.eb").symlink_to("gone")
    found = ecgen.json("check", "tree", "tree/k", status=1)["findings"]
    assert [(it["path"], it["code"]) for it in found] == [
        ("tree/Kit-1.0.eb", "checksum-missing"),
        ("tree/dead.eb", "unreadable"),
        ("tree/k/Kit/Kit-1.0.eb", "checksum-missing"),
        ("tree/linked/Kit-1.0.eb", "checksum-missing"),
    ]
    assert "holds no easyconfig" in ecgen.refuses("check", write("empty/README", "").parent)


def test_a_broken_file_that_many_share_is_one_finding(ecgen):
    listing(), listing(version="2.0"), write("checksums.json", "{")
    assert [it["path"] for it in ecgen.json("check", ".", status=1)["findings"]] == ["checksums.json"]


def test_the_closing_line_says_what_was_not_tried(ecgen):
    path = listing(checksums=[SUM])
    assert ecgen("check", path).out.endswith("0 warnings. Without a source, patches and suite names were not tried\n")
    assert ecgen("check", path, "--source", write("src/a.c", "").parent).out.endswith("0 warnings\n")


def test_annotations_are_escaped_and_count_from_the_repository(ecgen, monkeypatch):
    path = listing(folder="a,b:c", patches=["100%\n::error::.patch"], checksums=[SUM, SUM])
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd()))
    annotation, _ = ecgen("check", path.absolute(), "--format", "github", status=1).out.splitlines()
    assert annotation.startswith(
        "::error file=a%2Cb%3Ac/Kit-1.0.eb,line=8,title=patch-missing::100%25%0A::error::.patch"
    )
    assert "cannot go together" in ecgen.refuses("check", path, "--format", "github")


@pytest.mark.parametrize("place", PLACES)
def test_a_new_hash_reaches_all_that_list_the_patch(ecgen, place):
    old = sha(patch())
    path = listing(patches=["fix.patch"], checksums=[SUM, old])
    sibling = listing(place, version="2.0", patches=["fix.patch", "own.patch"], checksums=[SUM, old, SUM])
    unclear = listing(version="3.0", patches=["fix.patch"], checksums=[SUM, (old, SUM)])
    text = sibling.read_text()
    patch("own.patch", "own.py"), patch(new="a = 3")
    result = ecgen.json("check", path, "--fix", status=1)
    assert sibling.read_text() == text.replace(old, sha("fix.patch"))
    assert [it["path"] for it in result["findings"]] == [unclear.name]


def many_files():
    for number in range(12):
        listing(version=f"1.{number}", checksums=[SUM] * (number % 3))


def test_workers_find_what_one_process_finds(monkeypatch):
    many_files()
    alone = library.check(".")
    monkeypatch.setattr(parallel, "BATCH", 2)
    monkeypatch.setattr(parallel, "FILES_FOR_A_WORKER", 2)
    assert library.check(".") == alone
    assert len(alone.findings) == 8


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_script_without_a_main_guard_runs_once_and_forks_only_for_many_files():
    many_files()
    script = (
        "import os, ecgen\nfrom ecgen.commands import parallel\nprint('start')\n"
        "os.register_at_fork(after_in_parent=lambda: print('fork'))\n"
        "print(ecgen.check('.').checked)\n"
        "parallel.BATCH, parallel.FILES_FOR_A_WORKER = 2, 6\nprint(ecgen.check('.').checked)\n"
    )
    done = subprocess.run([sys.executable, write("script.py", script)], capture_output=True, text=True, check=True)
    assert (done.stdout.split(), done.stderr) == (["start", "12", "fork", "fork", "12"], "")


def test_fix_mends_a_copy_of_an_installed_file(ecgen):
    write("prefix/bin/eb", "")
    installed = easyconfig(excluding("test_a.py"), folder="prefix/easybuild/easyconfigs/p/PyTorch")
    before = installed.read_text()
    ecgen("check", installed, "--fix")
    assert (installed.read_text(), Path(installed.name).read_text()) == (before, before.replace("test_a.py", "test_a"))
    write(installed.name, "mine")
    assert "is in the way" in ecgen.refuses("check", installed, "--fix")
