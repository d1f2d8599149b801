"""The pin that upstream lost a build round to."""

import pytest

from tests.helpers import shipped
from tests.support import tree

pytestmark = pytest.mark.real


def test_pytorch_2_6_needs_its_patch_for_sympy(ecgen):
    path = shipped("PyTorch-2.6.0-foss-2024a.eb", "PyTorch-2.6.0_allow-sympy-1.13.3.patch")
    findings = ecgen.json("check", path, "--source", tree("2.6.0"), status=1)["findings"]
    [pin] = (finding for finding in findings if finding["code"] == "dependency-pin")
    assert (pin["severity"], pin["message"]) == ("error", "setup.py:1102 wants sympy==1.13.1, not sympy 1.13.3")
    assert "'sympy'" in path.read_text().splitlines()[pin["line"] - 1]
