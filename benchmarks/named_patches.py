"""Takes out each patch that is named after the one case it changes, and lets that case fail."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import ecgen, fresh, report
from tests.support import PYTORCH, SOURCE_BUILDS, parsed, without


class Sample(NamedTuple):
    easyconfig: Path
    patch: str
    suite: str
    case: str


def samples() -> Iterator[Sample]:
    """Chosen from the text of the patch, and not by ecgen's own reading of it."""
    for path in SOURCE_BUILDS:
        values = parsed(path)
        excluded = tuple(name.strip() for name in values["excluded_tests"][""])
        for patch in values["patches"]:
            text = (PYTORCH / patch).read_text(errors="replace")
            suites = re.findall(r"(?m)^\+\+\+ \S*?/test/(\S+)\.py", text)
            for case in re.findall(r"(?<![a-z])test_\w+", patch):
                stem = re.sub(r"_(cpu|cuda)(_\w+)?$", "", case)
                if (
                    len(suites) == 1
                    and re.search(rf"def ({case}|{stem})\(", text)
                    and not suites[0].startswith(excluded)
                ):
                    yield Sample(path, patch, suites[0], case)


def first_fixes(sample: Sample, folder: Path) -> list[str | None]:
    """For a log that names the class, one that does not, and one that names neither class nor suite."""
    easyconfig = folder / sample.easyconfig.name
    easyconfig.write_bytes(without(sample.easyconfig.read_bytes(), sample.patch))
    listed = f"Found 1 individual tests with failed assertions: {sample.case}\n"
    logs = [
        f"FAILED [0.1s] {sample.suite}.py::TestSome::{sample.case} - AssertionError\n{sample.suite} 1/1 failed!\n",
        f"{listed}Failed tests (suites/files):\n{sample.suite} 1/1 (1 failed, 10 passed)\n",
        listed,
    ]
    for number, text in enumerate(logs):
        (folder / f"{number}.log").write_text(text)
    runs = ecgen("triage", "0.log", "1.log", "2.log", "--easyconfig", easyconfig, cwd=folder)["runs"]
    return [next((fix["value"] for fix in run["failures"][0]["fixes"]), None) for run in runs]


def run(scratch: Path) -> None:
    results = {sample: first_fixes(sample, fresh(scratch)) for sample in samples()}
    for at, form in enumerate(("with its class", "without its class", "without class or suite")):
        missed = [sample.patch for sample, fixes in results.items() if fixes[at] != sample.patch]
        share = 1 - len(missed) / len(results)
        figure = f"{len(results) - len(missed)} of {len(results)} ({share:.1%}) {sorted(set(missed)) or ''}"
        report(f"the patch is the first fix for its case, {form}", figure, share >= 0.95, "95%")
