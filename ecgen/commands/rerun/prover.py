"""Tries fixes on the tests that fail alone, best first, and proves those that work."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from msgspec.structs import replace

from ecgen import cures, progress
from ecgen.commands.rerun.attempts import Findings, Repeater, why_not_run
from ecgen.commands.rerun.comparison import compare, with_error_of
from ecgen.commands.rerun.testbed import Order, Survey
from ecgen.cures.backport.releases import Release
from ecgen.cures.search import Attempt, Search
from ecgen.decide.proposal import Basis, Proposal
from ecgen.diagnosis.machines import fails_as_in_the_build
from ecgen.diagnosis.model import Cause, Diagnosed, best_first, id_of
from ecgen.errors import EcgenError
from ecgen.fixes.base import Fix, Materials, Reach, TrialChange
from ecgen.fixes.skip_test import SkipTest
from ecgen.logs.model import Failure
from ecgen.patches.apply import PatchedSource
from ecgen.results import Effect, Reproduction, TrialResult
from ecgen.software import KNOWN
from ecgen.suites import CaseId
from ecgen.text import listing, plural
from ecgen.trials.model import DoesNotApply, Ending, Trial

_ADDS_A_SKIP = re.compile(rb"(?im)^\+(?!\+\+ )[^#\n]*(?:skip|xfail|expectedFail)")  # +    @unittest.skip("Slow")
_CASES_AFTER_IMPORT = 20  # show that a mended suite works, where all of them may take hours


class Task(NamedTuple):
    """A failure that has fixes left to try."""

    build: Diagnosed
    cause: Cause
    offered: list[Proposal]  # by the diagnosis
    first_trial: Trial  # without a fix, on a machine where it fails


class Evidence:
    """What the provers of all machines look into, one at a time, since its readers keep what they have parsed."""

    def __init__(self, source: PatchedSource, newer: Sequence[Release], packages: Sequence[Path]) -> None:
        self.source = source
        self.tests = KNOWN.tests(source)
        self.newer = newer
        self.packages = packages
        self.lock = Lock()  # held except during a trial


class Prover:
    """A fix holds if the test passes with it each time, and fails again without it.

    That is a proof only where the test failed as in the build, which `diagnosis.proofs` weighs for each build.
    """

    def __init__(self, repeater: Repeater, survey: Survey, evidence: Evidence, findings: Findings) -> None:
        self._repeater = repeater
        self._survey = survey
        self._evidence = evidence
        self._findings = findings
        self._searched: set[CaseId] = set()
        self._cures: dict[str, list[Proposal]] = {}  # by their cause
        self._attempts: dict[tuple[CaseId, TrialChange], Attempt] = {}  # the first with each change

    def find_tasks(self, builds: Sequence[Diagnosed]) -> dict[CaseId, Task]:
        """Return what to do next. The first failure of each cause goes ahead, since its cure may serve the others."""
        tasks: dict[CaseId, Task] = {}
        for build in builds:
            for cause in build.failures:
                test = id_of(cause.failure)
                if not fails_as_in_the_build(cause.failure.trial) or test in self._findings.lost:
                    continue
                tried = {(fix.kind, fix.value) for fix in cause.failure.tried if not fix.found_by}
                offered = [fix for fix in best_first(cause.proposals) if not (fix.found_by or fix.label[:2] in tried)]
                if offered or test not in self._searched:
                    offered.sort(key=lambda offer: offer.fix.reach)
                    tasks.setdefault(test, Task(build, cause, offered, self._findings.repeats[test].failures[0]))
        begun = {cause.id for build in builds for cause in build.failures if id_of(cause.failure) in self._searched}
        firsts = {task.cause.id: test for test, task in reversed(tasks.items()) if task.cause.id not in begun}
        return {test: task for test, task in tasks.items() if test in firsts.values()} or tasks

    def try_fixes(self, test: CaseId, task: Task) -> None:
        """Try the known fixes, and then search. What gives up a test waits for the diagnosis that follows from that."""
        with self._evidence.lock:
            is_new = test not in self._searched
            self._searched.add(test)
            known = [offer for offer in task.offered if not is_new or offer.rank.basis is not Basis.LAST_RESORT]
            results = [self._prove(test, task, offer) for offer in known if self._still_fails(test)]
            # Each trial of a suite that breaks only after its start would take a whole run.
            is_quick = test.case or task.first_trial.ending is Ending.NOT_IMPORTED
            if is_new and is_quick and not any(proposal.cures for proposal in results):
                self._search(test, task)

    def try_others_fixes(self, test: CaseId, task: Task) -> None:
        """Try what has worked on another machine. If the test passes here, it has to go on doing so."""
        with self._evidence.lock:
            for proposal in task.offered:
                self._findings.others_fixes.setdefault(test, []).append(self._judge(test, task, proposal))

    def _search(self, test: CaseId, task: Task) -> None:
        notes: list[str] = []
        proved: list[Proposal] = []
        candidates = self._find_candidates(test, task, notes)
        while self._still_fails(test) and (candidate := next(candidates, None)):
            proposal = self._prove(test, task, candidate)
            proved += [proposal] if proposal.proved else []
            if proposal.cures:
                if proposal.fix.reach is Reach.NOTHING:
                    self._cures.setdefault(task.cause.id, proved)
                return
        for note in dict.fromkeys(notes):
            self._findings.add_note(test, note)

    def _find_candidates(self, test: CaseId, task: Task, notes: list[str]) -> Iterator[Proposal]:
        """Yield what has cured another failure of the cause if it cures this one too, and then what each way finds."""
        evidence, try_once = self._evidence, partial(self._try_once, test, task)
        shared = self._cures.get(task.cause.id, [])  # the cure comes last, after the skips that go with it
        if shared and try_once(shared[-1].fix).effect is Effect.PASSES:
            for skip in shared if test.case else ():
                if isinstance(skip.fix, SkipTest):
                    yield skip._replace(fix=replace(skip.fix, case=test))
            yield shared[-1]
        search = Search(
            test=test,
            cause=task.cause,
            run=task.build.run,
            context=task.build.context,
            source=evidence.source,
            tests=evidence.tests,
            environment=self._survey.environment,
            first_trial=task.first_trial,
            newer=evidence.newer,
            packages=evidence.packages,
            try_once=try_once,
            note=notes.append,
        )
        for way, find in cures.WAYS.items():
            try:
                yield from (proposal._replace(found_by=way) for proposal in find(search))
            except EcgenError as error:
                notes.append(f"no {way} is offered: {error}")

    def _prove(self, test: CaseId, task: Task, proposal: Proposal) -> Proposal:
        """Return the proposal with its proof, and add it to the findings."""
        proposal = self._judge(test, task, proposal)
        if proposal.found_by and not (proposal.proved or proposal.effect is Effect.OTHER_ERROR):
            self._findings.add_note(test, f"{proposal.change} looked good once, and is not offered: {proposal.proof}")
        else:
            self._findings.tried.setdefault(test, []).append(proposal)
        return proposal

    def _judge(self, test: CaseId, task: Task, proposal: Proposal) -> Proposal:
        proposal = proposal._replace(proved=None, effect=None)
        try:
            change = self._prepare_change(proposal.fix, task)
            attempt = self._first_attempt(test, task, proposal.fix, change)
            for _ in range(1, self._repeater.times if test.case else 1):
                if attempt.effect is Effect.PASSES:
                    attempt = self._attempt(test, task, proposal.fix, change)
        except EcgenError as error:
            return proposal._replace(proved=False if isinstance(error, DoesNotApply) else None, proof=error.message)
        if self._findings.repeats[test].failures:
            return self._with_proof(test, proposal, change, attempt)
        if attempt.effect is Effect.PASSES:
            return proposal._replace(proved=True, effect=attempt.effect, proof="it passes with and without this fix")
        effect = Effect.FAILS if attempt.effect is Effect.OTHER_ERROR else attempt.effect
        proof = f"it passes without this fix, and not with it: {attempt.trial.message}"
        return proposal._replace(proved=False if effect else None, effect=effect, proof=proof)

    def _with_proof(self, test: CaseId, proposal: Proposal, change: TrialChange, attempt: Attempt) -> Proposal:
        runs = self._findings.repeats[test].runs
        alone = f"{test.case or test.suite} failed {runs} of {plural(runs, 'run')} alone{self._survey.caveat}"
        proof = f"{alone}; with this fix {self._describe(test, attempt)}"
        proposal = proposal._replace(effect=attempt.effect, proof=proof)
        if attempt.effect is Effect.SKIPPED:
            if proposal.fix.reach is not Reach.CASE and not _ADDS_A_SKIP.search(change.patch):
                return proposal._replace(proof=f"{proof}, which shows no cure")
            is_own = isinstance(proposal.fix, SkipTest)
            when = None if is_own else self._evidence.tests.conditions_of(change.patch)
            return proposal._replace(proved=True, when=proposal.when or when or ())
        if attempt.effect is Effect.PASSES and not self._fails_again(test):
            return proposal._replace(proof=f"{proof}, but then it did not fail without the fix either")
        return proposal._replace(proved=None if attempt.effect is None else attempt.effect is Effect.PASSES)

    def _describe(self, test: CaseId, attempt: Attempt) -> str:
        if attempt.effect is Effect.PASSES and test.case:
            return f"it passed {self._repeater.times} of {self._repeater.times}"
        if attempt.effect is Effect.FAILS:
            return f"it still fails: {attempt.trial.message}"
        if attempt.effect is Effect.OTHER_ERROR:
            return f"it has another error: {attempt.trial.message}"
        return attempt.trial.message

    def _try_once(self, test: CaseId, task: Task, fix: Fix) -> Attempt:
        try:
            return self._first_attempt(test, task, fix, self._prepare_change(fix, task))
        except EcgenError as error:
            return Attempt(None, Trial(Ending.NOT_FOUND, error.message))

    def _prepare_change(self, fix: Fix, task: Task) -> TrialChange:
        return fix.for_trial(Materials(self._evidence.source, self._evidence.tests, task.build.context.read_patch))

    def _first_attempt(self, test: CaseId, task: Task, fix: Fix, change: TrialChange) -> Attempt:
        if (test, change) not in self._attempts:
            self._attempts[test, change] = self._attempt(test, task, fix, change)
        return self._attempts[test, change]

    def _attempt(self, test: CaseId, task: Task, fix: Fix, change: TrialChange) -> Attempt:
        order = Order(test, change, task.first_trial.text)
        with self._trial_time(test, f"trying {fix.label.kind} {fix.label.value}".removesuffix(f" {test}")):
            if test.case:
                return self._try_on_case(order)
            return self._try_on_suite(order, task.first_trial.ending is Ending.NOT_IMPORTED)

    def _try_on_case(self, order: Order) -> Attempt:
        case, trial = order.test, self._repeater.testbed.run_case(order)
        if trial.ending is Ending.SKIPPED:
            return Attempt(Effect.SKIPPED, trial._replace(message="it is skipped"))
        if trial.ending is Ending.FAILED_AS_EXPECTED:
            return Attempt(Effect.SKIPPED, trial)
        if any(trial.skipped_subtests & failure.failed_subtests for failure in self._findings.repeats[case].failures):
            return Attempt(Effect.SKIPPED, trial._replace(message="a subtest that failed is skipped"))
        if trial.ending is Ending.NOT_IMPORTED:
            return Attempt(Effect.FAILS, trial._replace(message=why_not_run(trial)))
        return Attempt(Effect.PASSES, trial) if trial.ending is Ending.PASSED else self._judge_failure(case, trial)

    def _try_on_suite(self, order: Order, fails_on_import: bool) -> Attempt:
        suite, change = order.test, order.change
        ran = self._repeater.testbed.run_suite(
            order._replace(most_cases=_CASES_AFTER_IMPORT if fails_on_import else None)
        )
        if ran.problem and ran.problem.ending is not Ending.NOT_FOUND:
            return self._judge_failure(suite, ran.problem)
        if failed := [case for case in ran.failures if case not in self._findings.repeats[suite].failed_cases]:
            message = f"it starts, but fails in {listing(case.case for case in failed)}"
            return Attempt(Effect.OTHER_ERROR, ran.failures[failed[0]]._replace(message=message))
        if suite.suite == self._repeater.runner_name:
            return Attempt(Effect.PASSES, Trial(Ending.PASSED, "it starts"))
        is_sample = fails_on_import and ran.cases_run == _CASES_AFTER_IMPORT
        cases = f"{ran.cases_run} of its cases" if is_sample else f"its {ran.cases_run} cases"
        if ran.cases_passed:
            return Attempt(Effect.PASSES, Trial(Ending.PASSED, f"none of {cases} fails"))
        if ran.cases_run and fails_on_import and change.patch and not _ADDS_A_SKIP.search(change.patch):
            return Attempt(Effect.PASSES, Trial(Ending.PASSED, f"it starts, and {cases} skip themselves here"))
        return Attempt(Effect.SKIPPED, Trial(Ending.SKIPPED, "it runs no tests"))

    def _judge_failure(self, test: CaseId, trial: Trial) -> Attempt:
        if trial.ending is Ending.NOT_FOUND:
            return Attempt(None, trial)
        if trial.signal == "SIGKILL":
            return Attempt(None, trial._replace(message="it was killed, as when memory runs out"))
        before = [with_error_of(failure, Failure(*test)) for failure in self._findings.repeats[test].failures]
        is_other = all(compare(failure, trial) is Reproduction.OTHER for failure in before)
        return Attempt(Effect.OTHER_ERROR if is_other else Effect.FAILS, trial)

    def _fails_again(self, test: CaseId) -> bool:
        """Whether a test fails once more without a fix. The passes may be due to chance or a change of the machine."""
        with self._trial_time(test, "once more without the fix"):
            *_, control = self._repeater._replace(times=1).repeat(test)
        if control.trial.result is TrialResult.PASSES and not control.failed_cases:
            self._findings.repeats[test] = self._findings.repeats[test].with_run(None)
        return bool(control.failures)

    @contextmanager
    def _trial_time(self, test: CaseId, activity: str) -> Iterator[None]:
        """Show what runs, and let other threads work meanwhile."""
        self._evidence.lock.release()
        try:
            with progress.display.get().showing(f"{test.case or test.suite}: {activity}"):
                yield
        finally:
            self._evidence.lock.acquire()

    def _still_fails(self, test: CaseId) -> bool:
        return self._findings.repeats[test].trial.result is TrialResult.FAILS
