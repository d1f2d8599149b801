"""The first real error of a build, in samples and in the output of the real tools."""

import json
import os
import shutil
import subprocess

import pytest

from ecgen.logs.errors import first_error
from tests.support import BIN, EB_SETTINGS, ROOT

SAMPLES = sorted((ROOT / "tests/data/reports/causes").glob("*.log"))
STAMP = "== 2025-01-01 10:00:00,000 run.py:1 "
COMPILE_ERROR = "src/a.cpp:3:6: error: expected ';' before 'x'"
VERDICT = "== FAILED: Installation ended unsuccessfully: "
COMMAND_FAILED = VERDICT + "shell command 'make ...' failed with exit code 2 in build step for a-1.eb (took 2 secs)"


@pytest.mark.parametrize("log", SAMPLES, ids=lambda log: log.stem)
def test_the_line_of_each_sample(log):
    answer = json.loads(log.with_suffix(".json").read_text())
    lines = log.read_text(encoding="utf-8").splitlines()
    error = first_error(lines, answer.get("outcome") == "failed")
    if not answer["kinds"]:
        assert error is None
        return
    assert any(text in lines[error.index] and text in error.text for text in answer["error"])
    assert error.explanation.step in (None, answer["step"])
    assert error.explanation.kind != "test" or "test" in answer["kinds"]


@pytest.mark.parametrize(
    "line",
    [
        "fatal: Not a git repository (or any parent up to mount point /dev/shm)",
        "-- Could NOT find CUDA (missing: CUDA_TOOLKIT_ROOT_DIR)",
        "-- Performing Test HAVE_X -- failed to compile",
        "/opt/bin/g++ -Werror=return-type -DMSG='error: x' -c error.cpp",
        "[12/300] Building CXX object c10/util/error.cpp.o",
        "a.cpp:1:2: warning: #warning error: No such file or directory",
        '   12 |   throw Error("error: CUDA out of memory");',
        "make[1]: [Makefile:3: clean] Error 1 (ignored)",
        "test_a (A) ... skipped 'CUDA out of memory'",
        "Unable to import boto3. Reason: No module named 'boto3'",
        "./configure: line 3: file: command not found",
        "conftest.c:9:10: fatal error: ac_nonexistent.h: No such file or directory",
    ],
)
def test_a_harmless_line_is_passed_over(line):
    assert first_error([line], False) is None
    assert first_error([line, COMPILE_ERROR, "make: *** [all] Error 1", COMMAND_FAILED], True).index == 1


@pytest.mark.parametrize(
    "survived",
    [
        [STAMP + 'INFO cmd "make" exited with exit code 0 and output:', "b.c:1:1: error: x", STAMP + "INFO next"],
        [STAMP + "INFO Shell command completed successfully", "ImportError: x", STAMP + "INFO next"],
        ["ImportError: x", STAMP + "INFO Starting build step"],
        ["CMake Warning at a.cmake:1 (message):", "  CMake 4 or higher is required", "", "-- Configuring"],
        ["CMake Error: x", "-- Build files have been written to: /b"],
        [STAMP + "ERROR EasyBuild encountered an error: Missing checksum for a", STAMP + "INFO running cmd: make"],
    ],
)
def test_what_the_build_survived_is_no_cause(survived):
    assert first_error(survived, False) is None
    assert first_error([*survived, COMPILE_ERROR, COMMAND_FAILED], True).text == COMPILE_ERROR


def test_a_broken_machine_wins_over_the_errors_that_it_brings_about():
    error = first_error([COMPILE_ERROR, "g++: fatal error: Killed signal terminated program cc1plus"], True)
    assert (error.index, error.explanation.kind) == (1, "machine")


def test_the_batch_system_is_heard_amid_other_output():
    lines = [STAMP + "DEBUG x", "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 10:00 DUE TO TIME LIMIT ***"]
    assert first_error(lines, False).explanation.reader == "job-time-limit"


def test_the_last_words_of_easybuild_are_the_last_resort():
    lines = ["ninja: build stopped: subcommand failed.", COMMAND_FAILED]
    error = first_error(lines, True)
    assert error.text == "shell command 'make ...' failed with exit code 2 in build step for a-1.eb"
    assert (error.explanation.kind, error.explanation.step) == ("unknown", "build")
    assert first_error(lines, False) is None


def test_an_error_that_no_reader_knows_is_shown():
    error = first_error([VERDICT + "The moon is wrong (took 1 secs)"], True)
    assert (error.text, error.explanation.reader) == ("The moon is wrong", "unknown-error")


def test_an_error_inside_the_sanity_check_is_found():
    lines = [VERDICT + "Sanity check failed: sanity check command a failed with exit code 1 (output: Traceback"]
    error = first_error([*lines, "ImportError: libz.so.1: cannot open shared object file"], True)
    assert (error.index, error.explanation.reader, error.explanation.step) == (1, "missing-library", "sanitycheck")


def test_spelt_out_line_breaks_are_read():
    line = 'ERROR: Build of a.eb failed (err: \'build failed (first 300 chars): cmd "make" exited with exit code 2'
    assert first_error([rf"{line} and output:\n{COMPILE_ERROR}\nmake: ***')"], True).text == COMPILE_ERROR


CMAKE = "cmake_minimum_required(VERSION 3.5)\nproject(a NONE)\n"
PATCH = "--- a.txt\n+++ a.txt\n@@ -1 +1 @@\n-old\n+new\n"
EASYCONFIG = "easyblock = 'Bundle'\nname = 'a'\nversion = '1'\nhomepage = 'h'\ndescription = 'd'\ntoolchain = SYSTEM\n"
EB = "eb a-1.eb --prefix=. --robot-paths=. --local-var-naming-check=error"
PATH = os.pathsep.join([str(BIN), os.environ["PATH"], "/usr/share/lmod/lmod/libexec"])


def with_easybuild(*case):
    return pytest.param(*case, marks=pytest.mark.real)


@pytest.mark.parametrize(
    ("command", "files", "reader", "named"),
    [
        ("g++ -c a.cpp", {"a.cpp": "#include <absent/x.h>"}, "missing-header", "absent/x.h"),
        ("g++ -c a.cpp", {"a.cpp": "int a = ;"}, "compile-error", "a.cpp"),
        ("g++ -Wall -Werror -c a.cpp", {"a.cpp": "void f() { int a; }"}, "warning-as-error", "=unused-variable"),
        ("g++ -mmoon -c a.cpp", {"a.cpp": ""}, "unknown-flag", "-mmoon"),
        ("g++ -march=moon -c a.cpp", {"a.cpp": ""}, "unknown-cpu", "--optarch"),
        ("g++ -c a.cpp", {"a.cpp": 'asm("vmoon");'}, "old-assembler", "binutils"),
        ("g++ a.cpp -labsent", {"a.cpp": "int main() {}"}, "library-not-linked", "libabsent"),
        ("g++ a.cpp", {"a.cpp": "int f(int); int main() { f(1); }"}, "undefined-reference", "f(int)"),
        ("cmake .", {"CMakeLists.txt": CMAKE + "find_package(Absent REQUIRED)"}, "cmake-package", "Absent"),
        ("cmake .", {"CMakeLists.txt": "cmake_minimum_required(VERSION 99.1)"}, "cmake-too-old", "99.1"),
        ("cmake .", {"CMakeLists.txt": CMAKE + 'message(FATAL_ERROR "moon")'}, "cmake-error", "CMake"),
        ("make", {"Makefile": "all:\n\tabsent-tool x\n"}, "missing-command", "absent-tool"),
        ("make", {"Makefile": "all: absent.c\n"}, "no-rule", "absent.c"),
        ("patch -p0 -i a.patch", {"a.patch": PATCH, "a.txt": "other\n"}, "hunk-failed", "Port"),
        ("patch -N -p0 -i a.patch", {"a.patch": PATCH, "a.txt": "new\n"}, "hunk-applied-already", "Drop"),
        ("patch -t -p0 -i a.patch", {"a.patch": PATCH}, "hunk-target-missing", "submodules"),
        ("tar xzf a.tar.gz", {"a.tar.gz": "<html>"}, "archive-broken", "download"),
        ("python -c 'import absent'", {}, "missing-module", "absent"),
        ("python -c 'from os import absent'", {}, "missing-name", "absent"),
        ("pip download --no-index absent", {}, "requirement-not-found", "absent"),
        with_easybuild(EB, {"a-1.eb": EASYCONFIG + "moon = 1"}, "unknown-parameter", "update EasyBuild"),
        with_easybuild(EB, {"a-1.eb": EASYCONFIG + "x = ["}, "easyconfig-invalid", "ecgen check"),
        with_easybuild(EB, {"a-1.eb": EASYCONFIG.replace("Bundle", "Moon")}, "easyblock-missing", "Moon"),
        with_easybuild(
            EB + " --robot", {"a-1.eb": EASYCONFIG + "dependencies = [('b', '2')]"}, "missing-dependencies", "b/2"
        ),
        with_easybuild(EB, {"a-1.eb": EASYCONFIG + "dependencies = [('b', '2')]"}, "dependencies-not-installed", "b/2"),
        with_easybuild(
            EB,
            {"a-1.eb": EASYCONFIG + "sanity_check_paths = {'files': ['bin/moon'], 'dirs': []}"},
            "sanity-path",
            "bin/moon",
        ),
    ],
)
def test_the_real_tools(tmp_path, command, files, reader, named):
    if not shutil.which(command.split()[0], path=PATH):
        pytest.skip("the tool is not installed")
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    environment = {**os.environ, **EB_SETTINGS, "PATH": PATH, "LC_ALL": "C.UTF-8", "TMPDIR": str(tmp_path)}
    output = subprocess.run(f"{command} 2>&1", shell=True, cwd=tmp_path, env=environment, capture_output=True).stdout
    explanation = first_error(output.decode().splitlines(), True).explanation
    assert explanation.reader == reader, output
    assert named in explanation.summary + explanation.advice
