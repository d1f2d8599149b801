"""What is built, where it stopped, and which of its output is kept."""

import json
from datetime import datetime

import pytest

from ecgen.errors import EcgenError
from ecgen.logs import state
from ecgen.logs.inputs import read_runs
from tests.helpers import DATA, write
from tests.logs.samples import EC, ERROR, FILLER, own_log, printed, run_of, runs_of, stamped

SAMPLES = sorted([*(DATA / "builds").glob("*.log"), *(DATA / "reports" / "causes").glob("*.log")])
TESTS = ("INFO Starting test step", "INFO Running shell command in /a:", "\tcd test && python run_test.py --verbose")


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_each_sample(path):
    answer = json.loads(path.with_suffix(".json").read_text())
    (run,) = read_runs([str(path)])
    found = {"outcome": run.outcome, "step": run.step}
    assert found == found | {key: answer[key] for key in found if key in answer}
    assert run.host.gpu_count == answer.get("gpus", run.host.gpu_count)
    errors = "\n".join(text for it in run.failures for text in (it.error or "", *it.details)) or printed(run)
    assert "error" not in answer or any(error in errors for error in answer["error"])
    lines = path.read_text().split("\n")
    assert all(it.error in lines[it.line - 1] for it in run.failures if it.error)


def test_all_that_a_real_log_tells():
    (run,) = read_runs([str(DATA / "builds" / "many.log")])
    assert (run.easyconfig, run.host.name, run.failed_tests) == ("PyTorch-2.6.0-foss-2023a.eb", "node001", 2)
    assert run.shell == "/tmp/eb-abc123/run-shell-cmd-output/export-_f4fgxcr/cmd.sh"
    assert run.source_folder == "/scratch/build/PyTorch/2.6.0/foss-2023a/pytorch-v2.6.0"
    assert run.easyblock_verdict.text.startswith("Failing because not all failed tests could be determined")
    assert run.running is None


OF_ZLIB = {
    "console": "== processing EasyBuild easyconfig /a/zlib-2.1.2-foss-2023a.eb\n== building...\n{}\n"
    "== FAILED: Installation ended unsuccessfully: no",
    "module": "== building and installing zlib/2.1.2-foss-2023a...\n== building...\n{}\nERROR: Shell command failed!",
    "log": own_log("INFO Starting build step", "{}", ERROR + "no", name="zlib"),
    "partial": "(partial) EasyBuild log for failed build of /a/zlib-2.1.2-foss-2023a.eb\n{}\nmake: *** [all] Error 1",
    "last line": "{}\n== FAILED: shell command 'make ...' failed with exit code 2 in build step for "
    "zlib-2.1.2-foss-2023a.eb",
    "path": "/dev/shm/zlib/2.1.2/foss-2023a/zlib/{}\nmake[2]: *** [all] Error 1",
}


@pytest.mark.parametrize("form", OF_ZLIB)
def test_the_failed_build_of_any_software(form):
    run = run_of(OF_ZLIB[form].format("a.c:1:2: error: no\nFAILED test/test_a.py::A::test_b - no"))
    assert (run.easyconfig, run.software) == ("zlib-2.1.2-foss-2023a.eb", "zlib")
    assert (run.outcome, run.step, run.target.version, run.failures) == ("failed", "build", None, [])
    assert "a.c:1:2: error: no" in printed(run)


def test_a_dependency_that_fails_before_pytorch():
    text = f"$ eb {EC} --robot\n" + OF_ZLIB["console"].format("")
    text += (
        "\n== Summary:\n * [SUCCESS] xz/5\n * [FAILED]  zlib/2.1.2-foss-2023a\n * [SKIPPED] PyTorch/2.1.2-foss-2023a\n"
    )
    run = run_of(text)
    assert run.failed_dependency == run.easyconfig == "zlib-2.1.2-foss-2023a.eb"


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("== resolving dependencies ...\nERROR: Cycle found", "resolve"),
        (f"ERROR: Failed to process easyconfig /a/{EC}: Use of 1 unknown easyconfig parameters detected", "parse"),
        (stamped(ERROR + "Sanity check failed: no file found at 'bin/a'"), "sanitycheck"),
        (stamped(ERROR + 'cmd " ./configure --prefix=/a" exited with exit code 1 and output:'), "configure"),
        (stamped(ERROR + 'cmd "pip install ." exited with exit code 1 and output:'), "install"),
        (stamped(ERROR + "no (at easybuild/easyblocks/p/pytorch.py:12 in configure_step)"), "configure"),
        ("== testing...\ntest_x failed!\n== taking care of extensions...\nERROR: Shell command failed!", "install"),
        ("-- Configuring incomplete, errors occurred!", "configure"),
        ("run_test.py: error: argument -x/--exclude: invalid choice: 'test_y' (choose from)", "test"),
    ],
)
def test_where_it_stopped(text, step):
    run = run_of(text)
    assert (run.outcome, run.step) == ("failed", step)


SUCCEEDED = {
    "4": ('INFO cmd "cmake ." exited with exit code 0 and output:', "{}"),
    "5.0": ("INFO Output of 'cmake ...' shell command (stdout + stderr):", "{}",
            "INFO Shell command completed successfully (see output above): cmake ."),
    "5.4": ("INFO Shell command completed successfully", "Output (stdout + stderr):", "{}"),
    "step": ("{}", "INFO Starting build step"),
}  # fmt: skip


@pytest.mark.parametrize("filler", ["", FILLER], ids=["small", "big"])
@pytest.mark.parametrize("version", SUCCEEDED)
def test_what_has_succeeded_is_left_out(version, filler):
    text = own_log("INFO Starting configure step", *SUCCEEDED[version]).format(f"{filler}fatal error: harmless")
    text += stamped("WARNING Shell command FAILED (exit code 1)", f"a.c:1:2: error: real\n{filler}", ERROR + "no")
    run = run_of(text)
    assert "harmless" not in printed(run)
    (line,) = (line for line in run.output if "real" in line.text)
    assert text.split("\n")[line.number - 1] == line.text


def test_lines_keep_their_text_and_number():
    text = "a.o: in function `main':\na.c:(.text+0x1): undefined reference to `f'\ncollect2: error: ld returned 1\n"
    assert run_of(text).output == list(enumerate(text.splitlines(), 1))


@pytest.mark.parametrize("ending", ["INFO Collecting build stats...", "INFO Sanity check passed!"])
def test_the_log_of_an_installation_is_a_success(ending):
    caught = (ERROR + "Too many failed tests (3), maximum allowed is 2", "WARNING Test failure ignored: Too many")
    closing = "INFO Closing log for application name PyTorch version 2.1.2"
    run = run_of(own_log(*TESTS, *caught, "INFO Starting sanitycheck step", ending, closing))
    assert (run.outcome, run.step, run.output, run.running) == ("success", None, [], None)
    assert (run.ignores_failures, run.failed_tests, run.allowed_failures) == (True, 3, 2)


@pytest.mark.parametrize(
    ("ending", "what", "hour"),
    [
        ("", "cd test && python run_test.py --verbose", 10),
        ("  >> running shell command:\n\tmake check\n\t[started at: 2025-03-01 12:00:00]", "make check", 12),
        ("Running test_x 1/1 ... [2025-03-01 11:00:00.1]", "test_x", 11),
        ("Running test_x ... [2025-03-01 11:00:00]\ntest_a (__main__.A) ... ", "test_x::A::test_a", 11),
        ("Running test_x 1/1 ... [2025-03-01 11:00:00]\nRunning test_y 1/1 ...\ntest_y 1/1 failed!", "test_x", 11),
    ],
)
def test_a_log_that_just_ends(ending, what, hour):
    run = run_of(own_log(*TESTS) + ending)
    time = datetime(2025, 3, 1, hour)
    assert (run.outcome, run.step, run.running) == (None, "test", (what, time, time))


def test_a_suite_has_passed_only_once_all_of_it_has_run():
    text = (
        "Running {0} 1/1 ...\nExecuting ['python', '{0}.py', '-m', '{1}']\n{0} 1/1 was successful, full logs\n"
    ).format
    assert run_of(text("test_x", "serial") + text("test_y", "serial") + text("test_x", "not serial")).passed_suites == {
        "test_x"
    }


@pytest.mark.parametrize(
    ("step", "excerpt"),
    [("building", stamped("INFO Starting build step", "OSError: no")), ("testing", "Running test_x ...\nOSError: no")],
)
def test_the_console_and_a_part_of_the_log_below_it(step, excerpt):
    run = run_of(f"== {step}...\n== FAILED: Installation ended unsuccessfully\n\nThe log has:\n{excerpt}")
    assert run.outcome == "failed" and "OSError: no" in printed(run)


def test_a_report_whose_dependency_failed():
    runs = runs_of(f" * **SUCCESS** _xz-5.eb_\n * **FAIL** _zlib-1.eb_\n * **FAIL** _{EC}_\n")
    assert [(run.software, run.failed_dependency) for run in runs] == [("zlib", "zlib-1.eb"), ("PyTorch", "zlib-1.eb")]


def test_a_path_tells_the_cpu():
    run = run_of('File "/cvmfs/a/software/linux/aarch64/neoverse_v1/software/Python/3.11/lib/a.py"\ntest_x failed!')
    assert (run.host.arch, run.host.cpu_target) == ("AArch64", "neoverse_v1")


def test_too_many_builds_are_refused(monkeypatch):
    monkeypatch.setattr(state, "MAX_BUILDS", 2)
    with pytest.raises(EcgenError, match=r"a\.log.*limit of 2 builds"):
        runs_of("".join(f"Test report by @a\n**FAILED**\ntest_{number} failed!\n" for number in range(4)))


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


def test_the_tests_of_other_software_are_not_pytorchs():
    text = "== processing EasyBuild easyconfig /a/PyTorch-2.1.2-foss-2023a.eb\n"
    text += "== COMPLETED: Installation ended successfully\n== processing EasyBuild easyconfig /a/torchvision-1.eb\n"
    text += "FAILED test/test_a.py::A::test_b - no\n== FAILED: Installation ended unsuccessfully\n"
    runs = read_runs([str(write("a.log", text))])
    assert [(run.software, run.outcome) for run in runs] == [("PyTorch", "success"), ("torchvision", "failed")]
    assert not any(run.failures or run.failed_dependency for run in runs)


@pytest.mark.parametrize("draft", ["draft.eb", "PyTorch.eb", "PyTorch-2.1.2.eb", "old_torch-2.1.2-foss-2023a.eb"])
@pytest.mark.parametrize("is_announced", [True, False])
def test_a_drafts_name_makes_no_second_run(draft, is_announced):
    start = (
        f"INFO processing EasyBuild easyconfig /a/{draft}",
        "INFO building and installing PyTorch/2.1.2-foss-2023a...",
    )
    ending = (
        f"{ERROR}shell command 'make ...' failed with exit code 2 in build step for {draft}",
        "INFO FAILED: Installation ended unsuccessfully (build directory: /b/PyTorch/2.1.2/foss-2023a): no",
        f"{ERROR}Build of /a/{draft} failed (err: 'no')",
    )
    run = run_of(stamped(*start) * is_announced + own_log("INFO Starting build step", *ending))
    assert (run.easyconfig, run.software, run.outcome) == (EC, "PyTorch", "failed")


@pytest.mark.parametrize("line", ["== testing [skipped]", stamped("INFO Skipping test step (skip: None)")])
def test_a_success_without_tests_is_told_apart(line):
    ending = "\n== COMPLETED: Installation ended successfully\n"
    assert run_of(own_log() + ending).passed_its_tests
    assert not run_of(own_log() + line + ending).passed_its_tests


@pytest.mark.parametrize(
    ("lines", "extension"),
    [
        (["INFO installing extension a 1.0 (1/2)...", "INFO installing extension b 2 (2/2)..."], "b"),
        (["INFO installing extension a 1.0 (1/1)...", "INFO \tbuilding...", "INFO \ttesting [skipped]"], "a"),
        (["INFO installing bundle component a v1 (1/2)...", "INFO Starting build step"], "a"),
        (["INFO installing extension a 1.0 (1/1)...", "INFO Starting sanitycheck step"], None),
    ],
)
def test_the_extension_that_was_being_installed(lines, extension):
    run = run_of(own_log(*lines, ERROR + "no"))
    assert (run.extension, run.skips_tests) == (extension, False)


def test_a_command_that_cleans_up_does_not_undo_the_error():
    closing = "INFO Closing log for application name PyTorch version 2.1.2"
    run = run_of(own_log("INFO Starting build step", ERROR + "no", "INFO Running shell command 'rm a' in /a", closing))
    assert (run.outcome, run.message[0].text) == ("failed", "no")
