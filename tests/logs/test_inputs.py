"""Reading logs and reports: each sample gives exactly its answer, however it arrives."""

import bz2
import gzip
import html
import io
import json
import lzma
import re
import sys
import textwrap
from pathlib import Path

import pytest

from ecgen.logs.inputs import read_runs
from tests.helpers import DATA, write
from tests.support import ROOT

REPORTS = sorted((DATA / "reports").glob("*.log"))
RUNS = sorted((DATA / "runs").iterdir())
# Other people's documents, which are not part of this repository.
WHOLE = sorted((ROOT.parent / "shared" / "reports" / "full").glob("*.log"))
PASSING = "".join(f"test_ok.py::TestOk::test_number_{number} PASSED [0.1s] [ 50%]\n" for number in range(20_000))


def found_in(*inputs):
    runs = read_runs(list(map(str, inputs)))
    failures = [failure for run in runs for failure in run.failures]
    return {
        "easyconfig": runs[0].easyconfig,
        "arch": runs[0].host.arch,
        "suites": sorted({failure.suite for failure in failures} - {None}),
        "cases": sorted({failure.case for failure in failures} - {None}),
        "signals": {failure.suite: failure.signal for failure in failures if failure.signal},
        "ids": sorted(str(failure) for failure in failures if failure.case),
        "reports": len(runs),
        "failed_reports": sum(run.outcome == "failed" for run in runs),
    }


def answer_of(log):
    answer = json.loads(
        (log.with_name("expected.json") if log.name == "run_test.log" else log.with_suffix(".json")).read_text()
    )
    return {key: sorted(value) if isinstance(value, list) else value for key, value in answer.items()}


def assert_answer(found, answer, keys=None):
    keys = keys or found.keys() & answer.keys()
    assert {key: found[key] for key in keys} == {key: answer[key] for key in keys}


def sample_id(path):
    return path.parent.name if path.name == "run_test.log" else path.stem


LOGS = [*REPORTS, *(run / "run_test.log" for run in RUNS)]


@pytest.mark.parametrize("log", LOGS + WHOLE, ids=sample_id)
def test_each_sample(log):
    assert_answer(found_in(log), answer_of(log))


@pytest.mark.parametrize("run", RUNS, ids=lambda path: path.name)
def test_with_the_xml_reports(run):
    answer = answer_of(run / "run_test.log") | {"reports": 1}
    assert_answer(found_in(run), answer)
    if (run / "test-reports").exists():
        assert_answer(found_in(run / "test-reports", run / "run_test.log"), answer)
        assert found_in(run / "test-reports")["ids"] == [id for id in answer["ids"] if "segfault" not in id]


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


DRESSES = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no final newline": str.rstrip,
    "quoted": each_line("> {}".format),
    "quoted twice": each_line(">> {}".format),
    "fenced": "It fails here too, test_prose as well I think:\n```console\n{}```\nAny idea about test_other?\n".format,
    "indented": each_line("    {}".format),
    "tabs as blanks": lambda text: text.replace("\t", "    "),
    "table pipes": each_line("| {} | |".format),
    "coloured": each_line(lambda line: "\x1b[1m" + re.sub("FAILED|failed!", "\x1b[31m\\g<0>\x1b[0m", line) + "\x1b[0m"),
    "html": html.escape,
    "markdown escapes": lambda text: re.sub(r"[_*]", r"\\\g<0>", text),
    "json": lambda text: json.dumps({"body": text}),
    "double spaced": each_line("{}\n".format),
    "wrapped at words": each_line(lambda line: textwrap.fill(line, 80, break_long_words=False, break_on_hyphens=False)),
    "wrapped at 100 columns": each_line(lambda line: "\n".join(re.findall(".{1,100}", line.expandtabs()))),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a bom": lambda text: text.encode("utf-16-be"),
    "latin-1": lambda text: f"Grüße\n{text}".encode("latin-1", "replace"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


@pytest.mark.parametrize("dress", DRESSES)
def test_however_it_arrives(dress):
    wrong = {}
    for log in LOGS:
        found, answer = found_in(write("pasted", DRESSES[dress](log.read_text()))), answer_of(log)
        wrong |= {
            (sample_id(log), key): found[key] for key in ("suites", "cases", "signals") if found[key] != answer[key]
        }
    assert wrong == {}


@pytest.mark.parametrize("log", LOGS, ids=sample_id)
def test_in_the_middle_of_a_big_log(log):
    big = write("big.log", PASSING[: len(PASSING) // 4].rpartition("\n")[0] + "\n" + log.read_text() + PASSING)
    assert_answer(found_in(big), answer_of(log), ("suites", "cases", "signals"))


@pytest.mark.parametrize("log", LOGS, ids=sample_id)
def test_a_log_that_is_cut_off_gives_no_half_name_and_no_pass(log):
    text, answer = log.read_text(), answer_of(log)
    names = set(re.findall(r"[\w/]+", text.replace("\\n", " ")))
    whole = {*names, *answer["suites"], *answer["cases"]}
    for end in range(0, len(text), max(7, len(text) // 40)):
        if (
            text[end - 1] != "\n"
            and text[end].isalnum()
            and not re.search(r"(\n[*+] |: |, |\.|::)[\w/]*$", text[:end][-200:])
        ):
            found = found_in(write("cut.log", text[:end]))
            assert {*found["suites"], *found["cases"]} <= whole, end


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (
            "FAIL: test_a (__main__.A.test_a) (i=1)\nFAIL: test_a (__main__.A.test_a) [two]\ntest_x failed!",
            ["test_x::A::test_a"],
        ),
        ("UNEXPECTED SUCCESS: test_a (__main__.A.test_a)\ntest_x failed!", ["test_x::A::test_a"]),
        ("test_a (__main__.A)\nDoes a thing. ... FAIL\ntest_b (__main__.A) ... expected failure", ["A::test_a"]),
        ("test_a (__main__.A) ... test_x failed! Received signal: SIGSEGV", ["test_x::A::test_a"]),
        ("ERROR: setUpClass (__main__.A)\ntest_x failed!", ["test_x"]),
        ("FAIL: test_inner (__main__.A)\nRan 2 tests in 1s\n\nOK\ntest_x failed!", ["test_x"]),
        ("test_x.py::A::test_a SUBFAIL [0.1s] [ 5%]\ntest_x.py::A::test_a PASSED [0.1s] [ 5%]", ["test_x::A::test_a"]),
        (
            "(i=1) SUBFAIL test_x.py::A::test_a - no\nSUBFAILED(i=2) test_x.py::A::test_b - no",
            ["test_x::A::test_a", "test_x::A::test_b"],
        ),
        ("[gw1] [ 50%] FAILED a/test_x.py::test_a[never-3]", ["a/test_x::test_a[never-3]"]),
        (
            "test_x.py::A::test_a some output\nFAILED [0.1s] [ 5%]\ntest_x.py::A::test_b XFAIL [0.1s] [ 9%]",
            ["test_x::A::test_a"],
        ),
        ("test_x.py::A::test_a FAILED [ 5%]\nRetrying...\ntest_x.py::A::test_a PASSED [ 5%]", []),
        ("ERROR test_x.py - ImportError", ["test_x"]),
        ("test_x.py::A::test_a Command took >30min, returning 124\ntest_x 1/1 failed!", ["test_x::A::test_a"]),
        ("___ test_x.py ___\nworker 'gw0' crashed while running 'test_x.py::A::test_a'", ["test_x::A::test_a"]),
        ("SUBFAILED[why] (shape=(1, 2)) test_x.py::A::test_a - no", ["test_x::A::test_a"]),
        (f"FAIL: test_{'a' * 60}\n(__main__.A)", [f"A::test_{'a' * 60}"]),
        ("test_a (__main__.A) ... a warning\nFAIL\ntest_x failed!", ["test_x::A::test_a"]),
        ("ERROR: test_in (__main__.B)\n======\nFAIL: test_a (__main__.A)\nFAILED (failures=1)", ["A::test_a"]),
        ("FAIL: test_a (jit.test_b.A)\ntest_x failed!\ntest_jit failed!", ["test_x", "test_jit::A::test_a"]),
        ("FAILED jit/test_b.py::A::test_a - no\ntest_jit 1/1 failed!", ["test_jit::A::test_a"]),
        ("FAILED test/easyconfigs/easyconfigs.py::EasyConfigTest::test_a - no", []),
        ("Found 1 individual tests with failed assertions: A.test_a\n+ test_x 1/1", ["A::test_a", "test_x"]),
        ("Found 3 individual tests with failed assertions: test_a, test_hal", ["test_a"]),
        ("FAILED test_x.py::test_f - no\nFound 1 new failed tests in XML files: test_x.test_f", ["test_x::test_f"]),
        ("== testing...\n\0\0\0\0\0\0\ntest_x failed!", ["test_x"]),
        ("Missing (2): test_x, test_hal [...]", ["test_x"]),
        ("5 tests (out of 500) failed:\n* test_x\n* test_hal", ["test_x"]),
        ("test_x failed! <- same as test_y", ["test_x"]),
        (
            "Skip test_x (2 failures on my laptop)\ntest_y (5 passed, "
            "1 xfailed)\nI excluded these:\n* test_z\n* test_w",
            [],
        ),
        (
            "12:test_x 1/1 (1 failed)\n13-a/test_y 1/1 (1 failed)\n    14\t+ test_z 1/1",
            ["test_x", "a/test_y", "test_z"],
        ),
        ("**test_x** (1 failed)\n[2024-03-12 16:32:55] + test_y 1/1", ["test_x", "test_y"]),
        ("FAILED test_x.py::A::test_cut_sho...", []),
        ("test_x.py::A::test_abc FAILED [ 5%]\nFAILED test_x.py::A::test_a", ["test_x::A::test_abc"]),
        ("test_x 1/1 (2 failed, 5 passed) <- test_a and A.test_b", ["test_x::test_a", "test_x::A::test_b"]),
        ("I think test_x failed! And test_a too.\nShell command failed!", []),
        (
            "Failed tests (suites/files): test_x (1 failed, 2 passed) test_y (1 failed) + test_z 1/1",
            ["test_x", "test_y", "test_z"],
        ),
        ("1 test (out of 500) failed:\n* test_x\n\ntest_y is fine", ["test_x"]),
        ("test_x (2 unit test(s) failed)\nMissing (2): test_y,\ntest_z", ["test_x", "test_y", "test_z"]),
    ],
)
def test_forms_of_output(text, ids):
    (run,) = read_runs([str(write("a.log", text))])
    assert sorted(map(str, run.failures)) == sorted(ids)


GIST = """#### Test result
Build succeeded for 2 out of 3 (3 easyconfigs in total)

#### Overview of tested easyconfigs (in order)
 * **SUCCESS** _sympy-1.12-gfbf-2023a.eb_
 * **SUCCESS** _PyTorch-2.1.2-foss-2023a.eb_
 * **FAIL** _PyTorch-2.1.2-foss-2023a-CUDA-12.1.1.eb_ **(build issue)**

#### System info
 * _cpu arch:_ AArch64
 * _cpu arch name:_ neoverse_v1
 * _cpu model:_ ARM UNKNOWN
 * _hostname:_ arm1
"""


def test_a_gist_with_several_easyconfigs():
    runs = read_runs([str(write("gist.md", GIST))])
    assert [(run.easyconfig, run.outcome, run.host[:4]) for run in runs] == [
        (name, outcome, ("arm1", "AArch64", "ARM UNKNOWN", "neoverse_v1"))
        for name, outcome in (
            ("PyTorch-2.1.2-foss-2023a.eb", "success"),
            ("PyTorch-2.1.2-foss-2023a-CUDA-12.1.1.eb", "failed"),
        )
    ]


def test_every_build_of_a_report_has_its_host():
    text = GIST.partition("#### System")[0] + "n1 - Linux RHEL 9, x86_64, Xeon, 2 x NVIDIA A100, 550.54, Python 3.9"
    assert [run.host.gpus for run in read_runs([str(write("gist.md", text))])] == [("NVIDIA A100",)] * 2


def test_several_kinds_of_gpu():
    line = (
        "n1 - Linux RHEL 9, x86_64, Xeon (Skylake), 2 x NVIDIA NVIDIA A40, "
        "535.1, 1 x NVIDIA Tesla T4, 535.1, Python 3.9"
    )
    (run,) = read_runs([str(write("a.log", line))])
    assert run.host == ("n1", "x86_64", "Xeon (Skylake)", None, ("NVIDIA A40", "NVIDIA Tesla T4"), 3)


def test_several_builds_on_one_console():
    build = "== processing EasyBuild easyconfig /a/{}.eb\n{}\n== {}: Installation ended {}successfully\n".format
    text = build("zlib-1.3", "", "COMPLETED", "") + build("PyTorch-2.1.2-foss-2023a", "test_a failed!", "FAILED", "un")
    text += (
        build("PyTorch-2.1.2-foss-2023b", "", "COMPLETED", "")
        + "== processing EasyBuild easyconfig /a/PyTorch-2.3.0-foss-2023b.eb\n"
    )
    runs = read_runs([str(write("a.log", text))])
    assert [(run.target.toolchain.version, run.outcome, len(run.failures)) for run in runs] == [
        ("2023a", "failed", 1),
        ("2023b", "success", 0),
        ("2023b", None, 0),
    ]


def test_the_template_values_give_the_target():
    values = (
        "arch='ppc64le', cudaver='11.7.0', name='PyTorch', toolchain_name='foss', "
        "toolchain_version='2022a', version='1.13.1', versionsuffix='-CUDA-%(cudaver)s'"
    )
    (run,) = read_runs([str(write("a.log", f"== 2024 easyconfig.py:1 INFO Template values: {values}\n"))])
    assert (run.easyconfig, run.host.arch, run.target.cuda) == (
        "PyTorch-1.13.1-foss-2022a-CUDA-11.7.0.eb",
        "POWER",
        "11.7.0",
    )


def test_standard_input_and_half_a_gzip(monkeypatch):
    packed = gzip.compress(f"test_x failed!\n{PASSING}".encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed[: len(packed) // 2])))
    assert found_in("-")["suites"] == ["test_x"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"\x1f\x8b" + b"junk" * 9, "cannot be unpacked"),
        (b"\x7fELF\0\0\0", "is not text"),
        (b"<testsuite><a", "not valid XML"),
    ],
)
def test_what_cannot_be_read(ecgen, content, cause):
    path = Path("a.log") if content is None else write("a.log", content)
    assert re.search(f"a.log.*{cause}", ecgen.refuses("triage", path))


@pytest.mark.parametrize("start", ["test_x.py::A::test_a ", ""])
def test_a_case_that_is_killed_has_its_signal(start):
    text = f"{start}Got exit code -9 (SIGKILL)\nFAILED CONSISTENTLY: test/test_x.py::A::test_a\ntest_x 1/1 failed!\n"
    (failure,) = read_runs([str(write("a.log", text))])[0].failures
    assert failure[:4] == ("test_x", "A", "test_a", "SIGKILL")


def test_a_download_that_the_browser_has_unpacked():
    assert found_in(write("a.log.gz", "test_x failed!\n"))["suites"] == ["test_x"]


def test_the_tests_of_other_software_are_not_pytorchs():
    text = "== processing EasyBuild easyconfig /a/PyTorch-2.1.2-foss-2023a.eb\n"
    text += "== COMPLETED: Installation ended successfully\n== processing EasyBuild easyconfig /a/torchvision-1.eb\n"
    text += "FAILED test/test_a.py::A::test_b - no\n== FAILED: Installation ended unsuccessfully\n"
    runs = read_runs([str(write("a.log", text))])
    assert [(run.software, run.outcome) for run in runs] == [("PyTorch", "success"), ("torchvision", "failed")]
    assert not any(run.failures or run.failed_dependency for run in runs)


def test_a_report_that_a_reply_quotes_is_one_build():
    text = (DATA / "reports" / "report-arm-gh200.log").read_text()
    assert found_in(write("a.log", text + "\n" + DRESSES["quoted"](text) + "\nWhy?\n"))["reports"] == 1
