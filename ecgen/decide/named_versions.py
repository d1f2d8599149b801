"""Tells from its name and description that a sibling's patch is for another version of a dependency."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.kb.schema import Observation
from ecgen.patches.diff import Patch, prose_of
from ecgen.target import Target
from ecgen.text import plain_name
from ecgen.workspace.requirements import Environment
from ecgen.workspace.revision import Revision

_ABSENT = ""  # the version of a dependency that a build does without
_MAX_TEXT = 5000  # of a description
_NO_STATEMENT = re.compile(r"(?m)^> .*|(?<!\S)[^\s/]*/[^\s/]*/\S*")  # quoted output, a path or a link
_SHORT_NAMES = {"python": "python|py", "cuda": "cuda|cu", "gcc": r"gcc|gcccore|g\+\+"}
_NUMBER = r"v?(?P<number>[0-9]{1,9}(?:(?P<dot>[-_.])[0-9]{1,9}(?![a-wyz])(?:(?P=dot)[0-9]{1,9}(?![a-wyz])){0,3})?)"
_GAP = r"[-_\s(),/:'\"`]{0,3}"
_FILLER = r"(?:versions?|releases?|ver|solver|is|was|of|in|from|since|before|after|until|up|to|prior|older|newer|than)"
# `z3-4.13`, `Z3 version >= 4.13`, `Z3 4.13 and newer`; `version 4.13 of Z3`
_AFTER_NAME = rf"(?P<before>(?:{_GAP}(?:{_FILLER}|[<>=~]=?)){{0,4}}){_GAP}{_NUMBER}(?P<after>\+| (?:and|or) \w+)?"
_BEFORE_NAME = rf"(?<![\w.]){_NUMBER}(?P<before>)(?P<after>)(?:[-_ ](?:version|release))?[-_ ]of[-_ ](?:the )?"
_VAGUE = r"(?<![a-z])(?:(?:new|newer|old|older|recent|latest)[-_ ]|[a-z]{1,9}[-_ ](?:version|release)s?[-_ ]of[-_ ])"

_Version = tuple[int, ...]


class NamedVersions:
    """Holds the versions that patches name against those of one easyconfig and of its siblings."""

    def __init__(self, revision: Revision) -> None:
        self._revision = revision
        self._versions_of = cache(self._read_holder)

    def find_doubt(self, patch: str, holders: Sequence[Observation]) -> str | None:
        """Return a doubt if the patch names a version that sets its holders apart from the target."""
        return self._find_doubt(patch, self._revision.siblings.patch(patch), map(self._versions_of, holders))

    def find_doubt_against(self, name: str, patch: Patch, holder: Easyconfig) -> str | None:
        """Return the same doubt for a patch and a holder that are at hand."""
        return self._find_doubt(name, patch, map(self._read_versions, [holder]))

    def _find_doubt(self, name: str, patch: Patch, holders: Iterable[dict[str, str]]) -> str | None:
        file_name = self._revision.software.subject_of(name).removesuffix(".patch").lower()
        description = prose_of(patch)[:_MAX_TEXT].lower()
        text = file_name + "\n" + _NO_STATEMENT.sub("", description)
        if not re.search(f"[0-9]|{_VAGUE}", text):
            return None
        theirs = list(holders)
        for dependency in sorted(set(self._own).union(*theirs)):
            own = self._own.get(dependency, _ABSENT)
            in_name = list(_find_mentions(dependency, file_name))
            if any(mention.number and mention.side_of(_parse_version(own)) == 0 for mention in in_name):
                continue  # it is named after this very version
            held = [versions.get(dependency) for versions in theirs]
            for mention in _find_mentions(dependency, text) if own else in_name:
                if mention.sets_apart(own, held):
                    ending = f"than {own}" if own else "and this has none"
                    return f"It is for another version of {dependency} {ending}"
        return None

    @cached_property
    def _own(self) -> dict[str, str]:
        return self._read_versions(self._revision.easyconfig)

    def _read_holder(self, holder: Observation) -> dict[str, str]:
        # EasyBuild keeps an easyconfig where it keeps its patches.
        if path := next(self._revision.finder.copies(holder.file), None):
            with suppress(EcgenError):
                return self._read_versions(Easyconfig.read(path), holder.target)
        return _versions_in(holder.target)

    def _read_versions(self, easyconfig: Easyconfig, target: Target | None = None) -> dict[str, str]:
        """Return the version of each module that is loaded for a build, and of each Python package in those."""
        environment = Environment(easyconfig, self._revision.workspace.generation(easyconfig, easyconfig.path.parent))
        packages = {name: providers[0].version for name, providers in environment.packages.items()}
        modules = {plain_name(module.name): module.version for module in environment.modules}
        return packages | modules | _versions_in(target or easyconfig.target)


class _Mention(NamedTuple):
    """A version of a dependency, as a text names it."""

    number: _Version  # empty for words such as "the new Z3"
    above: bool = False  # what is said of it holds for later versions too
    below: bool = False

    def sets_apart(self, own: str, held: Sequence[str | None]) -> bool:
        """Whether all holders are on one side, and the target on another. An unknown one has the named version."""
        sides = {self.side_of(self.number if version is None else _parse_version(version)) for version in held}
        return len(sides) == 1 and self.side_of(_parse_version(own)) not in sides

    def side_of(self, version: _Version) -> object:
        """Return -1, 0 or 1 for a version below, at or above this. Without a number, each has its own side."""
        if not self.number or not version:
            return version
        start = (*version, 0, 0, 0, 0)[: len(self.number)]
        if len(self.number) == 1 and self.number[0] > 10 * version[0] > 0:  # py311, cu121
            start = (int("".join(map(str, version))[: len(str(self.number[0]))]),)
        side = (start > self.number) - (start < self.number)
        return side or self.above - self.below


def _versions_in(target: Target) -> dict[str, str]:
    known = {name: version for name, version in (("gcc", target.gcc), ("python", target.python)) if version}
    return known | {"cuda": str(target.cuda) if target.has_cuda else _ABSENT}


def _find_mentions(dependency: str, text: str) -> Iterator[_Mention]:
    if dependency.partition("-")[0] not in text and dependency not in _SHORT_NAMES:
        return
    spelling = _SHORT_NAMES.get(dependency) or "[-_. ]?".join(map(re.escape, dependency.split("-")))
    name = rf"(?<![a-z0-9.])(?:{spelling})"
    for pattern in (name + _AFTER_NAME, rf"{_BEFORE_NAME}{name}(?![a-z])"):
        for match in re.finditer(pattern, text):
            words = f"{match['before']} {match['after'] or ''}"
            # "Before 4.13" and "since 4.13" draw the same line, and so do "up to" and "after".
            below = bool(re.search(r"<=|>(?!=)|until|up.to|after|newer.than|(?:and|or) (?:older|earlier|below)", words))
            above = bool(re.search(r"[<>+]|since|from|before|prior|than|newer|later|above|higher|up\b", words))
            yield _Mention(_parse_version(match["number"]), above and not below, below)
    if re.search(rf"{_VAGUE}{name}(?![a-z])(?!{_AFTER_NAME})", text):
        yield _Mention(())


def _parse_version(version: str) -> _Version:
    return tuple(map(int, re.findall("[0-9]{1,9}", version)))
