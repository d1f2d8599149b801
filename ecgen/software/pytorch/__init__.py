"""PyTorch: its easyblock, its source, its runner and its tests."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.patches.source import Layout, Source
from ecgen.software.base import Software
from ecgen.software.requirements import Need, Requirement
from ecgen.suites import tidy_suite
from ecgen.text import natural, shell_command

if TYPE_CHECKING:
    from ecgen.kb.schema import PatchFacts
    from ecgen.patches.apply import PatchedSource
    from ecgen.software.pytorch.tests import Tests

# What PyTorch's generators append to the name of a test function.
_GENERATED = re.compile(r"(?:^|_)(?:cpu|cuda|meta|xpu|mps|lazy|dynamic_shapes|True|False)(?:_|$)|^\[")
# run_test.py first builds an extension for these, or picks a backend, or they are no Python file.
_SET_UP_BY_THE_RUNNER = re.compile(
    r"cpp/|doctests|test_autoload_|test_cpp_extensions_(?:aot|open_device)|test_transformers_privateuse1"
    r"|distributed/(?:test_distributed_(?:spawn|fork)|algorithms/quantization/)"
)


class PyTorch(Software):
    """PyTorch, built from its source."""

    has_knowledge = True
    own_packages = ("torch", "functorch", "torchgen", "caffe2")
    runner = "run_test.py"
    only_for_cuda = ("Triton",)

    def __init__(self) -> None:
        super().__init__("PyTorch")
        self.layout = _Layout(self.name)

    def has_own_easyblock(self, easyconfig: Easyconfig) -> bool:
        return easyconfig.get("easyblock", "EB_PyTorch") == "EB_PyTorch"

    def preferred_version(self, dependency: str) -> str:
        return "3." if dependency == "CMake" else ""  # the easyblock stops at any other CMake

    def requirements(self, source: PatchedSource, cuda: str | None) -> list[Requirement]:
        from ecgen.software.pytorch.requirements import own_requirements

        # Its pyproject.toml is for pip's own environment, and lists tools such as cmake and ninja as packages.
        stated = super().requirements(source, cuda)
        general = [requirement for requirement in stated if requirement.need is not Need.BUILD or requirement.specifier]
        return [*general, *own_requirements(source, cuda)]

    def tested_with(self, source: PatchedSource) -> list[Requirement]:
        from ecgen.software.pytorch.requirements import ci_requirements

        return [*super().tested_with(source), *ci_requirements(source)]

    def new_packages(self, source: PatchedSource, old_source: PatchedSource) -> list[Requirement]:
        from ecgen.software.pytorch.requirements import new_packages

        return list(new_packages(source, old_source))

    def tests(self, source: PatchedSource) -> Tests:
        from ecgen.software.pytorch.tests import Tests

        return Tests(source)

    def exclusion_name(self, suite: str, version: str | None) -> str:
        if version and natural(version) < natural("1.5"):
            return suite.removeprefix("test_")
        return suite

    def test_command(self, suite: str | None, cls: str | None, case: str | None, hint: str | None) -> str | None:
        if suite is None:
            return None
        # Of the log's own command only the variables are taken, which pick the sample or the mode.
        variables = re.findall(r"(?<!\S)PYTORCH_\w+=[\w.-]+(?!\S)", hint or "", re.ASCII)
        if case is None:
            words = [self.runner, "-i", suite]
        elif _SET_UP_BY_THE_RUNNER.match(suite):
            words = [self.runner, "-i", suite, "--", "-k", case.partition("[")[0]]
        elif cls is None:  # it may be a plain function, which only pytest finds
            words = ["-m", "pytest", *([f"{suite}.py::{case}"] if "[" in case else [f"{suite}.py", "-k", case])]
        elif "[" in case:
            words = ["-m", "pytest", f"{suite}.py::{cls}::{case}"]
        else:
            words = [f"{suite}.py", f"{cls}.{case}"]
        return _as_the_easyblock(words, variables)

    def runner_command(self) -> str:
        return _as_the_easyblock([self.runner, "--help"], [])

    def functions_behind(self, case: str) -> list[str]:
        cuts = [separator.start() for separator in re.finditer(r"[_\[]", case[:400])][1:]
        return [case, *(case[:cut] for cut in reversed(cuts) if _GENERATED.search(case[cut:]))]

    def suites_of(self, patch: PatchFacts) -> list[str]:
        return [tidy_suite(path) for path in patch.files if path.startswith("test/") and path.endswith(".py")]

    def runs(self, suite: str, test_file: str) -> bool:
        # test_jit runs jit/*, and test_torchinductor_dynamic_shapes runs test_torchinductor.
        folder = test_file.partition("/")[0]
        return suite.startswith((test_file, f"test_{folder}")) or ("dynamic_shapes" in suite and folder in suite)


def _as_the_easyblock(arguments: list[str], variables: list[str]) -> str:
    """Run Python in test/, since in the folder above it a child process would import the source's torch."""
    return f"(cd test && {shell_command(['SANDCASTLE=1', *variables, 'python', *arguments])})"


class _Layout(Layout):
    """What a source of PyTorch looks like, also one without its submodules or from a binary package."""

    top_folders = ("test", "torch")

    def validate(self, source: Source) -> None:
        if not source.has_folder("test") and not source.has_folder("torch"):
            raise EcgenError("is not a PyTorch source: it has neither test/ nor torch/", source.path)

    def version_of(self, source: Source) -> str | None:
        if built := re.search(rb"__version__ = ['\"]([0-9]+\.[0-9]+\.[0-9]+)", source.read("torch/version.py") or b""):
            return built[1].decode()
        # In a release, version.txt may name the first of its series (2.0.0a0 in 2.0.1), so that gives `2.0`.
        stated = re.match(rb"[0-9]+\.[0-9]+(\.[0-9]+(?![0-9a]))?", source.read("version.txt") or b"")
        return stated[0].decode() if stated else None

    def lacks_part(self, source: Source, path: str) -> bool:
        parts = path.split("/")
        if parts[0] == "third_party" and len(parts) > 2:
            return not source.has_folder("/".join(parts[:2]))
        if source.is_file("setup.py"):
            return False
        # What a binary package holds: the tests, and the Python files of some other folders.
        return not source.has_folder(parts[0]) or not (parts[0] == "test" or path.endswith(".py"))

    def is_vendored(self, path: str) -> bool:
        return "/third_party/" in f"/{path}" and not path.endswith("/makefiles/version.mk")  # NCCL's is read

    def neighbourhood(self, path: str) -> str:
        return "torch/testing" if path.startswith("torch/testing/") else super().neighbourhood(path)
