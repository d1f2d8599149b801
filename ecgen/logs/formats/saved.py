"""Reads back what `rerun --json` or `triage --json` printed: the facts and the trials, but no conclusion."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

import msgspec

from ecgen import results
from ecgen.errors import EcgenError
from ecgen.files import MB
from ecgen.logs.build import blank_run
from ecgen.logs.model import MAX_EXCERPT_LINES, PYTORCH, Excerpt, Failure, Line, Run
from ecgen.logs.text import Text
from ecgen.results import TrialResult
from ecgen.target import Host, Target, find_arch
from ecgen.when import parse_conditions

MAX_BYTES = 256 * MB
MAX_VALUES = 12_000_000  # more than ecgen writes in that size; each takes memory, however short it is
_OPENING = re.compile(r'\s*\{\s*"(?:schema|runs|shared|interrupted)"\s*:')
_AGAIN = "`ecgen rerun --json` writes it anew"


class _Refusal(msgspec.Struct):
    message: str = ""


class _Heading(msgspec.Struct):
    schema: int = 1
    error: _Refusal = msgspec.field(default_factory=_Refusal)
    problem: object = None  # of a `rerun` that has results all the same


def is_saved(text: Text) -> bool:
    if _OPENING.match(text.head):
        return True
    return text.path.suffix == ".json" and (not text.head.strip() or '"runs"' in text.head)


def read_saved(text: Text) -> list[Run]:
    content = _read_within_limits(text)
    try:
        runs = [_run(run) for run in _decode(content, text.path).runs]
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise _explain(error, content, text.path) from error
    if not runs:
        raise EcgenError(f"holds no build; {_AGAIN}", text.path)
    return runs


def _read_within_limits(text: Text) -> bytearray:
    content, values = bytearray(), 0
    for block in text.blocks():
        content += block.encode()
        values += block.count(",")
        if len(content) > MAX_BYTES:
            raise EcgenError(f"is larger than the limit of {MAX_BYTES // MB} MB", text.path)
        if values > MAX_VALUES:
            raise EcgenError(f"has more than the limit of {MAX_VALUES:,} values", text.path)
    if not content or content.isspace():
        raise EcgenError(f"is empty; {_AGAIN}", text.path)
    return content


def _decode(content: bytearray, path: Path) -> results.TriageResult:
    """Decode straight into the types, which stops at the first value that does not fit and keeps no unknown one."""
    # A path that is no UTF-8 has lone surrogates, which only the standard library's reader passes on.
    has_surrogates = b"\\udc" in content
    plain = content.replace(b"\\ud", b"\\u0") if has_surrogates else content
    heading = msgspec.json.decode(plain, type=_Heading)
    if heading.error.message and not heading.problem:
        raise EcgenError(f"holds no result, only this refusal of ecgen's: {heading.error.message}", path)
    if heading.schema != 1:
        raise EcgenError(f"has schema {heading.schema}, and this ecgen reads schema 1", path)
    result = msgspec.json.decode(plain, type=results.TriageResult)
    return msgspec.convert(json.loads(content), results.TriageResult) if has_surrogates else result


def _explain(error: Exception, content: bytearray, path: Path) -> EcgenError:
    if type(error) not in (msgspec.DecodeError, RecursionError):
        return EcgenError(f"is no result of `rerun` or `triage`: {error}; {_AGAIN}", path)
    offset = re.search(r"\(byte (\d+)\)", str(error))
    line = content.count(b"\n", 0, int(offset[1]) if offset else len(content)) + 1
    return EcgenError(f"is not valid JSON: {error}; {_AGAIN}", path, line)


def _run(saved: results.Run) -> Run:
    if saved.arch is not None and find_arch(saved.arch) != saved.arch:
        raise ValueError(f"{saved.arch!r} is no architecture")
    if saved.version is not None and not re.fullmatch(r"[0-9][\w.+]*", saved.version, re.ASCII):
        raise ValueError(f"{saved.version!r} is no version")
    target = Target.from_file_name(saved.easyconfig or "", PYTORCH)
    causes = {cause.id: cause for cause in saved.causes}
    excerpts = {cause.id: excerpt for cause in saved.causes if (excerpt := _excerpt(cause))}
    of_the_step = [cause for cause in saved.causes if not cause.failures]
    gpus = saved.gpus if saved.gpus or saved.gpu_count == 0 else None
    return blank_run(_expand_home(saved.log))._replace(
        easyconfig=saved.easyconfig,
        target=target._replace(version=saved.version or target.version),
        host=Host(saved.host, saved.arch, saved.cpu, saved.cpu_target, gpus, saved.gpu_count),
        outcome=saved.outcome,
        failures=[_failure(failure, causes.get(failure.cause or "")) for failure in saved.failures],
        uncounted=list(saved.uncounted),
        software=saved.software,
        step=saved.step,
        output=sorted({line for excerpt in excerpts.values() for line in excerpt.lines}),
        command=saved.command,
        extension=saved.extension,
        saved_errors=tuple((cause.error or "", excerpts[cause.id]) for cause in of_the_step if cause.id in excerpts),
        failed_tests=saved.failed_tests,
        allowed_failures=saved.allowed_failures,
        ignores_failures=saved.ignores_failures,
        skips_tests=saved.skips_tests,
        tests_began=bool(saved.failures),
        gist=saved.gist,
        shell=saved.shell and _expand_home(saved.shell),
        source_folder=saved.source and _expand_home(saved.source),
        saved_notes=saved.notes,
    )


def _expand_home(path: str) -> str:
    """The hook's reports have `~` for the home folder."""
    return os.path.expanduser(path) if path.startswith("~/") else path


def _excerpt(cause: results.Cause) -> Excerpt | None:
    """The first release saved only the error itself."""
    if not (cause.line and cause.error):
        return None
    lines = tuple(Line(line.line, line.text) for line in cause.excerpt[:MAX_EXCERPT_LINES])
    same_number = [line for line in lines if line.number == cause.line]  # a paste may have had several in one
    if not same_number:
        return Excerpt((Line(cause.line, cause.error),), Line(cause.line, cause.error))
    return Excerpt(lines, next((line for line in same_number if cause.error[:50] in line.text), same_number[0]))


def _failure(saved: results.Failure, cause: results.Cause | None) -> Failure:
    _validate(saved)
    is_shown = cause is not None and saved.error is not None and cause.error == saved.error
    return Failure(
        suite=saved.suite,
        cls=saved.class_,
        case=saved.case,
        signal=saved.signal,
        error=saved.error,
        line=cause.line if cause and is_shown else None,
        excerpt=_excerpt(cause) if cause and is_shown else None,
        where=saved.where,
        details=saved.details,
        command=saved.rerun,
        timed_out=saved.timed_out,
        file=cause.log if cause else None,
        trial=saved.trial,
        tried=tuple(fix for fix in saved.fixes if fix.proof or fix.proved is not None),
        machines=saved.machines,
        when=_parse_when(saved),
    )


def _parse_when(saved: results.Failure) -> tuple[str, ...]:
    try:
        return parse_conditions(saved.when)
    except EcgenError as error:
        raise ValueError(error.message) from None


def _validate(saved: results.Failure) -> None:
    """What the types cannot tell."""
    name = "::".join(filter(None, (saved.suite, saved.class_, saved.case)))
    if not (saved.suite or saved.case):
        raise ValueError("a failure has neither a suite nor a case")
    trial = saved.trial
    for tried in filter(None, [trial, *(machine.trial for machine in saved.machines)]):
        if tried.failed > tried.runs or tried.result is not TrialResult.of(tried.runs, tried.failed):
            raise ValueError(f'{name} failed {tried.failed} of {tried.runs} runs, which is not "{tried.result}"')
    for fix in saved.fixes:
        if fix.proved is not None and not (trial and trial.result is TrialResult.FAILS):
            raise ValueError(f"{fix} has been tried, though no trial of {name} fails")
        if fix.kind == "patch" and fix.found_by and not re.fullmatch(r"\w[^/\0]*\.patch", fix.value):
            raise ValueError(f"{fix.value!r} is not the name of a patch")
        if fix.kind == "tolerance" and not (fix.atol or fix.rtol):
            raise ValueError(f"the tolerance of {name} has neither atol nor rtol")
        if fix.kind == "tolerance" and not (saved.suite and saved.case and fix.value == name):
            raise ValueError(f"the tolerance of {name} is for another case")
