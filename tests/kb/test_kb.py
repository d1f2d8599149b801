"""`ecgen kb`, and the formats that it must keep reading."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from tests.helpers import BARE, DATA, INDUCTOR, INDUCTOR_ID, easyconfig, entry, excluding, exclusion_fix, values, write
from tests.support import PYTORCH, ROOT

OBSERVED = ROOT / "knowledge" / "observed"


def ids(ecgen, *arguments):
    return [found["id"] for found in ecgen.json("kb", "query", *arguments)["entries"]]


def test_the_shipped_knowledge_is_clean(ecgen):
    assert ecgen.json("kb", "lint")["findings"] == []


def test_the_shipped_layer_has_the_installed_release_as_its_newest_state(ecgen):
    shutil.copytree(OBSERVED, "layer")
    assert ecgen.json("kb", "import", PYTORCH, "--output", "layer")["written"] == []
    assert sum(len(json.loads(path.read_text())["easyconfigs"]) for path in OBSERVED.iterdir()) > 60


def test_import_gives_the_same_bytes_and_only_facts(ecgen):
    for output in ("one", "two"):
        ecgen("kb", "import", PYTORCH, "--output", output)
    text = Path("one/PyTorch-2.0.1.json").read_text()
    assert {path.name: path.read_bytes() for path in Path("one").iterdir()} == {
        path.name: path.read_bytes() for path in Path("two").iterdir()
    }
    assert '"release": "5.4.1"' in text
    assert "test_comprehensive_index_add_cpu_float16" in text
    assert str(PYTORCH) not in text
    assert (PYTORCH / INDUCTOR).read_text().splitlines()[0] not in text


def test_the_newest_release_wins_in_any_order_and_the_layer_is_knowledge(ecgen):
    easyconfig(excluding("test_new"), folder="5.10.0"), easyconfig(excluding("test_old"), folder="5.9.0")
    ecgen("kb", "import", "5.10.0", "5.9.0", "--output", "site")
    ecgen("kb", "import", "5.9.0", "--output", "site")
    (change,) = ecgen.one("update", easyconfig(), "--knowledge", "site", *BARE)["changes"]
    assert (change["value"], change["evidence"]) == ("test_new", ["PyTorch-2.5.0-foss-2023a.eb in EasyBuild 5.10.0"])


def test_knowledge_of_format_1_still_opens(ecgen):
    site = DATA / "knowledge-1"
    ecgen("kb", "lint", "--knowledge", site)
    result = ecgen.one("update", easyconfig(), "--knowledge", site, *BARE)
    expected = [
        "A=1",
        "PyTorch-2.5.0_set-STRICT-in-test_a.patch",
        "USE_B=0",
        "seen.patch",
        "test_a",
        "test_b",
        "test_seen",
    ]
    assert sorted(values(result["changes"])) == expected


def test_what_the_first_release_learnt_still_applies(ecgen):
    options = ["--knowledge", DATA / "knowledge-1-learnt", "--no-builtin-knowledge"]
    assert ecgen.json("kb", "lint", *options)["findings"] == []
    result = ecgen.one("update", easyconfig(version="2.4.0", toolchain="foss/2024a"), *options)
    expected = ["B=2", "PyYAML/6.0.2", "max_failed_tests=20", "pytest-xdist/3.6.1", "test_nn"]
    assert sorted(values(result["changes"])) == expected
    (cause,) = ecgen.json("kb", "show", "licence-server-down", *options)["entries"]
    assert values(cause["fixes"]) == ["pytest-shard", "parallel"]


def test_query_by_target(ecgen):
    arm = ids(ecgen, "--pytorch", "v2.1.2", "--arch", "arm64", "--cuda", "none", "--toolchain", "foss-2023a")
    assert {"aarch64-2.1.2", "patch:PyTorch-2.1.2_skip-memory-leak-test.patch"} <= set(arm)
    assert {"dynamo-on-newer-xeons", "pipeline-sync-omnipath", INDUCTOR_ID}.isdisjoint(arm)
    assert "aarch64-2.1.2" in ids(ecgen, "--pytorch", "2.1")


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("test_torchinductor_opinfo", INDUCTOR_ID),
        ("test_qnnpack_add_broadcast", "gcc-11-avx2-miscompilation"),
        ("test_baddbmm_cpu_bfloat16", "patch:PyTorch-2.0.1_skip-test_baddbmm_cpu_bfloat16.patch"),
        ("test_nn", "power-1.3-nn"),
        ("test_comprehensive_index_add_cpu_float16", INDUCTOR_ID),
    ],
)
def test_query_by_test(ecgen, test, expected):
    assert expected in ids(ecgen, "--test", test)


def test_the_table_and_show(ecgen):
    for command in (["query", "--pytorch", "2.0.1"], ["show", INDUCTOR_ID], ["show", f"patch:{INDUCTOR}"]):
        out = ecgen("kb", *command).out
        assert all(
            part in out for part in ("inductor/test_torchinductor_opinfo", "float16 operators", INDUCTOR, "pull/19066")
        )
    assert f"nearest: {INDUCTOR_ID}" in ecgen.refuses("kb", "show", "inductor-opinfo")


def variable(value, more=""):
    return f'[[fixes]]\nkind = "env"\nname = "A"\nvalue = "{value}"\n{more}'


@pytest.mark.parametrize(
    ("when", "rest", "key"),
    [
        ('pytroch = "2.1"', exclusion_fix(), "when.pytroch: unknown key"),
        ('pytorch = "=>2.1"', exclusion_fix(), "when.pytorch"),
        ("pytorch = 2.10", exclusion_fix(), "when.pytorch"),
        ('pytorch = ">=2.2,<2.1"', exclusion_fix(), "when.pytorch: nothing lies"),
        ('toolchain = "foss>=new"', exclusion_fix(), "when.toolchain"),
        ('toolchain = ">2023a,<2022b"', exclusion_fix(), "when.toolchain: nothing lies"),
        ('arch = "sparc"', exclusion_fix(), "when.arch"),
        ('arch = "POWER"\ncpu_target = "zen3"', exclusion_fix(), "when.cpu_target"),
        ('cuda = "none"\ngpu = "A100"', exclusion_fix(), "when.gpu"),
        ("", exclusion_fix("test_a; id"), "fixes[0].suite"),
        ("", '[[fixes]]\nkind = "magic"', "fixes[0].kind"),
        ("", '[[fixes]]\nkind = "patch"\nname = "../a.patch"', "fixes[0].name"),
        ("", '[[fixes]]\nkind = "set-flag"\nfile = "a.py"\nflag = "A"\nto = "open(1)"', "Python literal"),
        ("", variable(1, 'replaces = "1"'), "fixes.replaces"),
        ("", "", "symptoms"),
        ("pytorch = ", "", "not valid TOML"),
    ],
)
def test_lint_names_the_file_and_the_key(ecgen, when, rest, key):
    (finding,) = ecgen.json("kb", "lint", "--knowledge", entry(when, rest), status=1)["findings"]
    assert finding["path"] == "site/site-fix.toml"
    assert key in finding["message"]


def test_lint_across_files(ecgen):
    entry('pytorch = ">=2.1"', variable(1), "one"), entry('pytorch = "<2.1"', variable(2), "two")
    ecgen("kb", "lint", "--knowledge", "site")
    entry('pytorch = "==2.5.*"', variable(3), "three"), shutil.copy("site/two.toml", "site/zwei.toml")
    findings = ecgen.json("kb", "lint", "--knowledge", "site", status=1)["findings"]
    assert [(found["code"], found["path"]) for found in findings] == [
        ("kb-repeated-id", "site/zwei.toml"),
        ("kb-contradiction", "site/three.toml"),
    ]


def test_bad_knowledge_stops_an_update(ecgen):
    assert "site-fix.toml:5: when.os: unknown key" in ecgen.refuses(
        "update", easyconfig(), "--knowledge", entry('os = "x"')
    )
    assert "not a folder" in ecgen.refuses("update", easyconfig(), "--knowledge", "missing")
    write("new/a.toml", "schema = 2\nanything = 1\n")
    assert "needs a newer ecgen" in ecgen.refuses("update", easyconfig(), "--knowledge", "new")


def test_a_sites_entry_hides_a_shipped_one_of_its_id(ecgen):
    (found,) = ecgen.json("kb", "show", INDUCTOR_ID, "--knowledge", entry(rest=exclusion_fix(), id=INDUCTOR_ID))[
        "entries"
    ]
    assert found["reason"] == "Fails at our site"


def test_linked_folders_are_read_once(ecgen):
    entry(rest=exclusion_fix(), folder="elsewhere"), entry(rest=exclusion_fix(), id="hidden", folder="site/.old")
    for link, target in {"site/common": "elsewhere", "site/again": "elsewhere", "elsewhere/loop": "site"}.items():
        Path(link).symlink_to(Path(target).resolve())
    assert [each["id"] for each in ecgen.json("kb", "query", "--knowledge", "site", *BARE)["entries"]] == ["site-fix"]


def test_every_id_of_the_table_can_be_shown(ecgen):
    rows = [line for line in ecgen("kb", "query", "--pytorch", "2.6.0").out.splitlines()[2:-1] if line[:1].strip()]
    shown = {row.split()[0].partition(":")[0]: shlex.split(row.split("  ")[0])[0] for row in rows if ":" in row[:12]}
    assert "patch" in shown
    for wanted in (*shown.values(), rows[0].split()[0]):
        assert wanted in ecgen("kb", "show", wanted).out


def test_a_link_to_a_folder_that_is_gone_is_named(ecgen):
    site = entry(rest=exclusion_fix())
    (site / "common").symlink_to("not-mounted")
    assert "common:None: cannot be read: it is a link to nothing" in ecgen.refuses("kb", "query", "--knowledge", site)


@pytest.mark.parametrize(
    "symptom",
    [
        'message = "can\'t\u00a0open"',
        "message\u00a0= \"op\u200ben 'a'\"",
        'message = "can\u2019t open \u2018a\u2019\u2026 use \u2013force"',
        'message = """\ncan\'t open\n"""',
        "pattern = 'open\u202f.a.'",
        'suite = "test/test_x.py"\ncase = ["test_a "]',
    ],
)
def test_a_symptom_fits_as_people_paste_it(ecgen, symptom):
    write("site/a.toml", f'schema = 1\nid = "a"\nreason = "R"\nadvice = "Ask us"\n[[symptoms]]\n{symptom}\n')
    log = write("a.log", "FAILED test_x.py::A::test_a - OSError: can't open 'a'... use --force\ntest_x failed!\n")
    assert ecgen.json("triage", log, "--knowledge", "site")["runs"][0]["causes"][0]["advice"] == "Ask us"
