"""The requirements of a Python package: from pyproject.toml, or else setup.py, setup.cfg or PKG-INFO."""

from __future__ import annotations

import ast
import configparser
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ecgen.patches.apply import PatchedSource
from ecgen.patches.outline import parse_python
from ecgen.software.requirements import Need, Requirement, line_at, parse_requirement, requirements_in, text_of, unread
from ecgen.text import plain_name

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PYPROJECT, SETUP_PY, SETUP_CFG, PKG_INFO = "pyproject.toml", "setup.py", "setup.cfg", "PKG-INFO"
_MAX_STEPS = 10  # from one variable to the next
_GROWING = ("append", "extend")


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
        self._script = _SetupScript(source.read(SETUP_PY) or b"")
        if not self._script.is_valid:
            self._invalid.append(SETUP_PY)

    def requirements(self) -> list[Requirement]:
        invalid = (unread(file, 1, "begins a file that cannot be parsed") for file in self._invalid)
        return [*self._to_run(), *filter(None, [self._python()]), *self._to_build(), *invalid]

    def _to_build(self) -> Iterator[Requirement]:
        """Yield only the lower bounds. The rest is there to make wheels that run anywhere, as are all on numpy."""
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
        match = re.compile(rf"(?m)^[ \t]*{key}[ \t]*=").search(toml, start)
        start = match.start() if match else start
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
        if argument is None:
            requirements = [requirement._replace(is_sure=is_sure) for requirement in self._from_cfg()]
        elif argument.is_empty:
            return []
        else:
            requirements = [
                requirement._replace(is_sure=is_sure and text.is_sure)
                for text in argument.texts
                for requirement in parse_requirement(Need.RUN, text.value, SETUP_PY, text.line)
            ]
        requirements = requirements or list(self._from_metadata())
        is_computed = argument or self._script.hides_arguments or self._script.mentions("install_requires")
        if is_computed and not requirements and not self._egg_info:
            return [unread(SETUP_PY, argument.line if argument else 1, "computes them")]
        return requirements

    def _option(self, key: str) -> tuple[str, int]:
        """Return an option of setup.cfg, with its offset there."""
        match = re.search(rf"(?m)^{key}\s*[=:]", self._cfg_text)
        return self._cfg.get("options", key, fallback=""), match.start() if match else 0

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
        matches = (re.fullmatch(r"((?:src/)?[^/]+\.egg-info)/PKG-INFO", path) for path in self._source.files_in(""))
        return next((match[1] for match in matches if match), None)

    @cached_property
    def _patched_text(self) -> str:
        """The lines that patches put into the packaging files, or take out of them."""
        changed: set[bytes] = set()
        for file in (PYPROJECT, SETUP_PY, SETUP_CFG, "requirements.txt"):
            before, after = (
                set((state.read(file) or b"").splitlines()) for state in (self._source.source, self._source)
            )
            changed |= before ^ after
        return plain_name(b"\n".join(changed).decode(errors="replace"))

    def _metadata(self, field: str) -> Iterator[tuple[str, int]]:
        head = text_of(self._source, PKG_INFO).partition("\n\n")[0]
        for line, text in enumerate(head.split("\n"), 1):
            if text.startswith(f"{field}:"):
                yield text.partition(":")[2].strip(), line

    def _from_metadata(self) -> Iterator[Requirement]:
        """Yield the requirements that were noted on the author's machine, less those that a patch touches."""
        lines = [(text, PKG_INFO, line) for text, line in self._metadata("Requires-Dist")]
        if not lines and self._egg_info:
            file = f"{self._egg_info}/requires.txt"
            unconditional = re.split(r"(?m)^\[", text_of(self._source, file), maxsplit=1)[0]
            lines = [(text, file, line) for line, text in enumerate(unconditional.split("\n"), 1)]
        for text, file, line in lines:
            for requirement in parse_requirement(Need.RUN, text, file, line):
                if plain_name(requirement.name) not in self._patched_text:
                    yield requirement._replace(is_sure=False)

    def _python(self) -> Requirement | None:
        def require_python(specifier: object, file: str, line: int, is_sure: bool) -> Requirement:
            return Requirement(Need.TOOL, "Python", str(specifier).replace(" ", ""), file, line, is_sure=is_sure)

        if specifier := self._setting("project", "requires-python"):
            return require_python(specifier, PYPROJECT, self._line_of("project", "requires-python"), True)
        is_sure = self._uses_setuptools and not self._is_settled("requires-python")
        argument = self._script.argument("python_requires")
        if argument and len(argument.texts) == 1:
            [text] = argument.texts
            return require_python(text.value, SETUP_PY, text.line, is_sure and text.is_sure)
        specifier, offset = self._option("python_requires")
        if specifier and not argument:
            return require_python(specifier, SETUP_CFG, line_at(self._cfg_text, offset), is_sure)
        if "python" in self._patched_text:
            return None
        return next(
            (require_python(text, PKG_INFO, line, False) for text, line in self._metadata("Requires-Python")), None
        )


class _Text(NamedTuple):
    """A string, and its line."""

    value: str
    line: int
    is_sure: bool  # nothing takes it out again, and no condition decides on it


class _Argument(NamedTuple):
    """What is known of one keyword argument."""

    line: int
    texts: list[_Text]
    is_empty: bool  # it is written as an empty list


class _SetupScript:
    """The strings that a setup.py passes to `setup`, as far as its syntax tree shows them."""

    def __init__(self, content: bytes) -> None:
        module = parse_python(content)
        self.is_valid = module is not None
        tree = module or ast.Module([], [])
        self._parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self._calls = [node for node in self._parents if isinstance(node, ast.Call) and _called_name(node) == "setup"]
        self._uses: dict[str, list[ast.Name]] = {}
        for node in self._parents:
            if isinstance(node, ast.Name):
                self._uses.setdefault(node.id, []).append(node)

    @property
    def hides_arguments(self) -> bool:
        """Whether `setup` gets `**` of something that is not written out."""
        unpacked = [keyword.value for call in self._calls for keyword in call.keywords if keyword.arg is None]
        return any(self._written_dict(node) is None for node in unpacked)

    def argument(self, name: str) -> _Argument | None:
        for call in self._calls:
            is_sure = len(self._calls) == 1 and self._is_always_run(call)
            for keyword in call.keywords:
                value = keyword.value if keyword.arg == name else None
                if keyword.arg is None:
                    value, is_sure = self._entry(keyword.value, name), is_sure and self.mentions(name) == 1
                if value is not None:
                    texts = list(self._texts(value, is_sure, set()))
                    return _Argument(value.lineno, texts, self._is_empty(value))
        return None

    def _is_empty(self, node: ast.expr) -> bool:
        values = [value for _, value in self._assigned(node)] if isinstance(node, ast.Name) else [node]
        is_filled_later = isinstance(node, ast.Name) and len(self._uses[node.id]) != 2
        return not is_filled_later and [getattr(value, "elts", None) for value in values] == [[]]

    def mentions(self, key: str) -> int:
        """Count the mentions of a key. More than one means that the entry of a dict is changed later."""
        return sum(key in (getattr(node, "arg", None), getattr(node, "value", None)) for node in self._parents)

    def _entry(self, node: ast.expr, key: str) -> ast.expr | None:
        """Return one entry of the dict behind `**metadata`."""
        return (self._written_dict(node) or {}).get(key)

    def _written_dict(self, node: ast.expr) -> dict[object, ast.expr] | None:
        for _, value in self._assigned(node) if isinstance(node, ast.Name) else [(node, node)]:
            if isinstance(value, ast.Call) and _called_name(value) == "dict":
                return {keyword.arg: keyword.value for keyword in value.keywords}
            if isinstance(value, ast.Dict):
                return {getattr(name, "value", None): entry for name, entry in zip(value.keys, value.values)}
        return None

    def _texts(self, node: ast.expr, is_sure: bool, followed: set[str]) -> Iterator[_Text]:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            is_block = node.end_lineno != node.lineno
            for offset, text in enumerate(node.value.split("\n")):
                yield _Text(text, node.lineno + offset * is_block, is_sure)
        elif isinstance(node, (ast.List, ast.Tuple)):
            for item in node.elts:
                yield from self._texts(item, is_sure, followed)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and self._holds_lists(node):
            yield from self._texts(node.left, is_sure, followed)
            yield from self._texts(node.right, is_sure, followed)
        elif isinstance(node, ast.Name) and node.id not in followed and len(followed) < _MAX_STEPS:
            followed.add(node.id)
            yield from self._variable(node, is_sure, followed)

    def _holds_lists(self, node: ast.BinOp) -> bool:
        """Whether a sum joins lists, and not strings as in `"numpy>=" + least`."""
        is_item = isinstance(self._parents[node], (ast.List, ast.Tuple))
        has_list = any(isinstance(part, (ast.List, ast.Tuple)) for part in ast.walk(node))
        return not is_item and has_list

    def _variable(self, node: ast.Name, is_sure: bool, followed: set[str]) -> Iterator[_Text]:
        assigned = self._assigned(node)
        is_sure = is_sure and len(assigned) == 1 and not any(map(self._may_shrink, self._uses[node.id]))
        for statement, value in (*assigned, *self._added(node)):
            if self._is_always_run(statement):
                yield from self._texts(value, is_sure, followed)

    def _assigned(self, node: ast.Name) -> list[tuple[ast.AST, ast.expr]]:
        statements = (self._parents[use] for use in self._uses[node.id] if isinstance(use.ctx, ast.Store))
        return [
            (statement, statement.value)
            for statement in statements
            if isinstance(statement, (ast.Assign, ast.AnnAssign)) and statement.value
        ]

    def _added(self, node: ast.Name) -> Iterator[tuple[ast.AST, ast.expr]]:
        for use in self._uses[node.id]:
            parent = self._parents[use]
            call = self._parents.get(parent)
            if isinstance(parent, ast.AugAssign) and parent.target is use and isinstance(parent.value, ast.List):
                yield parent, parent.value
            elif isinstance(call, ast.Call) and call.func is parent and _called_name(call) in _GROWING and call.args:
                yield call, ast.List(call.args[:1], ast.Load()) if _called_name(call) == "extend" else call.args[0]

    def _may_shrink(self, use: ast.Name) -> bool:
        """Whether this use of a variable may take something out of it, or change a string."""
        parent = self._parents[use]
        if isinstance(parent, ast.Attribute):
            return parent.attr not in _GROWING
        if isinstance(parent, ast.Subscript):
            return not isinstance(parent.ctx, ast.Load)
        if isinstance(parent, ast.AugAssign) and parent.target is use:
            return isinstance(parent.value, (ast.Constant, ast.JoinedStr))
        if isinstance(parent, ast.Call):
            return _called_name(parent) not in ("print", "len", "list", "join", *_GROWING)
        return not isinstance(use.ctx, ast.Load) and not isinstance(parent, (ast.Assign, ast.AnnAssign))

    def _is_always_run(self, node: ast.AST) -> bool:
        while node in self._parents:
            node = self._parents[node]
            is_main = isinstance(node, ast.If) and getattr(getattr(node.test, "left", None), "id", "") == "__name__"
            if isinstance(node, (ast.If, ast.For, ast.While, ast.ExceptHandler, ast.IfExp)) and not is_main:
                return False
            if type(node).__name__ == "Match" or (isinstance(node, ast.Try) and node.handlers):
                return False
        return True


def _called_name(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))
