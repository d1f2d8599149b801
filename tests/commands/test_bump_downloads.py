"""`ecgen bump` neither fetches the old code under the new name, nor judges patches by the wrong source."""

from pathlib import Path

import pytest

from tests.helpers import BARE, easyconfig, patch_between, sha, source_tree, write
from tests.packages import OLD_SUM, packed, recipe, unpacked
from tests.support import parsed

GIT = "{{'filename': SOURCE_TAR_XZ, 'git_config': {{'url': 'https://example.org', 'repo_name': 'foo', {}}}}}"
RENAMED = "{{'download_filename': {}, 'filename': SOURCE_TAR_GZ}}"
# The source, its URL, and the word that ties them to the old version.
PINNED = [
    (RENAMED.format("'%s.tar.gz' % local_commit"), "archive", "3d7b12e99f"),
    (RENAMED.format("f'{local_commit[:7]}.tar.gz'"), "archive", "3d7b12e99f"),
    (RENAMED.format("'master.zip'"), "archive", "master"),
    (GIT.format("'commit': local_commit"), "", "3d7b12e99f"),
    (GIT.format("'tag': 'autumn'"), "", "autumn"),
    ("SOURCE_TAR_GZ", "-/archive/0480cb05/", "0480cb05"),
    ("SOURCE_TAR_GZ", "-/archive/stable-7/", "stable-7"),
    ("SOURCE_TAR_GZ", "snapshots/2023-07-13/", "2023-07-13"),
    ("SOURCE_TAR_GZ", "svn/tarball?r=41877", "41877"),
    ("'foo-%(version)s-20240510.tar.gz'", "files", "20240510"),
    ("'abcdef.tar.gz'", "archive", "abcdef"),
]


def fetching(source, url="files", form="top"):
    head, url = "local_commit = '3d7b12e99f'\n", f"https://example.org/{url}"
    if form == "top":
        return recipe("foo", "1.0", f"{head}source_urls = ['{url}']\nsources = [{source}]\nchecksums = ['{OLD_SUM}']\n")
    options = f"{{'source_urls': ['{url}'], 'sources': [{source}], 'checksums': ['{OLD_SUM}']}}"
    return recipe("foo", "1.0", f"{head}{form} = [\n    ('foo', version, {options}),\n]\n", "Bundle")


def bump(ecgen, path, *options):
    result = ecgen.one("bump", path, "--version", "2.0", *options, *BARE)
    return result, parsed(Path(result["path"]))


@pytest.mark.parametrize("form", ["top", "exts_list", "components"])
@pytest.mark.parametrize(("source", "url", "pin"), PINNED)
def test_a_pinned_download_is_refused_until_its_successor_is_named(ecgen, source, url, pin, form):
    path = fetching(source, url, form)
    assert f"--replace {pin}=NEW" in ecgen.refuses("bump", path, "--version", "2.0", *BARE)
    text = Path(bump(ecgen, path, "--replace", f"{pin}=c0ffee1234")[0]["path"]).read_text()
    assert pin not in text and "c0ffee1234" in text and OLD_SUM not in text


@pytest.mark.parametrize(
    ("source", "url", "expected"),
    [
        (GIT.format("'tag': 'v1.0'"), "", "'tag': 'v%(version)s'"),
        (RENAMED.format("'release_1_0.tgz'"), "files", "release_2_0.tgz"),
        ("SOURCE_TAR_GZ", "-/archive/v1.0/", "-/archive/v%(version)s/"),
    ],
)
def test_the_old_version_in_a_tag_or_address_follows(ecgen, source, url, expected):
    assert expected in Path(bump(ecgen, fetching(source, url, "exts_list"))[0]["path"]).read_text()


@pytest.mark.parametrize(("url", "options"), [("v%(version)s", ()), ("latest", ("--replace", "code=code"))])
def test_a_file_that_keeps_its_name_is_downloaded_anew_for_its_checksum(ecgen, url, options):
    result, new = bump(ecgen, fetching("'code.tgz'", url), *options)
    assert new["checksums"] == [None]
    assert any("--force-download=sources" in warning for warning in result["warnings"])


def test_an_extra_source_that_is_pinned_keeps_its_name_and_checksum(ecgen):
    extra = "{'download_filename': '3d7b12e.tgz', 'filename': 'data-%(version)s.tgz'}"
    body = f"sources = [SOURCE_TAR_GZ, {extra}]\nchecksums = ['{OLD_SUM}', '{'ef' * 32}']\n"
    path = recipe("foo", "1.0", body)
    result, new = bump(ecgen, path)
    assert (new["sources"][1]["filename"], new["checksums"]) == ("data-1.0.tgz", [None, "ef" * 32])
    Path(result["path"]).unlink()
    assert bump(ecgen, path, "--replace", "3d7b12e=4e8c23f")[1]["checksums"] == [None, None]
    path = recipe("foo", "1.0", body + "postinstallcmds = ['cp data-%(version)s.tgz .']\n")
    assert "3d7b12e=NEW" in ecgen.refuses("bump", path, "--version", "3.0", *BARE)


def test_a_bundle_takes_along_its_software_of_another_name(ecgen):
    path = recipe("foo", "1.0", "exts_list = [('helper', '0.1'), ('skfoo', '1.0')]\n", "PythonBundle")
    assert [entry[:2] for entry in bump(ecgen, path)[1]["exts_list"]] == [("helper", "0.1"), ("skfoo", "2.0")]


@pytest.mark.parametrize(
    ("argument", "cause"),
    [("abcdef", "not OLD=NEW"), ("abcdef=a'b", "not OLD=NEW"), ("abcdef=NEW", "in place of NEW"), ("abc=d", "no abc")],
)
def test_a_replacement_that_makes_no_sense_is_refused(ecgen, argument, cause):
    assert cause in ecgen.refuses("bump", fetching("'abcdef.tgz'"), "--version", "2.0", "--replace", argument, *BARE)


def patched(checksum=OLD_SUM):
    patch = patch_between("foo-1.0_fix.patch", "src/a.c", "int a;\n", "long a;\n")
    return recipe(
        "foo", "1.0", f"sources = [SOURCE_TAR_GZ]\npatches = ['{patch}']\nchecksums = ['{checksum}', '{sha(patch)}']\n"
    )


@pytest.mark.parametrize(
    ("make", "name", "files", "cause"),
    [
        (unpacked, "foo-2.0", {".keep": ""}, "is empty"),
        (unpacked, "checkout", {"main.c": ""}, "none of the files"),
        (packed, "bar-2.0", {"main.c": ""}, "none of the files"),
        (packed, "foo-2.0", {"PKG-INFO": "Name: bar\nVersion: 2.0\n"}, "none of the files"),
        (unpacked, "new", {"PKG-INFO": "Name: foo-extras\nVersion: 2.0\n", "src/a.c": ""}, "of foo-extras 2.0"),
        (packed, "foo-2.1", {"src/a.c": "int a;\n"}, "of foo 2.1"),
        (packed, "foo-2.0rc1", {"src/a.c": "int a;\n"}, "of foo 2.0rc1"),
        (packed, "foo-2.0", {"PKG-INFO": "Name: foo\nVersion: 1.0\n"}, "of foo 1.0"),
    ],
)
def test_another_source_is_refused(ecgen, make, name, files, cause):
    assert cause in ecgen.refuses("bump", patched(), "--version", "2.0", "--source", make(name, files), *BARE)
    assert not Path("foo-2.0-GCCcore-13.2.0.eb").exists()


@pytest.mark.parametrize("name", ["checkout", "libfoo-2.0.0", "foo-2.0-src", "renamed-2.0"])
def test_the_right_source_is_taken_under_other_names(ecgen, name):
    result, _ = bump(ecgen, patched(), "--source", packed(name, {"src/a.c": "int a;\n", "README": ""}))
    assert [patch["verdict"] for patch in result["patches"]] == ["kept"]


def test_the_old_source_is_not_taken_for_the_new(ecgen, monkeypatch):
    old = packed("code", {"src/a.c": "int a;\n", "README": ""})
    assert "of foo 1.0" in ecgen.refuses("bump", patched(), "--version", "2.0", "--source", old, "--old-source", old)
    write("sources/f/foo/foo-2.0.tar.gz", old.read_bytes())
    monkeypatch.setenv("EASYBUILD_SOURCEPATH", str(Path("sources").resolve()))
    assert "of foo 1.0" in ecgen.refuses("bump", patched(sha(old)), "--version", "2.0")


@pytest.mark.parametrize(
    "options",
    [
        ("--version", "2.8.0", "--source", "other"),
        ("--version", "2.8.0", "--source", "new", "--old-source", "other"),
        ("--toolchain", "foss/2023b", "--source", "other"),
    ],
)
def test_another_release_of_pytorch_is_refused(ecgen, options):
    source_tree({}, "2.8.0", "new")
    source_tree({}, "2.6.0", "other")
    assert "is the source of PyTorch 2.6" in ecgen.refuses("bump", easyconfig(), *options)


def test_what_a_patch_changes_in_a_missing_submodule_outlives_the_rest(ecgen):
    path, patch = patched(), Path("foo-1.0_fix.patch")
    old_sum = sha(patch)
    write(patch, patch.read_text() + "--- a/sub/b.c\n+++ b/sub/b.c\n@@ -1 +1 @@\n-int b;\n+long b;\n")
    write(path, path.read_text().replace(old_sum, sha(patch)))
    source = unpacked("foo-2.0", {"src/a.c": "long a;\n", ".gitmodules": "\tpath = sub\n"})
    [port] = bump(ecgen, path, "--source", source)[1]["patches"]
    text = Path(port if isinstance(port, str) else port[0]).read_text()
    assert "+long b;" in text and "long a;" not in text


@pytest.mark.parametrize("source", ["https://example.org/archive/foo-%(version)s.tar.gz", "old/foo-%(version)s.tar.gz"])
def test_a_checksum_is_listed_under_the_name_of_the_file_alone(ecgen, source):
    path = recipe("foo", "1.0", f"sources = ['{source}']\nchecksums = [{{'foo-1.0.tar.gz': '{OLD_SUM}'}}]\n")
    result, new = bump(ecgen, path, "--source", packed("foo-2.0", {"README": "foo"}))
    assert new["checksums"] == [{"foo-2.0.tar.gz": sha("foo-2.0.tar.gz")}]
    assert ecgen.json("check", result["path"], *BARE)["findings"] == []
