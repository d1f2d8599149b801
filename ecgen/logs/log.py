"""The state of reading one text: which builds it has told of, and which of them the next line is about."""

from __future__ import annotations

from collections.abc import Callable

from ecgen.logs.model import Run
from ecgen.logs.results import Results
from ecgen.target import Host, Target

MAX_BUILDS = 2_000


class Build:
    """What a text has told of one build so far."""

    def __init__(self) -> None:
        self.easyconfig: str | None = None
        self.target = Target()
        self.host = Host()
        self.outcome: str | None = None
        self.results = Results()
        self.facts: dict[str, str] = {}
        self.report: list[Build] = []  # the builds of the same test report, if it is in one
        self.author: str | None = None
        self.is_settled = False  # a report has given the outcome, and no log line changes it
        self.has_ended = False
        self.marks: dict[str, str] = {}  # texts that one build prints in only one way

    def run(self, origin: str, subject: Target) -> Run:
        failures = self.results.failures()
        outcome = self.outcome
        if outcome is None and failures and "raw" in self.facts and not {"easybuild", "count"} & set(self.facts):
            outcome = "failed"  # with no easyblock to tolerate it
        named = Target.from_file_name(self.easyconfig or "", "PyTorch")
        target = Target(*(mine or other for mine, other in zip(self.target, named if named.version else subject)))  # type: ignore[arg-type]
        results = self.results
        return Run(
            origin,
            self.easyconfig,
            target,
            self.host,
            outcome,
            failures,
            list(results.uncounted),
            list(results.errors),
            self.facts,
        )


class Log:
    """What the readers of one text share."""

    def __init__(self) -> None:
        self.builds = [Build()]
        self.build = self.builds[0]
        self.subject = Target()  # what the title of a thread says
        self.mentioned: set[str] = set()  # names of easyconfigs, wherever they stand
        self.other_software: str | None = None  # being built now
        self._others = Results()  # its tests, which are not PyTorch's
        self.previous = ""  # the last line that was not blank
        self.in_summary = False  # below a heading of the easyblock's
        self.in_own_list = False  # below one of somebody's own
        # Gets the following lines first, for as long as it returns True.
        self.continuation: Callable[[str], bool] | None = None
        self.lines_wanted = 0  # how many of the following lines must not be skipped
        self.is_first_line = self.is_last_line = False  # either may be only a part of what was printed

    @property
    def results(self) -> Results:
        return self._others if self.other_software else self.build.results

    def note(self, key: str, value: str = "") -> None:
        """A fact for `diagnosis.causes`. The first of each key counts."""
        self.build.facts.setdefault(key, value[:300])

    def new_build(self) -> Build:
        build = self.build
        is_blank = not (build.easyconfig or build.outcome or build.report or build.marks or build.results.failures())
        if not is_blank and len(self.builds) < MAX_BUILDS:
            self.build = Build()
            self.builds.append(self.build)
        return self.build

    def mark(self, kind: str, text: str) -> None:
        """Meeting such a text in a second form means that another build has begun."""
        if self.build.marks.get(kind, text) != text:
            self.new_build()
        self.build.marks[kind] = text

    def work_begins(self) -> None:
        self.other_software = None
        if self.build.has_ended:
            self.new_build()
        if not self.build.is_settled:
            self.build.outcome = None  # EasyBuild also logs errors that it goes on to catch

    def is_about(self, easyconfig: str) -> None:
        """Turn to the build of that easyconfig."""
        if self.build.easyconfig not in (None, easyconfig):
            earlier = [build for build in self.build.report or self.builds if build.easyconfig == easyconfig]
            if earlier:
                self.build = earlier[-1]
            else:
                report, host = self.build.report, self.build.host
                self.new_build()
                if report:
                    self.build.report, self.build.host = report, host
                    report.append(self.build)
        self.build.easyconfig = easyconfig

    def conclude(self, outcome: str, is_final: bool = False) -> None:
        if not self.build.is_settled:
            self.build.outcome = outcome
        self.build.has_ended |= is_final and not self.build.report

    def comment_by(self, author: str) -> None:
        """Output in a comment of its own is most likely about the last failed build, of this author if there is one."""
        failed = [build for build in self.builds if build.report and build.outcome == "failed"]
        own = [build for build in self.builds if build.report and build.author == author]
        self.build = ([build for build in failed if build in own] or failed or own or [self.build])[-1]

    def runs(self, origin: str) -> list[Run]:
        if len(self.builds) == len(self.mentioned) == 1:
            self.build.easyconfig = self.build.easyconfig or min(self.mentioned)
        return [build.run(origin, self.subject) for build in self.builds]
