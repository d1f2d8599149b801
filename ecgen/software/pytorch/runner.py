"""Starts a suite as run_test.py does, for trials."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from ecgen.errors import EcgenError
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch
from ecgen.patches.outline import parse_python
from ecgen.patches.source import Folder, Source
from ecgen.suites import SUITE_NAME, CaseId
from ecgen.trials.model import Difference, DoesNotApply, NotTriable, Runner

_FILES = ("tools/testing/discover_tests.py", "test/run_test.py")
_SERIAL = ("RUN_PARALLEL_BLOCKLIST", "CI_SERIAL_LIST", "ONNX_SERIAL_LIST", "JIT_EXECUTOR_TESTS", "CUSTOM_HANDLERS")


def suite_names(tree: PatchedSource) -> set[str] | None:
    """The names that `-x` accepts, but for `cpp/`, which come from a build. None if this source does not tell."""
    for path in _FILES:
        module = parse_python(tree.read(path))
        names = None
        for statement in module.body if module else ():
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "TESTS":
                names = _names(statement.value, names, tree)
            elif isinstance(statement, ast.AugAssign) and ast.unparse(statement.target) == "TESTS":
                names = _names(ast.BinOp(ast.Name("TESTS"), statement.op, statement.value), names, tree)
        if names is not None:
            return names
    return None


def serial_suites(tree: PatchedSource) -> set[str]:
    """Those that the runner never starts beside another."""
    nodes = (node for name, value in _assignments(tree) if name in _SERIAL for node in ast.walk(value))
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def suites_handled_by(function: str, tree: PatchedSource) -> set[str]:
    """The suites that the runner starts through this function of its own."""
    for name, handlers in _assignments(tree):
        if name == "CUSTOM_HANDLERS" and isinstance(handlers, ast.Dict):
            pairs = zip(handlers.keys, map(ast.unparse, handlers.values))
            return _strings(ast.List([key for key, handler in pairs if key and handler == function]))
    return set()


def _assignments(tree: PatchedSource) -> list[tuple[str, ast.expr]]:
    module = parse_python(tree.read("test/run_test.py"))
    statements = module.body if module else []
    return [(ast.unparse(node.targets[0]), node.value) for node in statements if isinstance(node, ast.Assign)]


def _names(node: ast.expr, so_far: set[str] | None, tree: PatchedSource) -> set[str] | None:
    if isinstance(node, ast.List):
        return _strings(node)
    if isinstance(node, ast.Name) and node.id == "TESTS":
        return so_far
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        left, right = _names(node.left, so_far, tree), _names(node.right, so_far, tree)
        return None if left is None or right is None else left | right
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "discover_tests":
        lists = {keyword.arg: _strings(keyword.value) for keyword in node.keywords}
        files = (
            path for path in tree.files_in("test") if path.rpartition("/")[2].startswith("test_") and "/." not in path
        )
        found = {path[len("test/") : -len(".py")] for path in files if path.endswith(".py")}
        blocked = tuple(lists.get("blocklisted_patterns", ()))
        found = {name for name in found if not name.startswith(blocked)} - lists.get("blocklisted_tests", set())
        return found | lists.get("extra_tests", set())
    return None


def _strings(node: ast.expr) -> set[str]:
    items = node.elts if isinstance(node, (ast.List, ast.Tuple)) else []
    return {item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)}


_PACKAGES = ("torch/", "functorch/")
_AS_THE_EASYBLOCK = {"SANDCASTLE": "1", "SKIP_TEST_BOTTLENECK": "1"}
# With these, tests are tried again, lists are downloaded, or reports are written that the easyblock would count.
_UNWANTED = (
    "CI",
    "EASYBUILD_WRITE_PYTORCH_TEST_REPORTS",
    "PYTORCH_RETRY_TEST_CASES",
    "PYTORCH_OVERRIDE_FLAKY_SIGNAL",
    "PYTORCH_TEST_RERUN_DISABLED_TESTS",
)
# The easyblock unsets these, so that no test finds what an earlier one has compiled or loaded.
_CACHES = (
    "PYTORCH_KERNEL_CACHE_PATH",
    "TORCH_HOME",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "TRITON_DUMP_DIR",
    "TRITON_OVERRIDE_DIR",
)
# Inductor's cases may use a GPU whatever their names, and they compile on all cores.
_SHARED_HARDWARE = re.compile(r"(?i)^inductor/|distributed|multiprocess|cuda|gpu|nccl|cudnn|triton|xpu|(?<![a-z])mps")
_NAMED_AS_A_TEST = re.compile(r"(?:^|/)test_[^/]*$")
_MARKED_SERIAL = re.compile(r"@serialTest\b.*?def (\w+)", re.S)
_NUMBER = r"(nan|inf|[0-9][0-9.e+-]*)"
_MEASURED = rf"difference: {_NUMBER}(?: at index (?:\([^)\n]*\)|\d+))?(?: \(up to {_NUMBER} allowed\))?"
_DIFFERENCE = re.compile(rf"(?:Greatest a|A)bsolute {_MEASURED}\s+(?:E +)?(?:Greatest r|R)elative {_MEASURED}")


class PyTorchRunner(Runner):
    """For a source that is a folder, with the easyconfig's patches in it, as a build leaves it."""

    package = "torch"
    tests_folder = "test"
    reports_folder = "test-reports"

    def __init__(self, source: Source) -> None:
        if not source.path.is_dir() or not source.has_folder("test"):
            raise EcgenError("tests can only run from a folder that has test/; pass the build's source", source.path)
        super().__init__(source.path)
        self._source = source

    def arguments(self, suite: str) -> list[str] | None:
        content = self._source.read(f"test/{suite}.py") if self._is_suite(suite) else None
        if content is None:
            return None
        # As a script, a suite also gets what its main block sets up. Older ones cannot hand that on to pytest.
        if self._has_main_module_option and re.search(rb"(?s)__main__.*\brun_tests\(", content):
            return [*self._python_options(suite), f"{suite}.py", "--use-pytest"]
        return [*self._python_options(suite), "-m", "pytest", f"{suite}.py"]

    def default_variables(self, cores: int) -> dict[str, str]:
        # Rounding depends on the number of threads.
        return {"MAX_JOBS": str(cores), "OMP_NUM_THREADS": str(max(4, cores // 4))}

    def variables(self, suite: str, inherited: Mapping[str, str], folder: Path) -> dict[str, str]:
        variables = {name: value for name, value in inherited.items() if name not in (*_UNWANTED, *_CACHES)}
        variables |= _AS_THE_EASYBLOCK
        (folder / "cache").mkdir()
        variables |= {name: str(folder / "cache") for name in ("XDG_CACHE_HOME", "TRITON_HOME", "TORCH_EXTENSIONS_DIR")}
        if suite in self._per_backend:
            for name in ("barrier", "test_dir"):
                (folder / name).mkdir()
            variables = {"BACKEND": "gloo", "WORLD_SIZE": "3", **variables, "TEMP_DIR": str(folder)}
        return variables

    def must_run_alone(self, case: CaseId) -> bool:
        if case.suite in self._serial or _SHARED_HARDWARE.search(str(case)):
            return True
        suite = (self._source.read(f"test/{case.suite}.py") or b"").decode(errors="replace")
        return any(f"{case.case}_".startswith(f"{function}_") for function in _MARKED_SERIAL.findall(suite))

    def changes(self, patches: Sequence[bytes], site: Path) -> dict[str, bytes | None]:
        patched = PatchedSource(_AsInstalled(self._source, site))
        changed: list[str] = []
        for content in patches:
            result = patched.apply(Patch.parse(content))
            paths = [file.path for file in result.files]
            for path in paths:
                if cause := _why_not_triable(path):
                    raise NotTriable(f"the patch changes {path}, {cause}")
            if result.problem:
                raise DoesNotApply(f"the patch does not apply: {result.problem}")
            if result.unverified or not paths:
                raise NotTriable("the patch does not apply: its files are not here")
            changed += paths
        return {path: patched.read(path) for path in changed}

    def difference(self, error: str) -> Difference | None:
        measured = _DIFFERENCE.search(error)
        if measured is None:
            return None
        absolute, atol, relative, rtol = (float(number or 0) for number in measured.groups())
        return Difference(absolute, relative, atol, rtol, is_of_integers=measured[1].isdigit())

    def _python_options(self, suite: str) -> list[str]:
        """Since 1.13 the runner passes -bb, which does not reach cases that each get a process of their own."""
        runner = self._source.read("test/run_test.py")
        is_older = runner is not None and b"sys.executable" in runner and b"-bb" not in runner
        return [] if is_older or suite in self._in_subprocesses else ["-bb"]

    def _is_suite(self, name: str) -> bool:
        """The name comes from a log, and must not lead to any other script."""
        if not re.fullmatch(SUITE_NAME, name):
            return False
        return _NAMED_AS_A_TEST.search(name) is not None or name in (suite_names(PatchedSource(self._source)) or ())

    @cached_property
    def _has_main_module_option(self) -> bool:
        return b"--use-main-module" in (self._source.read("test/conftest.py") or b"")

    @cached_property
    def _serial(self) -> set[str]:
        return serial_suites(PatchedSource(self._source))

    @cached_property
    def _per_backend(self) -> set[str]:
        """The runner starts these once for each backend of torch.distributed, which it names in variables."""
        return suites_handled_by("test_distributed", PatchedSource(self._source))

    @cached_property
    def _in_subprocesses(self) -> set[str]:
        return self._per_backend | suites_handled_by("run_test_with_subprocess", PatchedSource(self._source))


def _why_not_triable(path: str) -> str | None:
    if path == "test/run_test.py":
        return "which a trial does not use"
    is_test = path.startswith("test/") and not path.startswith("test/cpp/") and not path.endswith("CMakeLists.txt")
    is_installed_as_it_is = path.startswith(_PACKAGES) and path.endswith(".py") and "/csrc/" not in path
    return None if is_test or is_installed_as_it_is else "which only takes effect in a new build"


class _AsInstalled(Folder):
    """The source, but with the Python files of its packages as they are installed."""

    def __init__(self, source: Source, site: Path) -> None:
        super().__init__(source.path, source.layout)
        self._site = Folder(site, source.layout)

    def is_file(self, path: str) -> bool:
        return self._site.is_file(path) if _is_module(path) else super().is_file(path)

    def read(self, path: str) -> bytes | None:
        return self._site.read(path) if _is_module(path) else super().read(path)


def _is_module(path: str) -> bool:
    return path.startswith(_PACKAGES) and path.endswith(".py")
