"""Judges a patch on a new source, and makes its edits anew where it no longer fits."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ecgen.source.imports import bound_names, imported_by, place_for, statement_for, used_names
from ecgen.source.outline import Outline, Scopes, describe
from ecgen.source.patch import Patch, encode
from ecgen.source.placement import Intent, intents, misplacement, outline_of, wrong_place
from ecgen.source.redoing import Rewrite, aligned, is_present, redo
from ecgen.source.scratch import FileTrial, Scratch, Trial
from ecgen.source.syntax import parse_python
from ecgen.source.tokens import Region
from ecgen.source.writing import unified_diff
from ecgen.text import listing


class Judgement(NamedTuple):
    verdict: str
    detail: str = ""
    excerpt: str = ""
    diff: str = ""  # of a port


class _Fate(NamedTuple):
    """What became of one block."""

    state: str  # "placed", "present", "gone", "import" or "conflict"
    intent: Intent
    path: str
    rewrite: Rewrite | None = None
    near: int | None = None  # a line of the new file to show with a conflict


class _Conflict(Exception):
    pass


class Porter:
    def __init__(self, tree: Scratch) -> None:
        self._tree = tree

    def judge(self, name: str, trial: Trial, old: Trial | None) -> Judgement:
        """`old` is how the patch went on the source that it was last used on."""
        words = f"{name} {trial.patch.description}"
        astray = None if trial.problem else misplacement(trial, name, old)
        is_exact = not any(landing.fuzz for file in trial.files for landing in file.landings)
        fits = not trial.problem and not astray
        fates = [] if fits and (is_exact or trial.unverified) else [
            fate for at, file in enumerate(trial.files) if file.state != "unverified" for fate in self._fates(file, old and old.files[at], words)
        ]
        own = [fate for fate in fates if fate.state != "import"]
        states = {fate.state for fate in own}
        if states == {"present"}:
            return Judgement("upstream", "the source has this change")
        if fits:
            return Judgement("unverified", f"this source lacks {listing(trial.unverified, 1)}") if trial.unverified else Judgement("kept")
        if states and states <= {"gone", "present"}:
            return Judgement("gone", f"{listing(dict.fromkeys(_what(fate) for fate in own if fate.state == 'gone'), 2)} no longer exists")
        # A test that is gone needs no fix. Other code that is gone may be what the rest of the patch relied on.
        for fate in own:
            if fate.state == "conflict" or (fate.state == "gone" and not _is_a_test(fate)):
                return self._conflict(fate, astray)
        try:
            diff = self._diff(fates) + "".join(file.diff.text for file in trial.files if file.state == "unverified")
        except _Conflict as error:
            return self._conflict(next((fate for fate in fates if fate.state == "placed"), fates[0]), str(error))
        if not diff:
            return Judgement("upstream", "the source has this change") if fates else Judgement("conflict", trial.problem or "")
        dropped = [_what(fate) for fate in own if fate.state == "gone"]
        return Judgement("ported", astray or (f"less {listing(dict.fromkeys(dropped))}, now gone" if dropped else ""), diff=diff)

    def _fates(self, file: FileTrial, old: FileTrial | None, words: str) -> Iterator[_Fate]:
        for intent in intents(file, old, words):
            is_python = file.path.endswith(".py")
            if file.diff.creates:
                is_there = file.before.strip() == encode("\n".join(intent.block.added)).strip()
                rewrite = None if file.before else Rewrite(0, 0, intent.block.added)
                yield _Fate("present" if is_there else "placed" if rewrite else "conflict", intent, file.path, rewrite)
            elif intent.landed_at is not None and not (is_python and wrong_place(intent, file.before, words)):
                yield self._landed(intent, file, intent.landed_at)
            elif is_python and imported_by(intent.hunk, intent.block) is not None:
                yield _Fate("import", intent, file.path)
            else:
                yield self._redone(intent._replace(block=aligned(intent.block)), file)

    @staticmethod
    def _landed(intent: Intent, file: FileTrial, at: int) -> _Fate:
        """With fuzz, a hunk that only adds lines also applies right beside its own result."""
        block, outline = intent.block, outline_of(file.before)
        size = len(block.added) + 10
        openers = outline.openers_of(at, block) if file.path.endswith(".py") else []
        start, end = (outline.start_of(openers[-1]), outline.end_of(openers[-1])) if openers else (0, len(outline.lines))
        is_routine = bool(openers) and outline.scopes(openers)[-1].kind in ("def", "info")
        bounds = (start, end) if is_routine else (max(start, at - size), min(end, at + size))
        region = Region(outline.lines, *bounds, file.path.endswith(".py"))
        if not block.removed and intent.landing.fuzz and len(region.wanted(block.added)) > 1 and is_present(block, region):
            return _Fate("present", intent, file.path)
        is_import = file.path.endswith(".py") and imported_by(intent.hunk, block) is not None
        return _Fate("import" if is_import else "placed", intent, file.path, Rewrite(at, at + len(block.removed), block.added))

    def _redone(self, intent: Intent, file: FileTrial) -> _Fate:
        homes = self._homes(intent, file)
        if not homes:
            return _Fate("gone", intent, file.path)
        fates = []
        for path, opener in homes:
            outline = outline_of(self._tree.read(path) or b"")
            bounds = (0, len(outline.lines)) if opener is None else (outline.start_of(opener), outline.end_of(opener))
            region = Region(outline.lines, *bounds, path.endswith(".py"))
            is_pinned = opener is not None and (intent.is_complete or intent.scopes[-1].kind != "class") and (intent.is_complete or intent.scopes[-1].kind != "table" or "Info" not in "".join(outline.lines[opener : opener + 3]))
            if is_present(intent.block, region):
                fates.append(_Fate("present", intent, path))
            elif (rewrite := redo(intent.block, region, outline, opener, is_pinned)) and self._is_in_place(intent, path, outline, rewrite):
                fates.append(_Fate("placed", intent, path, rewrite))
        return fates[0] if len(fates) == 1 == len(homes) else _Fate("conflict", intent, homes[0][0], near=homes[0][1])

    @staticmethod
    def _is_in_place(intent: Intent, path: str, outline: Outline, rewrite: Rewrite) -> bool:
        """The edit must not have slipped into a function or OpInfo within the one that was meant."""
        if not path.endswith(".py") or not intent.is_complete:
            return True
        actual = outline.scopes(outline.openers_of(rewrite.start, intent.block._replace(added=rewrite.lines or intent.block.added, removed=list(outline.lines[rewrite.start : rewrite.end]))))
        return [scope for scope in actual if scope.kind in ("def", "info")] == [scope for scope in intent.scopes if scope.kind in ("def", "info")]

    def _homes(self, intent: Intent, file: FileTrial) -> list[tuple[str, int | None]]:
        """The file and line of the definition that a block means, wherever that is now. No line means the whole file."""
        scopes = intent.scopes
        paths = [file.path] if file.state != "absent" else self._moved(file.path)
        if not scopes:
            return [(path, None) for path in paths]
        if homes := [(path, at) for path in paths for at in self._openers(path, scopes)]:
            return list(homes)
        if not intent.is_complete and scopes[-1].kind in ("class", "table") and paths:
            return [(path, None) for path in paths]  # diff's heading is only a hint
        name = next((scope.name for scope in scopes if scope.kind in ("def", "info")), scopes[-1].name)
        folder = "test/" if file.path.startswith("test/") else "torch/testing/" if file.path.startswith("torch/testing/") else posixpath.dirname(file.path) + "/"
        needle = encode(name.partition(".")[0] if scopes[-1].kind == "info" else name)
        others = (path for path in self._python_files if path.startswith(folder) and needle in (self._tree.read(path) or b""))
        # Under another class and in another file, a short name may be another test altogether.
        return [(path, at) for path in others for at in self._openers(path, scopes, is_strict=len(name) < 25)]

    def _openers(self, path: str, scopes: Scopes, is_strict: bool = False) -> list[int]:
        outline = outline_of(self._tree.read(path) or b"")
        chains = {at: outline.scopes(outline.chain(at)) for at in outline.find(scopes[-1])}
        needed = {scope for scope in scopes if scope.kind in ("def", "info")}
        exact = [at for at, chain in chains.items() if set(scopes) <= set(chain)]
        return exact or [at for at, chain in chains.items() if needed <= set(chain) and not is_strict]

    @cached_property
    def _python_files(self) -> list[str]:
        return [path for folder in ("test", "torch") for path in self._tree.files_in(folder) if path.endswith(".py")]

    def _moved(self, path: str) -> list[str]:
        """The file of that name whose folder is most like the old one."""
        words = set(re.findall(r"[a-z0-9]+", posixpath.dirname(path))) - {"test", "torch"}
        same = [other for other in self._python_files if posixpath.basename(other) == posixpath.basename(path) and other[:5] == path[:5]]
        likeness = {other: len(words & set(re.findall(r"[a-z0-9]+", other))) for other in same}
        return [other for other in same if likeness[other] == max(likeness.values()) and (likeness[other] or not words)]

    def _diff(self, fates: list[_Fate]) -> str:
        offered = {name: line for fate in fates if fate.state == "import" for name, line in (imported_by(fate.intent.hunk, fate.intent.block) or {}).items()}
        only_imports = all(fate.state == "import" for fate in fates)
        changed = {fate.path for fate in fates if fate.state == "placed" or (only_imports and self._tree.is_file(fate.path))}
        diff = ""
        for path in sorted(changed):
            before = self._tree.read(path) or b""
            lines, fresh = list(outline_of(before).lines), list[int]()
            rewrites = sorted((fate.rewrite for fate in fates if fate.path == path and fate.rewrite), key=lambda rewrite: rewrite[:2])
            if any(one.end > other.start for one, other in zip(rewrites, rewrites[1:])):
                raise _Conflict("two of its edits now fall on the same lines")
            for start, end, new in reversed(rewrites):
                lines[start:end] = new
                fresh = [*range(start + 1, start + 1 + len(new)), *(line + len(new) - (end - start) for line in fresh)]
            if path.endswith(".py") and parse_python(before):
                self._complete(lines, set(fresh), offered, set(offered) if only_imports else set(), fates)
            diff += unified_diff(path, before, encode("\n".join(lines)))
        return diff

    def _complete(self, lines: list[str], fresh: set[int], offered: dict[str, str], wanted: set[str], fates: list[_Fate]) -> None:
        """The result must parse, and every name in its new lines must mean something."""
        module = parse_python(encode("\n".join(lines)))
        if module is None:
            raise _Conflict("the same edit would no longer be valid Python")
        bound = bound_names(module)
        statements = []
        for name in sorted((used_names(module, fresh) | wanted) - bound):
            statement = statement_for(name, offered)
            if statement and self._can_import(statement, fates):
                statements.append(statement)
            elif "*" not in bound:
                raise _Conflict(f"its new lines use {name}, which the file no longer has")
        for at, statement in sorted(((place_for(statement, module), statement) for statement in statements), reverse=True):
            lines.insert(at, statement)

    def _can_import(self, statement: str, fates: list[_Fate]) -> bool:
        words = statement.split()
        if words[0] == "import" or not words[1].startswith("torch"):
            return True
        stem = words[1].replace(".", "/")
        text = self._tree.read(f"{stem}.py") or self._tree.read(f"{stem}/__init__.py") or b""
        added = (line for fate in fates if fate.state == "placed" and fate.path.startswith(stem) for line in fate.intent.block.added)
        return bool(re.search(rb"\b%s\b" % words[3].encode(), text + encode("\n".join(added))))

    def _conflict(self, fate: _Fate, cause: str | None) -> Judgement:
        intent = fate.intent
        lines = outline_of(self._tree.read(fate.path) or b"").lines
        old = [line.strip() for line in intent.hunk.old if len(line.strip()) > 10]
        hits = [at for at, line in enumerate(lines) if line.strip() in old]
        guess = intent.hunk.start if fate.near is None else fate.near
        start = max(0, min(hits, key=lambda at: abs(at - guess), default=min(guess, len(lines) - 1)) - 1)
        now = [f"{at + 1:>5} {lines[at]}" for at in range(start, min(len(lines), start + 7))] if lines != [""] else ["(no such file)"]
        changed = (at for at, line in enumerate(intent.hunk.lines) if line[0] != " " and line[1:] in (*intent.block.removed, *intent.block.added))
        first = max(0, next(changed, 0) - 2)
        hunk = intent.hunk.lines[first : first + 10] + ["..."] * (len(intent.hunk.lines) > first + 10)
        state = "is gone" if fate.state == "gone" else "has changed"
        excerpt = "\n".join([f"@@ {fate.path}, line {intent.hunk.start + 1}", *hunk, "now:", *now])
        return Judgement("conflict", cause or f"{_what(fate)} {state}", excerpt)


def _what(fate: _Fate) -> str:
    return f"{describe(fate.intent.scopes)} in {fate.path}" if fate.intent.scopes else fate.path


def _is_a_test(fate: _Fate) -> bool:
    scopes = fate.intent.scopes
    return any(scope.kind == "info" or scope.name.lower().startswith("test") for scope in scopes) or (not scopes and fate.path.startswith("test/"))


def ported_patch(patch: Patch, diff: str, note: str) -> bytes:
    """The description and author stay. A diffstat, which would now be wrong, does not."""
    description = re.sub(r"(?ms)^---\n(?: \S[^\n]*\n?)*\s*\Z", "", patch.description).rstrip()
    return encode(f"{description}\n\n{note}\n\n{diff}".lstrip("\n"))
