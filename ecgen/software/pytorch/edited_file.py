"""A Python file of the tests with new lines in it, and the imports that those need."""

from __future__ import annotations

import ast
import re
from itertools import takewhile
from typing import NamedTuple

from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import unified_diff
from ecgen.patches.outline import first_line
from ecgen.software.pytorch.test_files import Module
from ecgen.text import wrap

_FRAMEWORK = "torch.testing._internal"
_WIDTH = 120
# New code names things in full. Strings and comments match too, so that their words are left alone.
_NAME = re.compile(
    r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|#.*"""
    rf"|(?<![\w.])(?:(?P<home>{re.escape(_FRAMEWORK)}\.\w+|packaging\.version)\.(?P<name>\w+)"
    r"|(?P<module>importlib\.\w+|os|pytest|re|sys|torch|unittest)(?=\.))"
)
_MAIN_GUARD = re.compile(r"""==\s*["']__main__|__main__["']\s*==""")  # __name__ == "__main__"
_MAKES_TESTS = re.compile(r"instantiate_|generate_|setattr\(|copy_tests|\bclass |import .*\bTest")


class _Edit(NamedTuple):
    start: int  # the index of the first line that it replaces, or that follows it
    end: int
    text: str


class EditedFile:
    """One file and the edits made so far. Lines are counted in the file as it was read."""

    def __init__(self, source: PatchedSource, module: Module) -> None:
        self._module = module
        self._before = source.read(module.path) or b""
        # Whatever the file's encoding, this gives its bytes back. New code is ASCII.
        self._lines = [line.decode("latin-1") for line in self._before.splitlines(keepends=True)]
        self._newline = "\r\n" if self._lines[0].endswith("\r\n") else "\n"
        indented = (node for node in ast.walk(module.tree) if isinstance(node, ast.stmt) and self.indent_of(node))
        self._step = next(map(self.indent_of, indented), "    ")
        self._edits: list[_Edit] = []
        self._imports: set[tuple[str, str]] = set()  # a module, and any name that is taken from it

    def diff(self) -> str:
        lines = self._lines[:]
        edits = sorted([*self._import_edits(), *self._edits], key=lambda edit: (edit.start, edit.end))
        if edits and edits[-1].start == len(lines) and not lines[-1].endswith("\n"):
            lines[-1] += self._newline
        for edit in reversed(edits):
            lines[edit.start : edit.end] = [re.sub(r"\r?\n", self._newline, edit.text)]
        return unified_diff(self._module.path, self._before, "".join(lines).encode("latin-1"))

    def indent_of(self, node: ast.stmt) -> str:
        """Return the blanks before a statement, or nothing if it does not begin its line."""
        before = self._lines[node.lineno - 1][: node.col_offset]
        return before if before.isspace() else ""

    def spell(self, code: str) -> str:
        """Return code with the short names that it gets in this file."""
        return _NAME.sub(lambda match: match["name"] if self._is_free(match) else match[0], code)

    def decorate(self, function: ast.FunctionDef, decorator: str, old: ast.expr | None = None) -> None:
        """Add a decorator or replace one. A new one is outermost, so that no other hides it from the runner."""
        start = old.lineno - 1 if old else first_line(function) - 1
        self._write(start, old.end_lineno or start if old else start, f"@{decorator}", self.indent_of(function))

    def prepend(self, function: ast.FunctionDef, code: str, old: ast.stmt | None = None) -> None:
        """Add code at the start of a function, or replace one of its statements."""
        first = function.body[0]
        start = first_line(old or first) - 1
        if not old and ast.get_docstring(function) is not None:
            start = first.end_lineno or start
        while not old and self._lines[start - 1].lstrip().startswith("#") and start < first.lineno:
            start -= 1
        self._write(start, old.end_lineno or start if old else start, code, self.indent_of(first))

    def set_keywords(self, call: ast.Call, values: dict[str, str]) -> None:
        """Give a call these keyword arguments, in place of those that it has."""
        start, end = call.lineno - 1, call.end_lineno or call.lineno
        lines, old = self._lines[start:end], {keyword.arg: keyword.value for keyword in call.keywords}
        arguments: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        last = max(arguments, key=lambda node: (node.end_lineno, node.end_col_offset))
        line, column = (last.end_lineno or end) - 1 - start, last.end_col_offset or 0
        # The last argument may be in parentheses of its own.
        rest = "".join([*lines[line:-1], lines[-1][: (call.end_col_offset or 0) - 1]])[column:]
        if closing := re.match(r"(?:\s*(?:#.*\n\s*)*\))+", rest):
            line += closing[0].count("\n")
            column = len(closing[0].rpartition("\n")[2]) + (0 if "\n" in closing[0] else column)
        added = "".join(f", {name}={value}" for name, value in values.items() if name not in old)
        spans = [(line, column, column, added)]
        for name in values.keys() & old.keys():
            node = old[name]
            spans.append((node.lineno - 1 - start, node.col_offset, node.end_col_offset or 0, values[name]))
        for line, left, right, text in sorted(spans, reverse=True):
            lines[line] = lines[line][:left] + text + lines[line][right:]
        self._edits.append(_Edit(start, end, "".join(lines)))

    def position_of(self, code: str, condition: str = "") -> int:
        """Return where this code stands last, under this condition or under none, or -1."""
        text = _strip_layout("".join([*self._lines, "\n", *(edit.text for edit in self._edits)]))
        text, code = (re.sub(r"(?m)^(if .*:)\n", r"\1 ", part) for part in (text, _strip_layout(code)))
        return max(text.rfind(f"\n{code}"), text.rfind(f"\nif {self.spell(condition)}: {code}"))

    def define(self, helper: str) -> None:
        """Add a function that has its own imports, unless an earlier patch has added the very same."""
        if self.position_of(helper) < 0:
            end = self._end_of_definitions()
            self._edits.append(_Edit(end, end, self._indent(f"\n\n{helper}", "")))

    def append(self, code: str, condition: str, comment: str = "") -> None:
        """Add code that runs once the suite has made all its tests."""
        code = format_comment(comment) + under(condition, code)
        if start := self._find_start_of_tests():
            self._write(first_line(start) - 1, first_line(start) - 1, code, self.indent_of(start))
            return
        end = self._end_of_definitions()
        previous = self._edits[-1].text if self._edits else self._lines[end - 1]
        follows_call = "def " not in previous + code and re.search(r"\b_(skip_one_test|widen_tolerance)\(", previous)
        self._write(end, end, code if follows_call else f"\n\n{code}", "")

    def _write(self, start: int, end: int, code: str, indent: str) -> None:
        for match in _NAME.finditer(code):
            if module := match["home"] or match["module"]:
                self._imports.add((module, match["name"] if self._is_free(match) else ""))
        self._edits.append(_Edit(start, end, self._indent(self.spell(code), indent)))

    def _indent(self, code: str, indent: str) -> str:
        lines = (
            re.sub(r"^(?:    )*(?=.)", lambda old: indent + old[0].replace("    ", self._step), line)
            for line in code.rstrip().split("\n")
        )
        return "".join(f"{line}\n" for line in lines)

    def _is_free(self, match: re.Match[str]) -> bool:
        """Whether the match is a name in full whose last part has no other meaning in this file."""
        name, module = match["name"], self._module
        homes = [node.module or "" for node in module.imports if name in map(_bound_name, node.names)]
        is_same = module.imported.get(name, name) == name and all(
            home.startswith((match["home"], _FRAMEWORK)) for home in homes if name
        )
        return bool(name) and name not in module.bound and is_same

    def _import_edits(self) -> list[_Edit]:
        first_use = min((edit.start for edit in self._edits), default=0)
        earlier = [node for node in self._module.tree.body if node.lineno <= first_use]
        imports = [node for node in earlier if isinstance(node, (ast.Import, ast.ImportFrom))]
        lacking: dict[str, list[str]] = {}
        edits = []
        for module, name in sorted(self._imports):
            if any(_provides(node, module, name) for node in imports):
                continue
            if name:
                lacking.setdefault(module, []).append(name)
            else:
                edits.append(self._add_import(imports, module, f"import {module}\n"))
        for module, names in lacking.items():
            same = (node for node in imports if getattr(node, "module", None) == module)
            extensions = next((self._extend_import(node, names) for node in same), [])
            edits += extensions or [self._add_import(imports, module, f"from {module} import {', '.join(names)}\n")]
        return edits

    def _extend_import(self, node: ast.stmt, names: list[str]) -> list[_Edit]:
        """Return the edits that put the names in this import, if it has a line for each name or room at its end."""
        end = node.end_lineno or node.lineno
        listed = self._lines[node.lineno : end - 1]
        if listed and all(re.fullmatch(r"\s+\w+,\s*", line) for line in listed):
            starts = [node.lineno + sum(line.strip().lower() < name.lower() for line in listed) for name in names]
            return [_Edit(start, start, re.sub(r"\w+", name, listed[0])) for start, name in zip(starts, names)]
        last = re.fullmatch(r"([^#;]*\w)(,?\)?\s*)", self._lines[end - 1])
        line = ", ".join([last[1], *names]) + last[2] if last else ""
        return [_Edit(end - 1, end, line)] if 0 < len(line) <= _WIDTH else []

    def _add_import(self, imports: list[ast.Import | ast.ImportFrom], module: str, line: str) -> _Edit:
        """Return the edit for a new import. One of torch's comes last, since a suite may first prepare for that."""
        body = self._module.tree.body
        leading = takewhile(lambda node: _comes_before(node, module), imports)
        above: list[ast.stmt] = [*(imports if module.startswith("torch") else leading)]
        if not above and not imports and ast.get_docstring(self._module.tree) is not None:
            above = body[:1]
        start = above[-1].end_lineno or 0 if above else first_line(imports[0] if imports else body[0]) - 1
        return _Edit(start, start, line)

    def _find_main_block(self) -> ast.If | None:
        blocks = (node for node in reversed(self._module.tree.body) if isinstance(node, ast.If))
        return next((node for node in blocks if _MAIN_GUARD.search(ast.unparse(node.test))), None)

    def _end_of_definitions(self) -> int:
        """Return the line after the last statement above `if __name__ == "__main__":`."""
        body, main = self._module.tree.body, self._find_main_block()
        return max((node.end_lineno or 0 for node in body[: body.index(main) if main else None]), default=0)

    def _find_start_of_tests(self) -> ast.stmt | None:
        """Return the statement of the main block that starts the tests, if one before it makes some."""
        main = self._find_main_block()
        lines = [ast.unparse(node) for node in main.body] if main else []
        start = max((number for number, line in enumerate(lines) if re.search(r"(run_tests|main)\(", line)), default=0)
        makes_tests = any(map(_MAKES_TESTS.search, lines[:start]))
        return main.body[start] if main and makes_tests and self.indent_of(main.body[start]) else None


def under(condition: str, code: str) -> str:
    """Return code that runs only if the condition holds. An empty one always does."""
    return f"if {condition}:\n" + re.sub(r"(?m)^(?=.)", "    ", code) if condition else code


def format_comment(text: str) -> str:
    return "".join(f"# {line}\n" for line in wrap(text.encode("ascii", "backslashreplace").decode(), 100))


def _bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name


def _comes_before(node: ast.Import | ast.ImportFrom, module: str) -> bool:
    if isinstance(node, ast.ImportFrom):
        return node.module == "__future__"
    return node.names[0].name < module and not node.names[0].name.startswith("torch")


def _provides(node: ast.Import | ast.ImportFrom, module: str, name: str) -> bool:
    if isinstance(node, ast.ImportFrom):
        return name in map(_bound_name, node.names)
    return not name and any(f"{alias.name}.".startswith(f"{module}.") and not alias.asname for alias in node.names)


def _strip_layout(code: str) -> str:
    """Return code without what is fitted to the file: indentation and line ends."""
    return "\n".join(line.strip() for line in code.splitlines())
