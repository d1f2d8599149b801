"""Whether the `[when]` of an entry holds: true, false, or not known (None)."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cache
from operator import eq, ge, gt, le, lt, ne
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from ecgen.kb.schema import VERSION_KEY, When, as_list
from ecgen.target import ARCHITECTURES, NO_CUDA, Host, Target, Toolchain, find_arch

_OPERATORS = {"": eq, "==": eq, "!=": ne, ">=": ge, "<=": le, ">": gt, "<": lt}
_TOOLCHAIN_RANGE = re.compile(r"([A-Za-z]+(?:-[A-Za-z]+)*)?[-/ ]?(.*)")  # foss>=2022a,<2024a
_TOOLCHAIN_BOUND = re.compile(r"([=!<>]=|[<>]|)\s*([0-9]+(?:[ab]|(?:\.[0-9]+)*))")  # >=2022a
_Test = Callable[[Any], "bool | None"]


def holds(when: When, target: Target, host: Host) -> bool | None:
    if (when.gpu or when.gpu_count) and not target.has_cuda:
        return False
    gpu_count = None if host.gpu_count is None else str(host.gpu_count)
    facts = target._asdict() | {VERSION_KEY: target.version, "arch": host.arch}
    facts |= {"cpu_target": host.cpu_target, "gpu": host.gpus, "gpu_count": gpu_count}
    verdicts = [key_holds(key, choices, facts[key]) for key, choices in when.conditions.items()]
    if False in verdicts:
        return False
    return None if None in verdicts else True


def key_holds(key: str, choices: Iterable[str], fact: object) -> bool | None:
    """Whether the fact meets any of the choices that a condition has for one key."""
    tests = [compile_test(key, choice) for choice in choices]
    if not tests:
        return True
    if fact is None:
        return None
    verdicts = [test(fact) for test in tests]
    if True in verdicts:
        return True
    return None if None in verdicts else False


def architectures(when: When) -> list[str]:
    """Return the keys of `excluded_tests` that the entry belongs under."""
    return [find_arch(arch) or arch for arch in as_list(when.arch)] or [""]


def version_holds(when: When, version: str | None) -> bool | None:
    return key_holds(VERSION_KEY, as_list(when.version), version)


@cache
def compile_test(key: str, choice: str) -> _Test:
    """Return the test of a fact against one choice, or raise ValueError in a user's words if that is invalid."""
    if key == "toolchain":
        return _compile_toolchain_test(choice)
    if key == "arch":
        if (arch := find_arch(choice)) is None:
            raise ValueError(f"{choice!r} is none of {', '.join(ARCHITECTURES)}")
        return lambda host_arch: bool(host_arch == arch)
    if key == "cpu_target":
        return lambda cpu_target: bool(cpu_target == choice)
    if key == "gpu":
        model = re.compile(rf"(?<![a-z0-9]){re.escape(choice)}(?![0-9])", re.I)
        return lambda gpus: any(map(model.search, gpus))
    if key == "cuda" and choice in (NO_CUDA, "any"):
        return lambda cuda: bool((cuda == NO_CUDA) == (choice == NO_CUDA))
    return _compile_version_test(choice)


def _compile_version_test(choice: str) -> _Test:
    try:
        versions = SpecifierSet(f"=={choice}.*" if re.fullmatch(r"[0-9.]+", choice) else choice, prereleases=True)
    except InvalidSpecifier:
        versions = SpecifierSet()
    if not len(versions):
        raise ValueError(f"{choice!r} is not a range such as '>=2.1,<2.3' or '==2.0.*'")

    def test(version: str) -> bool | None:
        try:
            return version != NO_CUDA and Version(version) in versions
        except InvalidVersion:
            return None

    return test


def _compile_toolchain_test(choice: str) -> _Test:
    """Compile `foss`, `foss/2023a`, `foss>=2022a,<2024a`, or a version or range without a name."""
    error = ValueError(f"{choice!r} is not a toolchain range such as 'foss/2023a' or 'foss>=2022a,<2024a'")
    match = _TOOLCHAIN_RANGE.fullmatch(choice.strip())
    if not match or not any(match.groups()):
        raise error
    name, clauses = match.groups()
    bounds = []
    for clause in clauses.split(",") if clauses else ():
        bound = _TOOLCHAIN_BOUND.fullmatch(clause.strip())
        if not bound:
            raise error
        bounds.append((_OPERATORS[bound[1]], Toolchain("", bound[2]).generation))

    def test(toolchain: Toolchain) -> bool:
        return name in (None, toolchain.name) and all(compare(toolchain.generation, limit) for compare, limit in bounds)

    return test
