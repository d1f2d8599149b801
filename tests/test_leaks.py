"""No secret or home folder leaves by any exit. Every secret here is made up."""

import os
from pathlib import Path

import pytest

from ecgen.publish.atomic import save_report
from ecgen.redaction import redact_fields
from tests.diagnosis.builds import causes_of, failed_command
from tests.helpers import BARE, RUNTEST, commit_all, easyconfig, git, source_tree, write
from tests.software.fakes import install_torch

SECRET = "Tr0ub4dor" + "NotReal" * 4
LEAK = f"in /home/jdoe/a, cannot fetch https://jdoe:{SECRET}@example.org/a"
SUITE = "import unittest\n\n\nclass A(unittest.TestCase):\n    def test_b(self):\n        assert_close(a, b)\n"


def assert_clean(text):
    assert "Tr0ub" not in text and "jdoe" not in text


def everything_in_git():
    return git("log", "--all", "--patch", "--decorate")


def log_with(error, case="test_b"):
    return write("build.log", f"FAILED test_a.py::A::{case} - OSError: {error}\ntest_a failed!\n")


@pytest.fixture
def path():
    source_tree({"test/test_a.py": SUITE}), write(".gitignore", "*.log\nsite\nwork\n")
    path = easyconfig()
    commit_all()
    return path


@pytest.mark.parametrize("before", [0, 85, 235, 935])
def test_markdown_wherever_the_error_is_cut(ecgen, before):
    out = ecgen("triage", log_with(f"{'x' * before} {LEAK}"), "--markdown", "--verbose", *BARE).out
    assert "OSError" in out
    assert_clean(out)


@pytest.mark.parametrize("secret", [LEAK, f"--password {SECRET}"])
@pytest.mark.parametrize("kept", [700, 1000])
def test_an_excerpt_wherever_a_long_line_is_cut(secret, kept):
    for inside in range(len(SECRET), len(secret), 6):
        line = f"a.c:1:1: error: {'x ' * 1200}{secret}{' y' * ((kept - inside) // 2)}"
        (cause,) = redact_fields(causes_of(f"curl {secret}\n{line}"))
        assert len(cause.excerpt) > 1
        assert_clean(repr(cause))


@pytest.mark.parametrize("before", [0, 88])
def test_a_skip_from_a_log(ecgen, path, before):
    log = log_with(f"{'x' * before} {LEAK}")
    ecgen("update", path, "--log", log, "--source", "src", "--accept", "skip-test:test_a::A::test_b", *BARE)
    assert "unittest.skip(" in everything_in_git() and "in ~/a, cannot fetch" in everything_in_git()
    assert_clean(everything_in_git())


def test_a_case_with_a_secret_in_its_name_gets_no_patch(ecgen, path):
    case = f"test_a::A::test_b[https://jdoe:{SECRET}@example.org]"
    assert "would publish" in ecgen.refuses("add", path, "--skip-test", case, "--source", "src", *BARE)


@pytest.mark.parametrize(
    "fix", ["--exclude test_a", "--skip-test test_a::A::test_b", "--tolerance test_a::A::test_b --atol 0.01"]
)
def test_a_reason(ecgen, path, fix):
    options = ["--reason", LEAK, "--source", "src", "--learn", "--knowledge", "site", *BARE]
    result = ecgen.json("add", path, *fix.split(), *options)
    learnt = "".join(Path(file).read_text() for file in result["learnt"])
    assert "cannot fetch" in learnt and "cannot fetch" in everything_in_git()
    assert_clean(learnt + everything_in_git())


def test_the_reason_and_links_of_an_entry(ecgen, path):
    fix = '[[fixes]]\nkind = "exclusion"\nsuite = "test_a"'
    link = f"https://example.org/1?token={SECRET}"
    write("site/a.toml", f'schema = 1\nid = "a"\nreason = "{"x " * 45}{LEAK}"\nevidence = ["{link}"]\n{fix}\n')
    ecgen("update", path, "--knowledge", "site", *BARE)
    assert "1?token=REDACTED" in path.read_text()
    assert_clean(everything_in_git())


def test_a_saved_patch_that_is_named_after_its_reason(ecgen, path):
    ecgen("patch", "open", path, "work", "--source", "src", *BARE)
    write("work/test/test_a.py", SUITE.replace("a, b", "b, a"))
    ecgen("patch", "save", "work", "--reason", f"MY_TOKEN={SECRET} {LEAK}", *BARE)
    assert "MY_TOKEN=REDACTED" in everything_in_git() and SECRET.lower() not in everything_in_git()
    assert_clean(everything_in_git())


@pytest.mark.parametrize("fix", [("--env", f"HF_TOKEN={SECRET}"), ("--parameter", "license_file=/home/jdoe/a")])
def test_a_value_that_was_asked_for_is_only_in_the_easyconfig(ecgen, path, fix):
    assert "--learn would share" in ecgen.refuses("add", path, *fix, "--learn", "--knowledge", "site", *BARE)
    result = ecgen.json("add", path, *fix, *BARE)
    assert fix[1].partition("=")[2] in path.read_text()
    assert_clean(git("log", "--all", "--decorate") + "".join(result["next"]))


def test_an_observed_layer(ecgen):
    easyconfig(RUNTEST.replace("&& ", f"&& HF_TOKEN={SECRET} CACHE=/home/jdoe/a THREADS=1 "))
    ecgen("kb", "import", ".", "--output", "observed", *BARE)
    layer = Path("observed/PyTorch-2.5.0.json").read_text()
    assert "THREADS" in layer
    assert_clean(layer)


def mode_of(path):
    return Path(path).stat().st_mode & 0o777


def test_the_result_of_rerun_is_no_more_readable_than_the_log(ecgen, path, monkeypatch):
    install_torch(monkeypatch), log_with(LEAK).chmod(0o600)
    ecgen("rerun", "build.log", "--source", "src", "--times", 1, "--output", "rerun.json", *BARE)
    assert mode_of("rerun.json") == 0o600


def test_nor_than_the_log_that_a_console_names(ecgen, path, monkeypatch):
    install_torch(monkeypatch)
    name = "easybuild-PyTorch-2.1.2-20250301.100000.abcde.log"
    log = write(name, failed_command(log_with(LEAK).read_text(), "test", "PyTorch")).resolve()
    console = "== building and installing PyTorch/2.1.2-foss-2023a...\n== testing...\n"
    console += "== FAILED: Installation ended unsuccessfully: shell command 'make ...' failed with exit code 2\n"
    write("console", f"{console}== Results of the build can be found in the log file(s) {log}\n").chmod(0o644)
    log.chmod(0o600), write("src/version.txt", "2.1.2\n")
    ecgen("rerun", "console", "--source", "src", "--times", 1, "--output", "rerun.json", *BARE)
    assert SECRET in Path("rerun.json").read_text() and mode_of("rerun.json") == 0o600


@pytest.mark.parametrize(
    ("modes", "expected"), [([0o644], 0o644), ([0o777, 0o640], 0o640), ([0o400, 0o644], 0o600), ([0o604], 0o604)]
)
def test_a_report_takes_the_strictest_mode(modes, expected):
    for number, mode in enumerate(modes):
        write(f"logs/{number}.log", "").chmod(mode)
    Path("logs").chmod(0o755)
    save_report(Path("report"), b"", ["logs"])
    assert mode_of("report") == expected


def test_a_report_stays_private_if_it_was_or_its_log_is_gone():
    write("a.log", "").chmod(0o644), write("old", "").chmod(0o600)
    save_report(Path("old"), b"", ["a.log"]), save_report(Path("new"), b"", ["gone.log"])
    assert mode_of("old") == mode_of("new") == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="only root is sure to have a second group")
def test_a_report_is_for_the_group_of_its_log():
    write("a.log", "").chmod(0o640), write("b.log", "").chmod(0o640), os.chown("a.log", -1, 12345)
    save_report(Path("one"), b"", ["a.log"]), save_report(Path("both"), b"", ["a.log", "b.log"])
    assert (Path("one").stat().st_gid, mode_of("one"), mode_of("both")) == (12345, 0o640, 0o600)
