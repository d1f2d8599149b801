"""Writes the diff that skips exactly some cases."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from ecgen.patches.applying import PatchedSource
from ecgen.resources import render
from ecgen.software.pytorch.cases import Located
from ecgen.software.pytorch.editing import EditedFile, fixture_name, literal, on_arch, pytest_id, reason_literal


def skip_diff(source: PatchedSource, cases: Sequence[Located], reason: str, arch: str) -> str:
    """Empty if they are all skipped already. Reviewers are used to a decorator, so that is used where it is exact."""
    files: dict[str, EditedFile] = {}
    for located in cases:
        plain_in = located.file_to_decorate(source)
        path = plain_in or located.suite.path
        if path not in files:
            files[path] = EditedFile(source, path)
        if plain_in:
            _decorate(files[path], located, reason_literal(reason), on_arch(arch))
        else:
            _skip_by_name(files[path], located, reason_literal(reason), on_arch(arch))
    return "".join(file.diff() for file in files.values())


def _last_named(body: Sequence[cst.CSTNode], name: str) -> int:
    definitions = (cst.ClassDef, cst.FunctionDef)
    return max(at for at, node in enumerate(body) if isinstance(node, definitions) and node.name.value == name)


def _decorate(file: EditedFile, located: Located, reason: str, condition: str) -> None:
    assert located.function
    at = _last_named(file.module.body, located.cls.name if located.cls else located.function.name)
    statement = file.module.body[at]
    scope = statement.body.body if isinstance(statement, cst.ClassDef) else [statement]
    function = cst.ensure_type(scope[_last_named(scope, located.function.name)], cst.FunctionDef)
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
        file.replace(at, statement.with_changes(body=statement.body.with_changes(body=methods)))
    else:
        file.replace(at, decorated)
    file.need_import("unittest")
    if condition:
        file.need_import("os")


def _skip_by_name(file: EditedFile, located: Located, reason: str, condition: str) -> None:
    """A generated or shared test has no `def` of its own. It is looked up once the suite has made all its tests."""
    case = located.case
    if located.is_unittest:
        code = f"_skip_one_test({literal(str(case.cls))}, {literal(case.case)}, {reason})\n"
    else:
        name, text = fixture_name("skip", case), literal(pytest_id(case))
        code = render("skip-by-fixture.py.j2", fixture=name, case=text, reason=reason, is_in_doubt=located.doubt)
    if file.position_of(code.rpartition(reason)[0], condition) >= 0:
        return
    if located.is_unittest:
        file.define(render("note-idle-patch.py.j2"))
        file.define(render("wrap-one-test.py.j2"))
        file.define(render("skip-one-test.py.j2"))
    else:
        file.need_import("pytest")
        if not located.is_certain:
            file.note_unless_met(case, condition)
    file.append(code, condition)
