"""The shell command of a step, such as `<pretestopts> <runtest> <testopts>`, and which variables reach its program."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from ecgen.easyconfig.edits import Address, Splice

VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_EXPORTS = ("export", "declare", "typeset", "readonly")

_BLANKS = re.compile(r"(?:[^\S\n]|\\\n|#.*)*")
_OPERATOR = re.compile(r"&&|\|\||[;|\n()]|&(?!>)")
_HERE_DOCUMENT = r"""(?<!<)<<-? *['"]?(?P<mark>[A-Za-z_]\w*).*?(?:\n\t*(?P=mark)(?=\n)|\Z)"""
_PIECE = re.compile(
    rf"%\(\w+\)s|\\.|\$'(?:[^'\\]|\\.)*'|'[^']*'|{_HERE_DOCUMENT}|[$<>=]\(|\$\{{|[<>]&|&>|.",
    re.S,
)
_PIECE_IN_QUOTES = re.compile(r"\\.|\$[({]|.", re.S)
_CLOSERS = {"'": "'", '"': '"', "`": "`", "${": "}", **dict.fromkeys(("(", "$(", "<(", ">(", "=("), ")")}
_OPENERS_BEFORE = {'"': ("`", "$(", "${"), "`": (), "}": ("'", '"', "`", "$(", "${")}  # anything else is text there
_DEPTH_AFTER = {"if": 1, "do": 1, "case": 1, "fi": -1, "done": -1, "esac": -1}
_KEYWORDS = (*_DEPTH_AFTER, "then", "elif", "else", "while", "until", "!", "{", "}")
_BEGIN_A_LIST = ("", ";", "\n", "(", "{", "then", "else", "do")

_NO_USE_FOR_VARIABLES = ("", "cd", "pushd", "unset", "set", "ulimit", "umask", "mkdir", "echo", "true", *_EXPORTS)
# The only templates that a value may use. Any other % is text.
_PATH_TEMPLATE = r"%\((?:builddir|installdir|start_dir)\)s"
_RUNNER = re.compile(r"run_test\.(py|sh)")
_PYTHON = re.compile(r"%\(python\)s|^(python[\d.]*|pytest)$")
_HANDS_ON_VARIABLES = re.compile(r"eval|-[a-z]?c|-x|-g?env|--export")  # as in `bash -c 'A=1 b'` or `mpirun -x A=1 b`


class ShellWord(NamedTuple):
    """One word or operator, and where in which string of the easyconfig it stands."""

    address: Address
    start: int
    text: str
    is_whole: bool = True  # it closes all the quotes and brackets that it opens

    @property
    def parameter(self) -> str:
        return str(self.address[0])

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def name(self) -> str | None:
        """The variable that the word assigns."""
        assignment = re.match(rf"""["']?({VARIABLE_NAME})\+?=""", self.text)
        return assignment[1] if assignment else None

    @property
    def value(self) -> str:
        """What the word assigns, without its quotes."""
        text = self.text.replace("%%", "%") if self.parameter == "runtest" else self.text
        try:
            return " ".join(shlex.split(text)).partition("=")[2]
        except ValueError:
            return text.partition("=")[2]


_NO_OPERATOR = ShellWord((), 0, "")


class _SimpleCommand(NamedTuple):
    """The words between two operators. A keyword such as `then` counts as an operator."""

    words: list[ShellWord]
    before: ShellWord
    after: ShellWord
    depth: int  # how many conditions and loops it is in


class StepCommand:
    """Follows the command as the shell would, up to the program that builds or tests."""

    def __init__(self, texts: Mapping[Address, str]) -> None:
        self.texts = texts
        self.text = " ".join(texts.values())
        self.commands = _split_commands(texts)
        self.assignments: list[ShellWord] = []  # all but those that are for another program; also `A` in `export A`
        self.settings: dict[str, ShellWord] = {}  # the assignment that counts, for each variable that surely arrives
        self.lost: list[ShellWord] = []
        self.program: ShellWord | None = None  # an inline variable goes just before this word

        position = _find_program(self.commands)
        main = self.commands[position]
        self._follow_preparations(self.commands[:position], main.depth)
        self._follow_program(main.words)
        runs = [command for command in self.commands if _has_word(_RUNNER, command) and _has_word(_PYTHON, command)]
        self.assignments += (word for run in runs if run is not main for word in _up_to_program(run.words) if word.name)
        if len(runs) > 1 or not (_has_word(_RUNNER, main) or _has_word(_PYTHON, main)):
            self.program = None  # only an export is sure to arrive
        self.lost = [word for word in self.lost if self._is_wasted(word)]

    @cached_property
    def environment(self) -> dict[str, str]:
        return {name: word.value for name, word in self.settings.items()}

    @property
    def plain_environment(self) -> dict[str, str]:
        """The variables whose values `spell` can write again, since nothing in them is left to the shell."""
        words = {name: re.sub(f"'[^']*'|{_PATH_TEMPLATE}", "", word.text) for name, word in self.settings.items()}
        return {
            name: value
            for name, value in self.environment.items()
            if not re.search(r"[$`~]|%\(|^\w+\+=", words[name]) and value.isprintable()
        }

    @property
    def uses_exclusions(self) -> bool:
        return "%(excluded_tests)s" in self.text

    def assignments_of(self, name: str) -> list[ShellWord]:
        return [word for word in self.assignments if name in (word.name, word.text)]

    def find_buried_assignment(self, name: str) -> ShellWord | None:
        """A word that sets the variable in a way that cannot be edited, such as in the script of `bash -c`."""
        assignment = re.compile(rf"(?<![\w./-]){name}\+?=")
        for command in filter(_uses_variables, self.commands):
            for previous, word in zip(command.words, command.words[1:]):
                is_handed_on = _HANDS_ON_VARIABLES.fullmatch(previous.text) or word.text.startswith("--export=")
                if is_handed_on and assignment.search(word.text):
                    return word
        return next((word for word in self.assignments_of(name) if not word.is_whole), None)

    def reads_own_variable(self, name: str) -> bool:
        """Whether a word reads the variable after the command has made it. `PATH=a:$PATH` only adds to one."""
        words = [word for command in self.commands for word in command.words]
        first = min(map(words.index, self.assignments_of(name)), default=len(words))
        is_read = [reads_variable(word.text, name) for word in words[first:]]
        return any(is_read) and not is_read[0]

    def cut_word(self, word: ShellWord) -> Splice:
        """Return the edit that takes an assignment out, and leaves the other commands to run as they did."""
        commands, text = self.commands, self.texts[word.address]
        position = next(position for position, command in enumerate(commands) if word in command.words)
        words, before, after, _ = commands[position]
        others = [other.text for other in words if other != word and not other.text.startswith("-")]
        if others and (len(others) > 1 or others[0] not in _EXPORTS):
            if text[word.end : word.end + 1] == " ":
                return Splice(word.address, word.start, word.end + 1, "")
            return Splice(word.address, word.start - text[: word.start].endswith(" "), word.end, "")

        start = min(other.start for other in words if other.address == word.address)
        is_followed = any(command.words for command in commands[position + 1 : position + 2])
        begins_chain = after.text == "&&" and before.text not in ("||", "|", "!")
        is_own_statement = after.text in (";", "\n") and before.text in _BEGIN_A_LIST and is_followed
        if after.address == word.address and (begins_chain or is_own_statement):
            return Splice(word.address, start, len(text) - len(text[after.end :].lstrip()), "")
        if before.address == word.address and before.text == "&&" and after.text != "|":
            return Splice(word.address, len(text[: before.start].rstrip(" ")), word.end, "")
        return Splice(word.address, start, word.end, "true")

    def _record_setting(self, word: ShellWord) -> None:
        if name := word.name:
            if name in self.settings and not reads_variable(word.text, name) and not word.text.startswith(f"{name}+"):
                self.lost.append(self.settings[name])
            self.settings[name] = word

    def _follow_preparations(self, commands: list[_SimpleCommand], depth: int) -> None:
        in_subshell, conditional = _find_subshells(commands), _find_conditional(commands, depth)
        is_subshell_used = any(_uses_variables(commands[position]) for position in in_subshell)
        in_shell: dict[str, ShellWord] = {}  # assigned, but perhaps not exported
        for position, command in enumerate(commands):
            program = _program_of(command)
            if _uses_variables(command) or (position in in_subshell and is_subshell_used):
                continue
            count = len(_leading_assignments(command.words))
            leading, arguments = command.words[:count], command.words[count + 1 :]
            declared = [word for word in arguments if program in _EXPORTS and not word.text.startswith("-")]
            self.assignments += leading + declared
            self.lost += leading
            is_export = program == "export" or any(word.text == "-x" for word in arguments)
            if position in in_subshell:
                self.lost += (word for word in declared if word.name)
            elif program == "unset":
                self.lost += (self.settings.pop(word.text) for word in arguments if word.text in self.settings)
            else:
                for word in declared if program else leading:
                    self._follow_assignment(word, in_shell, is_export, is_sure=position not in conditional)

    def _follow_assignment(
        self, word: ShellWord, in_shell: dict[str, ShellWord], is_export: bool, is_sure: bool
    ) -> None:
        """Follow `A=1`, `export A=1` or `export A` before the program."""
        name = word.name or word.text
        if not is_sure:
            in_shell.pop(name, None)
            self.settings.pop(name, None)
            return
        if word.name:
            in_shell[name] = word
        if name in in_shell and (is_export or name in self.settings) and self.settings.get(name) != in_shell[name]:
            self._record_setting(in_shell[name])

    def _follow_program(self, words: list[ShellWord]) -> None:
        prefix = _up_to_program(words)
        self.program = words[len(prefix)] if len(prefix) < len(words) else None
        for position, word in enumerate(prefix):
            if word.name:
                self.assignments.append(word)
                self._record_setting(word)
            elif word.text == "-i":
                self.settings.clear()
            elif position and prefix[position - 1].text == "-u":
                self.settings.pop(word.text, None)

    def _is_wasted(self, word: ShellWord) -> bool:
        name = str(word.name)
        return self.environment.get(name) != word.value and not reads_variable(self.text, name)


def spell(name: str, value: str, parameter: str) -> str:
    """Return `NAME=VALUE` as it must be written in a parameter for the value to arrive as it is."""
    pieces = re.split(f"({_PATH_TEMPLATE})", value)
    # An empty pair of quotes keeps EasyBuild from reading a template into the text.
    quoted = [shlex.quote(piece).replace("%(", "%''(") if piece else "" for piece in pieces[::2]]
    # The easyblock formats runtest a second time.
    pieces[::2] = [piece.replace("%", "%%") for piece in quoted] if parameter == "runtest" else quoted
    return f"{name}={''.join(pieces)}"


def reads_variable(text: str, name: str) -> bool:
    return bool(re.search(rf"\$(?:\{{[#!]?|\(\([^)]{{0,200}}\b)?{name}\b", text))


def _leading_assignments(words: list[ShellWord]) -> list[ShellWord]:
    return list(takewhile(lambda word: word.name, words))


def _program_of(command: _SimpleCommand) -> str:
    return next((word.text for word in command.words if not word.name), "")


def _uses_variables(command: _SimpleCommand) -> bool:
    return _program_of(command) not in _NO_USE_FOR_VARIABLES


def _up_to_program(words: list[ShellWord]) -> list[ShellWord]:
    """The words before the program: its variables and, as in `timeout 9 env -u A B=1 python`, all that `env` takes."""
    texts = [word.text for word in words]
    python = next((position for position, text in enumerate(texts) if _PYTHON.search(text)), len(words))
    calls = [position for position, text in enumerate(texts[:python]) if text in ("env", "/usr/bin/env")]
    if not calls:
        return _leading_assignments(words)
    end = calls[-1] + 1
    while end < len(words) and (words[end].name or texts[end].startswith("-") or texts[end - 1] == "-u"):
        end += 1
    return words[:end]


def _has_word(pattern: re.Pattern[str], command: _SimpleCommand) -> bool:
    return any(pattern.search(word.text) and not word.name for word in command.words)


def _find_program(commands: list[_SimpleCommand]) -> int:
    """The position of the command that the step is about: the test runner, or else Python, or else the last."""
    positions = [position for position in reversed(range(len(commands))) if commands[position].words]
    own = [position for position in positions if not commands[position].words[-1].parameter.startswith("pre")]
    for pattern in (_RUNNER, _PYTHON):
        for position in own:
            if _has_word(pattern, commands[position]):
                return position
    return own[0] if own else len(commands) - 1


def _find_subshells(commands: list[_SimpleCommand]) -> set[int]:
    """The positions of the commands in parentheses that these commands also close."""
    opened: list[int] = []
    positions: set[int] = set()
    for position, command in enumerate(commands):
        if command.after.text == "(":
            opened.append(position + 1)
        elif command.after.text == ")" and opened:
            positions.update(range(opened.pop(), position + 1))
    return positions


def _find_conditional(commands: list[_SimpleCommand], depth: int) -> set[int]:
    """The positions of the commands that may not have run when the program after them starts, at that depth."""
    breaks = [position for position, command in enumerate(commands) if command.after.text not in ("&&", "(")]
    last_break = max(breaks, default=-1)  # from there on, a failure keeps the program from starting too
    positions: set[int] = set()
    may_have_failed = False
    for position, command in enumerate(commands):
        may_have_failed = may_have_failed and command.before.text == "&&"
        if command.depth > depth or command.before.text == "||" or (may_have_failed and position <= last_break):
            positions.add(position)
        may_have_failed = may_have_failed or _uses_variables(command) or not command.words
    return positions


# Splitting the text as bash would


def _split_commands(texts: Mapping[Address, str]) -> list[_SimpleCommand]:
    """The simple commands of the line that these strings make, with a blank between each two."""
    commands: list[_SimpleCommand] = []
    words: list[ShellWord] = []
    before, depth = _NO_OPERATOR, 0
    tokens = (token for address, text in texts.items() for token in _split_tokens(address, text))
    for token in tokens:
        if token.text == "\n" and not words and before.text in ("&&", "||", "|", *_BEGIN_A_LIST):
            continue
        if _OPERATOR.fullmatch(token.text) or (not words and token.text in _KEYWORDS):
            commands.append(_SimpleCommand(words, before, token, depth))
            words, before, depth = [], token, depth + _DEPTH_AFTER.get(token.text, 0)
        else:
            words.append(token)
    return [*commands, _SimpleCommand(words, before, _NO_OPERATOR, depth)]


def _split_tokens(address: Address, text: str) -> Iterator[ShellWord]:
    start = _end_of(_BLANKS, text, 0)
    while start < len(text):
        operator = _OPERATOR.match(text, start)
        token = ShellWord(address, start, operator[0]) if operator else _read_word(address, text, start)
        yield token
        start = _end_of(_BLANKS, text, token.end)


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _read_word(address: Address, text: str, start: int) -> ShellWord:
    """Read one word, which a blank or an operator ends only outside of quotes and substitutions."""
    closers: list[str] = []
    end = start
    while end < len(text) and (closers or not (text[end].isspace() or _OPERATOR.match(text, end))):
        closer = closers[-1] if closers else ""
        piece = text[end : _end_of(_PIECE_IN_QUOTES if closer in ('"', "`") else _PIECE, text, end)]
        if piece == closer:
            closers.pop()
        elif piece in _OPENERS_BEFORE.get(closer, _CLOSERS):
            closers.append(_CLOSERS[piece])
        end += len(piece)
    return ShellWord(address, start, text[start:end], is_whole=not closers)
