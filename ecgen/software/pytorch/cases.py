"""The code behind a test id. An id that cannot exist is refused, and one that cannot be confirmed has a doubt."""

from __future__ import annotations

import ast
import posixpath
import re
from functools import cache, cached_property, partial
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.patches.apply import PatchedSource
from ecgen.software.pytorch.case_names import UNKNOWN, CaseNames, Fit, Function, Values
from ecgen.software.pytorch.test_files import (
    PER_DEVICE,
    PER_PARAMETER,
    Definition,
    Definitions,
    Module,
    argument,
    callee,
    decorators_of,
    last_name,
    names_bound,
    statements,
)
from ecgen.suites import CaseId, tidy_suite
from ecgen.text import did_you_mean

_DEVICES = ("CPU", "CUDA", "META", "MPS", "XPU", "HPU", "XLA", "LAZY", "PRIVATEUSE1")
_USUAL_DEVICES = ("CPU", "CUDA")  # the others depend on the version and on settings
_ADDS_MEMBERS = re.compile(
    r"setattr\((?:cls|klass|\w*_?class|\w+_cls)\b|\b(?:locals|vars)\(\)(?:\[|\.update)|metaclass="
)
_MAKES_CLASSES = re.compile(r"\b(?:globals|locals|vars)\(\)|modules\[__name__\]|parameterized?_cl|\bload_tests\(")
# Code that gets at tests, or at classes, without naming them.
_LOOKS_UP_TESTS = re.compile(
    r"""getattr\((?:self|cls|type\(self\))[^,\n]*, *f?["']test|\b(?:dir|getmembers)\((?:self|cls)\)"""
    r"|globals\(\)\.(?:items|values|copy)|(?<!class)\.__subclasses__"
)
# Suites that run_test.py makes from another file.
_RUNS_FILE = {
    "test_cpp_extensions_aot_ninja": "test_cpp_extensions_aot",
    "test_cpp_extensions_aot_no_ninja": "test_cpp_extensions_aot",
}
_MAX_NAME = 1000


class Located(NamedTuple):
    """A case that may exist."""

    case: CaseId  # with its class, if it has one
    suite: Module
    definitions: Definitions
    function: Function | None = None  # None if code makes it, in a way that cannot be followed
    cls: _SuiteClass | None = None
    doubt: str | None = None

    @property
    def is_certain(self) -> bool:
        return self.doubt is None

    @property
    def is_unittest(self) -> bool:
        """Whether unittest can run the case. Otherwise only pytest can."""
        if self.cls:
            return self.cls.is_unittest
        return self.case.cls is not None and "[" not in self.case.case

    @property
    def device(self) -> str:
        return self.function.device if self.function else ""

    @property
    def written(self) -> ast.FunctionDef | None:
        """The `def` behind the case, if there is one among the tests."""
        function = self.function
        is_test_file = function and function.module.path.startswith("test/")
        return function.node if function and is_test_file and isinstance(function.node, ast.FunctionDef) else None

    @property
    def is_one_case(self) -> bool:
        """Whether its function makes no other case in its class."""
        name = "_".join(filter(None, (self.function.name, self.device))) if self.function else None
        return name == self.case.case and self.is_certain

    def is_unshared(self) -> bool:
        """Whether a test is one `def` that nothing calls, inherits, copies or imports a second time."""
        assert self.function
        homes = self.cls.homes if self.cls else [self.function.module]
        if any(_may_call(module, self.function.name) for module in {self.suite, *homes}):
            return False
        return self.has_own_class()

    def has_own_class(self) -> bool:
        """Whether the `def` stands in a class that nothing inherits, copies or imports a second time."""
        assert self.function
        function, cls, home = self.function, self.cls, self.function.module
        owner = cls.definition.node if cls else function.node
        is_own = cls is None or function.node in getattr(owner, "body", [])
        if not is_own or owner not in home.tree.body or (cls and cls.is_open):
            return False
        name = cls.name if cls else function.name
        # The suite's one use is its import.
        if _count_uses(home, name, function.name) or _count_uses(self.suite, name, function.name) > 1:
            return False
        # A suite that only makes an instance gets at a test by its name, or by how that begins.
        starts = "|".join(function.name[:length] for length in range(len("test"), len(function.name) + 1))
        picks_it = rf"""(?s:\A(?=.*\b{name}\(\))(?=.*(?:["'](?:{starts})["'{{]|\b{function.name}\b)))"""
        use = rf"\b{name}(?:{self.device.upper()})?\b(?!\(\))|{picks_it}" if cls else rf"\b{name}\b"
        return not self._is_in_other_suite(home, use)

    def has_own_id(self) -> bool:
        """Whether `self.id()` tells the case from all others: no other suite has a class of this name from here."""
        cls = self.cls
        if cls is None or not cls.is_test_case or self.case.cls != cls.name + cls.device:
            return False
        return not self._is_in_other_suite(cls.definition.module, rf"(?<![\w.'\"]){cls.name}(?:{cls.device})?\b")

    def _is_in_other_suite(self, home: Module, use: str) -> bool:
        source, suites = self.definitions.source, self.definitions.suites
        is_only_a_part = suites is not None and home.path.startswith("test/") and tidy_suite(home.path) not in suites
        if home is not self.suite and not is_only_a_part:
            return True
        # Whoever imports the suite gets the classes that it imported as well.
        return any(_is_imported(source, module, use, {home.path, self.suite.path}) for module in {home, self.suite})


class Cases:
    """The cases of one source."""

    def __init__(self, source: PatchedSource) -> None:
        self._source = source
        self.definitions = Definitions(source)
        self._names = CaseNames(self.definitions)
        self._read_class = cache(partial(_find_class, self.definitions))

    def locate(self, case: CaseId) -> Located:
        if len(case.case) > _MAX_NAME:
            raise self._refusal(case, f"its name is longer than the limit of {_MAX_NAME} characters")
        suite = self._read_suite(case)
        if case.cls is None:
            if located := self._locate_function(suite, case):
                return located
            case = self._add_class_to_id(suite, case)
        return self._locate_in_class(suite, case)

    def function_of(self, case: CaseId) -> Function | None:
        try:
            return self.locate(case).function
        except EcgenError:
            return None

    def _refusal(self, case: CaseId, cause: str) -> EcgenError:
        return EcgenError(f"cannot find the test {case}: {cause}", self._source.source.path)

    def _read_suite(self, case: CaseId) -> Module:
        path = f"test/{_RUNS_FILE.get(case.suite, case.suite)}.py"
        if suite := self.definitions.module(path):
            return suite
        if self._source.is_file(path):
            raise self._refusal(case, f"{path} is empty, or this Python cannot parse it")
        suites = (tidy_suite(name) for name in self._source.files_in("test") if name.endswith(".py"))
        raise self._refusal(case, f"there is no {path}{did_you_mean(case.suite, suites)}")

    def _locate_function(self, suite: Module, case: CaseId) -> Located | None:
        name = case.case.partition("[")[0]
        definition = self.definitions.find(suite, name)
        if definition is None:
            return None
        function = Function(name, definition.node, definition.module, [], takes_fixtures=True)
        fit = self._names.match(function, case.case)
        if fit is Fit.NO:
            raise self._refusal(
                case, f"{name} makes no case of this name; take the name, brackets and all, from the log"
            )
        is_sure = fit is Fit.SURE and definition.node in definition.module.tree.body
        doubt = None if is_sure else "its parameters are made at run time"
        return Located(case, suite, self.definitions, function, doubt=doubt)

    def _locate_in_class(self, suite: Module, case: CaseId) -> Located:
        name = str(case.cls)
        cls = self._read_class(suite, name)
        located = Located(case, suite, self.definitions, cls=cls)
        if cls is None:
            if _may_make_class(self.definitions, suite, name):
                return located._replace(doubt=f"{name} is not written in the source, but code may make it")
            nearest = did_you_mean(name, _class_names(self.definitions, suite))
            raise self._refusal(case, f"{suite.path} has no class {name}{nearest}")
        if cls.presence is Fit.NO:
            raise self._refusal(case, _explain_absence(cls))
        fit, function = self._find_function(cls, case.case)
        if function:
            return located._replace(function=function, doubt=_describe_doubt(fit, function, cls))
        if cls.is_open:
            return located._replace(doubt=f"it is not written in {cls.name}, but code may add it")
        raise self._refusal(case, f"{name} has no test that makes it{self._suggest_name(cls, case.case)}")

    def _find_function(self, cls: _SuiteClass, case: str) -> tuple[Fit, Function | None]:
        """Return the function that fits the case best, and how well. Of equal fits, the longest name counts."""
        fits: dict[tuple[Fit, int], Function] = {}
        for function in cls.functions:
            if fit := self._names.match(function, case):
                fits.setdefault((fit, len(function.name)), function)
        if not fits:
            return Fit.NO, None
        best = max(fits)
        return best[0], fits[best]

    def _suggest_name(self, cls: _SuiteClass, case: str) -> str:
        meant = [function for function in cls.functions if re.match(rf"{function.name}(?:$|[_\[])", case)]
        if not meant:
            return did_you_mean(case, {function.name for function in cls.functions})
        function = max(meant, key=lambda candidate: len(candidate.name))
        return f"; {function.name} makes cases such as {self._names.example(function)}. Take the name from the log"

    def _add_class_to_id(self, suite: Module, case: CaseId) -> CaseId:
        """Return the id with the one class that has such a case."""
        devices = ["", *(device for device in _DEVICES if f"_{device.lower()}" in case.case)]
        names = sorted({name + device for name in _class_names(self.definitions, suite) for device in devices})
        fits: dict[str, Fit] = {}
        for name in names:
            cls = self._read_class(suite, name)
            if cls and (fit := self._find_function(cls, case.case)[0]) and cls.presence:
                fits[name] = fit
        if not fits:
            raise self._refusal(case, "no class that is written in the suite has it; name its class")
        best = [name for name, fit in fits.items() if fit is max(fits.values())]
        if len(best) > 1:
            raise self._refusal(case, f"name its class, one of {', '.join(best)}")
        return case._replace(cls=best[0])


def _explain_absence(cls: _SuiteClass) -> str:
    name = cls.name
    if cls.device:
        return f"{name} is not run on {cls.device}"
    if cls.is_template:
        return f"{name} is only a template; its tests run in {name}CPU and {name}CUDA, with the device in their names"
    return f"{name} is not run itself; name a class that inherits or copies its tests"


def _describe_doubt(fit: Fit, function: Function, cls: _SuiteClass) -> str | None:
    if fit is Fit.MAYBE:
        return f"{function.name} gets its operators, parameters or dtypes at run time"
    if cls.presence is Fit.MAYBE or function.node not in function.scope:
        return "whether it exists is decided at run time"
    return None


class _SuiteClass:
    """A class as a suite has it: as it is written, or as the copy for one device."""

    def __init__(self, definitions: Definitions, definition: Definition, modules: list[Module], device: str) -> None:
        self.definition = definition
        self.name = names_bound(definition.node)[0]
        self.device = device
        self._definitions = definitions
        self._modules = modules  # from the suite to the file that defines it
        self._device_calls = [(module, call) for module in modules for call in module.calls(PER_DEVICE, self.name)]
        lineage = list(definitions.lineage(definition))
        self._classes = [cls for cls in lineage if isinstance(cls, Definition)]
        self._other_bases = {cls for cls in lineage if isinstance(cls, str)} - {"object", "ABC", "abc.ABC"}

    @property
    def homes(self) -> list[Module]:
        """The files of the class and of its bases."""
        return [cls.module for cls in self._classes]

    @property
    def is_unittest(self) -> bool:
        return bool(self._other_bases or self.device)

    @property
    def is_test_case(self) -> bool:
        """Whether it surely has the methods of unittest's TestCase."""
        return any(base.endswith("TestCase") for base in self._other_bases)

    @property
    def is_pytorchs(self) -> bool:
        """Whether it surely derives from PyTorch's TestCase, and not just from that of unittest."""
        bases = [(cls.module, ast.unparse(base)) for cls in self._classes for base in getattr(cls.node, "bases", [])]
        roots = (self._definitions.find(module, base) for module, base in bases if base.endswith("TestCase"))
        is_derived = any(root and root.module.path.startswith("torch/") for root in roots)
        return is_derived or any(base.startswith("torch.") and base.endswith("TestCase") for _, base in bases)

    def find_method(self, name: str) -> Definition | None:
        methods = (Definition(cls.module, node) for cls in self._classes for node in getattr(cls.node, "body", []))
        return next((method for method in methods if name in names_bound(method.node)), None)

    @property
    def is_template(self) -> bool:
        return not self.device and bool(self._device_calls)

    @cached_property
    def presence(self) -> Fit:
        """Whether the suite runs this class."""
        if self.is_template:
            _, first_call = self._device_calls[0]
            return Fit.MAYBE if self._is_conditional(first_call) else Fit.NO
        if not self.is_unittest and not self.name.startswith("Test"):
            return Fit.MAYBE if decorators_of(self.definition.node) else Fit.NO
        removal = re.compile(rf"\bdel .*\b{self.name}|__test__|__all__")
        is_removed = any(removal.search(module.text) for module in self._modules)
        written = Fit.MAYBE if is_removed or self._is_conditional(self.definition.node) else Fit.SURE
        if not self.device:
            return written
        return min(written, max(self._allows_device(module, call) for module, call in self._device_calls))

    @cached_property
    def functions(self) -> list[Function]:
        """The tests of the class, the inherited ones too. Only its own are made anew for a device."""
        functions: dict[str, list[Function]] = {}
        for owner in reversed(self._classes):
            body = getattr(owner.node, "body", [])
            device = self.device.lower() if owner == self.definition else ""
            facts = (owner.module, body, device, bool(device) or self._is_expanded(owner), not self.is_unittest)
            for node in statements(body):
                for name in names_bound(node):
                    # A function with parameters gives way to its cases, so a subclass does not replace those.
                    kept = functions.get(name, [])
                    if node in body and not device:
                        kept = [old for old in kept if old.scope is not body and _has_parameters(old)]
                    functions[name] = [*kept, Function(name, node, *facts)]
        return [function for name, same in functions.items() if name.startswith("test") for function in same]

    @cached_property
    def is_open(self) -> bool:
        """Whether the class may have tests that are not written in it or in its bases."""
        if any(not base.endswith("TestCase") for base in self._other_bases):
            return True
        if any(len(module.bound.get(self.name, [])) > 1 for module in self._modules):
            return True
        return any(self._may_gain_tests(cls) for cls in self._classes)

    def _may_gain_tests(self, owner: Definition) -> bool:
        name = names_bound(owner.node)[0]
        if name.endswith("TestCase") and not owner.module.path.startswith("test/"):
            return False
        names = {name, name + self.device}
        if any(names & module.names_passed_on for module in (owner.module, *self._modules)):
            return True
        decorators = [callee(node) for node in decorators_of(owner.node) if last_name(node) != PER_PARAMETER]
        definitions = [owner, *(self._definitions.find(owner.module, ast.unparse(node)) for node in decorators)]
        return any(_ADDS_MEMBERS.search(_source_text(definition)) for definition in definitions if definition)

    def _is_expanded(self, owner: Definition) -> bool:
        name = names_bound(owner.node)[0]
        is_decorated = PER_PARAMETER in map(last_name, decorators_of(owner.node))
        return is_decorated or any(module.calls(PER_PARAMETER, name) for module in (owner.module, *self._modules))

    def _is_conditional(self, node: ast.AST) -> bool:
        top_level = (statement for module in self._modules for statement in module.tree.body)
        return not any(node in (statement, getattr(statement, "value", None)) for statement in top_level)

    def _allows_device(self, module: Module, call: ast.Call) -> Fit:
        values = Values(module, [])
        except_for = values.of(argument(call, 2, "except_for"))
        only_for = values.of(argument(call, 3, "only_for"))
        left_out = except_for if isinstance(except_for, list) else [except_for]
        allowed = only_for if isinstance(only_for, list) else [only_for]
        if self.device not in _USUAL_DEVICES or UNKNOWN in left_out + allowed:
            return Fit.MAYBE
        if self.device.lower() in left_out or (only_for and self.device.lower() not in allowed):
            return Fit.NO
        return Fit.MAYBE if self._is_conditional(call) else Fit.SURE


def _has_parameters(function: Function) -> bool:
    return function.is_expanded and "parametrize" in map(last_name, decorators_of(function.node))


def _source_text(definition: Definition) -> str:
    return "\n".join(definition.module.text.split("\n")[definition.node.lineno - 1 : definition.node.end_lineno])


def _find_class(definitions: Definitions, suite: Module, name: str) -> _SuiteClass | None:
    """Return the class of this name, if the source has it or its template."""
    origins = definitions.origins(suite, name)
    modules = [module for module, _ in origins]
    for module, own_name in origins:
        for device in _DEVICES:
            template = own_name.removesuffix(device)
            if template != own_name and module.calls(PER_DEVICE, template):
                definition = definitions.find(module, template)
                if definition and isinstance(definition.node, ast.ClassDef):
                    return _SuiteClass(definitions, definition, [*modules, definition.module], device)
    for module, own_name in origins:
        for node in reversed(module.bound.get(own_name, [])):
            if isinstance(node, ast.ClassDef):
                return _SuiteClass(definitions, Definition(module, node), modules, "")
    return None


def _class_names(definitions: Definitions, suite: Module) -> set[str]:
    """Return the names in a suite that may be those of test classes."""
    names: set[str] = set()
    for module, _ in definitions.origins(suite, "*"):
        names.update(name for name, nodes in module.bound.items() if isinstance(nodes[-1], ast.ClassDef))
        names.update(name for name in module.imported if "Test" in name)
    return names


def _may_make_class(definitions: Definitions, suite: Module, name: str) -> bool:
    """Whether code may give the suite a class of this name, which is not written anywhere."""
    for module, own_name in definitions.origins(suite, name):
        written = "|".join(cls for cls, nodes in module.bound.items() if isinstance(nodes[-1], ast.ClassDef))
        followed = rf"{PER_DEVICE}\(\s*(?:{written}),\s*globals\(\)"
        if own_name in module.bound or own_name in module.imported:
            return True
        if f"class {own_name}(" in module.text or _MAKES_CLASSES.search(re.sub(followed, "", module.text)):
            return True
    return False


def _strip_comments(module: Module) -> str:
    return re.sub(r"(?m)^[ \t]*#.*", "", module.text)


def _may_call(module: Module, test: str) -> bool:
    return bool(re.search(rf"(?<!def )\b{test}\b", _strip_comments(module)) or _LOOKS_UP_TESTS.search(module.text))


def _count_uses(module: Module, name: str, test: str) -> int:
    """Count the places that may get at this test through the name of its class."""
    harmless = "|".join(
        [
            rf"(?:class |def |super\(|(?:{PER_PARAMETER}|{PER_DEVICE})\(\s*){name}\b",
            rf"\b{name}\.(?!{test}\b|__)",
            rf"\"\.{name}\.\w+\"",  # as an earlier patch compares it with self.id()
            rf"(?<=skipOps\()\s*['\"]{name}['\"]",
        ]
    )
    return len(re.findall(rf"\b{name}\b", re.sub(harmless, "", _strip_comments(module))))


def _is_imported(source: PatchedSource, module: Module, use: str, known: set[str]) -> bool:
    stem = posixpath.basename(module.path.removesuffix("/__init__.py")).removesuffix(".py")
    word = re.escape(stem)
    importing = re.compile(rf"(?m)^[ \t]*(?:from|import) .*\b{word}\b|^[ \t]+{word},|import_module\(.*{word}")
    using = re.compile(rf"\b{word} import \*|{use}|\({word}[,)]|{word}\.__dict__")
    paths = (path for path in source.files_in("test") if path.endswith(".py") and path not in known)
    texts = ((source.read(path) or b"").decode(errors="replace") for path in paths)
    return any(stem in text and importing.search(text) and using.search(text) for text in texts)
