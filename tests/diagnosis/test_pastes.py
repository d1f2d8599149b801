"""Reports as people paste them: in part, without headings, and of tools that no reader knows."""

import json

import pytest

import ecgen
from ecgen.cli import main
from tests.helpers import write

ALONE = {"no_builtin_knowledge": True, "robot_paths": ""}
FAILED = "== FAILED: Installation ended unsuccessfully: "
COMMAND_FAILED = FAILED + "shell command 'make ...' failed with exit code 2 in build step for a-1.eb\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "{}", line 9, in {}\n    f()\n'
PASSED_ITEM = "#### Overview of tested easyconfigs (in order)\n * **SUCCESS** _zlib-1.3.eb_\n"
HINT = "\nTo execute this test, run the following from the base repo dir:\n    python test/{}\n"


def triage(text, **options):
    (run,) = ecgen.triage(write("a.log", text), **ALONE | options).runs
    return run


def patches(run):
    return [fix.value for cause in run.causes for fix in cause.fixes if fix.kind == "patch"]


def failed_case(error, folder="foss-2024a", case="test_b"):
    frame = TRACEBACK.format(f"/b/PyTorch/2.6.0/{folder}/pytorch/test/test_a.py", case)
    return f"{'=' * 70}\nERROR: {case} (__main__.A)\n{'-' * 70}\n{frame}{error}\n\ntest_a failed!\n"


def describe(name, description):
    write(name, f"{description}\n\n--- a/torch/a.py\n+++ b/torch/a.py\n@@ -1 +1 @@\n-a\n+b\n")
    return name


def test_an_item_of_a_report_with_a_traceback_is_a_failed_build():
    frame = TRACEBACK.format("/x/easybuild/framework/easyblock.py", "run")
    run = triage(f"{PASSED_ITEM} * **FAIL (unhandled exception: 'a'){frame}KeyError: 'a'\n** _Foo-1.0.eb_\n")
    assert (run.easyconfig, run.outcome, run.causes[0].kind) == ("Foo-1.0.eb", "failed", "easybuild")


def test_an_overview_that_lacks_its_failed_item_is_no_success():
    assert triage(f"{PASSED_ITEM}\nBuild succeeded for 1 out of 2 (2 easyconfigs in total)\n").outcome == "failed"


@pytest.mark.parametrize(
    ("text", "failures"),
    [
        ("ValueError: odd\n" + HINT.format("a/test_b.py -k test_c"), [("a/test_b", None, "test_c", "ValueError: odd")]),
        ("ValueError: odd\n" + HINT.format("test_b.py A.test_c"), [("test_b", "A", "test_c", "ValueError: odd")]),
        (
            "".join(TRACEBACK.format("/b/test/test_b.py", f"test_{n}") + f"KeyError: {n}\n\n" for n in "xy"),
            [("test_b", None, "test_x", "KeyError: x"), ("test_b", None, "test_y", "KeyError: y")],
        ),
        (
            TRACEBACK.format("/t/common_device_type.py", "instantiated_test")
            + '  File "/b/test/test_ops.py", line 1, in test_out\n    f()\nKeyError: 1\n',
            [],
        ),
    ],
)
def test_a_traceback_without_a_heading_names_its_case_if_that_is_just_one(text, failures):
    assert [(it.suite, it.class_, it.case, it.error) for it in triage(text).failures] == failures


@pytest.mark.parametrize(
    ("text", "step", "kind", "line"),
    [
        (f"gen: cannot parse table 3\nmake: *** [all] Error 1\n{COMMAND_FAILED}", "build", "unknown", 1),
        (
            f'{FAILED}cmd "./configure" exited with exit code 1 and output:\nok\nFoo is too old\n',
            "configure",
            "unknown",
            3,
        ),
        ("look:\n```\nfoo: fatal error: the frobnicator is stuck\n```\n", None, "unknown", 3),
        ("FAILED: a.o\nnvcc fatal   : Odd input\nninja: build stopped: subcommand failed.\n", "build", "unknown", 2),
        ("a.c:1:2: fatal error: b.h: No such file or directory\ncompilation terminated.\n", "build", "dependency", 1),
        ("Cloning into 'a'...\nfatal: early EOF\n", "fetch", "machine", 2),
        ("configure: error: in `/b':\nconfigure: error: no acceptable C compiler found\n", "configure", "compiler", 2),
        (
            f"{FAILED}`/usr/bin/python3 -m pip check` failed:\na 1 requires b, which is not installed.\n",
            "sanitycheck",
            "setting",
            2,
        ),
        (
            f"{FAILED}Sanity check failed: a ({TRACEBACK.format('a.py', 'f')}ImportError: a.so: file too short\n",
            "sanitycheck",
            "dependency",
            4,
        ),
    ],
)
def test_the_step_the_kind_and_the_line(text, step, kind, line):
    run = triage(text)
    assert (run.step, run.causes[0].kind, run.causes[0].line) == (step, kind, line)


def test_a_message_that_was_cut_before_its_error_names_the_log():
    message = ('cmd "make" exited with exit code 2 and output:\nOptional foo not found\n' + "cd a\n" * 99)[:300]
    ending = " (took 1 secs)\n== Results of the build can be found in the log file(s) /tmp/easybuild-a-1-2.log\n"
    run = triage(f"{FAILED}build failed (first 300 chars): {message}{ending}")
    assert run.causes[0].line == 1
    assert run.notes == ("The log that the console names is not on this machine: /tmp/easybuild-a-1-2.log",)


def test_the_cause_names_the_patch_that_does_not_apply():
    text = f"{FAILED}Couldn't apply patch file /e/a-1_b.patch. Process exited with code 1: a\nHunk #1 FAILED at 5.\n"
    assert "a-1_b.patch" in triage(text, no_builtin_knowledge=False).causes[0].summary


def test_a_count_that_is_the_whole_error_means_that_none_is_allowed():
    run = triage(f"{FAILED}1 test failure, 0 test errors (out of 9):\ntest_a 1/1 (1 failed, 8 passed)\n")
    assert (run.failed_tests, run.allowed_failures) == (1, 0)


@pytest.mark.parametrize(
    ("error", "is_offered"),
    [
        ("OSError: /other/libours.so.2: cannot open shared object file: No such file or directory", True),
        ("OSError: /x/libtheirs.so: cannot open shared object file: No such file or directory", False),
        ("RuntimeError: ./configure: No such file or directory", False),
    ],
)
def test_the_systems_own_words_find_a_patch_only_with_their_subject(error, is_offered):
    quote = "OSError: /x/libours.so: cannot open shared object file: No such file or directory"
    name = describe("PyTorch-2.6.0_find-ours.patch", quote)
    assert patches(triage(failed_case(error))) == [name] * is_offered


def test_the_systems_own_words_find_a_patch_that_quotes_the_very_line():
    error = "OSError: [Errno 9] Bad file descriptor"
    name = describe("PyTorch-2.6.0_close-once.patch", f"> {error}")
    assert patches(triage(failed_case(error))) == [name]


@pytest.mark.parametrize(("folder", "kind"), [("foss-2024a", "test"), ("foss-2024a-CUDA-12.6.0", "machine")])
def test_lacking_a_gpu_is_the_tests_fault_only_in_a_build_without_cuda(folder, kind):
    error = "RuntimeError: Found no NVIDIA driver on your system"
    name = describe("PyTorch-2.6.0_skip-without-gpu.patch", error)
    run = triage(failed_case(error, folder))
    assert (run.causes[0].kind, patches(run)) == (kind, [name] * (kind == "test"))


def test_upstreams_skip_of_a_wrong_result_is_named_but_not_offered():
    error = "AssertionError: Tensor-likes are not close!\n\nGreatest absolute difference: 9.0 (up to 1e-05 allowed)"
    text = f"FAILED test_linalg.py::TestLinalgCPU::test_baddbmm_cpu_bfloat16 - {error}\n"
    (cause,) = triage(text, no_builtin_knowledge=False).causes
    assert (cause.kind, cause.fixes) == ("bug", ())
    assert "skip-test_baddbmm_cpu_bfloat16.patch" in cause.advice


def test_many_causes_fit_one_screen_and_their_json_is_plain_ascii(capsys):
    errors = [f"ValueError: caf\u00e9 \x7f\U0001f600 {'long ' * 50} {letter * 3}" for letter in "ghijklmnopqrst"]
    write("a.log", "".join(f"FAILED test_a.py::A::test_{n} - {error}\n" for n, error in enumerate(errors)))
    main(["triage", "a.log"])
    assert sum(1 + len(line) // 120 for line in capsys.readouterr().out.splitlines()) < 50
    main(["triage", "a.log", "--json"])
    printed = capsys.readouterr().out
    assert printed == json.dumps(json.loads(printed), indent=2) + "\n"
    assert [it["error"] for it in json.loads(printed)["runs"][0]["failures"]] == errors
