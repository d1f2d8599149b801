"""Edits PyTorch's test files, with libcst, so that exactly some cases are skipped."""

from __future__ import annotations

import json
from collections.abc import Sequence

import libcst as cst

from ecgen.errors import EcgenError
from ecgen.files import sha256
from ecgen.patches.applying import PatchedSource
from ecgen.patches.writing import unified_diff
from ecgen.resources import render
from ecgen.software.pytorch.cases import Located
from ecgen.text import one_line

# What os.uname().machine says, where that is not the key of excluded_tests in lower case.
# `platform` will not do: in some suites it is sys.platform.
_MACHINES = {"POWER": "ppc64le", "AArch32": "armv7l"}
_HELPER = "_skip_one_test"


def _string(text: str) -> str:
    return json.dumps(one_line(text), ensure_ascii=False) if text.isascii() else ascii(one_line(text))


def skip_diff(tree: PatchedSource, cases: Sequence[Located], reason: str, arch: str) -> str:
    """Empty if they are all skipped already."""
    condition = f"os.uname().machine == {_string(_MACHINES.get(arch, arch.lower()))}" if arch else ""
    modules: dict[str, cst.Module] = {}
    for located in cases:
        path = located.plain_in or located.suite_file
        try:
            module = modules.get(path) or cst.parse_module(tree.read(path) or b"")
        except (cst.ParserSyntaxError, RecursionError) as error:
            raise EcgenError(f"{path} cannot be parsed: {str(error).splitlines()[0]}", tree.source.path) from error
        edit = _decorate if located.plain_in else _skip_by_name
        edited = edit(module, located, _string(reason[:200]), condition)
        if edited is not module and condition:
            edited = _with_import(edited, "os")
        modules[path] = edited
    return "".join(unified_diff(path, tree.read(path) or b"", module.bytes) for path, module in modules.items())


def _last_named(body: Sequence[cst.CSTNode], name: str) -> int:
    return max(
        at
        for at, node in enumerate(body)
        if isinstance(node, (cst.ClassDef, cst.FunctionDef)) and node.name.value == name
    )


def _decorate(module: cst.Module, located: Located, reason: str, condition: str) -> cst.Module:
    opening = f"unittest.skipIf({condition}, " if condition else "unittest.skip("

    def decorated(body: Sequence[cst.CSTNode]) -> list[cst.CSTNode] | None:
        at = _last_named(body, located.case.case)
        function = cst.ensure_type(body[at], cst.FunctionDef)
        if any(
            module.code_for_node(old.decorator).startswith((opening, "unittest.skip(")) for old in function.decorators
        ):
            return None
        # Outermost, so that no other decorator hides the skip from the runner.
        new = cst.Decorator(cst.parse_expression(f"{opening}{reason})"))
        return [*body[:at], function.with_changes(decorators=[new, *function.decorators]), *body[at + 1 :]]

    if located.case.cls is None:
        body = decorated(module.body)
    else:
        at = _last_named(module.body, located.case.cls)
        cls = cst.ensure_type(module.body[at], cst.ClassDef)
        methods = decorated(cls.body.body)
        body = methods and [
            *module.body[:at],
            cls.with_changes(body=cls.body.with_changes(body=methods)),
            *module.body[at + 1 :],
        ]
    return _with_import(module.with_changes(body=body), "unittest") if body else module


def _skip_by_name(module: cst.Module, located: Located, reason: str, condition: str) -> cst.Module:
    """A generated or shared test has no `def` of its own. It is looked up once the suite has made all its tests."""
    _, cls, case = located.case
    code = module.code
    if cls is None or "[" in case:  # pytest's own parametrization
        fixture = f"_skip_{sha256(f'{case} {condition}'.encode())[:8]}"
        if fixture in code:
            return module
        source = render(
            "skip-one-parameter.py.j2", fixture=fixture, case=_string(case), reason=reason, condition=condition
        )
    else:
        call = f"{_HELPER}({_string(cls)}, {_string(case)}, "
        if f"\n{call}" in code or (condition and f"\nif {condition}:\n    {call}" in code):
            return module
        helper = None if f"\ndef {_HELPER}(" in code else _HELPER
        source = render("skip-one-test.py.j2", helper=helper, call=f"{call}{reason})", condition=condition)
    new = list(cst.parse_module(source).body)
    new[0] = new[0].with_changes(leading_lines=[cst.EmptyLine(), cst.EmptyLine()] if "def " in source else [])
    guards = (
        at
        for at, node in enumerate(module.body)
        if isinstance(node, cst.If) and "__main__" in module.code_for_node(node.test)
    )
    at = max(guards, default=len(module.body))
    return module.with_changes(body=[*module.body[:at], *new, *module.body[at:]])


def _with_import(module: cst.Module, name: str) -> cst.Module:
    """The import must come before any class, since decorators run as the class is made."""
    place = None
    for at, line in enumerate(module.body):
        if isinstance(line, (cst.ClassDef, cst.FunctionDef)):
            break
        for node in line.body if isinstance(line, cst.SimpleStatementLine) else ():
            if isinstance(node, cst.Import) and any(
                alias.evaluated_name.partition(".")[0] == name and not alias.asname for alias in node.names
            ):
                return module
            is_future = isinstance(node, cst.ImportFrom) and "__future__" in module.code_for_node(node)
            if (place is None and isinstance(node, (cst.Import, cst.ImportFrom))) or is_future:
                place = at + 1
    body = list(module.body)
    body.insert(place or int(module.get_docstring() is not None), cst.parse_statement(f"import {name}\n"))
    return module.with_changes(body=body)
