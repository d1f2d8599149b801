"""`--learn`: writes a maintainer's fix, or one that `rerun` has proved, down as an entry of the site's knowledge."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import tomli_w
from msgspec.structs import replace

from ecgen.decide.proposal import Proposal
from ecgen.errors import EcgenError
from ecgen.files import sha256
from ecgen.fixes.base import Fix, Label
from ecgen.kb.schema import SCHEMA, Entry, Symptom, When
from ecgen.publish.atomic import content_of
from ecgen.redaction import is_private, redact, redact_fields
from ecgen.software import KNOWN
from ecgen.text import slug
from ecgen.workspace.revision import Revision

if TYPE_CHECKING:
    from ecgen.diagnosis.model import Diagnosed

_NOTHING_PROVED = "nothing is learnt: the easyconfig has no fix that `ecgen rerun` has proved in --log"


class Lessons:
    """The entries that one command adds to the site's knowledge, and the files that hold them."""

    def __init__(self) -> None:
        self.files: dict[Path, bytes] = {}
        self._entries: dict[str, Entry] = {}

    def add_proved_fixes(self, builds: Sequence[Diagnosed], revision: Revision) -> None:
        """Add the best proved fix of each failure, of those that the easyconfig now has."""
        best_fixes: dict[Label, tuple[Proposal, list[Symptom]]] = {}
        for cause in (cause for build in builds for cause in build.failures):
            proved = sorted((fix for fix in cause.proposals if fix.proved), key=lambda fix: fix.standing)
            if best := next((proposal for proposal in proved if proposal.fix.is_in(revision)), None):
                symptoms = best_fixes.setdefault(best.label, (best, []))[1]
                symptoms.append(Symptom(cause.failure.suite, cause.failure.case))
        if not best_fixes:
            revision.warnings.append(_NOTHING_PROVED)
        for proposal, symptoms in best_fixes.values():
            with_proof = proposal._replace(links=(*proposal.links, f"Proved by ecgen rerun: {proposal.proof}"))
            self.add_fix(with_proof, revision, list(dict.fromkeys(symptoms)))

    def add_fix(self, proposal: Proposal, revision: Revision, symptoms: Sequence[Symptom] = ()) -> None:
        """Add an entry for this version, and for CUDA if that is used, unless the site knows the fix."""
        if not revision.software.has_knowledge:
            cause = f"--learn is for {KNOWN.name}'s easyconfigs; the knowledge holds no other"
            raise EcgenError(cause, revision.destination.origin)
        knowledge, target, label = revision.workspace.knowledge, revision.easyconfig.target, proposal.label
        if is_private(label.value):
            cause = f"--learn would share a secret or a home folder in {label.kind} {redact(label.value)}"
            raise EcgenError(f"{cause}; add this fix without --learn", revision.destination.origin)
        fix, patches = proposal.fix.stored(revision)
        when = When(version=f"=={target.version}", cuda="any" if target.has_cuda else None, arch=label.arch or None)
        if proposal.proved and label.kind.endswith("dependency"):  # its version is one of this toolchain's
            when = replace(when, toolchain=str(target.toolchain))
        entries = (*knowledge.site_entries.values(), *self._entries.values())
        if any(entry.when == when and fix in entry.fixes for entry in entries):
            return

        name, folder = self._choose_entry_id(fix, label, when, revision), knowledge.sites[0]
        # The entry is of use in other folders only with its patch.
        for file, content in patches.items():
            if self.files.get(folder / file, content_of(folder / file)) not in (None, content):
                raise EcgenError("exists with other content, and is never overwritten", folder / file)
        symptoms, evidence = list(symptoms) or proposal.fix.symptoms(), redact_fields(list(proposal.links))
        entry = Entry(SCHEMA, name, redact(proposal.reason), evidence, when=when, symptoms=symptoms, fixes=[fix])
        self._entries[name] = entry
        self.files[folder / f"{name}.toml"] = tomli_w.dumps(msgspec.to_builtins(entry)).encode()
        self.files |= {folder / file: content for file, content in patches.items()}

    def _choose_entry_id(self, fix: Fix, label: Label, when: When, revision: Revision) -> str:
        """Return a free id, or that of the entry with an earlier value, which the new one would contradict."""
        knowledge, version = revision.workspace.knowledge, revision.easyconfig.version
        what = label.value.removesuffix(".patch").removeprefix(f"{KNOWN.name}-{version}_")
        claim = fix.claim()
        is_setting = claim is not None and not claim.is_absolute
        if claim and is_setting:
            what = f"{claim.scope}-{claim.name}"
        words = (version, label.kind, what[:90], label.arch, "cuda" if when.cuda else "")
        name = slug("-".join(words).replace("+", "-"))

        has_file = name in self._entries or (knowledge.sites[0] / f"{name}.toml").exists()
        if not has_file and all(entry.id != name for entry in knowledge.entries):
            return name
        earlier = self._entries.get(name) or knowledge.site_entries.get(name)
        if is_setting and has_file and earlier and earlier.when == when and len(earlier.fixes) == 1:
            return name
        return f"{name}-{sha256(repr((fix, when)).encode())[:8]}"
