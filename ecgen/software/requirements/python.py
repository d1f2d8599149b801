"""The requirements of a Python package: from pyproject.toml, or else setup.py, setup.cfg or PKG-INFO."""

from __future__ import annotations

import configparser
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ecgen.software.requirements import Need, Requirement, line_at, parse_requirement, requirements_in, text_of, unread
from ecgen.software.requirements.setup_py import SetupScript
from ecgen.text import plain_name

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

if TYPE_CHECKING:
    from ecgen.patches.apply import PatchedSource

PYPROJECT, SETUP_PY, SETUP_CFG, PKG_INFO = "pyproject.toml", "setup.py", "setup.cfg", "PKG-INFO"


class Package:
    """The packaging files at the top of a source."""

    def __init__(self, source: PatchedSource) -> None:
        self._source = source
        self._toml_text = text_of(source, PYPROJECT)
        self._invalid: list[str] = []
        try:
            self._toml: dict[str, Any] = tomllib.loads(self._toml_text)
        except (ValueError, RecursionError):
            self._toml = {}
            self._invalid.append(PYPROJECT)
        self._cfg_text = text_of(source, SETUP_CFG)
        self._cfg = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            self._cfg.read_string(self._cfg_text)
        except (configparser.Error, AttributeError):  # the latter for an indented line below a key without a value
            self._cfg = configparser.ConfigParser()
            self._invalid.append(SETUP_CFG)
        backend = self._setting("build-system", "build-backend") or "setuptools"
        self._uses_setuptools = str(backend).startswith("setuptools")
        self._script = SetupScript(source.read(SETUP_PY) or b"")
        if not self._script.is_valid:
            self._invalid.append(SETUP_PY)

    def requirements(self) -> list[Requirement]:
        invalid = (unread(file, 1, "begins a file that cannot be parsed") for file in self._invalid)
        return [*self._to_run(), *filter(None, [self._python()]), *self._to_build(), *invalid]

    def _to_build(self) -> Iterator[Requirement]:
        """Only the lower bounds. The rest is there to make wheels that run anywhere, as are all bounds on numpy."""
        for requirement in self._listed(Need.BUILD, "build-system", "requires"):
            bounds = [] if requirement.name.lower() == "numpy" else re.findall(r"[>~]=([^,]+)", requirement.specifier)
            if requirement.name.lower() != "oldest-supported-numpy":
                yield requirement._replace(specifier=",".join(f">={bound}" for bound in bounds))

    def _setting(self, *keys: str) -> Any:
        value: Any = self._toml
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def _line_of(self, table: str, key: str, text: str = "") -> int:
        toml = self._toml_text
        start = max(toml.find(f"[{table}]"), 0)
        found = re.compile(rf"(?m)^[ \t]*{key}[ \t]*=").search(toml, start)
        start = found.start() if found else start
        quoted = re.compile(rf"""(?m)^[^#\n]*?['"]{re.escape(text.split('"')[0])}['"\\]""").search(toml, start)
        return line_at(toml, quoted.end() - 1 if quoted and text else start)

    def _listed(self, need: Need, table: str, key: str) -> Iterator[Requirement]:
        texts = self._setting(table, key)
        for text in map(str, texts if isinstance(texts, list) else ()):
            yield from parse_requirement(need, text, PYPROJECT, self._line_of(table, key, text))

    def _is_settled(self, key: str) -> bool:
        """Whether [project] has the last word on it."""
        dynamic = self._setting("project", "dynamic")
        return isinstance(self._setting("project"), dict) and not (isinstance(dynamic, list) and key in dynamic)

    def _to_run(self) -> list[Requirement]:
        if self._is_settled("dependencies") and self._setting("project", "dependencies") is not None:
            return list(self._listed(Need.RUN, "project", "dependencies"))
        if files := self._setting("tool", "setuptools", "dynamic", "dependencies", "file"):
            names = map(str, files if isinstance(files, list) else [files])
            return [requirement for name in names for requirement in requirements_in(Need.RUN, self._source, name)]
        # Old releases of setuptools take it from setup.py even then, and new ones do not.
        is_sure = self._uses_setuptools and not self._is_settled("dependencies")
        argument = self._script.argument("install_requires")
        texts = argument.texts if argument else []
        found = [
            requirement._replace(is_sure=is_sure and text.is_sure)
            for text in texts
            for requirement in parse_requirement(Need.RUN, text.value, SETUP_PY, text.line)
        ]
        if argument is None:
            found = [requirement._replace(is_sure=is_sure) for requirement in self._from_cfg()]
        if argument and argument.is_empty:
            return []
        found = found or list(self._from_metadata())
        is_computed = argument or self._script.hides_arguments or self._script.mentions("install_requires")
        if is_computed and not found and not self._egg_info:
            return [unread(SETUP_PY, argument.line if argument else 1, "computes them")]
        return found

    def _option(self, key: str) -> tuple[str, int]:
        """Of setup.cfg, with its offset there."""
        found = re.search(rf"(?m)^{key}\s*[=:]", self._cfg_text)
        return self._cfg.get("options", key, fallback=""), found.start() if found else 0

    def _from_cfg(self) -> Iterator[Requirement]:
        value, offset = self._option("install_requires")
        if value.startswith("file:"):
            for name in value.removeprefix("file:").split(","):
                yield from requirements_in(Need.RUN, self._source, name.strip())
            return
        # As setuptools: on a single line, a semicolon parts two requirements.
        for line in filter(None, value.split("\n" if "\n" in value else ";")):
            offset = self._cfg_text.find(line, offset)
            yield from parse_requirement(Need.RUN, line, SETUP_CFG, line_at(self._cfg_text, offset))

    @cached_property
    def _egg_info(self) -> str | None:
        """The folder in which setuptools has noted what setup.py told it."""
        found = (re.fullmatch(r"((?:src/)?[^/]+\.egg-info)/PKG-INFO", path) for path in self._source.files_in(""))
        return next((each[1] for each in found if each), None)

    @cached_property
    def _patched_text(self) -> str:
        """The lines that patches put into the packaging files, or take out of them."""
        changed: set[bytes] = set()
        for file in (PYPROJECT, SETUP_PY, SETUP_CFG, "requirements.txt"):
            before, after = (set((it.read(file) or b"").splitlines()) for it in (self._source.source, self._source))
            changed |= before ^ after
        return plain_name(b"\n".join(changed).decode(errors="replace"))

    def _metadata(self, field: str) -> Iterator[tuple[str, int]]:
        head = text_of(self._source, PKG_INFO).partition("\n\n")[0]
        for line, text in enumerate(head.split("\n"), 1):
            if text.startswith(f"{field}:"):
                yield text.partition(":")[2].strip(), line

    def _from_metadata(self) -> Iterator[Requirement]:
        """It was written on the author's machine, and knows of no patch."""
        lines = [(text, PKG_INFO, line) for text, line in self._metadata("Requires-Dist")]
        if not lines and self._egg_info:
            file = f"{self._egg_info}/requires.txt"
            unconditional = re.split(r"(?m)^\[", text_of(self._source, file), maxsplit=1)[0]
            lines = [(text, file, line) for line, text in enumerate(unconditional.split("\n"), 1)]
        for requirement in (requirement for each in lines for requirement in parse_requirement(Need.RUN, *each)):
            if plain_name(requirement.name) not in self._patched_text:
                yield requirement._replace(is_sure=False)

    def _python(self) -> Requirement | None:
        def requirement(specifier: object, file: str, line: int, is_sure: bool) -> Requirement:
            return Requirement(Need.TOOL, "Python", str(specifier).replace(" ", ""), file, line, is_sure=is_sure)

        if specifier := self._setting("project", "requires-python"):
            return requirement(specifier, PYPROJECT, self._line_of("project", "requires-python"), True)
        is_sure = self._uses_setuptools and not self._is_settled("requires-python")
        argument = self._script.argument("python_requires")
        if argument and len(argument.texts) == 1:
            [text] = argument.texts
            return requirement(text.value, SETUP_PY, text.line, is_sure and text.is_sure)
        specifier, offset = self._option("python_requires")
        if specifier and not argument:
            return requirement(specifier, SETUP_CFG, line_at(self._cfg_text, offset), is_sure)
        if "python" in self._patched_text:
            return None
        return next(
            (requirement(text, PKG_INFO, line, False) for text, line in self._metadata("Requires-Python")), None
        )
