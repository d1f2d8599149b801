"""Skips one case or widens its tolerance, in the first of PyTorch's idioms that reaches that case and no other."""

from __future__ import annotations

import ast
import json
import math
import re
from collections.abc import Sequence

from ecgen.errors import EcgenError
from ecgen.files import sha256
from ecgen.redaction import redact
from ecgen.resources import render
from ecgen.software.pytorch.case_names import DTYPE
from ecgen.software.pytorch.cases import Located
from ecgen.software.pytorch.comparisons import find_arguments, only_uses_assert_equal
from ecgen.software.pytorch.conditions import UTILS, defines
from ecgen.software.pytorch.edited_file import EditedFile, format_comment, under
from ecgen.software.pytorch.test_files import Module, last_name
from ecgen.suites import CaseId
from ecgen.text import one_line

_COMPARISON = "torch/testing/_comparison.py"
_DEVICE_TYPE = "torch.testing._internal.common_device_type"
_WIDTH = 100  # of new code, before it is indented


class CaseEditor:
    """The edit of one case, which acts where all of some expressions are true. `files` collects what is edited."""

    def __init__(self, located: Located, conditions: Sequence[str], files: dict[Module, EditedFile]) -> None:
        source, home = located.definitions.source, located.function.module if located.function else located.suite
        files |= {module: EditedFile(source, module) for module in (located.suite, home) if module not in files}
        self._source, self._located, self._case = source, located, located.case
        self._suite, self._home = files[located.suite], files[home]
        self._conditions, self._condition = conditions, " and ".join(conditions)

    def skip(self, reason: str) -> None:
        located, function = self._located, self._located.written
        if self._is_skipped():
            return
        reason = _quote(one_line(redact(reason)[:200]))
        if function and (decorator := self._choose_skip_decorator()):
            condition = [] if decorator == "unittest.skip" else [_fill(self._conditions) or "True"]
            self._home.decorate(function, _call(decorator, *condition, reason))
        elif function and (parameters := self._match_parameters()):
            self._home.decorate(function, _decorate_if(f"unittest.skip({reason})", [*parameters, *self._conditions]))
        elif function and self._can_guard(function) and not self._case.suite.startswith("distributed/"):
            # A distributed test has started its processes by the time that its body runs.
            self._home.prepend(function, under(self._guard(self._conditions), f"self.skipTest({reason})"))
        else:
            self._prepare_wrapper(["wrap-one-test", "skip-one-test"] if located.is_unittest else [])
            self._suite.append(self._skip_by_name(reason), self._condition)

    def _is_skipped(self) -> bool:
        """Whether any of the idioms skips the case already, under these conditions or under none."""
        function, parameters = self._located.written, self._match_parameters()
        if self._suite.position_of(self._skip_by_name("\0").partition("\0")[0], self._condition) >= 0:
            return True
        if function is None:
            return False
        for conditions in ([], self._conditions):
            names = ("skipIf", f"skip{self._located.device.upper()}If")
            if (
                any(self._find_decorator(function, f"{name}({_fill(conditions) or True})", 0) for name in names)
                or (parameters and self._find_decorator(function, _decorate_if("skip", [*parameters, *conditions]), 1))
                or self._find_guard(function, conditions, "self.skipTest")
            ):
                return True
        return any(ast.unparse(node).startswith("unittest.skip(") for node in function.decorator_list)

    def widen(self, atol: float, rtol: float, reason: str) -> None:
        if not all(math.isfinite(value) and value >= 0 for value in (atol, rtol)) or atol == rtol == 0:
            raise EcgenError(f"atol {atol} and rtol {rtol} must be finite and not negative, and one of them above 0")
        comparison = self._source.read(_COMPARISON) or b""
        if self._source.is_file("torch/testing/__init__.py") and b"def get_tolerances(" not in comparison:
            cause = f"cannot widen a tolerance in this version: it has no get_tolerances in {_COMPARISON}"
            raise EcgenError(cause, self._source.source.path)
        located, function, reason = self._located, self._located.written, redact(reason)[:500]
        opening = self._widen_by_name("\0").partition("\0")[0]
        if not function or self._suite.position_of(opening, self._condition) >= 0:
            self._widen_by_wrapper(atol, rtol, reason)
            return
        calls = find_arguments(located, atol, rtol)
        if calls is not None and not self._conditions and located.is_one_case and located.is_unshared():
            for call, values in calls.items():
                self._home.set_keywords(call, values)
        elif not only_uses_assert_equal(located):
            self._widen_by_wrapper(atol, rtol, reason)
        elif decorator := self._tolerance_override(function, atol, rtol):
            old = self._find_decorator(function, decorator, 1)
            if not old or ast.dump(old) != ast.dump(self._parse(decorator)):
                self._home.decorate(function, decorator, old)
        elif self._can_guard(function):
            self._set_precision(function, atol, rtol, reason)
        else:
            self._widen_by_wrapper(atol, rtol, reason)

    # Decorators

    def _choose_skip_decorator(self) -> str | None:
        """Return the decorator for a function that makes just this case, or one case for each device."""
        located = self._located
        if not located.is_one_case or not located.is_unshared():
            return None
        if not located.device:
            return "unittest.skipIf" if self._conditions else "unittest.skip"
        decorator = f"{_DEVICE_TYPE}.skip{located.device.upper()}If"
        return decorator if defines(self._source, decorator) else None

    def _match_parameters(self) -> list[str] | None:
        """Return what `decorateIf` must ask to pick the case, if an operator, a device and a dtype are all it has."""
        located, function = self._located, self._located.written
        if not function or located.device not in ("cpu", "cuda") or not defines(self._source, f"{UTILS}.decorateIf"):
            return None
        name = re.fullmatch(rf"{function.name}(?:_(\w+))?_{located.device}(?:_({DTYPE}))?", self._case.case)
        decorators = {last_name(node) for node in function.decorator_list}
        if not name or "parametrize" in decorators or bool(name[1]) != ("ops" in decorators):
            return None
        checks = {
            "op": name[1] and f'params["op"].formatted_name == "{name[1]}"',
            "device": 'params["device"] == "cpu"' if located.device == "cpu" else '"cuda" in params["device"]',
            "dtype": name[2] and f'params["dtype"] == torch.{name[2]}',
        }
        checks = {parameter: check for parameter, check in checks.items() if check}
        is_all = {parameter.arg for parameter in function.args.args[1:]} == checks.keys()
        return list(checks.values()) if is_all and located.has_own_class() else None

    def _tolerance_override(self, function: ast.FunctionDef, atol: float, rtol: float) -> str | None:
        """Return the decorator for a case with a dtype. It replaces any other override, so it must not meet one."""
        parameters, dtype = self._match_parameters(), re.search(rf"_({DTYPE})$", self._case.case)
        others = [last_name(node) for node in function.decorator_list]
        may_have_override = any("Override" in name for name in others) or ("ops" in others and not (atol and rtol))
        has_class_precision = re.search(r"(?m)^\s+(?:precision|rel_tol) =", self._located.suite.text)
        if not parameters or not dtype or may_have_override or has_class_precision:
            return None
        tolerance = f"{_DEVICE_TYPE}.tol(atol={atol!r}, rtol={rtol!r})"
        override = f"{_DEVICE_TYPE}.toleranceOverride({{torch.{dtype[1]}: {tolerance}}})"
        return _decorate_if(override, [*parameters, *self._conditions])

    def _find_decorator(self, function: ast.FunctionDef, code: str, position: int) -> ast.expr | None:
        """Return the decorator that calls what this code calls, and has the same argument at this position."""
        wanted = _outline(self._parse(code), position)
        return next((node for node in function.decorator_list if _outline(node, position) == wanted), None)

    def _parse(self, expression: str) -> ast.expr:
        return ast.parse(self._home.spell(expression), mode="eval").body

    # A statement at the start of the test

    def _can_guard(self, function: ast.FunctionDef) -> bool:
        # An `import torch.nn` further down makes `torch` a local name, which has no value yet.
        nodes = list(ast.walk(function))
        own = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        own |= {(node.asname or node.name).partition(".")[0] for node in nodes if isinstance(node, ast.alias)}
        own |= {parameter.arg for parameter in function.args.args[1:]}
        needed = {node.id for node in ast.walk(self._parse(self._condition or "0")) if isinstance(node, ast.Name)}
        if own & {*needed, "max"} or [parameter.arg for parameter in function.args.args[:1]] != ["self"]:
            return False
        return bool(self._home.indent_of(function.body[0])) and self._located.has_own_id()

    def _guard(self, conditions: Sequence[str]) -> str:
        located = self._located
        is_alone = located.is_one_case and not located.device and located.is_unshared()
        own_id = [] if is_alone else [f"self.id().endswith({_quote(f'.{self._case.cls}.{self._case.case}')})"]
        return _conjunction([*own_id, *conditions])

    def _find_guard(self, function: ast.FunctionDef, conditions: Sequence[str], opening: str) -> ast.stmt | None:
        """Return the statement that an earlier patch has put there for this case, under these conditions."""
        guard = self._guard(conditions)
        start = (f"if {ast.unparse(self._parse(guard))}:\n    " if guard else "") + opening
        return next((node for node in function.body if ast.unparse(node).startswith(start)), None)

    def _set_precision(self, function: ast.FunctionDef, atol: float, rtol: float, reason: str) -> None:
        """Set the attributes that `toleranceOverride` sets, and that assertEqual takes as the least to allow."""
        values = {name: value for name, value in (("self.precision", atol), ("self.rel_tol", rtol)) if value}
        maxima = (f"max({name}, {value!r})" for name, value in values.items())
        code = under(self._guard(self._conditions), f"{', '.join(values)} = {', '.join(maxima)}")
        openings = (
            "self.precision = max(",
            "self.rel_tol = max(",
            "self.precision, self.rel_tol =",
            "(self.precision,",
        )
        old = next(filter(None, (self._find_guard(function, self._conditions, start) for start in openings)), None)
        if not old:
            self._home.prepend(function, format_comment(one_line(reason)[:180]) + code)
        elif ast.dump(old) != ast.dump(ast.parse(self._home.spell(code)).body[0]):
            self._home.prepend(function, code, old)

    # A wrapper, which looks the case up by its name once the suite has made all its tests

    def _skip_by_name(self, reason: str) -> str:
        case = self._case
        if self._located.is_unittest:
            return f"_skip_one_test({_quote(str(case.cls))}, {_quote(case.case)}, {reason})"
        return self._fixture("skip", reason=reason, is_in_doubt=self._located.doubt)

    def _widen_by_name(self, tolerance: str) -> str:
        case = self._case
        if self._located.is_unittest:
            return f"_widen_tolerance({_quote(str(case.cls))}, {_quote(case.case)}, {tolerance})"
        return self._fixture("widen", tolerance=tolerance)

    def _fixture(self, verb: str, **values: object) -> str:
        """Return a fixture whose name depends only on the case, so that a later one takes the place of an earlier."""
        name = f"_{verb}_{sha256(ascii(_pytest_id(self._case)).encode())[:8]}"
        return render(f"{verb}-by-fixture.py.j2", fixture=name, case=_quote(_pytest_id(self._case)), **values).rstrip()

    def _widen_by_wrapper(self, atol: float, rtol: float, reason: str) -> None:
        tolerance, file = f"atol={atol!r}, rtol={rtol!r}", self._suite
        code = self._widen_by_name(tolerance)
        last = file.position_of(code.rpartition(tolerance)[0], self._condition)
        if 0 <= last == file.position_of(code, self._condition):
            return
        wrappers = ["wrap-one-test", "widen-one-test"] if self._located.is_unittest else []
        self._prepare_wrapper(["wider-tolerance", *wrappers])
        file.append(code, self._condition, comment=reason)

    def _prepare_wrapper(self, helpers: list[str]) -> None:
        """Define the helpers. For a doubtful case of pytest's, have the suite say so if its fixture never met it."""
        is_noted = not self._located.is_unittest and not self._located.is_certain
        for name in ["note-idle-patch", *helpers] if helpers or is_noted else []:
            self._suite.define(render(f"{name}.py.j2"))
        if is_noted:
            note = f'_note_idle_patch({_quote(_pytest_id(self._case))}, "no case of this name ran")'
            self._suite.append(note, self._condition)


def _outline(node: ast.expr, position: int) -> list[str]:
    """Return what a decorator calls, its argument at this position, and what any argument before that calls."""
    arguments = node.args if isinstance(node, ast.Call) else []
    return [last_name(node), *map(last_name, arguments[:position]), *map(ast.dump, arguments[position : position + 1])]


def _is_short(code: str) -> bool:
    return (
        "\n" not in code and len(re.sub(r"(?:torch\.testing\._internal\.\w+|packaging\.version)\.", "", code)) <= _WIDTH
    )


def _call(function: str, *arguments: str) -> str:
    code = f"{function}({', '.join(arguments)})"
    if _is_short(code) or len(arguments) == 1:
        return code
    return f"{function}(\n" + re.sub(r"(?m)^", "    ", ",\n".join(arguments)) + ",\n)"


def _decorate_if(decorator: str, checks: Sequence[str]) -> str:
    return _call(f"{UTILS}.decorateIf", decorator, _fill([f"lambda params: {checks[0]}", *checks[1:]]))


def _fill(checks: Sequence[str]) -> str:
    """Return an argument that is true if all the checks are, on as few lines as they fit."""
    lines = list(checks[:1])
    for check in checks[1:]:
        longer = f"{lines[-1]} and {check}"
        lines[-1:] = [longer] if _is_short(longer) else [lines[-1], f"and {check}"]
    return "\n".join(lines)


def _conjunction(checks: Sequence[str]) -> str:
    code = " and ".join(checks)
    return code if _is_short(code) or len(checks) == 1 else "(\n    " + "\n    and ".join(checks) + "\n)"


def _quote(text: str) -> str:
    """Return Python source for a text."""
    return json.dumps(text) if text.isascii() else ascii(text)


def _pytest_id(case: CaseId) -> str:
    return "::".join(filter(None, (case.cls, case.case)))
