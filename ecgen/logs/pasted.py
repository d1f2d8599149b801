"""Undoes what happens to text on its way into a report: colours, quoting, escaping, wrapping and cutting."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from ecgen.logs.model import Line
from ecgen.logs.names import SHARD, SUITE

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
_RECORD = re.compile(
    r"\s*(?:(?:FAILED|ERROR)\b(?! \[[\d.]+s\] *(?:\[ *\d+%\])?$| *\[ *\d+%\])"
    r"|FAIL(?:[: ]|$)|UNEXPECTED |SUBFAIL|[=_-]{2}|[*+•] |\**SUCCESS|\*\*FAILED|#"
    rf"|\S+\.py::|{SUITE}{SHARD} (?:failed!|\(|was )|\w+\.test_\w+$|\S+ - Linux |\w+Error: |\[[\w-]+\]$"
    r"|(?:OK|Running|Ran|Missing|Failed tests|Could not|Counted|Found \d+|Test \w+|Build succeeded|See|You can"
    r"|WARNING|Traceback|FINISHED|PRINTING|Got exit|Retrying|The following|Executing|To execute|This message"
    r"|Mismatched|Greatest|Hunk|CMake|In file|Fatal|During|The above|patching file|compilation terminated"
    r"|nvcc (?:error|fatal)|ptxas|[Cc]hecking|Errors while)\b"
    r'|File "|E  |!!|\$ |\[ *\d+(?:/\d+|%)\] |[\w.]*[a-z][A-Z]\w*(?:: |$)|Exception\b|\S+:\d+[:,]'
    r"|(?!signal:|failed:)[\w/.+-]+(?:\[\d+\])?: |/\S+/bin/)"
)
_FRAME = re.compile(r'\s*File ".*", line \d+,? in \S')
_KEEPS_BACKTICKS = re.compile(r"[^`]{0,400}?(?:(?i:error|exception): |undefined |[Ii]n function |No rule |version `GL)")
_UNWRAPPED_LOG = re.compile(r"== \d{4}-.{200}")
_DANGLING = re.compile(r"\s*(?:FAILED(?: \[[\d.]+s\]| CONSISTENTLY:)?|FAIL:|ERROR:|RuntimeError:|[*+])\s*$")
_TERMINAL_WIDTHS = (60, 72, 76, 78, 79, 80, 100, 120, 132)
_FIRST_300 = "(first 300 chars): "


def as_printed(text: str, first_number: int) -> list[Line]:
    """The lines of a paste as the program wrote them, each with the number that it has in the file."""
    lines = text.removesuffix("\n").split("\n")
    width = max(map(len, lines))
    joined: list[Line] = []
    is_open = False
    for number, line in enumerate(lines, first_number):
        # A line with escapes in it is whole first, since they hide where the terminal broke it.
        if is_open:
            joined[-1] = Line(joined[-1].number, joined[-1].text + line)
        else:
            joined.append(Line(number, line))
        whole = joined[-1].text
        is_open = len(line) == width and width in _TERMINAL_WIDTHS and ("\\n" in whole or "\x1b" in whole)
    plain = _without_echoes(joined)
    if any(map(_UNWRAPPED_LOG.match, lines)):
        return list(plain)
    return list(_unwrap(plain))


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
        line = re.sub(
            r"\\{1,2}[nt]|\\{1,2}r(?=\\)|\\(['\"])",
            lambda found: found[1] or {"n": "\n", "t": "\t", "r": ""}[found[0][-1]],
            line,
        )
        line = re.sub(r"^(?:b?['\"]|\{.{0,200}?\": ?\")|['\"]\}?$", "", line)
    line = re.sub(
        r"</?(?:code|pre|p|b|strong|td|tr|li|ul|blockquote|summary|details)>", "", re.sub(r"<br ?/?>", "\n", line)
    )
    if "&" in line:
        line = re.sub(r"&(?:[a-z]{2,6}|#[0-9]{1,5}|#x[0-9a-f]{1,4});", lambda found: html.unescape(found[0]), line)
    return [_unquoted(piece) for piece in re.split(r"[\r\n]", line)]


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


def _unwrap(lines: Iterable[Line]) -> Iterator[Line]:
    """Join what a terminal or a mail program broke. The longest line of a paragraph tells the width."""
    for has_text, group in groupby(lines, key=lambda line: bool(line.text.strip())):
        paragraph = list(group)
        widths = [len(line.text.expandtabs()) for line in paragraph]
        if has_text and 40 <= max(widths) <= 200:
            yield from _unwrapped(paragraph, widths)
        else:
            yield from paragraph


def _unwrapped(paragraph: list[Line], widths: list[int]) -> Iterator[Line]:
    lines = [line.text for line in paragraph]
    width = max(widths)
    broken = [_is_broken(line, following, width - size) for line, size, following in zip(lines, widths, lines[1:])]
    exact = sum(size == width for size, is_broken in zip(widths, broken) if is_broken)
    within_words = exact > sum(broken) - exact and (exact > 1 or width in _TERMINAL_WIDTHS)
    number, pieces = paragraph[0].number, [lines[0]]
    for line, size, is_broken, (next_number, following) in zip(lines, widths, broken, paragraph[1:]):
        in_long_name = (
            len(line.split()[-1]) > 50 and re.match(r"(?!FAILED|PASSED)[\w:]", following) and width in _TERMINAL_WIDTHS
        )
        if size == width and (within_words or in_long_name) and not _RECORD.match(following):
            pieces.append(following)
        elif is_broken:
            pieces += [pieces.pop().rstrip(), " ", following.lstrip()]
        else:
            yield Line(number, "".join(pieces))
            number, pieces = next_number, [following]
    yield Line(number, "".join(pieces))


def _is_broken(line: str, following: str, room: int) -> bool:
    """Whether `following` continues a line that had `room` columns to spare."""
    if re.match(r"\s*\(__main__\.", following):
        return True
    if _DANGLING.match(line) and re.match(r"\S*(?:\.py::|test_)", following):
        return True
    if len(following.split()[0]) < room:
        return False
    if line.rstrip().endswith(","):
        return True
    is_indented = following[0] == "\t" or _indentation(following) > _indentation(line) + 1
    return not (is_indented or _RECORD.match(following) or _FRAME.match(line) or _is_complete(line, following))


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_complete(line: str, following: str) -> bool:
    if re.match(r"\s*(?:Received|signal:|\.\.\. |\(at |\(took |failed:|for \d)", following):
        return False
    return line.rstrip().endswith((")", "!", ".", "=", "--", "__", "%]", "output:")) or bool(
        re.fullmatch(rf"\s*{SUITE}\s*", line) and re.fullmatch(rf"\s*{SUITE}\s*", following)
    )


class CutMessage:
    """EasyBuild 4 repeats an error as its first 300 characters. The word that this cuts through is dropped."""

    def __init__(self) -> None:
        self.left: int | None = None

    def trim(self, line: str) -> str:
        start = line.find(_FIRST_300)
        if start >= 0:
            self.left, start = 300, start + len(_FIRST_300)
        elif self.left is None or line.startswith("== "):
            self.left = None
            return line
        ending = re.search(r" \(took [\w ]{1,60}\)$|['\"]\)$", line[-80:])
        end = len(line) - (len(ending[0]) if ending else 0)
        self.left -= end - max(start, 0) + 1
        # Pasting changes blanks, so the count is not exact.
        is_cut = self.left < 8
        if is_cut or ending:
            self.left = None
        return re.sub(r"(?<![\w/.-])[\w/.-]+$", "", line[:end]) if is_cut else line
