"""The test classes of a suite: which tests each has, and whether code may add more while the suite is imported."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property

from ecgen.software.pytorch.definitions import (
    PER_DEVICE,
    PER_PARAMETER,
    Definition,
    Definitions,
    Module,
    argument,
    last_name,
    names_bound,
    statements,
)
from ecgen.software.pytorch.naming import Function, Match
from ecgen.software.pytorch.values import UNKNOWN, Values

DEVICES = ("CPU", "CUDA", "META", "MPS", "XPU", "HPU", "XLA", "LAZY", "PRIVATEUSE1")
_USUAL_DEVICES = ("CPU", "CUDA")  # the others depend on the version and on settings
_ADDS_MEMBERS = re.compile(
    r"setattr\((?:cls|klass|\w*_?class|\w+_cls)\b|\b(?:locals|vars)\(\)(?:\[|\.update)|metaclass="
)
_MAKES_CLASSES = re.compile(r"\b(?:globals|locals|vars)\(\)|modules\[__name__\]|parameterized?_cl|\bload_tests\(")


class SuiteClass:
    """A class as a suite has it: as it is written, or as the copy for one device."""

    def __init__(self, definitions: Definitions, found: Definition, modules: list[Module], device: str) -> None:
        self.found = found
        self.name = names_bound(found.node)[0]
        self.device = device
        self._definitions = definitions
        self._modules = modules  # from the suite to the file that defines it
        lineage = list(definitions.lineage(found))
        self._classes = [each for each in lineage if isinstance(each, Definition)]
        self._other_bases = {each for each in lineage if isinstance(each, str)} - {"object", "ABC", "abc.ABC"}

    @property
    def homes(self) -> list[Module]:
        """The files of the class and of its bases."""
        return [each.module for each in self._classes]

    @property
    def is_unittest(self) -> bool:
        return bool(self._other_bases or self.device)

    @property
    def is_template(self) -> bool:
        return not self.device and bool(self._device_calls)

    @cached_property
    def presence(self) -> Match:
        """Whether the suite runs it."""
        if self.is_template:
            return Match.MAYBE if self._is_conditional(self._device_calls[0]) else Match.NO
        if not self.is_unittest and not self.name.startswith("Test"):
            return Match.MAYBE if getattr(self.found.node, "decorator_list", []) else Match.NO
        is_removed = any(re.search(rf"\bdel .*\b{self.name}|__test__|__all__", each.text) for each in self._modules)
        written = Match.MAYBE if is_removed or self._is_conditional(self.found.node) else Match.SURE
        if not self.device:
            return written
        return min(written, max(self._allows_device(module, call) for module, call in self._calls(PER_DEVICE)))

    @cached_property
    def functions(self) -> list[Function]:
        """Its tests, the inherited ones too. Only its own are made anew for a device."""
        functions: dict[str, list[Function]] = {}
        for owner in reversed(self._classes):
            body = getattr(owner.node, "body", [])
            device = self.device.lower() if owner == self.found else ""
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
        """Whether it may have tests that are not written in it or in its bases."""
        if any(not base.endswith("TestCase") for base in self._other_bases):
            return True
        if any(len(module.bound.get(self.name, [])) > 1 for module in self._modules):
            return True
        return any(self._may_gain_tests(each) for each in self._classes)

    def _may_gain_tests(self, owner: Definition) -> bool:
        name = names_bound(owner.node)[0]
        if name.endswith("TestCase") and not owner.module.path.startswith("test/"):
            return False
        names = {name, name + self.device}
        if any(names & module.handed_on for module in (owner.module, *self._modules)):
            return True
        code = [owner]
        for node in getattr(owner.node, "decorator_list", []):
            called = node.func if isinstance(node, ast.Call) else node
            if last_name(node) != PER_PARAMETER and (
                found := self._definitions.find(owner.module, ast.unparse(called))
            ):
                code.append(found)
        return any(_ADDS_MEMBERS.search(_text(each)) for each in code)

    def _is_expanded(self, owner: Definition) -> bool:
        name = names_bound(owner.node)[0]
        is_decorated = PER_PARAMETER in map(last_name, getattr(owner.node, "decorator_list", []))
        return is_decorated or any(module.calls(PER_PARAMETER, name) for module in (owner.module, *self._modules))

    def _calls(self, function: str) -> Iterator[tuple[Module, ast.Call]]:
        return ((module, call) for module in self._modules for call in module.calls(function, self.name))

    @cached_property
    def _device_calls(self) -> list[ast.Call]:
        return [call for _, call in self._calls(PER_DEVICE)]

    def _is_conditional(self, node: ast.AST) -> bool:
        bodies = (module.tree.body for module in self._modules)
        return not any(node in (each, getattr(each, "value", None)) for body in bodies for each in body)

    def _allows_device(self, module: Module, call: ast.Call) -> Match:
        values = Values(module, [])
        left_out, only = (values.of(argument(call, *place)) for place in ((2, "except_for"), (3, "only_for")))
        lists = [each if isinstance(each, list) else [each] for each in (left_out, only)]
        if self.device not in _USUAL_DEVICES or any(UNKNOWN in each for each in lists):
            return Match.MAYBE
        if self.device.lower() in lists[0] or (only and self.device.lower() not in lists[1]):
            return Match.NO
        return Match.MAYBE if self._is_conditional(call) else Match.SURE


def _has_parameters(function: Function) -> bool:
    return function.is_expanded and "parametrize" in map(last_name, getattr(function.node, "decorator_list", []))


def _text(found: Definition) -> str:
    return "\n".join(found.module.text.split("\n")[found.node.lineno - 1 : found.node.end_lineno])


def find_class(definitions: Definitions, suite: Module, name: str) -> SuiteClass | None:
    """The class of this name, if the source has it or its template."""
    origins = definitions.origins(suite, name)
    modules = [module for module, _ in origins]
    for module, own_name in origins:
        for device in DEVICES:
            template = own_name.removesuffix(device)
            if template != own_name and module.calls(PER_DEVICE, template):
                found = definitions.find(module, template)
                if found and isinstance(found.node, ast.ClassDef):
                    return SuiteClass(definitions, found, [*modules, found.module], device)
    for module, own_name in origins:
        for node in reversed(module.bound.get(own_name, [])):
            if isinstance(node, ast.ClassDef):
                return SuiteClass(definitions, Definition(module, node), modules, "")
    return None


def class_names(definitions: Definitions, suite: Module) -> set[str]:
    """The names in a suite that may be those of test classes."""
    names: set[str] = set()
    for module, _ in definitions.origins(suite, "*"):
        names.update(name for name, nodes in module.bound.items() if isinstance(nodes[-1], ast.ClassDef))
        names.update(name for name in module.imported if "Test" in name)
    return names


def may_make_class(definitions: Definitions, suite: Module, name: str) -> bool:
    """Whether code may give the suite a class of this name, which is not written anywhere."""
    for module, own_name in definitions.origins(suite, name):
        written = "|".join(each for each, nodes in module.bound.items() if isinstance(nodes[-1], ast.ClassDef))
        followed = rf"{PER_DEVICE}\(\s*(?:{written}),\s*globals\(\)"
        if own_name in module.bound or own_name in module.imported:
            return True
        if f"class {own_name}(" in module.text or _MAKES_CLASSES.search(re.sub(followed, "", module.text)):
            return True
    return False
