"""Holds what a patched source demands against what an easyconfig's dependencies bring."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from ecgen.easyconfig.expressions import MAX_SIZE, Unknown, parts_of
from ecgen.easyconfig.generation import Generation
from ecgen.easyconfig.model import Easyconfig
from ecgen.patches.applying import PatchedSource
from ecgen.software import software_of
from ecgen.software.demands import Demand, Need
from ecgen.text import plain_name
from ecgen.workspace.environment import Environment, Provider, builds_python

_COMMANDS = ("preconfigopts", "prebuildopts", "preinstallopts", "postinstallcmds", "buildcmd")
_EDITS = re.compile(r"\b(sed|perl|awk|grep|patch|cp|mv|rm|cd)\s|>")
_CAN_BE_BREACHED = (Need.RUN, Need.BUILD, Need.TEST, Need.TOOL)


class Breach(NamedTuple):
    """A demand that is not met."""

    demand: Demand
    provider: Provider | None  # None if nothing brings it
    is_sure: bool  # the build would fail

    def __str__(self) -> str:
        if self.provider is None:
            return f"{self.demand.where} wants {self.demand}, which no dependency brings"
        return f"{self.demand.where} wants {self.demand}, not {self.provider}"


def demands_of(section: Easyconfig, source: PatchedSource, python: str | None) -> list[Demand]:
    """Those that bear on the way in which this easyconfig, or part, builds the source."""
    software, target = software_of(section), section.target
    demands = software.demands(source, target.cuda if target.has_cuda else None)
    if not software.has_knowledge and _starts_below(section, source):
        return []
    if not software.has_knowledge and not builds_python(section):
        demands = [it for it in demands if it.need is Need.TOOL and it.name != "Python"]
    return list(dict.fromkeys(it for it in demands if it.holds_for(python) and not _is_edited(section, it)))


def _starts_below(section: Easyconfig, source: PatchedSource) -> bool:
    """Whether the build has other files to go by than those at the top."""
    folders = (section.resolve(str(section.values.get(name, ""))) for name in ("start_dir", "srcdir", "install_src"))
    tops = ("", ".", source.source.top_name)
    return any(folder.removeprefix("%(builddir)s").strip("/") not in tops for folder in folders)


def _values(section: Easyconfig) -> dict[str, Any]:
    """An extension inherits many parameters of its bundle."""
    return section.whole_file.values | section.values


def _editing_commands(section: Easyconfig) -> str:
    """Those that may change a file of the source before it is built."""
    values = _values(section)
    commands = (part for name in _COMMANDS for part in islice(parts_of(values.get(name)), MAX_SIZE))
    # One that cannot be determined may be anything.
    editing = (it for it in commands if isinstance(it, Unknown) or (isinstance(it, str) and _EDITS.search(it)))
    return " ".join(it if isinstance(it, str) else "?" for it in editing)


def _is_edited(section: Easyconfig, demand: Demand) -> bool:
    """Maintainers often lift a pin with sed."""
    commands = _editing_commands(section).replace("%(python)s", "")
    return plain_name(demand.name) in plain_name(commands) and demand.need is not Need.UNUSED


class Pins:
    """The demands of one source on one easyconfig, or on one part of it."""

    def __init__(self, section: Easyconfig, source: PatchedSource, generation: Generation) -> None:
        self._section = section
        self.environment = Environment(section, generation)
        python = next((tool.version for tool in self.environment.tool("Python")), None)
        self.demands = demands_of(section, source, python)

    def breaches(self) -> Iterator[Breach]:
        seen = set()
        for demand in self.demands:
            breach = self._breach(demand) if demand.need in _CAN_BE_BREACHED else None
            if breach and (key := (plain_name(demand.name), demand.specifier)) not in seen:
                seen.add(key)
                yield breach

    def _breach(self, demand: Demand) -> Breach | None:
        environment, is_tool = self.environment, demand.need is Need.TOOL
        providers = environment.tool(demand.name) if is_tool else environment.package(demand.name)
        if not providers:
            is_known = not is_tool and not environment.unknown and environment.tool("Python")
            return Breach(demand, None, False) if is_known else None
        culprit = next((provider for provider in providers if provider.is_sure), None)
        if culprit is None or any(demand.accepts(provider.version) is not False for provider in providers):
            return None
        is_in_sight = is_tool or culprit.is_listed or culprit.module is None or not environment.unknown
        return Breach(demand, culprit, is_in_sight and self._binds(demand, culprit))

    def _binds(self, demand: Demand, culprit: Provider) -> bool:
        """Whether anything in the build would stop at it."""
        section, values = self._section, _values(self._section)
        if not demand.is_sure or demand.need is Need.BUILD or _editing_commands(section):
            return False
        if demand.name == "Python":
            return "ignore-requires-python" not in str(values.get("installopts", ""))
        if demand.need is Need.TOOL:
            is_cmake_build = "CMake" in str(section.values.get("easyblock", values.get("default_easyblock", "")))
            return is_cmake_build or software_of(section).has_knowledge
        is_loaded = culprit.module is None or culprit.module.parameter == "dependencies"
        return is_loaded and values.get("sanity_pip_check") is not False
