"""The branch name and the commit message: what changed, and why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ecgen.resources import render
from ecgen.results import BumpedEasyconfig, CarriedPatch, Change, EditedEasyconfig, PatchVerdict
from ecgen.text import common_ends, listing, plural, printable, slug

_NOUNS = {"env": "variable"}
_VERBS = {"dropped-": "remove {} from {}", "changed-": "update {} in {}", "": "add {} to {}"}  # by how all kinds begin


def branch_name(edited: Sequence[EditedEasyconfig]) -> str:
    return "ecgen/" + (slug(_common_name(edited))[:150].removesuffix(".lock").rstrip(".") or "update")


def _common_name(edited: Sequence[EditedEasyconfig]) -> str:
    stems = [Path(each.path).stem.split("-") for each in edited]
    return "-".join(stems[0][: min(common_ends(stems[0], stem)[0] for stem in stems)])


def subject(edited: Sequence[EditedEasyconfig], new_patches: Sequence[str]) -> str:
    path = Path(edited[0].path)
    if isinstance(edited[0], BumpedEasyconfig):
        patches = f" and patches: {', '.join(new_patches)}" if new_patches else ""
        if Path(edited[0].origin).name != path.name:
            return f"adding easyconfigs: {path.name}{patches}"
        entries = (it.value.replace("/", " to ") for it in edited[0].changes if it.kind == "extension")
        return f"update {listing(entries)} in {path.stem}"
    kinds = {change.kind for each in edited for change in each.changes}
    prefix = next(prefix for prefix in _VERBS if all(kind.startswith(prefix) for kind in kinds))
    distinct = dict.fromkeys((it.kind.removeprefix(prefix), it.value) for each in edited for it in each.changes)
    counts = Counter(_NOUNS.get(kind, kind.replace("-", " ")) for kind, _ in distinct)
    what = " and ".join(", ".join(plural(count, kind) for kind, count in counts.items()).rsplit(", ", 1))
    kind, value = next(iter(distinct))
    if len(distinct) == 1 and kind != "env" and len(value) < 45:
        what = f"exclusion of {value}" if kind == "exclusion" else value
    where = path.stem if len(edited) == 1 else f"{len(edited)} {_common_name(edited)} easyconfigs"
    return _VERBS[prefix].format(what, where)


def verdict_counts(patches: Sequence[CarriedPatch]) -> str:
    counts = Counter(patch.verdict for patch in patches)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in PatchVerdict if counts[verdict]) or "none"


def commit_message(title: str, edited: Sequence[EditedEasyconfig]) -> str:
    sections, excerpts = [], []
    for each in edited:
        items = list(map(_why, each.changes))
        sections.append((Path(each.path).name, items))
        if not isinstance(each, BumpedEasyconfig):
            continue
        origin = Path(each.origin).name
        start = "" if origin == Path(each.path).name else f"from {origin}; "
        items.insert(0, f"{start}its patches: {verdict_counts(each.patches)}")
        items += [f"{it.verdict} {it.name}: {it.detail}" for it in each.patches if it.verdict is not PatchVerdict.KEPT]
        excerpts += [(it.name, printable(it.excerpt).split("\n")) for it in each.patches if it.excerpt]
        if each.warnings:
            sections.append(("Left for a person", list(each.warnings)))
    return render("commit-message.j2", subject=title, sections=sections, excerpts=excerpts)


def _why(change: Change) -> str:
    return f"{change}: {change.reason}" + (f" ({', '.join(change.evidence[:3])})" if change.evidence else "")
