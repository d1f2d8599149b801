"""Turns the diagnosis of a build into its public result, and says whether its failures matter."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from ecgen import results
from ecgen.diagnosis.compare import Earlier, describe_newer
from ecgen.diagnosis.model import Diagnosed, Diagnosis, best_first, breaks_the_build
from ecgen.errors import EcgenError
from ecgen.fixes.base import Reach
from ecgen.logs.model import Failure, Run, Running
from ecgen.results import CauseKind, Outcome, Step
from ecgen.text import listing, plural

_FULL_LOG = "EasyBuild's full log"
_MORE = "EasyBuild's full log, or test/test-reports in the build folder, would tell more"


def report(build: Diagnosed, earlier: Earlier | None = None) -> results.Run:
    run, needed = build.run, to_pass(build)
    told = build.step.cause.step if build.step else None
    notes = tuple(notes_on(build))
    causes = tuple(_cause(group, build) for group in build.causes)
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
        failures=tuple(_failure(it.failure, it, build, earlier) for it in build.failures if it.failure),
        cured=tuple(earlier.cured(run)) if earlier else None,
        log=run.origin,
        gist=run.gist,
        ignores_failures=run.ignores_failures,
        skips_tests=run.skips_tests,
        source=run.source_folder,
        shell=run.shell,
        software=run.software,
        version=run.target.version,
        uncounted=() if run.uncounted_are_allowed else tuple(run.uncounted),
        accept=_ids_to_accept(build),
    )


def _cause(group: list[Diagnosis], build: Diagnosed) -> results.Cause:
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
        fixes=tuple(proposal.change for proposal in proposals),
        rerun=_command_for(group, build),
        excerpt=tuple(results.ExcerptLine(*line) for line in cause.excerpt.lines) if cause.excerpt else (),
    )


def _command_for(group: list[Diagnosis], build: Diagnosed) -> str | None:
    """Give the command for the first test of a cause, or that of the runner if no test got to run."""
    software, failure = build.context.software, next((it.failure for it in group if it.failure), None)
    if failure:
        return software.test_command(failure.suite, failure.cls, failure.case, failure.command)
    is_in_runner = any(
        f'{software.runner}", line' in line.text and "<module>" in line.text for line in build.run.output
    )
    is_at_start = not (
        build.run.failures or build.run.passed_suites or any(" in main" in line.text for line in build.run.output)
    )
    return software.runner_command() if is_in_runner and is_at_start else None


def _failure(failure: Failure, diagnosis: Diagnosis, build: Diagnosed, earlier: Earlier | None) -> results.Failure:
    fixes = tuple(proposal.change for proposal in diagnosis.proposals)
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
        rerun=build.context.software.test_command(failure.suite, failure.cls, failure.case, failure.command),
        is_new=earlier.is_new(failure) if earlier else None,
        timed_out=failure.timed_out,
        trial=failure.trial,
    )


def allowed_failures(build: Diagnosed) -> int | None:
    """The log's word holds, since the easyconfig may have changed since."""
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
    if build.step is None or build.step.cause.kind is CauseKind.MACHINE or build.run.failures:
        return None
    with suppress(EcgenError):
        sketch = build.context.sketch(build.run)
        return describe_newer(sketch, build.run.step, sketch is build.context.built) if sketch else None
    return None


def _ids_to_accept(build: Diagnosed) -> tuple[str, ...]:
    """List the best fix of each failure that the easyconfig lacks. Unproved skips count only if there is no cure."""
    diagnoses = [it for group in build.causes for it in group] or build.failures
    usable = ([it for it in diagnosis.proposals if False not in (it.proved, it.applies)] for diagnosis in diagnoses)
    best = []
    for diagnosis, proposals in zip(diagnoses, usable):
        groups = (group for remedy in diagnosis.remedies for group in remedy.alternatives)
        best += next((group for group in groups if group[0] in proposals[:1]), proposals[:1])
    with suppress(EcgenError):
        if best and (named := build.context.find_named(build.run)):
            best = [it for it in best if it.fix.suits(named) and not it.fix.is_in(named)]
    cures = [it for it in best if it.proved or it.entry or it.fix.reach < Reach.CASE]
    return tuple(dict.fromkeys(it.change.id for it in cures or best))


def _on_failures(build: Diagnosed) -> Iterator[str]:
    run, count, limit = build.run, build.run.failed_tests, allowed_failures(build)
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
    if blocking := dict.fromkeys(it.suite for it in run.failures if it.suite and build.blocks(it)):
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


def to_pass(build: Diagnosed) -> list[str] | None:
    """The fewest causes to cure for the build to pass. None if the log does not tell."""
    run = build.run
    if run.outcome is not Outcome.FAILED or not build.causes:
        return None
    if not run.failures or run.step not in (None, Step.TEST):
        return [build.causes[0][0].cause.id] if build.step else None
    count, limit = run.failed_tests, allowed_failures(build)
    if count is None or limit is None:
        return None
    needed = [group for group in build.causes if any(it.failure and build.blocks(it.failure) for it in group)]
    left = count - sum(_counted(group, run) for group in needed)
    blocking = {group[0].cause.id for group in needed}
    rest = [group for group in build.causes if group[0].cause.id not in blocking]
    for group in sorted(rest, key=lambda it: (_counted(it, run), breaks_the_build(it[0].cause.kind)), reverse=True):
        if left > limit:
            needed.append(group)
            left -= _counted(group, run)
    # Failures that are counted but not named may have any cause.
    return [group[0].cause.id for group in needed] if needed and left <= limit else None


def _counted(group: list[Diagnosis], run: Run) -> int:
    return sum(1 for it in group if it.failure and it.failure.suite not in run.uncounted)
