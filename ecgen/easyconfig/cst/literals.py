"""Writes values as Python source in a file's own style, and edits the text inside a string however it is built."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import libcst as cst

from ecgen.easyconfig.cst.comments import own_count
from ecgen.easyconfig.cst.containers import Spot, code_of
from ecgen.easyconfig.templates import SYSTEM
from ecgen.text import MAX_COLUMNS, STRING_OR_COMMENT

_BRACKETS: dict[type, tuple[str, str]] = {list: ("[", "]"), tuple: ("(", ")"), dict: ("{", "}")}
_HOLE = "ecgen_literal_goes_here"
_UNCUT = r"\{+[^}]{0,60}\}+|\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}|.)|."
_COMMENT_LINES = re.compile(r"(?m)(?:^[ \t]*#.*\n)*[ \t]*\Z")
_MOST_LITERALS = 30  # in a statement, for all runs of them to be tried
_LITERAL_LINE = re.compile(rf"\s+[fr]?(?:{STRING_OR_COMMENT.pattern})\s*(?:#.*)?\n")
_EMPTY = r"""(?<![\w'"\\])(?:''|"")(?!['"])"""
_EMPTY_TERM = re.compile(rf"""{_EMPTY}\s*(?:\+\s*|\\\n\s*|(?=f?['"]))|(?:\s*\+|\s*\\\n|(?<=['"]))\s*{_EMPTY}""")
_IN_PARENTHESES = re.compile(r"(\w+ *\+?= *)\((.*)\)( *(?:#.*)?\n)")


class Style(NamedTuple):
    """How a file, or one list in it, is written."""

    quote: str
    step: str  # one level of indentation
    suffix: str | None = None  # the value that is written as `versionsuffix`

    @classmethod
    def of(cls, text: bytes) -> Style:
        quote = re.search(rb"(?m)^\W{0,3}name *= *(['\"])", text)
        indent = re.search(rb"[\[{]\r?\n([ \t]+)\S", text)
        return cls(quote[1].decode() if quote else "'", indent[1].decode() if indent else "    ")

    def like(self, code: str) -> Style:
        """Return this style with the quotes of some code, if that has any."""
        quote = re.search(r"['\"]", code)
        return self._replace(quote=quote[0]) if quote else self

    def one_line(self, value: object) -> str:
        if isinstance(value, str):
            return "versionsuffix" if value == self.suffix else literal(value, self.quote)
        if value == SYSTEM:
            return "SYSTEM"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.one_line(key)}: {self.one_line(item)}" for key, item in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(self.one_line, value)) + "]"
        if isinstance(value, tuple):
            return "(" + ", ".join(map(self.one_line, value)) + (",)" if len(value) == 1 else ")")
        return repr(value)

    def source(self, value: object, spot: Spot) -> str:
        """Write a value on as many lines as it needs at that spot."""
        line = self.one_line(value)
        if spot.fits(line) and not _is_tall(value):
            return line
        if isinstance(value, str):
            return self._run_of_strings(value, spot)
        if not isinstance(value, (list, tuple, dict)) or not value or value == SYSTEM:
            return line
        if isinstance(value, dict) and len(value) == 1 and spot.begins_line and not _is_tall(value):
            name, checksum = self.one_line(*value), self.one_line(*value.values())
            if spot.fits(f" {checksum}}}"):
                return f"{{{name}:\n{spot.margin} {checksum}}}"
        indent = spot.margin + self.step
        opening, closing = _BRACKETS[type(value)]
        lines = [f"{indent}{item},\n" for item in self._items(value, indent)]
        return f"{opening}\n{''.join(lines)}{spot.margin}{closing}"

    def _items(self, value: list[object] | tuple[object, ...] | dict[object, object], indent: str) -> list[str]:
        if not isinstance(value, dict):
            return [self.source(item, Spot.on_own_line(indent)) for item in value]
        labels = [f"{self.one_line(key)}: " for key in value]
        return [
            label + self.source(item, Spot.on_own_line(indent, label)) for label, item in zip(labels, value.values())
        ]

    def _run_of_strings(self, value: str, spot: Spot) -> str:
        written = literal(value, self.quote)
        quote, body = written[0], written[1:-1]
        opening, closing = ("", "") if spot.begins_line else ("(", ")")
        room = MAX_COLUMNS - spot.column - len(opening + quote + quote + closing) - min(spot.rest, 20)
        run = [quote + piece + quote for piece in cut_body(body, room)]
        if len(run) < 2:
            return written
        return opening + f"\n{spot.aligned}{' ' * len(opening)}".join(run) + closing


def _is_tall(value: object) -> bool:
    """Whether upstream gives each item a line, even where all would fit on one."""
    if isinstance(value, dict):
        return any(isinstance(item, (list, dict)) for item in value.values())
    return isinstance(value, list) and len(value) > 1 and all(isinstance(item, (tuple, dict)) for item in value)


def literal(text: str, quote: str) -> str:
    """The text in such quotes, or in the other kind if that spares an escape."""
    other = '"' if quote == "'" else "'"
    if quote in text and other not in text:
        quote = other
    return quote + _escape(text, quote) + quote


def cut_body(body: str, room: int) -> list[str]:
    """Cut the body of a literal, after blanks where possible, and never inside an escape or a field."""
    room = max(room, 20)
    run: list[str] = []
    for word in re.findall(r"(?:\{[^}]*\}|\\.|[^ ])+ *| +", body, re.S):
        parts = [word] if len(word) <= room else re.findall(_UNCUT, word, re.S)
        for part in parts:
            if run and len(run[-1] + part) <= room:
                run[-1] += part
            else:
                run.append(part)
    return run


def splice_candidates(line: cst.SimpleStatementLine, value: str, start: int, end: int, text: str) -> Iterator[str]:
    """Yield the statement's code for each way in which it might put `text` in place of `value[start:end]`.

    Which literal gives those characters, and whether it is formatted on the way, shows only in the result.
    So the caller evaluates each, and keeps the one that is right.
    """
    line = line.with_changes(leading_lines=())
    for node in _find_literals(line):
        code, quote = code_of(node.with_changes(lpar=(), rpar=())), node.quote
        first, last = len(node.prefix + quote), len(code) - len(quote)
        for doubled in ("", "%", "{}", "%{}"):
            old, new, following = (
                "".join(char * 2 if char in doubled else char for char in _escape(part, quote))
                for part in (value[start:end], text, value[end : end + 1])
            )
            for offset in range(first, last + 1):
                stop = offset + len(old)
                if code.startswith(old, offset) and stop <= last and (stop == last or code.startswith(following, stop)):
                    body = (code[first:offset] + new, code[stop:last])
                    is_new_first_word = not old and text.endswith(" ") and not code[first:offset].strip()
                    yield _write_body(line, node, body, is_new_first_word, may_wrap=bool(text))


def removal_candidates(line: cst.SimpleStatementLine, value: str, start: int, end: int) -> Iterator[str]:
    """Yield the statement's code for each way in which it might lose `value[start:end]`, the tidiest first.

    As with `splice_candidates`, the caller evaluates each, and keeps the first that is right.
    """
    code = code_of(line.with_changes(leading_lines=()))
    yield from _unwrap_candidates(code, value, start, end)
    yield from _line_removal_candidates(code, value[start:end])
    starts = [start, start - 1] if value[start - 1 : start] == value[end - 1] else [start]  # either blank may go
    for whole in (code, *_join_literals(code)):
        for first in starts:
            for shorter in splice_candidates(_parse_line(whole), value, first, first + end - start, ""):
                if _longest_line(shorter) > max(MAX_COLUMNS, _longest_line(code)):
                    continue
                if not _EMPTY_TERM.search(code):
                    yield _EMPTY_TERM.sub("", shorter, count=1)
                yield shorter


def _find_literals(node: cst.CSTNode) -> Iterator[cst.SimpleString | cst.FormattedString]:
    """Yield the string literals, the last first, so that new text joins the word after it."""
    if isinstance(node, (cst.SimpleString, cst.FormattedString)):
        yield node
    else:
        for child in reversed(node.children):
            yield from _find_literals(child)


def _write_body(
    line: cst.SimpleStatementLine,
    node: cst.SimpleString | cst.FormattedString,
    body: tuple[str, str],
    is_new_first_word: bool,
    may_wrap: bool,
) -> str:
    """The statement with a new body for one literal, on more lines if it needs them."""
    hole = cst.SimpleString(f"'{_HOLE}'", lpar=node.lpar, rpar=node.rpar)
    holed = cst.ensure_type(line.deep_replace(node, hole), cst.SimpleStatementLine)
    opening, quote = node.prefix + node.quote, node.quote
    head, tail = code_of(holed).split(hole.value)
    whole = opening + "".join(body) + quote
    start = head.rpartition("\n")[2]
    begins_line = "\n" in head and not start.strip() and "\\\n" not in head + tail
    if begins_line and is_new_first_word and body[1]:
        return _with_own_line(head, node, body) + tail
    if not may_wrap or "\n" in whole or len(start + whole + tail.partition("\n")[0]) <= MAX_COLUMNS:
        return head + whole + tail

    statement = holed.body[0]
    continued = "\\\n" in head + tail
    if isinstance(statement, (cst.Assign, cst.AugAssign)) and not statement.value.lpar and "\n" not in head + tail[:-1]:
        value = statement.value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        head, tail = code_of(holed.with_deep_changes(statement, value=value)).split(hole.value)
    start = head.rsplit("\n", 1)[-1]
    indent = start if not start.strip() else " " * (len(start) if continued else start.rfind("(") + 1)
    room = MAX_COLUMNS - len(start + opening + quote) - (2 if continued else 0)
    run = [*cut_body(body[0], room), *cut_body(body[1], room - len(tail.split("\n")[0]))]
    glue = (" \\\n" if continued else "\n") + indent
    return head + glue.join(opening + piece + quote for piece in run) + tail


def _with_own_line(head: str, node: cst.SimpleString | cst.FormattedString, body: tuple[str, str]) -> str:
    """Give a run of strings with one variable on each line another line, above the comments of the next."""
    word, rest = (body[0][:-1], " " + body[1]) if body[0].startswith(" ") else body
    opening, indent = node.prefix + node.quote, head.rpartition("\n")[2]
    room = MAX_COLUMNS - len(indent + opening + node.quote)
    lines = "".join(f"{indent}{opening}{piece}{node.quote}\n" for piece in cut_body(word, room))
    with_lines = _COMMENT_LINES.sub(lambda comments: lines + comments[0], head, count=1)
    return with_lines + opening + rest + node.quote


def _unwrap_candidates(code: str, value: str, start: int, end: int) -> Iterator[str]:
    """The statements with fewer lines that would become this very code if the text were put in."""
    rest = value[:start] + value[end:]
    for joined in _join_literals(code):
        if value[start:end].partition("=")[0] not in joined:
            continue
        bare = _IN_PARENTHESES.fullmatch(joined)
        for whole in ["".join(bare.groups()), joined] if bare else [joined]:
            for shorter in splice_candidates(_parse_line(whole), value, start, end, ""):
                is_short = _longest_line(shorter) <= max(MAX_COLUMNS, _longest_line(code))
                if is_short and code in splice_candidates(_parse_line(shorter), rest, start, start, value[start:end]):
                    yield shorter


def _join_literals(code: str) -> Iterator[str]:
    """The code with one literal in place of several that stand side by side, for each such run, longest first."""
    tokens = list(STRING_OR_COMMENT.finditer(code))[:_MOST_LITERALS]
    for first, last in sorted(combinations(range(len(tokens)), 2), key=lambda ends: ends[0] - ends[1]):
        run = tokens[first : last + 1]
        quote = run[0][0][:3] if run[0][0][:3] in ("'''", '"""') else run[0][0][0]
        between = [code[one.end() : other.start()] for one, other in zip(run, run[1:])]
        is_run = all(re.fullmatch(r"(?: \\)?\n\s*[fr]?", gap) for gap in between)
        if is_run and quote != "#" and all(token[0].startswith(quote) for token in run):
            body = "".join(token[0][len(quote) : -len(quote)] for token in run)
            yield code[: run[0].start()] + quote + body + quote + code[run[-1].end() :]


def _line_removal_candidates(code: str, text: str) -> Iterator[str]:
    """The code less the lines that hold only the text, and less the comment above them."""
    lines = code.splitlines(keepends=True)
    name = text.partition("=")[0].strip()
    for first, line in enumerate(lines):
        if name not in line or line.lstrip().startswith("#"):
            continue
        above = [other.strip() if other.lstrip().startswith("#") else "" for other in lines[:first]]
        for last in range(first, len(lines)):
            if not _LITERAL_LINE.fullmatch(lines[last]):
                break
            later_names = re.findall(r"(\w+)=", "".join(lines[last + 1 :]))
            yield "".join(lines[: first - own_count(above, later_names)] + lines[last + 1 :])


def _escape(text: str, quote: str) -> str:
    """The text as it is written between two such quotes."""
    escaped = text.replace("\\", "\\\\").replace(quote[0], "\\" + quote[0])
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in escaped)


def _parse_line(code: str) -> cst.SimpleStatementLine:
    return cst.ensure_type(cst.parse_statement(code), cst.SimpleStatementLine)


def _longest_line(code: str) -> int:
    return max(map(len, code.split("\n")))
