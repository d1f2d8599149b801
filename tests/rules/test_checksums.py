"""Checksums in all their forms and places: each defect planted, found and mended."""

import hashlib
import json
import random
from pathlib import Path

import pytest

from tests.helpers import SOURCE_SUM, easyconfig, patch, sha, shipped, write
from tests.rules.easybuild_judge import complaints
from tests.rules.samples import PLACES, SUM, codes, findings, kit, listing
from tests.support import parsed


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
    ("typed", "code"), [("'a.patch'\n", "patch-missing"), ("'a.patch', 'a.patch',\n", "patch-repeated")]
)
def test_a_slip_in_patches_is_not_mended_in_checksums(ecgen, typed, code):
    path = easyconfig(patches=[patch("a.patch"), patch("b.patch", "b.py")])
    text = write(path, path.read_text().replace("'a.patch',\n", typed)).read_text()
    assert code in [found[0] for found in findings(ecgen, path, "--fix")]
    assert path.read_text() == text


FORMS = {
    "bare": lambda sum: sum,
    "typed": lambda sum: ("sha256", sum),
    "named": lambda sum: {"fix.patch": sum},
    "named with a template": lambda sum: {"fix.patch%(versionsuffix)s": sum},
    "among other names": lambda sum: {"other.patch": "cd" * 32, "fix.patch": sum},
    "named and typed": lambda sum: {"fix.patch": ("sha256", sum)},
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("form", FORMS)
def test_only_the_wrong_hash_changes(ecgen, form, place):
    right = listing(place, patches=["fix.patch"], checksums=[SUM, FORMS[form](sha(patch()))]).read_text()
    path = listing(place, patches=["fix.patch"], checksums=[SUM, FORMS[form]("0" * 64)])
    (fixed,) = ecgen.json("check", path, "--fix")["fixed"]
    assert fixed["code"] == "checksum-wrong"
    assert sha("fix.patch") in right.splitlines()[fixed["line"] - 1]
    assert path.read_text() == right


def test_of_alternatives_one_must_fit_and_none_is_replaced(ecgen):
    assert codes(ecgen, listing(patches=["fix.patch"], checksums=[SUM, ("0" * 64, sha(patch()))])) == []
    for entry in (("0" * 64, "1" * 64), ["0" * 64, sha("fix.patch")]):
        assert codes(ecgen, listing(patches=["fix.patch"], checksums=[SUM, entry]), "--fix") == ["error checksum-wrong"]


def test_a_right_md5_becomes_a_sha256(ecgen):
    path = listing(patches=["fix.patch"], checksums=[SUM, ("md5", hashlib.md5(patch().read_bytes()).hexdigest())])
    assert findings(ecgen, path) == [("checksum-wrong", "error", "the checksum of fix.patch is not a SHA-256")]
    ecgen("check", path, "--fix")
    assert parsed(path)["checksums"] == [SUM, sha("fix.patch")]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("parameter", ["patches", "postinstallpatches"])
def test_a_missing_checksum_is_added(ecgen, place, parameter):
    path = listing(place, **{parameter: [patch().name]}, checksums=[SUM])
    assert codes(ecgen, path) == ["error checksum-missing"]
    assert codes(ecgen, path, "--fix") == []
    assert sha("fix.patch") in path.read_text()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("sources = [{'filename': 'a.tar.gz', 'git_config': {}}]\nchecksums = [None]", []),
        ("sources = ['a.tar.gz']\nchecksums = [None]  # it changes daily", ["warning checksum-missing"]),
        ("sources = ['a.tar.gz']\nchecksums = [None]\ndownload_instructions = 'Ask'", ["warning checksum-missing"]),
        ("sources = ['a.tar.gz']\nchecksums = [None]  # a.tar.gz", ["error checksum-missing"]),
        (f"sources = ['https://example.org/a.tar.gz']\nchecksums = [{{'a.tar.gz': '{SUM}'}}]", []),
        (f"sources = ['v1/a.tar.gz']\nchecksums = [{{'v1/a.tar.gz': '{SUM}'}}]", ["error checksum-name"]),
        (f"crates = [('a', '1.0')]\nchecksums = [{{'a-1.0.tar.gz': '{SUM}'}}]", []),
        (f"crates = [('a', '1.1')]\nchecksums = [{{'a-1.0.tar.gz': '{SUM}'}}]", ["error checksum-name"]),
        ("crates = [('a', '1.0'), ('b', '1.0')]", ["error checksum-missing"]),
        (f"sources = ['a-%(cudaarch)s.run']\nchecksums = ['{SUM}']", []),
        (f"sources = ['a-%(cudaarch)s.run']\nchecksums = [{{'a-sbsa.run': '{SUM}'}}]", ["warning not-checked"]),
        (f"sources = ['a.tgz']\nchecksums = ['{SUM}', {{'b.tgz': '{SUM}'}}]", ["error checksum-surplus"]),
    ],
)
def test_sources(ecgen, body, expected):
    text = kit(body).read_text()
    assert codes(ecgen, "Kit-1.0.eb", "--fix") == expected
    assert Path("Kit-1.0.eb").read_text() == text


def test_pythons_optional_patch_has_its_checksum(ecgen):
    path = listing(patch_ctypes_ld_library_path="fix.patch", checksums=[SUM, {"fix.patch": sha(patch())}])
    assert codes(ecgen, path) == []
    patch(new="a = 3")
    assert codes(ecgen, path) == ["error checksum-wrong"]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("folder", [".", "robot/k/Kit"])
def test_checksums_json(ecgen, place, folder):
    arguments = (listing(place, patches=[patch().name]), "--robot-paths", "robot", "--fix")
    write(f"{folder}/checksums.json", json.dumps({"lib-2.0.tar.gz": SUM, "fix.patch": sha("fix.patch")}))
    assert codes(ecgen, *arguments) == []
    patch(new="a = 3")
    ((_, _, message),) = findings(ecgen, *arguments)
    assert "fix.patch in checksums.json is wrong" in message


def random_entry(chance, name):
    content = Path(name).read_bytes()

    def single():
        md5 = hashlib.md5(content).hexdigest()
        return chance.choice([sha(name)] * 6 + [("sha256", sha(name)), "0" * 64, md5, ("md5", md5), sha(name).upper()])

    value = chance.choice([single(), single(), (single(), single()), [single(), single()]])
    return chance.choice([value, value, {name: value}, {name: value}, {"other.patch": value}])


@pytest.mark.real
def test_an_error_is_what_easybuild_rejects(ecgen, tmp_path):
    chance, names, paths = random.Random(1), [patch("a.patch").name, patch("b.patch", "b.py").name], []
    for number in range(300):
        checksums = [SUM, *(random_entry(chance, name) for name in names)]
        checksums = chance.choice([checksums] * 6 + [checksums[:2], [*checksums, SUM], [SUM, *checksums[:0:-1]]])
        paths.append(listing(chance.choice(PLACES), version=f"1.{number}", patches=names, checksums=checksums))
    faulty = {Path(it["path"]).name for it in ecgen.json("check", ".", status=1)["findings"]}
    for path, theirs in zip(paths, complaints(paths, tmp_path)):
        if theirs["build"] or not theirs["contribution"]:
            assert (path.name in faulty) == bool(theirs["build"]), (theirs, path.read_text())
    assert 30 < len(faulty) < 270
