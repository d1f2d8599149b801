"""The second names that EasyBuild 5 has for parameters, such as `deps`."""

import re
from pathlib import Path

import pytest

from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.parameter_names import FIRST_NAMES, SECOND_NAMES
from tests.helpers import BARE, RUNTEST, text_of, write
from tests.support import parsed

BODY = (
    "builddependencies = [('CMake', '3.26.3')]\n\nmaxparallel = 2\n\n"
    f"pretestopts = 'export A=1 && '\n{RUNTEST}\n"
    "exts_list = [\n    ('kit', '1.0', {\n        'preinstallopts': 'true && ',\n    }),\n]\n"
)


def respelt(text):
    return re.sub(r"\w+(?= = |': )", lambda word: SECOND_NAMES.get(word[0], word[0]), text)


def test_they_are_easybuilds():
    from easybuild.framework.easyconfig.parser import ALTERNATIVE_EASYCONFIG_PARAMETERS

    assert FIRST_NAMES == ALTERNATIVE_EASYCONFIG_PARAMETERS


@pytest.mark.parametrize(
    "command",
    [
        "add --dependency Z3/4.12.2 --build-dependency CMake/3.27",
        "add --env A=2 --env B=3 --exclude test_a",
        "add --parameter maxparallel=4",
        "add --parameter max_parallel=4",
        "add --extension kit --parameter preinstallopts=ls",
        "remove --dependency Python --build-dependency CMake --env A --parameter max_parallel",
        "remove --extension kit --parameter pre_install_opts",
        "update",
    ],
)
def test_an_edit_is_the_same_under_either_name(ecgen, command):
    text = text_of(BODY, version="2.1.2", cuda="12.1.1")
    first, second = write("first/a.eb", text), write("second/a.eb", respelt(text))
    verb, *options = command.split()
    for path in (first, second):
        assert ecgen.one(verb, path, *options, *(() if verb == "update" else BARE))["changes"]
    ours, theirs = (Easyconfig.read(path).values for path in (first, second))
    assert ours == theirs | {"exts_list": ours["exts_list"]}
    assert Easyconfig.read(first).part("kit").values == Easyconfig.read(second).part("kit").values
    assert [name for name in parsed(second) if name in SECOND_NAMES and SECOND_NAMES[name] in parsed(second)] == []


def test_a_new_parameter_is_written_as_it_was_typed(ecgen):
    path = write("a.eb", text_of())
    ecgen("add", path, "--parameter", "max_parallel=4")
    assert "\nmax_parallel = 4\n" in path.read_text()


def test_of_both_names_the_one_that_sorts_last_counts():
    found = Easyconfig.parse(Path("a.eb"), b"deps = [('a', '1')]\ndependencies = [('b', '1')]")
    assert ([each.name for each in found.dependencies()], found.line_of("dependencies")) == (["a"], 1)


def test_a_finding_has_its_line(ecgen):
    path = write("a.eb", text_of("run_test = 'true 5%'"))
    (finding,) = ecgen.json("check", path, status=1)["findings"]
    assert path.read_text().splitlines()[finding["line"] - 1].startswith("run_test")
