"""Where PyTorch's source says what it needs, beside the places that all packages have."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ecgen.patches.apply import PatchedSource
from ecgen.software.requirements import (
    CMAKE_LISTS,
    Need,
    Requirement,
    fatal_below,
    line_at,
    parse_requirement,
    requirements_in,
    text_of,
)

_NCCL_VERSION = "third_party/nccl/nccl/makefiles/version.mk"
_RUNNER = "test/run_test.py"
_WHEELS = ".github/scripts/generate_binary_build_matrix.py"
_CI_REQUIREMENTS = (".ci/docker/requirements-ci.txt", ".circleci/docker/requirements-ci.txt")
# import sympy, from optree.typing import PyTree
_IMPORT = re.compile(rb"\n *(?:import (\w+)(?=[.\n]| as |  #)|from (\w+)[\w.]* import )")
_LATE_IMPORT = re.compile(rb'try_import\("(\w+)"\)')  # try_import("onnx")
_LIBRARIES = {"cudnn": "cuDNN", "cusparselt": "cuSPARSELt", "nccl": "NCCL", "nvshmem": "NVSHMEM"}


def own_requirements(source: PatchedSource, cuda: str | None) -> Iterator[Requirement]:
    """Yield what PyTorch requires beyond its packaging files. `cuda` is None for a build without."""
    script = text_of(source, "setup.py")
    if match := re.search(r"(?m)^python_min_version = \(([0-9]+), ([0-9]+)", script):
        yield Requirement(Need.TOOL, "Python", f">={match[1]}.{match[2]}", "setup.py", line_at(script, match.start()))
    yield from _for_the_runner(source)
    options = text_of(source, CMAKE_LISTS)
    if "USE_CUDA" in options and "USE_FFMPEG" not in options:
        yield Requirement(Need.UNUSED, "FFmpeg", "", CMAKE_LISTS, 1)
    if cuda:
        yield from fatal_below(source, "cmake/public/cuda.cmake", "CUDA_VERSION", "CUDA")
        yield from fatal_below(source, "cmake/public/cuda.cmake", "CUDNN_VERSION", "cuDNN")
        # Of several places for one library, the first counts.
        pins = [*_pin_files(source, cuda), *_wheel_pins(source, cuda), *_bundled_nccl(source)]
        yield from {pin.name: pin for pin in reversed(pins)}.values()


def _for_the_runner(source: PatchedSource) -> Iterator[Requirement]:
    runner = text_of(source, _RUNNER)
    listed = re.search(r"def check_pip_packages\([^\n]*\n\s+packages = \[([^\]]*)\]", runner)
    if listed is None:
        return
    is_called = re.search(r"(?m)^ +check_pip_packages\(\)", runner)
    for name in re.finditer(r"(?m)^[^#\n]*?[\"']([\w.-]+)[\"']", listed[1]) if is_called else ():
        yield from parse_requirement(Need.TEST, name[1], _RUNNER, line_at(runner, listed.start(1) + name.start(1)))
    if "pytest-shard" not in listed[1]:
        yield Requirement(Need.UNUSED, "pytest-shard", "", _RUNNER, line_at(runner, listed.start()))


def _pin(name: str, version: str, file: str, line: int) -> Requirement:
    """Return a pin that also accepts one more number, which EasyBuild's version of a library may have."""
    return Requirement(Need.PIN, name, f"=={version}.*", file, line)


def _pin_files(source: PatchedSource, cuda: str) -> Iterator[Requirement]:
    major, minor = [*cuda.split("."), ""][:2]
    nccl = [f".ci/docker/ci_commit_pins/nccl{ending}.txt" for ending in (f"-cu{major}{minor}", f"-cu{major}", "")]
    for name, file in (("Triton", ".ci/docker/triton_version.txt"), *(("NCCL", file) for file in nccl)):
        if match := re.match(r"v?([0-9]+(?:\.[0-9]+)+)", text_of(source, file)):
            yield _pin(name, match[1], file, 1)


def _wheel_pins(source: PatchedSource, cuda: str) -> Iterator[Requirement]:
    """Yield what the wheels for this CUDA depend on, or else those for the nearest of its major version."""
    text = text_of(source, _WHEELS)
    major, minor = [*cuda.split("."), "0"][:2]
    blocks = list(re.finditer(rf'(?m)^ +"{re.escape(major)}\.([0-9]+)": \(\n((?: +"[^\n]*\n)+)', text))
    if not blocks or not minor.isdigit():
        return
    block = min(blocks, key=lambda match: abs(int(match[1]) - int(minor)))
    for match in re.finditer(rf"nvidia-({'|'.join(_LIBRARIES)})-cu[0-9]+==([0-9]+(?:\.[0-9]+)*)", block[2]):
        yield _pin(_LIBRARIES[match[1]], match[2], _WHEELS, line_at(text, block.start(2) + match.start()))


def _bundled_nccl(source: PatchedSource) -> Iterator[Requirement]:
    text = text_of(source, _NCCL_VERSION)
    numbers = re.findall(r"(?m)^NCCL_(?:MAJOR|MINOR|PATCH) *:= *([0-9]+)", text)
    if len(numbers) == 3:
        yield _pin("NCCL", ".".join(numbers), _NCCL_VERSION, line_at(text, text.find("NCCL_MAJOR")))


def new_packages(source: PatchedSource, old_source: PatchedSource) -> Iterator[Requirement]:
    """Yield what torch/ imports or its CI installs, and did not in the old release."""
    imported = _imports(old_source)
    yield from (requirement for name, requirement in _imports(source).items() if imported and name not in imported)
    if installed := {requirement.name for requirement in ci_requirements(old_source)}:
        yield from (
            requirement._replace(specifier="")
            for requirement in ci_requirements(source)
            if requirement.name not in installed
        )


def ci_requirements(source: PatchedSource) -> list[Requirement]:
    return [requirement for file in _CI_REQUIREMENTS for requirement in requirements_in(Need.OPTIONAL, source, file)]


def _imports(source: PatchedSource) -> dict[str, Requirement]:
    """Return the first place of each import. Python's own modules have no easyconfig, so they come to nothing."""
    by_name: dict[str, Requirement] = {}
    for file in (file for file in source.files_in("torch") if file.endswith(".py")):
        content = b"\n" + (source.read(file) or b"")
        for statement in (*_IMPORT.finditer(content), *_LATE_IMPORT.finditer(content)):
            name = next(filter(None, statement.groups())).decode()
            if name not in by_name:
                by_name[name] = Requirement(Need.OPTIONAL, name, "", file, content.count(b"\n", 0, statement.end()))
    return by_name
