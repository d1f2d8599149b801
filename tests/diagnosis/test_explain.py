"""The cause of one error, and which errors are the same."""

import pytest

from ecgen.logs.errors import explain, explain_place, is_telling, signature

NOT_CLOSE = "AssertionError: Tensor-likes are not close!"
WRAPPER = "RuntimeError: Process 1 exited with error code 10 and exception:"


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
        ("AttributeError: module 'torch.cpu' has no attribute 'moon'", "unknown", "moon"),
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
        ("OSError: [Errno 38] Function not implemented", "machine", "file system"),
        ("gcc: error: /a/generated/B.cpp: No such file or directory", "file", "generates"),
    ],
)
def test_the_kind_and_the_thing(error, kind, named):
    explanation = explain(error)
    assert explanation.kind == kind
    assert named in f"{explanation.summary} {explanation.advice}"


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
        (
            "AssertionError: 11 not less than or equal to 1e-05 :",
            ["RuntimeError: Unable to find address for: a"],
            "machine",
        ),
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
        ("Failed: Timeout >300s", ["OSError: [Errno 28] No space left on device"], "machine"),
        ("RuntimeError: GET was unable to find an engine to execute", ["Could not load library liba.so"], "dependency"),
    ],
)
def test_the_context_decides(error, context, kind):
    assert explain(error, context).kind == kind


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
def test_the_package_that_raises_is_suspected(error, where, kind):
    explanation = explain_place(error, where)
    assert (explanation and explanation.kind) == kind


@pytest.mark.parametrize(
    ("error", "context"),
    [
        ("AssertionError: False is not true", ['    with self.assertRaisesRegex(Error, "CUDA out of memory"):']),
        ("AssertionError: False is not true", ["UserWarning: liba.so: cannot open shared object file"]),
        ('AssertionError: "CUDA out of memory" does not match "something else"', []),
        ("RuntimeError: the moon is wrong", ["Unexpected success"]),
        ("", []),
    ],
)
def test_what_is_only_mentioned_is_no_cause(error, context):
    assert explain(error, context) is None


@pytest.mark.parametrize(
    "errors",
    [
        ("RuntimeError: got [9, 6] X [16, 10]", "E   RuntimeError: got [9, 18, 2] X [4, 10]"),
        ("OSError: /tmp/eb-a1/tmpx_1b2c3d/c4.so: bad at 0x7f01", "OSError: /scratch/b/zz.so: bad at 0xdead"),
        ("Error: aten.add.Tensor for Half in test_a", "Error: aten.mul.default for torch.bfloat16 in test_b_cpu"),
        ("ImportError: /a/libz.so.1: gone", "ImportError: libz.so.1: gone"),
        ("[rank0]:E1022 09:55:08.823000 35 a/b.py:721] RuntimeError: x", "RuntimeError: x"),
    ],
)
def test_errors_of_one_cause_have_one_signature(errors):
    assert signature(errors[0]) == signature(errors[1])


@pytest.mark.parametrize(
    "template", ["No module named 'boto{}'", "liba.so.{}: cannot open shared object file", "hdf{}.h: No such file"]
)
def test_what_is_missing_stays_in_the_signature(template):
    assert signature(template.format(3)) != signature(template.format(5))


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("AssertionError: False is not true", False),
        (NOT_CLOSE, False),
        ("AssertionError: 1 != 2", False),
        (WRAPPER, False),
        ("IndexError: list index out of range", False),
        ("AssertionError: RuntimeError not raised", False),
        ("LoweringException: NotImplementedError:", False),
        ("collect2: error: ld returned 1 exit status", False),
        ("RuntimeError: Conj mismatch! is_conj is set to False and True", True),
        ("ModuleNotFoundError: No module named 'a'", True),
        ("AttributeError: 'Key' object has no attribute 'storage'", True),
    ],
)
def test_whether_an_error_tells_its_cause(error, expected):
    assert is_telling(error) is expected
