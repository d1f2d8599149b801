"""Tells EasyBuild's own lines from the text between them: a command's output, an error message, or chatter."""

from __future__ import annotations

import re

from ecgen.logs.formats import easybuild
from ecgen.logs.formats.excerpts import suite_output_ends
from ecgen.logs.names import BATCH_SYSTEM, BATCH_SYSTEMS, STAMP
from ecgen.logs.paste import FENCE
from ecgen.logs.state import MARGIN, Log, Reader
from ecgen.logs.text import Output, Piece
from ecgen.results import Outcome, Step

READER = Reader(starts=("== ", ">> ", FENCE, "WARNING", "INFO ", "EasyBuild ", *BATCH_SYSTEMS))
_LEVEL = "DEBUG|INFO|WARNING|ERROR|CRITICAL"
_RECORD = rf"== {STAMP}\S* \S+ "
# == 2025-03-01 10:00:00,000 run.py:532 INFO Running ...   in the log, where a paste may have lost the start
# == building...                                           on the console
#   >> running shell command:                              with --trace
_OWN_LINE = re.compile(
    rf"[ \t]*(?:(?:# )?(?:== )?(?:(?P<stamp>{STAMP})\S* \S+|[\d:, -]*\w+\.py:\d+) (?P<level>{_LEVEL})\b ?|== |>> "
    r"|(?:ERROR:? |WARNING |INFO )?(?=EasyBuild (?:crashed with|encountered) an|FAILED: Installation|build failed \("
    rf"|(?:Build|Installation) of \S+\.eb failed|Shell command failed!)|ERROR: (?={easybuild.KNOWN_ERRORS}))"
)
_NEXT_RECORD = rf"[ \t]*(?:{_RECORD}|== (?:FAILED|COMPLETED): Installation|{BATCH_SYSTEM})"
_REST_OF_A_RECORD = re.compile(rf".*\n{_RECORD}")  # that a terminal has wrapped
_OF_A_BATCH_SYSTEM = re.compile(BATCH_SYSTEM)
_AFTER_THE_BODY = re.compile(rf"\n{_NEXT_RECORD}")
_AFTER_A_PASTED_BODY = re.compile(rf"\n(?:{_NEXT_RECORD}|{FENCE})")
_AFTER_THE_DEBUGGING = re.compile(rf"\n(?!{_RECORD}DEBUG){_NEXT_RECORD}")
_NEWS = (*easybuild.STATUS.starts, "cmd ", "Output of ", "Parsing easyc", "parse_log", "FAILED", "Detected")
_AFTER_THE_CHATTER = re.compile(
    rf"\n(?!{_RECORD}INFO (?!\s*(?:{'|'.join(_NEWS)}|(?:[Ss]hell |Interactive shell |sanity check )?[Cc]ommand )))"
)

# EasyBuild wraps its error in these, one around the other, as it passes it on.
_WRAPPER = re.compile(
    r"\s*(?:EasyBuild (?:crashed with|encountered) an \w+(?: \(at [^)]{1,300}\))?:"
    r"|(?P<repeat>FAILED: Installation ended unsuccessfully(?: \(build directory:[^)]{1,400}\))?:?"
    r"|(?:Build|Installation) of \S{1,400}(?:\n\S{1,400})? failed(?: \(err)?:\s*(?P<quote>['\"])?"
    r"|An error was raised during \w+ step:|Test failure ignored:|(?P<cut>build failed \(first 300 chars\):)))"
    r"[^\S\n]*".replace(" ", r"\s+")  # any blank may have become a line break
)
_TRAILER = r"\((?:at \S{1,300}:\d+ in [\w<>]{1,80}|took [\w <]{1,60})\) *$(?:\nCallstack: *(?:\n\s+\S+:\d+ in .*)*)?"
_MESSAGE_END = re.compile(
    rf"(?P<trailer>{_TRAILER})|\n(?=[ \t]*(?:(?P<record>{_RECORD})|== |{FENCE})|Callstack:)", re.MULTILINE
)
_ENDS_WITH_A_TRAILER = re.compile(rf"{_TRAILER}\s*\Z", re.M)
_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_CUT_AT = 292  # of 300 characters. Pasting changes blanks, so the count is not exact

# EasyBuild 4 quotes the command, which may have several lines, and EasyBuild 5 has told it before.
_EXITED = re.compile(
    r"cmd (?P<quote>[\"'])(?P<command>(?:.|\n(?!== ))*?)(?P=quote) exited with exit code (?P<code>-?\d+)"
    r"(?P<rest> and output: *\n?)"
)
_ENDED = re.compile(
    r"(?:[Ii]nteractive )?(?:[Ss]hell )?[Cc]ommand (?:'.*' )?(?:(?P<good>completed successfully)|FAILED \(exit code)"
    r"(?P<above>.{0,20}see output above)?.*(?:\nOutput \(stdout.*)?\n"
)
_OUTPUT_FOLLOWS = re.compile(r"Output of '.*' (?:interactive )?shell command")  # in EasyBuild 5.0
_HARMLESS = re.compile(
    r"Couldn't find file checksums\.json |parse_log_for_error|Found \d+ (?:potential )?errors? "
    r"|sanity check command .* ran successfully|Sanity check(?::| for )|failing sanity check"
)
_ECHO = re.compile(r"Parsing easyconfig file .* with rawcontent|(?:Raw contents|Contents of|Dumped) .*easyconfig")
_FAILED_CHECK = re.compile(
    r"(?:sanity check command (?P<command>(?:(?!sanity check c).)*?) (?:exited|failed) with (?:exit )?code"
    r" -?\d+ \(output:\s*"
    r'|command "(?P<of_extension>[^\n]*)" failed; output: *\n?)(?P<output>.*?)'
    r"(?=(?(command)\)?),? *(?:\Z"
    r"|\n(?:(?:failing )?sanity check |extensions sanity|no (?:file|\(non-empty\) directory) found)))",
    re.S,
)


def read_line(log: Log) -> str:
    """Send the text above and below a line where it belongs, if the line is EasyBuild's. Give it less its prefix."""
    text = log.page.text
    end = log.cut if log.start < log.cut < log.end else log.end
    if log.start < log.message_end:
        return text[log.start : end].strip()
    own = _OWN_LINE.match(text, log.start, end)
    if own is None or (log.sink and log.is_own_log and not _AFTER_THE_BODY.match(text, log.start - 1)):
        return _read_other_line(log, text[log.start : end].strip())
    _end_body(log)
    log.leave_out(log.end)
    log.in_record = bool(own["level"])
    log.build.has_easybuild_lines = True
    log.build.last_stamp = own["stamp"] or log.build.last_stamp
    body = text[own.end() : end].strip()
    if _ECHO.match(body):
        log.is_muted, log.skipped_until = True, _AFTER_THE_BODY if log.is_own_log else _AFTER_A_PASTED_BODY
        easybuild.read_echo(log, log.skipped_until)
        return ""
    if own["level"] == "DEBUG" or _HARMLESS.match(text, _unwrap(log, own.end())[0]):
        _pass_over(log, _AFTER_THE_DEBUGGING)
        return ""
    is_known = easybuild.read_status(log, text[own.end() : end].rstrip())  # the steps of an extension are indented
    has_body = _read_body(log, own.end(), is_error="ERROR" in own[0])
    if not (is_known or has_body):
        log.is_muted = log.is_own_log or bool(log.in_record and _REST_OF_A_RECORD.match(text, log.end))
        if own["level"] == "INFO":
            log.skipped_until = _AFTER_THE_CHATTER
    return text[own.end() : log.cut].strip() if log.start < log.cut < end else body


def _read_other_line(log: Log, line: str) -> str:
    build = log.build
    if line == FENCE and not log.is_own_log:
        log.in_fence = not log.in_fence
        _end_body(log, ends_suite=False)
        log.leave_out(log.end)
        return ""
    if _OF_A_BATCH_SYSTEM.match(line):
        log.keep_output()
        log.is_muted = False
    elif line.startswith("ERROR: ") and build.has_easybuild_lines and not (log.sink or log.in_record):
        is_before_any_step = not (build.step or build.has_steps or log.results.has_failures)
        if is_before_any_step:
            _read_body(log, log.page.text.index("ERROR: ", log.start) + len("ERROR: "), is_error=True)
    return line


def _end_body(log: Log, ends_suite: bool = True) -> None:
    if ends_suite:
        suite_output_ends(log, log.results.running)
    above = max(log.kept, log.start - 1000)
    if not log.is_muted and (trailer := _ENDS_WITH_A_TRAILER.search(log.page.text, above, log.start)):
        start, log.start = log.start, log.page.line_start(trailer.start())
        log.leave_out(start)
        (log.sink or log.build.loose_output).add(_whole_lines(log, log.start, trailer.start()))
        log.start = start
    log.keep_output()
    log.sink, log.is_muted = None, False


def _pass_over(log: Log, until: re.Pattern[str] = _AFTER_THE_BODY) -> None:
    """Leave out a record's body. In a paste it is still read, since somebody may have put failed tests below it."""
    log.is_muted = True
    log.skipped_until = until if log.is_own_log else None


def _unwrap(log: Log, start: int) -> tuple[int, set[str]]:
    """Give where the error itself starts, and the kinds of wrapper before it."""
    kinds: set[str] = set()
    while wrapper := _WRAPPER.match(log.page.text, start):
        kinds |= {"error", *(kind for kind, text in wrapper.groupdict().items() if text)}
        start = wrapper.end()
    return start, kinds


def _read_body(log: Log, start: int, is_error: bool) -> bool:
    """Read on from a line that begins an error or a command's output. Tell whether it does."""
    text, build = log.page.text, log.build
    is_ignored = text.startswith("Test failure ignored", start)
    start, wrappers = _unwrap(log, start)
    is_error = is_error or bool(wrappers)
    if is_error and not is_ignored:
        log.conclude(Outcome.FAILED, is_final="FAILED: Installation" in text[log.start : start])
    if text.startswith("Shell command failed!", start):  # the message follows later
        return True
    if "cut" not in wrappers and (exited := _EXITED.match(text, start, start + 4 * MARGIN)):
        _read_exit(log, exited, is_error, is_repeat="repeat" in wrappers)
    elif is_error:
        _read_message(log, start, wrappers)
    elif ended := _ENDED.match(text, start):
        log.end = log.kept = ended.end()
        _command_ends(log, is_good=bool(ended["good"]), has_printed=bool(ended["above"]))
    elif _OUTPUT_FOLLOWS.match(text, start):
        log.sink = build.loose_output = Output()
    else:
        return False
    return True


def _read_exit(log: Log, exited: re.Match[str], is_error: bool, is_repeat: bool) -> None:
    build = log.build
    if is_repeat and build.failed_output:
        _pass_over(log)
        return
    easybuild.note_command(log, exited["command"])
    if is_error:
        build.message, build.is_message_cut = log.page.lines(exited.start(), exited.start("rest")), False
    log.end, log.kept = log.page.line_end(exited.end() - 1), exited.end()
    _command_ends(log, is_good=exited["code"] == "0", has_printed=False)


def _command_ends(log: Log, is_good: bool, has_printed: bool) -> None:
    """Its output is below the line or, if it `has_printed`, above."""
    build = log.build
    build.running = None
    log.suite_output = log.end
    printed = build.loose_output
    if has_printed or not is_good:
        build.loose_output = Output()
    if not is_good:
        build.failed_output = printed if has_printed else Output()
        build.failed_command, build.has_gone_on = build.command, False
        log.sink = None if has_printed else build.failed_output
        has_tests = not build.is_other_software and (build.step is Step.TEST or not build.has_steps)
        if log.is_own_log and not has_tests:
            build.tool_failed, log.skipped_until = True, _AFTER_THE_BODY  # it is only kept
    elif easybuild.runs_the_suites(build.command or ""):
        log.is_muted = True  # but read, since the easyblock counts failures whatever the exit code
    else:
        if "pip install" in (build.command or ""):
            easybuild.read_wheel(log, _AFTER_THE_BODY)
        _pass_over(log)


def _read_message(log: Log, start: int, wrappers: set[str]) -> None:
    build = log.build
    end, log.message_end = _find_end_of_message(log, start)
    log.leave_out(log.message_end)
    message = log.page.text[start:end].rstrip()
    if "quote" in wrappers:
        message = re.sub(r"['\"]\)?$", "", message)
    end = start + len(message)
    if "cut" in wrappers and len(message) >= _CUT_AT:
        log.cut = end - len(re.split(r"[^\w/.-]", message[-300:])[-1])  # half a name would pass for a whole one
    is_better = "repeat" not in wrappers or not build.message or (build.is_message_cut and "cut" not in wrappers)
    if not (message and is_better):
        return
    start += len(message) - len(message.lstrip())
    build.message, build.is_message_cut = log.page.lines(start, end), "cut" in wrappers
    if exited := _EXITED.match(log.page.text, start, end):
        # All that the console has of the output is its start. More may be pasted around it.
        easybuild.note_command(log, exited["command"])
        build.message, build.failed_command = log.page.lines(start, exited.start("rest")), build.command
        if not (log.in_record and build.loose_output.lines()):
            build.loose_output.add(_whole_lines(log, exited.end(), end))
    elif message.startswith('cmd "'):
        easybuild.note_command(log, message[len('cmd "') :].partition('" exited with')[0])
        build.failed_command = build.command
    elif message.startswith("Sanity check failed"):
        _read_failed_checks(log, start, end)
    build.running = None


def _find_end_of_message(log: Log, start: int) -> tuple[int, int]:
    """Give where its text ends, and where the line after it and its trailer starts."""
    match = log.search(_MESSAGE_END, start)
    end = match.start() if match else len(log.page.text) - 1
    if match and match["trailer"]:
        return end, log.page.line_end(match.end())
    if not (log.in_record and (log.is_own_log or (match and match["record"]))):
        blank = _BLANK_LINE.search(log.page.text, start, end)  # somebody's own words follow
        end = blank.start() if blank else end
    return end, end + 1


def _read_failed_checks(log: Log, start: int, end: int) -> None:
    """Take the output from the message, which has that of every check that failed and of no other."""
    build = log.build
    checks = list(_FAILED_CHECK.finditer(log.page.text, start, end))
    build.failed_output, build.failed_command, build.has_gone_on = None, None, False
    if log.is_own_log:
        build.loose_output = Output()
    for check in checks:
        build.failed_command = build.failed_command or (check["command"] or check["of_extension"] or "").strip()
        build.loose_output.add(_whole_lines(log, *check.span("output")))


def _whole_lines(log: Log, start: int, end: int) -> list[Piece]:
    return [Piece(number, f"{text}\n") for number, text in log.page.lines(start, end)]
