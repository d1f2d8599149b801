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


def for_patches(revision: Revision, spellings: Sequence[str]) -> Iterator[Request]:
    for name in dict.fromkeys(_listed_patch_name(revision, spelling) for spelling in spellings):
        easyconfig = revision.easyconfig
        owners = [part.name for part in easyconfig.parts if part.has_patches and name in _patch_names(part)]
        hint = f"; pass --extension {owners[0]}" if owners else did_you_mean(name, revision.patch_names)
        if name not in revision.patch_names and name in (spec.name for spec in easyconfig.all_patches):
            raise easyconfig.refusal(f"lists {name}, but not in `patches`. Make this change by hand", "patches")
        yield Request(KnownPatch(name), name, hint)


def _listed_patch_name(revision: Revision, spelling: str) -> str:
    """The entry that a name, or the path of a file, stands for. Two entries may differ only in their folders."""
    path, name = os.path.normpath(spelling), os.path.basename(spelling)
    namesakes = [entry for entry in dict.fromkeys(revision.patch_names) if os.path.basename(entry) == name]
    if endings := [entry for entry in namesakes if f"/{path}".endswith(f"/{os.path.normpath(entry)}")]:
        return max(endings, key=len)
    if not namesakes or path != name:
        return spelling if namesakes else name
    if len(namesakes) > 1:
        raise revision.easyconfig.refusal(f"{name} is ambiguous: name one of {listing(namesakes)}", "patches")
    return namesakes[0]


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


def for_dependencies(revision: Revision, spellings: Sequence[str], build: bool) -> Iterator[Request]:
    easyconfig = revision.easyconfig
    own, other = (FOR_BUILDING, FOR_RUNNING) if build else (FOR_RUNNING, FOR_BUILDING)
    for spelling in spellings:
        name, _, version = spelling.strip().partition("/")
        entries = [entry for entry in easyconfig.dependencies(own) if entry.name == name]
        versions = list(dict.fromkeys(entry.version for entry in entries))
        # A version may go on as in the name of a module.
        meant = [old for old in versions if not version or f"{version}-".startswith(easyconfig.resolve(f"{old}-"))]
        modules = listing(f"{name}/{old}" for old in versions)
        if len(meant) > 1:
            raise easyconfig.refusal(f"{spelling} is ambiguous: {own} has {modules}", own)
        if meant:
            yield Request(SetDependency(name, meant[0], build), name, "")
            continue
        hint = did_you_mean(name, [entry.name for entry in easyconfig.dependencies(own)])
        if entries:
            hint = f", only {modules}"
        elif listed(revision, name, other):
            hint = "; pass --dependency" if build else "; pass --build-dependency"
        yield Request(SetDependency(name, version or None, build), spelling if entries else name, hint)


def for_parameters(revision: Revision, names: Sequence[str]) -> Iterator[Request]:
    for name in names:
        if not name.isidentifier() or keyword.iskeyword(name) or is_helper(name):
            raise EcgenError(f"{name!r} is not the name of a parameter")
        yield Request(SetParameter(name, None), name, did_you_mean(name, revision.easyconfig.values))
