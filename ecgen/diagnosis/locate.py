"""Finds the lines that show why a step failed. It goes by their form and place alone, and knows no cause."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import islice, takewhile
from typing import NamedTuple

from ecgen.logs.model import MAX_EXCERPT_LINES, Excerpt, Line, Run
from ecgen.results import Outcome
from ecgen.text import cut_middle

_ABOVE, _BELOW = 7, 6  # lines of an excerpt around its error
_REACH = 40  # lines that are searched for those, and for the rest of a traceback
_LAST_WORDS = 6  # lines before a tool gives up, in which it says why
_INTERLEAVED = 4  # lines of progress that other jobs may print into the output of the one that fails
_LONGEST_PARAGRAPH = 12
_MOST_ERRORS = 500  # of which most are the same
_PASTE = 60  # lines. Somebody has picked out so short a text for its error
_KEPT = 700  # characters at each end of a long line


class _Form(Enum):
    """What a line looks like."""

    PROGRESS = auto()  # a command or a probe: the build goes on
    REMARK = auto()  # a warning, a note, a frame or quoted source
    ECHO = auto()  # says only that something else failed
    STOP = auto()  # an echo that ends the output of the command that failed
    FINDING = auto()  # an error that is independent of those around it
    DIAGNOSTIC = auto()  # an error of a compiler, the linker or a test, which is fatal wherever it stands
    EXCEPTION = auto()
    ERROR = auto()  # of any other tool
    OTHER = auto()


_ERRORS = (_Form.FINDING, _Form.DIAGNOSTIC, _Form.EXCEPTION, _Form.ERROR)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# What pytest, pip, a rank, a logger or a quoting person puts before a line.
_MARGIN = re.compile(
    r"(?:E {2,}|E$|>+ ?|╰─> |\[rank\d{1,5}\]: ?|\S{1,80}: \[ERROR\] +|E\d{4} [\d:. ]{8,40} \S{1,200}\] |\s+){0,8}"
)
_PROGRESS = _any_of(
    r"-- |checking (?!.{0,200}error:)",  # -- Looking for strerror - found
    r"\[ {0,2}\d{1,6}(?:/\d{1,6}|%)\] |\[INFO\]|g?make(?:\[\d+\])?: Entering",  # [ 12%] Building C object a.o
    r"(?:copying|creating|adding|inflating:|byte-compiling|running|writing|installing|Compiling|patching) ",
    r"libtool: (?!.{0,20}error)|[$+] |\*{1,3} [a-zR]",  # ** byte-compile and prepare package for lazy loading
    r"(?:\S{0,300}/)?(?:g\+\+|gcc|c\+\+|cc|nvcc|clang\+*|gfortran|mpi\w{2,5}|i[cf]\w{1,3}) +-",  # g++ -c a.cpp
    r"Start +\d+: |\d+/\d+ Test .* Passed|PASS: |ok |\[ +(?:OK|RUN) +\]",  # 1/3 Test #1: sums ...   Passed
)
_REMARK = _any_of(
    r"\d{0,6} {0,8}\||\+\+\+ \||#(?! +Failed test)|[\s^~=*_!-]*$",  # 12 | int a = ;
    r'File "|Traceback \(|(?:raise|assert|with|if|except|return|def|self)[ .]',  # File "a.py", line 1, in <module>
    r"(?:In file included )?from \S+:\d+[:,]$|(?:note|hint|help|cwd):",  # In file included from a.cpp:1:
    r"full command|Executing \[|g?make(?:\[\d+\])?: Leaving|== ",
)
_WARNING = re.compile(r"[Ww]arning(?: ?:| #| at | \(dev\))|WARNING\b|NCCL INFO|: (?:note|remark)\b|^\[?W\d{0,4}[ \]]")
# Good builds print these too.
_HARMLESS = re.compile(
    r"fatal: (?:[Nn]ot a git repo|No names found|no tag exactly)|\(ignored\)|\b(?:PASSED|SKIPPED|XFAIL)\b"
    r"|\.\.\. (?:ok|skip|expected fail)|conftest\.(?:c|cpp|f\d*):|CMakeTmp/|CMakeScratch/"
    r"|from LD_PRELOAD cannot be preloaded|pip's dependency resolver does not|Failed to initialize NumPy"
    r"|Will not be emitting metrics|No CUDA runtime is found|configure: error: in \S{1,500}:$"
)
_STOP = _any_of(
    r"(?:g?make(?:\[\d+\])?|scons): \*\*\* \[",  # make[2]: *** [Makefile:76: a.o] Error 1
    r"ninja: build stopped|Build failed$|error: could not compile",  # error: could not compile `libc` (lib)
    r"error: [Cc]ommand .*(?:failed with|returned non-zero)",  # error: command '/usr/bin/gcc' failed with exit code 1
    r"ERROR: (?:configuration|compilation|lazy loading|loading) failed",  # ERROR: compilation failed for package 'sf'
)
_ECHO = _any_of(
    r"\S+: error: (?:ld returned|linker command failed)",  # collect2: error: ld returned 1 exit status
    r"compilation (?:terminated|aborted)|\S+: (?:all|some) warnings being|\d+ errors? (?:generated|detected)",
    r"g?make.{0,8}: (?:\*\*\* Waiting|Target)",  # make: *** Waiting for unfinished jobs....
    r"error: (?:subprocess-exited|metadata-generation|legacy-install|failed-wheel|backend-unav|aborting|test failed)",
    r"ERROR: (?:Failed (?:building|cleaning|to build)|Could not build|Command errored|Exception:$|Not all tests)",
    r"[\u00d7│]|Failed to build |.{0,200}finished with status 'error'$|Error compiling Cython file:$",  # pip's frame
    r"[\w.]*(?:CalledProcessError|CompileError|LinkError|DistutilsExecError|SystemExit): (?!.*died with)",
    r"[\w.]*Error: (?:Error compiling objects|Command .*returned non-zero)",
    r"CMake Error: CMAKE_\w+ not set, after|CMake Generate step|Errors while running CTest|tar: (?:Child|Error is)",
    r"The configuration failed|BEGIN failed|Execution (?:halted|of .*aborted)|FAILED: |\S+ failed!",
)
_FINDING = _any_of(
    r"CMake Error\b",  # CMake Error at CMakeLists.txt:3 (find_package):
    r"\S+ \S+ (?:requires|has requirement) .*, (?:which is not|but you have)",  # a 1.0 requires b, which is not ...
    r"(?:Sanity check failed: )?no (?:file|\(non-empty\) directory) found",  # no file found at 'bin/a' in /sw/a/1.0
)
_DIAGNOSTIC = _any_of(
    r"[\d)]: (?:fatal |catastrophic |internal compiler )?error\b",  # a.cpp:1:9: error: expected ';'
    r":\d+: (?:Error|ERROR|Failure$)|:\d+:\S*FAIL:",  # meson.build:2:0: ERROR: Dependency "glib" not found
    r"(?:^|/)(?:ld(?:\.\w+)?|collect2|cc1\w*|f951|lto1|g\+\+|gcc|c\+\+|gfortran|clang\+*|ic[cx]|icp[cx]|ifort|ifx)"
    r": (?:fatal |internal compiler )?(?:error|cannot|Fatal)",  # /usr/bin/ld: cannot find -lgsl
    r"undefined reference to |multiple definition of |relocation (?:truncated|R_)|DSO missing",
    r"^(?:Fatal )?Error: .*\(1\)",  # Error: Symbol 'x' at (1) has no IMPLICIT type
    r"^(?:nvcc|ptxas) .*(?:fatal|error) +:|^error\[E\d",  # error[E0308]: mismatched types
    r"^\S+\.(?:pyx|pxd|pxi|go):\d+:\d+: ",  # a.pyx:2:11: undeclared name not builtin: long
    r"\*\*\* (?:No rule|No targets|missing separator)",  # make: *** No rule to make target 'install'.  Stop.
)
_EXCEPTION = re.compile(r"(?:\w{1,60}\.){0,8}(?:[A-Z_]\w{0,80}(?:Error|Exception)|Exception)(?::|$)")
_ERROR = _any_of(
    r"(?:^|[\s\]:])(?:[Ee]rror|ERROR|[Ff]atal|FATAL)(?: {0,4}:| #\d)",  # configure: error: no C compiler found
    r"^\[?(?:ERROR|FATAL|Error|error in)\b.*\w|\w(?:Error|Exception): ",  # Error in library(sf) : there is no package
    r"^(?:what\(\):|Fatal Python error|FAIL:|not ok |# +Failed test|Hunk #\d+ FAILED|=>> PBS|Lmod has detected)",
    r" at \S+ line \d+[.,]| panicked at |\*\*\* .* Stop\.$|error while loading",  # Died at a.pl line 1.
    r": (?:command not found|not found$|No such file|Permission denied|[Ss]yntax error|unexpected EOF|No space)",
    r"(?:^|\d )(?:Killed|Segmentation fault|Illegal instruction|Bus error|Aborted)\b",  # sh: line 1: 4711 Killed
)
_COMPLAINT = re.compile(
    r"(?<![\w/.-])(?:can ?not|can't|could ?not|couldn't|unable|fail(?:ed|ure|s)?|not (?:found|supported|available|set)"
    r"|no such|abort\w{0,3}|invalid|unknown|unsupported|unrecogni[sz]ed|missing|must|require[sd]|too \w{1,12}|error"
    r"|fatal|exhausted|exceeded|denied|usage)(?![\w/-]|\.\w)",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"(?<![^\s(])(?:no|not|\w+n't|please|bad|wrong|needs?|(?:un)?expected|sorry)[ ,]", re.IGNORECASE)
_BATCH_SYSTEM = re.compile(r"(?:\[\S+\] )?(?:slurmstepd|srun: error|=>> PBS)")

# Below each of these stands the output of one thing that failed, up to the next or to what ends it.
_SECTION = _any_of(
    r"FAILED: (?!Build did)",  # FAILED: c10/util/Lanes.cpp.o
    r"\d+/\d+ Test .*\*\*\*(?!Skipped)",  # 2/3 Test #2: sums ...***Failed    0.00 sec
    r"_{3,} .* _{3,}$|(?:FAIL|ERROR): \w+ \([\w.]+\)",  # FAIL: test_sum (test_a.TestSums)
    r'(?:Sanity check failed: )?(?:failing sanity check for|sanity check command|command ".*failed;)',
)
_END_OF_SECTION = _any_of(
    r"\[\d+/\d+\] |ninja: build stopped",
    r"Start +\d+: |\d+/\d+ Test |\d+% tests passed",
    r"={3,} .* ={3,}$|-+ Captured |Ran \d+ test",
    r"extensions sanity check|no (?:file|\(non-empty\) directory) found",
)
_OPENING = re.compile("CMake (?:Error|Warning|Deprecation)")  # of another message
_INLINE_OUTPUT = re.compile(r"code -?\d+ \(output: (?=[^)])")
_PARAGRAPH = re.compile(r"CMake (?:Error|(?:Deprecation )?Warning)\b|Error in .* :$")
# EasyBuild's words for a failure whose error is in the output.
_VAGUE_MESSAGE = _any_of(
    r"(?i:(?:interactive )?shell command )|cmd |Errors detected during|Installation of",
    r"Tests? |\d+ test (?:fail|err)|.*\b(?:failed (?:tests|suites)|test (?:report|result|suite))",
)


class StepError(NamedTuple):
    """One error of a failed step."""

    excerpt: Excerpt
    text: str  # the line that the excerpt points at, less its margin, and joined with the rest of its paragraph
    clues: tuple[Line, ...]  # other errors that belong to it, and may say more
    surroundings: str  # all that belongs to it, of which the excerpt may be only a part
    is_certain: bool  # it has the form of an error, and is more than the last thing that was said


def locate_errors(run: Run) -> list[StepError]:
    """List the errors that stopped a build. The one that the others may follow from comes first."""
    if run.saved_errors:
        return [error_at(lines, lines.index(line))._replace(text=text) for text, (lines, line) in run.saved_errors]
    output = _Text(run.output)
    errors = output.find_errors()
    if run.message:
        errors = _weigh_against_message(errors, output, _Text(run.message))
    elif not errors and (run.outcome is Outcome.FAILED or len(run.output) <= _PASTE):
        errors = output.find_last_words(takes_any=True)
    return errors + output.find_last_words_of_job()


def _weigh_against_message(in_output: list[StepError], output: _Text, message: _Text) -> list[StepError]:
    """Take EasyBuild's own message for the error, unless it says only that a command failed or is cut short."""
    if not _VAGUE_MESSAGE.match(message.texts[0]):
        in_message = message.find_errors_of_message()
        if not any(error.is_certain for error in in_message):
            return in_output or in_message
        if len(message.lines) > 1 or not in_output:
            return in_message
        # An easyblock may say in its own words that a command failed.
        return [in_message[0]._replace(clues=(in_output[0].excerpt.error,))]
    if in_output:
        return in_output
    if last_words := output.find_last_words():
        return [last_words[0]._replace(excerpt=add_lines(last_words[0].excerpt, message.lines[:1]))]
    silence = message.make_error(0, is_certain=False)
    return [silence._replace(excerpt=add_lines(silence.excerpt, output.lines), clues=output.list_last_lines())]


def error_at(lines: Sequence[Line], index: int) -> StepError:
    """Make an error of a line that is known to be one, whatever it looks like."""
    start = max(0, index - _REACH)
    return _Text(lines[start : index + _REACH]).make_error(index - start)


def add_lines(excerpt: Excerpt, lines: Sequence[Line]) -> Excerpt:
    """Fill an excerpt up with the last of these lines."""
    others = (line for line in reversed(lines) if line.text.strip() and line not in excerpt.lines)
    added = list(islice(others, max(0, MAX_EXCERPT_LINES - len(excerpt.lines))))
    return excerpt._replace(lines=tuple(sorted([*excerpt.lines, *reversed(added)], key=lambda line: line.number)))


def point_at(line: Line, excerpt: Excerpt | None) -> Excerpt:
    """Move an excerpt's pointer to another line, for which its first line makes room."""
    return add_lines(Excerpt((line,), line), excerpt.lines if excerpt else ())


def strip_margin(line: str) -> str:
    """Take off what stands before a line's own text, and the middle of a very long line."""
    return _MARGIN.sub("", cut_middle(line.strip(), _KEPT), count=1)


def is_harmless(line: str) -> bool:
    """Tell whether a line is progress, a probe, a warning, a command or quoted source."""
    return _form_of(strip_margin(line)) in (_Form.PROGRESS, _Form.REMARK)


def _form_of(text: str) -> _Form:
    if _PROGRESS.match(text) and not _DIAGNOSTIC.search(text):  # with `make -j`, an error may end another's line
        return _Form.PROGRESS
    warning = _WARNING.search(text)
    if _REMARK.match(text) or _HARMLESS.search(text) or (warning and not _ERROR.search(text[: warning.start()])):
        return _Form.REMARK
    for form, matches in (
        (_Form.STOP, _STOP.match),
        (_Form.ECHO, _ECHO.match),
        (_Form.FINDING, _FINDING.match),
        (_Form.DIAGNOSTIC, _DIAGNOSTIC.search),
        (_Form.EXCEPTION, _EXCEPTION.match),
        (_Form.ERROR, _ERROR.search),
    ):
        if matches(text):
            return form
    return _Form.OTHER


def _is_marked_by_pytest(line: Line) -> bool:
    return line.text.split(maxsplit=1)[:1] == ["E"]


def _indentation(line: Line) -> int:
    return len(line.text) - len(line.text.lstrip())


class _Text:
    """The lines of a command's output or of EasyBuild's message, each with its form. Indices are into these."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = lines
        self.texts = [strip_margin(line.text) for line in lines]
        self.forms = list(map(_form_of, self.texts))
        for index, text in enumerate(self.texts):
            if self.forms[index] in (_Form.OTHER, _Form.REMARK) and text and self._ends_traceback(index):
                self.forms[index] = _Form.EXCEPTION
            if text.startswith("CMake "):  # what is indented below it is its text, whatever that looks like
                for inner in self._rest_of_paragraph(index, most=len(lines)):
                    self.forms[inner] = _Form.REMARK

    def _ends_traceback(self, index: int) -> bool:
        """Tell an exception of any name by its place, below the last frame or after pytest's E."""
        if _is_marked_by_pytest(self.lines[index]):
            return index == 0 or not _is_marked_by_pytest(self.lines[index - 1])
        frames = (above for above in range(index - 1, max(-1, index - 4), -1) if self.texts[above].startswith('File "'))
        frame = next(frames, None)
        if frame is None or self.forms[index] is not _Form.OTHER or _Form.EXCEPTION in self.forms[frame:index]:
            return False
        is_outdented = _indentation(self.lines[index]) < _indentation(self.lines[frame])
        return is_outdented and bool(re.match(r"[\w.]+(?:: |$)", self.texts[index]))

    def _rest_of_paragraph(self, index: int, most: int = _LONGEST_PARAGRAPH) -> list[int]:
        below = range(index + 1, min(index + 1 + most, len(self.lines)))
        if "Lmod has detected" in self.texts[index]:  # it wraps its text without indenting it
            return list(takewhile(self.texts.__getitem__, below))
        if not _PARAGRAPH.match(self.texts[index]):
            return []
        depth = _indentation(self.lines[index])
        inside = takewhile(lambda inner: not self.texts[inner] or _indentation(self.lines[inner]) > depth, below)
        return [inner for inner in inside if self.texts[inner]]

    def _select(self, block: range, *forms: _Form) -> list[int]:
        return [index for index in block if self.forms[index] in forms]

    def find_errors(self) -> list[StepError]:
        """List the errors of each thing that failed."""
        blocks = self._blocks
        if len(blocks) > 1 and self._is_aftermath(blocks[-1]):
            blocks = blocks[:-1]
        errors = (self.make_error(index, block) for block in blocks for index in self._choose_errors(block))
        return list(islice(errors, _MOST_ERRORS))

    def _is_aftermath(self, last: range) -> bool:
        """Tell whether the lines after the last stop only pass on a failure that has said why."""
        first = self._blocks[0]
        if self.forms[last.start - 1] is not _Form.STOP or len(self._select(last, _Form.PROGRESS)) > _INTERLEAVED:
            return False
        has_said_why = self._choose_errors(first) or self._list_complaints(first)
        return bool(has_said_why) and not self._select(last, _Form.DIAGNOSTIC, _Form.FINDING)

    def find_last_words(self, takes_any: bool = False) -> list[StepError]:
        """List the last complaint of the first thing that failed, if any. It stands in for an error."""
        block = self._blocks[0]
        index = self._choose_last_words(block)
        if index is None and takes_any:
            index = max(self._list_last_words(block), default=None)
        return [] if index is None else [self.make_error(index, block, is_certain=False)]

    def list_last_lines(self) -> tuple[Line, ...]:
        return tuple(self.lines[index] for index in self._list_last_words(self._blocks[0]))

    def find_errors_of_message(self) -> list[StepError]:
        """List the errors that EasyBuild's message quotes, as for failed checks, or else the message itself."""
        whole = range(len(self.lines))
        errors = {index: self.make_error(index) for index in self._select(whole, _Form.FINDING)}
        for section in self._find_sections():
            self._drop_command_of_check(section)
            certain = self._choose_errors(section)
            for index in certain or [self._choose_last_words(section) or section.start]:
                errors[index] = self.make_error(index, section, is_certain=bool(certain))
        if errors:
            return [errors[index] for index in sorted(errors)]
        if not self.texts[0].endswith(":"):
            return [self.make_error(0)]
        quoted = [self.make_error(index) for index in self._choose_errors(whole[1:])]
        return quoted or [self.make_error(0)._replace(text=" ".join(self.texts[:_LONGEST_PARAGRAPH]))]

    def _drop_command_of_check(self, section: range) -> None:
        """Leave of a failed check only its output, which starts on the last line of the command."""
        self.forms[section.start] = _Form.ECHO
        self.texts[section[-1]] = self.texts[section[-1]].rstrip(", ")
        for index in section:
            if inline := _INLINE_OUTPUT.search(self.texts[index]):
                self.forms[section.start : index] = [_Form.ECHO] * (index - section.start)
                self.forms[index] = _form_of(self.texts[index][inline.end() :])
                if self.forms[index] is not _Form.REMARK:
                    self.texts[index] = self.texts[index][inline.end() :]
                return

    def find_last_words_of_job(self) -> list[StepError]:
        """List what the batch system wrote, which stands in the midst of any output."""
        errors = self._select(range(len(self.lines)), _Form.ERROR)
        return [self.make_error(index) for index in errors if _BATCH_SYSTEM.match(self.texts[index])][:1]

    def _find_sections(self) -> list[range]:
        starts = [index for index, text in enumerate(self.texts) if _SECTION.match(text)]
        sections = []
        for start, following in zip(starts, [*starts[1:], len(self.lines)]):
            ends = (index for index in range(start + 1, following) if _END_OF_SECTION.match(self.texts[index]))
            sections.append(range(start, next(ends, following)))
        return sections

    @cached_property
    def _blocks(self) -> list[range]:
        """Split the text into the output of each thing that failed: a section, or else the lines up to each stop."""
        if sections := self._find_sections():
            for section in sections:
                self.forms[section.start] = _Form.ECHO
            return sections
        ends = [stop + 1 for stop in self._select(range(len(self.lines)), _Form.STOP)]
        return [range(start, end) for start, end in zip([0, *ends], [*ends, len(self.lines)])]

    def _list_last_burst(self, block: range) -> list[int]:
        """List the last errors of a block that no progress parts. The build has survived the earlier ones."""
        burst: list[int] = []
        progress = 0
        for index in reversed(block):
            form = self.forms[index]
            progress += form is _Form.PROGRESS
            if burst and progress > _INTERLEAVED:
                break
            is_adjacent = progress == 0 if burst else progress <= _INTERLEAVED
            if form in (_Form.FINDING, _Form.DIAGNOSTIC) or (form in _ERRORS and is_adjacent):
                burst.append(index)
                progress = 0
        return burst[::-1]

    def _choose_errors(self, block: range) -> list[int]:
        burst = self._list_last_burst(block)
        by_form = {form: [index for index in burst if self.forms[index] is form] for form in _ERRORS}
        if by_form[_Form.DIAGNOSTIC]:
            return by_form[_Form.DIAGNOSTIC][:1]
        if by_form[_Form.FINDING]:
            return self._select(block, _Form.FINDING)
        return by_form[_Form.EXCEPTION][-1:] or burst[:1]

    def _list_last_words(self, block: range) -> list[int]:
        """List what was said after the last progress in a block."""
        remarks = takewhile(lambda index: self.forms[index] is not _Form.PROGRESS, reversed(block))
        return list(islice((index for index in remarks if self.forms[index] is _Form.OTHER), _LAST_WORDS))[::-1]

    def _list_complaints(self, block: range) -> list[int]:
        last_words = self._list_last_words(block)
        complaints = [index for index in last_words if _COMPLAINT.search(self.texts[index])]
        return complaints or [index for index in last_words[-2:] if _DENIAL.search(self.texts[index])]

    def _choose_last_words(self, block: range) -> int | None:
        """Choose the first complaint among the last words, or else the line that says that something failed."""
        return next(iter(self._list_complaints(block) or self._select(block, _Form.STOP, _Form.ECHO)), None)

    def make_error(self, index: int, block: range | None = None, is_certain: bool = True) -> StepError:
        """Gather the lines of a block that belong to the error at `index`."""
        block = block or range(len(self.lines))
        above, below = self._list_above(index, block), self._list_below(index, block)
        stop = [last for last in block[-1:] if self.forms[last] is _Form.STOP and last != index]
        heading = [first for first in block[:1] if first != index and _SECTION.match(self.lines[first].text.strip())]
        indices = sorted({*heading, *above[-_ABOVE:], index, *below[:_BELOW], *stop})
        excerpt = Excerpt(tuple(map(self.lines.__getitem__, indices)), self.lines[index])
        text = " ".join(self.texts[part] for part in [index, *self._rest_of_paragraph(index)])
        clues = tuple(self.lines[clue] for clue in [*self._list_clues(index, block, below), *stop] if clue != index)
        surroundings = "\n".join(self.lines[part].text.strip() for part in [*heading, *above, index, *below])
        return StepError(excerpt, strip_margin(text), clues, f"{text}\n{surroundings}", is_certain)

    def _list_above(self, index: int, block: range) -> list[int]:
        """List what leads up to an error: its traceback or includes, and the command or probes just before."""
        before = [above for above in range(max(block.start, index - _REACH), index) if self.texts[above]]
        progress = [place for place, above in enumerate(before) if self.forms[above] is _Form.PROGRESS]
        return before[progress[-1] :] if progress else before

    def _list_below(self, index: int, block: range) -> list[int]:
        """List what follows an error, up to the next of its form or to any progress."""
        ends = (_Form.PROGRESS, _Form.STOP, *([_Form.DIAGNOSTIC] if self.forms[index] is _Form.DIAGNOSTIC else []))
        after = range(index + 1, min(block.stop, index + 1 + _REACH))
        own = takewhile(lambda below: not (self.forms[below] in ends or _OPENING.match(self.texts[below])), after)
        return [below for below in own if self.texts[below]]

    def _list_clues(self, index: int, block: range, below: Sequence[int]) -> list[int]:
        burst = self._list_last_burst(range(max(block.start, index - 5 * _REACH), min(block.stop, index + _REACH)))
        if self.forms[index] is _Form.FINDING:
            return [clue for clue in burst if clue < index and self.forms[clue] is not _Form.FINDING]
        if self.forms[index] is _Form.DIAGNOSTIC:  # later errors in the code follow from the first
            return [clue for clue in burst if not re.search(r"\d\)?: ", self.texts[clue])]
        remarks = [clue for clue in below[:_BELOW] if self.forms[clue] is _Form.OTHER]
        if self.forms[index] not in _ERRORS:
            remarks += self._list_last_words(block)
        return [*burst, *remarks]
