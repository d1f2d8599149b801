"""Replaces words within the strings of an easyconfig, however its code puts those strings together."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from ecgen.easyconfig.entries import BOTH_LISTS, PATCH_ENDINGS
from ecgen.easyconfig.evaluate import written_by
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.text import STRING_OR_COMMENT

_LEFT_ALONE = ("name", "version", "toolchain", "homepage", "description", *BOTH_LISTS)
_WORD = r"[A-Za-z0-9_.+/-]{1,200}"  # nothing that ends a string, or that formatting acts on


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
