"""The top-level statements of an easyconfig in libcst: finding, replacing, creating and deleting assignments."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any, cast

import libcst as cst

from ecgen.easyconfig.cst.comments import comments_in, is_directive, own_count, text_of, with_comments
from ecgen.easyconfig.cst.containers import Spot, code_of
from ecgen.easyconfig.edits import Recomment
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

    def line(self, index: int) -> cst.SimpleStatementLine | None:
        statement = self._body[index]
        return statement if isinstance(statement, cst.SimpleStatementLine) and len(statement.body) == 1 else None

    def _assignment(self, index: int) -> Any:
        line = self.line(index)
        return line.body[0] if line else None

    def name(self, index: int) -> str | None:
        node = self._assignment(index)
        target = node.target if isinstance(node, cst.AugAssign) else None
        if isinstance(node, cst.Assign) and len(node.targets) == 1:
            target = node.targets[0].target
        return target.value if isinstance(target, cst.Name) else None

    def _code(self, index: int) -> str:
        return code_of(self._body[index].with_changes(leading_lines=()))

    def assignments(self, name: str, before: int) -> list[int]:
        """The last `name = ...` before a statement, and each `name += ...` since."""
        indexes: list[int] = []
        for index in range(before):
            if self.name(index) != name:
                continue
            if not isinstance(self._assignment(index), cst.AugAssign):
                indexes.clear()
            indexes.append(index)
        return indexes

    def value(self, index: int) -> cst.BaseExpression:
        return cast(cst.BaseExpression, self._assignment(index).value)

    def spot(self, index: int) -> Spot:
        """Where the value of an assignment stands."""
        line: Any = self.line(index)
        head = code_of(self._assignment(index).with_changes(value=cst.Name("_"))).removesuffix("_")
        return Spot("", 0, 0).within(head, code_of(line.trailing_whitespace))

    def set_value(self, index: int, value: cst.BaseExpression) -> None:
        self._body[index] = self._body[index].with_changes(body=[self._assignment(index).with_changes(value=value)])

    def set_code(self, index: int, code: str) -> None:
        self._body[index] = cst.parse_statement(code).with_changes(leading_lines=self._body[index].leading_lines)

    def create(self, parameter: str, source: str) -> None:
        """Add an assignment beside the parameters of its group, or else as a paragraph where it belongs."""
        new = cst.parse_statement(f"{parameter} = {source}\n")
        names = [self.name(index) or "_" for index in range(len(self))]
        mates = [index for index, name in enumerate(names) if stand_together(parameter, name)]
        if earlier := [index for index in mates if rank(names[index]) < rank(parameter)]:
            self._body.insert(earlier[-1] + 1, new)
            return
        if mates:
            self._insert_before(mates[0], [new])
            return
        index = self._place_for(parameter, names)
        is_paragraph = self._begins_paragraph(index)
        self._body.insert(index, new)
        if is_paragraph and len(self) > 1:
            self._set_lines_above(max(index, 1), [cst.EmptyLine(), *self._lines_above(max(index, 1))])

    def _insert_before(self, index: int, new: Sequence[Any]) -> None:
        """Add statements to the top of a paragraph. A comment stays with the parameter that it is about."""
        lines = self._lines_above(index)
        blanks = next((count for count, line in enumerate(lines) if line.comment), len(lines))
        self._set_lines_above(index, lines[blanks:])
        self._body[index:index] = [new[0].with_changes(leading_lines=lines[:blanks]), *new[1:]]

    def _find_writers(self, name: str) -> list[int]:
        """Return every statement that sets or changes a name."""
        candidates = (index for index in range(len(self)) if self.name(index) in (None, name))
        return [index for index in candidates if name in written_by(parse(self._code(index), self._path))]

    def restate(self, name: str, code: str, after: Sequence[str], before: str | None) -> None:
        """Put code in place of the statements that set a name. Each that stays keeps its place among the others."""
        new = list(cst.parse_module(f"pass\n{code}").body[1:])  # or the first comments would be the module's header
        indexes = self._find_writers(name)
        if not indexes:
            if before and (following := self._find_writers(before)):
                self._insert_before(following[0], new)
            else:
                index = next(filter(None, map(self._find_writers, after)), [-1])[-1] + 1
                self._body[index:index] = new
            return
        new[0] = new[0].with_changes(leading_lines=self._lines_above(indexes[0]))
        codes = [code_of(statement.with_changes(leading_lines=())) for statement in new]
        matcher = SequenceMatcher(None, list(map(self._code, indexes)), codes, autojunk=False)
        for _, start, end, first, last in reversed(matcher.get_opcodes()):
            places, statements = indexes[start:end], new[first:last]
            index = indexes[end - 1] + 1 if end else indexes[0]
            self._body[index:index] = statements[len(places) :]
            for offset, index in reversed(list(enumerate(places))):
                self._body[index : index + 1] = statements[offset : offset + 1]

    def recomment(self, name: str, edit: Recomment) -> None:
        for index in self._find_writers(name)[:1]:
            if index:
                self._set_lines_above(index, with_comments(self._lines_above(index), edit))
            else:
                self._module = self._module.with_changes(header=with_comments(self._module.header, edit))

    def _place_for(self, parameter: str, names: list[str]) -> int:
        """The first place, between paragraphs if possible, with the fewest parameters on their wrong side."""
        orders = [0 if is_helper(name) else rank(name) - rank(parameter) for name in names]
        misplaced = [sum(order < 0 for order in orders)]
        for order in orders:
            misplaced.append(misplaced[-1] + (order > 0) - (order < 0))
        return min(range(len(self) + 1), key=lambda index: (misplaced[index], not self._begins_paragraph(index)))

    def _begins_paragraph(self, index: int) -> bool:
        return index in (0, len(self)) or text_of(self._lines_above(index))[:1] == [""]

    def _lines_above(self, index: int) -> list[cst.EmptyLine]:
        """The comments and blank lines before a statement, or before the end of the file."""
        return list(self._body[index].leading_lines if index < len(self) else self._module.footer)

    def _set_lines_above(self, index: int, lines: list[cst.EmptyLine]) -> None:
        if index < len(self):
            self._body[index] = self._body[index].with_changes(leading_lines=lines)
        else:
            self._module = self._module.with_changes(footer=lines)

    def delete(self, index: int, is_clean: bool) -> None:
        """Take a statement out. `is_clean` takes the comments that are only about it too."""
        lines = self._lines_above(index)
        kept = comments_in(self._code(index))
        if is_clean:
            del lines[len(lines) - self._count_own_comments(index) :]
            is_emptied = not getattr(self.value(index), "elements", True)
            inner = comments_in(code_of(self.value(index))) if is_emptied else []
            kept = [text for text in kept if is_directive(text) or text in inner]
        lines += [cst.EmptyLine(comment=cst.Comment(text)) for text in kept]
        ends_paragraph = self._begins_paragraph(index + 1)
        del self._body[index]
        while ends_paragraph and lines and not lines[-1].comment:
            lines.pop()
        following = self._lines_above(index)
        if index == 0 and ends_paragraph and not lines:
            following = following[1:]
        self._set_lines_above(index, [*lines, *following])

    def delete_if_idle(self, index: int) -> None:
        """Take out a `+=` that adds nothing any more."""
        is_addition = isinstance(self._assignment(index), cst.AugAssign)
        if is_addition and "".join(code_of(self.value(index)).split()) in ("[]", "''", '""'):
            self.delete(index, is_clean=True)

    def _count_own_comments(self, index: int) -> int:
        """How many lines above a statement are only about it. Those above a paragraph must name it for that."""
        above, name = text_of(self._lines_above(index)), self.name(index) or ""
        if index + 1 == len(self) or self._lines_above(index + 1):
            return own_count(above)
        count = own_count(above, [self.name(index + 1) or ""])
        is_named = name.removesuffix("es") in " ".join(above[len(above) - count :]).lower()
        return count if is_named else 0

    def helpers_in_use(self) -> set[str]:
        return set(filter(is_helper, read_by(parse(self.bytes, self._path))))

    def evaluate(self, node: cst.BaseExpression, index: int) -> Any:
        """Return the value that an expression has in a statement."""
        code = "".join(map(self._code, range(index))) + f"_ = ({code_of(node)})\n"
        return evaluate(parse(code, self._path).body, self._path)["_"]

    def find_contributors(self, parameter: str) -> list[int]:
        """Return the statements that the value of a parameter comes from."""
        needed, indexes = {parameter}, []
        for index in reversed(range(len(self))):
            if self.name(index) in (None, *needed):
                tree = parse(self._code(index), self._path)
                if written_by(tree) & needed:
                    needed |= read_by(tree)
                    indexes.append(index)
        return indexes[::-1]

    def evaluate_parameter(self, parameter: str, indexes: list[int], instead: dict[int, str] | None = None) -> Any:
        """Return a parameter's value from those statements, some of them with other code. None if unknown."""
        code = "".join((instead or {}).get(index) or self._code(index) for index in indexes)
        try:
            value = evaluate(parse(code, self._path).body, self._path).get(parameter)
        except EcgenError:
            return None
        return None if isinstance(value, Unknown) else value
