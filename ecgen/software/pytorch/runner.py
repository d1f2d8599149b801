"""What PyTorch's run_test.py does: which suites it knows, and how it starts them."""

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

_FILES_WITH_SUITES = ("tools/testing/discover_tests.py", "test/run_test.py")
_SERIAL = ("RUN_PARALLEL_BLOCKLIST", "CI_SERIAL_LIST", "ONNX_SERIAL_LIST", "JIT_EXECUTOR_TESTS", "CUSTOM_HANDLERS")
_SUBPROCESS_HANDLERS = ("test_distributed", "run_test_with_subprocess")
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
# Greatest absolute difference: 0.02 at index (1,) (up to 1e-05 allowed), and then the relative one
_DIFFERENCE = re.compile(rf"(?:Greatest a|A)bsolute {_MEASURED}\s+(?:E +)?(?:Greatest r|R)elative {_MEASURED}")


def suite_names(source: PatchedSource) -> set[str] | None:
    """Return the names that `-x` accepts, but for `cpp/`, which come from a build, or None if they cannot be read."""
    for path in _FILES_WITH_SUITES:
        module = parse_python(source.read(path))
        names = None
        for statement in module.body if module else ():
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "TESTS":
                names = _evaluate_suites(statement.value, names, source)
            elif isinstance(statement, ast.AugAssign) and ast.unparse(statement.target) == "TESTS":
                names = _evaluate_suites(ast.BinOp(ast.Name("TESTS"), statement.op, statement.value), names, source)
        if names is not None:
            return names
    return None


class PyTorchRunner(Runner):
    """Starts suites from a folder that has the easyconfig's patches in it, as a build leaves it."""

    name = "run_test"
    package = "torch"
    tests_folder = "test"
    reports_folder = "test-reports"

    def __init__(self, source: Source) -> None:
        if not source.path.is_dir() or not source.has_folder("test"):
            raise EcgenError("tests can only run from a folder that has test/; pass the build's source", source.path)
        super().__init__(source.path)
        self._source = source

    def arguments(self, suite: str) -> list[str] | None:
        if suite == self.name:
            return [f"{self.name}.py", "--help"] if self._source.is_file(f"test/{self.name}.py") else None
        content = self._source.read(f"test/{suite}.py") if self._is_suite(suite) else None
        if content is None:
            return None
        # As a script, a suite also gets what its main block sets up. Older ones cannot hand that on to pytest.
        has_main_module_option = b"--use-main-module" in (self._source.read("test/conftest.py") or b"")
        # That plugin has the options of PyTorch's own. pytest.ini turns it off too, but a source may lack that file.
        options = ["-p", "no:pytest-shard"] if self._source.is_file("test/pytest_shard_custom.py") else []
        if has_main_module_option and re.search(rb"(?s)__main__.*\brun_tests\(", content):
            return [*self._python_options(suite), f"{suite}.py", "--use-pytest", *options]
        return [*self._python_options(suite), "-m", "pytest", f"{suite}.py", *options]

    def default_variables(self, cores: int) -> dict[str, str]:
        # Rounding depends on the number of threads.
        return {"MAX_JOBS": str(cores), "OMP_NUM_THREADS": str(max(4, cores // 4))}

    def variables(self, suite: str, inherited: Mapping[str, str], folder: Path) -> dict[str, str]:
        variables = {name: value for name, value in inherited.items() if name not in (*_UNWANTED, *_CACHES)}
        variables |= _AS_THE_EASYBLOCK
        (folder / "cache").mkdir()
        variables |= {name: str(folder / "cache") for name in ("XDG_CACHE_HOME", "TRITON_HOME", "TORCH_EXTENSIONS_DIR")}
        if self._is_handled_by("test_distributed", suite):  # once for each backend, which variables name
            for name in ("barrier", "test_dir"):
                (folder / name).mkdir()
            variables = {"BACKEND": "gloo", "WORLD_SIZE": "3", **variables, "TEMP_DIR": str(folder)}
        return variables

    def must_run_alone(self, case: CaseId) -> bool:
        if self._is_serial(case.suite) or _SHARED_HARDWARE.search(str(case)):
            return True
        suite = (self._source.read(case.path) or b"").decode(errors="replace")
        return any(f"{case.case}_".startswith(f"{function}_") for function in _MARKED_SERIAL.findall(suite))

    def changes(self, patches: Sequence[bytes], site: Path, traceback: str = "") -> dict[str, bytes | None]:
        patched = PatchedSource(_AsInstalled(self._source, site))
        changed: list[str] = []
        for content in patches:
            result = patched.apply(Patch.parse(content))
            paths = [file.path for file in result.files]
            for path in paths:
                is_in_use = path.endswith(".py") and f'/{path}", line' in traceback
                if not is_in_use and (cause := _why_not_triable(path)):
                    raise NotTriable(f"the patch changes {path}, {cause}")
            if result.problem:
                raise DoesNotApply(f"the patch does not apply: {result.problem}")
            if result.unverified or not paths:
                raise NotTriable("the patch does not apply: its files are not here")
            changed += paths
        return {path: patched.read(path) for path in changed}

    def is_installed(self, path: str) -> bool:
        return _is_module(path)

    def difference(self, error: str) -> Difference | None:
        measured = _DIFFERENCE.search(error)
        if measured is None:
            return None
        absolute, atol, relative, rtol = (float(number or 0) for number in measured.groups())
        return Difference(absolute, relative, atol, rtol, is_of_integers=measured[1].isdigit())

    def _python_options(self, suite: str) -> list[str]:
        """Return -bb as the runner passes it since 1.13. It does not reach cases that get a process of their own."""
        runner = self._source.read("test/run_test.py")
        is_older = runner is not None and b"sys.executable" in runner and b"-bb" not in runner
        in_subprocesses = any(self._is_handled_by(function, suite) for function in _SUBPROCESS_HANDLERS)
        return [] if is_older or in_subprocesses else ["-bb"]

    def _is_suite(self, name: str) -> bool:
        """Whether a name is that of a suite. It comes from a log, and must not lead to any other script."""
        if not re.fullmatch(SUITE_NAME, name):
            return False
        return _NAMED_AS_A_TEST.search(name) is not None or name in (suite_names(PatchedSource(self._source)) or ())

    @cached_property
    def _assignments(self) -> list[tuple[str, ast.expr]]:
        """The variables at the top of run_test.py, with their values."""
        module = parse_python(self._source.read("test/run_test.py"))
        statements = module.body if module else []
        return [(ast.unparse(node.targets[0]), node.value) for node in statements if isinstance(node, ast.Assign)]

    def _is_serial(self, suite: str) -> bool:
        """Whether run_test.py never starts the suite beside another."""
        nodes = (node for name, value in self._assignments if name in _SERIAL for node in ast.walk(value))
        return any(isinstance(node, ast.Constant) and node.value == suite for node in nodes)

    def _is_handled_by(self, function: str, suite: str) -> bool:
        """Whether run_test.py starts the suite through this function of its own."""
        for name, handlers in self._assignments:
            if name == "CUSTOM_HANDLERS" and isinstance(handlers, ast.Dict):
                keys = [key for key, handler in zip(handlers.keys, handlers.values) if ast.unparse(handler) == function]
                return any(isinstance(key, ast.Constant) and key.value == suite for key in keys)
        return False


def _evaluate_suites(node: ast.expr, so_far: set[str] | None, source: PatchedSource) -> set[str] | None:
    if isinstance(node, ast.List):
        return _read_strings(node)
    if isinstance(node, ast.Name) and node.id == "TESTS":
        return so_far
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        left, right = _evaluate_suites(node.left, so_far, source), _evaluate_suites(node.right, so_far, source)
        return None if left is None or right is None else left | right
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "discover_tests":
        return _discover_suites(node, source)
    return None


def _discover_suites(call: ast.Call, source: PatchedSource) -> set[str]:
    """Return what this call of PyTorch's `discover_tests` would find."""
    lists = {keyword.arg: _read_strings(keyword.value) for keyword in call.keywords}
    blocked_prefixes = tuple(lists.get("blocklisted_patterns", ()))
    suites = set()
    for path in source.files_in("test"):
        suite = path.removeprefix("test/").removesuffix(".py")
        is_test = path.endswith(".py") and _NAMED_AS_A_TEST.search(path) and "/." not in path
        if is_test and not suite.startswith(blocked_prefixes):
            suites.add(suite)
    return (suites - lists.get("blocklisted_tests", set())) | lists.get("extra_tests", set())


def _read_strings(node: ast.expr) -> set[str]:
    items = node.elts if isinstance(node, (ast.List, ast.Tuple)) else []
    return {item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)}


def _why_not_triable(path: str) -> str | None:
    if path == "test/run_test.py":
        return "which a trial does not use"
    is_test = path.startswith("test/") and not path.startswith("test/cpp/") and not path.endswith("CMakeLists.txt")
    is_installed_as_it_is = _is_module(path) and "/csrc/" not in path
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
