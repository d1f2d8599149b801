"""Writes a maintainer's fix down as an entry of the site's knowledge."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import msgspec
import tomli_w

from ecgen.files import sha256
from ecgen.kb.knowledge import Knowledge
from ecgen.kb.offers import Offer
from ecgen.kb.schema import SCHEMA, Entry, Exclusion, Symptom, Variable, When
from ecgen.target import NO_CUDA, Target
from ecgen.text import slug


def learn(knowledge: Knowledge, offer: Offer, target: Target, symptoms: Sequence[Symptom]) -> tuple[Path, bytes] | None:
    """The new file, or None if the site knows the fix. It holds for this version, and for CUDA if seen so."""
    change = offer.change
    cuda = None if target.cuda == NO_CUDA else "any"
    when = When(pytorch=f"=={target.version}", cuda=cuda, arch=change.arch or None)
    if any(entry.when == when and offer.fix in entry.fixes for entry in knowledge.site_entries.values()):
        return None
    fix = offer.fix
    what = change.value.removesuffix(".patch").removeprefix(f"PyTorch-{target.version}_")
    if isinstance(fix, Variable):
        what = f"{fix.step}-{fix.name}"
    name = slug(f"{target.version}-{change.kind}-{what[:90]}-{change.arch}-{'cuda' if cuda else ''}".replace("+", "-"))
    folder = knowledge.sites[0]
    is_taken = name in {entry.id for entry in knowledge.entries} or (folder / f"{name}.toml").exists()
    # A new value for a variable takes the place of the one that was learnt, which it would contradict.
    earlier = knowledge.site_entries.get(name) if (folder / f"{name}.toml").exists() else None
    if isinstance(fix, Variable) and earlier and earlier.when == when and len(earlier.fixes) == 1:
        is_taken = False
    if is_taken:
        name += "-" + sha256(repr(fix).encode())[:8]
    if isinstance(offer.fix, Exclusion):
        symptoms = [Symptom(suite=offer.fix.suite)]
    entry = Entry(
        SCHEMA, name, change.reason, list(change.evidence), when=when, symptoms=list(symptoms), fixes=[offer.fix]
    )
    return folder / f"{name}.toml", tomli_w.dumps(msgspec.to_builtins(entry)).encode()
