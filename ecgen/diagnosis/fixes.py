"""Gives a cause its fixes and its verdict, and says whether a test may be given up for it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from ecgen.decide.proposal import Alternative, Basis, Proposal, Rank, alternatives, is_in
from ecgen.diagnosis.compare import only_archs
from ecgen.diagnosis.context import BuildContext
from ecgen.diagnosis.group import is_telling
from ecgen.diagnosis.missing import DependencyFinder, find_modulename_fixes
from ecgen.diagnosis.model import SKIPPABLE, Cause, Fit, Match, breaks_the_build, group_by_source
from ecgen.diagnosis.patches import UpstreamPatches
from ecgen.diagnosis.proofs import with_proofs
from ecgen.fixes.base import Fix, Reach
from ecgen.fixes.dependency import DropDependency
from ecgen.fixes.exclusion import Exclusion
from ecgen.fixes.parameter import DropParameter
from ecgen.fixes.skip_test import SkipTest
from ecgen.kb.conditions import holds, version_holds
from ecgen.kb.schema import Entry
from ecgen.logs.model import Failure, Run
from ecgen.redaction import redact
from ecgen.results import CauseKind, TrialResult, Verdict
from ecgen.suites import CaseId
from ecgen.workspace.revision import Revision

# These do not say what is wrong, but it is hardly the test: a compiler or NCCL failed, or somebody ended the run.
_NOT_THE_TEST = ("extension-failed", "link-failed", "nccl", "interrupted")
_DISK_FULL = ("No space left on device", "Disk quota exceeded")
_IN_VAIN = "That did not work, or the log is older"


def may_skip(cause: Cause) -> bool:
    """Tell whether a test may be skipped, excluded or loosened. If the fault is not its own, that only hides it."""
    failure = cause.failure
    if cause.kind is CauseKind.EASYCONFIG or cause.is_widespread or failure.signal == "SIGKILL":
        return False
    if cause.explanation and cause.explanation.entry.id in _NOT_THE_TEST and not failure.timed_out:
        return False  # unless the runner itself has interrupted what hangs
    return cause.kind in SKIPPABLE or bool(cause.entry and cause.entry.skippable)


def describe_failure(failure: Failure, arch: str) -> str:
    """Give the reason for a skip."""
    what = "Hangs" if failure.timed_out else "Fails"
    if failure.signal:
        what = f"Dies with {failure.signal}"
    if failure.trial and failure.trial.result is TrialResult.FLAKY:
        what += " now and then"
    elif failure.trial and failure.trial.result is TrialResult.PASSES:
        what += " in the full run but not alone"
    return what + (f" on {arch}" if arch else "") + (f": {redact(failure.error)[:150]}" if failure.error else "")


class FixFinder:
    """Finds the fixes for the failed step and the failed tests of one run, which is one of `runs`."""

    def __init__(self, run: Run, runs: Sequence[Run], context: BuildContext) -> None:
        self._run = run
        self._context = context
        self._patches = UpstreamPatches(context)
        self._dependencies = DependencyFinder(run, context)
        self._archs = only_archs([other for other in runs if other.target.version in (None, context.target.version)])

    def for_step(self, cause: Cause, match: Match | None) -> Cause:
        """`match` is the entry of the site, or the curated one, that has the error."""
        cause, repairs = self._dependencies.repair(cause)
        repairs += find_modulename_fixes(cause, self._run, self._context)
        patches = list(self._patches.for_step(cause, self._run, has_fix=bool(repairs)))
        proposals = self._drop_present(
            self._arrange(cause, [*self._of_entries([match] if match else []), *repairs, *patches])
        )
        if match is None:
            cause = _with_quoting_patch(cause, proposals)
        return cause.judged(Verdict.KNOWN if proposals else Verdict.ADVICE, cause.summary_and_advice, proposals)

    def for_failure(self, cause: Cause, matches: Sequence[Match], perhaps: Sequence[Entry]) -> Cause:
        """`matches` are the entries that fit, best first. Those in `perhaps` fit but for what the log does not tell."""
        failure, built = cause.failure, self._context.built
        if failure.signal == "SIGKILL":
            return cause.judged(Verdict.RESOURCES, cause.summary_and_advice)
        if matches and matches[0].fit is Fit.ERROR:
            matches = matches[:1]  # it settles the cause, and others about the same test then mislead
        cause, repairs = self._dependencies.repair(cause)
        proposals = self._arrange(cause, [*self._of_entries(matches), *repairs, *self._of_upstream(cause)])
        proposals = with_proofs(proposals, failure)
        advice = matches[0] if matches and not matches[0].entry.fixes else None
        if built and (reason := self._find_fix_in_vain(failure, proposals, advice, built)):
            return cause.judged(Verdict.ALREADY_FIXED, reason)
        if advice and self._outranks(advice, proposals) and not _lets_skip(advice.entry, failure):
            is_tolerated = advice.entry.tolerated and not failure.is_crash and failure.suite not in self._run.uncounted
            return cause.judged(Verdict.TOLERATED if is_tolerated else Verdict.ADVICE, cause.summary_and_advice)

        proposals = self._drop_present(proposals)
        if not matches:
            cause = _with_quoting_patch(cause, proposals) if proposals else self._with_upstreams_skip(cause)
        is_settled = any(_is_settled(choices[0][0]) for choices in group_by_source(proposals))
        last_resort = [] if is_settled else self._give_up(cause)
        if proposals:
            reason = cause.summary_and_advice if proposals[0].rank.basis.is_entry else proposals[0].reason
            return cause.judged(Verdict.KNOWN, reason, proposals + last_resort)
        if matches or breaks_the_build(cause.kind):
            return cause.judged(Verdict.ADVICE, cause.summary_and_advice, last_resort)
        if perhaps and self._context.target.version:
            return cause.judged(Verdict.NEW, f"The log does not tell whether this is {perhaps[0].id}", last_resort)
        return cause.judged(Verdict.NEW, cause.summary_and_advice if cause.explanation else "", last_resort)

    def rank(self, match: Match) -> Rank:
        """Sort the narrowest and best attested entry first."""
        entry, choices = match.entry, self._choices_of(match.entry)
        basis = Basis.ENTRY_FOR_ERROR if match.fit is Fit.ERROR else Basis.ENTRY_FOR_SUITE
        if match.fit is Fit.CASE and not _excludes(choices):
            basis = Basis.ENTRY_FOR_CASE
        is_shipped = entry.id not in self._context.knowledge.site_entries
        is_general = not (match.symptom.suite or match.symptom.case)
        return Rank(basis, (is_shipped, is_general, not entry.fixes, self._holds(entry) is None))

    def _holds(self, entry: Entry) -> bool | None:
        return holds(entry.when, self._context.target, self._run.host)

    def _outranks(self, match: Match, proposals: Sequence[Proposal]) -> bool:
        rank = self.rank(match)
        return all(other.proved is False or (other.proved is None and rank <= other.rank) for other in proposals)

    def _of_entries(self, matches: Sequence[Match]) -> Iterator[Proposal]:
        for position, match in enumerate(matches):
            entry, choices, (basis, order, _) = match.entry, self._choices_of(match.entry), self.rank(match)
            is_for_one_machine = entry.when.cpu_target or entry.when.gpu or entry.when.gpu_count
            is_sure = not is_for_one_machine or (self._holds(entry) is True and not _excludes(choices))
            is_sure = is_sure and not (match.lacks_its_error and entry.on_failure)
            for number, choice in enumerate(choices):
                rank = Rank(basis, (*order, position), number)
                yield from (proposal._replace(rank=rank).sure_if(is_sure) for proposal in choice)

    def _choices_of(self, entry: Entry) -> list[Alternative]:
        """List an entry's fixes. One for any version may have the patch of each, and that of this one comes first."""
        choices = alternatives(entry, self._context.target.version)
        if version_holds(entry.when, self._context.target.version) and entry.when.version and not entry.on_failure:
            return choices
        own = [choice for choice in choices if not self._patches.is_foreign(choice[0].label.value)]
        foreign = [[part._replace(is_foreign=True) for part in choice] for choice in choices if choice not in own]
        return own + sorted(foreign, key=lambda choice: self._patches.distance(choice[0].label.value))

    def _of_upstream(self, cause: Cause) -> list[Proposal]:
        """List the patches and exclusions that suit the cause."""
        failure = cause.failure
        patches = self._patches.for_error(failure)
        if cause.kind is CauseKind.BUG or (cause.kind in SKIPPABLE and not cause.is_widespread):
            patches += self._patches.for_test(failure)
        if not may_skip(cause):
            return [patch for patch in patches if not self._patches.gives_up_a_test(patch)]
        is_explained = cause.explanation and cause.explanation.kind is not CauseKind.UNKNOWN
        is_blank = cause.kind in SKIPPABLE and not is_explained and not is_telling(failure.error or "")
        return [*patches, *(self._of_siblings(failure) if is_blank else ())]

    def _of_siblings(self, failure: Failure) -> Iterator[Proposal]:
        context = self._context
        suite = context.software.exclusion_name(failure.suite or "", context.target.version)
        for arch in dict.fromkeys(arch for sibling in context.siblings for arch in sibling.exclusions):
            holders = [sibling for sibling in context.siblings if suite in sibling.exclusions.get(arch, ())]
            if holders and (not arch or self._run.host.arch in (None, arch)):
                proposal = context.reasons.explain(Exclusion(suite, arch), holders[:3])
                proposal = proposal._replace(rank=Rank(Basis.SIBLING_EXCLUSION, (arch,)))
                yield proposal.sure_if(context.upstream in holders or not failure.case)

    def _arrange(self, cause: Cause, proposals: Iterable[Proposal]) -> list[Proposal]:
        """Put them in order, and try each patch on the source if there is one."""
        if cause.kind is CauseKind.EASYCONFIG:  # no test is given up for that, whatever an entry says
            proposals = (proposal for proposal in proposals if proposal.fix.reach is Reach.NOTHING)
        return sorted(map(self._context.try_on_source, proposals), key=lambda proposal: proposal.rank)

    def _drop_present(self, proposals: list[Proposal]) -> list[Proposal]:
        built = self._context.built
        lacking = (choices for choices in group_by_source(proposals) if not (built and _find_present(choices, built)))
        return [proposal for choices in lacking for choice in choices for proposal in choice]

    def _with_upstreams_skip(self, cause: Cause) -> Cause:
        """Name upstream's patch that gives up this very case, where the cause allows no skip."""
        if cause.kind in SKIPPABLE or cause.is_widespread:
            return cause
        skips = list(filter(self._patches.gives_up_a_test, self._patches.for_test(cause.failure)))
        if skips and breaks_the_build(cause.kind):
            quoting = {patch.label for patch in self._patches.for_error(cause.failure)}
            skips = [patch for patch in skips if patch.label in quoting]
        if not skips:
            return cause
        name = min(skips, key=lambda patch: patch.rank).label.value
        return cause._replace(
            advice=f"{cause.advice}. Upstream skips this case with {name}, whose description says why"
        )

    def _give_up(self, cause: Cause) -> list[Proposal]:
        """Offer the skip of one case. A suite goes only if it crashes or hangs as a whole."""
        failure = cause.failure
        if failure.suite is None or not may_skip(cause):
            return []
        arch = self._archs.get(failure.suite, "")
        fix: Fix = Exclusion(self._context.software.exclusion_name(failure.suite, self._context.target.version), arch)
        if failure.case:
            fix = SkipTest(CaseId(failure.suite, failure.cls, failure.case), arch)
        elif not failure.is_crash or self._is_disk_full:
            return []
        links = (self._run.gist,) if self._run.gist else ()
        return [Proposal(fix, describe_failure(failure, arch), links, rank=Rank(Basis.LAST_RESORT))]

    @cached_property
    def _is_disk_full(self) -> bool:
        """Whether any test found a disk full, of which any process may crash."""
        errors = (text for failure in self._run.failures for text in (failure.error or "", *failure.details))
        return any(words in text for text in errors for words in _DISK_FULL)

    def _find_fix_in_vain(
        self, failure: Failure, proposals: Sequence[Proposal], advice: Match | None, built: Revision
    ) -> str | None:
        """Say which fix for this failure the easyconfig has already, if it has the best."""
        suite = built.software.exclusion_name(failure.suite or "", built.easyconfig.version)
        for arch, names in built.easyconfig.exclusions.items():
            name = next(filter(suite.startswith, " ".join(names).split()), None)
            if name and (not arch or self._run.host.arch in (None, arch)):
                return f"The easyconfig has the exclusion {name}{f' on {arch}' if arch else ''}. {_IN_VAIN}"
        # A patch that merely touches the test, or has met the same error, was not made for this failure.
        meant = [
            fix for fix in proposals if fix.rank.basis not in (Basis.PATCH_TOUCHING_TEST, Basis.PATCH_QUOTING_ERROR)
        ]
        if not meant or (advice and self._outranks(advice, meant)):
            return None
        basis, order, _ = meant[0].rank
        best = group_by_source(fix for fix in meant if (fix.rank.basis, fix.rank.order[:1]) == (basis, order[:1]))
        present = [fix for choices in best if (fix := _find_present(choices, built))]
        # Of two fixes that fit as well, the one that is not there yet is worth a try.
        if not present or (len(present) < len(best) and basis is not Basis.PATCH_OF_OTHER_VERSION):
            return None
        return _describe_present(present[0])


def _find_present(choices: Sequence[Alternative], built: Revision) -> Proposal | None:
    return next((choice[0] for choice in choices if is_in(choice, built)), None)


def _describe_present(proposal: Proposal) -> str:
    if isinstance(proposal.fix, DropDependency):
        origin = "It comes with another dependency, from PYTHONPATH or from ~/.local, or the log is older"
        return f"The easyconfig does not list {proposal.fix.name}. {origin}"
    if isinstance(proposal.fix, DropParameter):
        return f"The easyconfig does not set {proposal.fix.name}. A hook sets it, or the log is older"
    return f"The easyconfig has {proposal.change}. {_IN_VAIN}"


def _excludes(choices: Sequence[Alternative]) -> bool:
    return bool(choices) and choices[0][0].fix.reach is Reach.SUITE


def _lets_skip(entry: Entry, failure: Failure) -> bool:
    """Tell whether an entry that has only advice leaves room for a skip."""
    return not entry.tolerated and (entry.skippable or (entry.kind in SKIPPABLE and bool(failure.case)))


def _is_settled(best: Proposal) -> bool:
    if best.proved is not None:
        return best.proved
    return best.is_sure and best.applies is not False and (not best.is_foreign or bool(best.applies))


def _with_quoting_patch(cause: Cause, proposals: Sequence[Proposal]) -> Cause:
    """Make a patch that quotes the error the explanation, where no entry knows it."""
    patch = next((patch for patch in proposals if patch.rank.basis is Basis.PATCH_QUOTING_ERROR), None)
    if cause.kind is not CauseKind.UNKNOWN or patch is None:
        return cause
    summary = f"Upstream has met this error: {patch.label.value} quotes it"
    advice = "Add that patch, or make the same change here if it is for another version or test"
    return cause._replace(summary=summary, advice=advice, evidence=patch.change.evidence)
