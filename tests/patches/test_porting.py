"""Each way in which a patch can fare on a new source."""

from pathlib import Path

import pytest

from ecgen.publish.message import with_globs
from tests.helpers import (
    BARE,
    apply_patches,
    commit_all,
    committed,
    easyconfig,
    git,
    patch_between,
    source_tree,
    write,
)
from tests.support import parsed

OLD = """import os
import unittest


class TestOps(unittest.TestCase):
    def test_add(self):
        first = make('add', size=10)
        self.assertEqual(first, expected('add'), atol=1e-5)
        cleanup(first)

    def test_mul(self):
        second = make('mul', size=10)
        self.assertEqual(second, expected('mul'), atol=1e-5)
        cleanup(second)
"""
SKIP = OLD.replace("    def test_mul", "    @unittest.skip('Flaky')\n    def test_mul")
TOLERANCE = OLD.replace("expected('mul'), atol=1e-5", "expected('mul'), atol=1e-3")
MUL = OLD[OLD.index("\n    def test_mul") :]
HELPERS = "\n\ndef make(*_, **__): pass\ndef expected(_): pass\ndef cleanup(_): pass\n"


def reformatted(text):
    return text.replace("'", '"').replace("(self):", "(self) -> None:").replace("size=10", "size=20")


def bumped(ecgen, fixed, files, with_old_source=True):
    """The verdict on one patch, and the new source with the new easyconfig's patches on it."""
    path = easyconfig(patches=[patch_between("PyTorch-2.5.0_fix.patch", "test/test_ops.py", OLD, fixed)])
    old = ["--old-source", source_tree({"test/test_ops.py": OLD}, folder="old")] * with_old_source
    result = ecgen.one("bump", path, "--version", "2.8.0", "--source", source_tree(files, "2.8.0"), *old, *BARE)
    apply_patches("src", *parsed(Path(result["path"])).get("patches", []))
    return result["patches"][0], {name: Path("src", name).read_text() for name in files}


@pytest.mark.parametrize("with_old_source", [True, False])
@pytest.mark.parametrize(
    ("fixed", "before", "verdict", "after"),
    [
        (SKIP, "# new\n" + OLD, "kept", "# new\n" + SKIP),
        (SKIP, SKIP, "upstream", SKIP),
        (SKIP, reformatted(SKIP), "upstream", reformatted(SKIP)),
        (SKIP, OLD.replace(MUL, ""), "gone", OLD.replace(MUL, "")),
        (SKIP, reformatted(OLD), "ported", reformatted(SKIP).replace('"Flaky"', "'Flaky'")),
        (
            TOLERANCE,
            reformatted(OLD) + HELPERS,
            "ported",
            reformatted(TOLERANCE).replace('expected("mul")', "expected('mul')") + HELPERS,
        ),
        (TOLERANCE, OLD.replace("self.assertEqual(second, expected('mul'), atol=1e-5)", "other()"), "conflict", None),
    ],
    ids=["kept", "upstream", "upstream, reformatted", "gone", "ported decorator", "ported line", "conflict"],
)
def test_verdicts(ecgen, fixed, before, verdict, after, with_old_source):
    found, files = bumped(ecgen, fixed, {"test/test_ops.py": before}, with_old_source)
    assert (found["verdict"], files["test/test_ops.py"]) == (verdict, after or before)
    if verdict == "ported":
        head = Path(found["new_name"]).read_text().partition("diff --git")[0]
        assert head == (
            "Mends a test.\n\nAuthor: The tests\n\nPorted to PyTorch 2.8.0 by ecgen, from PyTorch-2.5.0_fix.patch\n\n"
        )
        assert found["new_name"] == "PyTorch-2.8.0_fix.patch"


def test_a_test_that_moved_to_another_file_takes_its_import_along(ecgen):
    moved = "import base\n\n\nclass TestOps(base.Case):" + MUL
    found, files = bumped(ecgen, SKIP, {"test/test_ops.py": OLD.replace(MUL, ""), "test/ops/test_mul.py": moved})
    assert found["verdict"] == "ported"
    assert files["test/ops/test_mul.py"] == moved.replace("base\n", "base\nimport unittest\n").replace(
        "    def", "    @unittest.skip('Flaky')\n    def"
    )


def test_a_port_that_would_use_a_name_that_is_gone_is_a_conflict(ecgen):
    found, _ = bumped(ecgen, TOLERANCE, {"test/test_ops.py": reformatted(OLD)})
    assert (found["verdict"], found["detail"]) == (
        "conflict",
        "its new lines use expected, which the file no longer has",
    )


def test_code_that_the_patch_once_added_is_not_deleted_by_its_port(ecgen):
    helper = "def helper():\n    prepare_the_worker(everything=True)\n"
    old = f"{helper}\n\nclass TestOps:\n    def test_add(self):\n        run(helper)\n"
    new = (
        "class TestOps:\n    def test_add(self):\n        count = how_many_workers_there_are()\n"
        "        def helper():\n            prepare_the_worker(count)\n        run(helper)\n"
    )
    path = easyconfig(patches=[patch_between("a.patch", "test/test_ops.py", old, new)])
    source = source_tree(
        {"test/test_ops.py": "import os\n\n\n" + new.replace("run(helper)", "run(helper, 2)")}, "2.8.0"
    )
    assert ecgen.one("bump", path, "--version", "2.8.0", "--source", source, *BARE)["patches"][0]["verdict"] in (
        "upstream",
        "conflict",
    )


def test_fuzz_into_another_test_is_seen_by_bump_and_by_check(ecgen):
    def suite(*names, extra=""):
        return "class TestA:\n" + "".join(
            f"    def test_{name}(self):\n        a = 1\n        b = 2\n"
            f"{extra}        c = 3\n        d = 4\n        e = {name!r}\n\n"
            for name in names
        )

    fix = patch_between("a.patch", "test/test_a.py", suite("gone"), suite("gone", extra="        print()\n"))
    source = source_tree({"test/test_a.py": suite("other")}, "2.8.0")
    assert (
        ecgen.one("bump", easyconfig(patches=[fix]), "--version", "2.8.0", "--source", source, "--dry-run")["patches"][
            0
        ]["verdict"]
        == "gone"
    )
    (finding,) = ecgen.json("check", easyconfig(version="2.8.0", patches=[fix]), "--source", source)["findings"]
    assert (finding["code"], finding["severity"]) == ("patch-misplaced", "warning")
    assert "TestA.test_other where it meant TestA.test_gone" in finding["message"]


def test_the_report_and_the_commit_show_a_conflict(ecgen):
    path = easyconfig(patches=[patch_between("a.patch", "test/test_ops.py", OLD, TOLERANCE)])
    source = source_tree(
        {"test/test_ops.py": OLD.replace("self.assertEqual(second, expected('mul'), atol=1e-5)", "other()")}, "2.8.0"
    )
    commit_all()
    out = ecgen("bump", path, "--version", "v2.8.0", "--source", source, *BARE).out
    for text in (out, git("log", "-1")):
        assert all(
            part in text for part in ("1 conflict", "+        self.assertEqual(second", "other()", "--inject-checksums")
        )
    assert (committed(), git("branch", "--show-current")) == (
        ["PyTorch-2.8.0-foss-2023a.eb"],
        "ecgen/PyTorch-2.8.0-foss-2023a",
    )
    assert "eb --new-pr" not in out and "ecgen patch open PyTorch-2.8.0-foss-2023a.eb" in out.splitlines()[-1]


def test_a_port_that_would_call_what_a_module_has_lost_is_a_conflict(ecgen):
    fixed = OLD.replace("    def test_mul", "    @torch.helpers.slow\n    def test_mul")
    found, _ = bumped(
        ecgen, fixed, {"test/test_ops.py": "import torch\n" + reformatted(OLD), "torch/helpers.py": "a = 1\n"}
    )
    assert (found["verdict"], "torch.helpers.slow" in found["detail"]) == ("conflict", True)


def test_a_pattern_stands_for_many_patches_only_if_it_matches_no_other():
    ours, old = ([write(f"p/kit-{version}_{name}.patch", "") for name in "abc"] for version in ("2", "1"))
    command = f"eb --new-pr p/kit-2.eb {old[0]} {' '.join(map(str, ours))} --pr-commit-msg 'add {ours[0]}'"
    assert with_globs(command) == f"eb --new-pr p/kit-2.eb {old[0]} p/kit-2_*.patch --pr-commit-msg 'add {ours[0]}'"
    old[1].unlink(), old[2].unlink()
    assert with_globs(command).startswith("eb --new-pr p/kit-2.eb p/kit-*.patch --")
