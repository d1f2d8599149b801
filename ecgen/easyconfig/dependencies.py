"""The entries of `dependencies` and `builddependencies`."""

from __future__ import annotations

from typing import Any, NamedTuple

from ecgen.easyconfig.constants import SYSTEM
from ecgen.easyconfig.parameters import Parameters
from ecgen.target import Toolchain

FOR_RUNNING, FOR_BUILDING = BOTH_LISTS = ("dependencies", "builddependencies")


class Dependency(NamedTuple):
    """One module that must be loaded."""

    name: str
    version: str | None  # None if it depends on the machine
    suffix: str = ""
    toolchain: Toolchain | None = None  # None is the easyconfig's own, or one below it

    @property
    def needs_cuda(self) -> bool:
        return self.name in ("CUDA", "CUDAcore", "cuDNN", "NCCL", "magma") or "CUDA" in self.suffix


def read_dependencies(file: Parameters, parameter: str) -> list[Dependency]:
    return [_dependency(file, parameter, entry) for entry in file.get(parameter, list[Any]())]


def _dependency(file: Parameters, parameter: str, entry: Any) -> Dependency:
    if not isinstance(file.determined(parameter, entry), (tuple, list)) or len(entry) < 2:
        raise file.refusal(f"each of {parameter} must be a tuple of a name and a version", parameter)
    name, version, suffix, toolchain = [*list(entry), None, None][:4]
    if not isinstance(file.determined(parameter, name), str):
        raise file.refusal(f"each of {parameter} must begin with a name", parameter)
    if not isinstance(version, str):
        version = None
    if not isinstance(suffix, str):
        suffix = ""
    return Dependency(str(name), version, suffix, _toolchain(toolchain))


def _toolchain(value: object) -> Toolchain | None:
    if value is True:
        value = SYSTEM
    if isinstance(value, dict):
        value = (value.get("name"), value.get("version"))
    if isinstance(value, (tuple, list)) and len(value) == 2 and all(isinstance(part, str) for part in value):
        return Toolchain(*value)
    return None
