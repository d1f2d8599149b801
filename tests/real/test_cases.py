"""Ids, skips, tolerances and trials on PyTorch's real suites and a real torch."""

from pathlib import Path

import pytest

from ecgen.errors import EcgenError
from ecgen.suites import CaseId
from ecgen.trials.bench import open_bench
from ecgen.trials.environment import Environment
from ecgen.trials.model import Ending
from tests.helpers import source_tree
from tests.software.fakes import apply, find_tolerance, reader
from tests.support import torch_python, tree

pytestmark = pytest.mark.real

PLANTED = """import torch
from torch.testing._internal.common_device_type import dtypes, instantiate_device_type_tests, ops, precisionOverride
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_utils import TestCase, instantiate_parametrized_tests, parametrize, run_tests

ONE, NEAR = torch.ones(2), torch.ones(2) + 1e-4


class TestDevice(TestCase):
    @precisionOverride({torch.float32: 2e-5})
    @dtypes(torch.float32, torch.float64)
    def test_precision(self, device, dtype):
        self.assertEqual(NEAR.to(dtype), ONE.to(dtype))

    @ops([op for op in op_db if op.name in ("abs", "neg")], allowed_dtypes=[torch.float32])
    def test_op(self, device, dtype, op):
        torch.testing.assert_close(op(NEAR), op(ONE))


class TestPlain(TestCase):
    @parametrize("n", [1, 2])
    def test_own(self, n):
        self.assertEqual(NEAR, ONE, atol=1e-6, rtol=0)
        self.assertEqual(1.0001, 1.0)
        self.assertEqual(NEAR.numpy(), ONE.numpy())
        self.assertEqual(ONE * 1.4, ONE, atol=0.5, rtol=0)

    def test_integers(self):
        self.assertEqual(torch.tensor([50001]), torch.tensor([50000]))


instantiate_device_type_tests(TestDevice, globals())
instantiate_parametrized_tests(TestPlain)

if __name__ == "__main__":
    run_tests()
"""


@pytest.fixture(scope="module")
def environment():
    return Environment.of_python(torch_python(), "torch")


def test_ids_of_the_real_suites():
    tests = reader(tree("2.6.0"))
    for case, is_certain in {
        "test_jit::TestNnapiBackend::test_pointwise_unary": True,
        "test_linalg::TestLinalgCPU::test_det_cpu_float64": True,
        "test_jit::TestDtypeCustomRulesCPU::test_custom_rules_ints_nn_functional_max_pool2d_cpu_uint8": False,
        "test_fx::TestFunctionalTracing::test_nn_functional_selu": False,
        "dynamo/test_dynamic_shapes::DynamicShapesNNModuleTests::test_children_dynamic_shapes": False,
        "test_ops::TestCommonCPU::test_out_add_cpu_float32": False,
    }.items():
        assert (tests.confirm(CaseId.parse(case))[1] is None) == is_certain, case
    for case in (
        "test_complex::TestComplexTensorCPU::test_conj_copy_cpu_complex46",
        "test_complex::TestComplexTensorCPU::test_conj_copy",
        "test_linalg::TestLinalgCPU::test_det_cpu_float32",
        "test_ops::TestCommonCPU::test_out_adddd_cpu_float32",
        "test_type_info::TestDTypeInfo::test_iinf",
    ):
        with pytest.raises(EcgenError, match="cannot find"):
            tests.confirm(CaseId.parse(case))


def test_a_tolerance_cures_each_kind_of_case_and_not_its_sibling(environment):
    source = source_tree({"test/test_x.py": PLANTED})
    cured = ["TestDeviceCPU::test_precision_cpu_float32", "TestDeviceCPU::test_op_abs_cpu_float32"]
    for name in (*cured, "TestPlain::test_own_n_1", "TestPlain::test_integers"):
        apply(source, reader(source).tolerance_diff(CaseId.parse(f"test_x::{name}"), 2e-4, 1e-4, "Near"))
    runner = reader(source).runner()
    result = open_bench(runner, environment).run_suite("test_x")
    are_integers = {case.case: runner.difference(trial.text).is_of_integers for case, trial in result.failures.items()}
    siblings = ["test_precision_cpu_float64", "test_op_neg_cpu_float32", "test_own_n_2"]
    assert (result.cases_run, are_integers) == (7, dict.fromkeys(siblings, False) | {"test_integers": True})


OTHER_COMPARISONS = """import numpy as np
import torch
from numpy.testing import assert_allclose
from torch.autograd import gradcheck
from torch.testing._internal.common_utils import TestCase, run_tests


class SlightlyOff(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x * 1)
    backward = staticmethod(lambda context, gradient: gradient * 1.005)


class TestWidened(TestCase):
    def test_gradcheck(self):
        gradcheck(SlightlyOff.apply, torch.ones(2, dtype=torch.float64, requires_grad=True))

    def test_numpy(self):
        np.testing.assert_allclose([1.005], [1.0])
        assert_allclose(torch.tensor([1.005]), [1.0], 1e-9, err_msg="Off")
        self.assertTrue(np.allclose(1.005, 1.0, atol=0))


class TestWidenedNot(TestWidened):
    pass


if __name__ == "__main__":
    run_tests()
"""


def test_a_tolerance_reaches_gradcheck_and_numpy(environment):
    source = source_tree({"test/test_x.py": OTHER_COMPARISONS})
    for name in ("test_gradcheck", "test_numpy"):
        apply(source, reader(source).tolerance_diff(CaseId.parse(f"test_x::TestWidened::{name}"), 1e-2, 0, "Near"))
    result = open_bench(reader(source).runner(), environment).run_suite("test_x")
    assert (result.cases_run, [case.cls for case in result.failures]) == (4, ["TestWidenedNot"] * 2)


def test_upstreams_failure_of_matmul_gets_a_small_tolerance(environment):
    name = "TestEagerFusionOpInfoCPU::test_aot_autograd_exhaustive_matmul_cpu_float32"
    case, tests = CaseId.parse(f"functorch/test_aotdispatch::{name}"), reader(tree("2.6.0"))
    bench = open_bench(tests.runner(), environment)
    trial = bench.run(case)
    if trial.ending is Ending.PASSED:
        pytest.skip("it passes on this CPU")
    fix = find_tolerance(bench, tests, case, trial)
    assert 0 < max(fix.atol, fix.rtol) <= 1e-4


def test_a_skip_and_a_patch_of_torch_are_tried_together(environment):
    case, tests = (
        CaseId.parse("test_complex::TestComplexTensorCPU::test_conj_copy_cpu_complex64"),
        reader(tree("2.6.0")),
    )
    mark = Path("imported").resolve()
    patch = f"--- a/torch/_tensor.py\n+++ b/torch/_tensor.py\n@@ -0,0 +1 @@\n+open({str(mark)!r}, 'w').close()\n"
    skip = tests.skip_diff([case], "Planted", "")
    trial = open_bench(tests.runner(), environment).patched(patch.encode(), skip.encode()).run(case)
    assert (trial.ending, trial.message, mark.exists()) == (Ending.SKIPPED, "Planted", True)
    assert "imported" not in (environment.site / "torch/_tensor.py").read_text().partition("\n")[0]


def test_a_subtest_that_fails_after_a_skipped_one_is_not_missed(environment):
    """pytest-subtests 0.13.1 reports this case as passed."""
    body = "for n in range(3):\n   with self.subTest(n=n):\n    self.assertLess(n or self.skipTest('no'), 2)"
    source = source_tree(
        {"test/test_x.py": f"import unittest\nclass T(unittest.TestCase):\n def test_a(self):\n  {body}\n"}
    )
    trial = open_bench(reader(source).runner(), environment).run(CaseId("test_x", "T", "test_a"))
    assert (trial.ending, trial.message) == (Ending.FAILED, "AssertionError: 2 not less than 2")


IDIOMS = PLANTED.replace('"neg"', '"neg", "positive"').replace("[1, 2]", "[1, 2, 3]")
IDIOMS = IDIOMS.replace("    @precisionOverride({torch.float32: 2e-5})\n", "").replace(
    "torch.testing.assert_close(op(NEAR), op(ONE))",
    "self.assertEqual(op(NEAR), op(ONE))\n\n    def test_device(self, device):\n        self.fail()",
)


def test_each_idiom_is_short_and_reaches_one_case(environment):
    framework = (f"torch/testing/_internal/common_{part}.py" for part in ("utils", "device_type"))
    source = source_tree({"test/test_x.py": IDIOMS} | {path: (tree("2.6.0") / path).read_text() for path in framework})

    def make_diff(name, tolerance):
        case = CaseId.parse(f"test_x::{name}")
        if tolerance:
            return reader(source).tolerance_diff(case, *tolerance, "Near", "", ["no-absent"])
        return reader(source).skip_diff([case], "Fails", "", ["no-absent"])

    for name, tolerance, idiom in (
        ("TestDeviceCPU::test_device_cpu", None, "@skipCPUIf("),
        ("TestDeviceCPU::test_op_abs_cpu_float32", None, "@decorateIf("),
        ("TestDeviceCPU::test_precision_cpu_float64", (2e-4, 0), "toleranceOverride("),
        ("TestDeviceCPU::test_op_neg_cpu_float32", (2e-4, 0), "self.precision = max("),
        ("TestPlain::test_own_n_1", None, "self.skipTest("),
        ("TestPlain::test_own_n_2", (2e-4, 0), "self.precision = max("),
    ):
        diff = make_diff(name, tolerance)
        assert idiom in diff
        assert diff.count("\n+") - 1 <= 10
        apply(source, diff)
        assert make_diff(name, tolerance) == ""
    failures = open_bench(reader(source).runner(), environment).run_suite("test_x").failures
    siblings = ["test_op_positive_cpu_float32", "test_own_n_3", "test_precision_cpu_float32"]
    assert sorted(case.case for case in failures) == ["test_integers", *siblings]
