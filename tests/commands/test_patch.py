"""`patch open` and `patch save`. The judge of each saved patch is EasyBuild's own `apply_patch`."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import BARE, commit_all, committed, git, patch, patch_between, sha, source_tree, write
from tests.helpers import easyconfig as pytorch
from tests.support import BIN, parsed

LINES = "".join(f"int value_{number} = compute_{number}(input);\n" for number in range(60))
FILES = {"src/main.c": LINES, "README": "Kit\n=======\n", "run.sh": "true\n", ".gitignore": "*.log\n"}
HEAD = "Makes it quick.\n\nAuthor: The tests\n\n"


def source(files=FILES, version="1.0"):
    for path, content in files.items():
        write(f"sources/kit-{version}/{path}", content)
    return shutil.make_archive(f"sources/kit-{version}", "gztar", "sources", f"kit-{version}")


def kit(*entries, version="1.0", suffix=""):
    names = [entry if isinstance(entry, str) else entry[0] for entry in entries]
    checksums = ["ab" * 32, *({name: sha(f"ecs/{name}")} for name in names)]
    text = (
        f"easyblock = 'Binary'\n\nname = 'kit'\nversion = '{version}'\nversionsuffix = '{suffix}'\n\n"
        "homepage = 'https://example.org'\ndescription = 'For tests'\n\ntoolchain = SYSTEM\n\n"
        f"sources = [SOURCE_TAR_GZ]\npatches = {list(entries)!r}\nchecksums = {checksums!r}\n\nmoduleclass = 'tools'\n"
    )
    return write(f"ecs/kit-{version}{suffix}.eb", text)


def changing(name, *numbers, before=LINES):
    after = before
    for number in numbers:
        after = after.replace(f"compute_{number}(", f"quick_{number}(")
    return patch_between(f"ecs/{name}", "src/main.c", before, after, HEAD).name


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def files_of(folder):
    paths = (path for path in Path(folder).rglob("*") if ".git" not in path.parts and not path.is_dir())
    return {str(path.relative_to(folder)): (path.read_bytes(), os.access(path, os.X_OK)) for path in paths}


@pytest.fixture
def built(apply_patch):
    """The source after eb's patch step. Each checksum must be that of its file."""

    def build(easyconfig, version="1.0"):
        shutil.rmtree("build", ignore_errors=True)
        shutil.copytree(f"sources/kit-{version}", "build")
        values = parsed(Path(easyconfig))
        for entry, checksum in zip(values["patches"], values["checksums"][1:]):
            name, how = (entry, None) if isinstance(entry, str) else entry
            assert sha(f"ecs/{name}") in str(checksum)
            folder, level = (how, None) if isinstance(how, str) else ("", how)
            apply_patch(f"ecs/{name}", f"build/{folder}", level=level)
        return {name: file for name, file in files_of("build").items() if not name.endswith(".orig")}

    return build


@pytest.fixture
def opening(ecgen):
    def run(easyconfig, *options, files=FILES, version="1.0"):
        return ecgen.json("patch", "open", easyconfig, "work", "--source", source(files, version), *options, *BARE)

    return run


def test_the_series_is_committed_and_the_named_patch_is_not(opening):
    easyconfig = kit(changing("one.patch", 5), changing("two.patch", 25), changing("three.patch", 45))
    result = opening(easyconfig, "--patch", "two.patch")
    assert (result["applied"], result["patch"], result["conflicts"]) == (["one.patch"], "two.patch", [])
    assert git("log", "--format=%s", cwd="work").splitlines() == ["one.patch", "kit 1.0"]
    assert git("status", "--porcelain", cwd="work") == "M src/main.c"
    assert re.findall(r"(?m)^\+int (\w+)", git("diff", cwd="work")) == ["value_25"]
    assert "quick_45" not in Path("work/src/main.c").read_text()


def test_a_new_patch_has_all_kinds_of_change(ecgen, built, opening):
    easyconfig = kit(changing("one.patch", 5))
    write("ecs/.gitattributes", "*.c text\n")
    opening(
        easyconfig, files={**FILES, "dos.c": "a\r\nb\r\n", "latin.c": b"\xe9\n", ".gitattributes": "* text -diff\n"}
    )
    edit("work/src/main.c", "quick_5", "quicker_5")
    git("commit", "-qam", "mine", cwd="work")
    write("work/dos.c", "a\r\nc\r\n")
    write("work/latin.c", b"\xe8")
    write("work/docs/README", "new\n")
    write("work/src/__init__.py", "")
    Path("work/README").unlink()
    Path("work/run.sh").chmod(0o755)
    expected = files_of("work")
    write("work/build.log", "noise")
    result = ecgen.one("patch", "save", "work/src", "--name", "do more", "--reason", "It was slow")
    assert parsed(easyconfig)["patches"] == ["one.patch", "kit-1.0_do-more.patch"]
    assert built(easyconfig) == expected
    assert Path("ecs/kit-1.0_do-more.patch").read_bytes().startswith(b"It was slow\n\nAuthor: ")
    assert any("build.log" in warning for warning in result["warnings"])


def test_a_patch_of_new_files_alone_states_its_level(ecgen, built, opening):
    opening(easyconfig := kit())
    write("work/src/README", "new\n")  # eb would take it for the one at the top
    ecgen("patch", "save", "work", "--reason", "Explain the sources")
    assert parsed(easyconfig)["patches"] == [("kit-1.0_explain-the-sources.patch", 1)]
    assert built(easyconfig) == files_of("work")


def test_an_edit_keeps_the_description_and_reaches_each_user_in_one_commit(ecgen, built, opening):
    name, later = changing("one.patch", 5), changing("two.patch", 45)
    easyconfigs = [kit(name, later), kit(name, suffix="-b")]
    write(".gitignore", "/work/\n/sources/\n/build/\n")
    commit_all()
    opening(easyconfigs[0], "--patch", name)
    for number in (20, 30):  # it can be saved again
        edit("work/src/main.c", f"compute_{number}(", f"quick_{number}(")
        assert ecgen.json("patch", "save", "work")["commit"] == git("rev-parse", "HEAD")
        assert committed() == ["ecs/kit-1.0-b.eb", "ecs/kit-1.0.eb", "ecs/one.patch"]
        assert built(easyconfigs[1]) == files_of("work")
    assert b"quick_45" in built(easyconfigs[0])["src/main.c"][0]
    assert Path("ecs/one.patch").read_text().startswith(HEAD + "diff --git")


def test_another_version_keeps_the_old_patch(ecgen, built, opening):
    name = changing("kit-0.9_speed.patch", 5)
    old, new, sibling = kit(name, version="0.9"), kit(name), kit(name, suffix="-b")
    before = old.read_bytes(), sha(f"ecs/{name}")
    opening(new, "--patch", name)
    edit("work/src/main.c", "compute_20", "quick_20")
    ecgen("patch", "save", "work")
    assert (old.read_bytes(), sha(f"ecs/{name}")) == before
    assert parsed(new)["patches"] == parsed(sibling)["patches"] == ["kit-1.0_speed.patch"]
    assert built(new) == built(sibling) == files_of("work")
    assert Path("ecs/kit-1.0_speed.patch").read_text().startswith(HEAD)


def test_a_name_makes_a_patch_for_this_easyconfig_alone(ecgen, opening):
    name = changing("one.patch", 5)
    easyconfig, sibling = kit(name, changing("two.patch", 45)), kit(name, suffix="-b")
    opening(easyconfig, "--patch", name)
    edit("work/src/main.c", "compute_20", "quick_20")
    ecgen("patch", "save", "work", "--name", "more")
    assert (parsed(easyconfig)["patches"], parsed(sibling)["patches"]) == (["kit-1.0_more.patch", "two.patch"], [name])


@pytest.mark.parametrize(("how", "header"), [(0, "src/main.c"), (2, "x/y/src/main.c"), ("src", "b/main.c")])
def test_the_level_or_folder_of_its_entry_still_holds(ecgen, built, opening, how, header):
    name = changing("one.patch", 5)
    write(f"ecs/{name}", re.sub(r"[ab]/src/main.c", header, Path("ecs", name).read_text()))
    opening(easyconfig := kit((name, how)), "--patch", name)
    edit("work/src/main.c", "compute_20", "quick_20")
    ecgen("patch", "save", "work")
    assert parsed(easyconfig)["patches"] == [(name, how)]
    assert built(easyconfig) == files_of("work")


def test_a_conflict_of_a_bump_is_mended_with_the_command_that_it_prints(ecgen, built):
    old = kit(changing("kit-1.0_speed.patch", 5, 25, 45))
    files = {**FILES, "src/main.c": LINES.replace("compute_25(input)", "measure(input, 25, flags)")}
    out = ecgen("bump", old, "--version", "2.0", "--source", source(files, "2.0"), *BARE).out
    opened = ecgen.json(*shlex.split(out.splitlines()[-1])[1:])
    main = Path(opened["folder"], "src/main.c")
    assert opened["conflicts"] == [{"path": "src/main.c", "line": 26}]
    assert "quick_5(" in main.read_text() and "quick_45(" in main.read_text()
    assert "main.c:26: has a conflict marker left" in ecgen.refuses("patch", "save", opened["folder"])

    mended = re.sub(r"(?s)<{7}.*?={7}\n(.*)>{7}.*?\n", r"\1", main.read_text())
    main.write_text("=======\n" + mended)
    assert "main.c:1: has a conflict marker left" in ecgen.refuses("patch", "save", opened["folder"])
    main.write_text(mended)
    ecgen(*shlex.split(opened["next"][0])[1:])
    assert parsed(Path("ecs/kit-2.0.eb"))["patches"] == ["kit-2.0_speed.patch"]
    assert built("ecs/kit-2.0.eb", "2.0")["src/main.c"][0].decode() == re.sub(r"compute(_[24]?5\()", r"quick\1", LINES)


def test_a_file_that_is_gone_holds_the_markers(opening):
    write("ecs/one.patch", Path("ecs", changing("one.patch", 5)).read_text() + patch(file="lost.c").read_text())
    result = opening(kit(), "--patch", "ecs/one.patch")
    assert result["conflicts"] == [{"path": "lost.c", "line": 1}]
    assert "a = 2" in git("diff", cwd="work") and "quick_5" in git("diff", cwd="work")


def test_a_patch_that_comes_back_to_a_file_is_merged_by_gnu_patch(opening):
    first, second = (Path("ecs", changing(f"{number}.patch", number)).read_text() for number in (5, 25))
    write("ecs/both.patch", first + second)
    result = opening(kit(), "--patch", "both.patch", files=FILES | {"src/main.c": LINES.replace("compute_25", "other")})
    assert len(result["conflicts"]) == 1 and "quick_5(" in Path("work/src/main.c").read_text()


def test_what_a_source_without_submodules_lacks_stays_in_the_patch(ecgen):
    both = patch().read_text() + patch(file="third_party/x/y.c", description="").read_text()
    path = pytorch(patches=[write("fix.patch", both)])
    ecgen(
        "patch",
        "open",
        path,
        "work",
        "--patch",
        "fix.patch",
        "--source",
        source_tree({"test/test_a.py": "a = 1\n"}),
        *BARE,
    )
    write("work/test/test_a.py", "a = 3\n")
    ecgen("patch", "save", "work")
    assert re.findall(r"(?m)^\+.*", Path("fix.patch").read_text()) == [
        *("+++ b/test/test_a.py", "+a = 3"),
        *("+++ b/third_party/x/y.c", "+a = 2"),
    ]


def test_an_extension(ecgen, opening):
    body = "exts_list = [\n    ('kit', '1.0', {\n        'checksums': ['%s'],\n    }),\n]\n" % ("ab" * 32)
    bundle = write(
        "ecs/all-3.eb", "easyblock = 'PythonBundle'\nname = 'all'\nversion = '3'\ntoolchain = SYSTEM\n" + body
    )
    opening(bundle, "--extension", "kit")
    edit("work/README", "Kit", "Kat")
    ecgen("patch", "save", "work", "--name", "rename")
    options = parsed(bundle)["exts_list"][0][2]
    assert options["patches"] == ["kit-1.0_rename.patch"]
    assert sha("ecs/kit-1.0_rename.patch") in str(options["checksums"][1])


def test_an_untouched_patch_is_not_rewritten(ecgen, opening):
    opening(kit(changing("one.patch", 5)), "--patch", "one.patch")
    assert "nothing to change" in ecgen("patch", "save", "work").out


def test_a_dry_run_writes_nothing_and_can_be_repeated(ecgen, opening):
    opening(easyconfig := kit())
    edit("work/README", "Kit", "Kat")
    before = files_of(".")
    assert "+    'kit-1.0_x.patch'," in ecgen("patch", "save", "work", "--name", "x", "--dry-run").out
    assert files_of(".") == before
    ecgen("patch", "save", "work", "--name", "y")
    assert parsed(easyconfig)["patches"] == ["kit-1.0_y.patch"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: edit("work/src/main.c", "compute_45", "mine"), "two.patch would no longer apply"),
        (lambda: edit("work/src/main.c", "compute_55", "mine"), "kit-1.0-b.eb:None: three.patch would no longer"),
        (lambda: write("work/logo.png", b"\x89PNG\0"), "logo.png:None: is a binary file"),
        (lambda: git("checkout", ".", cwd="work"), "has no changes to save; `ecgen remove --patch one.patch`"),
        (lambda: [git("checkout", ".", cwd="work"), write("work/a.log", "")], "left it: a.log"),
        (lambda: edit("ecs/one.patch", "quick.", "quicker."), "has changed since it was opened"),
        (lambda: edit("ecs/kit-1.0.eb", "'1.0'", "'1.1'"), "is no longer of version 1.0"),
        (lambda: write("work/.git/ecgen-patch.json", "{"), "is damaged"),
        (lambda: shutil.rmtree("work/.git"), "is not a folder that `ecgen patch open` made"),
    ],
)
def test_save_refuses(ecgen, opening, spoil, message):
    name = changing("one.patch", 5)
    kit(name, changing("three.patch", 55), suffix="-b")
    opening(kit(name, changing("two.patch", 45)), "--patch", name)
    spoil()
    assert message in ecgen.refuses("patch", "save", "work")


def test_open_refuses_and_leaves_nothing(ecgen):
    command = ("patch", "open", kit(), "deep/work", *BARE)
    assert "name it with --source" in ecgen.refuses(*command)
    tarball = Path(source())
    assert "No such file" in ecgen.refuses(*command, "--source", tarball, "--patch", "none.patch")
    assert "is not a patch" in ecgen.refuses(*command, "--source", tarball, "--patch", write("a.patch", "text"))
    cut = write("cut.tar.gz", tarball.read_bytes()[:-40])
    assert "cannot be read as a tarball" in ecgen.refuses(*command, "--source", cut)
    assert not Path("deep").exists()
    write("deep/work/mine", "mine")
    assert "is not an empty folder" in ecgen.refuses(*command, "--source", tarball)


def test_the_source_that_eb_has_downloaded_is_found(ecgen, monkeypatch):
    write("downloads/k/kit/kit-1.0.tar.gz", Path(source()).read_bytes())
    monkeypatch.setenv("EASYBUILD_SOURCEPATH", str(Path("downloads").resolve()))
    ecgen("patch", "open", kit(), "work", *BARE)
    assert files_of("work") == files_of("sources/kit-1.0")


@settings(max_examples=12)
@given(st.sets(st.integers(0, 59), min_size=1, max_size=6), st.sets(st.integers(0, 59), max_size=20))
def test_no_line_of_the_patch_or_the_source_is_lost_in_the_markers(ecgen, opening, patched, rewritten):
    shutil.rmtree("work", ignore_errors=True)
    text = "".join(
        f"long v{at} = f(x, {at});\n" if at in rewritten else line for at, line in enumerate(LINES.splitlines(True))
    )
    opening(kit(), "--patch", changing("one.patch", *patched), files=FILES | {"src/main.c": text})
    result = Path("work/src/main.c").read_text()
    assert all(f"quick_{number}(" in result for number in patched)
    ours = re.sub(r"(?ms)^<{7}.*?\n(.*?)^[|=]{7}.*?^>{7}.*?\n", r"\1", result)
    assert ours.replace("quick_", "compute_") == text


RENAMING = "diff --git a/README b/NEWS\nsimilarity index 100%\nrename from README\nrename to NEWS\n"
IN_CONTEXT = "*** a/run.sh\n--- b/run.sh\n***************\n*** 1 ****\n! true\n--- 1 ----\n! false\n"


@pytest.mark.parametrize("other", [RENAMING, IN_CONTEXT])
def test_the_prose_stays_and_no_old_diff_does(ecgen, built, opening, other):
    diff = Path("ecs", changing("one.patch", 5)).read_text().removeprefix(HEAD)
    write("ecs/one.patch", f"{HEAD}{other}Why five:\n{diff}Only in b: main.o\nThat is all.\n-- \n2.39.5\n")
    opening(easyconfig := kit("one.patch"), "--patch", "one.patch")
    git("reset", "--hard", cwd="work")
    edit("work/src/main.c", "compute_20", "quick_20")
    ecgen("patch", "save", "work")
    assert built(easyconfig) == files_of("work")
    assert Path("ecs/one.patch").read_text().startswith(f"{HEAD}Why five:\n\nThat is all.\n\ndiff --git a/src")


def test_a_patch_that_was_spoilt_by_hand_is_not_opened_in_part(ecgen, opening):
    path = Path("ecs", changing("one.patch", 5, 25))
    write(path, path.read_text() + "+int last;\n")
    easyconfig = kit(path.name)
    assert "ignores `+int last;`" in opening(easyconfig, "--patch", path.name)["warnings"][0]
    edit(path, "+int value_5", "+int mine;\n+int value_5")
    refusal = ecgen.refuses("patch", "open", easyconfig, "again", "--source", source(), "--patch", path.name, *BARE)
    assert "malformed patch at line" in refusal


def test_a_patch_in_reverse_stays_so(ecgen, apply_patch, opening):
    name = patch_between("ecs/one.patch", "run.sh", "false\n", "true\n", HEAD).name
    edit(easyconfig := kit(name), f"['{name}']", repr([{"name": name, "opts": "-R"}]))
    opening(easyconfig, "--patch", name)
    edit("work/README", "Kit", "Kat")
    ecgen("patch", "save", "work")
    apply_patch(f"ecs/{name}", "sources/kit-1.0", options="-R")
    assert files_of("sources/kit-1.0") == files_of("work")


def test_a_namesake_of_the_opened_patch_is_not_overwritten(ecgen, opening):
    write("elsewhere/one.patch", Path("ecs", changing("one.patch", 5)).read_text())
    opening(kit(changing("one.patch", 25)), "--patch", "elsewhere/one.patch")
    assert "is not the patch that was opened" in ecgen.refuses("patch", "save", "work")


def test_neither_the_settings_of_git_nor_a_reset_hide_a_change(ecgen, built, opening, monkeypatch):
    write("hooks/post-index-change", "#!/bin/sh\necho ran > hooked\n").chmod(0o755)
    settings = f"[core]\nignoreStat\nautocrlf\nhooksPath={Path('hooks').resolve()}\n[diff]\nnoprefix\ncontext=0\n"
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(write("settings", settings).resolve()))
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u0")
    creation = "--- /dev/null\n+++ b/kept.log\n@@ -0,0 +1 @@\n+text\n"
    write("ecs/one.patch", Path("ecs", changing("one.patch", 5)).read_text() + creation)
    opening(easyconfig := kit("one.patch"), "--patch", "one.patch")
    git("reset", cwd="work")
    edit("work/README", "Kit", "Kat")
    ecgen("patch", "save", "work")
    assert built(easyconfig) == files_of("work") and "kept.log" in files_of("build")
    assert "\n =======\n" in Path("ecs/one.patch").read_text()


def test_git_sees_the_source_as_committed_also_through_a_link(ecgen, built):
    source({**FILES, 'odd "name"\n': "x", "é": ""})
    Path("sources/kit-1.0/lib").symlink_to("src")
    Path("sources/kit-1.0/run.sh").chmod(0o755)
    write("ecs/one.patch", Path("ecs", changing("one.patch", 5)).read_text().replace("/src/", "/lib/"))
    ecgen("patch", "open", easyconfig := kit("one.patch"), "work", "--source", source({}), *BARE)
    assert git("diff-files", "--name-only", cwd="work") == ""  # which trusts the index
    git("read-tree", "HEAD", cwd="work")  # after which git reads each file
    assert git("status", "--porcelain", cwd="work") == git("fsck", cwd="work") == ""
    assert built(easyconfig)["lib/main.c"] == files_of("work")["src/main.c"]


def test_an_interruption_leaves_nothing(ecgen, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("ecgen.publish.patch_tree.WorkingTree.head", interrupt)
    ecgen("patch", "open", kit(), "work", "--source", source(), *BARE, status=130)
    assert not Path("work").exists()


CONFIGURED = {**FILES, ".gitignore": "config*.h\nlocal_*\n", "Makefile": "all:\n", "Makefile.in": "all:\n"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config_site.h": "#define SITE\n"}, "git ignores config_site.h, which may be your work"),
        ({"config.log": "", "libtool": "#!/bin/sh\n"}, "as config.log shows, and may have written libtool"),
        ({"config.log": "", "Makefile": "CC = gcc\n"}, "may have written Makefile"),
        (
            {"main.o": "", "local_paths.py": "", "run.sh": "python -m local_paths\n"},
            "run.sh:None: names local_paths.py",
        ),
        ({"expected.log": "", "run.sh": "cmp - expected.log\n"}, "names expected.log, which would not be saved"),
        ({"paths.txt": "{work}/src\n"}, "paths.txt:None: has gained the path of this folder"),
    ],
)
def test_save_does_not_guess_what_is_work(ecgen, opening, files, message):
    work = opening(kit(), files=CONFIGURED)["folder"]
    edit("work/README", "Kit", "Kat")
    for path, text in files.items():
        write(f"work/{path}", text.format(work=work))
    assert message in ecgen.refuses("patch", "save", "work", "--name", "x")


def test_after_a_build_the_work_is_saved_and_the_products_are_not(ecgen, built, opening):
    opening(easyconfig := kit(), files=CONFIGURED)
    write("work/src/main.c", f'#include "config_site.h"\n{LINES}')
    write("work/config_site.h", "#define SITE\n")
    git("add", "-f", "config_site.h", cwd="work")
    expected = files_of("work")
    for path in ("config.log", "config.h", "src/main.o", "b/CMakeFiles/x.txt", "src/#main.c#", ".DS_Store"):
        write(f"work/{path}", "made\0")
    (warning,) = ecgen.one("patch", "save", "work", "--name", "site")["warnings"]
    assert "b/CMakeFiles/x.txt, config.h, config.log and 1 more" in warning
    assert built(easyconfig) == expected


@pytest.mark.parametrize(
    "change",
    [lambda: Path("work/run.sh").chmod(0o755), lambda: write("work/src/an empty file", "")],
    ids=["mode", "new"],
)
def test_a_patch_without_hunks_is_a_patch_to_eb(ecgen, built, opening, change):
    from easybuild.tools.filetools import is_patch_file

    opening(easyconfig := kit())
    change()
    ecgen("patch", "save", "work", "--name", "x")
    assert is_patch_file("ecs/kit-1.0_x.patch")
    assert built(easyconfig) == files_of("work")


def with_arch_patch(easyconfig, name):
    block = f"if ARCH == 'aarch64':\n    patches += [{name!r}]\n    checksums += [{sha(f'ecs/{name}')!r}]\n"
    return write(easyconfig, easyconfig.read_text() + block)


def test_the_patch_of_one_architecture_must_still_apply(ecgen, opening):
    opening(with_arch_patch(kit(), changing("arm.patch", 5)))
    edit("work/src/main.c", "compute_5(", "mine(")
    assert "arm.patch would no longer apply" in ecgen.refuses("patch", "save", "work", "--name", "x")
    git("checkout", ".", cwd="work")
    edit("work/src/main.c", "compute_45", "mine")
    (warning,) = ecgen.one("patch", "save", "work", "--name", "x")["warnings"]
    assert "cannot send arm.patch" in warning


@pytest.mark.parametrize("is_elsewhere", [False, True], ids=["unreadable", "in another folder"])
def test_a_user_that_cannot_get_the_new_checksum_keeps_the_old_patch(ecgen, opening, is_elsewhere):
    name = changing("kit-1.0_speed.patch", 5)
    other, before = kit(name, suffix="-b"), sha(f"ecs/{name}")
    if is_elsewhere:
        write(f"more/{other.name}", other.read_text())
        other.unlink()
    else:
        edit(other, "patches = ", "patches = local_unknown + ")
    easyconfig = kit(name)
    write(".gitignore", "/work/\n/sources/\n")
    commit_all()
    opening(easyconfig, "--patch", name)
    edit("work/README", "Kit", "Kat")
    ecgen("patch", "save", "work")
    assert (sha(f"ecs/{name}"), parsed(easyconfig)["patches"]) == (before, ["kit-1.0_speed-2.patch"])


def test_the_same_command_again_updates_the_same_patch(ecgen, built, opening):
    write("ecs/kit-1.0_limit.patch", "Taken\n")
    opening(easyconfig := kit())
    for number, reason in ((5, "A first guess"), (25, "The real cause")):
        edit("work/src/main.c", f"compute_{number}(", "mine(")
        ecgen("patch", "save", "work", "--name", "limit", "--reason", reason)
    assert parsed(easyconfig)["patches"] == ["kit-1.0_limit-2.patch"]
    assert built(easyconfig) == files_of("work")
    assert Path("ecs/kit-1.0_limit-2.patch").read_text().startswith("The real cause\n\nAuthor: ")


@pytest.mark.parametrize("hook", ["pre-commit", "post-commit"])
def test_the_folder_can_be_saved_after_a_kill(ecgen, built, opening, hook):
    easyconfig = kit(changing("one.patch", 5))
    write(".gitignore", "/work/\n/sources/\n/build/\n")
    commit_all()
    opening(easyconfig, "--patch", "one.patch")
    edit("work/README", "Kit", "Kat")
    write(f".git/hooks/{hook}", '#!/bin/sh\nrm "$0"; kill -9 "$ECGEN_PID"; exit 1\n').chmod(0o755)
    command = ["sh", "-c", 'export ECGEN_PID=$$; exec "$0" patch save work', BIN / "ecgen"]
    assert subprocess.run(command, capture_output=True).returncode == -9
    subprocess.run(["sh", "-c", "while ls .git/*.lock; do sleep 0.05; done"], capture_output=True, timeout=20)
    edit("work/README", "Kat", "Kot")
    ecgen("patch", "save", "work", status=None)  # it may stop once, to say what it has taken back
    ecgen("patch", "save", "work")
    assert built(easyconfig) == files_of("work")
