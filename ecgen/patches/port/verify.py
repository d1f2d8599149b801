"""The second reader of a port: each change is at the matching place, and nothing else has changed.

It takes the porter's results as claims, and checks them by other means than those that found them: the files that
GNU patch makes of the port, Python's own parser, and the fit of the context throughout the file.
"""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from ecgen.patches.diff import decode
from ecgen.patches.outline import Kind, Scopes, bound_in, first_line, parse_python, routines
from ecgen.patches.placement import Change, outline_of, words_in, words_of
from ecgen.patches.port.assemble import edits_in_order
from ecgen.patches.port.blocks import BlockResult, BlockState, Conflict
from ecgen.patches.port.imports import import_changes
from ecgen.patches.port.tokens import has_hash_comments

_ENOUGH = 0.45  # of the context, where nothing else vouches for a place
_SOME = 0.15  # within the function that was meant, and on each side of new lines elsewhere
_MARGIN = 0.1
_SCOPES = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef, ast.Call, ast.Assign, ast.AnnAssign)
_IMPORT = re.compile(r"(?:from [\w.]+ )?import [\w.]+(?: as \w+)?\r?")  # from os import path
_COMMENT = re.compile(r"(?m)(?:^|\s)#(?!!).*")
_C_COMMENT_OR_STRING = re.compile(r'//.*|/\*.*?\*/|(?:^|\s)[#!*] .*|"[^"\n]*"')


def false_claims(
    results: Sequence[BlockResult], before: bytes, after: bytes, added_by_patch: str
) -> Iterator[Conflict]:
    """Yield a Conflict for each block of one file whose claim does not hold."""
    edits = [edit for edit in _lines_in_port(results, before, after) if edit[0].state is BlockState.PLACED]
    others = [(result, result.span) for result in results if result.state is not BlockState.PLACED]
    for result, lines in [*edits, *others]:
        try:
            if result.state is BlockState.PLACED:
                _check_edit(result, before)
                _check_names(result, before)
                _check_place(result, before, after, lines)
            elif result.state is BlockState.PRESENT:
                _check_present(result, before)
                _check_place(result, before, before, lines)
            elif result.state is BlockState.IMPORT:
                _check_import(result, after, added_by_patch)
        except Conflict as conflict:
            yield conflict


def _lines_in_port(results: Sequence[BlockResult], before: bytes, after: bytes) -> list[tuple[BlockResult, range]]:
    """Find each edit in the ported file. All its other lines must be the old ones, or imports."""
    old, new = (decode(content).replace("\r\n", "\n").split("\n") for content in (before, after))
    places = []
    position = index = 0

    def expect(lines: Sequence[str]) -> None:
        nonlocal index
        for line in lines:
            while index < len(new) and new[index] != line.removesuffix("\r") and _IMPORT.fullmatch(new[index]):
                index += 1
            if new[index : index + 1] != [line.removesuffix("\r")]:
                raise Conflict(results[0], f"its port would also change line {index + 1} of {results[0].path}")
            index += 1

    for result, replaced, lines in edits_in_order(results):
        expect([*old[position : replaced.start], *lines])
        places.append((result, range(index - len(lines), index)))
        position = replaced.stop
    expect(old[position:])
    if index != len(new):
        raise Conflict(results[0], f"its port would also change the end of {results[0].path}")
    return places


def _terms(lines: Sequence[str], path: str) -> list[str]:
    """Split lines into words and operators; in Python, less what a formatter changes."""
    text = "\n".join(lines)
    if has_hash_comments(path):
        return re.findall(r"""\w+|[^\s,'"\\]""", _COMMENT.sub("", text))
    return re.findall(r"\w+|[^\s,]", text)


def _lines_of(result: BlockResult, content: bytes) -> Sequence[str]:
    return outline_of(content).lines[result.span.start : result.span.stop]


def _check_edit(result: BlockResult, before: bytes) -> None:
    """Check that the port adds and removes the patch's terms, or writes its lines over much the same old ones."""
    block = result.change.block
    sides = (block.removed, block.added, _lines_of(result, before), result.new or ())
    removed, added, replaced, new = (_terms(lines, result.path) for lines in sides)
    if Counter(new) + Counter(removed) == Counter(added) + Counter(replaced):
        return
    drops_test = not added and any(scope.is_test and scope.name in removed for scope in result.change.scopes)
    if new != added or not (drops_test or SequenceMatcher(None, removed, replaced).ratio() > 0.7):
        raise Conflict(result, f"its port would not make the same edit in {result}")


def _check_present(result: BlockResult, before: bytes) -> None:
    block, lines = result.change.block, _lines_of(result, before)
    is_there = _terms(lines, result.path) == _terms(block.added, result.path)
    if _terms(block.removed, result.path) == _terms(block.added, result.path):  # it is about layout or quotes
        is_there = _without_blanks(lines) == _without_blanks(block.added)
    if not result.change.is_exact and (not is_there or _is_left_over(result, before)):
        raise Conflict(result, f"{result} has changed")


def _without_blanks(lines: Sequence[str]) -> list[str]:
    return [line.rstrip() for line in lines if line.strip()]


def _is_left_over(result: BlockResult, before: bytes) -> bool:
    """Whether a line that the block takes out still stands beside what seems to be its result."""
    block, lines = result.change.block, result.span
    reach = len(block.removed) + 1
    near = outline_of(before).lines[max(0, lines.start - reach) : lines.stop + reach]
    expected = [*block.before[-2 * reach :], *block.added, *block.after[: 2 * reach]]
    removed, there, allowed = (
        {tuple(_terms([line], result.path)) for line in side} for side in (block.removed, near, expected)
    )
    return any(len(terms) > 3 for terms in (removed & there) - allowed)


def _check_names(result: BlockResult, before: bytes) -> None:
    """Check that the file still has each name that the new lines took from the code around them."""
    block = result.change.block
    pattern = r"self\.\w+" if result.path.endswith(".py") else r"\b[A-Za-z_]\w+"
    around = "\n".join([*block.before[-10:], *block.removed, *block.after[:10]])
    used, known = (
        set(re.findall(pattern, _C_COMMENT_OR_STRING.sub("", text))) for text in ("\n".join(result.new or ()), around)
    )
    for name in sorted(used & known):
        if not name.startswith("self.assert") and not re.search(rf"\b{re.escape(name)}\b", decode(before)):
            raise Conflict(result, f"its new lines use {name}, which the file no longer has")


def _check_import(result: BlockResult, after: bytes, added_by_patch: str) -> None:
    """Check that an import is left out only if it served other lines of the patch."""
    changes, module = import_changes(result.change.hunk, result.change.block), parse_python(after)
    if changes is None or result.new is not None or not after:
        return
    bound = bound_in(module) if module else set()
    missing = [name for name in changes.added if name not in bound and not re.search(rf"\b{name}\b", added_by_patch)]
    if module is None or missing or bound & changes.dropped:
        raise Conflict(result, f"the imports of {result.path} have changed")


def _check_place(result: BlockResult, before: bytes, after: bytes, lines_after: range) -> None:
    change, lines = result.change, result.span
    if not change.hunk.old:  # a new file
        return
    is_new_text = not change.block.removed
    content, own = (after, lines_after) if is_new_text else (before, lines)
    owners = (
        _definitions_around(content, own, is_new_text) if result.path.endswith(".py") and not change.is_exact else None
    )
    if owners is not None and _is_another_definition(change, owners):
        raise Conflict(result, f"{result} is gone, and its like is another definition")
    words = words_in(before)
    fit = words.fit(change.block, lines)
    within = _definition_lines(before, lines, owners) if owners and _is_pinned(change, owners) else None
    rival = words.rival(change.block, lines, within)
    lead = fit.share - (rival.share if rival else 0)
    if within and _is_unordered(result):
        return
    if change.is_exact:
        is_sure = lead > -_MARGIN
    elif within:
        is_sure = lead > -_MARGIN and (fit.share >= _SOME or len(words_of(change.block.removed)) > 3)
    else:
        is_sure = lead >= _MARGIN and fit.share >= _ENOUGH and (fit.worse_side >= _SOME or not is_new_text)
    if not is_sure:
        raise Conflict(result, f"{result} has changed, and the place for its edit is not certain")


def _definitions_around(content: bytes, lines: range, is_new_text: bool) -> Scopes | None:
    """Return the definitions around some lines, or None if the file does not parse. New text is not around itself."""
    outline, node = outline_of(content), parse_python(content)
    if node is None:
        return None
    code = [index + 1 for index in lines if index < len(outline.lines) and outline.lines[index].strip()[:1] not in "#"]
    first, last = (code[0], code[-1]) if code else (lines.start, lines.start)
    openers: dict[int, None] = {}
    stack: list[ast.AST] = [node]
    while stack:
        for child in ast.iter_child_nodes(stack.pop()):
            start = first_line(child)
            if start <= first and last <= (getattr(child, "end_lineno", None) or last):
                stack.append(child)
                if isinstance(child, _SCOPES) and not (is_new_text and getattr(child, "lineno", 0) - 1 in lines):
                    openers[getattr(child, "lineno", 0) - 1] = None
    return outline.scopes(sorted(openers))


def _is_pinned(change: Change, owners: Scopes) -> bool:
    """Whether the place is in the very function, entry or table that was meant."""
    meant = change.scopes
    if not meant or (meant[-1].kind is Kind.CLASS and not change.is_complete):
        return False
    return meant[-1] == owners[-1] and set(meant) <= set(owners)


def _is_another_definition(change: Change, owners: Scopes) -> bool:
    """Whether the old source had that one too, beside the one that was meant."""
    if change.old_content is None or not routines(owners) or owners == change.scopes:
        return False
    return outline_of(change.old_content).has_scopes(owners)


def _definition_lines(content: bytes, lines: range, owners: Scopes) -> range | None:
    outline = outline_of(content)
    extents = (range(outline.start_of(opener), outline.end_of(opener) + 1) for opener in outline.find(owners[-1]))
    return next((extent for extent in extents if extent.start - 3 <= lines.start <= extent.stop + 1), None)


def _is_unordered(result: BlockResult) -> bool:
    """Whether the block is a decorator or an item of a table, which needs no neighbours within its definition."""
    block = result.change.block
    code = [line.strip() for line in block.added if line.strip()[:1] not in "#"]
    is_in_table = result.change.scopes[-1].kind in (Kind.TABLE, Kind.INFO)
    return not block.removed and bool(code) and (code[0].startswith("@") or (is_in_table and code[-1].endswith(",")))
