"""Which errors are the same, and which tell their cause."""

import pytest

from ecgen.diagnosis.group import is_telling, signature

NOT_CLOSE = "AssertionError: Tensor-likes are not close!"
WRAPPER = "RuntimeError: Process 1 exited with error code 10 and exception:"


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
    "template",
    [
        "No module named 'boto{}'",
        "liba.so.{}: cannot open shared object file",
        "hdf{}.h: No such file",
        "exit code -{}",
    ],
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
