"""Turns the diagnosis of a build into its public result."""

from __future__ import annotations

from ecgen import results
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.model import Diagnosed, Diagnosis, best_first
from ecgen.diagnosis.notes import allowed_failures, notes_on, to_pass
from ecgen.diagnosis.since import Earlier
from ecgen.logs.model import Failure
from ecgen.results import Outcome


class _Changes:
    """Each proposal as it is reported, made once for a cause and all its failures."""

    def __init__(self) -> None:
        self._made: dict[int, results.Change] = {}  # no proposal is made meanwhile, so no id is used twice

    def of(self, proposals: list[Proposal]) -> tuple[results.Change, ...]:
        for proposal in proposals:
            if id(proposal) not in self._made:
                self._made[id(proposal)] = proposal.change
        return tuple(self._made[id(proposal)] for proposal in proposals)


def report(build: Diagnosed, earlier: Earlier | None = None, is_last_use: bool = False) -> results.Run:
    """`is_last_use` lets it empty the build, which spares the memory for both at once."""
    run, needed = build.run, to_pass(build)
    told = build.step.cause.step if build.step else None
    changes = _Changes()
    notes = tuple(notes_on(build))
    causes = tuple(_cause(group, changes) for group in build.causes)
    diagnoses = build.drained() if is_last_use else build.failures
    return results.Run(
        easyconfig=run.easyconfig,
        host=run.host.name,
        arch=run.host.arch,
        cpu=run.host.cpu,
        cpu_target=run.host.cpu_target,
        gpus=run.host.gpus or (),
        gpu_count=run.host.gpu_count,
        outcome=run.outcome,
        step=None if run.outcome is Outcome.SUCCESS else told or run.step,
        failed_tests=run.failed_tests,
        allowed_failures=allowed_failures(build),
        notes=notes,
        causes=causes,
        to_pass=None if needed is None else tuple(needed),
        failures=tuple(_failure(it.failure, it, build, earlier, changes) for it in diagnoses if it.failure),
        cured=tuple(earlier.cured(run)) if earlier else None,
        log=run.origin,
        gist=run.gist,
        ignores_failures=run.ignores_failures,
        source=run.source_folder,
        shell=run.shell,
        software=run.software,
        version=run.target.version,
        uncounted=() if run.uncounted_are_allowed else tuple(run.uncounted),
    )


def _cause(group: list[Diagnosis], changes: _Changes) -> results.Cause:
    cause = group[0].cause
    known = [proposal for it in group for remedy in it.remedies for each in remedy.alternatives for proposal in each]
    made = [it.tolerance for it in group] + [it.last_resort for it in group]
    proposals = best_first([*known, *filter(None, made)])
    return results.Cause(
        id=cause.id,
        kind=cause.kind,
        error=cause.error,
        line=cause.line,
        log=cause.log,
        summary=cause.summary,
        advice=cause.advice,
        failures=sum(it.failure is not None for it in group),
        evidence=cause.evidence,
        fixes=changes.of(proposals),
    )


def _failure(
    failure: Failure, diagnosis: Diagnosis, build: Diagnosed, earlier: Earlier | None, changes: _Changes
) -> results.Failure:
    fixes = changes.of(diagnosis.proposals)
    evidence = fixes[0].evidence if diagnosis.remedies else diagnosis.cause.evidence
    return results.Failure(
        suite=failure.suite,
        class_=failure.cls,
        case=failure.case,
        signal=failure.signal,
        verdict=diagnosis.verdict,
        fixes=fixes,
        reason=diagnosis.reason or None,
        evidence=evidence,
        error=failure.error,
        details=failure.details,
        where=failure.where,
        cause=diagnosis.cause.id if build.run.outcome is not Outcome.SUCCESS else None,
        rerun=build.setting.software.test_command(failure.suite, failure.cls, failure.case, failure.command),
        is_new=earlier.is_new(failure) if earlier else None,
        timed_out=failure.timed_out,
        trial=failure.trial,
    )
