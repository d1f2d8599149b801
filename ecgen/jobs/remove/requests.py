"""What each name that `remove` is given means in one easyconfig."""

from __future__ import annotations

import keyword
import os
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from ecgen.easyconfig.dependencies import FOR_BUILDING, FOR_RUNNING
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.order import is_helper
from ecgen.errors import EcgenError
from ecgen.fixes.base import Fix
from ecgen.fixes.dependency import SetDependency, listed
from ecgen.fixes.exclusion import Exclusion
from ecgen.fixes.parameter import SetParameter
from ecgen.fixes.patch import KnownPatch
from ecgen.fixes.variable import Variable
from ecgen.suites import tidy_suite
from ecgen.target import find_arch
from ecgen.text import did_you_mean, listing
from ecgen.workspace.revision import Revision


class Request(NamedTuple):
    """One thing to take out of one easyconfig."""

    fix: Fix
    name: str
    hint: str  # for the case that it is not there


def for_patches(revision: Revision, names: Sequence[str]) -> Iterator[Request]:
    for name in dict.fromkeys(names):
        owners = [part.name for part in revision.easyconfig.parts if part.has_patches and name in _patch_names(part)]
        hint = f"; pass --extension {owners[0]}" if owners else did_you_mean(name, revision.patch_names)
        listed_as = next((each for each in revision.patch_names if os.path.basename(each) == name), name)
        yield Request(KnownPatch(listed_as), listed_as, hint)


def _patch_names(part: Easyconfig) -> list[str]:
    try:
        return [spec.name for spec in part.patches]
    except EcgenError:
        return []  # it is only for a hint


def for_exclusions(revision: Revision, spellings: Sequence[str], archs: Sequence[str]) -> Iterator[Request]:
    for spelling in spellings:
        exclusions = revision.easyconfig.exclusions
        words = {key: " ".join(names).split() for key, names in exclusions.items()}
        known = set(chain(*words.values()))
        suite = spelling.strip()
        if suite not in known:
            suite = revision.software.exclusion_name(tidy_suite(suite), revision.easyconfig.version)
        keys = [key for key in exclusions if suite in words[key]]
        chosen = _keys_meant(keys, archs)
        where = listing(key or "every machine" for key in keys if key not in chosen)
        if chosen and where:
            revision.warnings.append(f"{suite} is still excluded on {where}")
        yield from (Request(Exclusion(suite, key), suite, "") for key in chosen)
        if not chosen:
            hint = f" on {listing(archs)}, only on {where}" if where else did_you_mean(suite, known)
            yield Request(Exclusion(suite, archs[0] if archs else ""), suite, hint)


def _keys_meant(keys: Sequence[str], archs: Sequence[str]) -> list[str]:
    """With no --arch, what `add` would have written, or else wherever the suite is."""
    if archs:
        return [key for key in keys if key and find_arch(key) in archs]
    return [""] if "" in keys else list(keys)


def for_variables(revision: Revision, names: Sequence[str], step: Literal["test", "build"]) -> Iterator[Request]:
    for name in names:
        other_step, option = ("build", "--build-env") if step == "test" else ("test", "--env")
        hint = did_you_mean(name, revision.easyconfig.environment(step))
        if name in revision.easyconfig.environment(other_step):
            hint = f" for the {step} step; pass {option}"
        yield Request(Variable(name, "", step), name, hint)


def for_dependencies(revision: Revision, names: Sequence[str], build: bool) -> Iterator[Request]:
    own, other = (FOR_BUILDING, FOR_RUNNING) if build else (FOR_RUNNING, FOR_BUILDING)
    for name in names:
        hint = did_you_mean(name, [each.name for each in revision.easyconfig.dependencies(own)])
        if not listed(revision, name, own) and listed(revision, name, other):
            hint = "; pass --dependency" if build else "; pass --build-dependency"
        yield Request(SetDependency(name, build=build), name, hint)


def for_parameters(revision: Revision, names: Sequence[str]) -> Iterator[Request]:
    for name in names:
        if not name.isidentifier() or keyword.iskeyword(name) or is_helper(name):
            raise EcgenError(f"{name!r} is not the name of a parameter")
        yield Request(SetParameter(name, None), name, did_you_mean(name, revision.easyconfig.values))
