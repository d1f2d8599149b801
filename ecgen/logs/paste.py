"""Undoes what happens to text on its way into a report: colours, quoting, escaping and wrapping."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from itertools import groupby

from ecgen.logs.model import Line
from ecgen.logs.wrapping import unwrap, with_whole_escapes

_COLOUR = re.compile(
    r"(?:\x1b|\^\[|\\x1b|\\u001b|\\033|\\e|ESC|\ufffd|␛)\[[0-9;?]{0,30}[A-Za-z]"
    r"|\[[0-9]{1,2}(?:;[0-9]{1,3}){0,4}m|\x1b\(B"
)
_PREFIX = re.compile(
    r"(?: {0,8}> ?)+"  # a quote
    r"|\[?\d{4}-\d\d-\d\d[T ][\d:.,]+Z?\]? (?![\w.]+:\d)"  # a time stamp
    r"|(?:[\w./-]{1,200}\.(?:log|txt|out)[:-])?\d{1,9}[:-](?!\d)| {0,6}\d{1,9}\t"  # from grep -n and cat -n
)
_MAY_BE_PREFIXED = re.compile(r"\s*[>\d\[]|\S+[:-]\d")
# It begins with one set of characters, for which the regex engine has a fast search.
_MAY_BE_DRESSED = re.compile(r"[\x1b\\&`|<\r\xa0\[*](?:(?<![\[*])|(?<=\[)[0-9;]+m|(?<=\*)\*)")
_AN_ASSERTION = re.compile(
    r"\s*(?:E +)?(?!\S*EasyBuild)[\w.]*(?:Error|Exception): (?!\S+ (?:\d+/\d+ )?failed!|\d+ unit test)"
)
_KEEPS_BACKTICKS = re.compile(r"[^`]{0,400}?(?:(?i:error|exception): |undefined |[Ii]n function |No rule |version `GL)")
_UNWRAPPED_LOG = re.compile(r"== \d{4}-.{200}")
_ESCAPE = re.compile(r"\\{1,2}[nt]|\\{1,2}r(?=\\)|\\['\"]")
_UNESCAPED = {"n": "\n", "t": "\t", "r": "", "'": "'", '"': '"'}
_STRING_ENDS = re.compile(r"^(?:b?['\"]|\{.{0,200}?\": ?\")|['\"]\}?$")
_TAG = re.compile(r"</?(?:code|pre|p|b|strong|td|tr|li|ul|blockquote|summary|details)>")
_ENTITY = re.compile(r"&(?:[a-z]{2,6}|#[0-9]{1,5}|#x[0-9a-f]{1,4});")


def as_printed(text: str) -> list[Line]:
    """The lines of a paste as the program wrote them, each with the index that it has in the text."""
    lines = text.removesuffix("\n").split("\n")
    plain = _without_echoes(with_whole_escapes(lines))
    if any(map(_UNWRAPPED_LOG.match, lines)):
        return list(plain)
    return list(unwrap(plain))


def undress_all(text: str) -> str:
    """Takes off what a terminal or a CI service puts on every line of a big log. The lines keep their numbers."""
    if "\x1b" in text:
        text = re.sub(r"\x1b\[[0-9;?]{0,30}[A-Za-z]", "", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if all(map(_PREFIX.match, text[:20_000].split("\n", 5)[:5])):
        text = re.sub(rf"(?m)^(?:{_PREFIX.pattern})", "", text)
    return text


def _without_echoes(lines: list[Line]) -> Iterator[Line]:
    """Undress the lines, and leave out a reply's quote of what stands above it."""
    seen = {""}
    for is_quoted, group in groupby(lines, key=lambda line: line.text.startswith(">")):
        plain = [Line(line.number, piece) for line in group for piece in undress(line.text)]
        texts = {line.text.strip() for line in plain}
        if not (is_quoted and texts <= seen):
            yield from plain
        seen |= texts


def undress(line: str) -> list[str]:
    """The lines that were printed, with their indentation."""
    if not (_MAY_BE_PREFIXED.match(line) or _MAY_BE_DRESSED.search(line)):
        return [line]
    if "\r" in line[:-1]:
        return [piece for part in line.rstrip("\r").split("\r") for piece in undress(part)]
    line = _COLOUR.sub("", line.removesuffix("\r")).replace("\xa0", " ")
    if "\\n" in line and not _AN_ASSERTION.match(line) and "found to replace" not in line:
        line = _STRING_ENDS.sub("", _ESCAPE.sub(lambda found: _UNESCAPED[found[0][-1]], line))
    return [_unquoted(piece) for piece in re.split(r"[\r\n]", _without_html(line))]


def _without_html(line: str) -> str:
    line = _TAG.sub("", re.sub(r"<br ?/?>", "\n", line))
    return _ENTITY.sub(lambda found: html.unescape(found[0]), line)


def _unquoted(line: str) -> str:
    if prefix := _PREFIX.match(line):
        line = line[prefix.end() :]
    if line.lstrip().startswith("|"):
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line)]
        line = " ".join(cell for cell in cells if cell and not cell.isdigit())
    if "**" in line:
        line = re.sub(r"\*\*([\w/]{0,200}test_\w{1,200})\*\*", r"\1", line)
    if "`" in line and not _KEEPS_BACKTICKS.match(line):
        line = re.sub(r"^\s*```\w*\s*$|`", "", line)
    return re.sub(r"\\([_*+\[\]()!#.|<>=-])", r"\1", line) if "\\" in line else line
