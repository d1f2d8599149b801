"""The closing summary of the PyTorch easyblock, in every format that it has had."""

from __future__ import annotations

import re
from collections.abc import Callable

from ecgen.logs.formats.excerpts import read_remark
from ecgen.logs.model import Line
from ecgen.logs.names import CASE, FAILED, LIMIT_IN_EASYCONFIG, SHARD, SUITE, plain_suite
from ecgen.logs.state import Log, Reader
from ecgen.results import Outcome

READER = Reader(
    starts=(
        *(r"\* ", r"\+ ", "Missing", r"Found \d", "Failed", "Failing", "Could not", "Counted", "Did not", "Do not set"),
        *("Tests did", "Test command", r"These \d", "For this Py", "max_failed"),
    ),
    words=(FAILED, r"\((?:\d+ (?:total|pass|error)|Terminated|Undetected|SIG)"),
)
_COUNTED = re.compile(
    rf"(?P<suite>{SUITE})(?P<shard>{SHARD}) ?\("
    r"(?:\d+ ?(?:total|fail|pass|unit|error|skip|xfail|xpass|desel|rerun|subtest|warn|\w*$)"
    r"|(?:Terminated with )?(?P<signal>SIG[A-Z0-9]{2,6})(?=\))|(?P<uncounted>Undetected|Terminated))[^)]{0,300}\)?",
    re.ASCII,
)
_FAILING = re.compile(r"[1-9]\d* (?:failed|errors?\b|unit)|(?<!d )(?:failures|errors)=|unexpected|\(\D|[^)]$")
_ITEM = re.compile(rf"(?P<bullet>[*+•-]? *)(?P<suite>{SUITE})(?P<shard>{SHARD})(?P<rest>.*)", re.ASCII)
_LISTED_SUITE = re.compile(rf"(?P<name>{SUITE}){SHARD}", re.ASCII)
_LISTED_CASE = re.compile(
    rf"(?:(?:\w{{1,200}}\.){{0,8}}(?:(?P<cls>[A-Z_]\w{{0,200}})|test_\w{{1,100}})\.(?=test))?(?P<name>{CASE})", re.ASCII
)
_MARKED_CUT = re.compile(r" ?[\[(<]?(?:\.\.\.|…|snip\b|truncated\b)|\[")
_SEPARATOR = re.compile(r",? *")
_BEFORE_AN_ERROR = re.compile(r"(?:an error(?: \(at .{1,300}\))?|unsuccessfully|chars\)|test step): ['\"]?$")


@READER.on("(out of", r"(\d{1,9}) test failures?, (\d{1,9}) test errors? \(out of \d+\)")
@READER.on("(out of", r"(\d{1,9}) tests? \(out of \d+\) failed()")
def count(log: Log, match: re.Match[str]) -> None:
    log.turn_to_pytorchs_tests()
    log.mark("count", match[0])
    log.build.failed_tests = int(match[1]) + int(match[2] or 0)
    # Where no failure is allowed, the count is the whole error.
    if _BEFORE_AN_ERROR.search(match.string[: match.start()][-400:]):
        verdict(log, match)
        log.build.allowed_failures = 0
    heading(log, match)


@READER.on("suites/files", r"Failed tests \(suites/files\):|for the following test suites/files:")
@READER.on("PyTorch:", r"summary output of PyTorch:")
def heading(log: Log, match: re.Match[str]) -> None:
    def read(line: str) -> bool:
        if item := _ITEM.match(line):
            _item(log, item, is_under_heading=True)
        return bool(item) or not line or bool(re.match(r"[\w ,=]{0,60}\)$", line))  # the rest of a wrapped count

    read(match.string[match.end() :].lstrip(": "))
    log.continuation, log.in_summary = read, True


@READER.on("(", r"\((?:\d|Terminated|Undetected|SIG)")
def counted_suites(log: Log, match: re.Match[str]) -> None:
    line = match.string
    entries = list(_COUNTED.finditer(line))
    for entry, following in zip(entries, [*entries[1:], None]):
        suite = plain_suite(entry["suite"])
        if line.endswith(("...", "…"), 0, entry.start()) or not (log.in_summary or _FAILING.search(entry[0])):
            continue
        if entry["shard"]:
            log.build.marks["sharded"] = ""
        is_whole, is_uncounted = entry.start() > 0 or not log.is_first_line, bool(entry["signal"] or entry["uncounted"])
        log.results.suite_failed(suite, log.number, entry["signal"], is_whole=is_whole, is_uncounted=is_uncounted)
        rest = line[entry.end() : following.start() if following else entry.end() + 2000]
        if rest.lstrip().startswith("+ ") and (item := _ITEM.match(rest.strip())):
            _item(log, item, is_under_heading=True)
        elif "failed!" not in rest:
            read_remark(log, suite, rest)


@READER.on("* ", rf"^(?=\* ){_ITEM.pattern}")
@READER.on("+ ", rf"^(?=\+ ){_ITEM.pattern}")
def bullet(log: Log, match: re.Match[str]) -> None:
    if re.search(r"(?i)(?:exclu|skip|disabl|pass)[^:]{0,60}:$", log.previous[-80:]):  # somebody's own list
        log.continuation, log.in_own_list = lambda line: line.startswith("* "), True
    if not (log.in_own_list or log.in_summary):
        _item(log, match, is_under_heading=False)


def _item(log: Log, item: re.Match[str], is_under_heading: bool) -> None:
    """Read a suite without counts. Only its surroundings tell it from a name in somebody's sentence."""
    rest = item["rest"]
    if _COUNTED.match(item.string, item.start("suite")) or rest.startswith((".py", "::")):
        return
    stands_alone = re.fullmatch(r"['\")`]*(?: *\((?:at|took) .*)?", rest)
    has_remark = re.match(r" *(?:[(#:<]|-[-> ]|=>)", rest)
    if not (stands_alone or (item["bullet"] and (is_under_heading or item["shard"] or has_remark))):
        return
    # Without the counts or the shard that its like have, the name is where the text was cut.
    is_last = (log.is_last_line and not rest) or re.match(r" *\(took ", rest)
    if is_last and not item["shard"] and (not item["bullet"] or "sharded" in log.build.marks):
        return
    promised = re.fullmatch(r"(\d+) tests? \(.*failed", log.build.marks.get("count", ""))
    if _MARKED_CUT.match(rest) or (is_last and promised and len(log.results.suites) + 1 < int(promised[1])):
        return
    suite = plain_suite(item["suite"])
    is_whole = bool(item["shard"] or rest) or not log.is_last_line
    log.results.suite_failed(suite, log.number, is_whole=is_whole, is_uncounted=item["bullet"].startswith("+"))
    if again := re.match(r" +([*+] .*)", rest):  # the line breaks were lost
        if following := _ITEM.match(again[1][:2000]):
            _item(log, following, is_under_heading=True)
    else:
        read_remark(log, suite, rest)


@READER.on("Missing", r"(?<![A-Za-z] )Missing(?: \(\d+\))?:|(?<=updating! )Missing(?: \(\d+\))?:")
@READER.on("suites", r"missed the following failed suites:")
@READER.on("detected:", r"\d unexpected failures detected:")
@READER.on("new suites", r"Found \d+ new suites in XML files:")
def suites(log: Log, match: re.Match[str]) -> None:
    """The easyblock lists the suites that it could not count, and those that it found besides."""
    is_uncounted = "miss" in match[0].lower()

    def take(name: re.Match[str], is_whole: bool) -> None:
        log.results.suite_failed(plain_suite(name["name"]), log.number, is_whole=is_whole, is_uncounted=is_uncounted)

    _read_list(log, match, _LISTED_SUITE, take)


@READER.on("individual tests", r"Found \d+ individual tests (that exited with an error|with failed assertions):")
@READER.on("in XML files", r"Found \d+ new (?:failed tests|tests with errors) in XML files:()")
def cases(log: Log, match: re.Match[str]) -> None:
    def take(name: re.Match[str], is_whole: bool) -> None:
        log.case_failed(None, name["cls"], name["name"], is_listed=True).is_whole = is_whole

    if match[1]:
        log.mark(match[1], match.string[match.start() : match.end() + 30])
    _read_list(log, match, _LISTED_CASE, take)


def _read_list(
    log: Log, match: re.Match[str], names: re.Pattern[str], take: Callable[[re.Match[str], bool], None]
) -> None:
    """Read names with commas between them, on as many lines as it takes."""
    promised = re.search(r"\d{1,9}", match[0])
    left = int(promised[0]) if promised else 0

    def read(line: str, place: int = 0) -> bool:
        nonlocal left
        while (gap := _SEPARATOR.match(line, place)) and (name := names.match(line, gap.end())):
            place, left = name.end(), left - 1
            ends_the_text = log.is_last_line and (place == len(line) or line.startswith(" (took ", place))
            # With fewer names than were promised, the text was cut, and most likely within this one.
            if not _MARKED_CUT.match(line, place) and not (ends_the_text and left > 0):
                take(name, not ends_the_text)
            if not line.startswith(",", place):
                return False
        return line.endswith((",", ":"))

    log.continuation = read if read(match.string, match.end()) else None


@READER.on("Detected", r"Detected (\d{1,9}) failed tests \(out of")
def detected(log: Log, match: re.Match[str]) -> None:
    log.build.failed_tests = int(match[1])


@READER.on("maximum allowed", r"Too many failed tests \((\d{1,9})\), maximum allowed is (\d{1,9})")
def too_many(log: Log, match: re.Match[str]) -> None:
    verdict(log, match)
    log.build.failed_tests, log.build.allowed_failures = int(match[1]), int(match[2])


@READER.on("Failing because", r"Failing because (?:these \d|not all failed tests|there were \d)")
@READER.on("Test ", r"Test ended with failures!|Test command had non-zero exit code")
@READER.on("test re", r"Parsing the test result files missed|Failed to parse test results at")
@READER.on("find any test", r"Did not find any test result at|Failed to find any test report files at")
@READER.on("'runtest'", r"Tests did not run\. Make sure 'runtest'|Do not set 'runtest' to False")
def verdict(log: Log, match: re.Match[str]) -> None:
    """The easyblock fails the test step."""
    log.turn_to_pytorchs_tests()
    sentence = re.split(r" \((?:at \S+:\d+ in |took )", match.string[match.start() :][:2000])[0]
    log.build.easyblock_verdict = log.build.easyblock_verdict or Line(log.number, sentence)
    if "Test failure ignored" not in match.string:
        log.conclude(Outcome.FAILED)


@READER.on("terminated", r"These \d+ test suites were terminated")
@READER.on("determined", r"Not all failed tests could be determined")
def uncounted_are_allowed(log: Log, match: re.Match[str]) -> None:
    log.build.uncounted_are_allowed = True


@READER.on("allows up to", r"allows up to (\d{1,9}) tests to fail")
def limit(log: Log, match: re.Match[str]) -> None:
    log.build.allowed_failures = int(match[1])


@READER.on("max_failed_tests", LIMIT_IN_EASYCONFIG)
def limit_in_an_easyconfig(log: Log, match: re.Match[str]) -> None:
    if log.build.allowed_failures is None:
        limit(log, match)
