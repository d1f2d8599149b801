"""What holds for every command."""

import json
import os
import pty
import re
import shlex
import subprocess
import sys

import click
import pytest

from ecgen.cli import ecgen as program
from tests.helpers import FLAGSHIP, easyconfig, flagship, git, write
from tests.support import PYTORCH, ROOT


def commands(group=program, path=()):
    for name, command in group.commands.items():
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


LEAVES = {" ".join(path): it for path, it in commands() if not (isinstance(it, click.Group) or it.hidden)}


@pytest.mark.parametrize("name", LEAVES)
def test_every_command_has_a_valid_example_and_the_common_options(ecgen, name):
    out = ecgen(*name.split(), "--help").out
    examples = re.findall(rf"ecgen {name}\b(.*)", out.partition("Example")[2])
    assert examples
    for example in examples:
        LEAVES[name].make_context(name, shlex.split(example.partition(" > ")[0]))
    assert all(option in out for option in ("--json", "--knowledge", "--no-builtin-knowledge", "--robot-paths"))


def test_the_help_lists_each_command_under_its_job(ecgen):
    jobs = ecgen("--help").out.partition("My build failed:")[2]
    shown = [name for name, command in program.commands.items() if not command.hidden]
    assert sorted(re.findall(r"(?m)^  (\w+)  ", jobs)) == sorted(shown)


def test_every_option_is_in_the_manual():
    page = (ROOT / "docs" / "commands.md").read_text()
    options = {name for command in LEAVES.values() for parameter in command.params for name in parameter.opts}
    assert [name for name in options if name.startswith("--") and not re.search(rf"{name}\b", page)] == []


def test_an_option_looks_the_same_on_every_command():
    metavars = {}
    for name, command in LEAVES.items():
        for option in (it for it in command.params if isinstance(it, click.Option)):
            assert option.is_flag or option.metavar, (name, option.name)
            assert option.multiple == option.help.endswith(" Repeatable."), (name, option.name)
            if name != "remove":  # it takes only the name of what `add` takes
                metavars.setdefault(option.opts[0], set()).add(option.metavar)
    differing = {flag: each for flag, each in metavars.items() if len(each) > 1}
    assert differing == {"--source": {"PATH", "DIR"}, "--output": {"FILE", "DIR"}}


def test_a_usage_error_is_json_too(ecgen):
    done = ecgen("update", "--no-such-option", "--json", status=2)
    assert json.loads(done.out)["error"].keys() == {"path", "line", "message"}


def test_a_bug_is_a_message_and_no_traceback(ecgen, monkeypatch):
    monkeypatch.delenv("ECGEN_DEBUG")
    monkeypatch.setattr("ecgen.commands.check._check_all", lambda *_, **__: 1 / 0)
    assert "internal error, ZeroDivisionError" in ecgen("check", easyconfig(), status=2).err


@pytest.mark.parametrize(
    "arguments", [["--help"], ["kb", "query"], ["check", FLAGSHIP], ["update", FLAGSHIP]], ids=" ".join
)
def test_light_commands_load_neither_libcst_nor_gitpython(arguments):
    code = (
        "import sys; from ecgen.cli import main; main(sys.argv[1:]); "
        "sys.exit(bool({'libcst', 'git'} & set(sys.modules)))"
    )
    write(FLAGSHIP, (PYTORCH / FLAGSHIP).read_bytes()), git("init", "-q")
    assert subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True).returncode == 0


def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    child = subprocess.Popen(
        ["ecgen", *arguments], stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"} | environment
    )
    os.close(theirs)
    output = b""
    try:
        while data := os.read(ours, 65536):
            output += data
    except OSError:
        pass  # the other end is closed
    os.close(ours)
    assert child.wait() == 0
    return output.decode()


def test_colour_on_a_terminal_unless_no_color_is_set():
    flagship()
    assert "\x1b[32m+" in on_a_terminal("update", FLAGSHIP, "--dry-run")
    for arguments in (["update", FLAGSHIP, "--dry-run"], ["kb", "query", "--test", "test_nn"]):
        assert "\x1b" not in on_a_terminal(*arguments, NO_COLOR="1")


def test_progress_on_a_terminal():
    write("big.log", "a line of no interest\n" * 200_000 + "test_a failed!\n")
    assert re.search("Reading big.log.*new: test_a", on_a_terminal("triage", "big.log"), re.S)


def test_shell_completion():
    words = {"_ECGEN_COMPLETE": "bash_complete", "COMP_WORDS": "ecgen update --dr", "COMP_CWORD": "2"}
    assert (
        subprocess.run(["ecgen"], env=os.environ | words, capture_output=True, text=True).stdout == "plain,--dry-run\n"
    )


def test_another_locale():
    path = easyconfig(folder="größe")
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(
        ["ecgen", "add", path, "--exclude", "test_a", "--reason", "größer"], env=os.environ | plain, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert "# größer" in path.read_text()


def test_a_closed_pipe():
    assert subprocess.run("ecgen kb query | head -1", shell=True, capture_output=True).stderr == b""


@pytest.mark.parametrize("group", ["patch", "kb"])
def test_a_group_asks_for_its_command(ecgen, group):
    assert ecgen(group, status=2).err == f"ecgen: Missing command. See `ecgen {group} --help`.\n"


FAILED = "FAILED test_x.py::A::test_{} - RuntimeError: {}\ntest_x failed!\n"


@pytest.mark.parametrize("name", ["old  builds", "it's $HOME", "a\tb\nc'", "caf\udce9", "a\u00a0b", "\x1b[31m"])
def test_a_printed_command_names_the_very_file(ecgen, name):
    log = write(f"{name}/build.log", FAILED.format("a", "wrong"))
    command = ecgen("triage", log, "--robot-paths", name).out.splitlines()[-1]
    echo = 'ecgen() { printf "%s\\0" "$@"; };'
    words = os.fsdecode(subprocess.check_output(["bash", "-c", echo + command])).split("\0")
    assert [words[words.index(flag) + 1] for flag in ("--log", "--robot-paths")] == [str(log), name]


@pytest.mark.parametrize("options", [[], ["--verbose"]])
@pytest.mark.slow
def test_markdown_fits_into_a_comment(ecgen, options):
    failures = "".join(FAILED.format(f"{number}_{'x' * 150}", "wrong " * 40) for number in range(450))
    heading = "== building and installing PyTorch/2.{}-foss-2023a...\n"
    logs = [write(f"{build}.log", heading.format(build) + failures[: 450 if build else None]) for build in range(70)]
    out = ecgen("triage", *logs, "--markdown", *options).out
    assert 30_000 < len(out) <= 65_536 and out.count("<details>") == out.count("</details>")
    assert "has no room for" in out.splitlines()[-1]
