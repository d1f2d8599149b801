"""PyTorch: its easyblock, its source, its runner and its tests."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ecgen.easyconfig.model import Easyconfig
from ecgen.software.base import Software, Tests
from ecgen.software.pytorch.layout import PyTorchLayout
from ecgen.software.requirements import Need, Requirement
from ecgen.suites import tidy_suite
from ecgen.text import natural, shell_command

if TYPE_CHECKING:
    from ecgen.kb.schema import PatchFacts
    from ecgen.patches.apply import PatchedSource

# What PyTorch's generators append to the name of a test function.
_GENERATED = re.compile(r"(?:^|_)(?:cpu|cuda|meta|xpu|mps|lazy|dynamic_shapes|True|False)(?:_|$)|^\[")


class PyTorch(Software):
    """PyTorch, built from its source."""

    has_knowledge = True
    runner = "run_test.py"
    only_for_cuda = ("Triton",)

    def __init__(self) -> None:
        super().__init__("PyTorch")
        self.layout = PyTorchLayout(self.name)

    def has_own_easyblock(self, easyconfig: Easyconfig) -> bool:
        return easyconfig.get("easyblock", "EB_PyTorch") == "EB_PyTorch"

    def preferred_version(self, dependency: str) -> str:
        return "3." if dependency == "CMake" else ""  # the easyblock stops at any other CMake

    def requirements(self, source: PatchedSource, cuda: str | None) -> list[Requirement]:
        from ecgen.software.pytorch.requirements import own_requirements

        # Its pyproject.toml is for pip's own environment, and lists tools such as cmake and ninja as packages.
        general = (it for it in super().requirements(source, cuda) if it.need is not Need.BUILD or it.specifier)
        return [*general, *own_requirements(source, cuda)]

    def new_packages(self, source: PatchedSource, old_source: PatchedSource) -> list[Requirement]:
        from ecgen.software.pytorch.requirements import new_packages

        return list(new_packages(source, old_source))

    def tests(self, source: PatchedSource, version: str) -> Tests:
        from ecgen.software.pytorch.tests import PyTorchTests

        return PyTorchTests(source)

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
            words = ["python", "test/run_test.py", "-i", suite]
        elif "[" in case:
            words = ["pytest", "::".join(filter(None, (f"test/{suite}.py", cls, case)))]
        elif cls:
            words = ["python", f"test/{suite}.py", f"{cls}.{case}"]
        else:
            words = ["python", f"test/{suite}.py", "-k", case]
        return shell_command([*variables, *words])

    def functions_behind(self, case: str) -> list[str]:
        cuts = [found.start() for found in re.finditer(r"[_\[]", case[:400])][1:]
        return [case, *(case[:cut] for cut in reversed(cuts) if _GENERATED.search(case[cut:]))]

    def suites_of(self, patch: PatchFacts) -> list[str]:
        return [tidy_suite(path) for path in patch.files if path.startswith("test/") and path.endswith(".py")]

    def runs(self, suite: str, test_file: str) -> bool:
        # test_jit runs jit/*, and test_torchinductor_dynamic_shapes runs test_torchinductor.
        folder = test_file.partition("/")[0]
        return suite.startswith((test_file, f"test_{folder}")) or ("dynamic_shapes" in suite and folder in suite)
