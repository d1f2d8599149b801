"""The rules of `ecgen check`: what stays unreported, then each defect planted, found and mended."""

import io
import tarfile
from pathlib import Path

import pytest

from ecgen.patches.tarball import Tarball
from ecgen.rules import RULES
from tests.helpers import (
    RUNTEST,
    SOURCE_SUM,
    commit_all,
    easyconfig,
    excluding,
    git,
    patch,
    sha,
    shipped,
    source_tree,
    write,
)
from tests.support import PYTORCH, ROOT, parsed


def findings(ecgen, *arguments):
    document = ecgen.json("check", *arguments, status=None)
    return [(found["code"], found["severity"], found["message"]) for found in document["findings"]]


def test_the_shipped_files_have_no_error(ecgen):
    found = ecgen.json("check", PYTORCH)["findings"]
    assert {(it["code"], it["severity"]) for it in found} == {
        ("exclusion-blank", "warning"),
        ("patch-description", "warning"),
    }
    blank = next(it for it in found if it["code"] == "exclusion-blank")
    assert "'inductor/test_flex_decoding '" in Path(blank["path"]).read_text().splitlines()[blank["line"] - 1]


def test_a_name_that_is_split_on_purpose_is_no_fault(ecgen):
    assert findings(ecgen, easyconfig(excluding("a").replace("'a'", "'distributed/' 'test_a'"))) == []


def checksum_of(name):
    return f"    {{'{name}':\n     '{sha(name)}'}},\n"


CHECKSUM_DEFECTS = {
    "checksum-wrong": lambda text: text.replace(sha("b.patch"), "0" * 64),
    "checksum-missing": lambda text: text.replace(checksum_of("b.patch"), ""),
    "checksum-surplus": lambda text: text.replace(checksum_of("b.patch"), checksum_of("b.patch") * 2),
    "checksum-name": lambda text: text.replace("{'b.patch':", "{'old.patch':"),
    "checksum-name (swapped)": lambda text: text.replace(checksum_of("b.patch"), "").replace(
        checksum_of("c.patch"), checksum_of("c.patch") + checksum_of("b.patch")
    ),
}


@pytest.mark.parametrize("defect", CHECKSUM_DEFECTS)
def test_a_checksum_defect_is_an_error_and_is_mended(ecgen, defect):
    path = easyconfig(patches=[patch(f"{name}.patch", f"{name}.py") for name in "abc"])
    right = parsed(path)
    write(path, CHECKSUM_DEFECTS[defect](path.read_text()))
    found = findings(ecgen, path)
    assert {it[:2] for it in found} == {(defect.split()[0], "error")}
    assert "b.patch" in found[0][2] + found[-1][2]
    ecgen("check", path, "--fix", "--dry-run", status=1)
    ecgen("check", path, "--fix")
    assert parsed(path) == right


def test_a_missing_bare_checksum_is_found_at_its_place(ecgen):
    path = shipped("PyTorch-1.12.1-foss-2022a.eb")
    right = parsed(path)
    lost = next(line for line in path.read_text().splitlines(True) if line.endswith("_disable-dev-shm-test.patch\n"))
    write(path, path.read_text().replace(lost, ""))
    assert findings(ecgen, path) == [
        ("checksum-missing", "error", "PyTorch-1.7.0_disable-dev-shm-test.patch has no checksum")
    ]
    ecgen("check", path, "--fix")
    assert parsed(path) == right


@pytest.mark.parametrize(
    ("old", "new"), [("-v2.5.0.tar.gz':", "-v2.4.0.tar.gz':"), (f"'{SOURCE_SUM}'", "None"), (SOURCE_SUM, "abc")]
)
def test_the_checksum_of_a_source_is_never_mended(ecgen, old, new):
    path = easyconfig()
    text = write(path, path.read_text().replace(old, new)).read_text()
    assert "pytorch-v2.5.0.tar.gz" in ecgen("check", path, "--fix", status=1).out
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("description", "expected"),
    [("", "error"), ("diff --git a/a b/a\n", "warning"), (None, "error")],
    ids=["bare", "git", "missing"],
)
def test_a_patch_file(ecgen, description, expected):
    path = easyconfig(patches=[patch(description=description or "")])
    if description is None:
        Path("fix.patch").unlink()
    ((code, severity, message),) = findings(ecgen, path)
    assert (code, severity, message.split()[0]) == (
        "patch-missing" if description is None else "patch-description",
        expected,
        "fix.patch",
    )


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


FILES = {"test/test_a.py": "a = 1\n", "test/test_ab.py": "", "test/helpers/test_c.py": "", "CMakeLists.txt": "a = 1\n"}


def as_tarball(folder):
    with tarfile.open("src.tar.gz", "w:gz") as archive:
        archive.add(folder, "pytorch-v2.5.0")
        for name in ("../escaped/test/run_test.py", "/escaped/run_test.py"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    return "src.tar.gz"


@pytest.mark.parametrize("pack", [str, as_tarball], ids=["folder", "tarball"])
def test_with_a_source(ecgen, pack):
    patches = [patch("a.patch"), patch("again.patch", new="a = 3"), patch("sub.patch", "third_party/x/CMakeLists.txt")]
    path = easyconfig(excluding("test_a", "doctests", "helpers/test_c", "test_ba"), patches=patches)
    assert findings(ecgen, path, "--source", pack(source_tree(FILES))) == [
        ("patch-fails", "error", "again.patch does not apply: test/test_a.py: Hunk #1 FAILED at 1"),
        ("source-unverified", "warning", "sub.patch is not verified: this source lacks third_party/x/CMakeLists.txt"),
        ("exclusion-prefix", "warning", "excluding test_a also drops test_ab"),
        ("suite-unknown", "error", "run_test.py knows no suite helpers/test_c (nearest: test_a)"),
        ("suite-unknown", "error", "run_test.py knows no suite test_ba (nearest: test_a, test_ab, doctests)"),
    ]
    assert Path("src/test/test_a.py").read_text() == "a = 1\n"
    assert not Path("../escaped").exists()


def test_a_tarball_is_read_once_for_many_files(ecgen, monkeypatch):
    passes, unpack = [], Tarball._unpack
    monkeypatch.setattr(Tarball, "_unpack", lambda self: passes.append(1) or unpack(self))
    easyconfig(patches=[patch()]), easyconfig(toolchain="foss/2024a", patches=[patch("c.patch", "CMakeLists.txt")])
    assert findings(ecgen, ".", "--source", as_tarball(source_tree(FILES))) == []
    assert len(passes) == 1


def test_the_downloaded_tarball_is_the_default_if_it_is_readable(ecgen, monkeypatch):
    monkeypatch.setenv("EASYBUILD_SOURCEPATH", "sources")
    path, tarball = easyconfig(excluding("test_gone")), write("sources/p/PyTorch/pytorch-v2.5.0.tar.gz", "a stub")
    ecgen("check", path)
    assert "cannot be read as a tarball" in ecgen.refuses("check", path, "--source", tarball)
    Path(as_tarball(source_tree(FILES))).replace(tarball)
    ecgen("check", path, status=1)


def test_a_source_of_another_version(ecgen):
    ((code, severity, message),) = findings(
        ecgen, easyconfig(excluding("test_gone")), "--source", source_tree(FILES, "2.6.0a0")
    )
    assert (code, severity) == ("source-unverified", "warning")
    assert "PyTorch 2.6, not 2.5.0" in message


def test_among_many_a_broken_file_is_one_finding(ecgen):
    write("a.eb", "name = ("), easyconfig(excluding("test_a.py"))
    assert [found[0] for found in findings(ecgen, ".")] == ["exclusion-py", "unreadable"]
    assert "a.eb:1" in ecgen.refuses("check", "a.eb")


def test_every_rule_has_its_row_in_the_docs():
    modules = {path.stem for path in (ROOT / "ecgen" / "rules").glob("*.py")} - {"__init__", "inputs", "pairing"}
    assert {rule.CODE for rule in RULES} == {name.replace("_", "-") for name in modules}
    rows = (ROOT / "docs" / "rules.md").read_text()
    assert [rule.CODE for rule in RULES if f"| `{rule.CODE}` |" not in rows] == []


@pytest.mark.parametrize(
    ("typed", "code"), [("'a.patch'\n", "patch-missing"), ("'a.patch', 'a.patch',\n", "patch-repeated")]
)
def test_a_slip_in_patches_is_not_mended_in_checksums(ecgen, typed, code):
    path = easyconfig(patches=[patch("a.patch"), patch("b.patch", "b.py")])
    text = write(path, path.read_text().replace("'a.patch',\n", typed)).read_text()
    assert code in [found[0] for found in findings(ecgen, path, "--fix")]
    assert path.read_text() == text
