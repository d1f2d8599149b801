"""A condition is parsed, written into a suite that is then run, and read back from other people's code."""

import platform
import sys
from pathlib import Path

import pytest
import tomli_w

from ecgen.errors import EcgenError
from ecgen.software.pytorch.conditions import conditions_in, guess_conditions
from ecgen.suites import CaseId
from ecgen.when import Condition
from tests.helpers import BARE, apply_patches, easyconfig, entry, values, write
from tests.software.fakes import apply, install_torch, outcomes, reader, suites

MACHINE = """
import os
from types import SimpleNamespace as Names

GPUS = int(os.environ["GPUS"])
cuda = Names(is_available=lambda: GPUS > 0, device_count=lambda: GPUS)
if GPUS:
    cuda.get_device_name, cuda.get_device_capability = lambda: "NVIDIA A100-SXM4-40GB", lambda: (8, 0)
version = Names(cuda="12.10" if GPUS else None)
backends = Names(
    mkl=Names(is_available=lambda: False),
    mkldnn=Names(is_available=lambda: True),
    quantized=Names(supported_engines=["none", "qnnpack"]),
    cpu=Names(get_cpu_capability=lambda: "AVX2"),
)
"""
PYTHON = ".".join(map(str, sys.version_info[:2]))
ALWAYS = f"no-mkl no-fbgemm cpu=avx2 arch={platform.machine()} arch!=riscv32 python={PYTHON} python<={PYTHON} python>=3"
ALWAYS += " pytest>=7 pytest!=1.0 no-absent no-absent.part gpus<5"
NEVER = f"no-mkldnn no-qnnpack cpu=avx512 arch=riscv32 python>{PYTHON} pytest<7 absent>=1 absent<1 no-json.decoder"
NEVER += " gpu=A10 gpu=H100 gpu!=A100 capability<8.0 capability>8 cuda<12.8 gpus>4"
WITH_GPUS = "gpu=a100 gpu!=H100 capability<8.6 capability>=8 capability=8.0 cuda>12.8 cuda=12 gpus>=4"
ONE = "import unittest\n\nclass TestA(unittest.TestCase):\n    def test_a(self):\n        pass\n"
CASE = "test_x::TestA::test_a"


@pytest.mark.parametrize(("gpus", "holding"), [("0", "no-cuda"), ("4", WITH_GPUS)])
def test_a_case_is_skipped_just_where_its_conditions_hold(monkeypatch, gpus, holding):
    install_torch(monkeypatch)
    write("site/torch/__init__.py", MACHINE)
    monkeypatch.setenv("GPUS", gpus)
    conditions = [*f"{ALWAYS} {NEVER} {WITH_GPUS} no-cuda".split(), "no-mkl no-mkldnn"]
    methods = "".join(f"    def test_{number}(self):\n        pass\n" for number in range(len(conditions)))
    source = suites(test_x=f"from unittest import TestCase\nclass TestA(TestCase):\n{methods}")
    for number, condition in enumerate(conditions):
        case = CaseId("test_x", "TestA", f"test_{number}")
        apply(source, reader(source).skip_diff([case], "Fails", "", condition.split()))
        assert reader(source).skip_diff([case], "Again", "", condition.split()) == ""
    results = {conditions[int(name.rpartition("_")[2])]: result for name, result in outcomes(source, "test_x").items()}
    assert results == dict.fromkeys(f"{ALWAYS} {holding}".split(), "SKIPPED")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [(" NO-GPU ", "no-cuda"), ("NumPy >= 2.3", "numpy>=2.3"), ("arch==ppc64le", "arch=POWER"), ("no-PIL", "no-PIL")],
)
def test_a_condition_has_one_spelling(typed, meant):
    assert str(Condition.parse(typed)) == meant


@pytest.mark.parametrize(
    "typed",
    ["", "cuda", "no-", "no-cdua", "no-mkldn", "no-z3-solver", "pyhton>=3", "gpu>H100", 'gpu=H100")', "gpus>two",
     "capability<80", "cuda<12.8.1", "cpu=zen3", "arch=sparc", "numpy>=2.*", "numpy=>2", "no-cuda,no-mkl",
     "python>=3.09"],
)  # fmt: skip
def test_what_is_no_condition_is_refused(typed):
    with pytest.raises(EcgenError):
        Condition.parse(typed)


@pytest.mark.parametrize(
    ("code", "conditions"),
    [
        ("x = skipped + 1\n@dtypes(torch.half)\n# self.skipTest('no')", None),
        ("    @unittest.skipIf(False, 'never')", None),
        ("    @unittest.skip", ()),
        ("        self.skipTest('Slow')", ()),
        ("    @unittest.skipIf(not TEST_MKL, 'Needs MKL')", ("no-mkl",)),
        ("    @skipUnless(\n        torch.cuda.is_available(),  # why\n        'GPU',\n    )", ("no-cuda",)),
        ("    @skipIfNoFBGEMM", ("no-fbgemm",)),
        ("    @skip_if_lt_x_gpu(4)", ("gpus<4",)),
        ("@skipCUDAIf(not SM80OrLater and IS_ARM64, 'x')", ("arch=AArch64", "capability<8.0")),
        ("  if sys.version_info >= (3, 13):\n    raise unittest.SkipTest('x')", ("python>=3.13",)),
        ("  if TEST_MKL:\n    x = 1\n  self.skipTest('x')", ()),
        ("DecorateInfo(unittest.skip('x'), 'TestA', active_if=not TEST_SCIPY),", ("no-scipy",)),
        ("@unittest.skipIf(IS_WINDOWS or not TEST_MKL, 'x')", ("IS_WINDOWS or no-mkl",)),
        ("@skipIfRocm", ("skipIfRocm",)),
    ],
)
def test_the_conditions_of_added_lines(code, conditions):
    assert conditions_in(code.splitlines()) == conditions


@pytest.mark.parametrize(
    ("error", "first"),
    [
        ("AssertionError: Torch not compiled with CUDA enabled", ["no-cuda"]),
        ("AttributeError: module 'torch.cpu' has no attribute 'reset_peak_memory_stats'", ["no-cuda"]),
        ("AssertionError: 'mkl._mkl_linear' not found in 'x'", ["no-mkl"]),
        ("RuntimeError: MKL-DNN build is disabled", ["no-mkldnn"]),
        ("RuntimeError: Didn't find engine for operation quantized::conv2d_prepack NoQEngine", ["no-fbgemm"]),
        ("ModuleNotFoundError: No module named 'tensorboard'", ["no-tensorboard"]),
        ("ptxas error: Feature '.bf16' requires .target sm_80 or higher", ["capability<8.0"]),
        ("RuntimeError: Dynamo is not supported on Python 3.12+", ["python>=3.12"]),
        ("AssertionError: 2 != 3", []),
    ],
)
def test_the_condition_that_an_error_shows(error, first):
    assert guess_conditions(error, "test_a")[:1] == first


def test_add_names_the_conditions_and_stacks_skips_for_different_ones(ecgen):
    source, path = suites(test_x=ONE), easyconfig()
    options = ("add", path, "--source", source, "--skip-test", CASE)
    (never,) = ecgen.one(*options, "--when", "python>=3", "--when", "no-json")["changes"]
    assert (never["value"], never["when"]) == (
        "PyTorch-2.5.0_skip-test_a-when-no-json-and-python-from-3.patch",
        ["no-json", "python>=3"],
    )
    (always,) = ecgen.one(*options, "--when", "no-absent")["changes"]
    assert ecgen.one(*options, "--when", "no-absent")["changes"] == []
    apply_patches(source, never["value"])
    assert outcomes(source, "test_x") == {}
    apply_patches(source, always["value"])
    assert outcomes(source, "test_x") == {"TestA::test_a": "SKIPPED"}
    assert "can only limit" in ecgen.refuses("add", path, "--exclude", "test_x", "--when", "no-mkl")


NEAR = "from torch.testing._comparison import assert_close\n" + ONE.replace("pass", "assert_close(1.001, 1.0)")


@pytest.mark.parametrize(
    ("fix", "result"),
    [(("--skip-test", CASE), {"TestA::test_a": "SKIPPED"}), (("--tolerance", CASE, "--atol", "0.01"), {})],
)
def test_what_is_learnt_keeps_its_conditions_and_is_written_for_the_next_easyconfig(ecgen, monkeypatch, fix, result):
    install_torch(monkeypatch)
    source, site = suites(test_x=NEAR), ("--knowledge", "known", *BARE)
    Path("known").mkdir()
    ecgen("add", easyconfig(), "--source", source, *fix, "--when", "no-absent", "--learn", *site)
    (learnt,) = Path("known").iterdir()
    assert '"no-absent"' in learnt.read_text()
    other = easyconfig(toolchain="foss/2024a", folder="other")
    assert "--source" in str(ecgen.one("update", other, *site)["warnings"])
    (change,) = ecgen.one("update", other, "--source", source, *site)["changes"]
    assert change["when"] == ["no-absent"]
    again = ecgen.one("update", other, "--source", source, *site)
    assert values(again["changes"] + again["suggestions"]) == []
    apply_patches(source, *Path("other").glob("*.patch"))
    assert outcomes(source, "test_x") == result


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"when": ["no cuda"]}, "is not a condition"),
        ({"test": "test_x"}, "not a test id"),
        ({"kind": "tolerance"}, "above 0"),
    ],
)
def test_a_mistake_in_an_entry_is_told_with_its_file(ecgen, keys, cause):
    site = entry(rest="[[fixes]]\n" + tomli_w.dumps({"kind": "skip-test", "test": CASE, **keys}))
    message = ecgen.refuses("update", easyconfig(), "--knowledge", site, *BARE)
    assert cause in message
    assert "site-fix.toml" in message


@pytest.mark.parametrize("keys", [{"kind": "skip-test"}, {"kind": "tolerance", "atol": 0.1}])
def test_a_case_of_an_entry_that_cannot_be_verified_is_warned_of(ecgen, keys):
    source = suites(test_x="import unittest\nclass TestA(unittest.TestCase):\n    pass\nadd_tests(TestA)\n")
    site = entry(rest="[[fixes]]\n" + tomli_w.dumps({"test": "test_x::TestA::test_a", **keys}))
    result = ecgen.one("update", easyconfig(), "--source", source, "--knowledge", site, *BARE)
    assert len(result["changes"]) == 1 and "test_x::TestA::test_a is not verified" in str(result["warnings"])


@pytest.mark.parametrize("sign", ["'PYTEST_CURRENT_TEST' in os.environ", "not os.getenv('CI')"])
def test_how_the_tests_are_started_is_no_condition(sign):
    assert conditions_in([f"@unittest.skipIf({sign}, 'why')"]) == ()
    assert conditions_in([f"@unittest.skipIf({sign} and not TEST_MKL, 'why')"]) == ("no-mkl",)
