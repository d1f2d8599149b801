"""Edits test files with libcst. What is to reach one case alone goes after the code that makes the suite's tests."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Sequence

import libcst as cst

from ecgen.errors import EcgenError
from ecgen.files import sha256
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import unified_diff
from ecgen.redaction import redact
from ecgen.resources import render
from ecgen.software.pytorch.cases import Located
from ecgen.suites import CaseId
from ecgen.text import one_line, wrap

# What os.uname().machine says, where that is not the key of excluded_tests in lower case.
# `platform` will not do: in some suites it is sys.platform.
_MACHINES = {"POWER": "ppc64le", "AArch32": "armv7l"}
_COMPARISON = "torch/testing/_comparison.py"
_MAIN_GUARD = re.compile(r"""==\s*["']__main__|__main__["']\s*==""")  # __name__ == "__main__"
_MAKES_TESTS = re.compile(r"instantiate_|generate_|setattr\(|copy_tests|\bclass |import .*\bTest")


def skip_diff(source: PatchedSource, cases: Sequence[Located], reason: str, arch: str) -> str:
    """Return a diff that skips the cases. Reviewers are used to a decorator, so that is used where it is exact."""
    quoted_reason = _quote(one_line(redact(reason)[:200]))
    files: dict[str, _EditedFile] = {}
    for located in cases:
        path_to_decorate = located.file_to_decorate(source)
        path = path_to_decorate or located.suite.path
        if path not in files:
            files[path] = _EditedFile(source, path)
        skip = _skip_by_decorator if path_to_decorate else _skip_by_name
        skip(files[path], located, quoted_reason, _arch_condition(arch))
    return "".join(file.diff() for file in files.values())


def tolerance_diff(source: PatchedSource, located: Located, atol: float, rtol: float, reason: str, arch: str) -> str:
    """Return a diff that widens the tolerance of a case. It is empty if the case was last given this one."""
    _validate_tolerance(source, atol, rtol)
    file, case, condition = _EditedFile(source, located.suite.path), located.case, _arch_condition(arch)
    tolerance = f"atol={float(atol)!r}, rtol={float(rtol)!r}"
    if located.is_unittest:
        opening = f"_widen_tolerance({_quote(str(case.cls))}, {_quote(case.case)}, "
        code = f"{opening}{tolerance})"
    else:
        name = _fixture_name("widen", case)
        code = render("widen-by-fixture.py.j2", fixture=name, case=_quote(_pytest_id(case)), tolerance=tolerance)
        code = code.rstrip()
        opening = code.rpartition(tolerance)[0]
    if 0 <= file.position_of(code, condition) == file.position_of(opening, condition):
        return ""
    file.define(render("note-idle-patch.py.j2"))
    file.define(render("wider-tolerance.py.j2"))
    if located.is_unittest:
        file.define(render("wrap-one-test.py.j2"))
        file.define(render("widen-one-test.py.j2"))
    else:
        file.ensure_import("pytest")
        if not located.is_certain:
            file.note_unless_met(case, condition)
    file.append(f"{code}\n", condition, comment=redact(reason)[:500])
    return file.diff()


def _validate_tolerance(source: PatchedSource, atol: float, rtol: float) -> None:
    if not all(math.isfinite(value) and value >= 0 for value in (atol, rtol)) or atol == rtol == 0:
        raise EcgenError(f"atol {atol} and rtol {rtol} must be finite and not negative, and one of them above 0")
    if source.is_file("torch/testing/__init__.py") and b"def get_tolerances(" not in (source.read(_COMPARISON) or b""):
        cause = f"cannot widen a tolerance in this version: it has no get_tolerances in {_COMPARISON}"
        raise EcgenError(cause, source.source.path)


def _skip_by_decorator(file: _EditedFile, located: Located, reason: str, condition: str) -> None:
    assert located.function
    index = _last_definition_index(file.module.body, located.cls.name if located.cls else located.function.name)
    statement = file.module.body[index]
    scope = statement.body.body if isinstance(statement, cst.ClassDef) else [statement]
    function = cst.ensure_type(scope[_last_definition_index(scope, located.function.name)], cst.FunctionDef)
    opening = f"unittest.skipIf({condition}, " if condition else "unittest.skip("
    present = (file.module.code_for_node(old.decorator) for old in function.decorators)
    if any(code.startswith((opening, "unittest.skip(")) for code in present):
        return
    # Outermost, so that no other decorator hides the skip from the runner.
    decorated = function.with_changes(
        decorators=[cst.Decorator(cst.parse_expression(f"{opening}{reason})")), *function.decorators]
    )
    if isinstance(statement, cst.ClassDef):
        methods = [decorated if node is function else node for node in scope]
        file.replace(index, statement.with_changes(body=statement.body.with_changes(body=methods)))
    else:
        file.replace(index, decorated)
    file.ensure_import("unittest")
    if condition:
        file.ensure_import("os")


def _last_definition_index(body: Sequence[cst.CSTNode], name: str) -> int:
    definitions = (cst.ClassDef, cst.FunctionDef)
    return max(index for index, node in enumerate(body) if isinstance(node, definitions) and node.name.value == name)


def _skip_by_name(file: _EditedFile, located: Located, reason: str, condition: str) -> None:
    """Skip a generated or shared test, which has no `def` of its own, once the suite has made all its tests."""
    case = located.case
    if located.is_unittest:
        code = f"_skip_one_test({_quote(str(case.cls))}, {_quote(case.case)}, {reason})\n"
    else:
        name, text = _fixture_name("skip", case), _quote(_pytest_id(case))
        code = render("skip-by-fixture.py.j2", fixture=name, case=text, reason=reason, is_in_doubt=located.doubt)
    if file.position_of(code.rpartition(reason)[0], condition) >= 0:
        return
    if located.is_unittest:
        file.define(render("note-idle-patch.py.j2"))
        file.define(render("wrap-one-test.py.j2"))
        file.define(render("skip-one-test.py.j2"))
    else:
        file.ensure_import("pytest")
        if not located.is_certain:
            file.note_unless_met(case, condition)
    file.append(code, condition)


def _quote(text: str) -> str:
    """Return Python source for a text."""
    return json.dumps(text) if text.isascii() else ascii(text)


def _arch_condition(arch: str) -> str:
    """Return the condition that holds on one architecture. It is empty for all."""
    return f"os.uname().machine == {_quote(_MACHINES.get(arch, arch.lower()))}" if arch else ""


def _pytest_id(case: CaseId) -> str:
    return "::".join(filter(None, (case.cls, case.case)))


def _fixture_name(verb: str, case: CaseId) -> str:
    """Return a name that depends only on the case, so that a later fixture takes the place of an earlier one."""
    return f"_{verb}_{sha256(ascii(_pytest_id(case)).encode())[:8]}"


class _EditedFile:
    """One Python file of the source, with the edits made so far."""

    def __init__(self, source: PatchedSource, path: str) -> None:
        self._path = path
        self._before = source.read(path) or b""
        try:
            self.module = cst.parse_module(self._before)
        except (cst.ParserSyntaxError, RecursionError) as error:
            raise EcgenError(f"{path} cannot be parsed: {str(error).splitlines()[0]}", source.source.path) from error

    def diff(self) -> str:
        return unified_diff(self._path, self._before, self.module.bytes)

    def position_of(self, code: str, condition: str = "") -> int:
        """Return where this code stands last, under this condition or under none, or -1."""
        text, wanted = _strip_layout(self.module.code), _strip_layout(code)
        unconditional = re.sub(r"(?m)^(if os\.uname\(\).*:)\n", r"\1 ", text)
        places = [unconditional.rfind(f"\n{wanted}")]
        if condition:
            places.append(unconditional.rfind(f"\nif {condition}: {wanted}"))
        return max(places)

    def define(self, helper: str) -> None:
        """Add a function, unless an earlier patch has added the very same."""
        if self.position_of(helper) < 0:
            self._insert(self._main_block_index(), helper)

    def append(self, code: str, condition: str, comment: str = "") -> None:
        """Add code that runs once the suite has made all its tests."""
        if condition:
            self.ensure_import("os")
            code = f"if {condition}:\n" + re.sub(r"(?m)^(?=.)", "    ", code)
        index = self._main_block_index()
        start = self._find_start_of_tests(index)
        if start is None:
            self._insert(index, code, comment)
            return
        main = cst.ensure_type(self.module.body[index], cst.If)
        lines = main.body.body
        block = main.body.with_changes(body=[*lines[:start], *_parse_statements(code, 0, comment), *lines[start:]])
        self.replace(index, main.with_changes(body=block))

    def note_unless_met(self, case: CaseId, condition: str) -> None:
        """Have the suite say so at its end if the fixture for a case of pytest's never met it."""
        self.define(render("note-idle-patch.py.j2"))
        self.append(f'_note_idle_patch({_quote(_pytest_id(case))}, "no case of this name ran")\n', condition)

    def replace(self, index: int, statement: cst.CSTNode) -> None:
        self._set_body([*self.module.body[:index], statement, *self.module.body[index + 1 :]])

    def ensure_import(self, name: str) -> None:
        """Import a module before any class, since decorators run as the class is made."""
        place = None
        for index, line in enumerate(self.module.body):
            if isinstance(line, (cst.ClassDef, cst.FunctionDef)):
                break
            for node in line.body if isinstance(line, cst.SimpleStatementLine) else ():
                if isinstance(node, cst.Import) and _imports(node, name):
                    return
                is_future = isinstance(node, cst.ImportFrom) and "__future__" in self._code(node)
                if (place is None and isinstance(node, (cst.Import, cst.ImportFrom))) or is_future:
                    place = index + 1
        body = list(self.module.body)
        body.insert(place or int(self.module.get_docstring() is not None), cst.parse_statement(f"import {name}\n"))
        self._set_body(body)

    def _find_start_of_tests(self, index: int) -> int | None:
        """Return which statement of the main block starts the tests, if one before it makes some."""
        main = self.module.body[index] if index < len(self.module.body) else None
        if not isinstance(main, cst.If) or not isinstance(main.body, cst.IndentedBlock):
            return None
        lines = [self._code(line) for line in main.body.body]
        start = max((number for number, line in enumerate(lines) if re.search(r"(run_tests|main)\(", line)), default=0)
        return start if any(map(_MAKES_TESTS.search, lines[:start])) else None

    def _code(self, node: cst.CSTNode) -> str:
        return self.module.code_for_node(node)

    def _main_block_index(self) -> int:
        """Return the index of the last `if __name__ == "__main__":`, or of the end."""
        body = self.module.body
        conditions = {index: self._code(node.test) for index, node in enumerate(body) if isinstance(node, cst.If)}
        guards = [index for index, condition in conditions.items() if _MAIN_GUARD.search(condition)]
        return max(guards, default=len(body))

    def _insert(self, index: int, code: str, comment: str = "") -> None:
        body = self.module.body
        follows_helper = index > 0 and isinstance(body[index - 1], cst.FunctionDef)
        follows_call = index > 0 and re.search(r"\b_(skip_one_test|widen_tolerance)\(", self._code(body[index - 1]))
        gap = 0 if follows_call and not follows_helper and "def " not in code else 2
        self._set_body([*body[:index], *_parse_statements(code, gap, comment), *body[index:]])

    def _set_body(self, body: Sequence[cst.CSTNode]) -> None:
        self.module = self.module.with_changes(body=body)


def _parse_statements(code: str, blank_lines: int, comment: str) -> list[cst.CSTNode]:
    text = comment.encode("ascii", "backslashreplace").decode()  # the file may have any encoding
    above = [cst.EmptyLine(indent=False)] * blank_lines
    above += [cst.EmptyLine(comment=cst.Comment(f"# {line}")) for line in wrap(text, 110)]
    first, *others = cst.parse_module(code).body
    return [first.with_changes(leading_lines=above), *others]


def _strip_layout(code: str) -> str:
    """Return code without what libcst fits to the file: indentation and line ends."""
    return "\n".join(line.strip() for line in code.splitlines())


def _imports(node: cst.Import, name: str) -> bool:
    return any(alias.evaluated_name.partition(".")[0] == name and not alias.asname for alias in node.names)
