"""Gives an easyconfig a new text: by edits that the second reader proves, or by changing its lines or words."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ecgen.easyconfig.edits import Edit, is_same_value
from ecgen.easyconfig.entries import BOTH_LISTS, PATCH_ENDINGS
from ecgen.easyconfig.evaluate import written_by
from ecgen.easyconfig.model import Easyconfig, same_part
from ecgen.easyconfig.verify import comments_of, statements_of, verify
from ecgen.errors import EcgenError
from ecgen.text import MAX_COLUMNS, STRING_OR_COMMENT

_LEFT_ALONE = ("name", "version", "toolchain", "homepage", "description", *BOTH_LISTS)
_WORD = r"[A-Za-z0-9_.+/-]{1,200}"  # nothing that ends a string, or that formatting acts on


def rewrite(easyconfig: Easyconfig, edits: Sequence[Edit]) -> Easyconfig:
    """For an extension or component, the result is that part of the new text."""
    from ecgen.easyconfig.cst.editor import edited_text  # libcst is slow to import

    whole = easyconfig.whole_file
    return same_part(easyconfig, verify(whole, edits, edited_text(whole, edits)))


def restore_earlier_layout(
    old: Easyconfig, edits: Sequence[Edit], new: Easyconfig, texts: Iterable[bytes]
) -> Easyconfig:
    """Return the first earlier text that differs from `new` only in the layout of the edited code, or else `new`."""
    edited = {str(edit.address[0]) for edit in edits}
    untouched = _count_statements(old) & _count_statements(new)
    for text in texts:
        try:
            earlier = Easyconfig.parse(new.path, text)
        except EcgenError:
            continue
        comments = comments_of(text)
        has_our_comments = not comments_of(new.text) - comments and not comments - comments_of(old.text)
        is_alike = has_our_comments and not untouched - _count_statements(earlier)
        if is_alike and is_same_value(_comparable_values(earlier, edited), _comparable_values(new, edited)):
            return earlier
    return new


def replace_lines(easyconfig: Easyconfig, new_lines: Mapping[int, bytes | None]) -> Easyconfig:
    """Return the file with other text on the lines of these numbers. None takes a line out."""
    newline = b"\r\n" if b"\r\n" in easyconfig.text else b"\n"
    lines = easyconfig.text.splitlines(keepends=True)
    for number, text in new_lines.items():
        lines[number - 1] = b"" if text is None else text + newline
    return Easyconfig.parse(easyconfig.path, b"".join(lines))


def add_ignore_comments(easyconfig: Easyconfig, ids: Sequence[str]) -> Easyconfig:
    """Return the file with a comment `# ecgen: ignore ID` at its end for each id."""
    if not ids:
        return easyconfig
    lines = [f"# ecgen: ignore {change_id}" for change_id in ids]
    lines = [line + "  # noqa" if len(line) > MAX_COLUMNS else line for line in lines]
    text = easyconfig.text
    newline = "\r\n" if b"\r\n" in text else "\n"
    if not text.endswith(b"\n"):
        text += newline.encode()
    if not text.splitlines()[-1].startswith(b"# ecgen:"):
        lines.insert(0, "")
    return Easyconfig.parse(easyconfig.path, text + "".join(line + newline for line in lines).encode())


def _count_statements(easyconfig: Easyconfig) -> Counter[bytes]:
    return Counter(code for code, _ in statements_of(easyconfig))


def _comparable_values(easyconfig: Easyconfig, edited: set[str]) -> list[tuple[str, Any]]:
    values = {name: value for name, value in easyconfig.values.items() if name not in edited}
    values |= _without_empty({name: value for name, value in easyconfig.values.items() if name in edited})
    return sorted(values.items(), key=lambda item: item[0])


def _without_empty(value: Any) -> Any:
    """Return a value less its empty parameters and options, which mean the same as none."""
    if isinstance(value, dict):
        pairs = ((key, _without_empty(item)) for key, item in value.items())
        return {key: item for key, item in pairs if not isinstance(item, (str, list, dict)) or item}
    if isinstance(value, list):
        return list(map(_without_empty, value))
    if isinstance(value, tuple):
        return tuple(item for item in map(_without_empty, value) if not is_same_value(item, {}))
    return value


def parse_replacements(arguments: Iterable[str]) -> dict[str, str]:
    replacements: dict[str, str] = {}
    for argument in arguments:
        pair = re.fullmatch(rf"\s*({_WORD})\s*=\s*({_WORD})\s*", argument)
        if pair is None:
            raise EcgenError(f"--replace {argument!r} is not OLD=NEW, each of letters, digits and _.+/-")
        if pair[2] == "NEW":
            raise EcgenError(f"--replace {pair[1]}=NEW needs the new commit, tag or date in place of NEW")
        if replacements.setdefault(pair[1], pair[2]) != pair[2]:
            raise EcgenError(f"--replace names {pair[1]} twice")
    return replacements


def has_word(easyconfig: Easyconfig, word: str) -> bool:
    return replace_words(easyconfig, {word: "_"}).text != easyconfig.text


def replace_words(easyconfig: Easyconfig, replacements: Mapping[str, str]) -> Easyconfig:
    """Replace whole words, but not in comments, names of patches, or what names the module or its dependencies."""
    code = easyconfig.text.decode("latin-1")
    words = sorted((word for word in replacements if word in code), key=len, reverse=True)
    if not words:
        return easyconfig
    # A word may follow the escape of a + in a URL, a template, or the v of a tag.
    start = r"(?:(?<![0-9A-Za-z])(?<![0-9]\.)|(?<=%2B)|(?<=\)s)|(?<=[^0-9A-Za-z][vr])(?=[0-9]))"
    pattern = re.compile(rf"{start}(?:{'|'.join(map(re.escape, words))})(?![0-9A-Za-z]|\.[0-9])")

    def replace_in_token(token: re.Match[str]) -> str:
        if token[0].startswith("#") or token[0].rstrip("'\"").endswith(PATCH_ENDINGS):
            return token[0]
        return pattern.sub(lambda word: replacements[word[0]], token[0])

    lines = code.split("\n")
    for statement in easyconfig.tree.body:
        if written_by(statement).isdisjoint(_LEFT_ALONE):
            span = slice(statement.lineno - 1, statement.end_lineno)
            lines[span] = STRING_OR_COMMENT.sub(replace_in_token, "\n".join(lines[span])).split("\n")
    return Easyconfig.parse(easyconfig.path, "\n".join(lines).encode("latin-1"))
