"""Turns an easyconfig or a patch into the facts that the observed layer keeps."""

from __future__ import annotations

import re

from ecgen.easyconfig.model import Easyconfig
from ecgen.files import sha256
from ecgen.kb.schema import PATCH_NAME, Observation, PatchFacts
from ecgen.patches.patch import Patch
from ecgen.patches.touched import changed_tests, fingerprint, named_tests
from ecgen.suites import SUITE_NAME, tidy_suite
from ecgen.target import find_arch


def observe(easyconfig: Easyconfig, release: str | None = None) -> Observation:
    """Only what can be carried to another easyconfig as it is."""
    target = easyconfig.target
    patches = [
        patch
        for patch in easyconfig.patches
        if re.fullmatch(PATCH_NAME, patch.name) and not (patch.subdir or patch.options or patch.is_copied)
    ]
    return Observation(
        file=easyconfig.path.name if release is None else easyconfig.file_name,
        release=release,
        version=easyconfig.version,
        toolchain=str(target.toolchain),
        gcc=target.gcc,
        python=target.python,
        cuda=target.cuda,
        sources={name: sums[0] for name in easyconfig.sources if name and (sums := easyconfig.checksums_of(name))},
        patches={patch.name: next(iter(easyconfig.checksums_of(patch.name)), None) for patch in patches},
        patch_levels={patch.name: patch.level for patch in patches if patch.level is not None},
        exclusions=_exclusions(easyconfig),
        environment=easyconfig.test_command.plain_environment,
        build_environment={
            name: value
            for name, value in easyconfig.environment("build").items()
            if re.fullmatch(r"[\w./=,+-]*", value)
        },
        cuda_dependencies=[
            (found.name, found.version, found.suffix, found.toolchain is not None and found.toolchain.name == "system")
            for found in easyconfig.dependencies()
            if found.needs_cuda and found.version
        ],
    )


def _exclusions(easyconfig: Easyconfig) -> dict[str, list[str]]:
    """With keys and names as they should have been spelt."""
    exclusions: dict[str, list[str]] = {}
    for key, names in easyconfig.exclusions.items():
        arch = find_arch(key) if key else ""
        if arch is None:
            continue
        suites = [*exclusions.get(arch, ()), *map(tidy_suite, " ".join(names).split())]
        exclusions[arch] = [suite for suite in dict.fromkeys(suites) if re.fullmatch(SUITE_NAME, suite)]
    return exclusions


def patch_facts(content: bytes) -> PatchFacts:
    patch = Patch.parse(content)
    files = sorted({diff.likely_path for diff in patch.files})
    return PatchFacts(sha256(content), fingerprint(patch), files, changed_tests(patch), named_tests(patch))
