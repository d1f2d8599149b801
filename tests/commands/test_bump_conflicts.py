"""A patch in conflict leaves a comment, which `check` reports until the patch is mended or given up."""

import random
import shlex
from pathlib import Path

import pytest

from tests.helpers import BARE, patch_between, sha, write
from tests.packages import OLD_SUM, packed, recipe
from tests.support import parsed, style_errors

NAMES = ("z", "m", "k", "a")  # not sorted, so that only the comment tells a place
OLD, FIXED, CHANGED = (
    "int one;\nint limit = 3;\nint two;\n",
    "int one;\nint limit = 9;\nint two;\n",
    "int one;\nint limit = get();\nint two;\n",
)
LAYOUTS = {
    "lines": lambda items, indent: "[\n" + "".join(f"{indent}    {item},\n" for item in items) + f"{indent}]",
    "flat": lambda items, indent: f"[{', '.join(items)}]",
    "commented": lambda items, indent: (
        "[\n" + "".join(f"{indent}    # Why {item}\n{indent}    {item},  # see\n" for item in items) + f"{indent}]"
    ),
}


def bumped(ecgen, conflicts, names=NAMES, layout="lines", is_extension=False, newline="\n"):
    patches = [patch_between(f"foo-1.0_{name}.patch", f"{name}.c", OLD, FIXED) for name in names]
    indent = " " * 8 * is_extension
    listed = LAYOUTS[layout]([repr(patch.name) for patch in patches], indent)
    sums = LAYOUTS["lines"](map(repr, [OLD_SUM, *map(sha, patches)]), indent)
    body = f"sources = [SOURCE_TAR_GZ]\npatches = {listed}\nchecksums = {sums}\n"
    if is_extension:
        options = f"{indent}'patches': {listed},\n{indent}'checksums': {sums},\n"
        body = f"exts_list = [\n    (name, version, {{\n{options}    }}),\n]\n"
    path = recipe("foo", "1.0", body, "PythonBundle" if is_extension else "ConfigureMake")
    write(path, path.read_bytes().replace(b"\n", newline.encode()))
    source = packed("foo-2.0", {f"{name}.c": CHANGED if name in conflicts else OLD for name in names})
    result = ecgen.one("bump", path, "--version", "2.0", "--source", source, *BARE)
    return Path(result["path"]), {patch["name"][8:-6]: patch["command"] for patch in result["patches"]}


def subjects(path):
    values = parsed(path)
    section = values["exts_list"][0][2] if "exts_list" in values else values
    return [name[8:-6] for name in section.get("patches", [])]


def reported(ecgen, path):
    findings = ecgen.json("check", path, *BARE, status=None)["findings"]
    assert {(finding["code"], finding["severity"]) for finding in findings} <= {("patch-conflict", "error")}
    return [finding["message"].split()[0][8:-6] for finding in findings]


def mend(ecgen, command, name):
    words = shlex.split(command)[1:]
    ecgen(*words, status=None)
    write(Path(words[3], f"{name}.c"), CHANGED.replace("get()", "3 * get()"))
    ecgen("patch", "save", words[3])


@pytest.mark.parametrize("seed", range(8))
def test_mended_patches_return_to_their_places_in_any_order(ecgen, seed):
    chance = random.Random(seed)
    names = NAMES[: chance.randint(1, 4)]
    conflicts = chance.sample(names, chance.randint(1, min(len(names), 2)))
    layout = list(LAYOUTS)[seed % 3]
    path, commands = bumped(ecgen, conflicts, names, layout, is_extension=seed % 2 == 1)
    for done, name in enumerate(conflicts):
        assert reported(ecgen, path) == [other for other in names if other in conflicts[done:]]
        assert subjects(path) == [other for other in names if other not in conflicts[done:]]
        assert style_errors(path.read_bytes()) == []
        mend(ecgen, commands[name], name)
    assert (subjects(path), reported(ecgen, path), style_errors(path.read_bytes())) == (list(names), [], [])
    lines = [line.strip() for line in path.read_text().splitlines()]
    if layout == "commented":
        start = lines.index(f"# Why 'foo-1.0_{conflicts[0]}.patch'")
        assert lines[start + 1 : start + 3] == ["# see", f"'foo-2.0_{conflicts[0]}.patch',"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_port_by_hand_takes_the_place_of_the_comment(ecgen, newline):
    path, _ = bumped(ecgen, ["m", "k"], newline=newline)
    ports = [patch_between(f"foo-2.0_{name}.patch", f"{name}.c", CHANGED, FIXED) for name in "mk"]
    ecgen("add", path, "--patch", ports[0], "--patch", ports[1], *BARE)
    assert (subjects(path), reported(ecgen, path)) == (list(NAMES), [])
    assert path.read_bytes().count(b"\n") == path.read_bytes().count(newline.encode())


def test_other_edits_leave_the_comment_and_remove_gives_the_patch_up(ecgen):
    path, _ = bumped(ecgen, ["m"], names=("m", "a"))
    ecgen("remove", path, "--patch", "foo-1.0_a.patch", *BARE)
    ecgen("add", path, "--patch", patch_between("foo-2.0_b.patch", "b.c", OLD, FIXED), *BARE)
    ecgen("check", path, "--fix", *BARE, status=1)
    assert reported(ecgen, path) == ["m"]
    ecgen("remove", path, "--patch", "foo-1.0_m.patch", *BARE)
    assert (subjects(path), reported(ecgen, path)) == (["b"], [])


def test_only_a_comment_counts(ecgen):
    assert reported(ecgen, recipe("foo", "1.0", "docs = '''\n# ecgen: conflict a.patch\n'''\n")) == []


def test_the_pull_request_is_offered_once_the_conflict_is_settled(ecgen):
    fix = patch_between("foo-1.0_a.patch", "a.c", OLD, FIXED)
    body = f"sources = [SOURCE_TAR_GZ]\npatches = [{fix.name!r}]\nchecksums = {[OLD_SUM, sha(fix)]}\n"
    path, source = recipe("foo", "1.0", body, "ConfigureMake"), packed("foo-2.0", {"a.c": CHANGED})
    report = ecgen("bump", path, "--version", "2.0", "--source", source, *BARE).out
    assert "--new-pr" not in report
    command = report.partition("To do without a patch: ecgen")[2].splitlines()[0]
    assert "--new-pr" in ecgen(*shlex.split(command), *BARE).out
