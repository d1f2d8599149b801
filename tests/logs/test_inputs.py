"""Reading logs and reports: each sample gives exactly its answer, however it arrives."""

import bz2
import gzip
import io
import re
import sys
from pathlib import Path

import pytest

from ecgen.logs.inputs import read_runs
from tests.helpers import write
from tests.logs.samples import (
    CONSOLE_ENDS,
    EC,
    ERROR,
    LOGS,
    PASSING,
    RUNS,
    WHOLE,
    answer_of,
    assert_answer,
    found_in,
    own_log,
    sample_id,
    texts,
)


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


def test_a_download_that_the_browser_has_unpacked():
    assert found_in(write("a.log.gz", "test_x failed!\n"))["suites"] == ["test_x"]


NAME = "easybuild-PyTorch-2.1.2-20250301.100000.AbCdE.log"
BUILDING = "== processing EasyBuild easyconfig /a/draft.eb\n== building and installing PyTorch/2.1.2-foss-2023a...\n"
FAILS = own_log(
    "INFO Starting build step", "WARNING Shell command FAILED (exit code 1)", "a.c:1:2: error: no", ERROR + "no"
)


def console(log):
    return str(
        write(
            "slurm.out",
            f"{BUILDING}{CONSOLE_ENDS}no\n== Results of the build can be found in the log file(s) \n{log}\n",
        )
    )


def test_a_console_leads_to_its_log():
    log = write(f"eb-a1/{NAME}", FAILS).absolute()
    (run,) = read_runs([console(log)])
    assert (run.origin, run.easyconfig, texts(run.output)) == (str(log), EC, ["a.c:1:2: error: no"])
    assert run.notes == [f"Also read the log that the console names: {log}"]


def test_a_log_that_is_elsewhere_is_named_unless_a_copy_is_given():
    (run,) = read_runs([console(f"/gone/{NAME}")])
    assert run.notes == [f"The log that the console names is not on this machine: /gone/{NAME}"]
    (run,) = read_runs([console(f"/gone/{NAME}"), str(write(f"{NAME}.bz2", bz2.compress(FAILS.encode())))])
    assert (run.notes, texts(run.output)) == ([], ["a.c:1:2: error: no"])


def test_a_console_leads_to_no_other_file():
    (run,) = read_runs([console(write("private.log", FAILS).absolute())])
    assert (run.output, run.notes) == ([], [])


def test_a_job_that_was_cancelled_keeps_the_word_of_the_batch_system():
    log = write("eb-a1/easybuild-x1y2.log", own_log("INFO Starting build step")).absolute()
    killed = "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2025-03-01T12:00:00 DUE TO TIME LIMIT ***"
    text = f"== Temporary log file in case of crash {log}\n{BUILDING}== building...\n{killed}\n"
    (run,) = read_runs([str(write("slurm.out", text))])
    assert (run.origin, run.host.arch, texts(run.output)) == ("slurm.out", "x86_64", [killed])
