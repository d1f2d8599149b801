"""The state of reading one text: the place in it, the builds that it has told of, and what is known of each."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.files import MB
from ecgen.logs.build import Build
from ecgen.logs.model import PYTORCH
from ecgen.logs.names import software_of
from ecgen.logs.text import Output, Page, Piece
from ecgen.logs.verdicts import Case
from ecgen.results import Outcome, Step
from ecgen.target import Target

MAX_BUILDS = 10_000
MAX_RECORD = 8 * MB  # of one traceback or message
MARGIN = 1 << 14  # characters that are in the page above and below any line that is read
_NEXT_VERDICT = re.compile(r"\n(?:== |Running |FINISHED |(?=[a-z])[^ ]{1,300} (?:\d+/\d+ )?failed!)")  # on a suite


class Log:
    """What the readers of one text share."""

    def __init__(self, path: Path, blocks: Iterator[list[Piece]]) -> None:
        self.path = path
        self.builds = [Build()]
        self.build = self.builds[0]
        self.results = self.build.results
        self.title = Target()  # what the title of a thread says
        self.is_for_pytorch = False  # by the command line, or by the builds that were skipped
        self.mentioned: set[str] = set()  # PyTorch's easyconfigs, wherever they stand
        self.is_own_log = False  # EasyBuild has opened its log, and not closed it, and it is no paste
        self.in_fence = False  # of Markdown
        self.in_record = False  # the line is one of that log, and not of the console
        self.in_summary = False  # below a heading of the easyblock's
        self.in_own_list = False  # below one of somebody's own

        self._blocks = blocks
        self._next_block = next(blocks, None)
        self.page = Page([Piece(0, "\n")])  # so every line follows a line break
        self._searched: dict[re.Pattern[str], tuple[int, int]] = {}  # where each has no match, so none is sought twice
        # Places in the page.
        self.start = self.end = 1  # of the line
        self.suite_output = 1  # where the output of the current suite starts
        self.case_output = 1  # and that of the current case
        self.message_end = 0  # every line up to here is read
        self.cut = 0  # where EasyBuild has cut a message, if that is in the line
        self.kept = 1  # the text above has gone into some output, or is not to

        self.sink: Output | None = None  # for the text from there on, if not the loose output of the build
        self.is_muted = False  # that text is not why anything failed
        self.skipped_until: re.Pattern[str] | None = None  # matches at the line break before the next line to read
        # Gets the following lines first, for as long as it returns True.
        self.continuation: Callable[[str], bool] | None = None

    # The page

    @property
    def has_more(self) -> bool:
        return self._next_block is not None

    def read_on(self) -> None:
        """Add the next block to the page."""
        self.page.extend(self._next_block or ())
        self._next_block = next(self._blocks, None)

    def turn_page(self, spans: Iterable[tuple[int, int]], start: int) -> None:
        """Let go of the text above `start`, but for some spans of the current suite's output, and read on."""
        self.start = self.end
        self.keep_output()
        above = [Piece(0, "\n"), *(piece for span in spans for piece in self.page.pieces(*span))]
        shift = start - sum(len(piece.text) for piece in above)
        self.page = Page([*above, *self.page.pieces(start, len(self.page.text))])
        for name in ("start", "end", "suite_output", "case_output", "message_end", "cut", "kept"):
            place = getattr(self, name)
            setattr(self, name, place - shift if place >= start else 1)
        self._searched.clear()
        self.read_on()

    def search(self, regex: re.Pattern[str], start: int) -> re.Match[str] | None:
        """Find the next match, reading on as far as one record can go."""
        first, last = self._searched.get(regex, (0, 0))
        place = last if first <= start < last else start
        while True:
            match = regex.search(self.page.text, place, start + MAX_RECORD)
            size = len(self.page.text)
            place = match.start() if match else max(place, min(size, start + MAX_RECORD) - MARGIN)
            self._searched[regex] = start, place
            if not self.has_more or size > start + MAX_RECORD or (match and match.end() < size - MARGIN):
                return match
            self.read_on()

    def text_until(self, regex: re.Pattern[str]) -> str:
        """Give the text from the next line up to the next match."""
        following = self.search(regex, self.end - 1)
        return self.page.text[self.end : following.start() if following else None]

    @property
    def number(self) -> int:
        return self.page.number(self.start)

    @property
    def is_first_line(self) -> bool:
        """The first line, like the last, may be only a part of what was printed."""
        return self.start == 1

    @property
    def is_last_line(self) -> bool:
        return not (self.has_more or self.page.text[self.end : self.end + MARGIN].strip())

    @property
    def previous(self) -> str:
        """The end of the last line above that is not blank."""
        return self.page.text[max(0, self.start - 200) : self.start].rstrip().rpartition("\n")[2].lstrip()

    def keep_output(self) -> None:
        """Give the text above this line to the output that it belongs in."""
        if self.kept < self.start and not self.is_muted:
            output = self.sink or self.build.loose_output
            output.add(self.page.pieces(self.kept, self.start))
        self.kept = max(self.kept, self.start)

    def leave_out(self, end: int) -> None:
        """Keep the text from this line up to `end` out of any output."""
        self.keep_output()
        self.kept = max(self.kept, end)

    def case_failed(self, suite: str | None, cls: str | None, name: str, is_listed: bool = False) -> Case:
        case = self.results.case_failed(suite, cls, name, is_listed)
        case.line = case.line or self.number
        if self.results.is_full and not is_listed:
            self.skipped_until = _NEXT_VERDICT
        return case

    # The builds

    def turn_to(self, build: Build) -> None:
        if build is not self.build:
            self.keep_output()
            self.sink, self.is_muted = None, False
            self.build, self.results = build, build.results

    def new_build(self) -> Build:
        if self.build.is_blank:
            return self.build
        if self.build.is_other_software and self.build.outcome is Outcome.SUCCESS and not self.build.report:
            self.builds.remove(self.build)  # a dependency, of which there may be any number
        elif len(self.builds) >= MAX_BUILDS:
            raise EcgenError(f"tells of more than the limit of {MAX_BUILDS:,} builds", self.path)
        self.turn_to(Build())
        self.builds.append(self.build)
        return self.build

    def mark(self, kind: str, text: str) -> None:
        """Begin another build if this one has printed such a text in another form."""
        if self.build.marks.get(kind, text) != text:
            self.new_build()
        self.build.marks[kind] = text

    def work_begins(self) -> None:
        if self.build.has_ended:
            self.new_build()
        if not self.build.is_settled:
            self.build.outcome = None  # EasyBuild also logs errors that it goes on to catch

    @property
    def has_failed(self) -> bool:
        """The build has failed for good. People paste its console, and below it the log's part with the error."""
        return self.build.has_ended and self.build.outcome is Outcome.FAILED

    def turn_to_pytorchs_tests(self) -> None:
        """Take note of a line that only PyTorch's runner or easyblock prints."""
        if self.build.is_other_software:
            self.new_build_in_report()
        self.build.step = Step.TEST

    def turn_to_easyconfig(self, easyconfig: str, software: str | None = None) -> None:
        """Turn to the build of that easyconfig."""
        build, software = self.build, software or software_of(easyconfig)
        if easyconfig in build.names:
            return
        if build.easyconfig not in (None, easyconfig) or build.software not in (None, software):
            earlier = [other for other in build.report or self.builds if easyconfig in other.names]
            if earlier:
                self.turn_to(earlier[-1])
                return
            self.new_build_in_report()
        self.build.easyconfig, self.build.software = easyconfig, software

    def new_build_in_report(self) -> None:
        before = self.build
        build = self.new_build()
        if before.report:
            build.report, build.host, build.author, build.gist = before.report, before.host, before.author, before.gist
            build.ignores_failures = before.ignores_failures
            build.report.append(build)

    def conclude(self, outcome: Outcome, is_final: bool = False) -> None:
        if not self.build.is_settled:
            self.build.outcome = outcome
        self.build.has_ended |= is_final and not self.build.report

    def builds_that_matter(self) -> list[Build]:
        """Give the builds, less those of other software that went well, unless the text has nothing else."""
        if len(self.builds) == len(self.mentioned) == 1:
            (build,) = self.builds
            if not (build.easyconfig or build.is_other_software):
                build.set_easyconfig(min(self.mentioned))
        self._name_failed_dependencies()
        builds = [build for build in self.builds if not (build.is_other_software and build.outcome is Outcome.SUCCESS)]
        return builds or self.builds[-1:]

    def _name_failed_dependencies(self) -> None:
        """Name other software that failed before PyTorch had its turn, on one console or in one report."""
        had_its_turn: set[int] = set()
        failed: dict[int, str | None] = {}
        for build in self.builds:
            group = id(build.report) if build.report else 0
            has_failed = build.outcome is Outcome.FAILED
            if not build.is_other_software:
                had_its_turn.add(group)
                if has_failed and not (build.step or build.results.has_failures):
                    build.failed_dependency = failed.get(group)
            elif has_failed and group not in had_its_turn and self._aims_at_pytorch(build):
                build.failed_dependency = failed.setdefault(group, build.easyconfig or build.software)

    def _aims_at_pytorch(self, build: Build) -> bool:
        in_report = any(other.software == PYTORCH for other in build.report)
        return self.is_for_pytorch or bool(self.title.version) or in_report


Handler = Callable[[Log, "re.Match[str]"], None]


class Pattern:
    """A kind of line, and what to do with it."""

    def __init__(self, needle: str, regex: str, handler: Handler) -> None:
        self.needle = needle  # a quick test that spares most lines the regular expression
        self.handler = handler
        self.initial = match[1] if (match := re.match(r"\^([A-Za-z=])(?![?*])", regex)) else None  # of all its lines
        self._regex = regex

    @cached_property
    def regex(self) -> re.Pattern[str]:
        """Compiling them all at once would take longer than reading most reports."""
        return re.compile(self._regex, re.ASCII)


class AwaitedWord(NamedTuple):
    """A cue that holds only at times, since it may stand on most lines."""

    regex: str
    when: Callable[[Log], object]
    is_a_hint: bool = False  # its first lines tell all that it can


class Reader:
    """The patterns of one format, and the cues that pick their lines out of a text.

    Nearly all of a log is tests that pass and files that compile, so only lines with a cue are read. A cue is a regex
    that begins with a plain character. `starts` match after a line's indentation, and `words` anywhere. Each first
    character of a word costs a search through the whole text, which is fastest for a rare one.
    """

    def __init__(self, starts: Sequence[str] = (), words: Sequence[str] = (), awaited: Sequence[AwaitedWord] = ()):
        self.starts, self.words, self.awaited = starts, words, awaited
        self.patterns: list[Pattern] = []

    def on(self, needle: str, regex: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.patterns.append(Pattern(needle, regex, handler))
            return handler

        return register
