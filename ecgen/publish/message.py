"""The branch name and the commit message: what changed, and why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ecgen.plan import Change, PatchVerdict, Plan
from ecgen.resources import render
from ecgen.text import common_ends, plural, printable, slug

VERDICTS = ("kept", "ported", "upstream", "gone", "conflict", "unverified")


def branch_name(plans: Sequence[Plan]) -> str:
    return "ecgen/" + (slug(_common_name(plans))[:150].removesuffix(".lock").rstrip(".") or "update")


def _common_name(plans: Sequence[Plan]) -> str:
    stems = [plan.place.path.stem.split("-") for plan in plans]
    return "-".join(stems[0][: min(common_ends(stems[0], stem)[0] for stem in stems)])


def subject(plans: Sequence[Plan]) -> str:
    first = plans[0]
    if first.verdicts is not None:
        patches = ", ".join(name for name, _ in first.files if name.endswith(".patch"))
        return f"adding easyconfigs: {first.place.path.name}" + (f" and patches: {patches}" if patches else "")
    distinct = dict.fromkeys((change.kind, change.value) for plan in plans for change in plan.changes)
    counts = Counter("variable" if kind == "env" else kind for kind, _ in distinct)
    what = " and ".join(", ".join(plural(count, kind) for kind, count in counts.items()).rsplit(", ", 1))
    kind, value = next(iter(distinct))
    if len(distinct) == 1 and kind != "env" and len(value) < 45:
        what = f"exclusion of {value}" if kind == "exclusion" else value
    where = first.place.path.stem if len(plans) == 1 else f"{len(plans)} {_common_name(plans)} easyconfigs"
    return f"add {what} to {where}"


def verdict_counts(verdicts: Sequence[PatchVerdict]) -> str:
    counts = Counter(verdict.verdict for verdict in verdicts)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict]) or "none"


def commit_message(plans: Sequence[Plan]) -> str:
    sections = []
    for plan in plans:
        items = list(map(_why, plan.changes))
        if plan.verdicts is not None:
            items.insert(0, f"from {plan.place.origin.name}; its patches: {verdict_counts(plan.verdicts)}")
            items += [
                f"{found.verdict} {found.name}: {found.detail}" for found in plan.verdicts if found.verdict != "kept"
            ]
        sections.append((plan.place.path.name, items))
        if plan.verdicts is not None and plan.warnings:
            sections.append(("Left for a person", list(plan.warnings)))
    conflicts = [found for plan in plans for found in plan.verdicts or () if found.excerpt]
    excerpts = [(found.name, printable(found.excerpt).split("\n")) for found in conflicts]
    return render("commit-message.j2", subject=subject(plans), sections=sections, excerpts=excerpts)


def _why(change: Change) -> str:
    return f"{change}: {change.reason}" + (f" ({', '.join(change.evidence[:3])})" if change.evidence else "")
