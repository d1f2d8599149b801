"""The rules for `excluded_tests` and the test command."""

import pytest

from tests.helpers import RUNTEST, commit_all, easyconfig, excluding, git
from tests.rules.samples import findings
from tests.support import parsed


def test_a_name_that_is_split_on_purpose_is_no_fault(ecgen):
    assert findings(ecgen, easyconfig(excluding("a").replace("'a'", "'distributed/' 'test_a'"))) == []


@pytest.mark.parametrize(
    ("body", "code", "severity", "mended"),
    [
        (excluding("test_a", "test_b", "test_a"), "exclusion-repeated", "warning", {"": ["test_a", "test_b"]}),
        (excluding("test_a "), "exclusion-blank", "warning", {"": ["test_a"]}),
        (excluding("test_a.py"), "exclusion-py", "error", {"": ["test_a"]}),
        (excluding("test_a", "test_b").replace("a',", "a'"), "exclusion-joined", "error", {"": ["test_a", "test_b"]}),
        (
            excluding("test_a", "test_b").replace("a',", "a'  # one\n        # two"),
            "exclusion-joined",
            "error",
            {"": ["test_a", "test_b"]},
        ),
        (excluding("test_a", arch="aarch64"), "arch-ignored", "warning", {"AArch64": ["test_a"]}),
        (
            excluding("test_a", arch="ppc64le").replace("{", "{\n    'POWER': ['test_b'],"),
            "arch-ignored",
            "warning",
            {"POWER": ["test_b", "test_a"]},
        ),
        (excluding("test_a", arch="sparc"), "arch-ignored", "warning", None),
        (excluding("test_a.TestA"), "suite-unknown", "error", None),
        (excluding("test_a").replace(" %(excluded_tests)s", ""), "exclusions-unused", "warning", None),
        ("pretestopts = 'FOO=1 '\n" + RUNTEST, "variable-lost", "warning", None),
        ("pretestopts = '(export FOO=1) && '\n" + RUNTEST, "variable-lost", "warning", None),
        ("pretestopts = 'FOO=1 ulimit -n 9 && '\n" + RUNTEST, "variable-lost", "warning", None),
        (excluding("test_a").replace("{", "{\n    '': ['test_b'],"), "arch-repeated", "warning", None),
        (RUNTEST.replace("&& ", "&& A=5% "), "runtest-percent", "error", None),
    ],
)
def test_exclusions_and_variables(ecgen, body, code, severity, mended):
    path = easyconfig(body)
    before = parsed(path)
    commit_all()
    assert [found[:2] for found in findings(ecgen, path)] == [(code, severity)]
    assert len(findings(ecgen, path, "--fix")) == (mended is None)
    assert parsed(path) == ({**before, "excluded_tests": mended} if mended else before)
    assert git("branch") == "* main"
