"""An id is taken in silence if it is certain, with a warning if it may exist, and refused if it cannot."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecgen.errors import EcgenError
from ecgen.suites import CaseId
from tests.helpers import write
from tests.software.fakes import reader, suites

SUITE = """
import pytest
import torch
from torch.testing._internal.common_utils import TestCase, parametrize as each
from helper import TestFar, TestMadeCPU

SIZES = [1, 2]
GROWING = [1]
GROWING.append(2)
both_ways = each("flag", [True, False])

def layouts():
    return each("layout", known_layouts())

def careless(test):
    def wrapper(*args): return test(*args)
    return wrapper

def skip_here(msg="not here"):
    return skip_if(msg)

class Mixin:
    def test_mixed(self): pass

class TestSolve(Mixin, TestCase):
    @dtypes(torch.float, *complex_types())
    @dtypesIfCUDA(torch.half)
    def test_solve(self, device, dtype): pass

    @dtypes(*product([torch.int], (torch.long, torch.bool)))
    def test_pair(self, device, dtypes): pass

    @dtypes(torch.float, *more())
    def test_more(self, device, dtype): pass

    @skipCPUIfNoLapack
    def test_norm(self, device): pass

    @each("dtype", [torch.double])
    @each("n,p", [(1, 0.5), subtest((2, 1), name="big")])
    def test_both(self, device, dtype, n, p): pass

    @ops(op_db, allowed_dtypes=[torch.float])
    def test_out(self, device, dtype, op): pass

    @ops(op_db)
    def test_any(self, device, dtype, op): pass

    @careless
    @dtypes(torch.float)
    def test_lost(self, device, dtype): pass

    @skip_here
    @dtypes(torch.float)
    def test_bare(self, device, dtype): pass

    @layouts()
    def test_layout(self, device, layout): pass

class TestHost(TestCase):
    def test_norm_order(self, device): pass

@instantiate_parametrized_tests
class TestPlain(TestCase):
    @each("size", SIZES)
    @both_ways
    def test_size(self, size, flag): pass

    @each("size", GROWING)
    def test_grow(self, size): pass

    if torch.cuda.is_available():
        def test_gpu(self): pass

class TestOpen(TestCase):
    pass

add_tests(TestOpen)

@pytest.mark.parametrize("a", [1, 2])
@pytest.mark.parametrize("b", ["x"])
def test_function(a, b): pass

instantiate_device_type_tests(TestSolve, globals())
instantiate_device_type_tests(TestHost, globals(), only_for="cpu")
"""
HELPER = """
try:
    if not IS_FBCODE:
        from test_base import Base
    else:
        from test_base import Empty as Base
except ImportError:
    from unittest import TestCase as Base

class TestFar(Base): pass

class TestMade(TestCase):
    def test_made(self, device): pass

instantiate_device_type_tests(TestMade, globals())
"""
SILENT = """
    TestSolveCPU::test_solve_cpu_float32 TestSolveCPU::test_solve_cpu_complex128 TestSolveCUDA::test_solve_cuda_float16
    TestSolveCPU::test_pair_cpu_int32_bool TestSolveCPU::test_more_cpu_float32 TestSolveCPU::test_norm_cpu
    TestSolveCPU::test_both_float64_n_1_p_0_5_cpu_float64 TestSolveCPU::test_both_float64_big_cpu_float64
    TestSolveCPU::test_mixed TestHostCPU::test_norm_order_cpu TestPlain::test_size_size_2_flag_False test_function[x-2]
    TestFar::test_base TestMadeCPU::test_made_cpu
"""
WARNED = """
    TestSolveCPU::test_more_cpu_int8 TestSolveCPU::test_out_linalg_det_cpu_float32 TestSolveCPU::test_layout_coo_cpu
    TestSolveMPS::test_norm_mps TestPlain::test_grow_size_2 TestPlain::test_gpu TestOpen::test_anything
    TestSolveCPU::test_bare_cpu
    TestFar::test_bass TestSolveCPU::test_lost_cpu TestSolveCPU::test_lost_cpu_float32
"""
REFUSED = """
    TestSolveCPU::test_solve_cpu_int8 TestSolveCPU::test_solve_cpu TestSolveCPU::test_solve_cpu_float16
    TestSolveCUDA::test_solve_cuda_float32 TestSolveCPU::test_solve_cuda_float32 TestSolveCPU::test_pair_cpu_int32
    TestSolveCPU::test_norm_cpu_float32 TestSolveCPU::test_norm_order_cpu TestHostCUDA::test_norm_order_cuda
    TestSolveCPU::test_both_float64_big_cpu TestSolveCPU::test_out_linalg_det_cpu_int8 TestSolveCPU::test_mixed_cpu
    TestSolveCPU::test_out_linalg_dett_cpu_float32 TestSolveCPU::test_any_linalg_det_cpu TestSolve::test_norm
    TestPlain::test_size TestPlain::test_size_size_3_flag_True TestPlain::test_size_flag_True_size_1 Mixin::test_mixed
    TestPlain::test_gpu[1] test_function test_function[2-x] TestPlane::test_gpu
"""


@pytest.fixture
def tests():
    base = "class Empty(TestCase): pass\nclass Base(TestCase):\n    def test_base(self): pass\n"
    source = suites(test_x=SUITE, helper=HELPER, test_base=base)
    write(source / "torch/testing/_internal/common_methods_invocations.py", "op_db = [OpInfo('linalg.det')]\n")
    return reader(source)


def verdict(tests, case):
    try:
        return "warned" if tests.confirm(CaseId.parse(f"test_x::{case}"))[1] else "silent"
    except EcgenError:
        return "refused"


@pytest.mark.parametrize("expected", ["silent", "warned", "refused"])
def test_each_id_gets_its_verdict(tests, expected):
    ids = {"silent": SILENT, "warned": WARNED, "refused": REFUSED}[expected]
    assert {case: verdict(tests, case) for case in ids.split()} == dict.fromkeys(ids.split(), expected)


def test_a_refusal_shows_a_case_that_exists(tests):
    with pytest.raises(EcgenError, match="such as test_solve_cpu_float32"):
        tests.confirm(CaseId("test_x", "TestSolveCPU", "test_solve"))


def test_the_class_is_found_if_only_one_has_the_case(tests):
    assert tests.confirm(CaseId("test_x", None, "test_norm_order_cpu"))[0].cls == "TestHostCPU"


def test_the_file_of_a_case_is_where_its_function_is(tests):
    ids = ["TestFar::test_base", "TestSolveCPU::test_any_linalg_det_cpu_int8", "TestOpen::test_a", "TestFar::test_no"]
    files = [tests.file_of(CaseId.parse(f"test_x::{case}")) for case in ids]
    assert files == ["test/test_base.py", "test/test_x.py", None, None]


@settings(max_examples=20)
@given(st.lists(st.lists(st.sampled_from([0, 1, 11, "a", "a_b"]), min_size=1, max_size=3), min_size=1, max_size=3))
def test_just_the_listed_parameters_are_taken(lists):
    marks = "".join(f"    @parametrize('p{at}', {values})\n" for at, values in enumerate(lists))
    tests = reader(suites(test_x=f"@instantiate_parametrized_tests\nclass T(TestCase):\n{marks}    def test(s): 0\n"))
    for row in itertools.islice(itertools.product([1, "a", "a_b"], repeat=len(lists)), 0, None, 2):
        case = "T::test" + "".join(f"_p{at}_{value}" for at, value in enumerate(row))
        is_listed = all(value in values for value, values in zip(row, lists))
        assert verdict(tests, case) == ("silent" if is_listed else "refused")
