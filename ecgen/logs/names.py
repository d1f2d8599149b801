"""The names of suites, cases and easyconfigs, as logs write them."""

from __future__ import annotations

import re
from sys import intern

# Every repetition is bounded and starts at the edge of a word, so that no line takes more than linear time.
_FILE = r"(?:test_[\w-]{1,100}|\w{1,60}_(?:test|example)|doctests)"
SUITE_PATH = rf"(?:[\w.-]{{1,60}}/){{0,8}}{_FILE}"
SUITE = rf"(?<![\w/.-])(?:{SUITE_PATH}|cpp/\w{{1,100}})(?![\w/])"
SHARD = r"(?: [0-9]{1,3}/[0-9]{1,3})?"
CASE = r"test\w{0,400}(?:[.-]\w{1,100}){0,10}(?:\[[^\]]{0,400}\]{1,3})?"
# A suite's file, classes and case, as pytest writes them.
NODE = (
    rf"(?<![\w/.-])(?P<file>[\w/.-]{{1,300}})\.py::(?:(?:\w{{1,200}}::){{0,3}}(?P<cls>\w{{1,200}})::)?(?P<case>{CASE})"
)
EASYCONFIG = r"[A-Za-z0-9][\w.+-]{0,200}?\.eb(?!\w)"
STAMP = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
LIMIT_IN_EASYCONFIG = r"^max_failed_tests = (\d{1,9})\b"
FAILED = r"fail(?<![\w.]fail)"  # as a cue, and not in a name
BATCH_SYSTEMS = ("slurmstepd", "srun: ", "=>> PBS", r"\[\d{4}-\S+\] error: \*\*\* ")  # how their lines start
BATCH_SYSTEM = "|".join(BATCH_SYSTEMS)
_BEFORE_A_SUITE = re.compile(r"^(?:dist-[\w-]+/|(?:.*/)?test/)")
_EASYBUILDS_TESTS = re.compile(r"\btest[./](easyconfigs|easyblocks|framework)[./]")


def software_of(easyconfig: str) -> str:
    """Give the part of an easyconfig's name before the version."""
    return re.split(r"(?<=.)-v?[0-9]", easyconfig.removesuffix(".eb"), maxsplit=1)[0]


def easyconfig_of(build_folder: re.Match[str]) -> str:
    """Name the easyconfig by the software, version and toolchain in the path of its build folder."""
    return "{}-{}-{}.eb".format(*build_folder.groups()).replace("-system-system", "")


def plain_suite(name: str) -> str:
    """Take off the prefix of a distributed backend, and the folder that all tests are in."""
    if "test/" in name or name.startswith("dist-"):
        name = _BEFORE_A_SUITE.sub("", name)
    return intern(name)  # a log names it many times, and each mention may be kept


def is_easybuilds_own(module: str, cls: str | None) -> bool:
    """The CI of the easyconfigs repository reports into the same threads."""
    return cls in ("EasyConfigTest", "StyleTest") or bool(_EASYBUILDS_TESTS.search(module))


def node_of(match: re.Match[str]) -> tuple[str, str | None, str]:
    return plain_suite(match["file"]), match["cls"] and intern(match["cls"]), match["case"]
