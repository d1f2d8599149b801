"""Judges a patch on a new source, and makes its edits anew where it no longer fits."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ecgen.patches.applying import FileState, PatchedSource, PatchResult
from ecgen.patches.outline import Kind
from ecgen.patches.patch import Patch, encode
from ecgen.patches.placement import misplacement, outline_of
from ecgen.patches.porting.blocks import BlockResult, BlockState, block_results
from ecgen.patches.porting.imports import bound_in, dotted_names, imported_by, place_for, statement_for, unbound_names
from ecgen.patches.porting.locating import Locator
from ecgen.patches.syntax import parse_python
from ecgen.patches.writing import unified_diff
from ecgen.results import PatchVerdict
from ecgen.text import listing


class Judgement(NamedTuple):
    """The verdict on a patch, and why."""

    verdict: PatchVerdict
    detail: str = ""
    excerpt: str = ""
    diff: str = ""  # of a port


_UPSTREAM = Judgement(PatchVerdict.UPSTREAM, "the source has this change")


class _Conflict(Exception):
    """Why a port cannot be made."""


class Porter:
    """Judges patches on one new source."""

    def __init__(self, tree: PatchedSource) -> None:
        self._tree = tree
        self._locator = Locator(tree)

    def judge(self, name: str, trial: PatchResult, old: PatchResult | None) -> Judgement:
        """`old` is how the patch went on the source that it was last used on."""
        astray = None if trial.problem else misplacement(trial, name, old)
        fits = not trial.problem and not astray
        if fits and trial.unverified:
            return Judgement(PatchVerdict.UNVERIFIED, f"this source lacks {listing(trial.unverified, 1)}")
        if fits and not trial.has_fuzz:
            return Judgement(PatchVerdict.KEPT)
        words = f"{name} {trial.patch.description}"
        files = [
            (file, old and old.files[at])
            for at, file in enumerate(trial.files)
            if file.state is not FileState.UNVERIFIED
        ]
        results = [result for file, old_file in files for result in block_results(file, old_file, words, self._locator)]
        states = {result.state for result in results} - {BlockState.IMPORT, BlockState.COMMENT}
        gone = listing(dict.fromkeys(str(result) for result in results if result.state is BlockState.GONE), 2)
        if states == {BlockState.PRESENT}:
            return _UPSTREAM
        if fits:
            return Judgement(PatchVerdict.KEPT)
        if not results:
            return Judgement(PatchVerdict.CONFLICT, trial.problem or "")
        if states and states <= {BlockState.GONE, BlockState.PRESENT}:
            return Judgement(PatchVerdict.GONE, f"{gone} no longer exists")
        for result in results:
            if doubt := _doubt(result, is_partly_upstream=BlockState.PRESENT in states):
                return self._conflict(result, astray or doubt)
        try:
            diff = self._diff(results)
        except _Conflict as error:
            return self._conflict(
                next((result for result in results if result.state is BlockState.PLACED), results[0]), str(error)
            )
        rest = "".join(file.diff.text for file in trial.files if file.state is FileState.UNVERIFIED)
        detail = astray or (f"less {gone}, now gone" if gone else "")
        return Judgement(PatchVerdict.PORTED, detail, diff=diff + rest) if diff else _UPSTREAM

    def _diff(self, results: Sequence[BlockResult]) -> str:
        imports = (
            imported_by(result.change.hunk, result.change.block)
            for result in results
            if result.state is BlockState.IMPORT
        )
        offered = {name: statement for found in imports for name, statement in (found or {}).items()}
        placed = {result.path for result in results if result.state is BlockState.PLACED}
        diff = ""
        for path in sorted(placed or {result.path for result in results if self._tree.is_file(result.path)}):
            before = self._tree.read(path) or b""
            lines, fresh = list(outline_of(before).lines), list[int]()
            rewrites = [result.rewrite for result in results if result.path == path and result.rewrite]
            rewrites.sort(key=lambda rewrite: rewrite[:2])
            if any(one.end > other.start for one, other in zip(rewrites, rewrites[1:])):
                raise _Conflict("two of its edits now fall on the same lines")
            for start, end, new in reversed(rewrites):
                lines[start:end] = new
                fresh = [*range(start + 1, start + 1 + len(new)), *(line + len(new) - (end - start) for line in fresh)]
            if path.endswith(".py") and (not before or parse_python(before)):
                self._complete(lines, set(fresh), offered, results)
            diff += unified_diff(path, before, encode("\n".join(lines)))
        return diff

    def _complete(
        self, lines: list[str], fresh: set[int], offered: dict[str, str], results: Sequence[BlockResult]
    ) -> None:
        """The result must parse, and every name in its new lines must mean something."""
        module = parse_python(encode("\n".join(lines)))
        if module is None:
            raise _Conflict("the same edit would no longer be valid Python")
        added = [line for result in results if result.state is BlockState.PLACED for line in result.change.block.added]
        is_about_imports = not any(result.state is BlockState.PLACED for result in results)
        statements = []
        for name in sorted(set(offered) - bound_in(module) if is_about_imports else unbound_names(module, fresh)):
            statement = statement_for(name, offered)
            if statement and self._can_import(statement, added):
                statements.append(statement)
            elif "*" not in bound_in(module):
                raise _Conflict(f"its new lines use {name}, which the file no longer has")
        for name in sorted(dotted_names(module, fresh)):
            owner, _, attribute = name.rpartition(".")
            # Only a plain module. A package also has submodules, and what the C++ side puts there.
            text = self._tree.read(owner.replace(".", "/") + ".py")
            if (
                text
                and not re.search(encode(rf"\b{attribute}\b|import \*|__getattr__"), text)
                and not _defines(added, attribute)
            ):
                raise _Conflict(f"its new lines use {name}, which the source no longer has")
        for at, statement in sorted(((place_for(text, module), text) for text in statements), reverse=True):
            lines.insert(at, statement)

    def _can_import(self, statement: str, added: Sequence[str]) -> bool:
        found = re.match(r"from (\w[\w.]*) import (\w+)", statement)
        if not found or not self._tree.is_file(f"{found[1].partition('.')[0]}/__init__.py"):
            return True
        stem = found[1].replace(".", "/")
        text = self._tree.read(f"{stem}.py") or self._tree.read(f"{stem}/__init__.py") or b""
        is_there = self._tree.is_file(f"{stem}/{found[2]}.py") or re.search(encode(rf"\b{found[2]}\b"), text)
        return bool(is_there) or _defines(added, found[2])

    def _conflict(self, result: BlockResult, cause: str) -> Judgement:
        hunk, block = result.change.hunk, result.change.block
        own = {*(f"-{line}" for line in block.removed), *(f"+{line}" for line in block.added)} - {"-", "+"}
        first = max(0, next((at for at, line in enumerate(hunk.lines) if line in own), 0) - 2)
        shown = hunk.lines[first : first + 10] + ["..."] * (len(hunk.lines) > first + 10)
        content = self._tree.read(result.path)
        lines = outline_of(content or b"").lines
        old = {line.strip() for line in hunk.old if len(line.strip()) > 10}
        guess = min(hunk.start if result.near is None else result.near, len(lines) - 1)
        hits = (at for at, line in enumerate(lines) if line.strip() in old and (result.near is None or at >= guess))
        start = max(0, min(hits, key=lambda at: abs(at - guess), default=guess) - 1)
        now = [f"{at:>5} {line}" for at, line in enumerate(lines[start : start + 8], start + 1)]
        excerpt = [f"@@ {result.path}, line {hunk.start + 1}", *shown, "now:", *(now if content else ["no such file"])]
        return Judgement(PatchVerdict.CONFLICT, cause, "\n".join(excerpt))


def _defines(lines: Sequence[str], name: str) -> bool:
    return any(re.match(rf"(?:def |class )?{name}\b", line) for line in lines)


def _doubt(result: BlockResult, is_partly_upstream: bool) -> str | None:
    """Why a person has to look at this block."""
    scopes, block = result.change.scopes, result.change.block
    if result.state is BlockState.CONFLICT:
        return f"{result} has changed"
    if result.state is BlockState.GONE:
        # A test that is gone needs no fix. Other code may be what the rest of the patch relied on.
        is_test = any(scope.kind is Kind.INFO or scope.name.lower().startswith("test") for scope in scopes)
        return None if is_test or (not scopes and result.path.startswith("test/")) else f"{result} is gone"
    # The lines to be deleted may by now be those that the patch itself once added.
    if is_partly_upstream and result.state is BlockState.PLACED and not "".join(block.added).strip():
        return "the source has a part of this change"
    return None


def ported_patch(patch: Patch, diff: str, note: str) -> bytes:
    """The description and author stay. A diffstat, which would now be wrong, does not."""
    description = re.sub(r"(?m)^---\n(?: \S[^\n]*(?:\n|\Z))*\s*\Z", "", patch.description).rstrip()
    return encode(f"{description}\n\n{note}\n\n{diff}".lstrip("\n"))
