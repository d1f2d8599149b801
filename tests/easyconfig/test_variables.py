"""Setting and removing a variable changes that variable and nothing else. bash is the judge."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.rewrite import rewrite

VALUES = [
    *("1", "'a b; c'", '"a && b"', "`echo a b`", "$(echo a $(echo b) c)", '"$(echo "a b)")"', "${NONE:-a b}"),
    *("$((1 + (2 * 3)))", "a\\ b", "$'a\\' b'", "'A=1 B=2'", "$(echo ')' | cat)", '"it\'s `echo a`"', "a#b", ""),
]
STATEMENTS = [
    *(
        "export A={}",
        "export AB={} A={} B={}",
        "export B={} BA={}",
        "A={}; export A",
        "declare -x A={}",
        "export A+={}",
    ),
    *("echo A={}", "false || export A={}", "true || export A={}", "if true; then export A={}; fi", "false", "echo ran"),
    *("if false\nthen\n  export A={}\nfi", "{{ export A={}; }}", "A={} printenv A", "(export A={} && printenv A)"),
    "export A={} || echo failed",
]
PROGRAMS = ["python", "A={} python", "B={} A={} python", "env A=1 python", "nice env -u C A='a b' B=2 python"]


def with_values(patterns):
    values = st.lists(st.sampled_from(VALUES), min_size=3, max_size=3)
    return st.builds(lambda pattern, chosen: pattern.format(*chosen), st.sampled_from(patterns), values)


STEPS = st.lists(st.tuples(with_values(STATEMENTS), st.sampled_from([" && ", "; ", "\n", " &&\n  "])), max_size=4)


def edited(values, verb):
    text = "name = 'PyTorch'\nversion = '1'\n" + "".join(f"{name} = {value!r}\n" for name, value in values.items())
    draft = Draft(Easyconfig.parse(Path("a.eb"), text.encode()))
    verb(draft)
    new = rewrite(draft.original, draft.edits).values
    return {name: value for name, value in new.items() if name not in ("name", "version")}


def output_of(values):
    """The lines that the test command prints. Its `python` shows the variables that it gets."""
    Path("python").write_text('#!/bin/sh\necho "A is ${A-unset}"\necho "$AB|$B|$BA"\n')
    Path("python").chmod(0o755)
    command = f"PATH=.:$PATH; {values.get('pretestopts', '')} {values['runtest']}"
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    assert done.stderr == "", command
    return done.stdout.splitlines()


@given(STEPS, with_values(PROGRAMS), st.sampled_from([None, "new value"]))
def test_only_that_variable_changes(steps, program, value):
    old = {"pretestopts": "".join(map("".join, steps)), "runtest": f"{program} run_test.py"}
    if value:
        new = edited(old, lambda draft: draft.set_variable("test", "A", value))
    else:
        new = edited(old, lambda draft: draft.remove_variable("test", "A"))
    expected = [f"A is {value or 'unset'}" if line.startswith("A is") else line for line in output_of(old)]
    assert output_of(new) == expected


def test_each_of_two_runs_gets_or_loses_the_variable():
    old = {"runtest": "A=1 python run_test.py a && A=2 python run_test.py b"}
    assert output_of(edited(old, lambda draft: draft.remove_variable("test", "A")))[::2] == ["A is unset"] * 2
    assert output_of(edited(old, lambda draft: draft.set_variable("test", "A", "3")))[::2] == ["A is 3"] * 2


def test_the_variable_of_a_program_that_is_not_python_is_replaced():
    assert edited({"runtest": "A=1 make test"}, lambda draft: draft.set_variable("test", "A", "2")) == {
        "runtest": "A=2 make test"
    }


@pytest.mark.parametrize(
    ("old", "without", "with_new"),
    [
        ({"custom_opts": ["A=1 B=0"]}, {"custom_opts": ["B=0"]}, {"custom_opts": ["A=2 B=0"]}),
        ({"custom_opts": ["B=0 A=1"]}, {"custom_opts": ["B=0"]}, {"custom_opts": ["B=0", "A=2"]}),
        (
            {"custom_opts": ["A=0", "AB='x A=1'", "A=1"]},
            {"custom_opts": ["AB='x A=1'"]},
            {"custom_opts": ["A=2", "AB='x A=1'"]},
        ),
        (
            {"custom_opts": ["A=1"], "prebuildopts": "export A=1 && ", "preinstallopts": "A=1 "},
            {},
            {"custom_opts": ["A=2"], "prebuildopts": "export A=1 && ", "preinstallopts": "A=1 "},
        ),
        ({"buildcmd": "A=1 make"}, {"buildcmd": "make"}, {"custom_opts": ["A=2"], "buildcmd": "make"}),
    ],
)
def test_a_variable_of_the_build(old, without, with_new):
    assert edited(old, lambda draft: draft.remove_variable("build", "A")) == without
    assert edited(old, lambda draft: draft.set_variable("build", "A", "2")) == with_new


def test_a_value_that_runs_over_two_literals_is_replaced():
    text = b"name = 'PyTorch'\nversion = '1'\nruntest = ('A=\"a '\n           'b\" python run_test.py')\n"
    draft = Draft(Easyconfig.parse(Path("a.eb"), text))
    draft.set_variable("test", "A", "2")
    assert rewrite(draft.original, draft.edits).values["runtest"] == "A=2 python run_test.py"
