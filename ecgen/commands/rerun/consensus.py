"""Makes one result of the trials on all machines. A fix has to work wherever a test fails, and do no harm elsewhere."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ecgen.commands.rerun.attempts import Findings
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.machines import fails_as_in_the_build, limit_fix, make_machine, tell_apart, widen_to_all
from ecgen.diagnosis.model import id_of
from ecgen.fixes.skip_test import CaseFix, SkipTest
from ecgen.fixes.tolerance import Tolerance
from ecgen.logs.model import Failure, Run
from ecgen.results import Change, Effect, Machine, Reproduction, TrialResult
from ecgen.suites import CaseId
from ecgen.text import listing


class _Witness(NamedTuple):
    """One failure, as one machine has seen it."""

    findings: Findings
    failure: Failure
    machine: Machine

    @property
    def tried(self) -> list[Proposal]:
        return self.findings.tried.get(id_of(self.failure), [])

    def verdict_on(self, proposal: Proposal) -> Proposal | None:
        verdicts = [*self.tried, *self.findings.others_fixes.get(id_of(self.failure), [])]
        return next((verdict for verdict in verdicts if verdict.fix == proposal.fix), None)

    def must_judge(self, proposal: Proposal) -> bool:
        """Tell whether the fix needs a trial here. Only a skip of ecgen's own is meant to spare other machines."""
        if self.machine.trial.result is not TrialResult.PASSES:
            return fails_as_in_the_build(self.machine.trial)
        return bool(proposal.fix.when) if isinstance(proposal.fix, SkipTest) else proposal.effect is not Effect.SKIPPED


class Consensus:
    """The findings of all machines, of which there may be just one."""

    def __init__(self, findings: Sequence[Findings]) -> None:
        self._findings = findings
        self._builds = list(zip(*(machine.runs() for machine in findings)))  # each as every machine has it

    def runs(self) -> list[Run]:
        runs = []
        for views in self._builds:
            failures = [_unite_failures(witnesses, views[0]) for witnesses in self._gather_witnesses(views)]
            notes = dict.fromkeys(note for run in views for note in run.notes)
            runs.append(views[0]._replace(failures=failures, notes=list(notes)))
        return runs

    def find_untried(self, findings: Findings) -> dict[CaseId, list[Proposal]]:
        """Return the fixes that still need a trial on this machine."""
        untried: dict[CaseId, list[Proposal]] = {}
        for views in self._builds:
            for witnesses in self._gather_witnesses(views):
                here = witnesses[self._findings.index(findings)]
                when = tell_apart([witness.machine for witness in witnesses], views[0])
                fixes = [fix for fix in _list_candidates(witnesses, when) if here.must_judge(fix)]
                if fixes := [fix for fix in fixes if not here.verdict_on(fix)]:
                    untried.setdefault(id_of(here.failure), fixes)
        return untried

    def _gather_witnesses(self, views: Sequence[Run]) -> Iterator[list[_Witness]]:
        """Yield each failure of one build. A suite may have given way to its cases on some machines only."""
        by_id = [{failure.id: failure for failure in run.failures} for run in views]
        for test in dict.fromkeys(test for failures in by_id for test in failures):
            known = next(failures[test] for failures in by_id if test in failures)
            witnesses = []
            for findings, failures in zip(self._findings, by_id):
                failure = failures.get(test) or findings.with_trial(known)
                assert failure.trial
                machine = make_machine(findings.host, failure.trial, findings.slurm)
                witnesses.append(_Witness(findings, failure, machine))
            has_given_way = not known.case and any(test not in failures for failures in by_id)
            if not has_given_way or any(witness.machine.trial.failed for witness in witnesses):
                yield witnesses


def _unite_failures(witnesses: Sequence[_Witness], run: Run) -> Failure:
    lead = max(witnesses, key=_clarity)
    machines = tuple(witness.machine for witness in witnesses)
    if len(witnesses) == 1:
        is_worth_naming = machines[0].slurm is not None or machines[0].trial.runs > 0
        return lead.failure._replace(machines=machines if is_worth_naming else ())
    when, trial = tell_apart(machines, run), lead.machine.trial
    verdicts = [_weigh(proposal, witnesses) for proposal in _list_candidates(witnesses, when)]
    # A test may see its machine otherwise, as a build without CUDA sees no GPU.
    refuted = [fix for fix in verdicts if isinstance(fix.fix, SkipTest) and fix.fix.when and fix.proved is False]
    if misfit := next((fix for fix in refuted if not fix.found_by and _conditions_of(fix) == when), None):
        note = f"a skip where {' and '.join(when)} does not do: {misfit.proof}"
        trial = replace(trial, note="; ".join(filter(None, (trial.note, note))))
        when, verdicts = (), [fix for fix in verdicts if _conditions_of(fix) != when]
    verdicts = sorted((fix for fix in verdicts if fix not in refuted), key=lambda fix: not fix.proved)
    tried: dict[tuple[str, bool], Change] = {}
    for fix in [*verdicts, *(fix for witness in (lead, *witnesses) for fix in witness.tried if not fix.proved)]:
        tried.setdefault((fix.label.id, bool(fix.found_by)), fix.change)
    changes = tuple(tried.values()) if fails_as_in_the_build(trial) else ()
    return lead.failure._replace(trial=trial, tried=changes, machines=machines, when=when)


def _clarity(witness: _Witness) -> tuple[bool, ...]:
    """Rank a machine by how well it shows the build's failure."""
    trial = witness.machine.trial
    is_same = trial.reproduction is Reproduction.SAME
    return fails_as_in_the_build(trial), is_same, trial.failed > 0, trial.runs > 0


def _list_candidates(witnesses: Sequence[_Witness], when: tuple[str, ...]) -> list[Proposal]:
    """List what has worked on some machine, after a skip and a tolerance that are limited to these conditions."""
    test = id_of(witnesses[0].failure)
    worked = [fix for witness in witnesses for fix in witness.tried if fix.proved]
    tolerances = [proposal for proposal in worked if isinstance(proposal.fix, Tolerance) and proposal.found_by]
    widest = []
    if tolerances:
        tolerance, reason = widen_to_all(test, [proposal.change for proposal in tolerances])
        widest = [tolerances[0]._replace(fix=tolerance, reason=reason)]
    candidates = [*widest, *(fix for fix in worked if fix not in tolerances)]
    if when and test.case and any(fails_as_in_the_build(witness.machine.trial) for witness in witnesses):
        candidates[:0] = [limit_fix(proposal, when) for proposal in (*widest, Proposal(SkipTest(test)))]
    fixes = [proposal.fix for proposal in candidates]
    return [proposal for place, proposal in enumerate(candidates) if proposal.fix not in fixes[:place]]


def _conditions_of(proposal: Proposal) -> tuple[str, ...]:
    return proposal.fix.when if isinstance(proposal.fix, CaseFix) else ()


def _rank_verdict(fix: Proposal) -> tuple[int, int]:
    """The worst comes first. What skips the test on one machine is no cure, though it passes on another."""
    effects = (Effect.FAILS, Effect.SKIPPED, Effect.OTHER_ERROR, None, Effect.PASSES)
    return (False, None, True).index(fix.proved), effects.index(fix.effect)


def _weigh(proposal: Proposal, witnesses: Sequence[_Witness]) -> Proposal:
    """Return a fix with the verdict of the machine where it did worst, and the proofs of all."""
    judges = [witness for witness in witnesses if witness.must_judge(proposal)]
    judges.sort(key=lambda witness: not witness.machine.trial.failed)
    untried = proposal._replace(proved=None, effect=None, proof="it was not tried")
    verdicts = [(witness.verdict_on(proposal) or untried, witness.machine) for witness in judges]
    verdicts.sort(key=lambda verdict: _rank_verdict(verdict[0]))
    worst = verdicts[0][0] if verdicts else untried
    proofs = [f"on {machine}, {fix.proof}" for fix, machine in verdicts if fix.proved is worst.proved]
    unclear = [witness.machine for witness in witnesses if witness not in judges]
    if names := [str(machine) for machine in unclear if machine.trial.result is not TrialResult.PASSES]:
        proofs.append(f"it was not tried on {listing(names)}")
    return proposal._replace(proved=worst.proved, effect=worst.effect, when=worst.when, proof="; ".join(proofs))
