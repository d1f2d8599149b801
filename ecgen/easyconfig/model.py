"""An easyconfig as read: its parameters in EasyBuild's terms."""

from __future__ import annotations

import posixpath
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ecgen.easyconfig import templates
from ecgen.easyconfig.checksums import CHECKSUMS_JSON, MAX_JSON_BYTES, ChecksumEntry, parse_json
from ecgen.easyconfig.dependencies import Dependency, read_dependencies
from ecgen.easyconfig.edits import Address
from ecgen.easyconfig.evaluate import evaluate, parse
from ecgen.easyconfig.parameters import Parameters
from ecgen.easyconfig.specs import PatchSpec, SourceSpec, crate_source, patch_spec, source_spec
from ecgen.easyconfig.step_command import StepCommand
from ecgen.easyconfig.synonyms import by_first_names
from ecgen.errors import EcgenError
from ecgen.files import MB, read_bytes
from ecgen.target import Target, Toolchain

if TYPE_CHECKING:
    from ecgen.easyconfig.parts import Part

__all__ = ["CHECKSUMS_JSON", "MAX_BYTES", "PATCH_PARAMETERS", "Dependency", "Easyconfig", "PatchSpec"]

MAX_BYTES = 1 * MB
_BUNDLE_EASYBLOCKS = re.compile(r".*(Bundle|Toolchain)|BuildEnv|System(Compiler.*|MPI)|EB_OpenSSL_wrapper")
_BUNDLE_SOFTWARE = ("Clang-AOMP", "gnupg-bundle")
_CTYPES_PATCH = "patch_ctypes_ld_library_path"  # Python's easyblock appends it to `patches` at some sites
PATCH_PARAMETERS = ("patches", _CTYPES_PATCH, "postinstallpatches")
_TEXT_TEMPLATES = ("versionprefix", "versionsuffix", "github_account", "bitbucket_account")


class Easyconfig(Parameters):
    """One .eb file. What cannot be determined is refused only when it is asked for."""

    arch: str | None = None  # the value of ARCH, in a file that is read for one architecture
    is_extension = False

    @classmethod
    def parse(cls, path: Path, text: bytes) -> Easyconfig:
        tree = parse(text, path)
        return cls(path, text, tree, by_first_names(evaluate(tree.body, path)))

    @classmethod
    def read(cls, path: Path) -> Easyconfig:
        return cls.parse(path, read_bytes(path, MAX_BYTES))

    def with_values(self, values: dict[str, Any]) -> Easyconfig:
        return Easyconfig(self.path, self.text, self.tree, by_first_names(values))

    # What is built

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
        return read_dependencies(self, parameter)

    # Templates

    @cached_property
    def templates(self) -> dict[str, str]:
        """What cannot be determined is left out. `resolve` leaves it in the text, and those who need it refuse."""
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
        """Those that an extension or component sets anew."""
        texts = {name: self.values[name] for name in _TEXT_TEMPLATES if isinstance(self.values.get(name), str)}
        return templates.of_software(self.name, self.version) | texts

    def resolve(self, text: str) -> str:
        if "%(" in text:
            text = templates.fill_in(text, self.own_templates)  # mostly that is all, and saves reading the dependencies
        if "%(" in text:
            text = templates.fill_in(text, self.templates)
        return text

    # Extensions and components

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
        from ecgen.easyconfig.parts import find_part

        return find_part(self, name)

    # Sources, patches and their checksums

    @property
    def source_entries(self) -> list[Any]:
        """The files that have a checksum before the patches do, as `sources` would list them."""
        crates = [crate_source(entry) for entry in self.get("crates", list[Any]())]
        return self._listed_sources("sources") + self._listed_sources("data_sources") + crates

    @cached_property
    def source_specs(self) -> list[SourceSpec]:
        return [source_spec(self, entry) for entry in self.source_entries]

    def _listed_sources(self, parameter: str) -> list[Any]:
        if isinstance(self.values.get(parameter), dict):
            return [self.values[parameter]]
        return self.get(parameter, list[Any]())

    @cached_property
    def sources(self) -> list[str | None]:
        """The name of each source, or None if it is not known in full."""
        return [spec.name if spec.name and "%(" not in spec.name else None for spec in self.source_specs]

    def _patch_specs(self, parameter: str) -> list[PatchSpec]:
        return [patch_spec(self, parameter, entry, self.is_extension) for entry in self.whole(parameter, list[Any]())]

    @cached_property
    def patches(self) -> list[PatchSpec]:
        return self._patch_specs("patches")

    @property
    def has_patches(self) -> bool:
        """Also if they cannot be determined."""
        patches = self.values.get("patches", [])
        return not isinstance(patches, (list, tuple)) or bool(patches)

    @cached_property
    def post_install_patches(self) -> list[PatchSpec]:
        return self._patch_specs("postinstallpatches")

    @cached_property
    def all_patches(self) -> list[PatchSpec]:
        """Every patch that has a checksum, in the order of those."""
        entry = self.determined(_CTYPES_PATCH, self.values.get(_CTYPES_PATCH))
        optional = [patch_spec(self, _CTYPES_PATCH, entry, False)] if entry else []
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
        at, key = self.checksummed_files.index(name), posixpath.basename(name)
        entry = ChecksumEntry(self.checksums[at] if at < len(self.checksums) else None, self.resolve)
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
        return StepCommand(self._texts("pretestopts") | own | self._texts("testopts"))

    @cached_property
    def _build_command(self) -> StepCommand:
        """From `custom_opts` on, since what the easyblock sets there overrides all that comes before."""
        return StepCommand(self._custom_options | self._build_program)

    def whole_commands(self, step: str) -> list[StepCommand]:
        """The whole commands of the step `test` or `build`. Installing may build too, and gets `custom_opts`."""
        if step == "test":
            return [self.test_command]
        build = self._texts("prebuildopts") | self._custom_options | self._build_program
        install = self._texts("preinstallopts") | self._custom_options | {("install_cmd",): "%(python)s -m pip install"}
        return [StepCommand(build), StepCommand(install)]

    def _texts(self, parameter: str) -> dict[Address, str]:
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
