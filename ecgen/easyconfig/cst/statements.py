"""The top-level statements of an easyconfig in libcst: finding, replacing, creating and deleting assignments."""

from __future__ import annotations

from typing import Any, cast

import libcst as cst

from ecgen.easyconfig.cst.comments import comments_in, is_directive, own_count, text_of
from ecgen.easyconfig.cst.containers import Spot, code_of
from ecgen.easyconfig.evaluate import evaluate, parse, read_by, written_by
from ecgen.easyconfig.expressions import Unknown
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.parameter_names import is_helper, rank, stand_together
from ecgen.errors import EcgenError


class Statements:
    """The statements of one file, each known by its position."""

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

    def name(self, at: int) -> str | None:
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
            if self.name(at) == name:
                found = [*found, at] if isinstance(self._assignment(at), cst.AugAssign) else [at]
        return found

    def value(self, at: int) -> cst.BaseExpression:
        return cast(cst.BaseExpression, self._assignment(at).value)

    def spot(self, at: int) -> Spot:
        """Where the value of an assignment stands."""
        line: Any = self.line(at)
        head = code_of(self._assignment(at).with_changes(value=cst.Name("_"))).removesuffix("_")
        return Spot("", 0, 0).within(head, code_of(line.trailing_whitespace))

    def set_value(self, at: int, value: cst.BaseExpression) -> None:
        self._body[at] = self._body[at].with_changes(body=[self._assignment(at).with_changes(value=value)])

    def set_code(self, at: int, code: str) -> None:
        self._body[at] = cst.parse_statement(code).with_changes(leading_lines=self._body[at].leading_lines)

    def create(self, parameter: str, source: str) -> None:
        """Add an assignment beside the parameters of its group, or else as a paragraph where it belongs."""
        new = cst.parse_statement(f"{parameter} = {source}\n")
        names = [self.name(at) or "_" for at in range(len(self))]
        mates = [at for at, name in enumerate(names) if stand_together(parameter, name)]
        if earlier := [at for at in mates if rank(names[at]) < rank(parameter)]:
            self._body.insert(earlier[-1] + 1, new)
            return
        if mates:
            # The blank line above the group stays on top. A comment stays with the parameter that it is about.
            at, lines = mates[0], self._above(mates[0])
            blanks = next((count for count, line in enumerate(lines) if line.comment), len(lines))
            self._set_above(at, lines[blanks:])
            self._body.insert(at, new.with_changes(leading_lines=lines[:blanks]))
            return
        at = self._place_for(parameter, names)
        is_paragraph = self._begins_paragraph(at)
        self._body.insert(at, new)
        if is_paragraph and len(self) > 1:
            self._set_above(max(at, 1), [cst.EmptyLine(), *self._above(max(at, 1))])

    def _place_for(self, parameter: str, names: list[str]) -> int:
        """The first place, between paragraphs if possible, with the fewest parameters on their wrong side."""
        orders = [0 if is_helper(name) else rank(name) - rank(parameter) for name in names]
        misplaced = [sum(order < 0 for order in orders)]
        for order in orders:
            misplaced.append(misplaced[-1] + (order > 0) - (order < 0))
        return min(range(len(self) + 1), key=lambda at: (misplaced[at], not self._begins_paragraph(at)))

    def _begins_paragraph(self, at: int) -> bool:
        return at in (0, len(self)) or text_of(self._above(at))[:1] == [""]

    def _above(self, at: int) -> list[cst.EmptyLine]:
        """The comments and blank lines before a statement, or before the end of the file."""
        return list(self._body[at].leading_lines if at < len(self) else self._module.footer)

    def _set_above(self, at: int, lines: list[cst.EmptyLine]) -> None:
        if at < len(self):
            self._body[at] = self._body[at].with_changes(leading_lines=lines)
        else:
            self._module = self._module.with_changes(footer=lines)

    def delete(self, at: int, is_clean: bool) -> None:
        """Take a statement out. `is_clean` takes the comments that are only about it too."""
        lines = self._above(at)
        kept = comments_in(self._code(at))
        if is_clean:
            del lines[len(lines) - self._own_comments(at) :]
            is_emptied = not getattr(self.value(at), "elements", True)
            inner = comments_in(code_of(self.value(at))) if is_emptied else []
            kept = [text for text in kept if is_directive(text) or text in inner]
        lines += [cst.EmptyLine(comment=cst.Comment(text)) for text in kept]
        ends_paragraph = self._begins_paragraph(at + 1)
        del self._body[at]
        while ends_paragraph and lines and not lines[-1].comment:
            lines.pop()
        following = self._above(at)
        if at == 0 and ends_paragraph and not lines:
            following = following[1:]
        self._set_above(at, [*lines, *following])

    def delete_if_idle(self, at: int) -> None:
        """Take out a `+=` that adds nothing any more."""
        is_addition = isinstance(self._assignment(at), cst.AugAssign)
        if is_addition and "".join(code_of(self.value(at)).split()) in ("[]", "''", '""'):
            self.delete(at, is_clean=True)

    def _own_comments(self, at: int) -> int:
        """How many lines above a statement are only about it. Those above a paragraph must name it for that."""
        above, name = text_of(self._above(at)), self.name(at) or ""
        if at + 1 == len(self) or self._above(at + 1):
            return own_count(above)
        count = own_count(above, [self.name(at + 1) or ""])
        is_named = name.removesuffix("es") in " ".join(above[len(above) - count :]).lower()
        return count if is_named else 0

    def helpers_in_use(self) -> set[str]:
        return set(filter(is_helper, read_by(parse(self.bytes, self._path))))

    def evaluate(self, node: cst.BaseExpression, at: int) -> Any:
        """The value that an expression has in a statement."""
        code = "".join(map(self._code, range(at))) + f"_ = ({code_of(node)})\n"
        return evaluate(parse(code, self._path).body, self._path)["_"]

    def feeding(self, parameter: str) -> list[int]:
        """The statements that the value of a parameter comes from."""
        needed, found = {parameter}, []
        for at in reversed(range(len(self))):
            if self.name(at) in (None, *needed):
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
