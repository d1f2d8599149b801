"""`--learn`: writes a maintainer's fix down as an entry of the site's knowledge."""

from __future__ import annotations

from pathlib import Path

import msgspec

from ecgen.decide.proposal import Proposal
from ecgen.errors import EcgenError
from ecgen.files import sha256
from ecgen.kb.schema import SCHEMA, Entry, When
from ecgen.publish.writing import content_of
from ecgen.software import KNOWN
from ecgen.text import slug
from ecgen.workspace.revision import Revision


def lessons(proposal: Proposal, revision: Revision) -> dict[Path, bytes]:
    """The new files, or none if the site knows the fix. It holds for this version, and for CUDA if seen so."""
    import tomli_w

    if not revision.software.has_knowledge:
        cause = f"--learn is for {KNOWN.name}'s easyconfigs; the knowledge holds no other"
        raise EcgenError(cause, revision.place.origin)
    knowledge, target, label = revision.workspace.knowledge, revision.easyconfig.target, proposal.label
    fix, files = proposal.fix.stored(revision)
    when = When(version=f"=={target.version}", cuda="any" if target.has_cuda else None, arch=label.arch or None)
    if any(entry.when == when and fix in entry.fixes for entry in knowledge.site_entries.values()):
        return {}

    what = label.value.removesuffix(".patch").removeprefix(f"{KNOWN.name}-{target.version}_")
    claim = fix.claim()
    # A new value takes the place of the one that was learnt, which it would contradict.
    is_renewable = claim is not None and not claim.is_absolute
    if claim and is_renewable:
        what = f"{claim.scope}-{claim.name}"
    words = (target.version, label.kind, what[:90], label.arch, "cuda" if target.has_cuda else "")
    name = slug("-".join(map(str, words)).replace("+", "-"))
    folder = knowledge.sites[0]
    has_file, earlier = (folder / f"{name}.toml").exists(), knowledge.site_entries.get(name)
    is_renewed = is_renewable and has_file and earlier and earlier.when == when and len(earlier.fixes) == 1
    if (has_file or any(entry.id == name for entry in knowledge.entries)) and not is_renewed:
        name += "-" + sha256(repr(fix).encode())[:8]

    # The entry is of use in other folders only with its patch.
    for file, content in files.items():
        if content_of(folder / file) not in (None, content):
            raise EcgenError("exists with other content, and is never overwritten", folder / file)
    symptoms, evidence = proposal.fix.symptoms(), list(proposal.links)
    entry = Entry(SCHEMA, name, proposal.reason, evidence, when=when, symptoms=symptoms, fixes=[fix])
    files = {f"{name}.toml": tomli_w.dumps(msgspec.to_builtins(entry)).encode(), **files}
    return {folder / file: content for file, content in files.items()}
