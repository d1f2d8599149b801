"""A `$VARIABLE` in single quotes, which the shell leaves as it is. A script for sed or echo means it so."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ecgen.easyconfig.expressions import texts_in
from ecgen.easyconfig.model import Part
from ecgen.easyconfig.parameter_names import is_helper
from ecgen.easyconfig.step_command import StepCommand
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "variable-quoted"
_COMMANDS = ("opts", "cmd", "cmds", "cmds_map", "commands", "runtest")  # how the names of their parameters end
_QUOTED = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'([^']*)'""", re.S)
# The loader fills in $ORIGIN and its like, and $$ is for make.
_VARIABLE = re.compile(r"(?<![\\$])\$(\{)?(?!(?:ORIGIN|LIB|PLATFORM)\b)([A-Z][A-Z0-9_]+)\b")
_SETTING = re.compile(r"([-\w:]+)\+?=")  # CPATH=, --with-zlib=
_HOLDS_CODE = re.compile(r"(?i)args|command|cmd|expression|regexp|eval|format|^PS[0-9]")
_PATH = re.compile(r"(-[A-Za-z])?'(-[A-Za-z])?\$\{?(EBROOT\w+\}?|\w+\}?/)[^\s']*'")  # -I'$EBROOTZLIB/include'


def check(inputs: BuildInputs) -> Iterator[Fault]:
    easyconfig = inputs.easyconfig
    if b"$" not in easyconfig.text:
        return
    for section in (easyconfig, *easyconfig.parts):
        values = section.own_options if isinstance(section, Part) else section.values
        for parameter, value in values.items():
            if not str(parameter).endswith(_COMMANDS) or is_helper(parameter):
                continue
            for word, variable in (pair for text in texts_in(value) for pair in _find_unexpanded(text)):
                message = f"the shell does not fill in ${variable} in {word}; use double quotes in {parameter}"
                yield Fault(section.line_of(parameter), message)


def _find_unexpanded(command: str) -> Iterator[tuple[str, str]]:
    """Yield each setting or path that has a variable in single quotes, with that variable."""
    if "'" not in command or "$" not in command:
        return
    for simple in StepCommand({("command",): command}).commands:
        words = [word.text for word in simple.words]
        for word in words if words[:1] not in (["alias"], ["echo"], ["printf"], ["grep"]) else ():
            if variable := _find_variable(word):
                yield word, variable


def _find_variable(word: str) -> str | None:
    setting = _SETTING.match(word)
    is_value = setting and not _HOLDS_CODE.search(setting[1]) and "$(" not in word and "`" not in word
    if not is_value and not _PATH.fullmatch(word):
        return None
    # Flags end up in a makefile, and make fills in ${NAME}.
    may_reach_make = setting and not setting[1].endswith("PATH")
    variables = (match for text in _QUOTED.findall(word) for match in _VARIABLE.findall(text))
    return next((name for brace, name in variables if not (brace and may_reach_make)), None)
