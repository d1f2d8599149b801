"""Puts an edit into words: the branch name, the commit message, and the paths and commands that a user is shown."""

from __future__ import annotations

import glob
import os
import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ecgen.publish.repository import enclosing_checkout
from ecgen.redaction import redact, redact_fields
from ecgen.results import BumpedEasyconfig, CarriedPatch, Change, EditedEasyconfig, Effect, PatchVerdict
from ecgen.text import common_ends, listing, one_line, plural, printable, shell_command, slug, wrap

_MAX_SUBJECT = 100  # characters
_BODY_WIDTH = 100
_NOUNS = {"env": "variable"}
_VERBS = {"dropped-": ("remove", "from"), "changed-": ("update", "in"), "": ("add", "to")}  # by how a kind begins
_PLAIN_PATCH = re.compile(r"[\w./+-]+\.patch", re.ASCII)


def branch_name(edited: Sequence[EditedEasyconfig]) -> str:
    return "ecgen/" + (slug(_common_name(edited))[:150].removesuffix(".lock").rstrip(".") or "update")


def commit_subject(edited: Sequence[EditedEasyconfig], new_patches: Sequence[str]) -> str:
    """Return the most telling subject for the commit that is short enough. The body has the rest."""
    edited = redact_fields(edited)
    is_bump = isinstance(edited[0], BumpedEasyconfig)
    choices = _bump_subjects(edited[0], new_patches) if is_bump else _edit_subjects(edited)
    choices = list(map(one_line, choices))
    return next((choice for choice in choices if len(choice) <= _MAX_SUBJECT), f"{choices[-1][: _MAX_SUBJECT - 3]}...")


def verdict_counts(patches: Sequence[CarriedPatch]) -> str:
    counts = Counter(patch.verdict for patch in patches)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in PatchVerdict if counts[verdict]) or "none"


def commit_message(title: str, edited: Sequence[EditedEasyconfig]) -> str:
    paragraphs, conflicts = [one_line(title)], []
    for easyconfig in redact_fields(edited):
        name, items = Path(easyconfig.path).name, list(map(_explain_change, easyconfig.changes))
        if not isinstance(easyconfig, BumpedEasyconfig):
            paragraphs.append(_bullet_list(name, items))
            continue
        origin = Path(easyconfig.origin).name
        start = "" if origin == name else f"from {origin}; "
        items.insert(0, f"{start}its patches: {verdict_counts(easyconfig.patches)}")
        for patch in easyconfig.patches:
            if patch.verdict is not PatchVerdict.KEPT:
                items.append(f"{patch.verdict} {patch.name}" + (f": {patch.detail}" if patch.detail else ""))
            if patch.excerpt:
                excerpt = textwrap.indent(printable(patch.excerpt), "    ")
                conflicts.append(f"Conflict in {one_line(patch.name)}:\n{excerpt}")
        paragraphs.append(_bullet_list(name, items))
        if easyconfig.prerequisites:
            paragraphs.append(_bullet_list("To be made first", [step.file for step in easyconfig.prerequisites]))
        if easyconfig.warnings:
            paragraphs.append(_bullet_list("Left for a person", easyconfig.warnings))
    return "\n\n".join(paragraphs + conflicts) + "\n"


def _bullet_list(heading: str, items: Sequence[str]) -> str:
    return "\n- ".join([f"{one_line(heading)}:", *("\n  ".join(wrap(item, _BODY_WIDTH)) for item in items)])


def proof_of(change: Change) -> str:
    heading = {True: "Proved by ecgen rerun", False: "Disproved by ecgen rerun", None: "Not proved by ecgen rerun"}
    if change.proved and change.effect is Effect.SKIPPED:
        return f"A skip and no cure, tried by ecgen rerun: {change.proof}"
    if change.effect is Effect.OTHER_ERROR:
        return f"Leads to another error in ecgen rerun: {change.proof}"
    return f"{heading[change.proved]}: {change.proof}"


def display_path(path: Path) -> str:
    """Return a path as the user would type it."""
    relative = os.path.relpath(path)
    if relative.startswith(".."):
        return str(path)
    return f"./{relative}" if relative.startswith(("-", ":")) else relative  # eb deletes a :FILE


def git_command(checkout: Path, *words: str) -> str:
    """Spell a git command for that checkout, which works wherever the user is."""
    place = [] if enclosing_checkout(Path()) == checkout else ["-C", display_path(checkout)]
    return shell_command(["git", *place, *words])


def with_globs(command: str) -> str:
    """Shorten a command for the screen. A pattern stands for many patches if it matches just those."""
    patches = [word for word in shlex.split(command) if _PLAIN_PATCH.fullmatch(word)]
    # Those of the software, or else of one version. A bare *.patch would take in whatever is put there later.
    for cut in ("(?<=-)[^/]*$", "(?<=_)[^/]*$"):
        for pattern in dict.fromkeys(re.sub(cut, "*.patch", path, count=1) for path in patches):
            matches = glob.glob(pattern)
            if len(matches) > 2 and set(matches) <= set(patches):
                command = command.replace(f" {matches[0]}", f" {pattern}", 1)
                for path in matches[1:]:
                    command = command.replace(f" {path}", "", 1)
                patches = [path for path in patches if path not in matches]
    return command


def describe_left_branch(checkout: Path, own: str, branch: str) -> str:
    """Tell a user whose own branch was left for a new one how to get back."""
    merge = f"{git_command(checkout, 'checkout', own, '--')} && {git_command(checkout, 'merge', '--ff-only', branch)}"
    return f"this left your branch {own}. To stay on it, pass --branch {shlex.quote(own)}; to get there now: {merge}"


def _common_name(edited: Sequence[EditedEasyconfig]) -> str:
    stems = [redact(Path(easyconfig.path).stem).split("-") for easyconfig in edited]
    return "-".join(stems[0][: min(common_ends(stems[0], stem)[0] for stem in stems)])


def _bump_subjects(bumped: EditedEasyconfig, new_patches: Sequence[str]) -> list[str]:
    """List subjects in the words of `eb --new-pr`, longest first."""
    path = Path(bumped.path)
    if Path(bumped.origin).name == path.name:
        entries = (change.value.replace("/", " to ") for change in bumped.changes if change.kind == "extension")
        return [f"update {listing(entries)} in {path.stem}", f"update {path.stem}"]
    start = f"adding easyconfigs: {path.name}"
    if not new_patches:
        return [start]
    return [f"{start} and patches: {', '.join(new_patches)}", f"{start} and {plural(len(new_patches), 'patch')}", start]


def _edit_subjects(edited: Sequence[EditedEasyconfig]) -> list[str]:
    where = Path(edited[0].path).stem if len(edited) == 1 else f"{len(edited)} {_common_name(edited)} easyconfigs"
    by_prefix: dict[str, list[tuple[str, str]]] = {}
    pairs = ((change.kind, change.value) for easyconfig in edited for change in easyconfig.changes)
    for kind, value in dict.fromkeys(pairs):
        prefix = next(filter(kind.startswith, _VERBS))
        by_prefix.setdefault(prefix, []).append((kind.removeprefix(prefix), value))
    if len(by_prefix) > 1:
        clauses = (f"{_VERBS[prefix][0]} {_count_kinds(changes)}" for prefix, changes in by_prefix.items())
        return [f"update {where}: {'; '.join(clauses)}", f"update {where}"]

    ((prefix, changes),) = by_prefix.items()
    (verb, preposition), (kind, value) = _VERBS[prefix], changes[0]
    objects = [_count_kinds(changes), plural(len(changes), "fix")]
    if len(changes) == 1 and kind != "env" and len(value) < 45:
        objects.insert(0, f"exclusion of {value}" if kind == "exclusion" else value)
    return [f"{verb} {what} {preposition} {where}" for what in objects]


def _count_kinds(changes: Sequence[tuple[str, str]]) -> str:
    counts = Counter(_NOUNS.get(kind, kind.replace("-", " ")) for kind, _ in changes)
    *others, last = (plural(count, noun) for noun, count in counts.items())
    return f"{', '.join(others)} and {last}" if others else last


def _explain_change(change: Change) -> str:
    why = f"{change}: {change.reason}" + (f" ({', '.join(change.evidence[:3])})" if change.evidence else "")
    return f"{why}. {proof_of(change)}" if change.proof else why
