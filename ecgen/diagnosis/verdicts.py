"""Gives each failure its verdict and its fixes, best first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ecgen.diagnosis.hosts import only_arch
from ecgen.diagnosis.inventory import Inventory
from ecgen.diagnosis.remedies import Remedies, Remedy
from ecgen.kb.knowledge import Knowledge
from ecgen.kb.schema import Entry
from ecgen.logs.model import Failure, Run
from ecgen.plan import Change, Key
from ecgen.software import KNOWN
from ecgen.target import Target

_MEMORY = "SIGKILL usually means the memory limit. Give the job more memory or fewer cores, and exclude nothing"


class Diagnosis(NamedTuple):
    failure: Failure
    verdict: str  # known, tolerated, advice, already-fixed, resources or new
    reason: str = ""
    evidence: tuple[str, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    narrowest: Change | None = None  # what to do if no known fix is sure

    @property
    def fixes(self) -> list[Change]:
        changes = [offer.change for remedy in self.remedies for group in remedy.alternatives for offer in group]
        changes += filter(None, [self.narrowest])
        distinct: dict[Key, Change] = {}
        for change in changes:
            distinct.setdefault(change.key, change)
        return sorted(distinct.values(), key=lambda change: change.kind == "exclusion")


class Doctor:
    """Diagnoses the runs of one text, or of several about the same easyconfig."""

    def __init__(self, runs: Sequence[Run], knowledge: Knowledge, inventory: Inventory | None = None) -> None:
        self._runs = runs
        self._knowledge = knowledge
        self._inventory = inventory
        self._remedies: dict[Target, Remedies] = {}
        self._archs: dict[str | None, str] = {}

    def is_about_easyconfig(self, run: Run) -> bool:
        """A thread may hold builds of other PyTorch versions too."""
        if self._inventory is None:
            return False
        wanted = self._inventory.easyconfig.target.version
        return run.target.version in (None, wanted) or all(other.target.version != wanted for other in self._runs)

    def target_of(self, run: Run) -> Target:
        if self._inventory and self.is_about_easyconfig(run):
            return self._inventory.easyconfig.target
        known = {other.target for other in self._runs if other.target.version}
        return run.target if run.target.version or len(known) != 1 else known.pop()

    def diagnose(self, run: Run) -> list[Diagnosis]:
        target = self.target_of(run)
        inventory = self._inventory if self.is_about_easyconfig(run) else None
        if run.failures and target not in self._remedies:
            self._remedies[target] = Remedies(self._knowledge, target, inventory)
        return [self._diagnose(failure, run, target, inventory) for failure in run.failures]

    def _diagnose(self, failure: Failure, run: Run, target: Target, inventory: Inventory | None) -> Diagnosis:
        remedies = self._remedies[target].find(failure, run.host)
        if failure.signal == "SIGKILL":
            links = (
                link
                for remedy in remedies
                if remedy.entry and not remedy.alternatives
                for link in remedy.entry.evidence
            )
            return Diagnosis(failure, "resources", _MEMORY, tuple(links))
        if inventory and (fix := _already_there(failure, run, remedies, inventory)):
            return Diagnosis(
                failure, "already-fixed", f"The easyconfig has {fix}. That did not work, or the log is older"
            )
        if remedies and (entry := remedies[0].entry) and not entry.fixes:
            verdict = "advice" if entry.advice and not entry.tolerated else "tolerated"
            return Diagnosis(failure, verdict, _told(entry), tuple(entry.evidence))
        remedies = [
            remedy for remedy in remedies if remedy.alternatives and not (inventory and _has(inventory, remedy))
        ]
        narrowest = None if any(remedy.is_sure for remedy in remedies) else self._narrowest(failure, run, target)
        if remedies:
            best = remedies[0].alternatives[0][0].change
            reason = _told(remedies[0].entry) if remedies[0].entry else best.reason
            return Diagnosis(failure, "known", reason, best.evidence, tuple(remedies), narrowest)
        similar = self._remedies[target].elsewhere(failure, run.host)
        hint = f"The log does not tell whether this is {similar[0].id}" if similar and target.version else ""
        return Diagnosis(failure, "new", hint, narrowest=narrowest)

    def _narrowest(self, failure: Failure, run: Run, target: Target) -> Change | None:
        has_loose_cases = not failure.case and any(other.suite is None for other in run.failures)
        # Cases that the log gives no suite for may be this suite's, and then it need not go as a whole.
        if failure.suite is None or (has_loose_cases and failure.suite not in run.uncounted):
            return None
        if failure.suite not in self._archs:
            self._archs[failure.suite] = only_arch(failure.suite, self._runs)
        arch = self._archs[failure.suite]
        what = f"Dies with {failure.signal}" if failure.signal else "Fails"
        reason = what + (f" on {arch}" if arch else "") + (f": {failure.message[:150]}" if failure.message else "")
        evidence = (run.facts["gist"],) if "gist" in run.facts else ()
        if failure.case:
            return Change.of("skip-test", str(failure), reason, evidence, arch)
        return Change.of("exclusion", KNOWN.exclusion_name(failure.suite, target.version), reason, evidence, arch)


def _told(entry: Entry) -> str:
    return f"{entry.reason.rstrip('.')}. {entry.advice}" if entry.advice else entry.reason


def _has(inventory: Inventory, remedy: Remedy) -> bool:
    return any(all(map(inventory.has, group)) for group in remedy.alternatives)


def _already_there(failure: Failure, run: Run, remedies: list[Remedy], inventory: Inventory) -> str | None:
    easyconfig = inventory.easyconfig
    suite = KNOWN.exclusion_name(failure.suite or "", easyconfig.version)
    for arch, names in easyconfig.exclusions.items():
        if not arch or run.host.arch in (None, arch):
            for name in filter(suite.startswith, " ".join(names).split()):
                return f"the exclusion {name}" + (f" on {arch}" if arch else "")
    if not remedies or not remedies[0].alternatives:
        return None
    # Of two fixes that fit as well, the one that is not there yet is worth a try.
    best = [remedy for remedy in remedies if remedy.rank[:2] == remedies[0].rank[:2] and remedy.alternatives]
    present = [remedy for remedy in best if _has(inventory, remedy)]
    if present and (len(present) == len(best) or best[0].is_foreign):
        return next(str(group[0].change) for group in present[0].alternatives if all(map(inventory.has, group)))
    return None
