"""Reads patches, as leniently as GNU patch does, and writes them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, product
from typing import NamedTuple

from ecgen.files import sha256
from ecgen.redaction import redact
from ecgen.resources import render

# @@ -10,7 +10,8 @@ class TestNN(TestCase):
_HUNK = re.compile(r"@@ -([0-9]{1,9})(?:,([0-9]{1,9}))? \+[0-9]{1,9}(?:,([0-9]{1,9}))? @@ ?(.*)")
_PREAMBLE = ("diff ", "index ", "Index: ", "=" * 20, "new file mode", "deleted file mode", "old mode", "new mode")
_RELEASE_FOLDER = re.compile(r"-v?[0-9]+\.[0-9]")  # pytorch-v2.6.0
# +++ b/test/test_nn.py
_HEADER = re.compile(r"(?m)^[ \tX]*(?:- )*(\+\+\+ |--- |\*\*\* |Index:|diff --git )[ \t]*(.*)")
_WORD = re.compile(r'"(?:[^"\\]|\\.)*"|[^ \t\r\f\v]+')
# rename from test/test_old.py
_GIT_EXTRA = re.compile(r"(?m)^(?:(?:rename|copy) from |new mode |new file mode (?!100644)|GIT binary patch)")
# The start of a change in any format of diff: 12,14c12
_OTHER_CHANGE = re.compile(
    r"(?m)^[ \tX]*(?:@@ -[0-9]|\*{15}\r?\n[ \tX]*\*\*\* [0-9]|[0-9,]+[acd][0-9,]+\r?$)|^(?:new|deleted) file mode"
)
_DIFF_COMMAND = r"(?:(?:diff -|Index: |={20}).*\n){0,3}"
_GIT_HEADER = r"(?:(?:old|new|new file|deleted file) mode|(?:dis)?similarity index|(?:rename|copy) (?:from|to)|index) "
# What diff and git write, beside unified hunks.
_NO_PROSE = (
    rf"diff --git .*\n(?:{_GIT_HEADER}.*\n)*(?:GIT binary patch\n(?:(?:literal|delta) [0-9]+\n(?:.+\n)+\n?)+)?",
    rf"{_DIFF_COMMAND}\*\*\* .*\n--- .*\n\*{{15}}.*\n(?:(?:\*{{15}}|\*\*\* [0-9]+[, ]|--- [0-9]|[-+! ][ \t]|\\ ).*\n)*",
    rf"{_DIFF_COMMAND}[0-9,]+[acd][0-9,]+\r?\n(?:[<>\\].*\n|---\r?\n)+",
    r"(?:Only in \S+: \S+|Binary files \S+ and \S+ differ|Common subdirectories: .*)\r?\n",
    r"---\r?\n(?: \S.*\n)*(?=\s*\Z)",  # a diffstat
    r"-- ?\r?\n[0-9]+\.[0-9].*\n",  # the version of git
)
_ANY_NO_PROSE = re.compile("|".join(f"^{pattern}" for pattern in _NO_PROSE), re.MULTILINE)
NO_FILE = "/dev/null"


class Block(NamedTuple):
    """One run of changed lines, with what the hunk shows of the old file around it."""

    offset: int  # of its first line, in the old side of the hunk
    before: list[str]
    removed: list[str]
    added: list[str]
    after: list[str]


class Hunk(NamedTuple):
    """One @@ section."""

    start: int  # the index of its first old line in the old file
    heading: str  # what diff wrote after the @@
    lines: list[str]  # each begins with " ", "-" or "+"
    is_whole: bool = True  # it has as many lines as its header says

    @property
    def old(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "+"]

    @property
    def new(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "-"]

    @property
    def blocks(self) -> list[Block]:
        old, offset, blocks = self.old, 0, []
        for is_context, group in groupby(self.lines, key=lambda line: line[0] == " "):
            lines = list(group)
            taken = [line[1:] for line in lines if line[0] != "+"]
            if not is_context:
                added, end = [line[1:] for line in lines if line[0] == "+"], offset + len(taken)
                blocks.append(Block(offset, old[max(0, offset - 200) : offset], taken, added, old[end : end + 200]))
            offset += len(taken)
        return blocks


class FileDiff(NamedTuple):
    """The hunks for one file."""

    old_path: str
    new_path: str
    hunks: list[Hunk]
    text: str  # as it stands in the patch

    @property
    def path(self) -> str:
        return self.old_path if self.new_path == NO_FILE else self.new_path

    @property
    def creates(self) -> bool:
        return self.old_path == NO_FILE or (len(self.hunks) == 1 and not (self.hunks[0].start or self.hunks[0].old))

    @property
    def header_ending(self) -> str:
        """The line ending by which GNU patch tells whether to strip the carriage returns of the hunks."""
        return "\r\n" if self.text.partition("\n")[0].endswith("\r") else "\n"

    @property
    def body(self) -> str:
        """The text of its hunks."""
        return self.text[self.text.find("\n@@ -") + 1 :] if self.hunks else ""

    @property
    def likely_path(self) -> str:
        """Its path in the source, as far as the patch alone tells."""
        return strip(self.path, 1) if likely_level(self.path, self.old_path) else self.path


class Patch(NamedTuple):
    """A patch file."""

    description: str
    files: list[FileDiff]  # its unified diffs
    content: bytes

    @classmethod
    def parse(cls, content: bytes) -> Patch:
        lines = decode(content).split("\n")
        files: list[FileDiff] = []
        description_end, index, floor = len(lines), 0, 0
        while index + 1 < len(lines):
            if not (lines[index].startswith("--- ") and lines[index + 1].startswith("+++ ")):
                index += 1
                continue
            first = index
            while first > floor and lines[first - 1].startswith(_PREAMBLE):
                first -= 1
            description_end = min(description_end, first)
            old_path, new_path = ((header_names(line) or [NO_FILE])[-1] for line in lines[index : index + 2])
            hunks, index = _read_hunks(lines, index + 2)
            files.append(FileDiff(old_path, new_path, hunks, "\n".join(lines[first:index]) + "\n"))
            floor = index
        return cls("\n".join(lines[:description_end]), files, content)

    @property
    def is_plain(self) -> bool:
        """Whether its hunks, as they were read, are all that it does."""
        rest = decode(self.content)
        for diff in self.files:
            rest = rest.replace(diff.text.removesuffix("\n"), "", 1)
            if not diff.hunks or _GIT_EXTRA.search(diff.text) or not all(hunk.is_whole for hunk in diff.hunks):
                return False
        return bool(self.files) and not _OTHER_CHANGE.search(rest) and not _GIT_EXTRA.search(rest)

    def builds_on(self, other: Patch) -> bool:
        """Whether it expects lines that the other patch adds."""
        return any(
            _lines_with_words(mine.old) & _lines_with_words(theirs.new) - _lines_with_words(theirs.old)
            for mine, theirs in self._hunk_pairs(other)
        )

    def competes_with(self, other: Patch) -> bool:
        """Whether both change the same spot of the same old text, so that the second may not apply."""
        return any(
            (one.removed, one.before[-2:], one.after[:2]) == (two.removed, two.before[-2:], two.after[:2])
            for mine, theirs in self._hunk_pairs(other)
            for one in mine.blocks
            for two in theirs.blocks
        )

    def _hunk_pairs(self, other: Patch) -> Iterator[tuple[Hunk, Hunk]]:
        for mine, theirs in product(self.files, other.files):
            if mine.likely_path == theirs.likely_path:
                yield from product(mine.hunks, theirs.hunks)


def decode(content: bytes) -> str:
    return content.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def strip(name: str, level: int) -> str:
    """Take leading folders off a name, as `patch -p` does."""
    return "/".join(re.split("/+", name)[level:])


def likely_level(name: str, old_name: str) -> int:
    """Return 1 if the two names of a diff seem to begin with a folder that is not in the source, else 0."""
    first, old_first = name.partition("/")[0], old_name.partition("/")[0]
    is_prefix = first in ("a", "b", ".") or old_first not in (first, "") or _RELEASE_FOLDER.search(first)
    return 1 if is_prefix and "/" in name else 0


def header_names(text: str) -> list[str]:
    """List whatever GNU patch might take for a file name, in any format of diff. A line's likeliest is last."""
    names = []
    for kind, rest in _HEADER.findall(text):
        if kind.startswith("diff"):
            names += _WORD.findall(rest)
        else:
            names += _WORD.findall(rest)[:1]
            if not rest.startswith('"') and ("\t" in rest or kind == "Index:"):
                names.append(rest.partition("\t")[0].strip())  # it may have blanks
    return [_unquote_name(name) for name in names if name != NO_FILE]


def prose_of(patch: Patch) -> str:
    """Return the description and author, then whatever else is said between the diffs."""
    first, *later = _text_around_diffs(patch)
    later = [re.sub(r"\A(?:[ \t].*\n)+", "", gap) for gap in later]  # more context than the @@ line counts
    paragraphs = (_ANY_NO_PROSE.sub("", f"{gap}\n").rstrip().lstrip("\r\n") for gap in (first, *later))
    return "\n\n".join(filter(None, paragraphs))


def ignored_change(patch: Patch) -> str | None:
    """Find a + or - line just past the end of a hunk, as an edit by hand leaves it. GNU patch takes it for prose."""
    _, *later = _text_around_diffs(patch)
    for gap in later:
        if match := re.match(r"(?:[ \t].*\n)*([-+](?![-+]).*)", gap):
            return match[1]
    return None


def fingerprint(patch: Patch) -> str:
    """Hash the edits of a patch, whatever its description and line numbers."""
    edits = []
    for diff in patch.files:
        for block in (block for hunk in diff.hunks for block in hunk.blocks):
            # The same decorator on another test is another fix.
            anchor = "" if block.removed else next((line for line in block.after if line.strip()[:1] not in "@"), "")
            edits.append(repr((diff.likely_path, block.removed, block.added, anchor.strip())))
    return sha256(encode("\n".join(sorted(edits))))[:16] if edits else ""


def with_diff(patch: Patch, diff: str, note: str = "") -> bytes:
    """Write a patch with the prose of this one, and another diff."""
    return encode("\n\n".join(filter(None, [prose_of(patch), note, diff])))


def unified_diff(path: str, before: bytes, after: bytes | None) -> str:
    """Write the diff of one file as `git diff` would. `after` is None for a file that is deleted."""
    if before == after:
        return ""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", decode(content or b"")) for content in (before, after))
    lines = [f"diff --git a/{path} b/{path}\n"]
    for line in difflib.unified_diff(
        old, new, f"a/{path}" if before else NO_FILE, NO_FILE if after is None else f"b/{path}"
    ):
        if header := re.match(r"@@ -([0-9]+)", line):
            line = f"{line.rstrip()}{_hunk_heading(old, int(header[1]))}\n"
        lines.append(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n")
    return "".join(lines)


def renamed_diff(diff: FileDiff, path: str, prefixes: tuple[str, str] = ("a/", "b/")) -> str:
    """Write the same hunks under other headers."""
    old = NO_FILE if diff.old_path == NO_FILE else prefixes[0] + path
    new = NO_FILE if diff.new_path == NO_FILE else prefixes[1] + path
    ending = diff.header_ending
    return f"--- {old}{ending}+++ {new}{ending}{diff.body}"


def write_patch(paragraphs: Sequence[str], author: str, diff: str) -> bytes:
    # GNU patch and EasyBuild find the start of a diff even in an indented line.
    harmless = [
        re.sub(r"(?<!\S)(?=---|\+\+\+|\*\*\*|@@|diff\b|Index:|Prereq:|[0-9,]+[acd][0-9,]*(?!\S))", "'", text)
        for text in map(redact, paragraphs)
    ]
    return encode(render("patch.j2", paragraphs=harmless, author=author, diff=diff))


def _read_hunks(lines: list[str], index: int) -> tuple[list[Hunk], int]:
    hunks = []
    while index < len(lines) and (header := _HUNK.match(lines[index])):
        old_left, new_left = (1 if count is None else int(count) for count in header.group(2, 3))
        hunk = Hunk(max(0, int(header[1]) - bool(old_left)), header[4].rstrip("\r"), [])
        index += 1
        while index < len(lines) and (old_left > 0 or new_left > 0 or lines[index].startswith("\\")):
            line = lines[index].removesuffix("\r") or " "  # editors strip the blank from an empty line of context
            if line[0] == "\t":
                line = " " + line
            if line[0] not in " +-\\" or (index + 1 == len(lines) and not lines[index]):
                break
            if line[0] != "\\":
                hunk.lines.append(line)
                old_left -= line[0] != "+"
                new_left -= line[0] != "-"
            index += 1
        # At the end of the patch, GNU patch makes up for blank lines of context that an editor has cut.
        is_cut_short = index + 1 >= len(lines) and 0 < old_left == new_left <= 3
        hunks.append(hunk._replace(is_whole=old_left == new_left == 0 or is_cut_short))
    return hunks, index


def _unquote_name(name: str) -> str:
    if not name.startswith('"'):
        return name
    try:
        return decode(encode(name[1:-1]).decode("unicode_escape").encode("latin-1"))
    except UnicodeError:
        return name


def _lines_with_words(lines: list[str]) -> set[str]:
    return {line.strip() for line in lines if re.search(r"\w", line)}


def _text_around_diffs(patch: Patch) -> Iterator[str]:
    """Yield the text before, between and after the unified diffs."""
    text, position = decode(patch.content), 0
    for diff in patch.files:
        start = text.index(diff.text.removesuffix("\n"), position)
        yield text[position:start]
        position = start + len(diff.text)
    yield text[position:]


def _hunk_heading(lines: list[str], number: int) -> str:
    """Find the definition above a hunk, which difflib does not name. Reviewers and later ports go by it."""
    above = reversed(lines[: max(0, number - 1)])
    return next((" " + line.rstrip()[:80] for line in above if re.match(r"[A-Za-z_]", line)), "")
