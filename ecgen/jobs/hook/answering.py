"""Answers the hooks file at each point of a build."""

from __future__ import annotations

from msgspec.structs import replace

from ecgen.errors import EcgenError, plain_errors
from ecgen.jobs.hook.applying import sure_fixes
from ecgen.jobs.hook.checking import certain_failures, findings
from ecgen.jobs.hook.protocol import Answer, Build, Event
from ecgen.jobs.hook.reporting import Views, diagnose_failure, rerun_failed_tests
from ecgen.redaction import redact
from ecgen.text import one_line


@plain_errors()
def answer(build: Build, views: Views) -> Answer:
    """Answer one event. The notes go into the log, which `eb --upload-test-report` publishes."""
    reply = _answer_event(build, views)
    return replace(reply, notes=[one_line(redact(note)) for note in reply.notes])


def _answer_event(build: Build, views: Views) -> Answer:
    if build.event is Event.PATCH:
        return _before_patching(build)
    if build.event is Event.CONFIGURE:
        return _before_configuring(build)
    if build.event is Event.FAILURE:
        return diagnose_failure(build, views)
    return rerun_failed_tests(build, views)


def _before_patching(build: Build) -> Answer:
    """A patch that does not apply is only a warning: eb's next step is the better judge, and takes seconds."""
    notes = findings(build)
    if not build.settings.apply:
        return Answer(notes)
    try:
        applied = sure_fixes(build)
    except EcgenError as error:
        return Answer([*notes, f"warning: no fix is applied: {error}"])
    return replace(applied, notes=notes + applied.notes)


def _before_configuring(build: Build) -> Answer:
    faults = certain_failures(build)
    if not faults:
        return Answer()
    heading = "ecgen stops this build before it compiles, since the test step is certain to fail"
    return Answer(stop=one_line(f"{heading}: {'; '.join(faults)}"))
