"""An easyconfig as read: its parameters in EasyBuild's terms, and the line that each value stands on."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ecgen.easyconfig.constants import SYSTEM
from ecgen.easyconfig.evaluate import evaluate, parse, written_by
from ecgen.easyconfig.expressions import MAX_SIZE, Unknown, parts_of
from ecgen.easyconfig.runtest import TestCommand, assignment
from ecgen.errors import EcgenError
from ecgen.files import MB, read_bytes
from ecgen.target import Target, Toolchain
from ecgen.text import did_you_mean

if TYPE_CHECKING:
    from ecgen.easyconfig.parts import Part

MAX_BYTES = 1 * MB
CHECKSUMS_JSON = "checksums.json"
_BUNDLE_EASYBLOCKS = re.compile(r".*(Bundle|Toolchain)|BuildEnv|System(Compiler.*|MPI)|EB_OpenSSL_wrapper")
_BUNDLE_SOFTWARE = ("Clang-AOMP", "gnupg-bundle")

T = TypeVar("T")


class PatchSpec(NamedTuple):
    name: str
    level: int | None = None
    subdir: str = ""
    options: str = ""
    is_copied: bool = False  # a file that is put into the source, not applied to it


class Dependency(NamedTuple):
    name: str
    version: str | None  # None if it depends on the machine
    suffix: str = ""
    toolchain: Toolchain | None = None  # None is the easyconfig's own, or one below it

    @property
    def needs_cuda(self) -> bool:
        return self.name in ("CUDA", "CUDAcore", "cuDNN", "NCCL", "magma") or "CUDA" in self.suffix


class Easyconfig:
    def __init__(self, path: Path, text: bytes, tree: ast.Module, values: dict[str, Any]) -> None:
        self.path = path
        self.text = text
        self.tree = tree
        self.values = values

    @classmethod
    def parse(cls, path: Path, text: bytes) -> Easyconfig:
        tree = parse(text, path)
        return cls(path, text, tree, evaluate(tree.body, path))

    @classmethod
    def read(cls, path: Path) -> Easyconfig:
        return cls.parse(path, read_bytes(path, MAX_BYTES))

    def with_values(self, values: dict[str, Any]) -> Easyconfig:
        return Easyconfig(self.path, self.text, self.tree, values)

    def refusal(self, message: str, parameter: str) -> EcgenError:
        return EcgenError(message, self.path, self.line_of(parameter))

    def get(self, parameter: str, default: T) -> T:
        """A parameter of the same type as `default`. Its items may still be unknown."""
        value = self._determined(parameter, self.values.get(parameter, default))
        if not isinstance(value, type(default)):
            raise self.refusal(f"{parameter} must be a {type(default).__name__}, not {type(value).__name__}", parameter)
        return value

    def whole(self, parameter: str, default: T) -> T:
        """Like `get`, with every item known."""
        value = self.get(parameter, default)
        for count, part in enumerate(parts_of(value)):
            self._determined(parameter, part)
            if count > MAX_SIZE:
                raise self.refusal(f"{parameter} passes the limit of {MAX_SIZE:,} items", parameter)
        return value

    def _determined(self, parameter: str, value: Any) -> Any:
        if isinstance(value, Unknown):
            raise value.refusal(parameter, self.path)
        return value

    def _required(self, parameter: str) -> str:
        if not self.get(parameter, ""):
            raise EcgenError(f"is not an easyconfig: it sets no {parameter}", self.path)
        return self.get(parameter, "")

    @property
    def name(self) -> str:
        return self._required("name")

    @property
    def version(self) -> str:
        return self._required("version")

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
        found = []
        for entry in self.get(parameter, list[Any]()):
            if not isinstance(self._determined(parameter, entry), (tuple, list)) or len(entry) < 2:
                raise self.refusal(f"each of {parameter} must be a tuple of a name and a version", parameter)
            name, version, suffix, toolchain = (*entry, *("", None)[len(entry) - 2 :])[:4]
            if not isinstance(self._determined(parameter, name), str):
                raise self.refusal(f"each of {parameter} must begin with a name", parameter)
            version = version if isinstance(version, str) else None
            found.append(
                Dependency(str(name), version, suffix if isinstance(suffix, str) else "", _toolchain(toolchain))
            )
        return found

    @property
    def whole_file(self) -> Easyconfig:
        """Itself, or for a part the easyconfig that lists it. EasyBuild looks for patches under that one's name."""
        return self

    @cached_property
    def _entries(self) -> list[Part | EcgenError]:
        from ecgen.easyconfig.parts import read_parts

        return list(read_parts(self))

    @property
    def parts(self) -> list[Part]:
        """The extensions, then the components. Those that cannot be read are in `unread_parts`."""
        return [entry for entry in self._entries if not isinstance(entry, EcgenError)]

    @property
    def unread_parts(self) -> list[EcgenError]:
        return [entry for entry in self._entries if isinstance(entry, EcgenError)]

    def part(self, name: str) -> Part:
        """The extension or component of that name. NAME/VERSION tells two of one name apart."""
        found = [part for part in self.parts if name == part.name]
        if "/" in name and not found:
            found = [part for part in self.parts if name == f"{part.name}/{part.version}"]
        if not found and self.unread_parts:
            raise self.unread_parts[0]
        if not found:
            near = did_you_mean(name, {part.name for part in self.parts})
            raise EcgenError(f"has no extension or component {name}{near}", self.path)
        if len(found) > 1:
            places = " and ".join(f"{part.name}/{part.version} on line {part.line_of('name')}" for part in found)
            raise EcgenError(f"{name} is ambiguous: there are {places}", self.path)
        return found[0]

    def _own_templates(self) -> dict[str, str]:
        name, version = self.name, self.version
        values = {"name": name, "namelower": name.lower(), "nameletter": name[0], "nameletterlower": name[0].lower()}
        numbers = version.split(".")
        values |= {"version": version, "version_major_minor": ".".join(numbers[:2])}
        values |= zip(("version_major", "version_minor", "version_patch"), numbers)
        if isinstance(suffix := self.values.get("versionsuffix"), str):
            values["versionsuffix"] = suffix
        return values

    @cached_property
    def templates(self) -> dict[str, str]:
        values = self._own_templates()
        if "versionsuffix" not in self.values:
            values["versionsuffix"] = ""
        try:
            values |= {"toolchain_name": self.toolchain.name, "toolchain_version": self.toolchain.version}
            dependencies = self.dependencies()
        except EcgenError:
            return values  # `resolve` leaves what it cannot fill in, and those who need it refuse
        for dependency in dependencies:
            prefix = {"CUDA": "cuda", "CUDAcore": "cuda", "Python": "py"}.get(dependency.name)
            if prefix and dependency.version:
                numbers = dependency.version.split(".")
                values |= {f"{prefix}ver": dependency.version, f"{prefix}shortver": ".".join(numbers[:2])}
                values |= zip((f"{prefix}majver", f"{prefix}minver"), numbers)
        return values

    def resolve(self, text: str) -> str:
        """Fill in the templates that the file itself determines."""
        for _ in range(2):  # versionsuffix holds templates of its own
            if "%(" in text and len(text) < 10_000:
                text = re.sub(r"%\((\w+)\)s", lambda found: self.templates.get(found[1], found[0])[:1000], text)
        return text

    @cached_property
    def patches(self) -> list[PatchSpec]:
        return self._patch_specs("patches")

    @cached_property
    def post_install_patches(self) -> list[PatchSpec]:
        return self._patch_specs("postinstallpatches") + self._patch_specs("post_install_patches")

    def _patch_specs(self, parameter: str) -> list[PatchSpec]:
        specs = []
        for entry in self.whole(parameter, list[Any]()):
            fields = entry if isinstance(entry, dict) else {"name": entry}
            if isinstance(entry, (tuple, list)) and len(entry) == 2:
                second = "level" if isinstance(entry[1], int) else "sourcepath" if ".patch" in str(entry[0]) else "copy"
                fields = {"name": entry[0], second: entry[1]}
            name, level = fields.get("name"), fields.get("level")
            if not isinstance(name, str) or not isinstance(level, (int, type(None))):
                raise self.refusal(f"{parameter} has an entry that names no file: {entry!r:.80}", parameter)
            subdir, options = (str(fields.get(key) or "") for key in ("sourcepath", "opts"))
            specs.append(PatchSpec(self.resolve(name), level, self.resolve(subdir), options, "copy" in fields))
        return specs

    @cached_property
    def sources(self) -> list[str | None]:
        """The files that have a checksum before the patches do. None is one whose name is not known."""
        names: list[str | None] = []
        for entry in self._source_entries():
            if isinstance(entry, dict):
                entry = entry.get("filename")
            elif isinstance(entry, (tuple, list)) and entry:
                entry = entry[0]
            name = self.resolve(entry) if isinstance(entry, str) else None
            names.append(None if name is None or "%(" in name else name)
        return names + [None] * len(self.get("crates", list[Any]()))

    def _source_entries(self) -> list[Any]:
        return self.get("sources", list[Any]()) + self.get("data_sources", list[Any]())

    @cached_property
    def checksummed_files(self) -> list[str | None]:
        return [*self.sources, *(patch.name for patch in self.patches + self.post_install_patches)]

    @cached_property
    def checksums(self) -> list[Any]:
        return self.whole("checksums", list[Any]())

    @cached_property
    def json_checksums(self) -> dict[str, Any] | None:
        """The content of the `checksums.json` that EasyBuild falls back on, if there is one."""
        path = self.path.with_name(CHECKSUMS_JSON)
        if not path.is_file():
            return None
        try:
            content = json.loads(read_bytes(path, 16 * MB))
        except (ValueError, RecursionError) as error:
            raise EcgenError(f"is not valid JSON: {error}", path) from error
        if not isinstance(content, dict):
            raise EcgenError("must map file names to checksums", path)
        return content

    def checksums_of(self, name: str) -> list[str]:
        """The SHA-256 sums that the file may have, as EasyBuild would look them up."""
        at = self.checksummed_files.index(name)
        entry = self.checksums[at] if at < len(self.checksums) else None
        if isinstance(entry, dict):
            entry = {self.resolve(str(key)): value for key, value in entry.items()}.get(name)
        if entry is None:
            entry = (self.json_checksums or {}).get(name)
        return [part for part in parts_of(entry) if isinstance(part, str) and re.fullmatch("[0-9a-f]{64}", part)]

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
        return any(suite in name.split() for key in {"", arch} for name in self.exclusions.get(key, ()))

    @cached_property
    def test_command(self) -> TestCommand:
        runtest = self._determined("runtest", self.values.get("runtest"))
        return TestCommand(
            self.get("pretestopts", ""), runtest if isinstance(runtest, str) else "", self.get("testopts", "")
        )

    @property
    def build_environment(self) -> dict[str, str]:
        options = (assignment(str(option)) for option in self.whole("custom_opts", list[Any]()))
        return dict(option for option in options if option)

    def environment(self, step: str) -> dict[str, str]:
        return self.build_environment if step == "build" else self.test_command.environment

    @cached_property
    def ignored_ids(self) -> set[str]:
        """The changes that comments of the form `# ecgen: ignore ID` rule out."""
        comments = re.findall(r"#[ \t]*ecgen:[ \t]*ignore[ \t]+(.+)", self.text.decode(errors="replace"))
        return {word.rstrip(",") for comment in comments for word in comment.split()}

    def statements_of(self, parameter: str) -> list[ast.stmt]:
        return [statement for statement in self.tree.body if parameter in _written(statement)]

    def literals_of(self, parameter: str) -> Iterator[ast.Constant]:
        """The strings written in a parameter, in the order of the file."""
        nodes = (node for statement in self.statements_of(parameter) for node in ast.walk(statement))
        strings = [node for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        return iter(sorted(strings, key=lambda node: (node.lineno, node.col_offset)))

    def line_of(self, parameter: str, text: str | None = None, occurrence: int = 0) -> int | None:
        """The line of a string in a parameter, or else of the parameter."""
        if text is not None:
            hits = (node for node in self.literals_of(parameter) if text in (node.value, self.resolve(str(node.value))))
            if hit := next(islice(hits, occurrence, None), None):
                return hit.lineno
        return next((statement.lineno for statement in self.statements_of(parameter)), None)


def _written(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
        return {target.id for target in statement.targets if isinstance(target, ast.Name)}
    return written_by(statement)


def _toolchain(value: object) -> Toolchain | None:
    if value is True:
        value = SYSTEM
    if isinstance(value, dict):
        value = (value.get("name"), value.get("version"))
    if isinstance(value, tuple) and len(value) == 2 and all(isinstance(part, str) for part in value):
        return Toolchain(*value)
    return None
