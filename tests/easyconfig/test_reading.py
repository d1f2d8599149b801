"""Evaluating an easyconfig without running it."""

import random
from pathlib import Path

import pytest

from ecgen.easyconfig.expressions import Unknown, parts_of
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.parameter_names import by_first_names
from ecgen.easyconfig.search_paths import letter_of
from ecgen.easyconfig.step_command import StepCommand
from ecgen.easyconfig.templates import CONSTANTS
from ecgen.errors import EcgenError
from ecgen.target import Target, Toolchain
from tests.easyconfig.trials import all_easyconfigs
from tests.helpers import easyconfig, write
from tests.support import PYTORCH, parsed


def read(text):
    return Easyconfig.parse(Path("a.eb"), text.encode())


@pytest.mark.parametrize(
    "text",
    [
        "local_v = '1.2'\npatches = ['a-%s.patch' % local_v, f'b-{local_v!r:>7}.patch', 'c{}'.format(1)]",
        "patches = ['a']\npatches += ['b']\npatches.append('c')\npatches.extend(('d',))\npatches[0] = 'z'",
        "patches = [x + y for x in 'ab' for y in 'cd' if y != 'c'] + [*'ef']",
        "local_a = ['x']\npatches = local_a\nlocal_a += ['y']",
        "patches = []\nfor local_a, local_b in {'a': 1}.items():\n"
        "    if local_b > 0:\n        patches += [local_a * 2]",
        "patches = ['.'.join('1.2.3'.split('.')[:2]).replace('.', '_') if 1 < 2 <= 2 and not '' else 'no']",
    ],
)
def test_a_value_is_what_python_computes(text):
    names = {}
    exec(text, names)
    assert read(text).whole("patches", []) == names["patches"]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("patches = ['a']\nif ARCH == 'x86_64':\n    patches += ['b']", 2),
        ("import os\npatches = os.listdir('.')", 1),
        ("x = 1\npatches = ['a', HOME]", 2),
        ("patches = []\nlocal_same = patches\nif OS_NAME:\n    local_same.append('b')", 3),
        ("patches = []\nlocal_some = patches if ARCH else []\nlocal_some.append('b')", 2),
        ("patches = []\ndef f():\n    patches.append('b')\nf()", 4),
        ("patches = []\nfor x in 'ab':\n    patches += [x]\n    break", 2),
        ("patches = ['a', 'b']\ndel patches[0]", 2),
        ("patches = ['a', 'b']\npatches.sort()", 2),
        ("patches = []\nexec('patches = [1]')", 2),
        ("patches = ['%s' % [ARCH]]", 1),
    ],
)
def test_what_cannot_be_known_is_refused_with_its_line(text, line):
    with pytest.raises(EcgenError) as refusal:
        read(text).whole("patches", [])
    assert (refusal.value.path, refusal.value.line) == ("a.eb", line)


def test_an_unknown_parameter_spoils_no_other():
    found = read(
        "name = 'a'\nversion = '1'\nsources = [{'x': 'y'}[ARCH], SOURCE_TAR_GZ]\nconfigopts = open('x').read()"
    )
    assert found.sources == [None, "a-1.tar.gz"]


def test_nothing_is_run(ecgen):
    path = easyconfig("import pathlib\npathlib.Path('ran').write_text('')\n")
    ecgen("check", path)
    assert not Path("ran").exists()


def test_values_are_those_of_easybuilds_parser():
    for path in random.Random(1).sample(all_easyconfigs(), 400):
        theirs = by_first_names(parsed(path))
        for name, value in Easyconfig.read(path).values.items():
            # EasyBuild's parser converts some types, dependencies among them.
            is_converted = "dependencies" in name or name in ("docurls", "sanity_check_paths", "toolchain", "checksums")
            if not is_converted and not any(isinstance(part, Unknown) for part in parts_of(value)):
                assert value == theirs[name], (path.name, name)


def test_constants_are_easybuilds():
    from easybuild.framework.easyconfig.templates import ALTERNATIVE_EASYCONFIG_TEMPLATE_CONSTANTS

    theirs = parsed("".join(f"local_{name} = {name}\n" for name in CONSTANTS).encode())
    assert {name: theirs[f"local_{name}"] for name in CONSTANTS} == CONSTANTS
    assert {name for name in ALTERNATIVE_EASYCONFIG_TEMPLATE_CONSTANTS if "URL" not in name} <= CONSTANTS.keys()


@pytest.mark.parametrize("name", ["zlib", "Z3", "3d-dna", "_private", "Übung"])
def test_the_letter_of_a_name_is_easybuilds(name):
    from easybuild.framework.easyconfig.easyconfig import letter_dir_for

    assert letter_of(name) == letter_dir_for(name)


@pytest.mark.parametrize("toolchain", ["('GCC', '12')", "['GCC', '12']", "{'name': 'GCC', 'version': '12'}"])
def test_each_form_of_a_dependencys_toolchain(toolchain):
    (dependency,) = read(f"dependencies = [('a', '1', '', {toolchain})]").dependencies()
    assert dependency.toolchain == Toolchain("GCC", "12")


def test_the_target():
    found = Easyconfig.read(PYTORCH / "PyTorch-2.1.2-foss-2023a-CUDA-12.1.1.eb")
    assert found.target == Target("2.1.2", Toolchain("foss", "2023a"), "12.3.0", "3.11.3", "12.1.1")
    assert found.file_name == found.path.name
    assert Easyconfig.read(easyconfig(toolchain="fosscuda/2019b")).target.cuda == "10.1.243"


def test_the_gcc_of_each_generation_is_that_of_its_easyconfig():
    for path in (PYTORCH.parent.parent / "f" / "foss").glob("*.eb"):
        found = Easyconfig.read(path)
        assert Toolchain("foss", found.version).gcc == found.dependencies()[0].version


def test_toolchains_are_ordered_as_easybuild_orders_them():
    versions = ["2022a", "2022.05", "2022b", "2022.10", "2023a", "2026.1"]
    assert sorted(set(versions), key=lambda version: Toolchain("foss", version).generation) == versions


@pytest.mark.parametrize(
    ("pretestopts", "runtest", "environment", "lost"),
    [
        ("", "cd test && A=1 B='x y' %(python)s run_test.py C=3", {"A": "1", "B": "x y"}, []),
        ("A=1 ", "cd test && %(python)s run_test.py", {}, ["A=1"]),
        ("A=1 ", "%(python)s test/run_test.py", {"A": "1"}, []),
        ("export A=1 && ", "cd test && %(python)s run_test.py", {"A": "1"}, []),
        ("export A=1 && ", "cd test && A=2 %(python)s run_test.py", {"A": "2"}, ["A=1"]),
        ("A=1 && ", "cd test && %(python)s run_test.py", {}, ["A=1"]),
        ("A=1; export A; ", "cd test && env B=5%% %(python)s run_test.py", {"A": "1", "B": "5%"}, []),
        ("D=test && ", "cd $D && %(python)s run_test.py", {}, []),
        ("CC=gcc make && ", "%(python)s test/run_test.py", {}, []),
    ],
)
def test_which_variables_reach_the_tests(pretestopts, runtest, environment, lost):
    command = StepCommand({("pretestopts",): pretestopts, ("runtest",): runtest})
    assert (command.environment, [word.text for word in command.lost]) == (environment, lost)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name = 'a'\nversion = (\n", "a.eb:2: is not valid Python"),
        ("name = 'a'".encode("utf-16"), "UTF-16"),
        (b"name = 'caf\xe9'\n", "is not valid Python"),
        (b"", "sets no name"),
        (b"\0\1\2", "is not valid Python"),
        (b"name = 1", "name must be a str"),
    ],
)
def test_a_file_that_is_no_easyconfig(ecgen, content, cause):
    write("a.eb", content)
    assert cause in ecgen.refuses("update", "a.eb")
