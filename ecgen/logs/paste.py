"""Undoes what happens to text on its way into a report: colours, quoting, escaping and wrapping.

Each repair needs a sign in the line or paragraph itself, so the rest of the text has no say in it. What a program
has evidently written itself, such as EasyBuild's log, loses only its colours.
"""

from __future__ import annotations

import html
import re
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby

from ecgen.files import MB
from ecgen.logs.model import Line
from ecgen.logs.names import SHARD, STAMP, SUITE
from ecgen.logs.text import Piece

FENCE = "```"
_MAX_PARAGRAPH = 1 << 16  # GitHub takes no longer comment
_MAX_LINE = 8 * MB  # a longer one is read as several
_MAX_REMEMBERED = 500  # paragraphs that a reply may quote

# The first line of EasyBuild's log, or a line of it or of PyTorch's runner that is wider than any terminal.
_VERBATIM = re.compile(
    rf"\n(?:== {STAMP},\d+ \w+\.py:\d+ [A-Z]+ (?=This is EasyBuild.*\. *\n|Init completed.* version \S+ *\n|.{{150}})"
    r"|Executing \['(?=.{120}))(?!.*(?:&quot;|&#|\\_))"
)
_VERBATIM_ENDS = re.compile(rf"{FENCE}(?<=\n{FENCE})")
_PARAGRAPH_ENDS = re.compile(r"\n\n+")

_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]{0,30}[A-Za-z]|\(B)")
_SPELT_COLOUR = re.compile(
    r"(?:\^\[|\\x1b|\\u001b|\\033|\\e|ESC|\ufffd|␛)\[[0-9;?]{0,30}[A-Za-z]|\[[0-9]{1,2}(?:;[0-9]{1,3}){0,4}m"
)
_MAY_BE_DRESSED = re.compile(r"^(?: *[>|\d\[]|\S+[:-]\d)|[\x1b\\&`<\r\xa0]|\[[0-9;]*[mK]|\*\*")
_PREFIX = re.compile(
    r"(?!  >> |>       \S) {0,8}(?:> ?)+"  # a quote, but neither EasyBuild's trace nor pytest's marker
    r"|\[?\d{4}-\d\d-\d\d[T ][\d:.,]+Z?\]? (?![\w.]+:\d)"  # a time stamp
    r"|(?:[\w./-]{1,200}\.(?:log|txt|out)[:-])?\d{1,9}[:-](?!\d)| {0,6}\d{1,9}\t"  # from grep -n and cat -n
)
_QUOTED_BY_EASYBUILD = r"(?:Build|Installation) of \S+ failed(?: \(err)?: ['\"]"
_ESCAPED = re.compile(
    rf"^\s*(?:b?['\"]|[{{\[]+\s*\").*\\n|(?:{_QUOTED_BY_EASYBUILD}|EasyBuildError: ).*\\n"
    rf"|\\n(?:\\t)?(?:Failed tests|FAILED |[*+] {SUITE}|{SUITE}{SHARD} (?:failed!|\(\d))(?<!\\\\n)"
)
_AN_EXCEPTION = re.compile(r"\s*(?:E +|FAILED .*? - )?(?!\S*EasyBuild)[\w.]*(?:Error|Exception): (?!\S+ .{0,8}failed!)")
_ESCAPE = re.compile(r"\\(?:([nt'\"\\])|r(?=\\n)|u([0-9a-f]{4}))")
_STRING_ENDS = re.compile(r"^(?:b?['\"]|\{.{0,200}?\": ?\")|['\"]\}?$")
_TAG = re.compile(r"(?:</|(?<!\w)<)(?:code|pre|p|b|strong|td|tr|li|ul|blockquote|summary|details)>")
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|nbsp|#[0-9]{1,5}|#x[0-9a-f]{1,4});")
_CODE_SPAN = re.compile(r"^\s*`([^`]+)`\s*$|`([^`']{0,300}\btest[^`]{0,1000})`")
# Lines without any of these need no repair. Each is searched for only in a text that has its first character.
_SIGNS_OF_A_TERMINAL = {"\r": re.compile(r"\r"), "\\": re.compile(r"failed(?: \(err)?: ['\"]")}
_SIGNS_OF_A_PASTE = {
    **{character: re.compile(character) for character in "\r\x1b\xa0`"},
    "\n": re.compile(r"\n(?=[ >|\[0-9])(?:\||\[\d{4}-|\d+[-:\t]| *(?:>|\d+\t))"),
    ":": re.compile(r":(?<=\.log:|\.txt:|\.out:)\d"),
    "\\": re.compile(r"\\[n_*+#]"),
    "[": re.compile(r"\[[0-9;]{1,30}m"),
    "*": re.compile(r"\*\*[a-z]"),
    "<": re.compile(r"<(?:br|/?[a-z]+>)"),
    "&": _ENTITY,
}


def as_printed(blocks: Iterator[str]) -> Iterator[list[Piece]]:
    """Give the lines as the program wrote them, a block at a time, with the numbers that they have in the file."""
    repairer = _Repairer()
    for text in _whole_paragraphs(blocks):
        yield list(repairer.repair(text))


def _whole_paragraphs(blocks: Iterator[str]) -> Iterator[str]:
    """Cut the text after blank lines, or else so that both parts of a paragraph are too long to be pasted."""
    text = next(blocks)
    for block in blocks:
        text = _with_plain_newlines(text)
        end = text.rfind("\n\n", -3 * _MAX_PARAGRAPH) + 1
        if not end and len(text) > 3 * _MAX_PARAGRAPH:
            end = text.rfind("\n", 0, -_MAX_PARAGRAPH - 1) + 1
        if not end and len(text) > _MAX_LINE:
            end = text.rfind("\\n") + 2 if "\\n" in text else text.rfind(" ") + 1 or len(text)
        if end:
            yield text[:end]
        text = text[end:] + block
    yield _with_plain_newlines(text)


def _with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r\n", "\n") if "\r" in text else text  # a terminal doubles the \r


class _Repairer:
    """Repairs one text, part by part."""

    def __init__(self) -> None:
        self._number = 1
        self._is_verbatim = False
        self._in_fence = False  # only then does a fence end what is verbatim
        self._earlier: deque[str] = deque(maxlen=_MAX_REMEMBERED)

    def repair(self, part: str) -> Iterator[Piece]:
        text = f"\n{part}" if part.endswith("\n") else f"\n{part}\n"
        start = 1
        while start < len(text):
            if self._is_verbatim:
                change = _VERBATIM_ENDS.search(text, start) if self._in_fence else None
                end = change.start() if change else len(text)
                yield from self._repair_lines(text[start - 1 : end], _SIGNS_OF_A_TERMINAL, _undress_verbatim)
            else:
                change = _VERBATIM.search(text, start - 1)
                end = change.start() + 1 if change else len(text)
                yield from self._repair_paste(text[start - 1 : end])
                self._in_fence ^= "`" in text and text.count(FENCE, start, end) % 2 == 1
            self._is_verbatim ^= bool(change)
            start = end
        self._number -= not part.endswith("\n")

    def _take(self, text: str) -> Piece:
        piece = Piece(self._number, text)
        self._number += text.count("\n")
        return piece

    def _repair_lines(
        self, text: str, signs: dict[str, re.Pattern[str]], undress: Callable[[str], list[str]]
    ) -> Iterator[Piece]:
        """Undress the lines that have a sign. The text begins with the line break before its first line."""
        text = _COLOUR.sub("", text) if "\x1b" in text else text
        done = 1
        for place in _find_signs(text, signs):
            if place >= done:
                start = text.rfind("\n", 0, place) + 1
                yield self._take(text[done:start])
                done = text.find("\n", place) + 1
                number, line = self._take(text[start:done])
                yield from (Piece(number, f"{printed}\n") for printed in undress(line[:-1]))
        yield self._take(text[done:])

    def _repair_paste(self, text: str) -> Iterator[Piece]:
        ends = [match.end() for match in _PARAGRAPH_ENDS.finditer(text)]
        paragraphs = [(start, end) for start, end in zip([1, *ends], [*ends, len(text)]) if start < end]
        for is_long, group in groupby(paragraphs, key=lambda span: span[1] - span[0] > _MAX_PARAGRAPH):
            starts, stops = zip(*group)
            part = text[starts[0] - 1 : stops[-1]]
            if is_long:
                yield from self._repair_lines(part, _SIGNS_OF_A_PASTE, _undress)
                continue
            done = starts[0]
            for sign in _find_signs(part, {**_SIGNS_OF_A_PASTE, "": _MAY_GO_ON}):
                index = bisect_right(stops, starts[0] - 1 + sign)
                if index < len(stops) and stops[index] > done:
                    yield self._remember(self._take(text[done : starts[index]]))
                    yield from self._repair_paragraph(self._take(text[starts[index] : stops[index]]))
                    done = stops[index]
            yield self._remember(self._take(text[done : stops[-1]]))

    def _repair_paragraph(self, paragraph: Piece) -> list[Piece]:
        lines = self._without_echoes(_with_whole_escapes(paragraph.text[:-1].split("\n"), paragraph.number))
        groups = groupby(lines, key=lambda line: line.text.strip() in ("", FENCE))
        return [Piece(number, f"{text}\n") for _, group in groups for number, text in _unwrap(list(group))]

    def _without_echoes(self, lines: list[Line]) -> Iterator[Line]:
        """Undress the lines, and leave out a reply's quote of what stands above it."""
        for is_quoted, group in groupby(lines, key=lambda line: line.text.startswith(">")):
            plain = [Line(line.number, text) for line in group for text in _undress(line.text)]
            if not (is_quoted and all(self._is_an_echo(line.text.strip()) for line in plain)):
                self._remember(Piece(0, "".join(f"{line.text}\n" for line in plain)))
                yield from plain

    def _remember(self, piece: Piece) -> Piece:
        self._earlier.append(piece.text[-_MAX_PARAGRAPH:])
        return piece

    def _is_an_echo(self, line: str) -> bool:
        return not line or any(line in _lines_of(text) for text in reversed(self._earlier))


@lru_cache(_MAX_REMEMBERED)
def _lines_of(text: str) -> frozenset[str]:
    return frozenset(map(str.strip, text.split("\n")))


def _find_signs(text: str, signs: dict[str, re.Pattern[str]]) -> list[int]:
    """Give a place within the line for each sign."""
    return sorted(match.end() - 1 for first, sign in signs.items() if first in text for match in sign.finditer(text))


# Single lines


def _undress_verbatim(line: str) -> list[str]:
    is_quoted = "\\n" in line and re.search(_QUOTED_BY_EASYBUILD, line[:1000])
    return re.split(r"[\r\n]", _unescape(line) if is_quoted else line.rstrip("\r"))


def _undress(line: str) -> list[str]:
    """Give the lines that were printed, with their indentation."""
    if not _MAY_BE_DRESSED.search(line):
        return [line]
    line = _SPELT_COLOUR.sub("", _COLOUR.sub("", line)).replace("\xa0", " ").rstrip("\r")
    if "<" in line or "&" in line:
        line = _ENTITY.sub(lambda match: html.unescape(match[0]), _TAG.sub("", re.sub(r"<br ?/?>", "\n", line)))
    if "\n" not in line and "\\n" in line and _ESCAPED.search(line) and not _AN_EXCEPTION.match(_unquote(line)):
        line = _unescape(_STRING_ENDS.sub("", line) if line.startswith(("{", "'", '"', "b'", 'b"')) else line)
    if "\n" in line or "\r" in line:
        return [printed for part in re.split(r"[\r\n]", line) for printed in _undress(part)]
    line = _unquote(line)
    if FENCE in line:
        return [part for part in re.split(rf"({FENCE})(?:`*\w*\s*$)?", line) if part.strip()]
    return [line]


def _unescape(line: str) -> str:
    def character(match: re.Match[str]) -> str:
        if match[2]:
            return chr(int(match[2], 16)).encode(errors="replace").decode()
        return {"n": "\n", "t": "\t"}.get(match[1], match[1] or "")

    return _ESCAPE.sub(character, line)


def _unquote(line: str) -> str:
    """Take off a prefix, and Markdown."""
    if prefix := _PREFIX.match(line):
        line = line[prefix.end() :]
    if line.startswith("|") and line.rstrip().endswith("|"):
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line)]
        line = " ".join(cell for cell in cells if cell and not cell.isdigit())
    if "\\" in line and re.search(r"\\_|(?:^|\\\*)\s*\\[*+#]", line):
        line = re.sub(r"\\([_*+\[\]()!#.|<>=-])", r"\1", line)
    if "**" in line:
        line = re.sub(r"\*\*([\w/]{0,200}test_\w{1,200})\*\*", r"\1", line)
    if "`" in line and not re.match(r"[^`]*(?i:error|exception|warning)\b.*: ", line[:400]):
        line = _CODE_SPAN.sub(lambda match: match[1] or match[2], line)
    return line


# Lines that a terminal or a mail program broke

_STARTS_A_LINE = re.compile(
    r"\s*(?:(?:FAILED|ERROR)\b(?! \[[\d.]+s\] *(?:\[ *\d+%\])?$| *\[ *\d+%\])"
    r"|FAIL(?:[: ]|$)|UNEXPECTED |SUBFAIL|[=_-]{2}|[*+•] |\**SUCCESS|\*\*FAILED|#|>> "
    rf"|\S+\.py::|{SUITE}{SHARD} (?:failed!|\(|was )|\w+\.test_\w+$|\S+ - Linux |\w+Error: |\[[\w-]+\]$"
    r"|(?:OK|Running|Ran|Missing|Failed tests|Could not|Counted|Found \d+|Test \w+|Build succeeded|See|You can"
    r"|WARNING|Traceback|FINISHED|PRINTING|Got exit|Retrying|The following|Executing|To execute|This message"
    r"|Mismatched|Greatest|Hunk|CMake|In file|Fatal|During|The above|patching file|compilation terminated"
    r"|nvcc (?:error|fatal)|ptxas|[Cc]hecking|Errors while)\b"
    r'|File "|E  |!!|\$ |\[ *\d+(?:/\d+|%)\] |[\w.]*[a-z][A-Z]\w*(?:: |$)|Exception\b|\S+:\d+[:,]'
    r"|(?!signal:|failed:)[\w/.+-]+(?:\[\d+\])?: |/\S+/bin/)"
)
_MAY_GO_ON = re.compile(rf"\n(?<!\n\n)(?!  |test.* (?:\.\.\. ok\n|PASSED )|{_STARTS_A_LINE.pattern}).")
_FRAME = re.compile(r'\s*File ".*", line \d+,? in \S')
_DANGLING = ("FAILED", "s]", "CONSISTENTLY:", "FAIL:", "ERROR:", "RuntimeError:", "*", "+")
_WIDEST_MAIL = 80
_TERMINAL_WIDTHS = (60, 72, 76, 78, 79, 80, 100, 120, 132)


def _with_whole_escapes(texts: list[str], first_number: int) -> list[Line]:
    """Join a line with escapes in it before they are undone, since they hide where the terminal broke it."""
    width = max(map(len, texts))
    lines: list[Line] = []
    is_open = False
    for number, text in enumerate(texts, first_number):
        lines.append(Line(lines[-1].number, lines.pop().text + text) if is_open else Line(number, text))
        is_open = len(text) == width and width in _TERMINAL_WIDTHS and bool(re.search(r"\\n|\x1b", lines[-1].text))
    return lines


def _unwrap(paragraph: list[Line]) -> list[Line]:
    lines = paragraph[:1]
    for gap, previous, line in zip(_find_breaks([line.text for line in paragraph]), paragraph, paragraph[1:]):
        if gap and line.number > previous.number:
            number, above = lines.pop()
            line = Line(number, above + line.text if gap == "\n" else f"{above.rstrip()} {line.text.lstrip()}")
        lines.append(line)
    return lines


def _find_breaks(texts: list[str]) -> list[str]:
    """Tell for each line but the last whether it was broken: at a blank (" "), at the edge ("\\n") or not ("")."""
    sizes = [len(text.expandtabs()) for text in texts]
    width = max(sizes)
    if width not in _TERMINAL_WIDTHS and sizes.count(width) == 1:  # a mail program leaves a long word whole
        width = max((size for size, text in zip(sizes, texts) if " " in text.strip()), default=width)
    if not 40 <= width <= 200:
        return [""] * len(texts)
    broken = [_is_broken(text, below, width - size) for text, size, below in zip(texts, sizes, texts[1:])]
    exact = sum(size == width for size, is_broken in zip(sizes, broken) if is_broken)
    is_terminal = width in _TERMINAL_WIDTHS
    within_words = exact > sum(broken) - exact and (exact > 1 or is_terminal)
    is_likely = width <= _WIDEST_MAIL or sum(broken) > 2  # the longest line of any paragraph looks full
    gaps = []
    for text, size, is_broken, below in zip(texts, sizes, broken, texts[1:]):
        is_cut = size == width and (within_words or (is_terminal and _splits_a_long_name(text, below)))
        if is_cut and below and below[:4] != text[:4] and not _STARTS_A_LINE.match(below):
            gaps.append("\n")
        else:
            gaps.append(" " if is_broken and (is_likely or text.endswith((" ", ","))) else "")
    return gaps


def _splits_a_long_name(text: str, below: str) -> bool:
    return len(text.rpartition(" ")[2]) > 50 and bool(re.match(r"(?!FAILED|PASSED)[\w:]", below))


def _is_broken(text: str, below: str, room: int) -> bool:
    """Tell whether `below` continues a line that had `room` columns to spare."""
    words, text, ends_with_a_blank = below.lstrip(), text.rstrip(), text.endswith(" ")
    if words.startswith("(__main__."):
        return True
    if text.endswith(_DANGLING) and text.count(" ") < 2 and re.match(r"\S*(?:\.py::|test_)", below):
        return True
    if not (words and text) or len(words.partition(" ")[0]) < room or words[:4] == text.lstrip()[:4]:
        return False
    # rich, with which EasyBuild prints, leaves the blank at which it breaks a line.
    if text.endswith(",") or (ends_with_a_blank and not (below[0].isspace() or _STARTS_A_LINE.match(below))):
        return True
    is_indented = below[0] == "\t" or len(below) - len(words) > len(text) - len(text.lstrip()) + 1
    return not (is_indented or _STARTS_A_LINE.match(below) or _FRAME.match(text) or _is_complete(text, below))


def _is_complete(text: str, below: str) -> bool:
    if re.match(r"\s*(?:Received|signal:|\.\.\. |\(at |\(took |failed:|for \d)", below):
        return False
    if text.endswith((")", "!", ".", "=", "--", "__", "%]", "output:")):
        return True
    return all(re.fullmatch(rf"\s*{SUITE}\s*", line) for line in (text, below))
