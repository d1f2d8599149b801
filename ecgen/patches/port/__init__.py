"""Gives a patch its verdict on a new source, and makes its edits anew where it no longer fits."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ecgen.patches.apply import FileResult, FileState, PatchedSource, PatchResult, is_reversal
from ecgen.patches.diff import NO_FILE, Block, Hunk, Patch, encode, renamed_diff, unified_diff
from ecgen.patches.placement import misplacement
from ecgen.patches.port.assemble import Assembler
from ecgen.patches.port.blocks import SIDE_STATES, BlockResult, BlockState, Conflict, block_results
from ecgen.patches.port.conflicts import excerpt
from ecgen.patches.port.definitions import DefinitionFinder, trace_of
from ecgen.patches.port.verify import false_claims
from ecgen.results import PatchVerdict
from ecgen.text import listing

_COMMENT = re.compile(r"\s*(#(?!\s*define)|//|/?\*|!)")  # in Python, C or Fortran


class Judgement(NamedTuple):
    """The verdict on a patch, and why."""

    verdict: PatchVerdict
    detail: str = ""
    excerpt: str = ""  # of a conflict
    diff: str = ""  # of a port; at level 1, from the top of the source


_UPSTREAM = Judgement(PatchVerdict.UPSTREAM, "the source has this change")


class Porter:
    """Judges patches on one new source. Given both versions, it renews the version number that a patch writes."""

    def __init__(self, tree: PatchedSource, old_version: str | None = None, new_version: str | None = None) -> None:
        self._tree = tree
        self._finder = DefinitionFinder(tree)
        self._versions = None
        if old_version and new_version and old_version != new_version:
            self._versions = _Versions(tree.source.layout.name, old_version, new_version)

    def judge(self, name: str, result: PatchResult, old: PatchResult | None) -> Judgement:
        """Give a tried patch its verdict. `old` is how it went on the source that it was last used on."""
        if result.doubt:
            return Judgement(PatchVerdict.UNVERIFIED, result.doubt)
        trouble = self._old_version_trouble(result.patch)
        if not trouble and not result.problem:
            trouble = misplacement(result, name, old)
        if not result.problem and not trouble:
            return self._judge_fitting(name, result, old)
        if obstacle := _obstacle_to_porting(result):
            return Judgement(PatchVerdict.CONFLICT, f"{trouble or result.problem}; {obstacle}")
        try:
            return self._port(result, self._judge_blocks(name, result, old), trouble)
        except Conflict as conflict:
            lines = excerpt(conflict.result, self._tree.read(conflict.result.path))
            return Judgement(PatchVerdict.CONFLICT, "; ".join(filter(None, [trouble, str(conflict)])), lines)

    def blocks(self, name: str, result: PatchResult, old: PatchResult | None) -> list[BlockResult] | None:
        """Return what becomes of each block on its own, or None if the blocks are not all that the patch does."""
        if _obstacle_to_porting(result):
            return None
        blocks = self._judge_blocks(name, result, old)
        states = {block.state for block in blocks} - SIDE_STATES
        for index, block in enumerate(blocks):
            try:
                self._check_block(block, states)
            except Conflict as conflict:
                blocks[index] = conflict.result._replace(state=BlockState.CONFLICT)
        return blocks

    def _judge_fitting(self, name: str, result: PatchResult, old: PatchResult | None) -> Judgement:
        """Judge a patch that applies. With fuzz, it may do so although the source has its change."""
        if result.unverified:
            return Judgement(PatchVerdict.UNVERIFIED, f"this source lacks {listing(result.unverified, 1)}")
        blocks = self._judge_blocks(name, result, old) if result.has_fuzz and not _obstacle_to_porting(result) else []
        if {block.state for block in blocks} - SIDE_STATES == {BlockState.PRESENT}:
            try:
                self._prove([block._replace(new=None) for block in blocks], "")
            except Conflict:
                return Judgement(PatchVerdict.KEPT)
            return _UPSTREAM
        return Judgement(PatchVerdict.KEPT)

    def _old_version_trouble(self, patch: Patch) -> str | None:
        versions = self._versions
        for hunk in (hunk for diff in patch.files for hunk in diff.hunks):
            if versions and (versions.renewed(hunk) != hunk or any(map(versions.is_mentioned, hunk.blocks))):
                return f"it writes the old version {versions.old}"
        return None

    def _judge_blocks(self, name: str, result: PatchResult, old: PatchResult | None) -> list[BlockResult]:
        words, blocks = f"{name} {result.patch.description}", list[BlockResult]()
        for file, old_file in result.files_beside(old):
            if file.state is not FileState.UNVERIFIED:
                blocks += block_results(self._renewed(file), old_file, words, self._finder)
        return blocks

    def _renewed(self, file: FileResult) -> FileResult:
        if self._versions is None:
            return file
        hunks = [self._versions.renewed(hunk) for hunk in file.diff.hunks]
        return file._replace(diff=file.diff._replace(hunks=hunks))

    def _port(self, result: PatchResult, blocks: list[BlockResult], trouble: str | None) -> Judgement:
        if not blocks:
            return Judgement(PatchVerdict.CONFLICT, result.problem or trouble or "")
        states = {block.state for block in blocks} - SIDE_STATES
        for block in blocks:
            self._check_block(block, states)
        gone = listing(dict.fromkeys(str(block) for block in blocks if block.state is BlockState.GONE), 2)
        if states and BlockState.PLACED not in states:
            self._prove([block._replace(new=None) for block in blocks], "")
            diff = ""
        else:
            diff = self._write_diff(result, blocks)
            self._prove(blocks, diff)
        # What could not be tried may still be needed, whatever has become of the rest.
        unverified = "".join(
            renamed_diff(file.diff, file.path) for file in result.files if file.state is FileState.UNVERIFIED
        )
        if not diff and not unverified:
            return Judgement(PatchVerdict.GONE, f"{gone} no longer exists") if gone else _UPSTREAM
        comments = (str(block) for block in blocks if block.state is BlockState.COMMENT and block.new is None)
        remarks = [trouble, gone and f"less {gone}, now gone"]
        remarks += [f"less a change to a comment or blank line of {place}" for place in dict.fromkeys(comments)][:2]
        if not diff:
            remarks.append(f"only its changes to {listing(result.unverified, 1)}, which this source lacks, remain")
        return Judgement(PatchVerdict.PORTED, "; ".join(filter(None, remarks)), diff=diff + unverified)

    def _check_block(self, result: BlockResult, states: set[BlockState]) -> None:
        """Raise Conflict for a block that a person has to look at."""
        block = result.change.block
        if result.state is BlockState.CONFLICT:
            raise Conflict(result, f"{result} has changed" if result.change.hunk.old else f"{result} exists now")
        if result.state is BlockState.GONE:
            self._check_gone(result, is_needed=BlockState.PLACED in states)
        if result.state is BlockState.COMMENT and result.new is None and not states:
            raise Conflict(result, f"{result} has changed")
        if self._versions and self._versions.is_mentioned(block):
            raise Conflict(result, "whether the new one belongs there is not certain")
        # The lines to be deleted may by now be those that the patch itself once added.
        if BlockState.PRESENT in states and result.state is BlockState.PLACED and not "".join(block.added).strip():
            raise Conflict(result, "the source has a part of this change")

    def _check_gone(self, result: BlockResult, is_needed: bool) -> None:
        if trace := trace_of(result.change, result.path, self._finder):
            raise Conflict(result._replace(path=trace.path, lines=trace.lines), f"{result} may now be {trace}")
        # A test that is gone needs no fix. Other code may be what the rest of the patch relied on.
        scopes = result.change.scopes
        is_test = any(scope.is_test for scope in scopes) or (not scopes and re.search(r"(^|/)tests?/", result.path))
        if is_needed and not is_test:
            raise Conflict(result, f"{result} is gone")

    def _write_diff(self, result: PatchResult, blocks: Sequence[BlockResult]) -> str:
        assembler = Assembler(self._tree, blocks)
        deleted = {file.path for file in result.files if file.diff.new_path == NO_FILE}
        paths = {block.path for block in blocks if block.new is not None or self._tree.is_file(block.path)}
        diff = ""
        # eb guesses the level from the first name that exists at any, so new files come last.
        for path in sorted(paths, key=lambda path: (not self._tree.is_file(path), path)):
            after = assembler.content(path)
            if path in deleted and after.strip():
                culprit = next(block for block in blocks if block.path == path)
                raise Conflict(culprit, f"{path}, which it deletes, has changed")
            diff += unified_diff(path, self._tree.read(path) or b"", None if path in deleted else after)
        return diff

    def _prove(self, results: Sequence[BlockResult], diff: str) -> None:
        """Give the second reader the files as GNU patch makes them from the written diff."""
        port = self._tree.attempt(Patch.parse(encode(diff)), level=1)
        if port.problem or port.doubt or port.has_fuzz:
            raise Conflict(results[0], f"its port does not apply cleanly: {port.problem or port.doubt or 'fuzz'}")
        code = (result.change.block.added for result in results if result.state not in SIDE_STATES)
        added = "\n".join(line for lines in code for line in lines)
        for path in dict.fromkeys(result.path for result in results):
            before = self._tree.read(path) or b""
            after = port.changed.get(path, before) or b""
            of_file = [result for result in results if result.path == path]
            for conflict in false_claims(of_file, before, after, added):
                raise conflict


class _Versions:
    """The old and the new version of a package."""

    def __init__(self, name: str, old: str, new: str) -> None:
        self.old = old
        self._new = new
        number = rf"{re.escape(old)}(?![0-9]|\.[0-9])"
        own = rf"(?:(?:{re.escape(name).replace('-', '.')}|fallback|package|project|pkg)_)?_*version_*"
        self._setting = re.compile(rf"""(?i)((?:^|[(,{{]|define)\s*['"]?{own}['"]?(?:\s*[=:]\s*|\s+)['"]?v?){number}""")
        self._mention = re.compile(
            rf"(?i)(?:version\w*['\"]?\s*[=:]?\s*|{re.escape(name)}[-_/]|\.so\.)['\"]?v?{number}"
        )

    def renewed(self, hunk: Hunk) -> Hunk:
        """Put in the new version wherever the hunk plainly sets the package's own."""
        written = {f"+{line}" for block in hunk.blocks for line in block.added if self._is_written(line, block)}
        return hunk._replace(lines=["+" + self._renewed(line[1:]) if line in written else line for line in hunk.lines])

    def is_mentioned(self, block: Block) -> bool:
        """Whether the block writes the old version in a way that only a person can judge."""
        return any(self._is_written(line, block) and self._mention.search(line) for line in block.added)

    def _renewed(self, line: str) -> str:
        if re.search(r"(?i)minimum|require|cmake_policy", line):
            return line
        return self._setting.sub(lambda match: match[1] + self._new, line)

    def _is_written(self, line: str, block: Block) -> bool:
        is_new = line.strip() not in map(str.strip, block.removed)
        return self.old in line and is_new and not _COMMENT.match(line)


def _obstacle_to_porting(result: PatchResult) -> str | None:
    """Say why the blocks are not all that there is to the patch, or cannot be taken one by one."""
    if not result.patch.is_plain:
        return "only a patch that is well-formed unified hunks and nothing else is ported"
    if is_reversal(result.options):
        return "a patch that is applied in reverse is not ported"
    if len(set(result.paths)) < len(result.paths):
        return "a patch that changes a file twice is not ported"
    return None
