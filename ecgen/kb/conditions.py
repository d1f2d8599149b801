"""Whether the `[when]` of an entry holds: true, false, or not known (None)."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from ecgen.kb.schema import VERSION_KEY, When, as_list
from ecgen.target import ARCHITECTURES, NO_CUDA, Host, Target, Toolchain, find_arch

_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_Test = Callable[[Any], "bool | None"]


def holds(when: When, target: Target, host: Host) -> bool | None:
    if (when.gpu or when.gpu_count) and not target.has_cuda:
        return False
    facts = target._asdict() | {VERSION_KEY: target.version, "arch": host.arch}
    facts |= {"cpu_target": host.cpu_target, "gpu": host.gpus, "gpu_count": _gpu_count(host)}
    verdicts = [key_holds(key, choices, facts[key]) for key, choices in when.conditions.items()]
    if False in verdicts:
        return False
    return None if None in verdicts else True


def _gpu_count(host: Host) -> str | None:
    return None if host.gpu_count is None else str(host.gpu_count)


def key_holds(key: str, choices: Iterable[str], fact: object) -> bool | None:
    tests = [compile_test(key, choice) for choice in choices]
    if tests and fact is None:
        return None
    verdicts = [test(fact) for test in tests]
    if not tests or True in verdicts:
        return True
    return None if None in verdicts else False


def architectures(when: When) -> list[str]:
    """The keys of `excluded_tests` that the entry belongs under."""
    return [find_arch(arch) or arch for arch in as_list(when.arch)] or [""]


def version_holds(when: When, version: str | None) -> bool | None:
    return key_holds(VERSION_KEY, as_list(when.version), version)


@cache
def compile_test(key: str, choice: str) -> _Test:
    """Raises ValueError, in a user's words, if the key cannot have that value."""
    if key == "toolchain":
        return _toolchain_test(choice)
    if key == "arch":
        if (arch := find_arch(choice)) is None:
            raise ValueError(f"{choice!r} is none of {', '.join(ARCHITECTURES)}")
        return lambda found: bool(found == arch)
    if key == "cpu_target":
        return lambda found: bool(found == choice)
    if key == "gpu":
        model = re.compile(rf"(?<![a-z0-9]){re.escape(choice)}(?![0-9])", re.I)
        return lambda gpus: any(map(model.search, gpus))
    if key == "cuda" and choice in (NO_CUDA, "any"):
        return lambda found: bool((found == NO_CUDA) == (choice == NO_CUDA))
    return _version_test(choice)


def _version_test(choice: str) -> _Test:
    try:
        versions = SpecifierSet(f"=={choice}.*" if re.fullmatch(r"[0-9.]+", choice) else choice, prereleases=True)
    except InvalidSpecifier:
        versions = SpecifierSet()
    if not len(versions):
        raise ValueError(f"{choice!r} is not a range such as '>=2.1,<2.3' or '==2.0.*'")

    @cache
    def test(found: str) -> bool | None:
        try:
            return found != NO_CUDA and Version(found) in versions
        except InvalidVersion:
            return None

    return test


def _toolchain_test(choice: str) -> _Test:
    """`foss`, `foss/2023a`, `foss>=2022a,<2024a`, or a version or range without a name."""
    found = re.fullmatch(r"([A-Za-z]+(?:-[A-Za-z]+)*)?[-/ ]?(.*)", choice.strip())
    clauses = [
        re.fullmatch(r"\s*([=!<>]=|[<>]|)\s*([0-9]+(?:[ab]|(?:\.[0-9]+)*))\s*", clause)
        for clause in (found[2].split(",") if found and found[2] else ())
    ]
    if not found or not all(clauses) or not any(found.groups()):
        raise ValueError(f"{choice!r} is not a toolchain range such as 'foss/2023a' or 'foss>=2022a,<2024a'")
    name = found[1]
    bounds = [(_OPERATORS[clause[1] or "=="], Toolchain("", clause[2]).generation) for clause in clauses if clause]
    return lambda toolchain: (
        name in (None, toolchain.name) and all(compare(toolchain.generation, bound) for compare, bound in bounds)
    )
