"""The entries of `exts_list` and `components`, each seen as a small easyconfig of its own."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ecgen.easyconfig.expressions import Unknown
from ecgen.easyconfig.model import Dependency, Easyconfig
from ecgen.easyconfig.synonyms import by_first_names, first_name
from ecgen.errors import EcgenError
from ecgen.target import Target, Toolchain
from ecgen.text import did_you_mean

DEFAULTS = {"exts_list": "exts_default_options", "components": "default_component_specs"}
DEFAULT_SOURCE = "%(name)s-%(version)s.tar.gz"


class Slot(NamedTuple):
    """Where an entry stands in the values of the whole file."""

    parameter: str
    position: int


class Part(Easyconfig):
    """One extension or component. Its `values` are its own options over the defaults for its list."""

    def __init__(self, whole_file: Easyconfig, address: Slot, own_options: dict[str, Any], values: dict[str, Any]):
        super().__init__(whole_file.path, whole_file.text, whole_file.tree, values)
        self._whole_file = whole_file
        self.address = address
        self.own_options = own_options
        self.arch = whole_file.arch
        self.is_extension = address.parameter == "exts_list"

    def with_values(self, values: dict[str, Any]) -> Part:
        return Part(self.whole_file, self.address, self.own_options, values)

    @property
    def whole_file(self) -> Easyconfig:
        return self._whole_file

    @property
    def label(self) -> str:
        """Such as `extension numpy`."""
        return f"{'extension' if self.is_extension else 'component'} {self.name}"

    @property
    def version(self) -> str:
        """Empty for an extension that is only named, such as one that comes with R."""
        return self.get("version", "")

    @property
    def is_bundle(self) -> bool:
        return False

    @property
    def toolchain(self) -> Toolchain:
        return self.whole_file.toolchain

    @cached_property
    def target(self) -> Target:
        whole = self.whole_file.target
        return Target(self.version, whole.toolchain, whole.gcc, whole.python, whole.cuda)

    @property
    def file_name(self) -> str:
        return self.whole_file.file_name

    def dependencies(self, parameter: str = "dependencies") -> list[Dependency]:
        return self.whole_file.dependencies(parameter)

    @cached_property
    def templates(self) -> dict[str, str]:
        return self.whole_file.templates | self.own_templates

    @property
    def source_entries(self) -> list[Any]:
        if not self.is_extension:
            return self._listed_sources("sources")
        if not self._has_source:
            return []
        sources = self.values.get("sources")
        if not isinstance(sources, Unknown) and not sources:
            ignores_template = self.whole_file.get("easyblock", "") == "JuliaBundle"  # it sets `sources` itself
            sources = DEFAULT_SOURCE if ignores_template else self.values.get("source_tmpl", DEFAULT_SOURCE)
        return list(sources) if isinstance(sources, (list, tuple)) else [sources]

    @property
    def _has_source(self) -> bool:
        whole = self.whole_file
        if whole.name == "OCaml" or whole.values.get("dummy_package") is True:
            return False  # as their easyblocks decide
        return bool(self.version) and not self.determined("nosource", self.values.get("nosource"))

    @cached_property
    def checksums(self) -> list[Any]:
        """An extension may also give one dict for all of its files."""
        if not self.is_extension or not isinstance(self.values.get("checksums"), dict):
            return self.whole("checksums", list[Any]())
        by_name = {self.resolve(str(name)): value for name, value in self.whole("checksums", dict[Any, Any]()).items()}
        listed = [{name: by_name.pop(name)} for name in self.checksummed_files if name and name in by_name]
        return listed + [{name: value} for name, value in by_name.items()]

    @cached_property
    def json_checksums(self) -> dict[str, Any] | None:
        return self.whole_file.json_checksums

    def as_spelt(self, parameter: str) -> str:
        return max((name for name in self.own_options if first_name(name) == parameter), default=parameter)

    def statements_of(self, parameter: str) -> list[ast.stmt]:
        """The option as if it were an assignment, be it written in the entry or among the defaults."""
        if self.as_spelt(parameter) in self.own_options:
            written = getattr(self._node, "elts", [])[2:]
        else:
            defaults = self.whole_file.statements_of(DEFAULTS[self.address.parameter])
            written = [statement.value for statement in defaults if isinstance(statement, ast.Assign)]
        return [
            ast.Assign([ast.Name(parameter, ast.Store())], value, lineno=key.lineno)
            for options in written
            if isinstance(options, ast.Dict)
            for key, value in zip(options.keys, options.values)
            if isinstance(key, ast.Constant) and first_name(str(key.value)) == parameter
        ]

    def line_of(self, parameter: str, text: str | None = None, occurrence: int = 0) -> int | None:
        """The line of a string in an option, or else of the option, or else of the entry."""
        if line := super().line_of(parameter, text, occurrence):
            return line
        return self._node.lineno if self._node else self.whole_file.line_of(self.address.parameter)

    def holds_line(self, line: int) -> bool:
        return self._node is not None and self._node.lineno <= line <= (self._node.end_lineno or 0)

    @property
    def written_version(self) -> ast.expr | None:
        return next(iter(getattr(self._node, "elts", [])[1:]), None)

    @cached_property
    def _node(self) -> ast.expr | None:
        """The entry as written, if that can be told."""
        parameter, position = self.address
        entries = self.whole_file.values[parameter]
        statements = self.whole_file.statements_of(parameter)
        written = [node for statement in statements for node in listed_items(statement)]
        if len(written) == len(entries):
            return written[position]
        name = _fields(entries[position])[0]
        tuples = (node for node in ast.walk(self.tree) if isinstance(node, ast.Tuple) and len(node.elts) == 3)
        named = (node for node in tuples if getattr(node.elts[0], "value", None) == name)
        return next((node for node in named if isinstance(node.elts[2], ast.Dict)), None)


def find_part(easyconfig: Easyconfig, name: str) -> Part:
    parts = easyconfig.parts
    found = [part for part in parts if name == part.name]
    if "/" in name and not found:
        found = [part for part in parts if name == f"{part.name}/{part.version}"]
    if len(found) > 1:
        places = " and ".join(f"{part.name}/{part.version} on line {part.line_of('name')}" for part in found)
        raise EcgenError(f"{name} is ambiguous: there are {places}", easyconfig.path)
    if found:
        return found[0]
    if easyconfig.unread_parts:
        raise easyconfig.unread_parts[0]
    near = did_you_mean(name, {part.name for part in parts})
    raise EcgenError(f"has no extension or component {name}{near}", easyconfig.path)


def read_parts(easyconfig: Easyconfig) -> Iterator[Part | EcgenError]:
    """Each entry of both lists, or why it cannot be read."""
    for parameter in DEFAULTS:
        entries = easyconfig.values.get(parameter, ())
        if not isinstance(entries, (list, tuple)):
            yield _unreadable(easyconfig, parameter, entries, "must be a list")
            continue
        for position, entry in enumerate(entries):
            try:
                yield _read_part(easyconfig, Slot(parameter, position), entry)
            except EcgenError as error:
                yield error


def _read_part(easyconfig: Easyconfig, address: Slot, entry: object) -> Part:
    name, version, options, *surplus = _fields(entry)
    for field, kind in ((name, str), (version, (str, Unknown, type(None))), (options, dict)):
        if surplus or not isinstance(field, kind) or name == "":
            shape = f"must hold tuples of a name, a version and options, which entry {address.position + 1} is not"
            raise _unreadable(easyconfig, address.parameter, field, shape)
    if isinstance(version, str):
        version = easyconfig.resolve(version)
    defaults: dict[str, Any] = easyconfig.get(DEFAULTS[address.parameter], {})
    identity = {"name": easyconfig.resolve(name), "version": "" if version is None else version}
    return Part(easyconfig, address, options, by_first_names(defaults) | by_first_names(options) | identity)


def _fields(entry: object) -> list[Any]:
    """The name, version and options of an entry, which may leave out the last two."""
    given = list(entry) if isinstance(entry, (tuple, list)) else [entry]
    return given + [None, None, {}][len(given) :]


def _unreadable(easyconfig: Easyconfig, parameter: str, value: object, complaint: str) -> EcgenError:
    if isinstance(value, Unknown):
        return value.refusal(parameter, easyconfig.path)
    return easyconfig.refusal(f"{parameter} {complaint}", parameter)


def listed_items(statement: ast.stmt) -> list[ast.expr]:
    """The items of the list that a statement assigns or adds."""
    if isinstance(statement, (ast.Assign, ast.AugAssign)) and isinstance(statement.value, (ast.List, ast.Tuple)):
        return statement.value.elts
    return []
