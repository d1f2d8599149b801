"""Dependencies and parameters as fixes in the knowledge."""

import pytest

from tests.helpers import easyconfig, entry, values
from tests.support import parsed

BODY = "builddependencies = [('pytest-shard', '0.1.2')]\nmax_failed_tests = 2\n"
PYTHON, SHARD = ("Python", "3.11.3"), ("pytest-shard", "0.1.2")


def site_with(fix):
    return "--knowledge", entry(rest=f"[[fixes]]\n{fix}"), "--no-builtin-knowledge"


@pytest.mark.parametrize(
    ("fix", "change", "parameter", "value"),
    [
        ('kind = "dependency"\nname = "sympy"', "dependency sympy", "dependencies", [PYTHON, ("sympy", "1.12")]),
        (
            'kind = "dependency"\nname = "a"\nversion = "1"\nbuild = true',
            "build-dependency a/1",
            "builddependencies",
            [SHARD, ("a", "1")],
        ),
        (
            'kind = "drop-dependency"\nname = "pytest-shard"',
            "dropped-dependency pytest-shard",
            "builddependencies",
            None,
        ),
        (
            'kind = "parameter"\nname = "skipsteps"\nvalue = ["test"]',
            "parameter skipsteps=['test']",
            "skipsteps",
            ["test"],
        ),
        (
            'kind = "parameter"\nname = "max_failed_tests"\nvalue = 9\nreplaces = 2',
            "parameter max_failed_tests=9",
            "max_failed_tests",
            9,
        ),
        (
            'kind = "drop-parameter"\nname = "max_failed_tests"',
            "dropped-parameter max_failed_tests",
            "max_failed_tests",
            None,
        ),
    ],
)
def test_update_applies_it_once(ecgen, fix, change, parameter, value):
    path, site = easyconfig(BODY), site_with(fix)
    ecgen("kb", "lint", *site)
    assert [f"{it['kind']} {it['value']}" for it in ecgen.one("update", path, *site)["changes"]] == [change]
    assert parsed(path).get(parameter) == value
    assert ecgen.one("update", path, *site)["changes"] == []


@pytest.mark.parametrize(
    ("fix", "said"),
    [
        ('kind = "dependency"\nname = "no-such-thing"', "the robot path has no no-such-thing"),
        ('kind = "dependency"\nname = "sympy"\nversion = "0.1"', "only other versions"),
        ('kind = "parameter"\nname = "max_failed_tests"\nvalue = 9', "max_failed_tests=2 is kept"),
    ],
)
def test_update_holds_back(ecgen, fix, said):
    result = ecgen.one("update", easyconfig(BODY), *site_with(fix))
    assert result["changes"] == []
    assert said in str(result)


@pytest.mark.parametrize(
    ("fix", "cause"),
    [
        ('kind = "dependency"\nname = "a\'b"', "not a valid value"),
        ('kind = "parameter"\nname = "a"\nvalue = 2020-01-01', "can hold only"),
        ('kind = "drop-parameter"\nname = "version"', "demands version"),
    ],
)
def test_a_faulty_entry_is_refused(ecgen, fix, cause):
    assert cause in ecgen.refuses("update", easyconfig(), *site_with(fix))


def test_what_is_learnt_fits_another_toolchain(ecgen):
    site = ("--knowledge", "site", "--no-builtin-knowledge")
    ecgen("add", easyconfig(BODY), "--dependency", "sympy", "--parameter", "max_failed_tests=9", "--learn", *site)
    ecgen("kb", "lint", *site)
    other = easyconfig(BODY, toolchain="foss/2024a", folder="other")
    assert sorted(values(ecgen.one("update", other, *site)["changes"])) == ["max_failed_tests=9", "sympy"]
    assert ("sympy", "1.13.3") in parsed(other)["dependencies"]
