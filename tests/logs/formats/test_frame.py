"""EasyBuild's frame comes off, in each of its versions, and leaves the output, the message and the command."""

import pytest

from tests.logs.samples import CONSOLE_ENDS, EC, ERROR, own_log, run_of, texts

OUTPUT = ["make[1]: Entering directory", "== building...", "", "a.c:1:2: error: no", "make: *** [all] Error 2"]
PRINTED = "\n".join(OUTPUT)
CRASHED = "ERROR EasyBuild crashed with an error (at easybuild/base/exceptions.py:126 in __init__): "
PLACE = " (at easybuild/tools/run.py:682 in parse_cmd_output)"
EXITED = 'cmd " make -j 8 " exited with exit code 2'
CUT = f"build failed (first 300 chars): {EXITED} and output:\n{OUTPUT[0]}"
BLAMED = f"shell command 'make ...' failed with exit code 2 in build step for {EC}"
RUNNING = "INFO Running shell command in /a:\n\tmake -j 8"
FRAMES = {
    "4": (
        EXITED,
        "INFO running cmd:  make -j 8 ",
        f"{CRASHED}{EXITED} and output:\n{PRINTED}\n{PLACE}",
        f"WARNING {CUT}",
        f"{CRASHED}Build of /a/{EC} failed (err: {CUT!r}){PLACE}",
    ),
    "5.0": (
        BLAMED,
        RUNNING,
        f"INFO Output of 'make ...' shell command (stdout + stderr):\n{PRINTED}",
        "WARNING Shell command FAILED (exit code 2, see output above): make -j 8",
        f"{CRASHED}{BLAMED}{PLACE}",
    ),
    "5.4": (
        BLAMED,
        RUNNING,
        f"WARNING Shell command FAILED (exit code 2)\nOutput (stdout + stderr):\n{PRINTED}\n",
        f"{ERROR}{BLAMED}{PLACE}\nCallstack:\n\teasybuild/main.py:891 in <module>",
        "INFO Running command in /a:\n\tlmod python unload a",
        "INFO Command completed successfully",
    ),
}
NOISE = {
    "none": [],
    "echo": ["INFO Parsing easyconfig file /a.eb with rawcontent: name = 'a'\n```\ntest_x failed!\nerror: harmless"],
    "debugging": ["DEBUG Output: FAILED test_x.py::A::test_a - no\nerror: harmless", "DEBUG test_y failed!"],
    "chatter": ["INFO Writing a module:\nerror: harmless"],
    "checksums.json": [f"{CRASHED}Couldn't find file checksums.json anywhere, and downloading it is disabled{PLACE}"],
    "a warning": ["WARNING Use of 2 unknown easyconfig parameters detected : a, b"],
    "a probe": [RUNNING, "WARNING Shell command FAILED (exit code 1)\nerror: harmless", RUNNING],
    "a success": [RUNNING, "INFO Shell command completed successfully\nOutput (stdout + stderr):\ntest_x failed!"],
    "lookalikes": ["WARNING Found 1 errors in command output (output: error: harmless\n\ttest_x failed!)"],
}


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize("version", FRAMES)
def test_a_command_that_failed(version, noise):
    message, *records = FRAMES[version]
    text = own_log("INFO Starting build step", *NOISE[noise], *records)
    run = run_of(text)
    assert (texts(run.output), texts(run.message), run.command) == (OUTPUT, [message], "make -j 8")
    assert (run.outcome, run.step, run.failures) == ("failed", "build", [])
    assert run_of(text.replace("\n", "  \r\n")) == run
    lines = text.split("\n")
    assert all(line.text in lines[line.number - 1] for line in run.output + run.message)


@pytest.mark.parametrize("noise", NOISE)
def test_what_the_build_has_survived_is_nothing(noise):
    run = run_of(own_log("INFO Starting build step", *NOISE[noise]))
    assert (run.outcome, run.output, run.message, run.command, run.failures) == (None, [], [], None, [])
    run = run_of(own_log("INFO Starting build step", *NOISE[noise], f"{ERROR}one\n\ntwo{PLACE}"))
    assert (run.output, texts(run.message), run.command) == ([], ["one", "", "two"], None)


def test_an_echoed_easyconfig_gives_its_limit():
    assert (
        run_of(own_log("INFO Parsing easyconfig file /a.eb with rawcontent: #\nmax_failed_tests = 7")).allowed_failures
        == 7
    )


def test_a_failed_sanity_check_has_the_output_of_the_checks_that_failed():
    message = (
        "Sanity check failed: no file found at 'bin/a' in /a\n"
        "sanity check command a --help failed with exit code 127 (output: a: not found (so far)\n)\n"
        "extensions sanity check failed for 1 extensions: b\n"
        """failing sanity check for 'b' extension: command "python -c "import b"" failed; output:\n"""
        "ImportError: no (/a/b.py), "
    )
    probe = "WARNING Shell command FAILED (exit code 1)\nreadelf: harmless"
    run = run_of(own_log("INFO Starting sanitycheck step", probe, ERROR + message + PLACE))
    assert texts(run.output) == ["a: not found (so far)", "ImportError: no (/a/b.py)"]
    assert (run.command, texts(run.message)) == ("a --help", message.rstrip().split("\n"))


@pytest.mark.parametrize(
    "ending",
    [
        f"{CONSOLE_ENDS}No way\nto go (took 2 secs)\nERROR: Installation of {EC} failed: No way\nto go",
        f"{CONSOLE_ENDS[:-2]} (build directory: /a): build failed (first 300\nchars): No way\nto go",
        f"ERROR: Build of /a/{EC} failed (err: 'build failed (first 300 chars): No way\\nto go')",
        f"```\n{CRASHED}No way\nto go\n```\nWhat now?",
    ],
)
def test_the_message_on_a_console_or_in_a_paste(ending):
    assert texts(run_of(f"== configuring...\n{ending}\n").message) == ["No way", "to go"]


def test_the_console_of_easybuild_5_as_rich_wraps_it():
    run = run_of(
        "== testing...\n  >> running shell command:\n\tcd test && python run_test.py\n"
        "\t[started at: 2025-03-01 12:00:00]\n"
        "\nERROR: Shell command failed!\n    full command              ->  cd test && python \nrun_test.py\n"
        "    exit code                 ->  2\n"
        "    interactive shell script  ->  \n/t/run-shell-cmd-output/cd-1/\ncmd.sh\n"
        f"\n{CONSOLE_ENDS}no (took 1 secs)\n== Summary:\n   * [FAILED]  PyTorch/2.1.2-foss-2023a\n"
    )
    assert (run.command, run.shell) == ("cd test && python run_test.py", "/t/run-shell-cmd-output/cd-1/cmd.sh")
    assert run.output == []
