"""The rules as a whole."""

from pathlib import Path

import pytest

from ecgen.rules import RULES
from tests.helpers import easyconfig, excluding, write
from tests.rules.samples import findings
from tests.support import EASYCONFIGS, PYTORCH, ROOT


def test_the_shipped_files_have_no_error(ecgen):
    found = ecgen.json("check", PYTORCH)["findings"]
    assert {(it["code"], it["severity"]) for it in found} == {
        ("exclusion-blank", "warning"),
        ("patch-description", "warning"),
    }
    blank = next(it for it in found if it["code"] == "exclusion-blank")
    assert "'inductor/test_flex_decoding '" in Path(blank["path"]).read_text().splitlines()[blank["line"] - 1]


def test_among_many_a_broken_file_is_one_finding(ecgen):
    write("a.eb", "name = ("), easyconfig(excluding("test_a.py"))
    assert [found[0] for found in findings(ecgen, ".")] == ["exclusion-py", "unreadable"]
    assert "a.eb:1" in ecgen.refuses("check", "a.eb")


def test_every_rule_has_its_row_in_the_docs():
    modules = {path.stem for path in (ROOT / "ecgen" / "rules").glob("*.py")} - {
        "__init__",
        "inputs",
        "listing",
        "pairing",
        "runner",
        "trial",
    }
    assert {rule.CODE for rule in RULES} == {name.replace("_", "-") for name in modules}
    rows = (ROOT / "docs" / "rules.md").read_text()
    assert [rule.CODE for rule in RULES if f" `{rule.CODE}`" not in rows] == []


@pytest.mark.parametrize(
    "folder", ["a/Amber", "b/Bowtie2", "f/flook", "g/glslang-SPIRV", "r/RCall", "t/Tkinter", "v/VSCode"]
)
def test_upstreams_odd_shapes_are_no_errors(ecgen, folder):
    result = ecgen.json("check", EASYCONFIGS / folder, "--fix", "--dry-run")
    assert result["diff"] == ""
