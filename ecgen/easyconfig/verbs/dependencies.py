"""The entries of `dependencies` and `builddependencies`."""

from __future__ import annotations

from collections.abc import Sequence

from ecgen.easyconfig.constants import SYSTEM
from ecgen.easyconfig.edits import Insert, Remove, Replace
from ecgen.easyconfig.model import Dependency
from ecgen.easyconfig.verbs.base import Verbs
from ecgen.text import common_ends

_SORTED_SHARE = 0.8  # of the neighbours in a list must be in order for it to count as sorted


class DependencyVerbs(Verbs):
    """Edits either list of dependencies."""

    def set_dependency(self, dependency: Dependency, parameter: str = "dependencies") -> None:
        """Add it, or give the one that is there this version, suffix and toolchain."""
        listed = self.now.dependencies(parameter)
        positions = [at for at, other in enumerate(listed) if other.name == dependency.name]
        if len(positions) > 1:
            raise self.now.refusal(f"{parameter} lists {dependency.name} more than once", parameter)
        if positions:
            self._change_dependency(parameter, positions[0], dependency)
        else:
            self.add_dependency(_position(listed, dependency), dependency, parameter)

    def add_dependency(self, position: int, dependency: Dependency, parameter: str = "dependencies") -> None:
        self._create(parameter, [])
        self.apply(Insert((parameter, position), _entry(dependency)))

    def remove_dependency(self, name: str, parameter: str = "dependencies", version: str | None = None) -> bool:
        """Take out each entry of that name, and of that version if one is given. False if there is none."""
        count = len(self.edits)
        for position, other in reversed(list(enumerate(self.now.dependencies(parameter)))):
            if other.name == name and version in (None, other.version):
                self._take_out((parameter, position))
        return len(self.edits) > count

    def _change_dependency(self, parameter: str, position: int, new: Dependency) -> None:
        """Field by field, so that those that stay keep their spelling."""
        old, entry = self.now.dependencies(parameter)[position], _entry(new)
        if old.version is None:
            raise self.now.refusal(f"the version of {new.name} depends on the machine; change it by hand", parameter)
        if old._replace(suffix=self.now.resolve(old.suffix)) == new._replace(suffix=self.now.resolve(new.suffix)):
            return
        length = len(self.now.values[parameter][position])
        for field in range(1, len(entry)):
            if field >= length:
                self.apply(Insert((parameter, position, field), entry[field]))
            elif old[field] != new[field]:
                self.apply(Replace((parameter, position, field), entry[field], is_alone=True))
        if old[2:] != new[2:]:
            for field in reversed(range(len(entry), length)):
                self.apply(Remove((parameter, position, field), is_clean=True))


def _entry(dependency: Dependency) -> tuple[object, ...]:
    name, version, suffix, toolchain = dependency
    if toolchain:
        return name, version, suffix, SYSTEM if toolchain.name == "system" else tuple(toolchain)
    return (name, version, suffix) if suffix else (name, version)


def _position(listed: Sequence[Dependency], new: Dependency) -> int:
    """With the other CUDA libraries, or in its place in a sorted list, or last."""
    with_cuda = [at for at, other in enumerate(listed) if other.needs_cuda]
    if new.needs_cuda and with_cuda:
        return with_cuda[-1] + 1
    names = [other.name.lower() for other in listed]
    in_order = sum(one <= other for one, other in zip(names, names[1:]))
    if len(names) < 4 or in_order < _SORTED_SHARE * (len(names) - 1):
        return len(names)
    is_less = [name <= new.name.lower() for name in names]

    def misfit(at: int) -> tuple[int, int]:
        kinship = common_ends(new.name.lower(), names[at - 1])[0] if at else 0
        return is_less[:at].count(False) + is_less[at:].count(True), -kinship

    return min(range(len(names), -1, -1), key=misfit)
