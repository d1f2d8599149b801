"""Small ways to put an error into the log of a build, and to triage that."""

import ecgen
from tests.helpers import write
from tests.logs.samples import own_log

ALONE = {"no_builtin_knowledge": True, "robot_paths": ""}
TRAILER = " (at easybuild/framework/easyblock.py:3655 in run_step)"


def triage(text, **options):
    (run,) = ecgen.triage(write("a.log", text), **ALONE | options).runs
    return run


def failed_command(output, step="build", name="demo"):
    """The log of EasyBuild 5 for a command that printed this and failed."""
    ending = f"shell command 'make ...' failed with exit code 2 in {step} step for {name}-2.1.2-foss-2023a.eb"
    failure = "WARNING Shell command FAILED (exit code 2)\nOutput (stdout + stderr):\n" + output.rstrip("\n")
    return own_log(
        f"INFO Starting {step} step", failure, f"ERROR EasyBuild encountered an error: {ending}{TRAILER}", name=name
    )


def failed_step(message, step="sanitycheck", name="demo"):
    """The log for a step that EasyBuild itself ended with this message."""
    return own_log(f"INFO Starting {step} step", f"ERROR EasyBuild encountered an error: {message}{TRAILER}", name=name)


def causes_of(output, step="build", name="demo", **options):
    return triage(failed_command(output, step, name), **options).causes


def entry_id(cause):
    """The id of a cause, less what sets it apart from others of its entry."""
    name, _, suffix = cause.id.rpartition("-")
    return name if len(suffix) == 10 and set(suffix) <= set("0123456789abcdef") else cause.id
