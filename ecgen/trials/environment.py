"""The Python that runs the trials, and its variables: the user's own, or those of a failed build."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from threading import Event
from typing import NamedTuple

from packaging.utils import canonicalize_name

from ecgen.errors import EcgenError, MachineError
from ecgen.files import MB, read_bytes
from ecgen.text import one_line
from ecgen.trials import process
from ecgen.trials.scratch import check_room, scratch_folder

_PROBE_SECONDS = 600  # a first import from a shared file system is slow
_PROBE = """
import importlib.metadata, json, os, sys
variables = dict(os.environ)
package = importlib.import_module(sys.argv[1])
if not getattr(package, "__file__", None):
    sys.exit("it is only a folder of that name")
import pytest
packages = []
for installed in importlib.metadata.distributions():
    listed = (installed.read_text("top_level.txt") or "") + "\\n" + (installed.read_text("RECORD") or "")
    tops = {line.split(",")[0].split("/")[0] for line in listed.splitlines()}
    modules = {top[:-3] if top.endswith(".py") else top for top in tops} - {"__pycache__", "test", "tests", "tools"}
    if installed.read_text("METADATA") or installed.read_text("PKG-INFO"):
        packages.append([installed.metadata["Name"], installed.version, sorted(filter(str.isidentifier, modules))])
with open(sys.argv[2], "w") as answer:
    site = os.path.dirname(os.path.dirname(package.__file__))
    json.dump([sys.executable, variables, site, str(getattr(package, "__version__", "")), packages], answer)
"""
_INSTALLATION = "EB_PYTHONPACKAGE_TEST_INSTALLDIR"
_ADD_INSTALLATION = f"""
for site in "${_INSTALLATION}"/lib*/python*/site-packages; do
  [ -n "${_INSTALLATION}" ] && [ -d "$site" ] && export PYTHONPATH="$site${{PYTHONPATH:+:$PYTHONPATH}}"
done
"""
# echo "# Shell for the command: '"'python run_test.py'"'"
_ECHO = re.compile(r"""^echo "# Shell for the command: '"(.*)"'"\necho "# Use""", re.M | re.S)
_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\$\([^)]*\)|\\.|[^\s;&|()'"\\])+|[;&|()\n]""", re.S)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON = re.compile(r"""(.*/)?python[\d.]*['"]?""")


class Package(NamedTuple):
    """An installed Python package."""

    name: str
    version: str
    modules: Sequence[str]  # that it has at its top


class Environment(NamedTuple):
    """An interpreter and its variables, with which the package and pytest can be imported."""

    python: str
    variables: Mapping[str, str]
    site: Path  # the folder that the package is installed in
    version: str = ""  # of the package
    not_repeated: tuple[str, ...] = ()  # what the build ran before its tests, other than to set variables
    packages: Mapping[str, Package] = {}  # by the normal form of their names

    @classmethod
    def of_python(cls, python: str | Path, package: str, stop: Event | None = None) -> Environment:
        """Probe an interpreter, given by its path or its name, with the variables of this process."""
        program = shutil.which(python)
        if program is None:
            raise EcgenError("is not a program; pass a Python interpreter", python)
        with scratch_folder() as folder:
            answer = folder / "answer"
            command = [os.path.abspath(program), "-B", "-c", _PROBE, package, str(answer)]
            return _probe(command, answer, f"cannot import {package} and pytest", python, stop)

    @classmethod
    def of_shell(cls, script: Path, package: str, stop: Event | None = None) -> Environment:
        """Probe a cmd.sh of EasyBuild's. Its env.sh lacks what the command sets, such as the tested installation."""
        command = _TestCommand.read(script)
        with scratch_folder() as folder:
            answer = folder / "answer"
            probe = shlex.join(["-B", "-c", _PROBE, package, str(answer)])
            lines = [
                _ADD_INSTALLATION,
                *command.settings,
                f"cd {shlex.quote(str(folder))}",
                f"{command.python} {probe}",
            ]
            failure = (
                f"cannot import {package} and pytest in this shell. If the build's temporary installation is gone "
                "(EasyBuild before 5.4.1 removes it, unless `ecgen hook --rerun` is in use), "
                "pass --python with one that has them"
            )
            words = ["bash", str(script.absolute()), "-c", "\n".join(lines)]
            environment = _probe(words, answer, failure, script, stop)
        return environment._replace(not_repeated=tuple(command.others))

    def check(self, package: str, stop: Event) -> None:
        """Raise MachineError if the imports no longer work, as when the next build has cleared the installation."""
        with scratch_folder() as folder:
            words = [self.python, "-B", "-c", _PROBE, package, str(folder / "answer")]
            ended = process.run(process.Command(words, folder, self.variables), folder, _PROBE_SECONDS, stop)
        if ended.status != 0:
            raise MachineError(f"{self.python} can no longer import {package} and pytest: {_describe_exit(ended)}")


class _TestCommand(NamedTuple):
    """The command that a cmd.sh was written for, in parts, as the shell spells them."""

    settings: list[str]
    python: str
    others: list[str]

    @classmethod
    def read(cls, script: Path) -> _TestCommand:
        echo = _ECHO.search(read_bytes(script, MB).decode(errors="surrogateescape"))
        if echo is None or not script.with_name("env.sh").is_file():
            raise EcgenError("is not a cmd.sh of EasyBuild's, with its env.sh beside it", script)
        try:
            text = " ".join(shlex.split(echo[1]))
        except ValueError as error:
            raise EcgenError(f"its command cannot be read: {error}", script) from error
        settings: list[str] = []
        others: list[str] = []
        for words in _split_commands(text):
            assignments, program = _split_at_program(words)
            is_python = bool(program and _PYTHON.fullmatch(program[0]))
            if assignments and (is_python or not program):
                settings.append(f"export {' '.join(assignments)}")
            if is_python and program[1:2] not in (["-c"], ["-m"]):
                return cls(settings, program[0], others)
            if program[:1] in (["export"], ["unset"]):
                settings.append(" ".join(program))
            elif program and program[0] != "cd":
                others.append(" ".join(words))
        return cls(settings, "python", others)


def _split_commands(text: str) -> list[list[str]]:
    commands: list[list[str]] = [[]]
    for word in _WORD.findall(text):
        if word in ";&|()\n":
            commands.append([])
        else:
            commands[-1].append(word)
    return commands


def _split_at_program(words: list[str]) -> tuple[list[str], list[str]]:
    """Return the assignments before a command's program, and the program with its arguments."""
    before = list(takewhile(lambda word: word == "env" or _ASSIGNMENT.match(word), words))
    return [word for word in before if word != "env"], words[len(before) :]


def _probe(command: list[str], answer: Path, failure: str, origin: Path | str, stop: Event | None) -> Environment:
    variables = dict(os.environ)
    if "PYTHONPATH" in variables:  # the trials run in another folder
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, variables["PYTHONPATH"].split(os.pathsep)))
    folder = answer.parent
    check_room(folder)
    ended = process.run(process.Command(command, folder, variables), folder, _PROBE_SECONDS, stop)
    if ended.status != 0:
        check_room(folder)
    if not answer.exists():
        raise EcgenError(f"{failure}: {_describe_exit(ended)}", origin)
    python, own_variables, site, version, listed = json.loads(answer.read_text())
    # Of two copies, the first on the search path counts.
    packages: dict[str, Package] = {
        canonicalize_name(row[0]): Package(*row) for row in reversed(listed) if all(row[:2])
    }
    return Environment(python, own_variables, Path(site), version, packages=packages)


def _describe_exit(ended: process.Exit) -> str:
    return one_line(ended.signal or ended.last_line or "it gave no answer")
