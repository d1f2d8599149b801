"""The shell command `<pretestopts> <runtest> <testopts>`, and which variables get through to the tests."""

from __future__ import annotations

import re
import shlex
from functools import cached_property
from typing import NamedTuple

VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_TOKEN = re.compile(
    r"""&&|\|\||[;|\n()]|(?:%\(\w+\)s|\$\([^)]*\)|'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[<>]&|[^\s;|&()])+""", re.S
)
_SEPARATORS = ("&&", "||", ";", "|", "\n", "(", ")")
_NO_USE_FOR_VARIABLES = ("", "cd", "pushd", "export", "unset", "set", "ulimit", "umask", "mkdir", "echo", "true")
# The only templates that a value may use. Any other % is text.
_PATH_TEMPLATE = r"%\((?:builddir|installdir|start_dir)\)s"


class ShellWord(NamedTuple):
    """One word of the command, and where in which parameter it stands."""

    parameter: str
    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def variable(self) -> tuple[str, str] | None:
        """The name and value that the word assigns."""
        return assignment(self.text.replace("%%", "%") if self.parameter == "runtest" else self.text)


def assignment(word: str) -> tuple[str, str] | None:
    found = re.fullmatch(f"({VARIABLE_NAME})=(.*)", word.strip(), re.S)
    if not found:
        return None
    try:
        return found[1], " ".join(shlex.split(found[2]))
    except ValueError:
        return found[1], found[2]


def spell(name: str, value: str, parameter: str) -> str:
    """`NAME=VALUE` as it must be written in a parameter for the value to arrive as it is."""
    pieces = re.split(f"({_PATH_TEMPLATE})", value)
    # An empty pair of quotes keeps EasyBuild from reading a template into the text.
    quoted = [shlex.quote(piece).replace("%(", "%''(") if piece else "" for piece in pieces[::2]]
    # The easyblock formats runtest a second time.
    pieces[::2] = [piece.replace("%", "%%") for piece in quoted] if parameter == "runtest" else quoted
    return f"{name}={''.join(pieces)}"


class TestCommand:
    """Follows the command as the shell would, up to the program that runs the tests."""

    def __init__(self, pretestopts: str, runtest: str, testopts: str) -> None:
        self.text = f"{pretestopts} {runtest} {testopts}"
        self.settings: dict[str, ShellWord] = {}  # the assignment that counts, for each variable that arrives
        self.lost: list[ShellWord] = []
        self.program: ShellWord | None = None  # an inline variable goes just before this word

        commands, subshells = _split({"pretestopts": pretestopts, "runtest": runtest, "testopts": testopts})
        runner = _runner(commands)
        ended = {at for span in subshells if runner not in span for at in span}
        for at, command in enumerate(commands[:runner]):
            if at not in ended:
                self._prepare(command)
            elif command and command[0].text == "export":
                self.lost += (word for word in command if word.variable)
        if runner is not None:
            self._run(commands[runner])
        self.lost = [word for word in self.lost if self._is_wasted(word)]

    @cached_property
    def environment(self) -> dict[str, str]:
        return dict(word.variable for word in self.settings.values() if word.variable)

    @property
    def plain_environment(self) -> dict[str, str]:
        """Those variables whose values `spell` can write again: nothing in them is left to the shell."""
        words = {name: re.sub(f"'[^']*'|{_PATH_TEMPLATE}", "", word.text) for name, word in self.settings.items()}
        return {
            name: value
            for name, value in self.environment.items()
            if not re.search(r"[$`~]|%\(", words[name]) and value.isprintable()
        }

    @property
    def uses_exclusions(self) -> bool:
        return "%(excluded_tests)s" in self.text

    def _set(self, word: ShellWord) -> None:
        if word.variable:
            name = word.variable[0]
            if name in self.settings and not re.search(rf"\$\{{?{name}\b", word.text):
                self.lost.append(self.settings[name])
            self.settings[name] = word

    def _prepare(self, command: list[ShellWord]) -> None:
        """Follow a command that comes before the tests."""
        count = next((at for at, word in enumerate(command) if not word.variable), len(command))
        program = command[count].text if count < len(command) else ""
        if program in _NO_USE_FOR_VARIABLES:
            self.lost += command[:count]
        for word in command[count + 1 :]:
            if program == "unset" and word.text in self.settings:
                self.lost.append(self.settings.pop(word.text))
            elif program == "export":
                earlier = [other for other in self.lost if other.text.startswith(word.text + "=")]
                self._set(earlier[-1] if earlier else word)

    def _run(self, command: list[ShellWord]) -> None:
        words = iter(command)
        for word in words:
            if word.variable:
                self._set(word)
            elif word.text == "-u":
                self.settings.pop(next(words, word).text, None)
            elif word.text not in ("env", "-i"):
                self.program = word
                return

    def _is_wasted(self, word: ShellWord) -> bool:
        name, value = word.variable or ("", "")
        return self.environment.get(name) != value and not re.search(rf"\$\{{?{name}\b", self.text)


def _split(texts: dict[str, str]) -> tuple[list[list[ShellWord]], list[range]]:
    """The simple commands in these parameters, and which of them each subshell holds."""
    commands: list[list[ShellWord]] = [[]]
    opened: list[int] = []
    subshells: list[range] = []
    for parameter, text in texts.items():
        for token in _TOKEN.finditer(text):
            if token[0] not in _SEPARATORS:
                commands[-1].append(ShellWord(parameter, token.start(), token[0]))
                continue
            if token[0] == "(":
                opened.append(len(commands))
            elif token[0] == ")" and opened:
                subshells.append(range(opened.pop(), len(commands)))
            commands.append([])
    return commands, subshells


def _runner(commands: list[list[ShellWord]]) -> int | None:
    """Which of the commands runs the tests."""
    for pattern in (r"run_test\.(py|sh)", r"%\(python\)s|^(python[\d.]*|pytest)$"):
        for at in reversed(range(len(commands))):
            if any(re.search(pattern, word.text) and not word.variable for word in commands[at]):
                return at
    return None
