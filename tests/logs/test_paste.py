"""A paste gives what the text gave before it was pasted, and a text that is no paste is left alone."""

import bz2
import gzip
import html
import json
import lzma
import re
import textwrap

import pytest

from ecgen.logs.inputs import read_runs
from tests.helpers import DATA, write
from tests.logs.samples import (
    LOGS,
    answer_of,
    found_in,
    own_log,
    run_of,
    sample_id,
    texts,
)
from tests.support import ROOT


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


DRESSES = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no final newline": str.rstrip,
    "blanks at the ends": each_line("{}  ".format),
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


def test_blanks_at_the_ends_change_no_error():
    def errors(log):
        return [(failure.id, failure.error, failure.line, failure.details) for failure in read_runs([log])[0].failures]

    for log in [ROOT / "examples" / "failed-build.log", *(ROOT / "benchmarks" / "failures").glob("*.log")]:
        assert errors(str(write("pasted", DRESSES["blanks at the ends"](log.read_text())))) == errors(str(log)), log


def test_a_report_that_a_reply_quotes_is_one_build():
    text = (DATA / "reports" / "report-arm-gh200.log").read_text()
    assert found_in(write("a.log", text + "\n" + DRESSES["quoted"](text) + "\nWhy?\n"))["reports"] == 1


def test_a_mail_leaves_a_long_path_whole():
    error = f"OSError: /{'a' * 90}/b.so: cannot enable executable stack as shared object requires: Invalid"
    error += " argument, and so on"
    wrapped = DRESSES["wrapped at words"](f"FAIL: test_a (__main__.A)\n{error}")
    assert run_of(wrapped).failures[0].error == error


def test_a_quote_of_something_else_is_read():
    assert found_in(write("a.log", "a/test_x failed!\n\n> test_x failed!\n"))["suites"] == ["a/test_x", "test_x"]


LOOKALIKES = [
    "/usr/bin/ld: b.o: multiple definition of `test_count'; a.o: first defined here",
    "error: could not compile `test-log` (lib) due to previous error",
    '    5 |   printf("a\\nb\\n");',
    "      |   ^~~~~~",
    "a.cpp:3:1: note: in instantiation of 'f<p>' with &copy; here",
    ">       assert one == two",
]
AS_IN_A_PASTE = ["```sh", "> quoted", "| a | b |", "a &amp; <b>b</b>", "1: a\\_b", "`make test`"]


def test_what_only_looks_pasted_is_left_alone():
    assert texts(run_of("\n".join(LOOKALIKES)).output) == LOOKALIKES


def test_easybuilds_own_log_is_never_repaired():
    lines = [*LOOKALIKES, *AS_IN_A_PASTE, "x" * 78 + " y", "z goes on"]
    assert texts(run_of(own_log("WARNING Shell command FAILED (exit code 1)", *lines)).output) == lines


def test_lines_of_one_length_are_not_joined():
    lines = [f"g++ -O2 -ftree-vectorize -march=native -fno-math-errno -c part{number}.cpp" for number in range(5)]
    assert texts(run_of("\n".join(lines)).output) == lines


@pytest.mark.parametrize("text", ['one\n"two\\nthree"\nfour', "one\r\ntwo\rthree\r\nfour", "one\ntwo<br>three\nfour"])
def test_lines_that_stand_in_one_share_its_number(text):
    assert run_of(text).output == [(1, "one"), (2, "two"), (2, "three"), (3, "four")]
