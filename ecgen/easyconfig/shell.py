"""Splits the shell text of some parameters into words and simple commands, as bash would."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ecgen.easyconfig.edits import Address, Splice

VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
EXPORTS = ("export", "declare", "typeset", "readonly")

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


class SimpleCommand(NamedTuple):
    """The words between two operators. A keyword such as `then` counts as an operator."""

    words: list[ShellWord]
    before: ShellWord
    after: ShellWord
    depth: int  # how many conditions and loops it is in


def split_commands(texts: Mapping[Address, str]) -> list[SimpleCommand]:
    """The simple commands of the line that these strings make, with a blank between each two."""
    commands: list[SimpleCommand] = []
    words: list[ShellWord] = []
    before, depth = _NO_OPERATOR, 0
    for token in (token for address, text in texts.items() for token in _tokens(address, text)):
        if token.text == "\n" and not words and before.text in ("&&", "||", "|", *_BEGIN_A_LIST):
            continue
        if _OPERATOR.fullmatch(token.text) or (not words and token.text in _KEYWORDS):
            commands.append(SimpleCommand(words, before, token, depth))
            words, before, depth = [], token, depth + _DEPTH_AFTER.get(token.text, 0)
        else:
            words.append(token)
    return [*commands, SimpleCommand(words, before, _NO_OPERATOR, depth)]


def _tokens(address: Address, text: str) -> Iterator[ShellWord]:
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
    """A blank or an operator ends a word only outside of quotes and substitutions."""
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


def cut_word(word: ShellWord, commands: list[SimpleCommand], text: str) -> Splice:
    """The edit of `text` that takes an assignment out, and leaves the other commands to run as they did."""
    position = next(position for position, command in enumerate(commands) if word in command.words)
    words, before, after, _ = commands[position]
    others = [other.text for other in words if other != word and not other.text.startswith("-")]
    if others and (len(others) > 1 or others[0] not in EXPORTS):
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
