"""`ecgen bump` uses what the new generation and the new source already say."""

from pathlib import Path

import pytest

from tests.helpers import sha
from tests.packages import OLD_SUM, needing, packed, recipe
from tests.support import EASYCONFIGS, parsed, style_errors

NEW = "GCCcore-14.2.0"


def offer(name, version, *dependencies, toolchain=NEW, suffix=""):
    recipe(name, version, needing(*dependencies), "Bundle", toolchain, suffix, "robot")


def bump(ecgen, body, suffix=""):
    offer("GCCcore", "14.2.0", toolchain="")
    offer("binutils", "2.42")
    path = recipe("foo", "1.0", body, "Bundle", suffix=suffix)
    result = ecgen.one("bump", path, "--toolchain", "GCCcore/14.2.0", "--robot-paths", Path("robot").resolve())
    return result, parsed(Path(result["path"]))


def test_a_literal_suffix_moves_with_its_package(ecgen):
    offer("R", "4.4.2")
    offer("cells", "1.1", suffix="-R-4.4.2")
    offer("cells", "1.2", suffix="-R-4.5.0")
    result, new = bump(ecgen, needing(("cells", "1.0", "-R-4.3.2"), ("R", "4.3.2")), "-R-4.3.2")
    assert new["dependencies"] == [("cells", "1.1", "-R-4.4.2"), ("R", "4.4.2")]
    assert (new["versionsuffix"], result["prerequisites"]) == ("-R-4.4.2", [])


@pytest.mark.parametrize("suffix", ["-Java-21", ""])
def test_a_suffix_of_a_package_that_is_not_listed_follows_the_generation(ecgen, suffix):
    offer("parser", "2.7", suffix=suffix)
    result, new = bump(ecgen, needing(("parser", "2.7", "-Java-11")))
    assert new["dependencies"] == [tuple(filter(None, ("parser", "2.7", suffix)))]
    assert "dependency:parser/2.7" in [change["id"] for change in result["changes"]]


def test_a_suffix_that_shares_a_variable_with_its_package(ecgen):
    offer("Rust", "1.85")
    body = "local_rust = '1.83'\ndependencies = [('Rust', local_rust), ('packer', '1', f'-Rust-{local_rust}')]"
    result, new = bump(ecgen, body)
    assert new["dependencies"] == [("Rust", "1.85"), ("packer", "1", "-Rust-1.85")]
    assert [step["file"] for step in result["prerequisites"]] == [f"packer-1-{NEW}-Rust-1.85.eb"]


def test_a_version_that_is_a_template_stays_one(ecgen):
    offer("Python", "3.13.1"), offer("Tkinter", "3.13.1")
    result, new = bump(ecgen, needing(("Python", "3.11.5"), ("Tkinter", "%(pyver)s")))
    assert (new["dependencies"], result["prerequisites"]) == ([("Python", "3.13.1"), ("Tkinter", "%(pyver)s")], [])


def others_went(before, after, count=3, prefix="user"):
    for letter in "abcdefghij"[:count]:
        offer(prefix + letter, "1", *before, toolchain="GCCcore-13.2.0")
        offer(prefix + letter, "1", *after)


def test_a_package_that_the_generation_has_replaced_is_followed(ecgen):
    offer("canvas", "9")
    others_went([("paint", "1"), ("brush", "2")], [("canvas", "9")])
    result, new = bump(ecgen, needing(("paint", "1"), ("brush", "2")) + "buildopts = '-I$EBROOTPAINT'")
    assert (new["dependencies"], result["prerequisites"]) == ([("canvas", "9")], [])
    assert "$EBROOTPAINT is still used, but paint has given way to canvas" in result["warnings"]


def test_so_is_a_variant(ecgen):
    offer("Perl", "5.40")
    others_went([("Perl", "5.38", "-minimal")], [("Perl", "5.40")])
    assert bump(ecgen, needing(("Perl", "5.38", "-minimal")))[1]["dependencies"] == [("Perl", "5.40")]


@pytest.mark.parametrize(("witnesses", "bystanders"), [(2, 0), (3, 10)], ids=["too few", "all gain it"])
def test_no_replacement_is_guessed(ecgen, witnesses, bystanders):
    offer("canvas", "9")
    others_went([("paint", "1")], [("canvas", "9")], witnesses)
    others_went([], [("canvas", "9")], bystanders, "other")
    assert bump(ecgen, needing(("paint", "1")))[1]["dependencies"] == [("paint", "1")]


def test_a_build_tool_keeps_its_major_version_and_a_library_does_not(ecgen):
    for name in ("tool", "library"):
        offer(name, "3.31"), offer(name, "4.0")
    _, new = bump(ecgen, needing(("library", "3.27")) + needing(("tool", "3.27"), parameter="builddependencies"))
    assert (dict(new["builddependencies"])["tool"], new["dependencies"]) == ("3.31", [("library", "4.0")])


@pytest.mark.parametrize(("used", "expected"), [("3", "3"), ("1.1", "1.1")])
def test_one_without_a_toolchain_gets_the_version_that_the_generation_uses(ecgen, used, expected):
    offer("OpenSSL", "1.1", toolchain=""), offer("OpenSSL", "3", toolchain=""), offer("OpenSSL", "4", toolchain="")
    offer("user", "1", ("OpenSSL", used, "", True))
    assert bump(ecgen, "dependencies = [('OpenSSL', '1.1', '', SYSTEM)]")[1]["dependencies"][0][1] == expected


def test_cuda_comes_first_in_the_suffix(ecgen):
    result = ecgen.one("bump", recipe("foo", "1.0", "", "Bundle", suffix="-extra"), "--cuda", "12.4.0")
    assert Path(result["path"]).name == "foo-1.0-GCCcore-13.2.0-CUDA-12.4.0-extra.eb"


def locked(name, version, checksum="", source="registry+https://github.com/rust-lang/crates.io-index"):
    fields = {"name": name, "version": version, "source": source, "checksum": checksum}
    return "[[package]]\n" + "".join(f'{key} = "{value}"\n' for key, value in fields.items() if value)


def bump_crates(ecgen, files, more=""):
    checksums = "".join(f"    {{'{name}.tar.gz': '{OLD_SUM}'}},\n" for name in ("foo-1.0", "b-1.0", "d-1.0"))
    body = "sources = [SOURCE_TAR_GZ]\n" + needing(("b", "1.0"), ("d", "1.0"), parameter="crates")
    path = recipe("foo", "1.0", f"{body}checksums = [\n{checksums}]\n{more}", "Cargo")
    result = ecgen.one("bump", path, "--version", "2.0", "--source", packed("foo-2.0", files))
    return result, parsed(Path(result["path"]))


@pytest.mark.parametrize("path", ["Cargo.lock", "src/rust/Cargo.lock"])
def test_crates_come_from_the_lock_file(ecgen, path):
    lock = locked("a", "0.1", "a" * 64) + locked("b", "1.0", OLD_SUM) + locked("d", "1.1", "d" * 64)
    result, new = bump_crates(ecgen, {path: lock + locked("foo", "2.0", source="")})
    assert new["crates"] == [("a", "0.1"), ("b", "1.0"), ("d", "1.1")]
    assert new["checksums"] == [
        {"foo-2.0.tar.gz": sha("foo-2.0.tar.gz")},
        {"a-0.1.tar.gz": "a" * 64},
        {"b-1.0.tar.gz": OLD_SUM},
        {"d-1.1.tar.gz": "d" * 64},
    ]
    assert not any("crates" in warning for warning in result["warnings"])


def test_a_crate_from_git_is_left_without_a_checksum(ecgen):
    source = f"git+https://example.org/c.git?branch=main#{'1' * 40}"
    result, new = bump_crates(ecgen, {"Cargo.lock": locked("c", "1.0", source=source)})
    assert new["crates"] == [("c", "1.0", "https://example.org/c.git", "1" * 40)]
    assert any("checksum of c-1.0-11111111.tar.xz is missing" in warning for warning in result["warnings"])


def test_crates_that_an_extension_may_need_stay(ecgen):
    extension = f"exts_list = [('other', '5', {{'checksums': ['{OLD_SUM}']}})]"
    _, new = bump_crates(ecgen, {"Cargo.lock": locked("c", "1.0", "c" * 64)}, extension)
    assert [name for name, _ in new["crates"]] == ["b", "c", "d"]


@pytest.mark.parametrize(
    "files",
    [
        {"README": "No lock file"},
        {"Cargo.lock": "[[package"},
        {"a/Cargo.lock": locked("a", "1"), "b/Cargo.lock": locked("b", "1")},
        {"Cargo.lock": locked("a", "1", source="registry+https://example.org/index")},
    ],
)
def test_crates_that_cannot_be_told_stay_and_are_pointed_out(ecgen, files):
    result, new = bump_crates(ecgen, files)
    assert new["crates"] == [("b", "1.0"), ("d", "1.0")]
    assert any("the crates" in warning for warning in result["warnings"])


def test_the_crates_of_a_real_bump(ecgen):
    goal = parsed(next(EASYCONFIGS.glob("t/tlparse/tlparse-0.4.3-*.eb")))
    sums = {name: checksum for entry in goal["checksums"] for name, checksum in entry.items()}
    lock = "".join(locked(name, version, sums[f"{name}-{version}.tar.gz"]) for name, version in goal["crates"])
    options = ("--version", "0.4.3", "--source", packed("tlparse-0.4.3", {"Cargo.lock": lock}))
    path = Path(ecgen.one("bump", "tlparse-0.4.0-GCCcore-13.3.0.eb", *options)["path"])
    assert sorted(parsed(path)["crates"]) == sorted(goal["crates"])
    assert sorted(map(str, parsed(path)["checksums"][1:])) == sorted(map(str, goal["checksums"][1:]))
    assert style_errors(path.read_bytes()) == []
