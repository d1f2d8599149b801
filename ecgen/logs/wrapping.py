"""Joins the lines that a terminal or a mail program broke."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from ecgen.logs.model import Line
from ecgen.logs.names import SHARD, SUITE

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
_DANGLING = re.compile(r"\s*(?:FAILED(?: \[[\d.]+s\]| CONSISTENTLY:)?|FAIL:|ERROR:|RuntimeError:|[*+])\s*$")
_TERMINAL_WIDTHS = (60, 72, 76, 78, 79, 80, 100, 120, 132)


def with_whole_escapes(lines: list[str]) -> list[Line]:
    """A line with escapes in it is joined before they are undone, since they hide where the terminal broke it."""
    width = max(map(len, lines))
    joined: list[Line] = []
    is_open = False
    for number, line in enumerate(lines):
        if is_open:
            joined[-1] = Line(joined[-1].number, joined[-1].text + line)
        else:
            joined.append(Line(number, line))
        whole = joined[-1].text
        is_open = len(line) == width and width in _TERMINAL_WIDTHS and ("\\n" in whole or "\x1b" in whole)
    return joined


def unwrap(lines: Iterable[Line]) -> Iterator[Line]:
    """The longest line of a paragraph tells the width."""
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
        in_long_name = width in _TERMINAL_WIDTHS and _splits_a_long_name(line, following)
        if size == width and (within_words or in_long_name) and not _RECORD.match(following):
            pieces.append(following)
        elif is_broken:
            pieces += [pieces.pop().rstrip(), " ", following.lstrip()]
        else:
            yield Line(number, "".join(pieces))
            number, pieces = next_number, [following]
    yield Line(number, "".join(pieces))


def _splits_a_long_name(line: str, following: str) -> bool:
    return len(line.split()[-1]) > 50 and bool(re.match(r"(?!FAILED|PASSED)[\w:]", following))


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
    if line.rstrip().endswith((")", "!", ".", "=", "--", "__", "%]", "output:")):
        return True
    return all(re.fullmatch(rf"\s*{SUITE}\s*", each) for each in (line, following))
