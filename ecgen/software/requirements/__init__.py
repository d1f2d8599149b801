"""What a source requires of its dependencies, and where it says so. The source is read, and never run."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import packaging.requirements
from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from ecgen.patches.apply import PatchedSource

CMAKE_LISTS = "CMakeLists.txt"
_NUMBER = r"\"?([0-9]+(?:\.[0-9]+)*)"


class Need(Enum):
    """What a dependency is wanted for."""

    RUN = auto()  # a Python package that `pip check` looks for
    BUILD = auto()  # a Python package for the build, which eb does not have pip verify
    TEST = auto()  # a Python package without which the tests do not start
    TOOL = auto()  # a module, such as Python or CMake, whose version the build verifies
    PIN = auto()  # a module, in the version that the makers test with
    OPTIONAL = auto()  # a Python package that is imported or installed somewhere
    UNUSED = auto()  # a module that older releases needed
    UNREAD = auto()  # a file whose requirements are not known; the name says why


class Requirement(NamedTuple):
    """One thing that a source says about a dependency, such as `sympy==1.13.1` on line 1102 of setup.py."""

    need: Need
    name: str
    specifier: str
    file: str
    line: int
    marker: str = ""  # as in PEP 508
    is_sure: bool = True  # no code stands between this line and the build

    def __str__(self) -> str:
        if self.need is Need.UNREAD:
            return f"the requirements are not checked: {self.where} {self.name}"
        return self.name + self.specifier

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"

    def accepts(self, version: str) -> bool | None:
        """Whether the version meets it. None if that cannot be compared, such as the date of a commit."""
        if not self.specifier:
            return True
        if re.search("[0-9]{8}", version) and not re.search("[0-9]{8}", self.specifier):
            return None
        try:
            return SpecifierSet(self.specifier).contains(Version(version), prereleases=True)
        except (InvalidSpecifier, InvalidVersion):
            return None

    @property
    def least_version(self) -> str | None:
        """The lowest version that it names as good, if any."""
        match = re.search(r"(?:==|>=|~=)([0-9]+(?:\.[0-9]+)*)", self.specifier)
        return match[1] if match else None

    def holds_for(self, python: str | None) -> bool:
        """Whether its marker is true on Linux, whatever the CPU."""
        if not self.marker:
            return True
        if python is None and "python" in self.marker:
            return False
        full = python or "3.0.0"
        machine = {"os_name": "posix", "sys_platform": "linux", "platform_system": "Linux", "extra": ""}
        machine |= {"implementation_name": "cpython", "platform_python_implementation": "CPython"}
        machine |= {"python_version": ".".join(full.split(".")[:2]), "python_full_version": full}
        machine |= {"implementation_version": full}
        try:
            marker = Marker(self.marker)
            return all(marker.evaluate(machine | {"platform_machine": cpu}) for cpu in ("x86_64", "aarch64"))
        except (ValueError, KeyError):
            return False


def unread(file: str, line: int, cause: str) -> Requirement:
    return Requirement(Need.UNREAD, cause, "", file, line)


def parse_requirement(need: Need, text: str, file: str, line: int) -> Iterator[Requirement]:
    """Yield the requirement in the text, or nothing for a comment, an option of pip or the like."""
    try:
        parsed = packaging.requirements.Requirement(re.sub(r"(^|\s)#.*", "", text[:1000]).strip())
    except (packaging.requirements.InvalidRequirement, RecursionError):
        return
    yield Requirement(need, parsed.name, str(parsed.specifier), file, line, str(parsed.marker or ""))


def requirements_in(need: Need, source: PatchedSource, file: str) -> Iterator[Requirement]:
    """Yield the requirements of a file that has one on each line."""
    for line, text in enumerate(text_of(source, file).split("\n"), 1):
        yield from parse_requirement(need, re.split(r"\s--hash|\\\s*$", text[:1000])[0], file, line)


def text_of(source: PatchedSource, file: str) -> str:
    """Return the text of a file, which is empty if there is no such file."""
    return io.TextIOWrapper(io.BytesIO(source.read(file) or b""), "utf-8-sig", "replace").read()


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, max(offset, 0)) + 1


def least_cmake(source: PatchedSource) -> Iterator[Requirement]:
    """Yield the first `cmake_minimum_required` outside any `if`, which would make it one for some builds only."""
    code = _read_cmake(source, CMAKE_LISTS)
    for match in re.finditer(rf"(?i)\bcmake_minimum_required\s*\(\s*VERSION\s+{_NUMBER}", code):
        blocks = re.findall(r"(?im)^[ \t]*(end)?(?:if|function|macro)[ \t]*\(", code[: match.start()])
        if 2 * sum(map(bool, blocks)) == len(blocks):
            yield Requirement(Need.TOOL, "CMake", f">={match[1]}", CMAKE_LISTS, line_at(code, match.start()))
            return


def fatal_below(source: PatchedSource, file: str, variable: str, module: str) -> Iterator[Requirement]:
    """Yield a requirement for each `if(VARIABLE VERSION_LESS X)` that does nothing but stop the build."""
    code = _read_cmake(source, file)
    for match in re.finditer(rf'if\s*\(\s*{variable} VERSION_LESS {_NUMBER}"?\s*\)\s*message\(\s*FATAL_ERROR', code):
        yield Requirement(Need.TOOL, module, f">={match[1]}", file, line_at(code, match.start()))


def _read_cmake(source: PatchedSource, file: str) -> str:
    """Return the text of a CMake file with the same lines, but no comments."""
    comment = r"(?s)#\[(=*)\[.*?(?:\]\1\]|\Z)|#[^\n]*"
    return re.sub(comment, lambda match: "\n" * match[0].count("\n"), text_of(source, file))
