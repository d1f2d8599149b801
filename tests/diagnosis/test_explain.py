"""What an error means, in a test and in a step."""

import pytest

from ecgen.commands.options import open_workspace
from ecgen.diagnosis import diagnose_runs, explain
from ecgen.logs.model import Failure
from tests.diagnosis.builds import causes_of, entry_id, failed_command, failed_step, triage
from tests.helpers import write
from tests.logs.samples import run_of

NOT_CLOSE = "AssertionError: Tensor-likes are not close!"
WRAPPER = "RuntimeError: Process 1 exited with error code 10 and exception:"


@pytest.fixture(scope="module")
def workspace():
    return open_workspace((), True, "", None)


@pytest.fixture
def cause_of(workspace):
    def diagnose(error, details=(), where=None):
        failure = Failure("test_a", "A", "test_b", error=error, details=tuple(details), where=where)
        (build,) = diagnose_runs([run_of("test_a failed!\n")._replace(failures=[failure])], workspace)
        return build.failures[0]

    return diagnose


def differences(absolute, atol, relative, rtol):
    return [
        f"E   Greatest absolute difference: {absolute} at index (1,) (up to {atol} allowed)",
        f"E   Greatest relative difference: {relative} at index (1,) (up to {rtol} allowed)",
    ]


@pytest.mark.parametrize(
    ("error", "kind", "named"),
    [
        ("ModuleNotFoundError: No module named 'yaml'", "dependency", "yaml"),
        ("ImportError: /a/b/libc10.so: undefined symbol: _ZN3c10", "dependency", "libc10.so needs the symbol _ZN3c10"),
        ("ImportError: /lib64/libstdc++.so.6: version `GLIBCXX_3.4.30' not found", "dependency", "3.4.30"),
        ("ImportError: /a/libgomp.so.1: cannot allocate memory in static TLS block", "machine", "LD_PRELOAD"),
        ("AttributeError: module 'sympy' has no attribute 'Moon'", "dependency", "sympy"),
        ("AttributeError: module 'torch.fx' has no attribute 'moon'", "unknown", "moon"),
        ("PermissionError: [Errno 13] Permission denied: '/home/a/.triton'", "machine", "/home/a/.triton"),
        ("OSError: [Errno 122] Disk quota exceeded", "machine", "quota"),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB", "machine", "nvidia-smi"),
        ("RuntimeError: CUDA error: no kernel image is available for execution", "setting", "compute-capabilities"),
        ("[rank1]: RuntimeError: NCCL error in: a.cpp:1, unhandled system error", "machine", "NCCL_DEBUG"),
        ("nvcc fatal   : Unsupported gpu architecture 'compute_90'", "setting", "compute_90"),
        ("RuntimeError: test_nn failed! Received signal: SIGKILL", "machine", "memory"),
        ("RuntimeError: test_nn failed! Received signal: SIGILL", "setting", "--optarch"),
        ("RuntimeError: Process 0 terminated or timed out after 300.1 seconds", "unknown", "timeout"),
        ("torch 2.1.2 requires fsspec, which is not installed.", "dependency", "fsspec"),
        ("a 2.0 has requirement gast==0.2.2, but you have gast 0.3.2.", "dependency", "gast==0.2.2"),
        ("run_test.py: error: argument -x/--exclude: invalid choice: 'test_a' (choose", "runner", "test_a"),
        ('Lmod has detected the following error: The following module(s) are unknown: "a/1"', "dependency", "a/1"),
        ("fatal: The remote end hung up unexpectedly", "machine", "--fetch"),
        ("/usr/include/bits/mathcalls.h(79): error: exception specification is incompatible", "compiler", "CUDA"),
        ("hypothesis.errors.DeadlineExceeded: Test took 300ms", "test", "deadline"),
        ("RuntimeError: unexpected success index_add, torch.float16, cpu", "test", "passes"),
        ("RuntimeError: CUDA error: the provided PTX was compiled with an unsupported toolchain.", "machine", "driver"),
        ("RuntimeError: cuDNN error: CUDNN_STATUS_NOT_INITIALIZED", "dependency", "could not start"),
        ('RuntimeError: NVML_SUCCESS == r INTERNAL ASSERT FAILED at "a.cpp":8', "machine", "driver"),
        ("RuntimeError: Distributed package doesn't have NCCL built in", "setting", "(NCCL)"),
        ("ModuleNotFoundError: No module named 'numpy.core.tests'", "dependency", "numpy is installed"),
        ("ModuleNotFoundError: No module named 'tools.codegen'", "setting", "hides"),
        ("NameError: name 'scipy' is not defined", "dependency", "import"),
        ("a.py: error: unrecognized arguments: --shard-id=0 --reruns=2", "dependency", "shard and pytest-rerun"),
        ("AttributeError: module 'torch.cpu' has no attribute 'reset_peak_memory_stats'", "test", "GPU"),
        ("RuntimeError: dictionary changed size during iteration", "bug", "mistake"),
        ("OSError: /caffe2/test/cpp/jit:test_a: cannot open shared object file: No such file", "unknown", "not know"),
        ("OSError: [Errno 38] Function not implemented", "machine", "file system"),
        ("gcc: error: /a/generated/B.cpp: No such file or directory", "file", "generates"),
    ],
)
def test_the_kind_and_the_thing(cause_of, error, kind, named):
    cause = cause_of(error)
    assert cause.kind == kind
    assert named in cause.summary_and_advice


@pytest.mark.parametrize(
    ("error", "context", "kind"),
    [
        (NOT_CLOSE, differences("2.9e-05", "1e-05", "0.00044", "1.3e-06"), "test"),
        (NOT_CLOSE, differences("0.5", "1e-05", "2e-06", "1.3e-06"), "test"),
        (NOT_CLOSE, differences("2e-05", "1e-05", "inf", "1.3e-06"), "test"),
        (NOT_CLOSE, differences("0.02", "1e-05", "0.01", "1.3e-06"), "unknown"),
        (NOT_CLOSE, differences("1.0", "1e-05", "0.33", "1.3e-06"), "bug"),
        (NOT_CLOSE, differences("3.98", "0.5", "1324.7", "0.016"), "bug"),
        (NOT_CLOSE, differences("nan", "1e-05", "nan", "1.3e-06"), "bug"),
        (NOT_CLOSE, [], "unknown"),
        (NOT_CLOSE, differences("0.00195", "1e-05", "362.0", "0.001"), "test"),
        (NOT_CLOSE, differences("0.00195", "1e-05", "362.0", "1.3e-06"), "unknown"),
        ('AssertionError: "CUDA out of memory" does not match "something else"', [], "test"),
        ("AssertionError: False is not true", ["OSError: [Errno 28] No space left on device"], "machine"),
        ("ImportError:", ["liba.so: cannot open shared object file"], "dependency"),
        ("AssertionError: 11 not less than or equal to 1e-05 :", ["OSError: [Errno 13] Permission denied"], "bug"),
        ("AssertionError: Scalars are not equal!", ["Expected zero exit code but got -9 for pid: 7"], "machine"),
        ("AttributeError: module 'a' has no attribute 'b'", ['File "/u/.local/lib/python3.8/c.py", line 1'], "setting"),
        ("SyntaxError: invalid syntax", ["<<<<<<< HEAD"], "patch"),
        ("AssertionError: tensor(1.2e-05) not less than or equal to 1e-05 :", [], "test"),
        ("AssertionError: ", ["Not equal to tolerance rtol=1e-07, atol=0", "Max absolute difference: 7."], "bug"),
        (
            "AssertionError: ",
            ["Not equal to tolerance rtol=1e-07, atol=1e-6", "Max absolute difference: 2e-06"],
            "test",
        ),
        (WRAPPER, [NOT_CLOSE, *differences("2e-05", "1e-05", "2e-05", "1e-06")], "test"),
        (WRAPPER, ["ModuleNotFoundError: No module named 'a'"], "dependency"),
        ("Failed: Timeout >300s", ["OSError: [Errno 28] No space left on device"], "test"),
        ("RuntimeError: GET was unable to find an engine to execute", ["Could not load library liba.so"], "dependency"),
    ],
)
def test_the_context_decides(cause_of, error, context, kind):
    assert cause_of(error, context).kind == kind


@pytest.mark.parametrize(
    ("error", "where", "kind"),
    [
        ("ValueError: odd", "/sw/lib/python3.11/site-packages/scipy/stats/_stats.py:7", "dependency"),
        ("ValueError: odd", "/home/a/.local/lib/python3.11/site-packages/six.py:7", "setting"),
        ("KeyError: 'odd'", "/sw/site-packages/pytest_rerunfailures.py:7", "runner"),
        ("ValueError: odd", "/sw/site-packages/torch/_ops.py:7", None),
        ("ValueError: odd", "/sw/site-packages/numpy/testing/_private/utils.py:7", None),
        ("AssertionError: odd", "/sw/site-packages/sympy/core/add.py:7", None),
        ("ValueError: odd", "/build/test/test_a.py:7", None),
        ("ValueError: odd", None, None),
    ],
)
def test_the_package_that_raises_is_suspected(cause_of, error, where, kind):
    assert cause_of(error, where=where).kind == (kind or "unknown")


@pytest.mark.parametrize(
    ("error", "context"),
    [
        ("AssertionError: False is not true", ['    with self.assertRaisesRegex(Error, "CUDA out of memory"):']),
        ("AssertionError: False is not true", ["UserWarning: liba.so: cannot open shared object file"]),
        ("AssertionError: '' != 'a failed to import'", ["ModuleNotFoundError: No module named 'triton'"]),
        ("RuntimeError: the moon is wrong", ["Unexpected success"]),
    ],
)
def test_what_is_only_mentioned_is_no_cause(cause_of, error, context):
    assert cause_of(error, context).kind == "unknown"


def test_each_signature_is_explained_once(monkeypatch):
    texts = []
    find_best = explain.Matcher.find_best
    monkeypatch.setattr(explain.Matcher, "find_best", lambda *given: texts.append(given[1]) or find_best(*given))
    run = triage("".join(f"FAILED test_a.py::A::test_{n} - ValueError: {n} moons\n" for n in range(100)))
    assert (len(run.failures), [text for text in texts if text.startswith("ValueError")]) == (
        100,
        ["ValueError: 0 moons"],
    )


def traceback(error, *files):
    frames = "".join(f'  File "{file}", line 1, in <module>\n' for file in files)
    return f"Traceback (most recent call last):\n{frames}{error}"


def failed_import(name, error, *files):
    output = traceback(error, "<string>", *files)
    return failed_step(f'Sanity check failed: command "python -c "import {name}"" failed; output:\n{output}')


NO_MODULE = "ModuleNotFoundError: No module named '{}'".format
INSTALLED = "/sw/lib/python3.11/site-packages/{}/__init__.py".format


@pytest.mark.parametrize(
    ("log", "entry"),
    [
        (failed_import("py_kit", NO_MODULE("py_kit")), "import-name"),
        (failed_import("kit.core", NO_MODULE("kit")), "import-name"),
        (failed_import("kitchen", NO_MODULE("kit"), INSTALLED("kitchen")), "missing-module"),
        (failed_import("kit", NO_MODULE("urllib2"), INSTALLED("kit")), "python-2"),
        (failed_import("kit", "ValueError: odd", INSTALLED("kit"), INSTALLED("scipy")), "raised-in-dependency"),
        (failed_import("kit", "ValueError: odd", INSTALLED("kit")), "unknown-error"),
        (failed_command(traceback(NO_MODULE("my_kit"), "setup.py"), "install", "My-Kit"), "itself-not-on-path"),
        (failed_command(traceback(NO_MODULE("my_kit"), "test_a.py"), "test", "My-Kit"), "tests-before-install"),
        (failed_command(traceback(NO_MODULE("my_kit"), "setup.py"), "install", "My"), "missing-module"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_an_import_error_is_read_where_it_stands(log, entry):
    assert entry_id(triage(log).causes[0]) == entry


@pytest.mark.parametrize(
    ("step", "name", "entry"),
    [("test", "PyTorch", "hang"), ("build", "PyTorch", "unknown-error"), ("test", "demo", "unknown-error")],
)
def test_an_entry_holds_for_its_steps_and_software(step, name, entry):
    assert entry_id(causes_of("TimeoutError: The read operation timed out", step, name)[0]) == entry


def test_a_paste_of_no_known_step_gets_no_advice_that_is_for_one():
    (cause,) = triage(traceback("TimeoutError: The read operation timed out", "setup.py")).causes
    assert entry_id(cause) == "unknown-error"


@pytest.mark.parametrize(
    "error",
    [
        "meson.build:9:1: ERROR: Problem encountered: no moon",
        "CMake Error at a.cmake:1 (message): no moon",
        "a.cpp:1:1: error: no moon",
        "configure: error: no moon",
        "ImportError: no moon",
        "error[E0308]: mismatched types",
    ],
)
def test_a_catch_all_names_no_kind(error):
    (cause,) = causes_of(error)
    assert (cause.kind, cause.error) == ("unknown", error)


@pytest.mark.parametrize("quotes", ["''", "\u2018\u2019", ("", "")])
def test_the_quotes_that_easybuild_4_drops_are_not_needed(quotes):
    (cause,) = causes_of("ERROR: dependency {}Rcpp{} is not available for package demo".format(*quotes))
    assert cause.summary.startswith("The R package Rcpp is")


def test_a_site_writes_several_causes_in_one_file_and_they_come_first():
    write(
        "site/ours.toml",
        """schema = 1
[[entries]]
id = "ours"
kind = "setting"
software = "demo"
reason = "Only the licensed copy has {header}"
symptoms = [{wording = "error: {header}: No such", example = "error: a.h: No such file"}]
[[entries]]
id = "seats"
reason = "No seat"
symptoms = [{message = "no seat"}]
""",
    )
    error = "a.c:1:9: fatal error: z.h: No such file or directory"
    assert causes_of(error, knowledge="site")[0].summary == "Only the licensed copy has z.h"
    assert entry_id(causes_of(error, name="other", knowledge="site")[0]) == "missing-header"
    assert [entry_id(cause) for cause in causes_of(f"no seat\n{error}", name="other", knowledge="site")] == [
        "seats",
        "missing-header",
    ]
