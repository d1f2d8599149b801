"""The checks that upstream runs on a pull request for easyconfigs."""

from ecgen.logs.errors.message import Message
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "easyconfig-executable",
        CauseKind.FILE,
        ("AssertionError: {file} must be not executable",),
        "{file} is committed as an executable file",
        "Run `chmod -x {file}` and commit that",
    ),
    Message(
        "patch-not-committed",
        CauseKind.FILE,
        ("Patch file {file} is available for",),
        "{file} is listed in the easyconfig, but is not in the pull request",
        "Add the patch beside the easyconfig, or correct its name",
    ),
    Message(
        "dependency-variants",
        CauseKind.DEPENDENCY,
        ("No multi-variant deps found", "variants of '...' dependency in easyconfigs using"),
        "The pull request brings a second version of a dependency into one toolchain generation",
        "Use the version that the other easyconfigs of this generation use, or ask for an exception in upstream's test",
    ),
)
