"""An easyconfig as read, and its extensions and components: their parameters in EasyBuild's terms."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ecgen.easyconfig import templates
from ecgen.easyconfig.edits import Address
from ecgen.easyconfig.entries import (
    BOTH_LISTS,
    CHECKSUMS_JSON,
    MAX_JSON_BYTES,
    ChecksumEntry,
    Dependency,
    PatchSpec,
    SourceSpec,
    crate_source,
    parse_json,
    patch_spec,
    read_toolchain,
    source_spec,
)
from ecgen.easyconfig.evaluate import evaluate, parse, written_by
from ecgen.easyconfig.expressions import MAX_SIZE, Unknown, parts_of
from ecgen.easyconfig.parameter_names import SECOND_NAMES, by_first_names, first_name
from ecgen.easyconfig.step_command import StepCommand
from ecgen.errors import EcgenError
from ecgen.files import MB, read_bytes
from ecgen.target import Target, Toolchain
from ecgen.text import did_you_mean

__all__ = ["CHECKSUMS_JSON", "Dependency", "Easyconfig", "PatchSpec"]

T = TypeVar("T")

MAX_BYTES = 1 * MB
_BUNDLE_EASYBLOCKS = re.compile(r".*(Bundle|Toolchain)|BuildEnv|System(Compiler.*|MPI)|EB_OpenSSL_wrapper")
_BUNDLE_SOFTWARE = ("Clang-AOMP", "gnupg-bundle")
_CTYPES_PATCH = "patch_ctypes_ld_library_path"  # Python's easyblock appends it to `patches` at some sites
PATCH_PARAMETERS = ("patches", _CTYPES_PATCH, "postinstallpatches")
_TEXT_TEMPLATES = ("versionprefix", "versionsuffix", "github_account", "bitbucket_account")
DEFAULTS = {"exts_list": "exts_default_options", "components": "default_component_specs"}
_DEFAULT_SOURCE = "%(name)s-%(version)s.tar.gz"


class Easyconfig:
    """One .eb file. What cannot be determined is refused only when it is asked for."""

    arch: str | None = None  # the value of ARCH, in a file that is read for one architecture
    is_extension = False

    def __init__(self, path: Path, text: bytes, tree: ast.Module, values: dict[str, Any]) -> None:
        self.path = path
        self.text = text
        self.tree = tree
        self.values = values

    @classmethod
    def parse(cls, path: Path, text: bytes) -> Easyconfig:
        tree = parse(text, path)
        return cls(path, text, tree, by_first_names(evaluate(tree.body, path)))

    @classmethod
    def read(cls, path: Path) -> Easyconfig:
        return cls.parse(path, read_bytes(path, MAX_BYTES))

    def with_values(self, values: dict[str, Any]) -> Easyconfig:
        return Easyconfig(self.path, self.text, self.tree, by_first_names(values))

    # Values of the expected type, or a refusal that names the line

    def refusal(self, message: str, parameter: str) -> EcgenError:
        return EcgenError(message, self.path, self.line_of(parameter))

    def determined(self, parameter: str, value: Any) -> Any:
        """Return the value, or refuse if it is unknown."""
        if isinstance(value, Unknown):
            raise value.refusal(parameter, self.path)
        return value

    def get(self, parameter: str, default: T) -> T:
        """Return a parameter of the type of `default`, where a tuple passes for a list. Its items may be unknown."""
        value = self.determined(parameter, self.values.get(parameter, default))
        if isinstance(value, tuple) and isinstance(default, list):
            value = list(value)
        if not isinstance(value, type(default)):
            raise self.refusal(f"{parameter} must be a {type(default).__name__}, not {type(value).__name__}", parameter)
        return value

    def whole(self, parameter: str, default: T) -> T:
        """Return a parameter as `get` does, and refuse if any item is unknown."""
        if parameter not in self.values:
            return default
        value = self.get(parameter, default)
        for count, part in enumerate(parts_of(value)):
            self.determined(parameter, part)
            if count > MAX_SIZE:
                raise self.refusal(f"{parameter} passes the limit of {MAX_SIZE:,} items", parameter)
        return value

    def key_of(self, name: str) -> str:
        """Return the key in `values` for a name that the user typed. A new parameter keeps that name."""
        return first_name(name) if first_name(name) in self.values else name

    def as_spelt(self, parameter: str) -> str:
        """Return the one of a parameter's two names that the file sets it by."""
        if parameter not in SECOND_NAMES or SECOND_NAMES[parameter].encode() not in self.text:
            return parameter
        return max(filter(self._statements_that_set, (parameter, SECOND_NAMES[parameter])), default=parameter)

    def statements_of(self, parameter: str) -> list[ast.stmt]:
        if parameter not in self.values:
            return []
        return self._statements_that_set(self.as_spelt(parameter))

    def _statements_that_set(self, name: str) -> list[ast.stmt]:
        return [statement for statement in self.tree.body if name in _assigned_names(statement)]

    def literals_of(self, parameter: str) -> list[ast.Constant]:
        """The strings written in a parameter, in the order of the file."""
        nodes = (node for statement in self.statements_of(parameter) for node in ast.walk(statement))
        strings = [node for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        return sorted(strings, key=lambda node: (node.lineno, node.col_offset))

    def line_of(self, parameter: str, text: str | None = None, occurrence: int = 0) -> int | None:
        """The line of a string in a parameter, or else of the parameter."""
        if text is not None:
            hits = (node for node in self.literals_of(parameter) if text in (node.value, self.resolve(str(node.value))))
            if hit := next(islice(hits, occurrence, None), None):
                return hit.lineno
        return next((statement.lineno for statement in self.statements_of(parameter)), None)

    # What is built

    def _require_text(self, parameter: str) -> str:
        if text := self.get(parameter, ""):
            return text
        raise EcgenError(f"is not an easyconfig: it sets no {parameter}", self.path)

    @cached_property
    def name(self) -> str:
        return self._require_text("name")

    @property
    def version(self) -> str:
        return self._require_text("version")

    @property
    def toolchain(self) -> Toolchain:
        value: dict[str, Any] = self.whole("toolchain", {})
        if not all(isinstance(value.get(key), str) for key in ("name", "version")):
            raise self.refusal("toolchain must have a name and a version", "toolchain")
        return Toolchain(value["name"], value["version"])

    @property
    def is_bundle(self) -> bool:
        easyblock = self.get("easyblock", "")
        return bool(_BUNDLE_EASYBLOCKS.fullmatch(easyblock)) or (not easyblock and self.name in _BUNDLE_SOFTWARE)

    @cached_property
    def target(self) -> Target:
        versions = {dependency.name: dependency.version for dependency in self.dependencies()}
        cuda = versions.get("CUDA", versions.get("CUDAcore", self.toolchain.cuda))
        for name in ("CUDA", "CUDAcore", "Python"):
            if versions.get(name, "") is None:
                raise self.refusal(f"cannot determine the version of {name}", "dependencies")
        return Target(self.version, self.toolchain, self.toolchain.gcc, versions.get("Python"), cuda)

    @property
    def file_name(self) -> str:
        """The name that EasyBuild expects this easyconfig to have."""
        prefix, suffix = self.get("versionprefix", ""), self.get("versionsuffix", "")
        return self.resolve(f"{self.name}-{prefix}{self.version}{self.toolchain.suffix}{suffix}.eb")

    def dependencies(self, parameter: str = "dependencies") -> list[Dependency]:
        return [self._read_dependency(parameter, entry) for entry in self.get(parameter, list[Any]())]

    @property
    def all_dependencies(self) -> list[Dependency]:
        return [entry for parameter in BOTH_LISTS for entry in self.dependencies(parameter)]

    def resolved(self, dependency: Dependency) -> Dependency:
        """Return one of its dependencies with the templates filled in."""
        version = dependency.version and self.resolve(dependency.version)
        return dependency._replace(version=version, suffix=self.resolve(dependency.suffix))

    def _read_dependency(self, parameter: str, entry: Any) -> Dependency:
        if not isinstance(self.determined(parameter, entry), (tuple, list)) or len(entry) < 2:
            raise self.refusal(f"each of {parameter} must be a tuple of a name and a version", parameter)
        name, version, suffix, toolchain = [*entry, None, None][:4]
        if not isinstance(self.determined(parameter, name), str):
            raise self.refusal(f"each of {parameter} must begin with a name", parameter)
        if not isinstance(version, str):
            version = None
        if not isinstance(suffix, str):
            suffix = ""
        return Dependency(str(name), version, suffix, read_toolchain(toolchain))

    # Templates

    @cached_property
    def templates(self) -> dict[str, str]:
        """The values of the templates that can be determined. `resolve` leaves the others in the text."""
        values = {name: "" for name in ("versionprefix", "versionsuffix") if name not in self.values}
        values |= self.own_templates
        if self.arch:
            values["arch"] = self.arch
        with suppress(EcgenError):
            values |= {"toolchain_name": self.toolchain.name, "toolchain_version": self.toolchain.version}
        with suppress(EcgenError):
            values |= templates.of_dependencies(self.dependencies())
            values = templates.of_dependencies(self.dependencies("builddependencies")) | values
        return values

    @cached_property
    def own_templates(self) -> dict[str, str]:
        """The templates that an extension or component sets anew."""
        texts = {name: self.values[name] for name in _TEXT_TEMPLATES if isinstance(self.values.get(name), str)}
        return templates.of_software(self.name, self.version) | texts

    def resolve(self, text: str) -> str:
        """Fill in the templates that the file itself determines."""
        if "%(" in text:
            text = templates.fill_in(text, self.own_templates)  # mostly that is all, and saves reading the dependencies
        if "%(" in text:
            text = templates.fill_in(text, self.templates)
        return text

    # Extensions and components

    @property
    def whole_file(self) -> Easyconfig:
        """The easyconfig that lists a part, or else this one. EasyBuild looks for patches under its name."""
        return self

    @cached_property
    def _parts_and_errors(self) -> list[Part | EcgenError]:
        return list(_read_parts(self))

    @property
    def parts(self) -> list[Part]:
        """The extensions, then the components. Those that cannot be read are in `unread_parts`."""
        return [entry for entry in self._parts_and_errors if not isinstance(entry, EcgenError)]

    @property
    def unread_parts(self) -> list[EcgenError]:
        return [entry for entry in self._parts_and_errors if isinstance(entry, EcgenError)]

    def part(self, name: str) -> Part:
        """Return the extension or component of that name. NAME/VERSION tells two of one name apart."""
        parts = self.parts
        matches = [part for part in parts if name == part.name]
        if "/" in name and not matches:
            matches = [part for part in parts if name == f"{part.name}/{part.version}"]
        if len(matches) > 1:
            places = " and ".join(f"{part.name}/{part.version} on line {part.line_of('name')}" for part in matches)
            raise EcgenError(f"{name} is ambiguous: there are {places}", self.path)
        if matches:
            return matches[0]
        if self.unread_parts:
            raise self.unread_parts[0]
        near = did_you_mean(name, {part.name for part in parts})
        raise EcgenError(f"has no extension or component {name}{near}", self.path)

    # Sources, patches and their checksums

    @property
    def source_entries(self) -> list[Any]:
        """The files that have a checksum before the patches do, as `sources` would list them."""
        crates = [crate_source(entry) for entry in self.get("crates", list[Any]())]
        return self._listed_sources("sources") + self._listed_sources("data_sources") + crates

    @cached_property
    def source_specs(self) -> list[SourceSpec]:
        return [source_spec(entry, self.resolve) for entry in self.source_entries]

    def _listed_sources(self, parameter: str) -> list[Any]:
        if isinstance(self.values.get(parameter), dict):
            return [self.values[parameter]]
        return self.get(parameter, list[Any]())

    @cached_property
    def sources(self) -> list[str | None]:
        """The name of each source, or None if it is not known in full."""
        return [spec.name if spec.name and "%(" not in spec.name else None for spec in self.source_specs]

    def _read_patches(self, parameter: str) -> list[PatchSpec]:
        return [self._read_patch(parameter, entry, self.is_extension) for entry in self.whole(parameter, list[Any]())]

    def _read_patch(self, parameter: str, entry: Any, of_extension: bool = False) -> PatchSpec:
        patch = patch_spec(entry, self.resolve, parameter, of_extension)
        if patch is None:
            raise self.refusal(f"{parameter} has an entry that names no file: {entry!r:.80}", parameter)
        return patch

    @cached_property
    def patches(self) -> list[PatchSpec]:
        return self._read_patches("patches")

    @property
    def has_patches(self) -> bool:
        """Whether it lists patches, even such as cannot be determined."""
        patches = self.values.get("patches", [])
        return not isinstance(patches, (list, tuple)) or bool(patches)

    @cached_property
    def post_install_patches(self) -> list[PatchSpec]:
        return self._read_patches("postinstallpatches")

    @cached_property
    def all_patches(self) -> list[PatchSpec]:
        """Every patch that has a checksum, in the order of those."""
        entry = self.determined(_CTYPES_PATCH, self.values.get(_CTYPES_PATCH))
        optional = [self._read_patch(_CTYPES_PATCH, entry)] if entry else []
        return self.patches + optional + self.post_install_patches

    @cached_property
    def checksummed_files(self) -> list[str | None]:
        return [*self.sources, *(patch.name for patch in self.all_patches)]

    @cached_property
    def checksums(self) -> list[Any]:
        return self.whole("checksums", list[Any]())

    @cached_property
    def json_checksums(self) -> dict[str, Any] | None:
        """The content of the `checksums.json` that EasyBuild falls back on, if there is one beside the file."""
        path = self.path.with_name(CHECKSUMS_JSON)
        return parse_json(read_bytes(path, MAX_JSON_BYTES), path) if path.is_file() else None

    def checksums_of(self, name: str) -> list[str]:
        """The SHA-256 sums that the file may have, as EasyBuild would look them up."""
        position, key = self.checksummed_files.index(name), posixpath.basename(name)
        entry = ChecksumEntry(self.checksums[position] if position < len(self.checksums) else None, self.resolve)
        if entry.value is None or (entry.names and key not in entry.names):
            entry = ChecksumEntry((self.json_checksums or {}).get(name))
        return [str(checksum.value) for checksum in entry.checksums(key) if checksum.is_sha256]

    # Tests

    @cached_property
    def exclusions(self) -> dict[str, list[str]]:
        value: dict[Any, Any] = self.whole("excluded_tests", {})
        for arch, suites in value.items():
            is_list = isinstance(suites, (list, tuple)) and all(isinstance(suite, str) for suite in suites)
            if not isinstance(arch, str) or not is_list:
                raise self.refusal(f"excluded_tests[{arch!r}] must be a list of names", "excluded_tests")
        return {arch: list(suites) for arch, suites in value.items()}

    def excludes(self, suite: str, arch: str = "") -> bool:
        """Whether the suite is named for that architecture, or for all."""
        return any(suite in " ".join(self.exclusions.get(key, ())).split() for key in {"", arch})

    @cached_property
    def test_command(self) -> StepCommand:
        runtest = self.determined("runtest", self.values.get("runtest"))
        own: dict[Address, str] = {("runtest",): runtest if isinstance(runtest, str) else ""}
        return StepCommand(self._shell_text("pretestopts") | own | self._shell_text("testopts"))

    @cached_property
    def _build_command(self) -> StepCommand:
        """The build command from `custom_opts` on, where the easyblock overrides all that comes before."""
        return StepCommand(self._custom_options | self._build_program)

    def whole_commands(self, step: str) -> list[StepCommand]:
        """The whole commands of the step `test` or `build`. Installing may build too, and gets `custom_opts`."""
        if step == "test":
            return [self.test_command]
        build = self._shell_text("prebuildopts") | self._custom_options | self._build_program
        install = (
            self._shell_text("preinstallopts") | self._custom_options | {("install_cmd",): "%(python)s -m pip install"}
        )
        return [StepCommand(build), StepCommand(install)]

    def _shell_text(self, parameter: str) -> dict[Address, str]:
        return {(parameter,): self.get(parameter, "")}

    @property
    def _custom_options(self) -> dict[Address, str]:
        options = self.whole("custom_opts", list[Any]())
        return {("custom_opts", position): str(option) for position, option in enumerate(options)}

    @property
    def _build_program(self) -> dict[Address, str]:
        buildcmd = self.values.get("buildcmd")
        return {("buildcmd",): buildcmd if isinstance(buildcmd, str) else "%(python)s setup.py build"}

    def command(self, step: str) -> StepCommand:
        """The command in which a variable of the step `test` or `build` is set."""
        return self._build_command if step == "build" else self.test_command

    def environment(self, step: str) -> dict[str, str]:
        return self.command(step).environment

    @cached_property
    def ignored_ids(self) -> set[str]:
        """The changes that comments of the form `# ecgen: ignore ID` rule out."""
        comments = re.findall(r"#[ \t]*ecgen:[ \t]*ignore[ \t]+(.+)", self.text.decode(errors="replace"))
        return {word.rstrip(",") for comment in comments for word in comment.split()}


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
        """The name for a message, such as `extension numpy`."""
        return f"{'extension' if self.is_extension else 'component'} {self.name}"

    @property
    def defaults(self) -> dict[str, Any]:
        """The options that all entries of its list share."""
        return by_first_names(self.whole_file.get(DEFAULTS[self.address.parameter], {}))

    @property
    def version(self) -> str:
        """The version, which is empty for an extension that is only named, such as one that comes with R."""
        return self.get("version", "")

    @property
    def is_bundle(self) -> bool:
        return False

    @property
    def toolchain(self) -> Toolchain:
        return self.whole_file.toolchain

    @cached_property
    def target(self) -> Target:
        return self.whole_file.target._replace(version=self.version)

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
            sources = _DEFAULT_SOURCE if ignores_template else self.values.get("source_tmpl", _DEFAULT_SOURCE)
        return list(sources) if isinstance(sources, (list, tuple)) else [sources]

    @property
    def _has_source(self) -> bool:
        whole = self.whole_file
        if whole.name == "OCaml" or whole.values.get("dummy_package") is True:
            return False  # as their easyblocks decide
        return bool(self.version) and not self.determined("nosource", self.values.get("nosource"))

    @cached_property
    def checksums(self) -> list[Any]:
        """The checksums as a list, also where an extension gives one dict for all of its files."""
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
        name = _part_fields(entries[position])[0]
        tuples = (node for node in ast.walk(self.tree) if isinstance(node, ast.Tuple) and len(node.elts) == 3)
        named = (node for node in tuples if getattr(node.elts[0], "value", None) == name)
        return next((node for node in named if isinstance(node.elts[2], ast.Dict)), None)


def same_part(old: Easyconfig, whole_file: Easyconfig) -> Easyconfig:
    """Return what stands in the place of `old` in an edited file: a part, or else the whole."""
    if not isinstance(old, Part):
        return whole_file
    for part in whole_file.parts:
        if part.address == old.address:
            return part
    raise whole_file.unread_parts[0]


def listed_items(statement: ast.stmt) -> list[ast.expr]:
    """The items of the list that a statement assigns or adds."""
    if isinstance(statement, (ast.Assign, ast.AugAssign)) and isinstance(statement.value, (ast.List, ast.Tuple)):
        return statement.value.elts
    return []


def _read_parts(easyconfig: Easyconfig) -> Iterator[Part | EcgenError]:
    """Yield each extension and component, or why it cannot be read."""
    for parameter in DEFAULTS:
        entries = easyconfig.values.get(parameter, ())
        if not isinstance(entries, (list, tuple)):
            yield _part_error(easyconfig, parameter, entries, "must be a list")
            continue
        for position, entry in enumerate(entries):
            try:
                yield _read_part(easyconfig, Slot(parameter, position), entry)
            except EcgenError as error:
                yield error


def _read_part(easyconfig: Easyconfig, address: Slot, entry: object) -> Part:
    name, version, options, *surplus = _part_fields(entry)
    for field, kind in ((name, str), (version, (str, Unknown, type(None))), (options, dict)):
        if surplus or not isinstance(field, kind) or name == "":
            shape = f"must hold tuples of a name, a version and options, which entry {address.position + 1} is not"
            raise _part_error(easyconfig, address.parameter, field, shape)
    if isinstance(version, str):
        version = easyconfig.resolve(version)
    defaults: dict[str, Any] = easyconfig.get(DEFAULTS[address.parameter], {})
    identity = {"name": easyconfig.resolve(name), "version": "" if version is None else version}
    return Part(easyconfig, address, options, by_first_names(defaults) | by_first_names(options) | identity)


def _part_fields(entry: object) -> list[Any]:
    """The name, version and options of an entry, which may leave out the last two."""
    given = list(entry) if isinstance(entry, (tuple, list)) else [entry]
    return given + [None, None, {}][len(given) :]


def _part_error(easyconfig: Easyconfig, parameter: str, value: object, complaint: str) -> EcgenError:
    if isinstance(value, Unknown):
        return value.refusal(parameter, easyconfig.path)
    return easyconfig.refusal(f"{parameter} {complaint}", parameter)


def _assigned_names(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
        return {target.id for target in statement.targets if isinstance(target, ast.Name)}
    return written_by(statement)
