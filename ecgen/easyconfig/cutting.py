"""Takes text out of a string, and undoes the line breaks that putting it in has made."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import combinations

import libcst as cst

from ecgen.easyconfig.brackets import code_of
from ecgen.easyconfig.comments import own_count
from ecgen.easyconfig.strings import spliced
from ecgen.text import MAX_COLUMNS, STRING_OR_COMMENT

_MOST_LITERALS = 30  # in a statement, for all runs of them to be tried
_LITERAL_LINE = re.compile(rf"\s+[fr]?(?:{STRING_OR_COMMENT.pattern})\s*(?:#.*)?\n")
_EMPTY = r"""(?<![\w'"\\])(?:''|"")(?!['"])"""
_EMPTY_TERM = re.compile(rf"""{_EMPTY}\s*(?:\+\s*|\\\n\s*|(?=f?['"]))|(?:\s*\+|\s*\\\n|(?<=['"]))\s*{_EMPTY}""")
_IN_PARENTHESES = re.compile(r"(\w+ *\+?= *)\((.*)\)( *(?:#.*)?\n)")


def without(line: cst.SimpleStatementLine, value: str, start: int, end: int) -> Iterator[str]:
    """The statement's code, for each way in which it might lose `value[start:end]`. The tidiest come first.

    As with `spliced`, the caller evaluates each, and keeps the first that is right.
    """
    code = code_of(line.with_changes(leading_lines=()))
    yield from _as_before_wrapping(code, value, start, end)
    yield from _without_lines(code, value[start:end])
    starts = [start, start - 1] if value[start - 1 : start] == value[end - 1] else [start]  # either blank may go
    for whole in (code, *_joined(code)):
        for first in starts:
            for shorter in spliced(_parsed(whole), value, first, first + end - start, ""):
                if _longest(shorter) > max(MAX_COLUMNS, _longest(code)):
                    continue
                if not _EMPTY_TERM.search(code):
                    yield _EMPTY_TERM.sub("", shorter, count=1)
                yield shorter


def _as_before_wrapping(code: str, value: str, start: int, end: int) -> Iterator[str]:
    """The statements with fewer lines that would become this very code if the text were put in."""
    rest = value[:start] + value[end:]
    for joined in _joined(code):
        if value[start:end].partition("=")[0] not in joined:
            continue
        bare = _IN_PARENTHESES.fullmatch(joined)
        for whole in ["".join(bare.groups()), joined] if bare else [joined]:
            for shorter in spliced(_parsed(whole), value, start, end, ""):
                is_short = _longest(shorter) <= max(MAX_COLUMNS, _longest(code))
                if is_short and code in spliced(_parsed(shorter), rest, start, start, value[start:end]):
                    yield shorter


def _joined(code: str) -> Iterator[str]:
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


def _without_lines(code: str, text: str) -> Iterator[str]:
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


def _parsed(code: str) -> cst.SimpleStatementLine:
    return cst.ensure_type(cst.parse_statement(code), cst.SimpleStatementLine)


def _longest(code: str) -> int:
    return max(map(len, code.split("\n")))
