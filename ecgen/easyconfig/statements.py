"""The top-level statements of an easyconfig in libcst: finding, replacing, creating and deleting assignments."""

from __future__ import annotations

from typing import Any, cast

import libcst as cst

from ecgen.easyconfig.brackets import code_of
from ecgen.easyconfig.evaluate import evaluate, parse, read_by, written_by
from ecgen.easyconfig.expressions import Unknown
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError

# The usual order of parameters. Those of one group stand together, with no blank line between them.
_GROUPS = (
    ("easyblock",),
    ("name", "version", "versionprefix", "versionsuffix"),
    ("homepage", "description"),
    ("toolchain", "toolchainopts"),
    ("source_urls", "sources", "data_sources", "patches", "checksums"),
    ("builddependencies",),
    ("dependencies",),
    ("custom_opts",),
    ("excluded_tests",),
    ("pretestopts", "runtest", "testopts"),
    ("max_failed_tests", "sanity_check_paths", "sanity_check_commands", "tests", "moduleclass"),
)
_ORDER = [parameter for group in _GROUPS for parameter in group]


class Statements:
    def __init__(self, easyconfig: Easyconfig) -> None:
        self._path = easyconfig.path
        self._module = cst.parse_module(easyconfig.text)
        self._body = list(self._module.body)
        if self._module.bytes != easyconfig.text:
            raise EcgenError(
                "has line ends or blanks that an edit would not keep; save it with plain line ends", self._path
            )

    def __len__(self) -> int:
        return len(self._body)

    @property
    def bytes(self) -> bytes:
        return self._module.with_changes(body=self._body).bytes

    def line(self, at: int) -> cst.SimpleStatementLine | None:
        statement = self._body[at]
        return statement if isinstance(statement, cst.SimpleStatementLine) and len(statement.body) == 1 else None

    def _assignment(self, at: int) -> Any:
        line = self.line(at)
        return line.body[0] if line else None

    def _name(self, at: int) -> str | None:
        node = self._assignment(at)
        target = node.target if isinstance(node, cst.AugAssign) else None
        if isinstance(node, cst.Assign) and len(node.targets) == 1:
            target = node.targets[0].target
        return target.value if isinstance(target, cst.Name) else None

    def _code(self, at: int) -> str:
        return code_of(self._body[at].with_changes(leading_lines=()))

    def assignments(self, name: str, before: int) -> list[int]:
        """The last `name = ...` before a statement, and each `name += ...` since."""
        found: list[int] = []
        for at in range(before):
            if self._name(at) == name:
                found = [*found, at] if isinstance(self._assignment(at), cst.AugAssign) else [at]
        return found

    def value(self, at: int) -> cst.BaseExpression:
        return cast(cst.BaseExpression, self._assignment(at).value)

    def first_line(self, at: int) -> str:
        """The statement if it takes one line, or else its beginning."""
        node = self._assignment(at)
        if len(getattr(node.value, "elements", ())) > 20:  # too many for a line, and slow to write out
            return code_of(node.with_changes(value=cst.Name("_" * 120)))
        return self._code(at).splitlines()[0]

    def set_value(self, at: int, value: cst.BaseExpression) -> None:
        self._body[at] = self._body[at].with_changes(body=[self._assignment(at).with_changes(value=value)])

    def set_code(self, at: int, code: str) -> None:
        self._body[at] = cst.parse_statement(code).with_changes(leading_lines=self._body[at].leading_lines)

    def create(self, parameter: str, source: str) -> None:
        """Add an assignment beside the parameters of its group, or else as a paragraph where it belongs."""
        rank = _ORDER.index(parameter)
        group = next(group for group in _GROUPS if parameter in group)
        ranks = {at: _ORDER.index(name) for at in range(len(self)) if (name := self._name(at)) in _ORDER}
        mates = [at for at in ranks if _ORDER[ranks[at]] in group]
        new = cst.parse_statement(f"{parameter} = {source}\n")
        if earlier := [at for at in mates if ranks[at] < rank]:
            self._body.insert(earlier[-1] + 1, new)
        elif mates:
            # The blank line above the group stays on top. A comment stays with the parameter that it is about.
            lines = list(self._body[mates[0]].leading_lines)
            blank = next((at for at, line in enumerate(lines) if line.comment), len(lines))
            mate = self._body[mates[0]].with_changes(leading_lines=lines[blank:])
            self._body[mates[0] : mates[0] + 1] = [new.with_changes(leading_lines=lines[:blank]), mate]
        else:
            at = max((at for at in ranks if ranks[at] < rank), default=len(self) - 1) + 1
            if parameter == "excluded_tests":  # it belongs to the test command, however far down that is
                at = max(at, self._paragraph(min((at for at in ranks if ranks[at] > rank), default=at)))
            self._body.insert(at, new.with_changes(leading_lines=[cst.EmptyLine()]))

    def _paragraph(self, at: int) -> int:
        """The first statement after the blank line above this one."""
        while 0 < at < len(self) and all(line.comment for line in self._body[at].leading_lines):
            at -= 1
        return at

    def delete(self, parameter: str) -> None:
        for at in reversed(self.assignments(parameter, len(self))):
            line: Any = self._body.pop(at)
            lines = list(line.leading_lines)
            if comment := line.trailing_whitespace.comment:
                lines.append(cst.EmptyLine(comment=comment))
            if at < len(self):
                self._body[at] = self._body[at].with_changes(leading_lines=[*lines, *self._body[at].leading_lines])

    def evaluate(self, node: cst.BaseExpression, at: int) -> Any:
        """The value that an expression has in a statement."""
        code = "".join(map(self._code, range(at))) + f"_ = ({code_of(node)})\n"
        return evaluate(parse(code, self._path).body, self._path)["_"]

    def feeding(self, parameter: str) -> list[int]:
        """The statements that the value of a parameter comes from."""
        needed, found = {parameter}, []
        for at in reversed(range(len(self))):
            if self._name(at) in (None, *needed):
                tree = parse(self._code(at), self._path)
                if written_by(tree) & needed:
                    needed |= read_by(tree)
                    found.append(at)
        return found[::-1]

    def outcome(self, parameter: str, feeding: list[int], instead: dict[int, str] | None = None) -> Any:
        """The value that the parameter gets from those statements, some of them with other code. None if unknown."""
        code = "".join((instead or {}).get(at) or self._code(at) for at in feeding)
        try:
            value = evaluate(parse(code, self._path).body, self._path).get(parameter)
        except EcgenError:
            return None
        return None if isinstance(value, Unknown) else value
