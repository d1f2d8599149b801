"""`ecgen bump` on other software than PyTorch, and on extensions and components."""

import gzip
from pathlib import Path

import pytest

from tests.helpers import BARE, apply_patches, commit_all, git, patch_between, sha, values, write
from tests.packages import OLD_SUM, packed, recipe, unpacked
from tests.support import parsed, style_errors

OLD = """static int open_file(const char *name) {
    int flags = O_RDONLY | O_CLOEXEC;
    log_call("open", name);
    int handle = open(name, flags);
    check_result(handle, "cannot open");
    count_open += 1;
    return handle;
}
"""
FIXED = OLD.replace("= open(", "= open64(")
MOVED = OLD.replace("cannot open", "cannot open it").replace('"open", name', '"open", name, 1')
ENTRY = "({name}, {version}, {{\n        {options}'checksums': [{sums}],\n    }}),\n"


def single(entry="'foo-1.0_fix.patch'", sources="[SOURCE_TAR_GZ]", patch="foo-1.0_fix.patch"):
    body = f"sources = {sources}\npatches = [{entry}]\nchecksums = [\n    '{OLD_SUM}',\n    '{sha(patch)}',\n]\n"
    return recipe("foo", "1.0", body, "ConfigureMake")


def bundle(*entries, parameter="exts_list", head="", easyblock="PythonBundle"):
    return recipe("foo", "1.0", f"{head}{parameter} = [\n    " + "    ".join(entries) + "]\n", easyblock)


def entry(name, version, patch=None, options=""):
    options += f"'patches': ['{patch}'],\n        " if patch else ""
    sums = "".join(f"\n            '{checksum}'," for checksum in [OLD_SUM] + ([sha(patch)] if patch else []))
    return ENTRY.format(name=name, version=version, options=options, sums=sums + "\n        ")


@pytest.fixture
def fix():
    return patch_between("foo-1.0_fix.patch", "src/a.c", OLD, FIXED)


def bumped(ecgen, *arguments):
    result = ecgen.one("bump", *arguments, *BARE)
    assert style_errors(Path(result["path"]).read_bytes()) == []
    return result, parsed(Path(result["path"]))


def verdicts(result):
    return [patch["verdict"] for patch in result["patches"]]


def test_a_patch_whose_name_has_templates_keeps_that_name(ecgen, fix):
    source = packed("foo-1.1b", {"src/a.c": OLD})
    result, new = bumped(ecgen, single("'%(name)s-%(version)s_fix.patch'"), "--version", "v1.1b", "--source", source)
    assert (Path(result["path"]).name, verdicts(result)) == ("foo-1.1b-GCCcore-13.2.0.eb", ["kept"])
    assert (new["patches"], new["checksums"]) == ([fix.name], [sha(source), sha(fix)])


@pytest.mark.parametrize(
    "listed", ["('foo-1.0_fix.patch', 'src')", "{'name': 'foo-1.0_fix.patch', 'level': 1, 'sourcepath': 'src'}"]
)
def test_a_port_leaves_the_folder_and_level_of_the_old_patch_behind(ecgen, listed):
    patch_between("foo-1.0_fix.patch", "a.c", OLD, FIXED)
    source = unpacked("foo-2.0", {"src/a.c": MOVED})
    result, new = bumped(ecgen, single(listed), "--version", "2.0", "--source", source)
    assert (verdicts(result), new["patches"]) == (["ported"], ["foo-2.0_fix.patch"])
    apply_patches(source, "foo-2.0_fix.patch")
    assert (source / "src/a.c").read_text() == MOVED.replace("= open(", "= open64(")


def test_a_packed_patch_is_tried(ecgen, fix):
    name = write("foo-1.0_fix.patch.gz", gzip.compress(fix.read_bytes())).name
    source = unpacked("foo-2.0", {"src/a.c": FIXED})
    result, new = bumped(ecgen, single(repr(name), patch=name), "--version", "2.0", "--source", source)
    assert (verdicts(result), new.get("patches", [])) == (["upstream"], [])


@pytest.mark.parametrize(
    ("name", "files", "verdict"),
    [
        ("foo-2.0", {}, "gone"),
        ("foo-2.0", {".gitmodules": '[submodule "src"]\n\tpath = src\n'}, "unverified"),
        ("foo_2.0+dfsg", {}, "unverified"),
    ],
)
def test_a_patch_is_not_dropped_for_what_only_this_copy_lacks(ecgen, fix, name, files, verdict):
    source = unpacked(name, {"README": "", "configure": "", **files})
    assert verdicts(bumped(ecgen, single(), "--version", "2.0", "--source", source)[0]) == [verdict]


def test_another_file_than_eb_fetches_gives_no_checksum(ecgen, fix):
    _, new = bumped(ecgen, single(), "--version", "2.0", "--source", packed("foo-2.0", {"src/a.c": OLD}, ".tar.xz"))
    assert new["checksums"][0] is None


def test_a_source_that_eb_has_downloaded_is_used(ecgen, fix, monkeypatch):
    source = write("sources/f/foo/foo-2.0.tar.gz", packed("new", {"src/a.c": OLD, "README": ""}).read_bytes())
    monkeypatch.setenv("EASYBUILD_SOURCEPATH", str(Path("sources").resolve()))
    result, new = bumped(ecgen, single(), "--version", "2.0")
    assert (verdicts(result), new["checksums"][0]) == (["kept"], sha(source))


def test_a_name_that_spells_the_version_out_follows_it(ecgen, fix):
    _, new = bumped(ecgen, single(sources="[{'filename': 'foo_1.0.tgz'}]"), "--version", "2.0")
    assert new["sources"] == [{"filename": "foo_%(version)s.tgz"}]


def test_an_installer_is_only_hashed(ecgen):
    path = recipe("foo", "1.0", f"sources = ['foo-%(version)s.run']\nchecksums = ['{OLD_SUM}']\n", "Binary", "")
    source = write("foo-2.0.run", "#!/bin/sh\n")
    assert bumped(ecgen, path, "--version", "2.0", "--source", source)[1]["checksums"] == [sha(source)]


def test_no_checksum_of_any_architecture_outlives_its_file(ecgen):
    sums = f"checksums = [{{\n    'foo-1.0-x86_64.tgz': '{OLD_SUM}',\n    'foo-1.0-aarch64.tgz': '{OLD_SUM}',\n}}]\n"
    path = recipe("foo", "1.0", "sources = ['foo-%(version)s-%(arch)s.tgz']\n" + sums, "Tarball", "")
    _, new = bumped(ecgen, path, "--version", "2.0")
    assert new["checksums"] == [{"foo-2.0-x86_64.tgz": None, "foo-2.0-aarch64.tgz": None}]


@pytest.mark.parametrize("version", ["version", "'1.0'"])
def test_the_extension_that_a_bundle_is_named_after_goes_with_it(ecgen, fix, version):
    path = bundle(entry("'helper'", "'1.0'"), entry("name", version, fix))
    source = packed("foo-2.0", {"src/a.c": MOVED, "setup.py": ""})
    result, new = bumped(ecgen, path, "--version", "2.0", "--source", source)
    assert new["exts_list"][0] == parsed(path)["exts_list"][0]
    options = {"patches": ["foo-2.0_fix.patch"], "checksums": [sha(source), sha("foo-2.0_fix.patch")]}
    assert new["exts_list"][1] == ("foo", "2.0", options)
    assert verdicts(result) == ["ported"]


def test_an_extension_is_bumped_in_place_and_committed(ecgen, fix):
    path = bundle(entry("'a-b'", "'0.1'", fix), entry("name", "version"))
    source = packed("a_b-0.2", {"src/a.c": FIXED, "PKG-INFO": "Name: a-b\nVersion: 0.2\n"})
    before = parsed(path)
    commit_all()
    result, new = bumped(ecgen, path, "--extension", "a-b", "--version", "0.2", "--source", source)
    options = {"source_tmpl": "a_b-%(version)s.tar.gz", "checksums": [sha(source)]}
    assert new == before | {"exts_list": [("a-b", "0.2", options), before["exts_list"][1]]}
    assert (Path(result["path"]), values(result["changes"], "extension")) == (path.resolve(), ["a-b/0.2"])
    assert git("log", "-1", "--format=%s") == f"update a-b to 0.2 in {path.stem}"
    assert not git("status", "--porcelain")


def test_an_extension_may_leave_the_version_that_it_shared_with_its_bundle(ecgen):
    _, new = bumped(ecgen, bundle(entry("'helper'", "version")), "--extension", "helper", "--version", "2.0")
    assert (new["version"], new["exts_list"][0][1]) == ("1.0", "2.0")


def test_a_component_whose_version_is_a_variable(ecgen, fix):
    options = "'sources': [SOURCE_TAR_GZ],\n        'start_dir': 'bar-%s' % local_bar,\n        "
    part = entry("'bar'", "local_bar", fix, options)
    path = bundle(part, parameter="components", head="local_bar = '3.0'\n", easyblock="Bundle")
    source = packed("bar-3.1", {"src/a.c": MOVED, "README": ""})
    result, new = bumped(ecgen, path, "--extension", "bar", "--version", "3.1", "--source", source)
    _, version, options = new["components"][0]
    assert (version, options["start_dir"], options["patches"]) == ("3.1", "bar-3.1", ["bar-3.1_fix.patch"])
    assert ecgen.json("check", result["path"], "--source", source, *BARE)["findings"] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--extension", "helper"], "needs --version"),
        (["--extension", "helpr", "--version", "2"], "nearest: helper"),
        (["--extension", "helper", "--version", "0.1"], "already"),
        (["--extension", "foo", "--version", "2.0"], "foo 1.0 would install foo 2.0"),
        (["--version", "2'; x = '"], "not a version"),
        (["--version", "2.0", "--source", "helper-0.2.tar.gz"], "--extension helper"),
    ],
)
def test_refusals(ecgen, arguments, cause):
    packed("helper-0.2", {"setup.py": ""})
    assert cause in ecgen.refuses("bump", bundle(entry("'helper'", "'0.1'"), entry("name", "version")), *arguments)


def test_the_knowledge_about_pytorch_stays_out(ecgen, fix):
    result = ecgen.one("bump", single(), "--version", "2.1.2", "--cuda", "12.1.1")
    new = parsed(Path(result["path"]))
    assert (new["patches"], [name for name, *_ in new["dependencies"]]) == ([fix.name], ["CUDA"])
    assert result["suggestions"] == []


def for_one_arch(fix, name="'arm.patch'"):
    arm = patch_between("arm.patch", "b.c", "a\n", "b\n")
    block = f"if ARCH == 'aarch64':\n    # On Arm alone\n    patches += [{name}]\n    checksums += ['{sha(arm)}']\n"
    path = single()
    return write(path, path.read_text().replace("\nmoduleclass", f"\n{block}\nmoduleclass")), block


@pytest.mark.parametrize(
    ("code", "verdict", "left"), [(OLD, "kept", "['foo-1.0_fix.patch']"), (FIXED, "upstream", "[]")]
)
def test_a_patch_for_one_architecture_is_carried(ecgen, fix, code, verdict, left):
    path, block = for_one_arch(fix)
    source = packed("foo-2.0", {"src/a.c": code, "b.c": "a\n"})
    result, _ = bumped(ecgen, path, "--version", "2.0", "--source", source)
    text = Path(result["path"]).read_text()
    assert verdicts(result) == [verdict, "unverified"]
    assert block in text and f"patches = {left}\n" in text
    ecgen("check", result["path"], "--source", source, *BARE)


def test_such_a_patch_must_keep_its_name(ecgen, fix):
    path, _ = for_one_arch(fix, "'arm-%(version)s.patch'")
    assert "would change with the rest" in ecgen.refuses("bump", path, "--version", "2.0", *BARE)


def test_a_patch_is_saved_beside_one_for_an_architecture(ecgen, fix):
    path, block = for_one_arch(fix)
    source = packed("foo-1.0", {"src/a.c": OLD, "b.c": "a\n"})
    assert "arm.patch" in ecgen.json("patch", "open", path, "work", "--source", source, *BARE)["warnings"][0]
    write("work/src/a.c", FIXED + "int more;\n")
    ecgen("patch", "save", "work", "--name", "more")
    assert block in path.read_text() and "foo-1.0_more.patch" in path.read_text()
    ecgen("check", path, "--source", source, *BARE)


def test_a_file_that_is_gone_is_not_taken_for_a_namesake_above_it(ecgen):
    patch = patch_between("foo-1.0_fix.patch", "lib/old/Makefile", OLD, FIXED)
    files = {f"{folder}Makefile": "all:\n" for folder in ("", "lib/", "doc/", "src/")}
    result, _ = bumped(ecgen, single(patch=patch), "--version", "2.0", "--source", packed("foo-2.0", files))
    assert (verdicts(result), result["patches"][0]["detail"]) == (["gone"], "lib/old/Makefile no longer exists")


def test_pypis_file_does_not_speak_for_the_archive_of_a_repository(ecgen, fix):
    path = single(sources="['v%(version)s.tar.gz']")
    result, new = bumped(ecgen, path, "--version", "2.0", "--source", packed("foo-2.0", {"PKG-INFO": "", "b.c": ""}))
    assert (verdicts(result), new["checksums"][0]) == (["unverified"], None)


def test_the_report_names_a_patch_that_is_dropped(ecgen, fix):
    source = packed("foo-2.0", {"src/a.c": FIXED})
    assert f"upstream {fix.name}" in ecgen("bump", single(), "--version", "2.0", "--source", source, *BARE).out
