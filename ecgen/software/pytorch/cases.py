"""Finds the code behind a test id, and whether a decorator on that code would skip this case and no other."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.patches.applying import PatchedSource
from ecgen.patches.syntax import parse_python
from ecgen.suites import CaseId
from ecgen.text import did_you_mean

_DEVICES = ("CPU", "CUDA", "META", "Meta", "MPS", "XPU", "HPU", "XLA", "LAZY", "PRIVATEUSE1")
_DTYPE = (
    r"(bool|q?u?int(1|2|4|8|16|32|64)(x\d)?|bfloat16|float(16|32|64)|float[48]_e\w+|complex(32|64|128)|bits\w+|None)"
)
_PER_DEVICE = "instantiate_device_type_tests"
_PER_PARAMETER = "instantiate_parametrized_tests"
# Suites that run_test.py makes from another file.
_RUNS_FILE = {
    "test_cpp_extensions_aot_ninja": "test_cpp_extensions_aot",
    "test_cpp_extensions_aot_no_ninja": "test_cpp_extensions_aot",
}


class Located(NamedTuple):
    case: CaseId  # with its class, if it has one
    suite_file: str
    plain_in: str | None  # the file in which a decorator on its `def` is exact
    is_certain: bool = True  # False if the suite makes its tests in a way that cannot be followed


class _Module:
    def __init__(self, path: str, text: bytes, tree: ast.Module) -> None:
        self.path = path
        self.text = text.decode(errors="replace")
        self.tree = tree
        statements = list(_top_level(tree.body))
        self.classes = {node.name: node for node in statements if isinstance(node, ast.ClassDef)}
        self.imports = [node for node in statements if isinstance(node, ast.ImportFrom)]
        self.functions = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}

    @cached_property
    def calls(self) -> dict[str, set[str]]:
        """For each name, the functions that it is handed to."""
        handed: dict[str, set[str]] = {}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Call):
                for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
                    if isinstance(argument, ast.Name):
                        handed.setdefault(argument.id, set()).add(ast.unparse(node.func).rpartition(".")[2])
        return handed


class _Class(NamedTuple):
    module: _Module
    node: ast.ClassDef


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        yield node
        if isinstance(node, (ast.If, ast.Try, ast.With)):
            yield from _top_level(node.body + getattr(node, "orelse", []))


class Cases:
    def __init__(self, tree: PatchedSource) -> None:
        self._tree = tree
        self._modules: dict[str, _Module | None] = {}

    def locate(self, case: CaseId) -> Located:
        path = f"test/{_RUNS_FILE.get(case.suite, case.suite)}.py"
        suite = self._module(path)
        if suite is None:
            if self._tree.is_file(path):
                raise self._refusal(case, f"this Python cannot parse {path}")
            suites = (name[len("test/") : -len(".py")] for name in self._tree.files_in("test") if name.endswith(".py"))
            raise self._refusal(case, f"there is no {path}{did_you_mean(case.suite, suites)}")
        if case.cls is None:
            if (function := case.case.partition("[")[0]) in suite.functions:
                return Located(case, path, path if function == case.case else None)
            case = case._replace(cls=self._guess_class(suite, case))
        found, device = self._template(suite, str(case.cls))
        if found is None:
            return self._made_at_run_time(suite, case)
        if self._defines(found, device, case.case):
            return Located(
                case, path, found.module.path if not device and self._is_plain(found, case.case, suite) else None
            )
        if self._is_open_ended(found, suite, case.case):
            return Located(case, path, None, is_certain=False)
        if case.case in self._tests(found):
            raise self._refusal(
                case,
                f"its cases have longer names, such as {case.case}_{device.lower() or '...'}; take one from the log",
            )
        raise self._refusal(
            case, f"{found.node.name} has no test that makes it{did_you_mean(case.case, self._tests(found))}"
        )

    def has(self, case: CaseId) -> bool:
        try:
            return self.locate(case).is_certain
        except EcgenError:
            return False

    def _refusal(self, case: CaseId, cause: str) -> EcgenError:
        return EcgenError(f"cannot skip {case}: {cause}", self._tree.source.path)

    def _module(self, path: str) -> _Module | None:
        if path not in self._modules:
            text = self._tree.read(path)
            tree = parse_python(text)
            self._modules[path] = _Module(path, text, tree) if text is not None and tree else None
        return self._modules[path]

    def _imported(self, module: _Module, node: ast.ImportFrom) -> _Module | None:
        name = (node.module or "").replace(".", "/")
        here = posixpath.join(posixpath.dirname(module.path), *[".."] * max(0, node.level - 1))
        stems = [posixpath.normpath(posixpath.join(here, name)), *([] if node.level else [f"test/{name}", name])]
        paths = (f"{stem}{ending}" for stem in stems for ending in (".py", "/__init__.py"))
        path = next(
            (path for path in paths if path.startswith(("test/", "torch/testing/")) and self._tree.is_file(path)), None
        )
        return self._module(path) if path else None

    def _resolve(self, module: _Module, name: str, depth: int = 0) -> _Class | None:
        if name in module.classes:
            return _Class(module, module.classes[name])
        for node in module.imports if depth < 5 else []:  # a stand-in for a failed import comes second
            for alias in node.names:
                other = self._imported(module, node) if (alias.asname or alias.name) in (name, "*") else None
                if other and (found := self._resolve(other, name if alias.name == "*" else alias.name, depth + 1)):
                    return found
        return None

    def _template(self, suite: _Module, name: str) -> tuple[_Class | None, str]:
        """The class in the source, and the device if the id names the copy made for one."""
        for device in _DEVICES:
            stem = name.removesuffix(device)
            # The suite may import the copy, from the file that makes it.
            importing = (node for node in suite.imports if any(alias.name == name for alias in node.names))
            home = next(filter(None, (self._imported(suite, node) for node in importing)), suite)
            if stem != name and (found := self._resolve(home, stem)) and self._is_per_device(found, suite):
                return found, device
        found = self._resolve(suite, name)
        if found and self._is_per_device(found, suite):
            cause = (
                f"{name} is only a template; its tests run in {name}CPU and {name}CUDA, with the device in their names"
            )
            raise EcgenError(f"cannot skip a test of {name}: {cause}", self._tree.source.path)
        return found, ""

    @staticmethod
    def _uses(found: _Class, suite: _Module) -> set[str]:
        decorators = {ast.unparse(node).rpartition(".")[2] for node in found.node.decorator_list}
        return decorators.union(*(module.calls.get(found.node.name, ()) for module in (found.module, suite))) - {
            "super"
        }

    def _is_per_device(self, found: _Class, suite: _Module) -> bool:
        return _PER_DEVICE in self._uses(found, suite)

    def _lineage(self, found: _Class, depth: int = 0) -> Iterator[_Class]:
        yield found
        for base in found.node.bases if depth < 8 else ():
            is_framework = ast.unparse(base).rpartition(".")[2] in ("TestCase", "object")
            if not is_framework and (parent := self._resolve(found.module, ast.unparse(base))) and parent != found:
                yield from self._lineage(parent, depth + 1)

    def _tests(self, found: _Class) -> dict[str, bool]:
        """The tests of a class, and whether each has decorators, which may multiply it."""
        tests: dict[str, bool] = {}
        for node in (node for each in self._lineage(found) for node in _top_level(each.node.body)):
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                tests.setdefault(node.name, bool(node.decorator_list))
            elif isinstance(node, ast.Assign):
                tests.setdefault(ast.unparse(node.targets[0]), True)
        return {name: is_decorated for name, is_decorated in tests.items() if name.startswith("test")}

    def _defines(self, found: _Class, device: str, case: str) -> bool:
        for name, is_decorated in self._tests(found).items():
            rest = case[len(name) :] if case.startswith(name) else None
            if rest is not None and device:
                if rest == f"_{device.lower()}" or (
                    is_decorated and re.fullmatch(rf"(_.*)?_{device.lower()}(_{_DTYPE})*", rest)
                ):
                    return True
            elif (
                rest is not None
                and (bool(rest) and rest[0] in "_[") == self._is_multiplied(found, name)
                and rest[:1] in "_["
            ):
                return True
        return False

    def _is_multiplied(self, found: _Class, name: str) -> bool:
        functions = (
            node for each in self._lineage(found) for node in each.node.body if getattr(node, "name", "") == name
        )
        decorators = getattr(next(functions, None), "decorator_list", [])
        return any(re.search(r"(?i)paramet|^(ops|modules|optims)\(", ast.unparse(node)) for node in decorators)

    def _is_open_ended(self, found: _Class, suite: _Module, case: str) -> bool:
        """Whether code adds tests to the class while the suite is imported."""
        uses = {use for each in self._lineage(found) for use in self._uses(each, suite)}
        if any(re.search(r"(?i)setattr|copy_tests|add_|generate|make_|create|install", use) for use in uses):
            return True
        if any(
            "setattr" in ast.unparse(each.node) and "classmethod" in ast.unparse(each.node)
            for each in self._lineage(found)
        ):
            return True
        # A decorator of the suite's own may parametrize too.
        multiplies = _PER_PARAMETER in uses and any(
            case.startswith(f"{name}_") for name, is_decorated in self._tests(found).items() if is_decorated
        )
        has_unknown_base = any(
            isinstance(base, (ast.Call, ast.Attribute)) and "TestCase" not in ast.unparse(base)
            for base in found.node.bases
        )
        return multiplies or has_unknown_base

    def _is_plain(self, found: _Class, case: str, suite: _Module) -> bool:
        """One `def`, in one class, which nothing inherits, copies or imports a second time."""
        name, module = found.node.name, found.module
        is_own = [node.name for node in found.node.body if isinstance(node, ast.FunctionDef)].count(case) == 1
        if not is_own or found.node not in module.tree.body or not module.path.startswith("test/"):
            return False
        harmless = rf"class {name}\b|super\({name}\b|{_PER_PARAMETER}\(\s*{name}\b|\b{name}\.(?!test)|#.*"
        if re.search(rf"\b{name}\b", re.sub(harmless, "", module.text)):
            return False
        stem = posixpath.basename(module.path).removesuffix(".py").encode()
        importing = re.compile(rb"(?m)^\s*from [\w.]*\b%s import \*|\b%s\b" % (re.escape(stem), name.encode()))
        for path in self._tree.files_in("test"):
            if path.endswith(".py") and path not in (module.path, suite.path):
                text = self._tree.read(path) or b""
                if (
                    stem in text
                    and re.search(rb"(?m)^\s*(?:from|import) [^\n]*\b%s\b|^\s+%s,$" % (stem, stem), text)
                    and importing.search(text)
                ):
                    return False
        return module is suite or len(re.findall(rf"\b{name}\b", suite.text)) <= 1

    def _guess_class(self, suite: _Module, case: CaseId) -> str:
        names = {
            *suite.classes,
            *(alias.asname or alias.name for node in suite.imports for alias in node.names if "Test" in alias.name),
        }
        candidates = []
        for name in sorted(names):
            if found := self._resolve(suite, name):
                devices = (
                    [device for device in _DEVICES if device != "Meta"] if self._is_per_device(found, suite) else [""]
                )
                candidates += [name + device for device in devices if self._defines(found, device, case.case)]
        if len(candidates) != 1:
            raise self._refusal(
                case,
                f"name its class, one of {', '.join(candidates)}" if candidates else "no class of the suite has it",
            )
        return candidates[0]

    def _made_at_run_time(self, suite: _Module, case: CaseId) -> Located:
        """A class that is not written anywhere must come from code that makes classes, and its test from some `def`."""
        makes_classes = re.search(rf"(?m)globals\(\)(?:\[|\.update)|^\s*{case.cls} = ", suite.text)
        if makes_classes:
            folders = (posixpath.dirname(suite.path), "torch/testing/_internal/distributed")
            paths = (path for folder in folders for path in self._tree.files_in(folder) if path.endswith(".py"))
            stems = {case.case, *(case.case[: cut.start()] for cut in list(re.finditer("_", case.case))[1:])}
            wanted = re.compile(
                rb"(?:def |    )(?:%s)(?:\(| = )" % b"|".join(re.escape(stem.encode()) for stem in stems)
            )
            if any(wanted.search(self._tree.read(path) or b"") for path in paths):
                return Located(case, suite.path, None, is_certain=False)
        cause = "no test of the source makes it" if makes_classes else f"{suite.path} has no class {case.cls}"
        raise self._refusal(case, cause + ("" if makes_classes else did_you_mean(str(case.cls), suite.classes)))
