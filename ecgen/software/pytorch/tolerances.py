"""Writes the diff that widens the tolerance of one case."""

from __future__ import annotations

import math

from ecgen.errors import EcgenError
from ecgen.patches.applying import PatchedSource
from ecgen.redaction import redact
from ecgen.resources import render
from ecgen.software.pytorch.cases import Located
from ecgen.software.pytorch.editing import EditedFile, fixture_name, literal, on_arch, pytest_id

_COMPARISON = "torch/testing/_comparison.py"


def tolerance_diff(source: PatchedSource, located: Located, atol: float, rtol: float, reason: str, arch: str) -> str:
    """Empty if that is the tolerance which the case was last given."""
    _validate(source, atol, rtol)
    file, case, condition = EditedFile(source, located.suite.path), located.case, on_arch(arch)
    tolerance = f"atol={float(atol)!r}, rtol={float(rtol)!r}"
    if located.is_unittest:
        opening = f"_widen_tolerance({literal(str(case.cls))}, {literal(case.case)}, "
        code = f"{opening}{tolerance})"
    else:
        name = fixture_name("widen", case)
        code = render("widen-by-fixture.py.j2", fixture=name, case=literal(pytest_id(case)), tolerance=tolerance)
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
        file.need_import("pytest")
        if not located.is_certain:
            file.note_unless_met(case, condition)
    file.append(f"{code}\n", condition, comment=redact(reason)[:500])
    return file.diff()


def _validate(source: PatchedSource, atol: float, rtol: float) -> None:
    if not all(math.isfinite(value) and value >= 0 for value in (atol, rtol)) or atol == rtol == 0:
        raise EcgenError(f"atol {atol} and rtol {rtol} must be finite and not negative, and one of them above 0")
    if source.is_file("torch/testing/__init__.py") and b"def get_tolerances(" not in (source.read(_COMPARISON) or b""):
        cause = f"cannot widen a tolerance in this version: it has no get_tolerances in {_COMPARISON}"
        raise EcgenError(cause, source.source.path)
