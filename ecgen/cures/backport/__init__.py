"""Looks in later releases for the least change that cures a failure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from ecgen.cures.backport.changes import Changes, Files, make_diff
from ecgen.cures.backport.edits import Edit, words_in
from ecgen.cures.backport.releases import Newer, Release, Tree
from ecgen.cures.backport.suspects import Suspect, find_test, is_skip, list_suspects, weakens
from ecgen.cures.search import Search
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.model import id_of
from ecgen.errors import EcgenError
from ecgen.fixes.patch import Backport
from ecgen.logs.model import Failure, Run
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import encode
from ecgen.results import Effect
from ecgen.software import KNOWN
from ecgen.suites import CaseId
from ecgen.text import listing

if TYPE_CHECKING:
    from ecgen.software import Tests

MOST_TRIALS = 20  # to find a cure
MOST_CUTS = 10  # trials to make it smaller
MOST_DESCRIBED = 20  # failures of one build
_REWRITE_LINES = 100
_MOST_NAMED = 3  # changed places of one failure
_MOST_PARTS = 4  # of one change
_FIRST_LEADS = 5  # after these, their parts are likelier than the changes further off


class Lead(NamedTuple):
    """Edits of one release to one suspect, the likeliest to matter first."""

    suspect: Suspect
    changes: Changes
    edits: Sequence[Edit]

    def backport(self, edits: Sequence[Edit]) -> Backport | None:
        complete = self.changes.complete(edits)
        return Backport(self.suspect.name, make_diff(complete)) if complete else None


def find(search: Search) -> Iterator[Proposal]:
    """Try each changed definition in turn. A skip on every machine is kept for last, since a cure may follow."""
    files = Files(search.source)
    releases = [Changes(files, release, search.source.source.version) for release in search.newer]
    if not releases:
        return
    for note in _describe_gone(search.test, search.tests, releases):
        search.note(note)
    trials, skips = _Trials(search), list[Proposal]()
    leads = _rewrites_last(_find_leads(search.test, search.first_trial.text, search.tests, releases))
    for lead in trials.plan(leads):
        if trials.count >= MOST_TRIALS:
            search.note(f"later changes to {lead.suspect.name} and beyond were left, after {trials.count} trials")
            break
        proposal = trials.find_least(lead)
        if proposal and proposal.effect is Effect.SKIPPED and not proposal.when:
            skips.append(proposal)
        elif proposal:
            yield proposal
            if proposal.effect is Effect.SKIPPED:  # the maintainers know that it cannot pass on such a machine
                return
    if unreadable := [path for changes in releases for path in changes.unreadable]:
        search.note(f"this Python cannot parse {listing(dict.fromkeys(unreadable))}, so no later change there is tried")
    yield from skips[:1]
    search.note(f"no cure was found in {listing(release.name for release in search.newer)}")


def _find_leads(test: CaseId, traceback: str, tests: Tests, releases: Sequence[Changes]) -> Iterator[Lead]:
    """Yield each set of edits once, from the nearest release that has it."""
    known: set[frozenset[object]] = {frozenset()}
    error = words_in(traceback.rpartition('File "')[2][:2000].encode(errors="replace"))
    for suspect in list_suspects(test, traceback, tests, releases[0].files):
        for changes in releases:
            edits = list(filter(suspect.holds, changes.edits_in(suspect.path)))
            meanings: frozenset[object] = frozenset(edit.meaning for edit in edits)
            if meanings not in known:
                known.add(meanings)
                yield Lead(suspect, changes, sorted(edits, key=partial(_remoteness, suspect, error)))


def _rewrites_last(leads: Iterator[Lead]) -> Iterator[Lead]:
    """Put off code that was written anew. It seldom runs in an older release, and no reviewer would merge it."""
    rewrites = []
    for lead in leads:
        if sum(edit.text.count(b"\n") for edit in lead.edits) > _REWRITE_LINES:
            rewrites.append(lead)
        else:
            yield lead
    yield from rewrites


def _remoteness(suspect: Suspect, error: set[str], edit: Edit) -> tuple[object, ...]:
    """Rank an edit by whether it is on the failing line, has words of the error, and runs shortly before it."""
    file = edit.file
    start, end = file.offset(suspect.line), file.offset(suspect.line + 1)
    changed = words_in(edit.text) ^ words_in(file.content[edit.start : edit.end])
    shared = sum(len(word) > 3 for word in changed & error)
    return not (edit.start < end and edit.end > start), -shared, edit.start >= end, abs(edit.start - start)


def _sound_edits(lead: Lead) -> list[Edit]:
    return [edit for edit in lead.edits if not weakens(edit, lead.suspect.line)]


def _split_off_skips(edits: Sequence[Edit]) -> tuple[list[Edit], list[Edit]]:
    """A skip would keep a trial from showing that the other edits cure."""
    return [edit for edit in edits if not is_skip(edit)], list(filter(is_skip, edits))


def _list_parts(lead: Lead) -> list[Lead]:
    """Return what a change only adds, and then its likeliest edits alone."""
    parts = [[edit for edit in lead.edits if not edit.removed], *([edit] for edit in lead.edits)]
    sound = (part for part in parts if 0 < len(part) < len(lead.edits) and lead.backport(part))
    return [lead._replace(edits=part) for part in islice(sound, _MOST_PARTS)]


class _Trials:
    """The trials of one search, of which none is made twice."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._effects: dict[str, Effect | None] = {}

    @property
    def count(self) -> int:
        return len(self._effects)

    def _try(self, lead: Lead, edits: Sequence[Edit]) -> Effect | None:
        backport = lead.backport(edits)
        if backport and backport.diff not in self._effects:
            self._effects[backport.diff], trial = self._search.try_once(backport)
            if self._effects[backport.diff] is None:
                self._search.note(f"a later change to {lead.suspect.name} had no result: {trial.message}")
        return self._effects[backport.diff] if backport else None

    def plan(self, leads: Iterator[Lead]) -> Iterator[Lead]:
        """Yield what to try next. A change may need more of its release than came along, while a part of it cures."""
        idle: list[Lead] = []  # they did nothing, so their parts can wait
        for number, whole in enumerate(self._sound_leads(leads), 1):
            yield whole
            effect = self._try(whole, whole.edits)
            if effect is Effect.FAILS:
                idle.append(whole)
            elif effect not in (Effect.PASSES, Effect.SKIPPED):
                yield from _list_parts(whole)
            if number == _FIRST_LEADS:
                yield from (part for lead in idle for part in _list_parts(lead)[:2])
        yield from (part for lead in idle for part in _list_parts(lead))

    def _sound_leads(self, leads: Iterator[Lead]) -> Iterator[Lead]:
        for lead in leads:
            sound = _sound_edits(lead)
            if len(sound) < len(lead.edits) and lead.suspect.line:
                self._search.note(f"{_describe_weakening(lead)}, so that part was not tried")
            yield from (lead._replace(edits=edits) for edits in _split_off_skips(sound) if edits)

    def find_least(self, lead: Lead) -> Proposal | None:
        """Return the fewest of the edits with which the test no longer fails, if it does not with all."""
        effect = self._try(lead, lead.edits)
        if effect is not Effect.PASSES and effect is not Effect.SKIPPED:
            return None
        return _propose(lead._replace(edits=self._cut_down(lead, lead.edits, effect)), effect, self._search)

    def _cut_down(self, lead: Lead, edits: Sequence[Edit], effect: Effect) -> Sequence[Edit]:
        """Drop edits for as long as the effect stays: first all but the likeliest, then in ever smaller runs."""
        last_trial = self.count + MOST_CUTS
        for guess in (edits[:1], [edit for edit in edits if not edit.removed]):
            if 0 < len(guess) < len(edits) and self._try(lead, guess) is effect:
                edits = guess
        size = len(edits) // 2
        while size:
            for end in range(len(edits), 0, -size):
                rest = [*edits[: max(0, end - size)], *edits[end:]]
                if rest and self.count < last_trial and self._try(lead, rest) is effect:
                    edits = rest
            size //= 2
        return edits


def _propose(lead: Lead, effect: Effect, search: Search) -> Proposal:
    backport = lead.backport(lead.edits)
    assert backport is not None  # it was tried
    commits = lead.changes.find_commits(lead.edits)
    when = search.tests.conditions_of(encode(backport.diff)) or ()
    verb = "skips the test" if effect is Effect.SKIPPED else f"changes {_name_places(lead.edits)}"
    reason = f"{lead.changes.release.name} {verb}{_describe_when(when)}"
    credit = tuple(line for commit in commits for line in commit.credit)
    return Proposal(replace(backport, credit=credit), reason, credit, effect=effect, when=when)


def _name_places(edits: Sequence[Edit]) -> str:
    return listing(dict.fromkeys(" in ".join([*edit.scope[-1:], edit.path]) for edit in edits))


def _describe_when(when: Sequence[str]) -> str:
    return f" where {' and '.join(when)}" if when else ""


def _describe_weakening(lead: Lead) -> str:
    return f"{lead.changes.release.name} drops inputs or assertions of {lead.suspect.name}, which is no cure"


def _describe_gone(test: CaseId, tests: Tests, releases: Sequence[Changes]) -> Iterator[str]:
    own = find_test(test, tests, releases[0].files)
    path, function = (own.file.path, own.scope[-1]) if own else (test.path, None)
    lacking = (changes.release for changes in releases if changes.lacks(path, function))
    if (own or releases[0].files.source.is_file(path)) and (release := next(lacking, None)):
        yield f"the {'test' if own else 'suite'} is gone in {release.name}, from {path}"


def with_later_changes(run: Run, source: PatchedSource | None, newer: Newer) -> Run:
    """Note for each failure what later releases have changed in its test and its traceback. Nothing is run."""
    version = source.source.version if source else run.target.version
    releases = newer.after(version)
    failures = [failure for failure in run.failures if failure.suite]
    if not failures:
        return run._replace(notes=[*run.notes, "--newer is not used: no failed test is named"])
    source = source or _find_own_tree(releases, version)
    if source:
        tests, files = KNOWN.tests(source), Files(source)
        changes = [Changes(files, release, version) for release in releases]
        notes = [_describe_changes(failure, tests, changes) for failure in failures[:MOST_DESCRIBED]]
    else:
        notes = list(_describe_absences(failures[:MOST_DESCRIBED], releases))
        notes.append("To tell what later releases have changed, pass --source with this version's folder or tarball")
    if len(failures) > MOST_DESCRIBED:
        notes.append(f"Only the first {MOST_DESCRIBED} of {len(failures)} failures were looked up in later releases")
    return run._replace(notes=[*run.notes, *notes])


def _find_own_tree(releases: Sequence[Release], version: str | None) -> PatchedSource | None:
    trees = (release.source.clone.tree_of(version) for release in releases if isinstance(release.source, Tree))
    return next(map(PatchedSource, filter(None, trees)), None)


def _describe_absences(failures: Sequence[Failure], releases: Sequence[Release]) -> Iterator[str]:
    later = {release.name: KNOWN.tests(PatchedSource(release.source)) for release in releases}
    for failure in (failure for failure in failures if failure.case):
        for name, tests in later.items():
            try:
                tests.confirm(id_of(failure))
            except EcgenError as error:
                yield f"{failure}: the test is gone in {name}: {error.message.partition(': ')[2]}"
                break


def _describe_changes(failure: Failure, tests: Tests, releases: Sequence[Changes]) -> str:
    test = id_of(failure)
    traceback = "\n".join(line.text for line in failure.excerpt.lines) if failure.excerpt else ""
    leads: dict[str, Lead] = {}  # the nearest release's for each suspect
    for lead in _find_leads(test, traceback, tests, releases):
        leads.setdefault(lead.suspect.name, lead)
        if len(leads) == _MOST_NAMED:
            break
    news = [*_describe_gone(test, tests, releases), *(_describe_lead(lead, tests) for lead in leads.values())]
    names = listing(changes.release.name for changes in releases)
    return f"{failure}: {'; '.join(news) or f'neither the test nor where it failed has changed in {names}'}"


def _describe_lead(lead: Lead, tests: Tests) -> str:
    edits = _sound_edits(lead)
    if not edits:
        return _describe_weakening(lead)
    skips = lead.backport(_split_off_skips(edits)[1])
    when = tests.conditions_of(encode(skips.diff)) if skips else None
    text = f"{lead.changes.release.name} changes {_name_places(edits)}"
    if when is not None:
        text += f", with a skip{_describe_when(when) or ' on every machine'}"
    commits = lead.changes.find_commits(edits[:1])
    return text + "".join(f" ({'. '.join(commit.credit)})" for commit in commits)
