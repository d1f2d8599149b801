"""Questions a patch that was written for one version of a dependency, once that version changes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ecgen.easyconfig.model import Easyconfig
from ecgen.patches.patch import Patch
from ecgen.workspace.environment import PARAMETERS
from ecgen.workspace.revision import Revision


def questioned_patches(revision: Revision, old: Easyconfig) -> Iterator[str]:
    """It still applies, so nothing else would tell."""
    new = revision.easyconfig
    before, after = _versions(old), _versions(new)
    changed = {name: was for name, was in before.items() if after.get(name, was) != was}
    if not changed:
        return
    carried = {it.new_name or it.name for it in revision.carried.patches} if revision.carried else set()
    for section in (new, *new.parts):
        for spec in (spec for spec in section.patches if spec.name in carried and not spec.is_copied):
            description = Patch.parse(revision.finder.read(spec) or b"").description[:2000]
            for name, was in changed.items():
                served = name != section.name and _served(name, was, after[name], spec.name, description)
                if served and not _is_released_with(revision, spec.name):
                    yield f"{spec.name} is for {name} {served}, and this has {after[name]}; is it still right?"


def _versions(easyconfig: Easyconfig) -> dict[str, str]:
    entries = (entry for parameter in PARAMETERS for entry in easyconfig.dependencies(parameter))
    versions = {entry.name: easyconfig.resolve(entry.version) for entry in entries if entry.version}
    return versions | ({"GCC": easyconfig.toolchain.gcc} if easyconfig.toolchain.gcc else {})


def _is_released_with(revision: Revision, patch: str) -> bool:
    released = revision.siblings.upstream
    return released is not None and patch in released.patches


def _served(name: str, was: str, now: str, file: str, description: str) -> str | None:
    """The version that the patch names, if that fitted the old dependency and does not fit the new.

    "3.12+" or "since 3.12" is for the later ones too.
    """
    mention = rf"(?<![a-z0-9]){re.escape(name)}[-_ /]?v?([0-9]+(?:\.[0-9]+)*)"
    named = re.findall(mention, f"{file} {description}", re.I)
    onwards = re.findall(rf"{mention}(?:\+| (?:and|or) (?:up|above|later|newer|higher))", description, re.I)
    onwards += re.findall(rf"(?:since|as of|starting (?:with|from)) {mention}", description, re.I)
    return next((it for it in named if it not in onwards and _fits(it, was) and not _fits(it, now)), None)


def _fits(named: str, version: str) -> bool:
    return f"{version}.".startswith(f"{named}.")
