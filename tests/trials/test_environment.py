"""The environment of a build, from the scripts that EasyBuild's own code writes."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from easybuild.tools.run import create_cmd_scripts

from ecgen.errors import EcgenError
from ecgen.trials.environment import Environment
from tests.helpers import write


@pytest.fixture
def script():
    """Its folder has the source of the package, which must not be taken for the installation."""
    write("install/lib/python3/site-packages/built/__init__.py", "")
    write("source/built/__init__.py", "raise ImportError('the source')")
    here = Path.cwd()
    command = (
        f"export PYTHONPATH={here}/install/lib/python3/site-packages:$PYTHONPATH && touch ran && unset OLD &&  "
        f"cd test && INLINE='a && b'\" $MODULE\" {sys.executable} run_test.py -x a"
    )
    variables = {"PATH": os.environ["PATH"], "MODULE": "loaded", "OLD": "1"}
    Path("scripts").mkdir()
    return Path(create_cmd_scripts(command, str(here / "source"), variables, str(here / "scripts"), "out", None))


def test_the_shell_gives_the_variables_of_the_test_command_and_runs_no_more_of_it(script):
    found = Environment.of_shell(script, "built")
    assert (found.python, found.site) == (sys.executable, Path("install/lib/python3/site-packages").resolve())
    assert (found.variables["INLINE"], "OLD" in found.variables) == ("a && b loaded", False)
    assert (found.not_repeated, list(Path().rglob("ran")), list(Path().rglob("*.pyc"))) == (("touch ran",), [], [])


def test_an_installation_that_is_gone_is_named(script):
    shutil.rmtree("install")
    with pytest.raises(EcgenError, match=r"temporary installation is gone.*No module named 'built'"):
        Environment.of_shell(script, "built")


def test_another_script_is_not_run():
    with pytest.raises(EcgenError, match=r"not a cmd\.sh"):
        Environment.of_shell(write("cmd.sh", "touch ran\n"), "built")


@pytest.mark.parametrize(("python", "cause"), [("no/python", "not a program"), (sys.executable, "No module named")])
def test_an_interpreter_that_will_not_do(python, cause):
    with pytest.raises(EcgenError, match=cause):
        Environment.of_python(python, "built")
