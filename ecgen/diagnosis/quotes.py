"""Finds patches by the error that their description quotes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from errno import errorcode
from functools import lru_cache
from pathlib import Path

from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.errors import EcgenError
from ecgen.files import read_bytes
from ecgen.logs.errors import is_telling, subjects
from ecgen.patches.diff import decode

Words = tuple[str, ...]

_KEY = 3  # words by which a quote is indexed, and the fewest that tell anything
_ENOUGH = 12  # words; a quote is often cut, or wrapped with a remark in between
_DIFF_BEGINS = re.compile(rb"(?m)^(?:diff |--- \S|Index: )")
_ANNOUNCED = re.compile(r"(?:[Ee]rror|Exception|Exceeded|Failed|undefined reference to)\b:?\s")
_TYPE = re.compile(r"^.{0,400}?(?:[Ee]rror|Exception): ")
_VARYING = re.compile(r"(?<!\S)[^\s/]*/\S*|\b0x[0-9a-f]+|\b\d[\w.+-]*")
_SYSTEM_TEXT = re.compile(
    "|".join([*map(str.lower, map(os.strerror, errorcode)), "errno", "no such file", "cannot open shared object file"])
)


def _words(text: str) -> Words:
    """Less the paths and numbers, which differ from build to build."""
    return tuple(re.findall(r"[a-z_][a-z0-9_]+", _VARYING.sub(" ", text[:2000]).lower()))


def _message(error: str) -> Words:
    """What an error says after its place and type."""
    return _words(_TYPE.sub("", error, count=1))[:_ENOUGH]


def _is_particular(message: Words) -> bool:
    """The system's own texts are the same whatever has gone wrong."""
    return len(_SYSTEM_TEXT.sub("", " ".join(message)).split()) >= _KEY


def _contains(text: Words, part: Words) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(text)} "


class Quotes:
    """The descriptions of one software's patches in some folders. They are read as needed, and never stored."""

    def __init__(self, folders: Sequence[Path], software: str) -> None:
        self._descriptions: dict[str, Words] = {}
        self._texts: dict[str, str] = {}
        self._by_words: dict[Words, list[str]] = {}
        self._by_quote: dict[Words, list[tuple[Words, str]]] = {}
        self._having = lru_cache(maxsize=1024)(self._look_up)  # many errors differ only in numbers
        for name, description in _descriptions(folders, software):
            if name not in self._descriptions:
                self._index(name, description)

    def _index(self, name: str, description: str) -> None:
        lines = description.splitlines()
        self._texts[name] = description
        words = self._descriptions[name] = tuple(word for line in lines for word in _words(line))
        for key in set(zip(*(words[at:] for at in range(_KEY)))):
            self._by_words.setdefault(key, []).append(name)
        for line in lines:
            error = line.lstrip("> \t")
            if _ANNOUNCED.search(error) and len(quote := _message(error)) > _KEY + 1 and is_telling(error):
                self._by_quote.setdefault(quote[:_KEY], []).append((quote, name))

    def patches_quoting(self, error: str) -> list[str]:
        """Those whose description has the error, or has a whole error that this one wraps."""
        words = _words(error)
        if self._by_words.keys().isdisjoint(zip(*(words[at:] for at in range(_KEY)))):
            return []
        message = _message(error)
        found = self._having(message, words)
        about = subjects(error)
        if not (about or _is_particular(message)):
            about = [error.strip()]
        # The same words about another library or header are another error.
        return [name for name in found if all(it in self._texts[name] for it in about)]

    def _look_up(self, message: Words, words: Words) -> list[str]:
        candidates = self._by_words.get(message[:_KEY], ())
        found = [name for name in candidates if _contains(self._descriptions[name], message)]
        for at in range(len(words)):
            quotes = self._by_quote.get(words[at : at + _KEY], ())
            found += [name for quote, name in quotes if words[at : at + len(quote)] == quote]
        return list(dict.fromkeys(found))


def _descriptions(folders: Sequence[Path], software: str) -> Iterator[tuple[str, str]]:
    for folder in dict.fromkeys(folders):
        for path in sorted(folder.glob("*.patch")):
            if not path.name.lower().startswith(f"{software.lower()}-"):
                continue
            try:
                content = read_bytes(path, MAX_PATCH_BYTES)
            except EcgenError:
                continue  # a patch that cannot be read could not be offered either
            yield path.name, decode(_DIFF_BEGINS.split(content, 1)[0][:20_000])
