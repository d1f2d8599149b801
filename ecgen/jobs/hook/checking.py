"""What `check` says of a build that is about to begin, and which of that is certain to fail it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ecgen.easyconfig.model import Easyconfig
from ecgen.files import MB, read_bytes
from ecgen.jobs.check import check
from ecgen.jobs.hook.protocol import Build
from ecgen.rules import exclusion_py, runtest_percent, suite_unknown
from ecgen.rules.inputs import BuildInputs
from ecgen.software import software_of
from ecgen.suites import SUITE_NAME

_STEPS_BEFORE_TESTS = ("configure", "build")
# Site's hooks that name one of these may have changed it, or may yet.
_ABOUT_THE_COMMAND = ("runtest", "skipsteps", "skip_test_step", "test_step", "pre_run_shell_cmd_hook")
_ABOUT_EXCLUSIONS = ("excluded_tests", "ignore_test_failure")


def findings(build: Build) -> list[str]:
    settings = build.settings
    result = check(
        build.easyconfig,
        source=build.source,
        knowledge=settings.knowledge,
        no_builtin_knowledge=settings.no_builtin_knowledge,
        robot_paths=build.search_path,
    )
    name = Path(build.easyconfig).name
    notes = [f"warning: {name}:{it.line or 1}: {it.code}: {it.message}" for it in result.findings]
    return notes or [f"checked {name} on its source, and found nothing"]


def certain_failures(build: Build) -> list[str]:
    """The faults of the easyconfig that the build still has, and that nothing can make harmless any more."""
    written = build.as_written()
    built = build.as_built(written)
    if not software_of(built).has_own_easyblock(built) or not _runs_tests(build, built):
        return []
    if _site_names(build, _ABOUT_THE_COMMAND):
        return []
    in_file = set(_faults(build, written))
    return [fault for fault in _faults(build, built) if fault in in_file]


def _runs_tests(build: Build, built: Easyconfig) -> bool:
    is_skipped = "skip_test_step" in build.options or "test" in built.values.get("skipsteps", ())
    return not is_skipped and built.values.get("stop") not in _STEPS_BEFORE_TESTS


def _site_names(build: Build, words: tuple[str, ...]) -> bool:
    text = read_bytes(Path(build.settings.chain), 16 * MB) if build.settings.chain else b""
    return any(word.encode() in text for word in words)


def _faults(build: Build, easyconfig: Easyconfig) -> Iterator[str]:
    # The source has its patches by now, so it shows the very suites that the runner will find.
    exclusions = {"": _effective_exclusions(build, easyconfig)}
    easyconfig = easyconfig.with_values(easyconfig.values | {"patches": [], "excluded_tests": exclusions})
    workspace = build.workspace()
    finder = workspace.finder(easyconfig)
    inputs = BuildInputs(easyconfig, finder, workspace.sources.open(easyconfig, finder))
    rules = [exclusion_py, suite_unknown]
    # This one crashes eb itself, which --ignore-test-failure does not catch.
    if _cannot_be_formatted(str(easyconfig.values.get("runtest"))):
        rules.append(runtest_percent)
    for rule in rules:
        yield from (fault.message for fault in rule.check(inputs))


def _effective_exclusions(build: Build, easyconfig: Easyconfig) -> list[str]:
    """The names that reach the runner as they stand, if its refusal fails the build."""
    if "ignore_test_failure" in build.options or _site_names(build, _ABOUT_EXCLUSIONS):
        return []
    runner = re.escape(software_of(easyconfig).runner)
    if not re.search(rf"{runner}[^;|&#\n]*%\(excluded_tests\)s[^;|\n]*\Z", easyconfig.test_command.text):
        return []
    names = [name for arch in ("", build.arch) for item in easyconfig.exclusions.get(arch, ()) for name in item.split()]
    # After an option or a word that the shell expands, there is no telling what the runner gets.
    are_plain = all(re.fullmatch(rf"{SUITE_NAME}(\.py)?", name) for name in names)
    return names if are_plain else []


def _cannot_be_formatted(command: str) -> bool:
    """Python takes one `% s`, as in `50% slower`, for a conversion."""
    rest = re.sub(r"%%|%\(\w+\)s", "/", command)
    return "%" in re.sub(r"%[-+ #0-9.]*[sra]", "", rest, count=1)
