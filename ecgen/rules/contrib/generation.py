"""One version of each dependency in a toolchain generation, so that any of its modules can be loaded together."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from ecgen.easyconfig.entries import FOR_RUNNING
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.robot import SYSTEM
from ecgen.rules.contrib.dependencies import plan_new_version
from ecgen.rules.contrib.upstream import TESTS, Mention, Module, Upstream
from ecgen.rules.inputs import Fault, error

_OLD_TEST = "test_dep_versions_per_toolchain"  # up to 2023a, where GCCcore counts as a generation of its own
_NEW_TEST = "test_dep_versions_per_toolchain_generation"
_GENERATION_TABLES = {"GCC": "gcc_tc_gen_map", "intel-compilers": "ic_tc_gen_map"}
_WRAPPED = ("Java", "dotNET-Core")  # Java 11 is another name for 11.0.27
_MATLAB = re.compile(r"^MATLAB(-Engine)?-20[0-9][0-9][ab]")  # its version looks like a generation
# The exceptions that upstream has as code, not in a table: the dependency, and how its user's name begins.
_FREE_FOR = {"Meson": "meson-python-", "GPAW-setups": "GPAW", "Boost": "Boost.Python-"}


def check_version(easyconfig: Easyconfig, upstream: Upstream) -> Iterator[Fault]:
    try:
        yield from _find_second_versions(easyconfig, Generation(easyconfig, upstream))
    except (TypeError, ValueError, LookupError, re.error) as problem:
        message = f"versions are not checked: ecgen does not understand the exceptions in {upstream.tests} ({problem})"
        yield Fault(easyconfig.line_of(FOR_RUNNING), message)


def _find_second_versions(easyconfig: Easyconfig, generation: Generation) -> Iterator[Fault]:
    upstream, file = generation.upstream, easyconfig.path.name
    for compiler in generation.list_unmapped_compilers():
        yield error(easyconfig.line_of("toolchain"), f"{TESTS} must say which generation {compiler} belongs to")
    if not generation.has(file):
        return
    for module, loader in upstream.follow(upstream.modules_of(easyconfig)).items():
        if module.path is None or generation.is_excepted(module, file):
            continue
        rivals = generation.find_rivals(module)
        # Between two files of one contribution, the one with the rarer version is at fault.
        ranked = [rival for rival in rivals if generation.rank(rival) >= generation.rank(module)]
        blamed = ranked or [rival for rival, user in rivals.items() if user not in upstream.contribution.files]
        if not blamed or (upstream.tests is None and (not ranked or generation.rank(module)[0])):
            continue
        rival = max(blamed, key=generation.rank)
        through = "" if module == loader else f" (through {loader.name})"
        message = f"{module}{through} is a second version in its generation: {rivals[rival]} loads {rival}"
        line = easyconfig.line_of(FOR_RUNNING, loader.name)
        if upstream.tests is None and upstream.contribution.locator.released(easyconfig.name, file):
            yield Fault(line, f"{message}. Without a checkout, the exceptions in {TESTS} are not known")
        elif module == loader and len(rivals) == 1 and generation.can_replace(module, rival):
            yield error(line, message, plan_new_version(easyconfig, FOR_RUNNING, module, rival.version))
        else:
            yield error(line, message)


class Generation:
    """The easyconfigs that upstream holds to the same versions as one of them."""

    def __init__(self, easyconfig: Easyconfig, upstream: Upstream) -> None:
        self.upstream = upstream
        self._file = easyconfig.path.name
        self._index = upstream.index_of(easyconfig)
        self._patterns = {
            test: [re.compile(f".*-({pattern})") for pattern in upstream.table(f"{test}.patterns", list[str]())]
            for test in (_OLD_TEST, _NEW_TEST)
        }
        self._labels = self._find_labels(self._file)

    def _find_labels(self, file: str) -> set[str]:
        """Return the generations that upstream's patterns see in the name of a file."""
        labels = set(self._match_patterns(_OLD_TEST, file))
        for label in self._match_patterns(_NEW_TEST, file):
            labels.add(self._generations_of(label).get(label.rstrip(".").rpartition("-")[2]) or label)
        return labels

    def _match_patterns(self, test: str, file: str) -> list[str]:
        name = _MATLAB.sub("", file)
        return [match[1] for pattern in self._patterns[test] if (match := pattern.match(name))]

    def _generations_of(self, compiler: str) -> dict[str, str | None]:
        """Return the generation of each version of a compiler, as upstream's tests list them."""
        tables = (name for start, name in _GENERATION_TABLES.items() if compiler.startswith(start))
        return self.upstream.table(next(tables, ""), {})

    def list_unmapped_compilers(self) -> Iterator[str]:
        for label in self._match_patterns(_NEW_TEST, self._file):
            generations = self._generations_of(label)
            if generations and label.rstrip(".").rpartition("-")[2] not in generations:
                yield label.rstrip(".")

    def has(self, file: str) -> bool:
        if self.upstream.tests is None:
            return self._index.toolchain.gcc is not None and self._index.is_member(file)
        return not self._labels.isdisjoint(self._find_labels(file))

    @cached_property
    def _mentions(self) -> dict[str, list[Mention]]:
        """What the members depend on, and what the easyconfigs of their subtoolchains do."""
        return self.upstream.mentions_of((*self._labels, self._index.toolchain), self._is_related)

    def _is_related(self, file: str) -> bool:
        return self._index.is_member(file) or self.has(file)

    def is_excepted(self, module: Module, user: str) -> bool:
        """Whether upstream lets the easyconfig of this name have its own variant of the module."""
        name, version, suffix, _ = module
        table = self.upstream.table
        if re.search("-CUDA-[0-9]|-Python-2", suffix) or (name in ("Python", "Tkinter") and version.startswith("2.")):
            return True
        if name in _FREE_FOR and user.startswith(_FREE_FOR[name]):
            return True
        # Without upstream's list, any dependency may be one that a user's suffix can name.
        if name in table("versionsuffix_deps", [name]):
            named = ".".join(version.split(".")[: 1 + version.startswith("1.")]) if name == "Java" else version
            if f"-{name.replace('CUDAcore', 'CUDA')}-{named}" in user:
                return True
        if name in table("int64_deps", list[str]()) and "-int64" in suffix and "-int64" in user:
            return True
        pairs = table("multiple_allowed_variants", list[tuple[str, str]]())
        if any(name == child and user.startswith(f"{parent}-{version}-") for child, parent in pairs):
            return True
        variant = f"{version}; versionsuffix: {suffix}"
        for pattern, parents in table("alt_dep_versions", dict[str, list[tuple[str, list[str]]]]()).get(name, ()):
            if re.match(pattern, variant) and any(re.search(parent, user) for parent in parents):
                return True
        return self._has_free_suffix(module)

    def _has_free_suffix(self, module: Module) -> bool:
        if self.upstream.tests is None:
            return bool(module.suffix) or module.name == "binutils"
        for names, form in self.upstream.table("filter_variants", list[Any]()):
            is_named = module.name in ([names] if isinstance(names, str) else names)
            if is_named and (module.suffix == form if isinstance(form, str) else module.suffix.startswith(form[0])):
                return True
        return False

    def find_rivals(self, module: Module) -> dict[Module, str]:
        """Return the other variants that the generation uses with no exception, each with the name of a user."""
        mentions = self._mentions.get(module.name, ())
        rivals: dict[Module, str] = {}
        for path, version, suffix in mentions:
            settled = [module[1:3], *(rival[1:3] for rival in rivals)]
            if (version, suffix) in settled or path.name == self._file:
                continue
            if version and self.is_excepted(Module(module.name, version, suffix, None), path.name):
                continue
            for other in self.upstream.loaded_by(path):
                is_rival = other.name == module.name and other[1:3] not in settled and not _is_alias(module, other)
                if is_rival and other.path and (user := self._find_user(other, path, set())):
                    rivals[other] = user
        return rivals

    def _find_user(self, module: Module, path: Path, visited: set[Path]) -> str | None:
        """Return the name of a member that has no exception for the module: this easyconfig, or one that loads it."""
        if path in visited or path.name == self._file or self.is_excepted(module, path.name):
            return None
        visited.add(path)
        if self.has(path.name):
            return path.name
        for mention in self._mentions.get(path.parent.name, ()):
            is_above = any(loaded.path == path for loaded in self.upstream.loaded_by(mention.path))
            if is_above and (user := self._find_user(module, mention.path, visited)):
                return user
        return None

    def rank(self, module: Module) -> tuple[int, int]:
        """Count the easyconfigs that list the variant: those outside the contribution, and all."""
        mentions = self._mentions.get(module.name, ())
        users = [path.name for path, version, suffix in mentions if (version, suffix) == module[1:3]]
        return sum(user not in self.upstream.contribution.files for user in users), len(users)

    def can_replace(self, module: Module, rival: Module) -> bool:
        """Whether the rival is the settled version, and differs in nothing else."""
        if module.suffix != rival.suffix or self.rank(rival) <= self.rank(module):
            return False
        finds = (
            self._index.find(*module[:3], level) and self._index.find(*rival[:3], level) for level in (None, SYSTEM)
        )
        return any(finds)


def _is_alias(one: Module, other: Module) -> bool:
    shorter, longer = sorted((one.version, other.version), key=len)
    return one.name in _WRAPPED and longer.startswith(f"{shorter}.")


RULES = {"dependency-version": check_version}
