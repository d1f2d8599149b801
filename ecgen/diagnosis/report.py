"""Turns the diagnosis of a build into its public result, and says whether its failures matter."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from ecgen import results
from ecgen.decide.proposal import Basis, Proposal, Standing
from ecgen.diagnosis.compare import Earlier, describe_newer, name_other_build
from ecgen.diagnosis.model import Cause, Diagnosed, best_first, breaks_the_build
from ecgen.errors import EcgenError
from ecgen.logs.model import Run, Running
from ecgen.results import CauseKind, Outcome, Step, Verdict
from ecgen.software.base import Software
from ecgen.text import listing, plural

_FULL_LOG = "EasyBuild's full log"
_MORE = "EasyBuild's full log, or test/test-reports in the build folder, would tell more"


def report(build: Diagnosed, earlier: Earlier | None = None) -> results.Run:
    run, needed = build.run, _causes_to_cure(build)
    own_step = build.step.step if build.step else None
    notes = tuple(notes_on(build))
    causes = tuple(_cause(cause, build) for cause in build.causes)
    return results.Run(
        easyconfig=run.easyconfig,
        host=run.host.name,
        arch=run.host.arch,
        cpu=run.host.cpu,
        cpu_target=run.host.cpu_target,
        gpus=run.host.gpus or (),
        gpu_count=run.host.gpu_count,
        outcome=run.outcome,
        step=None if run.outcome is Outcome.SUCCESS else own_step or run.step,
        failed_tests=run.failed_tests,
        allowed_failures=_allowed_failures(build),
        notes=notes,
        causes=causes,
        to_pass=None if needed is None else tuple(needed),
        failures=tuple(_failure(cause, build, earlier) for cause in build.failures),
        cured=tuple(earlier.cured(run)) if earlier else None,
        log=run.origin,
        gist=run.gist,
        ignores_failures=run.ignores_failures,
        skips_tests=run.skips_tests,
        command=run.command,
        extension=run.extension,
        source=run.source_folder,
        shell=run.shell,
        software=run.software,
        version=run.target.version,
        uncounted=() if run.uncounted_are_allowed else tuple(run.uncounted),
        accept=_ids_to_accept(build),
    )


def _cause(cause: Cause, build: Diagnosed) -> results.Cause:
    return results.Cause(
        id=cause.id,
        kind=cause.kind,
        error=cause.error,
        line=cause.line,
        log=cause.log,
        summary=cause.summary,
        advice=cause.advice,
        failures=len(cause.failures),
        evidence=cause.evidence,
        fixes=tuple(proposal.change for proposal in cause.proposals),
        rerun=_command_for(cause, build),
        excerpt=tuple(results.ExcerptLine(*line) for line in cause.excerpt.lines) if cause.excerpt else (),
    )


def _command_for(cause: Cause, build: Diagnosed) -> str | None:
    """Give the command for the first test of a cause, or that of the runner if that fails on its own imports."""
    software = build.context.software
    if cause.failures and f"{cause.failure.suite}.py" != software.runner:
        return software.test_command(*cause.failure.id, cause.failure.command)
    return software.runner_command() if cause.failures or fails_at_runners_start(build.run, software) else None


def fails_at_runners_start(run: Run, software: Software) -> bool:
    functions = (re.search(rf'{software.runner}", line \d+, in (\S+)', line.text) for line in run.output)
    return {function[1] for function in functions if function} == {"<module>"}


def _failure(cause: Cause, build: Diagnosed, earlier: Earlier | None) -> results.Failure:
    failure, fixes = cause.failure, tuple(proposal.change for proposal in best_first(cause.proposals))
    evidence = fixes[0].evidence if cause.verdict is Verdict.KNOWN else cause.evidence
    return results.Failure(
        suite=failure.suite,
        class_=failure.cls,
        case=failure.case,
        signal=failure.signal,
        verdict=cause.verdict,
        fixes=fixes,
        reason=cause.reason or None,
        evidence=evidence,
        error=failure.error,
        details=failure.details,
        where=failure.where,
        cause=cause.id if build.run.outcome is not Outcome.SUCCESS else None,
        rerun=_command_for(cause, build),
        is_new=earlier.is_new(failure) if earlier else None,
        timed_out=failure.timed_out,
        trial=failure.trial,
        machines=failure.machines,
        when=failure.when,
    )


def _allowed_failures(build: Diagnosed) -> int | None:
    """Give max_failed_tests. The log's word holds, since the easyconfig may have changed."""
    built = build.context.built
    stated = built.easyconfig.values.get("max_failed_tests") if built else None
    if build.run.allowed_failures is None and isinstance(stated, int):
        return stated
    return build.run.allowed_failures


def notes_on(build: Diagnosed) -> list[str]:
    run, built = build.run, build.context.built
    notes = list(_on_failures(build) if run.failures else _without_failures(build))
    if run.outcome is None and run.running:
        notes.append(_still_running(run.running))
    if run.skips_tests:
        notes.append("Its test step was skipped, so it says nothing about the tests")
    if run.ignores_failures:
        notes.append("It ran with --ignore-test-failure, so its success says nothing about the tests")
    if built and run.target.version not in (None, built.easyconfig.version):
        logged = f"{built.easyconfig.name} {run.target.version}"
        notes.append(f"The log is of {logged}, but the easyconfig of {built.easyconfig.version}")
    return list(dict.fromkeys(filter(None, [*run.saved_notes, *notes, note_on_newer(build), *run.notes])))


def note_on_newer(build: Diagnosed) -> str | None:
    """Where a step failed, upstream may have been through the same."""
    if build.step is None or build.step.kind is CauseKind.MACHINE or build.run.failures:
        return None
    with suppress(EcgenError):
        sketch = build.context.sketch(build.run)
        return describe_newer(sketch, build.run.step, sketch is build.context.built)
    return None


def _ids_to_accept(build: Diagnosed) -> tuple[str, ...]:
    """List the best fix of each cause that the easyconfig lacks. Unproved skips count only if there is no cure."""
    best: list[Proposal] = []
    for cause in [*build.errors, *build.failures]:
        usable = [fix for fix in best_first(cause.proposals) if False not in (fix.proved, fix.applies)]
        if any(fix.standing is Standing.OTHER_ERROR for fix in cause.proposals):
            usable = [fix for fix in usable if not fix.hides]
        best += (fix for fix in usable if fix.rank == usable[0].rank)
    with suppress(EcgenError):
        if best and (named := build.context.find_named(build.run)):
            if name_other_build(build.run, named):
                return ()
            best = [proposal for proposal in best if proposal.fix.suits(named) and not proposal.fix.is_in(named)]
    cures = [proposal for proposal in best if proposal.proved or proposal.rank.basis is not Basis.LAST_RESORT]
    return tuple(dict.fromkeys(proposal.entry or proposal.label.id for proposal in cures or best))


def _on_failures(build: Diagnosed) -> Iterator[str]:
    run, count, limit = build.run, build.run.failed_tests, _allowed_failures(build)
    against = f": {count} failed, and max_failed_tests is {limit}" if None not in (count, limit) else ""
    if run.outcome is Outcome.SUCCESS:
        yield f"The build passed all the same{against}"
        return
    if run.step not in (None, Step.TEST):
        yield f"The failed tests are not why the build stopped: the {run.step} step is"
        return
    is_over = count is not None and limit is not None and count > limit
    if is_over:
        yield f"Too many failed tests: {count}, and max_failed_tests is {limit}"
    elif against:
        yield f"The count is within the limit{against}"
    elif count:
        yield f"The easyblock counted {plural(count, 'failure')}, and this text does not give max_failed_tests"
    if blocking := dict.fromkeys(test.suite for test in run.failures if test.suite and build.blocks(test)):
        yield f"{listing(blocking)} crashed or could not be counted. That fails a build whatever max_failed_tests is"
    elif run.easyblock_verdict and not is_over:
        yield f"The easyblock failed the build with: {run.easyblock_verdict.text.strip()[:200]}"
    if run.outcome is None and run.running is None:
        yield "The text does not say how the build ended"


def _without_failures(build: Diagnosed) -> Iterator[str]:
    run = build.run
    if run.outcome is Outcome.SUCCESS:
        return
    if run.rejected_suite:
        runner = build.context.software.runner
        yield f"No test ran: {runner} knows no suite {run.rejected_suite}. `ecgen check --source` finds such names"
    elif run.failed_dependency:
        yield f"No test is to blame: {run.failed_dependency} failed, and its log would tell more"
    elif build.step:
        return
    elif run.outcome and run.step not in (None, Step.TEST):
        yield f"No test is to blame: the {run.step} step failed. {run.gist or _FULL_LOG} has the error"
    elif run.gist:
        yield f"The report names no test. The partial log linked from {run.gist} would tell more"
    elif run.outcome is None and run.tests_began:
        yield f"No test failed so far, but the log stops with no outcome: the run hung, was killed or goes on. {_MORE}"
    else:
        yield f"The text names no failed test, and shows no error. {_MORE}"


def _still_running(running: Running) -> str:
    note = f"The log ends while {running.what} was running"
    if running.since is None:
        return note
    note += f", since {running.since:%Y-%m-%d %H:%M:%S}"
    if running.last_seen and running.last_seen > running.since:
        note += f", for at least {timedelta(seconds=round((running.last_seen - running.since).total_seconds()))}"
    return note


def _causes_to_cure(build: Diagnosed) -> list[str] | None:
    """List the fewest causes to cure for the build to pass. None if the log does not tell."""
    run = build.run
    if run.outcome is not Outcome.FAILED or not build.causes:
        return None
    if not run.failures or run.step not in (None, Step.TEST):
        return [build.causes[0].id] if build.step else None
    count, limit = run.failed_tests, _allowed_failures(build)
    if count is None or limit is None:
        return None
    counts = {cause.id: sum(test.suite not in run.uncounted for test in cause.failures) for cause in build.causes}
    needed = [cause.id for cause in build.causes if any(map(build.blocks, cause.failures))]
    left = count - sum(map(counts.__getitem__, needed))
    rest = [cause for cause in build.causes if not any(map(build.blocks, cause.failures))]
    for cause in sorted(rest, key=lambda cause: (counts[cause.id], breaks_the_build(cause.kind)), reverse=True):
        if left > limit:
            needed.append(cause.id)
            left -= counts[cause.id]
    # Failures that are counted but not named may have any cause.
    return needed if needed and left <= limit else None
