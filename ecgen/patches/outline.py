"""Which class, function or OpInfo a line of Python belongs to.

It goes by indentation, which is quick on files of 20,000 lines, and works on the few lines of a hunk too.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

from ecgen.patches.diff import Block, Hunk, Patch
from ecgen.results import Word
from ecgen.text import STRING_OR_COMMENT

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
_DEFINITION = re.compile(r"\s*(?:async\s+)?(def|class)\s+(\w+)")  # def test_add(self):
# op_db: list[OpInfo] = [
_TABLE = re.compile(r"([A-Za-z_][\w.]*(?:\[[^\]]*\])?)\s*(?::[^=]*)?\+?=[^=]*[\[{(]\s*(?:#.*)?$")
_INFO = re.compile(r"\s*(?!Decorate|Alias)\w*Info\(")  # UnaryUfuncInfo(
_TEST_NAME = re.compile(r"(?<![A-Za-z0-9])test_\w{1,200}\b(?!\.py|/)", re.ASCII)
_TEST_ID = re.compile(r"(?<!\S)[\w/-]{1,200}::\w{1,200}::test\S{1,400}", re.ASCII)  # test_nn::TestNN::test_no_grad


class Kind(Word):
    """What opens a scope."""

    CLASS = "class"
    DEF = "def"
    TABLE = "table"  # a top-level list or dict
    INFO = "info"  # a named entry of a table, such as OpInfo("add", ...)


class Scope(NamedTuple):
    """A named part of a Python file."""

    kind: Kind
    name: str

    @property
    def is_test(self) -> bool:
        return self.kind is Kind.INFO or self.name.lower().startswith("test")


Scopes = tuple[Scope, ...]  # outermost first


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def routines(scopes: Scopes) -> Scopes:
    """Keep the functions and OpInfos, which are what a fix is about."""
    return tuple(scope for scope in scopes if scope.kind in (Kind.DEF, Kind.INFO))


def describe(scopes: Scopes) -> str:
    names = [scope.name for scope in scopes if scope.kind is not Kind.TABLE or len(scopes) == 1]
    return ".".join(names) or "the top level"


class Outline:
    """The scopes of some lines of Python."""

    def __init__(self, lines: Sequence[str], is_whole_file: bool = True) -> None:
        self.lines = lines
        self._is_whole_file = is_whole_file

    @cached_property
    def _in_string(self) -> set[int]:
        """The lines that continue a string, and so may have any indentation."""
        inside: set[int] = set()
        if self._is_whole_file:
            text, line, position = "\n".join(self.lines), 0, 0
            for match in STRING_OR_COMMENT.finditer(text):
                if "\n" in match[0]:
                    line += text.count("\n", position, match.start())
                    position = match.start()
                    inside.update(range(line + 1, line + 1 + match[0].count("\n")))
        return inside

    def is_code(self, index: int) -> bool:
        """Whether the indentation of the line says where it belongs."""
        return self.lines[index].lstrip()[:1] not in "#)]}" and index not in self._in_string

    def opened_by(self, index: int) -> Scope | None:
        line = self.lines[index][:500]
        if match := _DEFINITION.match(line):
            return Scope(Kind(match[1]), match[2])
        if _INFO.match(line):
            text = "\n".join(self.lines[index : min(self.end_of(index), index + 60)])
            name = re.search(r"""\(\s*(?:#.*\s*)*(?:name=)?['"]?([\w.]+)""", text)
            variant = re.search(r"""variant_(?:test_)?name=['"](\w+)""", text)
            return name and Scope(Kind.INFO, name[1] + (f".{variant[1]}" if variant else ""))
        match = _TABLE.match(line)
        return match and Scope(Kind.TABLE, match[1].replace("'", '"'))

    def enclosing(self, index: int, indent: int) -> list[int]:
        """List the lines that open the scopes around a line of that indentation, were it put before `index`."""
        return list(self._walk_outwards(index, indent))[::-1]

    def _walk_outwards(self, index: int, indent: int) -> Iterator[int]:
        for above in reversed(range(min(index, len(self.lines)))):
            if indent == 0:
                break
            if indent_of(self.lines[above]) < indent and self.is_code(above):
                indent = indent_of(self.lines[above])
                if self.opened_by(above):
                    yield above

    def decorated(self, index: int, indent: int) -> int | None:
        """Find the definition that the decorators from line `index` on lead to."""
        for below in range(index, min(len(self.lines), index + 200)):
            if indent_of(self.lines[below]) <= indent and self.is_code(below):
                if _DEFINITION.match(self.lines[below]):
                    return below
                if not self.lines[below].lstrip().startswith("@"):
                    break
        return None

    def start_of(self, opener: int) -> int:
        """Return the first line of a definition, its decorators included."""
        start, indent = opener, indent_of(self.lines[opener])
        for above in reversed(range(max(0, opener - 200), opener)):
            line = self.lines[above]
            if indent_of(line) == indent and line.lstrip().startswith("@"):
                start = above
            elif not line.strip() or (indent_of(line) <= indent and self.is_code(above)):
                break
        return start

    def end_of(self, opener: int) -> int:
        """Return the index after the last line of a scope."""
        end, indent = opener + 1, indent_of(self.lines[opener])
        for below in range(opener + 1, len(self.lines)):
            line = self.lines[below]
            if indent_of(line) <= indent and self.is_code(below):
                break
            if line.strip() and (indent_of(line) > indent or not line.lstrip().startswith("#")):
                end = below + 1
        return end

    def lines_of(self, opener: int) -> range:
        return range(self.start_of(opener), self.end_of(opener))

    def scopes_at(self, opener: int) -> Scopes:
        """Return the scope that a line opens, after those around it."""
        return self.scopes([*self.enclosing(opener, indent_of(self.lines[opener])), opener])

    def scopes(self, openers: Sequence[int]) -> Scopes:
        return tuple(scope for scope in map(self.opened_by, openers) if scope)

    def openers_of(self, index: int, block: Block) -> list[int]:
        """List the lines that open the scopes which a block changes, if its old lines begin at line `index`."""
        changed = [line for line in block.removed if line.strip()] or [line for line in block.added if line.strip()]
        if not changed:
            return self.enclosing(index, indent_of(next((line for line in block.after if line.strip()), "")))
        code = [line for line in changed if not line.lstrip().startswith("#")] or changed
        indent = indent_of(code[0]) + (code[0].lstrip()[0] in ")]}")
        # Lines that run on into the next definition belong to what is around both.
        indent = min([indent, *(indent_of(line) for line in block.removed if _DEFINITION.match(line))])
        openers = self.enclosing(index, indent)
        defines = any(_DEFINITION.match(line) and indent_of(line) <= indent for line in code)
        begins_at_a_head = code[0].lstrip().startswith(("@", "def ", "class ")) and indent_of(code[0]) == indent
        if begins_at_a_head and (block.removed or not defines):
            below = self.decorated(index, indent)
            if below is not None and any(line.strip() for line in block.removed[max(0, self.end_of(below) - index) :]):
                below = None
        else:
            below = self._decorated_around(index, indent)
        return openers if below is None or below in openers else [*openers, below]

    def _decorated_around(self, index: int, indent: int) -> int | None:
        """Find the definition that has the line among the arguments of one of its decorators."""
        for above in reversed(range(max(0, index - 200), min(index, len(self.lines)))):
            line = self.lines[above]
            if indent_of(line) < indent and self.is_code(above):
                indent = indent_of(line)
                if line.lstrip().startswith("@"):
                    return self.decorated(above, indent)
                if self.opened_by(above):
                    break
        return None

    def find(self, scope: Scope) -> list[int]:
        """List each line that opens such a scope."""
        word = "Info(" if scope.kind is Kind.INFO else re.split(r"\[", scope.name)[0]
        candidates = (index for index, line in enumerate(self.lines) if word in line)
        return [index for index in candidates if self.opened_by(index) == scope and self.is_code(index)]

    def has_scopes(self, scopes: Scopes) -> bool:
        """Whether there is a definition of that name within just those others."""
        for opener in self.find(scopes[-1]):
            # One scope too many settles it, and the top of a class of tests may be thousands of lines away.
            around = islice(self._walk_outwards(opener, indent_of(self.lines[opener])), len(scopes))
            if self.scopes([opener, *around]) == scopes[::-1]:
                return True
        return False


def hunk_scope(hunk: Hunk, block: Block) -> Scopes:
    """Return the scopes that the hunk itself shows a block to be in. There may be others around and between them."""
    outline = Outline(hunk.old, is_whole_file=False)
    return outline.scopes(outline.openers_of(block.offset, block))


def heading_scope(hunk: Hunk, block: Block) -> Scope | None:
    """Return the top-level scope that diff named after the @@, unless the hunk shows the block to lie beyond it."""
    lines = [line for line in (*block.before, *(block.removed or block.added)[:1]) if line.strip()]
    if any(indent_of(line) == 0 and line[0] != "#" for line in lines) or indent_of(hunk.heading) > 0:
        return None
    scope = Outline([hunk.heading]).opened_by(0)
    # diff cuts long headings short
    return scope if scope and not hunk.heading.endswith(scope.name) else None


def changed_tests(patch: Patch) -> list[str]:
    """Name the test functions whose code or decorators the patch changes."""
    names: set[str] = set()
    for diff in patch.files:
        for hunk in diff.hunks:
            for block in hunk.blocks:
                names.update(scope.name for scope in hunk_scope(hunk, block) if scope.kind is Kind.DEF)
                names.update(re.findall(r"(?m)^ *def (\w+)", "\n".join(block.removed)))
    return sorted(name for name in names if name.startswith("test"))


def named_tests(patch: Patch) -> list[str]:
    """Name the tests that the patch's description mentions, or that it adds to a list of skips."""
    names = set(_TEST_NAME.findall(re.sub(r"(?m)^ *File .*", "", patch.description)))
    names.update(_TEST_ID.findall(patch.description))
    for diff in patch.files:
        added = "\n".join(line for hunk in diff.hunks for line in hunk.lines if line[0] == "+")
        names.update(re.findall(r"""['"](test_[\w\[\].-]{1,200})(?<!\.py)['"]""", added, re.ASCII))
    return sorted(names)


@lru_cache(maxsize=2)  # a port and its second reader parse the same file
def parse_python(content: bytes | None) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return None if content is None else ast.parse(content)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def bound_in(scope: ast.AST) -> set[str]:
    """Return the names that a module, class or function binds itself, and not in a definition within it."""
    names, stack = set(), list(ast.iter_child_nodes(scope))
    while stack:
        node = stack.pop()
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, (*DEFINITIONS, ast.ExceptHandler)) and node.name:
            names.add(node.name)
        if not isinstance(node, DEFINITIONS):
            stack += ast.iter_child_nodes(node)
    return names


def first_line(node: ast.AST) -> int:
    """Return the number of the line at which a node or its decorators begin, or 0 for a node without a place."""
    return min(getattr(part, "lineno", 0) for part in (node, *getattr(node, "decorator_list", ())))
