"""Reads back what `rerun --json` or `triage --json` printed: the facts and the trials, but no conclusion."""

from __future__ import annotations

import json
import re

import msgspec

from ecgen import results
from ecgen.errors import EcgenError
from ecgen.files import MB
from ecgen.logs.joining import blank_run
from ecgen.logs.model import PYTORCH, Failure, Line, Run
from ecgen.logs.unpacking import Text
from ecgen.results import TrialResult
from ecgen.target import Host, Target, find_arch

MAX_CHARACTERS = 256 * MB
_OPENING = re.compile(r'\s*\{\s*"(?:schema|runs|shared|interrupted)"\s*:')
_AGAIN = "`ecgen rerun --json` writes it anew"


def is_saved(text: Text) -> bool:
    if _OPENING.match(text.head):
        return True
    return text.path.suffix == ".json" and (not text.head.strip() or '"runs"' in text.head)


def read_saved(text: Text) -> list[Run]:
    document = _parsed(text)
    if isinstance(document, dict) and isinstance(document.get("error"), dict):
        message = document["error"].get("message")
        raise EcgenError(f"holds no result, only this refusal of ecgen's: {message}", text.path)
    if isinstance(document, dict) and document.get("schema", 1) != 1:
        raise EcgenError(f"has schema {document['schema']!r}, and this ecgen reads schema 1", text.path)
    try:
        runs = [_run(run) for run in msgspec.convert(document, results.TriageResult).runs]
    except (ValueError, msgspec.ValidationError) as error:
        raise EcgenError(f"is no result of `rerun` or `triage`: {error}; {_AGAIN}", text.path) from error
    if not runs:
        raise EcgenError(f"holds no build; {_AGAIN}", text.path)
    return runs


def _parsed(text: Text) -> object:
    blocks, size = [], 0
    for block in text.blocks():
        blocks.append(block)
        size += len(block)
        if size > MAX_CHARACTERS:
            raise EcgenError(f"is larger than the limit of {MAX_CHARACTERS // MB} MB", text.path)
    if not any(map(str.strip, blocks)):
        raise EcgenError(f"is empty; {_AGAIN}", text.path)
    try:
        # Only the standard library's reader passes on a path that is no UTF-8.
        return json.loads("".join(blocks))
    except json.JSONDecodeError as error:
        raise EcgenError(f"is not valid JSON: {error.msg}; {_AGAIN}", text.path, error.lineno) from error
    except (ValueError, RecursionError) as error:
        raise EcgenError(f"is not valid JSON: {error}", text.path) from error


def _run(saved: results.Run) -> Run:
    if saved.arch is not None and find_arch(saved.arch) != saved.arch:
        raise ValueError(f"{saved.arch!r} is no architecture")
    if saved.version is not None and not re.fullmatch(r"[0-9][\w.+]*", saved.version, re.ASCII):
        raise ValueError(f"{saved.version!r} is no version")
    target = Target.from_file_name(saved.easyconfig or "", PYTORCH)
    causes = {cause.id: cause for cause in saved.causes}
    errors = [Line(cause.line, cause.error) for cause in saved.causes if cause.line and cause.error]
    gpus = saved.gpus if saved.gpus or saved.gpu_count == 0 else None
    return blank_run(saved.log)._replace(
        easyconfig=saved.easyconfig,
        target=target._replace(version=saved.version or target.version),
        host=Host(saved.host, saved.arch, saved.cpu, saved.cpu_target, gpus, saved.gpu_count),
        outcome=saved.outcome,
        failures=[_failure(failure, causes.get(failure.cause or "")) for failure in saved.failures],
        uncounted=list(saved.uncounted),
        software=saved.software,
        step=saved.step,
        output=errors,
        framed_output=errors,
        failed_tests=saved.failed_tests,
        allowed_failures=saved.allowed_failures,
        ignores_failures=saved.ignores_failures,
        tests_began=bool(saved.failures),
        gist=saved.gist,
        shell=saved.shell,
        source_folder=saved.source,
        saved_notes=saved.notes,
    )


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
        where=saved.where,
        details=saved.details,
        command=saved.rerun,
        timed_out=saved.timed_out,
        file=cause.log if cause else None,
        trial=saved.trial,
        tried=tuple(fix for fix in saved.fixes if fix.proof or fix.proved is not None),
    )


def _validate(saved: results.Failure) -> None:
    """What the types cannot tell."""
    name = "::".join(filter(None, (saved.suite, saved.class_, saved.case)))
    if not (saved.suite or saved.case):
        raise ValueError("a failure has neither a suite nor a case")
    trial = saved.trial
    if trial and (trial.failed > trial.runs or trial.result is not TrialResult.of(trial.runs, trial.failed)):
        raise ValueError(f'{name} failed {trial.failed} of {trial.runs} runs, which is not "{trial.result}"')
    for fix in saved.fixes:
        if fix.proved is not None and not (trial and trial.result is TrialResult.FAILS):
            raise ValueError(f"{fix} has been tried, though no trial of {name} fails")
        if fix.kind == "tolerance" and not (fix.proved and (fix.atol or fix.rtol)):
            raise ValueError(f"the tolerance of {name} is not proved, or has neither atol nor rtol")
        if fix.kind == "tolerance" and not (saved.suite and saved.case and fix.value == name):
            raise ValueError(f"the tolerance of {name} is for another case")
