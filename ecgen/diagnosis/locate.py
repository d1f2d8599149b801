"""Finds the lines that show why a step failed. It goes by their form and place alone, and knows no cause."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import islice, takewhile
from typing import NamedTuple

from ecgen.logs.model import MAX_EXCERPT_LINES, Excerpt, Line, Run
from ecgen.results import Outcome

_ABOVE, _BELOW = 7, 6  # lines of an excerpt around its error
_REACH = 40  # lines that are searched for those, and for the rest of a traceback
_LAST_WORDS = 6  # lines before a tool gives up, in which it says why
_INTERLEAVED = 4  # lines of progress that other jobs may print into the output of the one that fails
_LONGEST_PARAGRAPH = 12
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

# What pytest, a rank, a logger or a quoting person puts before a line.
_MARGIN = re.compile(
    r"(?:E {2,}|E$|>+ ?|# (?=error:)|╰─> |\[rank\d{1,5}\]: ?|\S{1,80}: \[ERROR\] +|E\d{4} [\d:. ]{8,40} \S{1,200}\] |\s+){0,8}"
)
_PROGRESS = re.compile(
    r"""-- \s | checking \s (?!.{0,200}error:) | \[\s{0,2}\d{1,6}(?:/\d{1,6}|%)\] \s (?!.{0,300}error:)  # [ 12%] Building
    | (?:copying|creating|adding|inflating:|byte-compiling|running|writing|installing|Compiling|patching) \s
    | (?:libtool:\s(?!.{0,20}error)|\$\s|\+\s|\[INFO\]|\*{1,3}\s[a-zR]) | g?make(?:\[\d+\])?:\sEntering
    | (?:\S{0,300}/)?(?:g\+\+|gcc|c\+\+|cc|nvcc|clang\+*|gfortran|mpi\w{2,5}|i[cf]\w{1,3}) \s+ -  # a command line
    | Start\s+\d+: | \d+/\d+\sTest\s.*\sPassed | PASS: | ok\s | \[\s+(?:OK|RUN)\s+\]""",
    re.VERBOSE,
)
_REMARK = re.compile(
    r"""\d{0,6}\s{0,8}\| | \+\+\+\s\| | \#(?!\s+(?:Failed\stest|error)) | File\s" | [\s^~=*_!-]*$  # source, frames and rules
    | (?:raise|assert|with|if|except|return|def|self)[\s.] | (?:note|hint|help|cwd): | full\scommand | Executing\s\[
    | (?:In\sfile\sincluded\s)?from\s\S+:\d+[:,]$ | Traceback\s\( | g?make(?:\[\d+\])?:\sLeaving | ==\s""",
    re.VERBOSE,
)
_WARNING = re.compile(r"[Ww]arning(?: ?:| #| at | \(dev\))|WARNING\b|NCCL INFO|: (?:note|remark)\b|^\[?W\d{0,4}[ \]]")
# Good builds print these too.
_HARMLESS = re.compile(
    r"fatal: (?:[Nn]ot a git repo|No names found|no tag exactly)|\(ignored\)|\b(?:PASSED|SKIPPED|XFAIL)\b"
    r"|\.\.\. (?:ok|skip|expected fail)|conftest\.(?:c|cpp|f\d*):|CMakeTmp/|CMakeScratch/"
    r"|from LD_PRELOAD cannot be preloaded|pip's dependency resolver does not|Failed to initialize NumPy"
    r"|Will not be emitting metrics|No CUDA runtime is found|configure: error: in \S{1,500}:$"
)
_STOP = re.compile(
    r"""g?make(?:\[\d+\])?:\s\*\*\*\s\[ | ninja:\sbuild\sstopped | scons:\s\*\*\*\s\[ | Build\sfailed$
    | error:\s(?:could\snot\scompile|[Cc]ommand\s.*(?:failed\swith|returned\snon-zero))  # Cargo, setuptools
    | ERROR:\s(?:configuration|compilation|lazy\sloading|loading)\sfailed""",  # R
    re.VERBOSE,
)
_ECHO = re.compile(
    r"""(?:collect2|\S+):\serror:\s(?:ld\sreturned|linker\scommand\sfailed) | compilation\s(?:terminated|aborted)
    | \S+:\s(?:all|some)\swarnings\sbeing | \d+\serrors?\s(?:generated|detected) | g?make.{0,8}:\s(?:\*\*\*\sWaiting|Target)
    | error:\s(?:subprocess-exited|metadata-generation|legacy-install|failed-wheel|backend-unav|aborting\sdue|test\sfailed)
    | ERROR:\s(?:Failed\s(?:building|cleaning|to\sbuild)|Could\snot\sbuild|Command\serrored|Exception:$|Not\sall\stests)
    | [\u00d7│] | Failed\sto\sbuild\s | .{0,200}finished\swith\sstatus\s'error'$ | Error\scompiling\sCython\sfile:$  # pip
    | [\w.]*(?:CalledProcessError|CompileError|LinkError|DistutilsExecError|SystemExit):\s(?![^\n]*died\swith)
    | [\w.]*Error:\s(?:Error\scompiling\sobjects|Command\s.*returned\snon-zero)
    | CMake\sError:\sCMAKE_\w+\snot\sset,\safter | CMake\sGenerate\sstep | Errors\swhile\srunning\sCTest | tar:\s(?:Child|Error\sis)
    | The\sconfiguration\sfailed | BEGIN\sfailed | Execution\s(?:halted|of\s.*aborted) | FAILED:\s | \S+\sfailed!""",
    re.VERBOSE,
)
_FINDING = re.compile(
    r"""CMake\sError\b | \S+\s\S+\s(?:requires|has\srequirement)\s.*,\s(?:which\sis\snot|but\syou\shave)  # pip check
    | (?:Sanity\scheck\sfailed:\s)?no\s(?:file|\(non-empty\)\sdirectory)\sfound""",
    re.VERBOSE,
)
_DIAGNOSTIC = re.compile(
    r"""[\d)]:\s(?:fatal\s|catastrophic\s|internal\scompiler\s)?error\b | :\d+:\s(?:Error|ERROR|Failure$) # a.c:1:2: error
    | (?:^|/)(?:ld(?:\.\w+)?|collect2|cc1\w*|f951|lto1|g\+\+|gcc|c\+\+|gfortran|clang\+*|ic[cx]|icp[cx]|ifort|ifx)
      :\s(?:fatal\s|internal\scompiler\s)?(?:error|cannot|Fatal)
    | undefined\sreference\sto\s | multiple\sdefinition\sof\s | relocation\s(?:truncated|R_) | DSO\smissing
    | ^(?:Fatal\s)?Error:\s.*\(1\) | ^(?:nvcc|ptxas)\s.*(?:fatal|error)\s+: | ^error\[E\d | ^\S+\.(?:pyx|pxd|pxi|go):\d+:\d+:\s
    | \*\*\*\s(?:No\srule|No\stargets|missing\sseparator) | :\d+:\S*FAIL:""",
    re.VERBOSE,
)
_EXCEPTION = re.compile(r"(?:\w{1,60}\.){0,8}(?:[A-Z_]\w{0,80})?(?:\w(?:Error|Exception)|^Exception)(?::|$)")
_ERROR = re.compile(
    r"""(?:^|[\s\]:])(?:[Ee]rror|ERROR|[Ff]atal|FATAL)(?:\s{0,4}:|\s\#\d) | ^\[?(?:ERROR|FATAL|Error|error\sin)\b.*\w
    | ^what\(\): | \w(?:Error|Exception):\s | ^(?:Fatal\sPython\serror|FAIL:|not\sok\s|Hunk\s\#\d+\sFAILED|=>>\sPBS)
    | \sat\s\S+\sline\s\d+[.,] | \spanicked\sat\s | \*\*\*\s.*\sStop\.$ | error\swhile\sloading  # Perl, Rust, make, the loader
    | :\s(?:command\snot\sfound|not\sfound$|No\ssuch\sfile|Permission\sdenied|[Ss]yntax\serror|unexpected\sEOF|No\sspace)
    | (?:^|\d\s)(?:Killed|Segmentation\sfault|Illegal\sinstruction|Bus\serror|Aborted)\b | ^Lmod\shas\sdetected""",
    re.VERBOSE,
)
_COMPLAINT = re.compile(
    r"(?<![\w/.-])(?:can ?not|can't|could ?not|couldn't|unable|fail(?:ed|ure|s)?|not (?:found|supported|available|set)"
    r"|no such|abort\w{0,3}|invalid|unknown|unsupported|unrecogni[sz]ed|missing|must|require[sd]|too \w{1,12}|error"
    r"|fatal|exhausted|exceeded|denied|usage)(?![\w/-]|\.\w)",
    re.IGNORECASE,
)
_BATCH_SYSTEM = re.compile(r"(?:\[\S+\] )?(?:slurmstepd|srun: error|=>> PBS)")

# Below each of these stands the output of one thing that failed, up to the next or to what ends it.
_SECTION = re.compile(
    r"""FAILED:\s(?!Build\sdid) | \d+/\d+\sTest\s.*\*\*\*(?!Skipped)  # Ninja, CTest
    | _{3,}\s.*\s_{3,}$ | (?:FAIL|ERROR):\s\w+\s\([\w.]+\)  # pytest, unittest
    | (?:Sanity\scheck\sfailed:\s)?(?:failing\ssanity\scheck\sfor|sanity\scheck\scommand|command\s".*failed;)""",
    re.VERBOSE,
)
_END_OF_SECTION = re.compile(
    r"\[\d+/\d+\] |ninja: build stopped|Start +\d+: |\d+/\d+ Test |\d+% tests passed|={3,} .* ={3,}$|-+ Captured |Ran \d+ test"
    r"|extensions sanity check|no (?:file|\(non-empty\) directory) found"
)
_INLINE_OUTPUT = re.compile(r"code -?\d+ \(output: (?=[^)])")
_PARAGRAPH = re.compile(r"CMake (?:Error|(?:Deprecation )?Warning)\b|Error in .* :$|Lmod has detected")
# EasyBuild's words for a failure whose error is in the output.
_VAGUE_MESSAGE = re.compile(
    r"(?:interactive )?shell command |cmd [\"']|Errors detected during|(?:Too many failed )?tests?\b|.*\bfailed (?:tests|suites)"
    r"|\d+ test (?:fail|err)|.*test (?:report|result|suite)|Installation of",
    re.IGNORECASE,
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
    output = _Text(run.output)
    is_sure_to_have_one = run.outcome is Outcome.FAILED or len(run.output) <= _PASTE
    errors = [error for error in output.find_errors() if error.is_certain or is_sure_to_have_one]
    if run.message:
        message = _Text(run.message)
        is_vague = bool(_VAGUE_MESSAGE.match(message.texts[0]))
        own = [message.make_error(0, is_certain=False)] if is_vague else message.find_errors_of_message()
        if any(error.is_certain for error in own):
            errors = own
        elif not is_vague:  # the console cuts it short, and may have the rest above
            errors = [error for error in errors if error.is_certain] or own
        else:
            errors = [_with_line(error, run.message[0]) for error in errors] or own
    return errors + output.find_last_words_of_job()


def _with_line(error: StepError, line: Line) -> StepError:
    """Show which command failed, if nothing that it printed has the form of an error."""
    if error.is_certain:
        return error
    return error._replace(excerpt=add_lines(error.excerpt, [line]))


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
    line = line.strip()
    if len(line) > 2 * _KEPT:
        line = f"{line[:_KEPT]} ... {line[-_KEPT:]}"
    return _MARGIN.sub("", line, count=1)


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
        is_outdented = frame is not None and _indentation(self.lines[index]) < _indentation(self.lines[frame])
        is_outdented = is_outdented and self.forms[index] is _Form.OTHER
        return is_outdented and _Form.EXCEPTION not in self.forms[frame:index] and ": " in self.texts[index]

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

    def find_errors(self) -> Iterator[StepError]:
        """Yield the errors of each thing that failed. If none shows one, yield the last words of the first."""
        blocks = self._split_into_blocks()
        has_error = False
        for block in blocks:
            for index in self._choose_errors(block):
                has_error = True
                yield self.make_error(index, block)
        if not has_error and (last_words := self._choose_last_words(blocks[0])) is not None:
            yield self.make_error(last_words, blocks[0], is_certain=False)

    def find_errors_of_message(self) -> list[StepError]:
        """List the errors that EasyBuild's message quotes, as for failed checks, or else the message itself."""
        whole = range(len(self.lines))
        errors = {index: self.make_error(index) for index in self._select(whole, _Form.FINDING)}
        for section in self._find_sections():
            self._drop_command_of_check(section)
            certain = self._choose_errors(section)
            last_words = self._choose_last_words(section)
            for index in certain or [section.start if last_words is None else last_words]:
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

    def _split_into_blocks(self) -> list[range]:
        """Give the output of each thing that failed: a section, or else the lines up to each stop."""
        if sections := self._find_sections():
            for section in sections:
                self.forms[section.start] = _Form.ECHO
            return sections
        ends = [stop + 1 for stop in self._select(range(len(self.lines)), _Form.STOP)]
        return [range(start, end) for start, end in zip([0, *ends], [*ends, len(self.lines)])]

    def _last_burst(self, block: range) -> list[int]:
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
        burst = self._last_burst(block)
        by_form = {form: [index for index in burst if self.forms[index] is form] for form in _ERRORS}
        if by_form[_Form.DIAGNOSTIC]:
            return by_form[_Form.DIAGNOSTIC][:1]
        if by_form[_Form.FINDING]:
            return self._select(block, _Form.FINDING)
        return by_form[_Form.EXCEPTION][-1:] or burst[:1]

    def _list_last_words(self, block: range) -> list[int]:
        """List what was said after the last progress in a block."""
        said = takewhile(lambda index: self.forms[index] is not _Form.PROGRESS, reversed(block))
        return list(islice((index for index in said if self.forms[index] is _Form.OTHER), _LAST_WORDS))[::-1]

    def _choose_last_words(self, block: range) -> int | None:
        """Choose the first complaint among the last words, or else the line that says that something failed."""
        last_words = self._list_last_words(block)
        complaints = [index for index in last_words if _COMPLAINT.search(self.texts[index])]
        return next(iter(complaints or self._select(block, _Form.STOP, _Form.ECHO) or last_words[-1:]), None)

    def make_error(self, index: int, block: range | None = None, is_certain: bool = True) -> StepError:
        """Gather the lines of a block that belong to the error at `index`."""
        block = block or range(len(self.lines))
        above, below = self._list_above(index, block), self._list_below(index, block)
        stop = [last for last in block[-1:] if self.forms[last] is _Form.STOP and last != index]
        heading = [first for first in block[:1] if first != index and _SECTION.match(self.lines[first].text.strip())]
        shown = sorted({*heading, *above[-_ABOVE:], index, *below[:_BELOW], *stop})
        excerpt = Excerpt(tuple(self.lines[shown_index] for shown_index in shown), self.lines[index])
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
        return [below for below in takewhile(lambda below: self.forms[below] not in ends, after) if self.texts[below]]

    def _list_clues(self, index: int, block: range, below: Sequence[int]) -> list[int]:
        burst = self._last_burst(range(block.start, min(block.stop, index + _REACH)))[-_REACH:]
        if self.forms[index] is _Form.FINDING:
            return [clue for clue in burst if clue < index and self.forms[clue] is not _Form.FINDING]
        if self.forms[index] is _Form.DIAGNOSTIC:  # later errors in the code follow from the first
            return [clue for clue in burst if not re.search(r"\d\)?: ", self.texts[clue])]
        said = [clue for clue in below[:_BELOW] if self.forms[clue] is _Form.OTHER]
        if self.forms[index] not in _ERRORS:
            said += self._list_last_words(block)
        return [*burst, *said]
