"""Tells from its name and description that a sibling's patch is for another version of a dependency."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.kb.schema import Observation
from ecgen.patches.prose import prose_of
from ecgen.target import Target
from ecgen.text import plain_name
from ecgen.workspace.environment import Environment
from ecgen.workspace.revision import Revision

_MAX_TEXT = 5000  # of a description
_SHORT_NAMES = {"python": "python|py", "cuda": "cuda|cu", "gcc": r"gcc|gcccore|g\+\+"}
_NUMBER = r"v?(?P<number>[0-9]{1,9}(?:(?P<dot>[-_.])[0-9]{1,9}(?![a-wyz])(?:(?P=dot)[0-9]{1,9}(?![a-wyz])){0,3})?)"
_GAP = r"[-_\s(),/:'\"`]{0,3}"
_FILLER = r"(?:versions?|releases?|ver|solver|is|was|of|in|from|since|before|after|until|up|to|prior|older|newer|than)"
# `z3-4.13`, `Z3 version >= 4.13`, `Z3 4.13 and newer`; `version 4.13 of Z3`
_AFTER_NAME = rf"(?P<before>(?:{_GAP}(?:{_FILLER}|[<>=~]=?)){{0,4}}){_GAP}{_NUMBER}(?P<after>\+| (?:and|or) \w+)?"
_BEFORE_NAME = rf"(?<![\w.]){_NUMBER}(?P<before>)(?P<after>)(?:[-_ ](?:version|release))?[-_ ]of[-_ ](?:the )?"
_VAGUE = r"\b(?:new|newer|old|older|recent|latest|this|that|updated)[-_ ](?:(?:versions?|releases?)[-_ ](?:of[-_ ])?)?"

Version = tuple[int, ...]


class Mention(NamedTuple):
    """A version of a dependency, as a text names it."""

    number: Version  # empty for words such as "the new Z3"
    above: bool = False  # what is said of it holds for later versions too
    below: bool = False

    def side_of(self, version: Version) -> object:
        """Two versions on the same side of what the text says are alike to the patch."""
        if not self.number:
            return version
        start = (*version, 0, 0, 0, 0)[: len(self.number)]
        if len(self.number) == 1 and self.number[0] > 10 * version[0] > 0:  # py311, cu121
            start = (int("".join(map(str, version))[: len(str(self.number[0]))]),)
        side = (start > self.number) - (start < self.number)
        return side or self.above - self.below


def find_other_version(name: str, holders: Sequence[Observation], revision: Revision) -> str | None:
    """What speaks against the patch, if it names a version and none of its holders is on the target's side of that."""
    subject = revision.software.subject_of(name).removesuffix(".patch")
    text = f"{subject}\n{prose_of(revision.siblings.patch(name))[:_MAX_TEXT]}".lower()
    if not re.search(f"[0-9]|{_VAGUE}", text):
        return None
    own = _versions_in(revision.easyconfig.target, revision.easyconfig, revision)
    theirs = [_versions_in(holder.target, _read_holder(holder, revision), revision) for holder in holders]
    for dependency in sorted(set(own).union(*theirs)):
        held = [_parse(versions[dependency]) for versions in theirs if dependency in versions]
        for mention in _find_mentions(dependency, text):
            if dependency not in own:
                return f"It is for a version of {dependency}, which this does not use"
            sides = {mention.side_of(version) for version in held or [mention.number] if version}
            if sides and mention.side_of(_parse(own[dependency])) not in sides:
                return f"It is for another version of {dependency} than {own[dependency]}"
    return None


def _find_mentions(dependency: str, text: str) -> Iterator[Mention]:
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
            yield Mention(_parse(match["number"]), above and not below, below)
    if re.search(rf"{_VAGUE}{name}(?![a-z])(?!{_AFTER_NAME})", text):
        yield Mention(())


def _parse(version: str) -> Version:
    return tuple(map(int, re.findall("[0-9]{1,9}", version)))


def _read_holder(holder: Observation, revision: Revision) -> Easyconfig | None:
    """EasyBuild keeps an easyconfig where it keeps its patches."""
    with suppress(EcgenError):
        return next(map(Easyconfig.read, revision.finder.copies(holder.file)), None)
    return None


def _versions_in(target: Target, easyconfig: Easyconfig | None, revision: Revision) -> dict[str, str]:
    """The version of each module that is loaded for a build, and of each Python package in those."""
    versions = {"gcc": target.gcc, "python": target.python, "cuda": target.cuda}
    if easyconfig:
        with suppress(EcgenError):
            environment = Environment(easyconfig, revision.workspace.generation(easyconfig, easyconfig.path.parent))
            packages = {name: providers[0].version for name, providers in environment.packages.items()}
            versions = {**packages, **{plain_name(module.name): module.version for module in environment.modules}} | {
                name: version for name, version in versions.items() if version
            }
    return {name: version for name, version in versions.items() if version and _parse(version)}
