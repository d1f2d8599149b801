"""Which lines show why a step failed, in small outputs and in those of the real tools."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgen.diagnosis.locate import locate_errors
from ecgen.logs.model import Line
from tests.diagnosis.builds import causes_of, entry_id, failed_command, failed_step, triage
from tests.helpers import write
from tests.logs.samples import run_of
from tests.support import BIN, EB_SETTINGS

COMPILE_ERROR = "src/a.cpp:3:6: error: expected ';' before 'x'"
STOP = "make: *** [Makefile:2: all] Error 1"
COMMANDS = "\n".join(f"g++ -c part{number}.cpp" for number in range(9))
TRACEBACK = 'Traceback (most recent call last):\n  File "setup.py", line 3, in <module>\n    f()\n'


def errors_in(*lines):
    return [error.text for error in locate_errors(run_of(failed_command("\n".join(lines))))]


def shown(cause):
    return [line.text for line in cause.excerpt]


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
    assert triage(f"{line}\n{COMMANDS}\n").causes == ()
    assert errors_in(line, COMPILE_ERROR, STOP) == [COMPILE_ERROR]


@pytest.mark.parametrize(
    "survived",
    [
        f"{TRACEBACK}ImportError: x",
        "CMake Warning at a.cmake:1 (message):\n  error: CMake 4 or higher is required\n",
        "CMake Error: x",
        "probe.c:1:10: fatal error: omp.h: No such file or directory",
        "ERROR: no luck with this",
    ],
)
def test_what_the_build_survived_is_no_error(survived):
    assert errors_in(survived, COMMANDS, COMPILE_ERROR, STOP) == [COMPILE_ERROR]


@pytest.mark.parametrize(
    ("before", "error", "after"),
    [
        ("", COMPILE_ERROR, f"a.cpp:9:1: error: follows from it\n{COMMANDS}\n{STOP}"),
        ("", COMPILE_ERROR, f"[ 9%] Building b.o\na.cpp:9:1: error: follows from it\n{STOP}"),
        ("b.cpp:1:1: error: a probe\nFAILED: a.o\ng++ -c a.cpp", COMPILE_ERROR, "ninja: build stopped: failed."),
        ("error: subprocess-exited-with-error", COMPILE_ERROR, f"{TRACEBACK}RuntimeError: the build broke"),
        (f"{TRACEBACK}KeyError: 1\n\nDuring handling of it:\n\n{TRACEBACK}", "ValueError: no moon", ""),
        (TRACEBACK, "kit.Refusal: no moon", "error: metadata-generation-failed"),
        (TRACEBACK, "ValueError: no moon", f"{TRACEBACK}subprocess.CalledProcessError: Command 'x' returned non-zero"),
        ("a.f90:3:1:\n\n    3 | x=1", "Error: Symbol 'x' at (1) has no IMPLICIT type", STOP),
        ("a.o: in function `main':", "a.c:(.text+0xa): undefined reference to `z'", "collect2: error: ld returned 1"),
        ("", "error[E0308]: mismatched types", "error: could not compile `demo` due to 1 previous error"),
        ("1/2 Test #1: a ... Passed\nerror: expected\n2/2 Test #2: b ...***Failed", "b.c:9:sums:FAIL: Was 0", ""),
        ("", "#   Failed test 'adds'", "#   at t/a.t line 2.\nt/a.t (Wstat: 256 Tests: 2 Failed: 1)\nResult: FAIL"),
        ("Checking for g++ : yes", "Checking for moon : cannot see it", "The configuration failed"),
        (f"sh: 1: file: not found\n{COMMANDS}", "the moon is too low", STOP),
        (f"sh: 1: file: not found\n{COMMANDS}", STOP, ""),
    ],
)
def test_the_error_is_found_by_its_form_and_place(before, error, after):
    assert errors_in(before, error, after)[0] == error


@pytest.mark.parametrize("error", [COMPILE_ERROR, "the moon cannot be seen"])
def test_what_passes_a_failure_on_is_no_error_of_its_own(error):
    assert errors_in(error, STOP, f"{TRACEBACK}RuntimeError: make went wrong") == [error]


def test_an_error_after_a_stop_counts_if_the_build_went_on():
    assert errors_in(COMPILE_ERROR, STOP, COMMANDS, f"{TRACEBACK}KeyError: 1") == [COMPILE_ERROR, "KeyError: 1"]


def test_a_paragraph_is_one_error():
    paragraph = "CMake Error at a.cmake:1 (message):\n  The moon\n\n    a.c:1:1: error: is wrong"
    assert errors_in(paragraph, "Call Stack (most recent call first):") == [
        "CMake Error at a.cmake:1 (message): The moon a.c:1:1: error: is wrong"
    ]


@pytest.mark.parametrize(
    "template",
    [
        "CMake Error at a.cmake:1 (message):\n  No {}\n-- Looking on",
        "a.c:1:1: error: no {}\n" + STOP,
        "FAILED: a.o\na.c:1:1: error: no {}",
        "____ test_a ____\nE   ValueError: no {}\nE   \nE   at all:",
        "CMake Error: The {} is not found",
    ],
)
def test_different_errors_of_one_step_are_different_causes(template):
    causes = causes_of("\n".join(map(template.format, ["moon", "sun", "moon", "stars"])))
    assert [name in cause.error for name, cause in zip(["moon", "sun", "stars"], causes)] == [True] * len(causes)
    assert len(causes) == 3


def test_each_failed_check_is_a_cause():
    message = (
        "Sanity check failed: no file found at 'bin/a' in /sw\n"
        "sanity check command a \\\n  -x exited with code 1 (output: a: error: no moon\n)\n"
        'failing sanity check for \'b\' extension: command "python -c "import b"" failed; output:\n'
        f"{TRACEBACK}ValueError: no sun, "
    )
    errors = [cause.error for cause in triage(failed_step(message)).causes]
    assert errors == [message.partition("\n")[0], "a: error: no moon", "ValueError: no sun"]


def test_the_excerpt_has_what_belongs_to_the_error():
    lines = ["g++ -c a.cpp", "In file included from a.cpp:1:", "a.h:1:9: fatal error: z.h: No such file", "    1 | #x"]
    (cause,) = causes_of("\n".join([COMMANDS, *lines, COMMANDS, STOP]))
    assert shown(cause) == [*lines, STOP]
    assert [line.text for line in cause.excerpt if line.line == cause.line] == [cause.error]


def test_an_unknown_error_is_shown_with_the_last_lines():
    (cause,) = causes_of("\n".join([COMPILE_ERROR, COMMANDS, COMMANDS, COMMANDS, STOP, "the very last"]))
    assert (cause.kind, len(cause.excerpt)) == ("unknown", 20)
    assert (shown(cause)[0], shown(cause)[-1]) == (COMPILE_ERROR, "the very last")


def test_a_silent_command_is_the_last_resort():
    (cause,) = causes_of("")
    assert (cause.kind, cause.error[:31]) == ("unknown", "shell command 'make ...' failed")


def test_a_message_that_no_entry_knows_is_shown():
    (cause,) = triage(failed_step("The moon is wrong", "install")).causes
    assert (cause.error, entry_id(cause)) == ("The moon is wrong", "unknown-error")


@pytest.mark.parametrize("between", ["", STOP])
def test_a_broken_machine_comes_before_the_errors_that_it_brings_about(between):
    killed = "g++: fatal error: Killed signal terminated program cc1plus"
    cause = causes_of(f"a.s:9: Error: no such instruction: `vm'\n{between}\n{killed}\n{STOP}")[0]
    assert (cause.error, cause.kind) == (killed, "machine")


def test_the_batch_system_is_heard_amid_other_output():
    ending = "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 10:00 DUE TO TIME LIMIT ***"
    assert triage("\n".join([COMMANDS] * 9 + [ending, COMMANDS])).causes[0].id == "job-time-limit"


def test_the_excerpt_is_printed_and_stays_text(ecgen):
    log = write("a.log", failed_command(f"{COMPILE_ERROR}\n    3 | ```<b>\a\n{STOP}"))
    assert f">      6 | {COMPILE_ERROR}\n       7 |     3 | ```<b>" in ecgen("triage", log).out
    comment = ecgen("triage", log, "--markdown").out
    assert f"\n\n    >      6 | {COMPILE_ERROR}\n           7 |     3 | ```<b>" in comment
    assert "\a" not in comment


PIECES = [
    COMPILE_ERROR,
    STOP,
    "FAILED: a",
    "CMake Error:",
    "  ",
    "E   ",
    "___ a ___",
    "sanity check command ",
    "g++ -c",
]
PIECES += ["code 1 (output: ", 'File "a"', "ValueError: ", "Lmod has detected", "slurmstepd: error: ", ":", ")"]
LINES = st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=3).map("".join), max_size=30)


@given(LINES, LINES)
def test_any_text_gives_excerpts_of_its_own_lines(output, message):
    lines = [Line(*numbered) for numbered in enumerate([*output, *message], 1)]
    run = run_of(failed_command(""))._replace(output=lines[: len(output)], message=lines[len(output) :])
    for error in locate_errors(run):
        assert error.excerpt.error in error.excerpt.lines
        assert list(error.excerpt.lines) == sorted(set(error.excerpt.lines) & set(lines))
        assert len(error.excerpt.lines) <= 20


CMAKE = "cmake_minimum_required(VERSION 3.5)\nproject(a NONE)\n"
PATCH = "--- a.txt\n+++ a.txt\n@@ -1 +1 @@\n-old\n+new\n"
EASYCONFIG = "easyblock = 'Bundle'\nname = 'a'\nversion = '1'\nhomepage = 'h'\ndescription = 'd'\ntoolchain = SYSTEM\n"
EB = "eb a-1.eb --prefix=. --robot-paths=. --local-var-naming-check=error"
PATH = os.pathsep.join([str(BIN), os.environ["PATH"], "/usr/share/lmod/lmod/libexec"])


def with_easybuild(*case):
    return pytest.param(*case, marks=pytest.mark.real)


@pytest.mark.parametrize(
    ("command", "files", "entry", "named"),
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
        ("make install", {"Makefile": "all:\n"}, "no-target", "install"),
        ("perl -MAbsent::Part -e 1", {}, "perl-module", "Absent::Part"),
        ("bash -c 'true\n&& true'", {}, "command-broken", "one line"),
        ("cp bin/absent .", {}, "missing-path", "bin/absent"),
        ("make", {"Makefile": "all: absent.c\n"}, "no-rule", "absent.c"),
        ("patch -p0 -i a.patch", {"a.patch": PATCH, "a.txt": "other\n"}, "hunk-failed", "Port"),
        ("patch -N -p0 -i a.patch", {"a.patch": PATCH, "a.txt": "new\n"}, "hunk-applied-already", "Drop"),
        ("patch -t -p0 -i a.patch", {"a.patch": PATCH}, "hunk-target-missing", "submodules"),
        ("tar xzf a.tar.gz", {"a.tar.gz": "<html>"}, "archive-broken", "download"),
        ("python -c 'import absent'", {}, "missing-module", "absent"),
        ("python -c 'from os import absent'", {}, "missing-name", "absent"),
        ("pip download --no-index absent", {}, "requirement-not-found", "absent"),
        with_easybuild(EB, {"a-1.eb": EASYCONFIG + "moon = 1"}, "unknown-parameter", "update EasyBuild"),
        with_easybuild(EB, {"a-1.eb": EASYCONFIG + "start_dir = 'src'"}, "start-dir", "start_dir"),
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
def test_the_real_tools(tmp_path, command, files, entry, named):
    if not shutil.which(command.split()[0], path=PATH):
        pytest.skip("the tool is not installed")
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    environment = {**os.environ, **EB_SETTINGS, "PATH": PATH, "LC_ALL": "C.UTF-8", "TMPDIR": str(tmp_path)}
    output = subprocess.run(f"{command} 2>&1", shell=True, cwd=tmp_path, env=environment, capture_output=True).stdout
    text = output.decode()
    cause = triage(text if command.startswith("eb ") else failed_command(text)).causes[0]
    assert entry_id(cause) == entry, text
    assert named in cause.summary + cause.advice
