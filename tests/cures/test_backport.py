"""Backports, on a small source with a stand-in for torch, from the failure to the commit."""

import json
import sys
import tarfile
from pathlib import Path

import pytest

from ecgen.cures import backport
from tests.helpers import BARE, apply_patches, commit_all, easyconfig, git, source_tree, values, write
from tests.software.fakes import TORCH, install_torch, outcomes

SUITE = """import unittest

from torch.search import bisect

HAS_MKL = False


class TestA(unittest.TestCase):
    def test_bisect(self):
        self.assertEqual(bisect([1, 2]), 2)

    def test_inputs(self):
        for size in (1, 2.5):
            self.assertIsInstance(size, int)

    def test_mkl(self):
        self.assertTrue(HAS_MKL)
"""
SEARCH = """def bisect(items):
    answers = {}
    last = len(items) - 1
    count = 0
    count += 1
    return answers[last]
"""
CURE = "    answers[last] = items[last]\n"
FIXED = SEARCH.replace("    count = 0\n", f"{CURE}    count = 0\n")
NOISY = FIXED.replace("count += 1", "count += 2").replace(
    "    answers = {}", "    print(items)\n    answers: dict = {}"
)
FILES = {**TORCH, "test/test_x.py": SUITE, "torch/search.py": SEARCH}
ERRORS = {
    "test_bisect": "KeyError: 1",
    "test_inputs": "AssertionError: 2.5 is not an instance of <class 'int'>",
    "test_mkl": "AssertionError: False is not true",
}
PULL = "https://github.com/example/project/pull/7"


@pytest.fixture(autouse=True)
def source(monkeypatch):
    install_torch(monkeypatch)
    write("site/torch/search.py", SEARCH)
    return source_tree(FILES)


def release(version, suite=SUITE, search=SEARCH, folder=None):
    return source_tree(FILES | {"test/test_x.py": suite, "torch/search.py": search}, version, folder or f"v{version}")


def commit(message, version="2.5.0", author="First Author", **files):
    release(version, folder="clone", **files)
    git("init", "-q", cwd="clone")
    git("add", "-A", cwd="clone")
    git("commit", "-qm", message, f"--author={author} <a@example.org>", cwd="clone")
    return git("rev-parse", "HEAD", cwd="clone")


def history():
    """A clone in which one commit makes the cure, and a later one lays that line out anew."""
    commit("Release 2.5.0")
    git("tag", "v2.5.0", cwd="clone")
    commit("Count in twos", search=SEARCH.replace("+= 1", "+= 2"))
    fixed = FIXED.replace("+= 1", "+= 2")
    cure = commit(f"Mend the bisector (#7)\n\nPull Request resolved: {PULL}", author="Second Author", search=fixed)
    commit("Release 2.6.0", "2.6.0", search=NOISY.replace("items[last]", "items[ last ]"))
    git("tag", "v2.6.0", cwd="clone")
    return cure


def log(case):
    frames = '  File "/build/site-packages/torch/search.py", line 6, in bisect\n    return answers[last]\n'
    return write(
        "build.log",
        "== processing EasyBuild easyconfig PyTorch-2.5.0-foss-2023a.eb\n"
        f"{'=' * 20} FAILURES {'=' * 20}\n{'_' * 20} TestA.{case} {'_' * 20}\nTraceback (most recent call last):\n"
        f"{frames * (case == 'test_bisect')}{ERRORS[case]}\n{'=' * 20} short test summary info {'=' * 20}\n"
        f"FAILED test_x.py::TestA::{case} - {ERRORS[case]}\n",
    )


def rerun(ecgen, case, *newer):
    options = ["--source", "src", "--python", sys.executable, "--times", 1, "--output", "rerun.json", *BARE]
    (failure,) = ecgen.json("rerun", log(case), *options, *(f"--newer={path}" for path in newer))["runs"][0]["failures"]
    return failure


def added(diff):
    return [line[1:] for line in diff.splitlines(keepends=True) if line.startswith("+") and line[1] != "+"]


def test_from_the_failure_to_a_commit_that_credits_the_author(ecgen):
    cure = history()
    fix = rerun(ecgen, "test_bisect", "clone")["fixes"][0]
    assert (fix["kind"], fix["effect"], fix["proved"]) == ("backport", "passes", True)
    assert added(fix["diff"]) == ["    answers[last] = items[ last ]\n"]
    credit = [f"Commit {cure[:12]} by Second Author: Mend the bisector (#7)", f"Pull request {PULL}"]
    assert fix["evidence"] == credit

    write(".gitignore", "clone\n")
    update = ("update", easyconfig(), "--log", "rerun.json", "--source", "src", *BARE)
    commit_all()
    assert fix["id"] in [suggestion["id"] for suggestion in ecgen.one(*update)["suggestions"]]
    (name,) = values(ecgen.one(*update, "--accept", fix["id"])["changes"])
    assert name == "PyTorch-2.5.0_backport-bisect.patch" and all(line in Path(name).read_text() for line in credit)
    assert "with this fix it passed 1 of 1" in " ".join(git("log", "-1").split())
    assert ecgen.one(*update, "--accept", fix["id"])["changes"] == []
    learnt = ecgen.json(*update, "--learn", "--knowledge", "learnt")["learnt"]
    assert Path(learnt[1]).read_bytes() == Path(name).read_bytes()
    fresh = ecgen.one("update", easyconfig(folder="fresh"), "--knowledge", "learnt", "--dry-run", *BARE)
    assert values(fresh["changes"]) == [name]
    apply_patches("site", name)
    assert "TestA::test_bisect" not in outcomes(Path("src"), "test_x")

    saved = Path("rerun.json").read_text()
    write("rerun.json", saved.replace("items[ last ]", "2"))
    (failure,) = ecgen.json("triage", "rerun.json", *BARE)["runs"][0]["failures"]
    assert not [fix for fix in failure["fixes"] if fix["kind"] == "backport" and fix["proved"]]


def test_a_cure_in_a_second_release_beats_a_skip_in_the_first(ecgen):
    skipping = release("2.6.0", suite=SUITE.replace("    def test_bisect", "    @unittest.skip\n    def test_bisect"))
    with tarfile.open("later.tar.gz", "w:gz") as archive:
        archive.add(release("2.7.0", search=NOISY))
    fix = rerun(ecgen, "test_bisect", "later.tar.gz", skipping)["fixes"][0]
    assert (added(fix["diff"]), fix["reason"]) == ([CURE], "PyTorch 2.7.0 changes bisect in torch/search.py")


@pytest.mark.parametrize(("decorator", "when"), [("skipIf(not HAS_MKL, 'no MKL')", ["no-mkl"]), ("skip('broken')", [])])
def test_a_later_skip_is_a_skip(ecgen, decorator, when):
    later = release("2.6.0", suite=SUITE.replace("    def test_mkl", f"    @unittest.{decorator}\n    def test_mkl"))
    (fix,) = [fix for fix in rerun(ecgen, "test_mkl", later)["fixes"] if fix["kind"] == "backport"]
    assert (fix["effect"], fix["when"]) == ("skipped", when)


def test_fewer_inputs_are_no_cure_and_a_test_that_is_gone_is_evidence(ecgen):
    fewer = release("2.6.0", suite=SUITE.replace("(1, 2.5)", "(1,)"))
    without = release("2.7.0", suite=SUITE.replace("test_inputs", "test_other").replace("2.5", "2"))
    failure = rerun(ecgen, "test_inputs", fewer, without)
    assert "backport" not in [fix["kind"] for fix in failure["fixes"]]
    assert "PyTorch 2.6.0 drops inputs or assertions of test_inputs" in failure["trial"]["note"]
    assert "the test is gone in PyTorch 2.7.0" in failure["trial"]["note"]


def test_an_edit_that_breaks_the_old_version_does_not_hide_the_cure(ecgen):
    later = release("2.6.0", search=FIXED.replace("count += 1", "count += items.size"))
    assert added(rerun(ecgen, "test_bisect", later)["fixes"][0]["diff"]) == [CURE]


def test_it_says_where_it_gave_up(ecgen, monkeypatch):
    monkeypatch.setattr(backport, "MOST_TRIALS", 0)
    note = rerun(ecgen, "test_bisect", release("2.6.0", search=FIXED))["trial"]["note"]
    assert "later changes to bisect and beyond were left" in note


def notes(ecgen, case, *options):
    return "\n".join(ecgen.json("triage", log(case), *options, *BARE)["runs"][0]["notes"])


def test_triage_and_update_say_what_has_changed(ecgen):
    later = release("2.6.0", SUITE.partition("    def test_mkl")[0], FIXED)
    options = ("--source", "src", "--newer", later)
    assert "PyTorch 2.6.0 changes bisect in torch/search.py" in notes(ecgen, "test_bisect", *options)
    assert "neither the test nor where it failed has changed" in notes(ecgen, "test_inputs", *options)
    assert "the test is gone in PyTorch 2.6.0" in notes(ecgen, "test_mkl", *options)
    without_source = notes(ecgen, "test_mkl", "--newer", later)
    assert "the test is gone in PyTorch 2.6.0" in without_source and "pass --source" in without_source
    result = ecgen.one("update", easyconfig(), "--log", log("test_bisect"), *options, *BARE)
    assert "2.6.0 changes bisect" in json.dumps(result["warnings"]) and result["changes"] == []


def test_a_clone_has_the_old_version_too_and_a_merge_gives_the_pull_request(ecgen):
    commit("Release 2.5.0")
    git("tag", "v2.5.0", cwd="clone")
    git("remote", "add", "origin", "git@github.com:example/project.git", cwd="clone")
    git("checkout", "-qb", "topic", cwd="clone")
    cure = commit("Mend it", author="Second Author", search=FIXED)
    git("checkout", "-q", "-", cwd="clone")
    git("merge", "-q", "--no-ff", "-m", "Merge pull request #7 from example/topic", "topic", cwd="clone")
    text = notes(ecgen, "test_bisect", "--newer", "clone")
    assert f"Commit {cure[:12]} by Second Author: Mend it. Pull request {PULL}" in text


def test_a_shallow_clone_credits_nobody(ecgen):
    history()
    git("clone", "-q", "--depth=1", Path("clone").resolve().as_uri(), "shallow")
    text = notes(ecgen, "test_bisect", "--source", "src", "--newer", "shallow")
    assert "changes bisect" in text and "Author" not in text


def test_what_is_no_later_release_is_refused(ecgen):
    Path("empty").mkdir()
    triage = ("triage", log("test_bisect"), *BARE, "--newer")
    assert "no such file or folder" in ecgen.refuses(*triage, "nowhere")
    assert "is not a PyTorch source" in ecgen.refuses(*triage, "empty")
    assert "takes what is later than 2.5.0" in ecgen.refuses(*triage, release("2.4.1"))
    assert "cannot be read as a tarball" in ecgen.refuses(*triage, "build.log")
    assert "pass that with --log" in ecgen.refuses("update", easyconfig(), "--newer", "src")
    assert "no such file" in ecgen.refuses("rerun", "build.log", "--source", "src", "--newer", "nowhere")


def test_add_ports_a_commit(ecgen):
    cure = history()
    write("src/torch/search.py", SEARCH.replace("    count = 0\n", "    count = int()\n").replace("- 1", "- 1  # last"))
    add = ("add", easyconfig(), "--newer", "clone", "--source", "src", "--no-branch", *BARE, "--backport", cure[:8])
    result = ecgen.one(*add)
    (name,) = values(result["changes"])
    text = Path(name).read_text()
    assert name == "PyTorch-2.5.0_backport-mend-the-bisector.patch" and "is ported" in result["warnings"][0]
    assert added(text) == [CURE] and "by Second Author" in text and PULL in text
    assert "the source has this change" in ecgen.one(*add)["warnings"][0]
    apply_patches("src", name)


def test_add_does_without_a_changelog_that_does_not_fit(ecgen):
    write("clone/CHANGES.rst", "2.6\n- Faster\n")
    commit("Start")
    write("clone/CHANGES.rst", "2.6\n- Faster and right\n")
    write("src/CHANGES.rst", "2.5\n- First\n")
    cure = commit("Mend it", search=FIXED)
    result = ecgen.one("add", easyconfig(), "--backport", cure, "--newer", "clone", "--source", "src", "--no-branch")
    assert "does without CHANGES.rst" in result["warnings"][0]
    assert added(Path(values(result["changes"])[0]).read_text()) == [CURE]


def test_add_refuses_what_it_cannot_port(ecgen):
    history()
    add = ("add", easyconfig(), *BARE, "--backport")
    assert "each needs the other" in ecgen.refuses(*add, "HEAD")
    assert "is not a git clone" in ecgen.refuses(*add, "HEAD", "--newer", "src")
    assert "has no commit abc" in ecgen.refuses(*add, "abc", "--newer", "clone")
    assert "has no commit before" in ecgen.refuses(*add, "v2.5.0", "--newer", "clone")
    assert "pass --source" in ecgen.refuses(*add, "HEAD~1", "--newer", "clone")
    write("src/torch/search.py", SEARCH.replace("count += 1", "count *= 7"))
    assert "cannot be ported" in ecgen.refuses(*add, "HEAD~2", "--newer", "clone", "--source", "src")


def test_only_the_entry_of_the_operator_is_a_suspect(ecgen):
    suite = (
        "class TestA(TestCase):\n    @ops(op_db)\n    def test_out(self, device, dtype, op):\n        pass\n\n"
        "instantiate_device_type_tests(TestA, globals())\n"
    )
    entry = "    OpInfo(\n        {!r},\n        ref=None,\n{}    ),\n"
    skip = "        skips=(\n            DecorateInfo(unittest.skip('x'), active_if=not TEST_MKL),\n        ),\n"
    table = "torch/testing/_internal/common_methods_invocations.py"
    for folder, version, extra in (("src", "2.5.0", ""), ("later", "2.6.0", skip)):
        entries = entry.format("add", "") + entry.format("linalg.det", extra)
        text = f"from x import DecorateInfo, TEST_MKL, unittest\nop_db = [\n{entries}]\n"
        source_tree({"test/test_x.py": suite, table: text}, version, folder)

    def note(operator):
        write("build.log", f"FAILED test_x.py::TestACPU::test_out_{operator}_cpu_float32 - ValueError: no\n")
        return str(ecgen.json("triage", "build.log", "--source", "src", "--newer", "later", *BARE)["runs"][0]["notes"])

    assert f"changes {table}, with a skip where no-mkl" in note("linalg_det") and table not in note("add")


def test_a_partial_clone_fetches_nothing(ecgen):
    cure = history()
    git("config", "uploadpack.allowFilter", "true", cwd="clone")
    git("clone", "-q", "--filter=blob:none", Path("clone").resolve().as_uri(), "partial")
    assert "2.6.0 changes bisect" in notes(ecgen, "test_bisect", "--source", "src", "--newer", "partial")
    add = ("add", easyconfig(), "--backport", cure, "--newer", "partial", "--source", "src", *BARE)
    assert "is a partial clone that lacks a version of torch/search.py" in ecgen.refuses(*add)
