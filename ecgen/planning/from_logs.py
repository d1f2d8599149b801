"""What a failed build adds to an update: the known fixes, and a suggestion for each new failure."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ecgen.diagnosis.causes import explain
from ecgen.diagnosis.remedies import Remedy
from ecgen.diagnosis.verdicts import Diagnosis, Doctor
from ecgen.errors import EcgenError
from ecgen.kb.offers import Offer
from ecgen.kb.schema import Exclusion
from ecgen.logs.model import Run
from ecgen.patches.patch import Patch
from ecgen.plan import Change
from ecgen.planning.planner import Planner
from ecgen.planning.skips import Skipper
from ecgen.software.pytorch.cases import Cases
from ecgen.software.pytorch.run_test import suite_names
from ecgen.suites import SUITE_NAME, CaseId, dropped_with
from ecgen.text import did_you_mean, listing


class LogFixes:
    """Diagnoses first, so that a fix which this very update brings does not count as one that failed."""

    def __init__(self, planner: Planner, runs: Sequence[Run]) -> None:
        self._planner = planner
        self._diagnoses: list[Diagnosis] = []
        runs = [self._with_suites(run) for run in runs]
        doctor = Doctor(runs, planner.inventory.knowledge, planner.inventory)
        version = planner.easyconfig.version
        for run in runs:
            if run.target.version not in (None, version) and run.failures:
                planner.warnings.append(
                    f"{run.origin} has a build of PyTorch {run.target.version}, not {version}, which is not used"
                )
            else:
                self._diagnoses += doctor.diagnose(run)
        if not any(run.failures for run in runs):
            planner.warnings += [
                note for run in runs for note in explain(run, run.target, planner.inventory.knowledge)
            ][:1]

    def _with_suites(self, run: Run) -> Run:
        """The easyblock lists suites and cases apart. The source tells which go together."""
        tree = self._planner.patched_tree() if any(failure.suite is None for failure in run.failures) else None
        if tree is None:
            return run
        cases, suites = Cases(tree), dict.fromkeys(filter(None, (failure.suite for failure in run.failures)))
        failures = []
        for failure in run.failures:
            homes = [
                suite
                for suite in suites
                if not failure.suite and cases.has(CaseId(suite, failure.cls, str(failure.case)))
            ]
            failures += [failure._replace(suite=suite) for suite in homes] or [failure]
        named = {failure.suite for failure in failures if failure.case} - set(run.uncounted)
        return run._replace(
            failures=[failure for failure in failures if failure.case or failure.signal or failure.suite not in named]
        )

    def offer(self) -> None:
        planner = self._planner
        skips: dict[tuple[str, str], dict[CaseId, Change]] = {}
        for diagnosis in self._diagnoses:
            failure, narrowest = diagnosis.failure, diagnosis.narrowest
            if diagnosis.verdict not in ("known", "new"):
                planner.selection.meet([f"skip-test:{failure}", f"exclusion:{failure.suite}"])
                planner.warnings.append(f"{failure} ({diagnosis.verdict}): {diagnosis.reason}")
            elif any(map(self._offer_remedy, diagnosis.remedies)):
                continue
            elif narrowest is None:
                if not diagnosis.remedies:
                    planner.warnings.append(
                        "the log does not tell which new case is of which suite; --source or the XML reports would"
                    )
            elif failure.suite and re.fullmatch(SUITE_NAME, failure.suite):
                for arch in [narrowest.arch] if narrowest.arch else planner.selection.archs or [""]:
                    if failure.case:
                        skips.setdefault((failure.suite, arch), {})[
                            CaseId(failure.suite, failure.cls, failure.case)
                        ] = narrowest
                    else:
                        self._offer_exclusion(narrowest._replace(arch=arch))
        skipper = Skipper(planner)
        for (suite, arch), cases in skips.items():
            if not planner.easyconfig.excludes(suite, arch):
                self._offer_skips(skipper, cases, arch)

    def _offer_remedy(self, remedy: Remedy) -> bool:
        """True if that settles the failure."""
        planner = self._planner
        offers = planner.best_of(remedy.alternatives)
        is_sure = remedy.is_sure
        if offers and remedy.is_foreign:
            fits = self._fits(offers[0])
            if fits is False:
                return False
            is_sure = bool(fits)
        for offer in offers:
            planner.consider(offer, is_sure)
        return all(map(planner.inventory.has, offers))

    def _fits(self, offer: Offer) -> bool | None:
        """Whether a patch of another version applies here, to what it meant. None if that cannot be tried."""
        from ecgen.patches.placement import misplacement

        content = self._planner.finder.read(offer.change.value)
        tree = self._planner.patched_tree() if content else None
        if content is None or tree is None:
            return None
        trial = tree.attempt(Patch.parse(content))
        if trial.problem or misplacement(trial, offer.change.value):
            return False
        return None if trial.unverified else True

    def _offer_exclusion(self, change: Change) -> None:
        planner, suite = self._planner, change.value
        offer = Offer(Exclusion(suite), change)
        if not planner.wants(offer.ids, change.arch) or planner.inventory.has(offer):
            return
        tree = planner.patched_tree() if planner.context.source_path else None
        suites = suite_names(tree) if tree else None
        if suites and suite not in suites:
            planner.warnings.append(f"{suite} fails, but run_test.py knows no such suite{did_you_mean(suite, suites)}")
            return
        if not suites:
            planner.warnings.append(
                f"excluding {suite} also drops each suite whose name begins so; --source would list them"
            )
        elif (others := dropped_with(suite, suites)) and not planner.selection.accepts(offer.ids):
            planner.warnings.append(f"excluding {suite} also drops {listing(others, 10)}")
        planner.consider(offer, is_sure=False)

    def _offer_skips(self, skipper: Skipper, cases: dict[CaseId, Change], arch: str) -> None:
        planner = self._planner
        cases = {
            case: change
            for case, change in cases.items()
            if change.id not in planner.draft.original.ignored_ids and not planner.selection.skips({change.id})
        }
        named = {case: change for case, change in cases.items() if planner.selection.names({change.id})}
        if skipper.tree is None:
            if named:
                raise skipper.needs_source()
            for change in cases.values():
                if planner.wants({change.id}, arch):
                    planner.suggest(change._replace(arch=arch))
            planner.warnings.append("a patch that skips the new failures needs PyTorch's source; pass --source")
            return
        for group in (named, {case: change for case, change in cases.items() if case not in named}):
            located = []
            for case in group:
                try:
                    located.append(skipper.locate(case))
                except EcgenError as error:
                    if group is named:
                        raise
                    planner.warnings.append(error.message)
            reasons = {change.reason for change in group.values()}
            reason = reasons.pop() if len(reasons) == 1 else "Fails" + (f" on {arch}" if arch else "")
            evidence = tuple(dict.fromkeys(link for change in group.values() for link in change.evidence))
            if patch := skipper.write(located, reason, evidence, arch):
                ids = {patch.change.id}
                if group is named or (planner.wants(ids, arch) and planner.selection.accepts(ids)):
                    skipper.take(patch)
                elif planner.wants(ids, arch):
                    planner.suggest(patch.change)
