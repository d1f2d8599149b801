"""The state of reading one text: which builds it has told of, and which of them the next line is about."""

from __future__ import annotations

from collections.abc import Callable

from ecgen.logs.build import Build
from ecgen.logs.cases import Case
from ecgen.logs.model import PYTORCH
from ecgen.logs.names import software_of
from ecgen.logs.pages import Page
from ecgen.results import Outcome, Step
from ecgen.target import Target

MAX_BUILDS = 2_000


class Log:
    """What the readers of one text share."""

    def __init__(self) -> None:
        self.builds = [Build()]
        self.build = self.builds[0]
        self.results = self.build.results
        self.has_too_many_builds = False
        self.subject = Target()  # what the title of a thread says
        self.is_for_pytorch = False  # by the command line, or by the builds that were skipped
        self.mentioned: set[str] = set()  # PyTorch's easyconfigs, wherever they stand

        self.page = Page("", [0], height=0)
        self.start = self.end = 0  # of the line in the page
        self.previous = ""  # the last line that was not blank
        self.is_first_line = self.is_last_line = False  # either may be only a part of what was printed
        self.in_summary = False  # below a heading of the easyblock's
        self.in_own_list = False  # below one of somebody's own
        # Gets the following lines first, for as long as it returns True.
        self.continuation: Callable[[str], bool] | None = None
        self.lines_wanted = 0  # how many of the following lines must not be skipped

        self.is_muted = False  # in the output of a command that succeeded
        self.suite_output = 0  # where the output of the current suite starts in the page
        self.case_output = 0  # and that of the current case
        self._kept = 0  # how much of the page has gone into the output of some build

    # The page

    def turn_to_page(self, page: Page) -> None:
        self.page = page
        self.start = self.end = self.suite_output = self.case_output = self._kept = 0

    @property
    def number(self) -> int:
        return self.page.number(self.start)

    def keep_output(self) -> None:
        """Give the text above this line to the current build."""
        if self._kept < self.start and not self.is_muted:
            self.build.output.add(self.page, self._kept, self.start, self.results.has_suites)
        self._kept = self.start

    def mute(self, is_muted: bool) -> None:
        self.keep_output()
        self.is_muted = is_muted

    def case_failed(self, suite: str | None, cls: str | None, name: str, is_listed: bool = False) -> Case:
        case = self.results.case_failed(suite, cls, name, is_listed)
        case.line = case.line or self.page.number(self.start)
        return case

    def suite_failed(self, suite: str, signal: str | None = None, is_whole: bool = True) -> None:
        self.results.suite_failed(suite, signal, is_whole)
        if suite in self.results.suites and suite not in self.results.lines:
            self.results.lines[suite] = self.number

    # The builds

    def turn_to(self, build: Build) -> None:
        if build is not self.build:
            self.mute(False)
            self.build.output.settle()
            self.build, self.results = build, build.results

    def new_build(self) -> Build:
        if self.build.is_blank:
            return self.build
        if self.build.is_other_software and self.build.outcome is Outcome.SUCCESS and not self.build.report:
            self.builds.remove(self.build)  # a dependency, of which there may be any number
        elif len(self.builds) >= MAX_BUILDS:
            self.has_too_many_builds = True
        self.turn_to(Build())
        if not self.has_too_many_builds:
            self.builds.append(self.build)
        return self.build

    def mark(self, kind: str, text: str) -> None:
        """Meeting such a text in a second form means that another build has begun."""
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
        """For good. People paste the end of the console, and below it the part of the log that has the error."""
        return self.build.has_ended and self.build.outcome is Outcome.FAILED

    def is_about_pytorchs_tests(self) -> None:
        """For a line that only PyTorch's runner or easyblock prints."""
        if self.build.is_other_software:
            self.another_of_the_report()
        self.build.step = Step.TEST

    def is_about(self, easyconfig: str) -> None:
        """Turn to the build of that easyconfig."""
        build = self.build
        if build.easyconfig not in (None, easyconfig) or build.software not in (None, software_of(easyconfig)):
            earlier = [other for other in build.report or self.builds if other.easyconfig == easyconfig]
            if earlier:
                self.turn_to(earlier[-1])
            else:
                self.another_of_the_report()
        self.build.is_of(easyconfig)

    def another_of_the_report(self) -> None:
        before = self.build
        build = self.new_build()
        if before.report and not self.has_too_many_builds:
            build.report, build.host, build.author, build.gist = before.report, before.host, before.author, before.gist
            build.ignores_failures = before.ignores_failures
            build.report.append(build)

    def conclude(self, outcome: Outcome, is_final: bool = False) -> None:
        if not self.build.is_settled:
            self.build.outcome = outcome
        self.build.has_ended |= is_final and not self.build.report

    def comment_by(self, author: str) -> None:
        """Output in a comment of its own is most likely about the last failed build, of this author if there is one."""
        failed = [build for build in self.builds if build.report and build.outcome is Outcome.FAILED]
        own = [build for build in self.builds if build.report and build.author == author]
        own_failed = [build for build in failed if build.author == author]
        if candidates := own_failed or failed or own:
            self.turn_to(candidates[-1])

    def builds_that_matter(self) -> list[Build]:
        """Other software that was built well is left out, unless the text has nothing else."""
        if len(self.builds) == len(self.mentioned) == 1:
            (build,) = self.builds
            if not (build.easyconfig or build.is_other_software):
                build.is_of(min(self.mentioned))
        self._name_failed_dependencies()
        builds = [it for it in self.builds if not (it.is_other_software and it.outcome is Outcome.SUCCESS)]
        return builds or self.builds[-1:]

    def _name_failed_dependencies(self) -> None:
        """Other software that failed before PyTorch had its turn, on one console or in one report."""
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
        return self.is_for_pytorch or bool(self.subject.version) or any(it.software == PYTORCH for it in build.report)
