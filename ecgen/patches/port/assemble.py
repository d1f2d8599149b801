"""Makes the new content of a file from the results of its blocks, with the imports that its new lines need."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import encode
from ecgen.patches.outline import parse_python
from ecgen.patches.port.blocks import SIDE_STATES, BlockResult, BlockState, Conflict
from ecgen.patches.port.imports import bound_in, dotted_names, import_changes, place_for, statement_for, unbound_names
from ecgen.patches.port.tokens import Rewrite, rewritten


class Assembler:
    """Puts the port of one patch together."""

    def __init__(self, tree: PatchedSource, results: Sequence[BlockResult]) -> None:
        self._tree = tree
        self._results = results
        placed = (result.change.block for result in results if result.state is BlockState.PLACED)
        self._added = [line for block in placed for line in block.added]

    def content(self, path: str) -> bytes:
        before = self._tree.read(path) or b""
        results = [result for result in self._results if result.path == path]
        rewrites: list[Rewrite] = []
        fresh: dict[int, BlockResult] = {}  # by the number of a new line
        growth = 0
        for result, replaced, new in edits_in_order(results):
            if rewrites and replaced.start < rewrites[-1].end:
                raise Conflict(result, "two of its edits now fall on the same lines")
            rewrites.append(Rewrite(replaced.start, replaced.stop, new))
            first = replaced.start + growth + 1
            fresh |= dict.fromkeys(range(first, first + len(new)), result)
            growth += len(new) - len(replaced)
        after = rewritten(before, rewrites)
        if not path.endswith(".py") or not parse_python(before):
            return after
        imports = sorted(self._missing_imports(after, fresh, results))
        return rewritten(after, (Rewrite(index, index, [statement]) for index, statement in imports))

    def _missing_imports(
        self, content: bytes, fresh: dict[int, BlockResult], results: Sequence[BlockResult]
    ) -> Iterator[tuple[int, str]]:
        """Yield each missing import with its line. The result must parse, and each new name mean something."""
        culprit = next(iter(fresh.values()), results[0])
        module = parse_python(content)
        if module is None:
            raise Conflict(culprit, "the same edit would no longer be valid Python")
        for name in sorted(dotted_names(module, fresh)):
            if self._is_lost(name):
                user = _block_using(name.rpartition(".")[2], results)
                raise Conflict(user, f"its new lines use {name}, which the source no longer has")
        offered = _imports_of_patch(self._results)
        names = unbound_names(module, fresh)
        if not self._added and all(result.state in SIDE_STATES for result in results):
            names |= set(_imports_of_patch(results)) - bound_in(module)
        for name in sorted(names):
            statement = statement_for(name, offered)
            if statement and self._can_import(statement):
                yield place_for(statement, module), statement
            elif "*" not in bound_in(module):
                raise Conflict(_block_using(name, results), f"its new lines use {name}, which the file no longer has")

    def _is_lost(self, dotted_name: str) -> bool:
        """Whether a plain module has lost that name. A package also has submodules, and what compiled code adds."""
        owner, _, attribute = dotted_name.rpartition(".")
        text = self._tree.read(owner.replace(".", "/") + ".py")
        if not text or re.search(encode(rf"\b{attribute}\b|import \*|__getattr__"), text):
            return False
        return not self._patch_defines(attribute)

    def _can_import(self, statement: str) -> bool:
        match = re.match(r"from ((\w+)[\w.]*) import (\w+)", statement)
        if not match or not self._tree.is_file(f"{match[2]}/__init__.py"):
            return True  # from another package
        stem, name = match[1].replace(".", "/"), match[3]
        text = self._tree.read(f"{stem}.py") or self._tree.read(f"{stem}/__init__.py") or b""
        is_module = self._tree.is_file(f"{stem}/{name}.py") or self._tree.is_file(f"{stem}/{name}/__init__.py")
        return is_module or bool(re.search(encode(rf"\b{name}\b"), text)) or self._patch_defines(name)

    def _patch_defines(self, name: str) -> bool:
        return any(re.match(rf"(?:def |class )?{name}\b", line) for line in self._added)


def edits_in_order(results: Sequence[BlockResult]) -> list[tuple[BlockResult, range, list[str]]]:
    """List the blocks that change lines, from the top of the file down."""
    edits = []
    for result in results:
        if result.lines is not None and result.new is not None:
            edits.append((result, result.lines, result.new))
    return sorted(edits, key=lambda edit: (edit[1].start, edit[1].stop))


def _imports_of_patch(results: Sequence[BlockResult]) -> dict[str, str]:
    """Return the statement for each name that the patch imports."""
    statements: dict[str, str] = {}
    for result in results:
        if result.state is BlockState.IMPORT and (changes := import_changes(result.change.hunk, result.change.block)):
            statements |= changes.added
    return statements


def _block_using(name: str, results: Sequence[BlockResult]) -> BlockResult:
    return next((result for result in results if re.search(rf"\b{name}\b", "\n".join(result.new or ()))), results[0])
