"""Finds the code behind a test id. Refuses an id that cannot exist, and says what it cannot confirm."""

from __future__ import annotations

import re
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.patches.applying import PatchedSource
from ecgen.software.pytorch.classes import DEVICES, SuiteClass, class_names, find_class, may_make_class
from ecgen.software.pytorch.definitions import Definitions, Module
from ecgen.software.pytorch.naming import Function, Match, Naming
from ecgen.software.pytorch.sharing import is_alone
from ecgen.suites import CaseId
from ecgen.text import did_you_mean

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
    function: Function | None = None  # None if code makes it, in a way that cannot be followed
    cls: SuiteClass | None = None
    doubt: str | None = None

    @property
    def is_certain(self) -> bool:
        return self.doubt is None

    @property
    def is_unittest(self) -> bool:
        """Otherwise only pytest can run it."""
        if self.cls:
            return self.cls.is_unittest
        return self.case.cls is not None and "[" not in self.case.case

    def file_to_decorate(self, source: PatchedSource) -> str | None:
        """The file in which a decorator on its `def` reaches this case and no other."""
        function = self.function
        if not function or function.name != self.case.case or not self.is_certain:
            return None
        return function.module.path if is_alone(source, function, self.cls, self.suite) else None


class Cases:
    """The cases of one source."""

    def __init__(self, source: PatchedSource) -> None:
        self._source = source
        self._definitions = Definitions(source)
        self._naming = Naming(self._definitions)
        self._classes: dict[tuple[Module, str], SuiteClass | None] = {}

    def locate(self, case: CaseId) -> Located:
        if len(case.case) > _MAX_NAME:
            raise self._refusal(case, f"its name is longer than the limit of {_MAX_NAME} characters")
        suite = self._suite(case)
        if case.cls is None:
            return self._as_function(suite, case) or self._in_class(suite, self._with_class(suite, case))
        return self._in_class(suite, case)

    def file_of(self, case: CaseId) -> str | None:
        try:
            function = self.locate(case).function
        except EcgenError:
            return None
        return function.module.path if function else None

    def _refusal(self, case: CaseId, cause: str) -> EcgenError:
        return EcgenError(f"cannot find the test {case}: {cause}", self._source.source.path)

    def _suite(self, case: CaseId) -> Module:
        path = f"test/{_RUNS_FILE.get(case.suite, case.suite)}.py"
        if suite := self._definitions.module(path):
            return suite
        if self._source.is_file(path):
            raise self._refusal(case, f"{path} is empty, or this Python cannot parse it")
        suites = (name[len("test/") : -len(".py")] for name in self._source.files_in("test") if name.endswith(".py"))
        raise self._refusal(case, f"there is no {path}{did_you_mean(case.suite, suites)}")

    def _class(self, suite: Module, name: str) -> SuiteClass | None:
        if (suite, name) not in self._classes:
            self._classes[suite, name] = find_class(self._definitions, suite, name)
        return self._classes[suite, name]

    def _as_function(self, suite: Module, case: CaseId) -> Located | None:
        name = case.case.partition("[")[0]
        found = self._definitions.find(suite, name)
        if found is None:
            return None
        function = Function(name, found.node, found.module, [], takes_fixtures=True)
        fit = self._naming.match(function, case.case)
        if fit is Match.NO:
            raise self._refusal(
                case, f"{name} makes no case of this name; take the name, brackets and all, from the log"
            )
        is_sure = fit is Match.SURE and found.node in found.module.tree.body
        return Located(case, suite, function, doubt=None if is_sure else "its parameters are made at run time")

    def _in_class(self, suite: Module, case: CaseId) -> Located:
        name = str(case.cls)
        cls = self._class(suite, name)
        if cls is None:
            if may_make_class(self._definitions, suite, name):
                return Located(case, suite, doubt=f"{name} is not written in the source, but code may make it")
            nearest = did_you_mean(name, class_names(self._definitions, suite))
            raise self._refusal(case, f"{suite.path} has no class {name}{nearest}")
        if cls.presence is Match.NO:
            raise self._refusal(case, _why_absent(cls))
        fit, function = self._best_function(cls, case.case)
        if function:
            return Located(case, suite, function, cls, _doubt(fit, function, cls))
        if cls.is_open:
            return Located(case, suite, None, cls, f"it is not written in {cls.name}, but code may add it")
        raise self._refusal(case, f"{name} has no test that makes it{self._hint(cls, case.case)}")

    def _best_function(self, cls: SuiteClass, case: str) -> tuple[Match, Function | None]:
        fits = [(self._naming.match(function, case), function) for function in cls.functions]
        fitting = (pair for pair in fits if pair[0])
        return max(fitting, key=lambda pair: (pair[0], len(pair[1].name)), default=(Match.NO, None))

    def _hint(self, cls: SuiteClass, case: str) -> str:
        meant = [function for function in cls.functions if re.match(rf"{function.name}(?:$|[_\[])", case)]
        if not meant:
            return did_you_mean(case, {function.name for function in cls.functions})
        function = max(meant, key=lambda each: len(each.name))
        return f"; {function.name} makes cases such as {self._naming.example(function)}. Take the name from the log"

    def _with_class(self, suite: Module, case: CaseId) -> CaseId:
        """The id with the one class that has such a case."""
        devices = ["", *(device for device in DEVICES if f"_{device.lower()}" in case.case)]
        names = sorted({name + device for name in class_names(self._definitions, suite) for device in devices})
        fits: dict[str, Match] = {}
        for name in names:
            cls = self._class(suite, name)
            if cls and (fit := self._best_function(cls, case.case)[0]) and cls.presence:
                fits[name] = fit
        if not fits:
            raise self._refusal(case, "no class that is written in the suite has it; name its class")
        best = [name for name, fit in fits.items() if fit is max(fits.values())]
        if len(best) > 1:
            raise self._refusal(case, f"name its class, one of {', '.join(best)}")
        return case._replace(cls=best[0])


def _why_absent(cls: SuiteClass) -> str:
    name = cls.name
    if cls.device:
        return f"{name} is not run on {cls.device}"
    if cls.is_template:
        return f"{name} is only a template; its tests run in {name}CPU and {name}CUDA, with the device in their names"
    return f"{name} is not run itself; name a class that inherits or copies its tests"


def _doubt(fit: Match, function: Function, cls: SuiteClass) -> str | None:
    if fit is Match.MAYBE:
        return f"{function.name} gets its operators, parameters or dtypes at run time"
    if cls.presence is Match.MAYBE or function.node not in function.scope:
        return "whether it exists is decided at run time"
    return None
