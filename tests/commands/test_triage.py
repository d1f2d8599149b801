"""Verdicts and fixes: `ecgen triage`, and `ecgen update --log`."""

import pytest

from tests.helpers import (
    BARE,
    DATA,
    FLAGSHIP,
    INDUCTOR,
    RUNTEST,
    easyconfig,
    excluding,
    flagship,
    shipped,
    source_tree,
    values,
    write,
)
from tests.support import PYTORCH, parsed

X86, ARM, POWER = "x86_64, Xeon (icelake)", "AArch64, ARM (neoverse_v1)", "POWER, 8335-GTX"
UNEXPECTED = (
    "FAILED inductor/test_torchinductor_opinfo.py::TestInductorOpInfoCPU::test_comprehensive_index_add_cpu_float16"
    " - RuntimeError: unexpected success index_add, torch.float16, cpu\n"
)


def report(machine, output="", outcome="FAILED", host="node"):
    return f"Test report by @someone\n**{outcome}**\n{host} - Linux RHEL 9, {machine}, Python 3.9.21\n\n{output}\n"


def failures(ecgen, text, *arguments):
    return [
        failure for run in ecgen.json("triage", write("a.log", text), *arguments)["runs"] for failure in run["failures"]
    ]


@pytest.mark.parametrize(
    ("text", "name", "verdict", "fix"),
    [
        (UNEXPECTED, FLAGSHIP, "already-fixed", None),
        ("test_native_mha failed!", FLAGSHIP, "already-fixed", None),
        ("test_nn failed! Received signal: SIGKILL", FLAGSHIP, "resources", None),
        (report(ARM, "test_linalg failed!"), "PyTorch-2.1.2-foss-2023a.eb", "tolerated", None),
        (report(X86, "test_linalg failed!"), "PyTorch-2.1.2-foss-2023a.eb", "new", None),
        ("FAILED test_linalg.py::A::test_mine - no", "PyTorch-2.1.2-foss-2023a.eb", "new", "test_linalg::A::test_mine"),
        ("FAILED test_quantization.py::Q::test_qnnpack_add - no", "PyTorch-1.12.1-foss-2021b.eb", "advice", None),
        (
            "FAILED test_quantization.py::Q::test_qnnpack_add - no",
            FLAGSHIP,
            "new",
            "test_quantization::Q::test_qnnpack_add",
        ),
        (
            "test_a failed!\nImportError: cannot enable executable stack\ntest_b failed!",
            "PyTorch-2.6.0-foss-2024a.eb",
            "advice",
            None,
        ),
        (
            "FAILED test_linalg.py::L::test_baddbmm_cpu_bfloat16 - no",
            FLAGSHIP,
            "known",
            "PyTorch-2.0.1_skip-test_baddbmm_cpu_bfloat16.patch",
        ),
        (
            "FAILED test_cuda.py::C::test_gds_fails_in_ci - no",
            "PyTorch-2.6.0-foss-2024a.eb",
            "known",
            "PyTorch-2.7.1_skip-test_gds_fails_in_ci.patch",
        ),
        ("FAILED test_other.py::C::test_segfault - no", FLAGSHIP, "new", "test_other::C::test_segfault"),
    ],
)
def test_verdicts(ecgen, text, name, verdict, fix):
    path = PYTORCH / name if (PYTORCH / name).exists() else easyconfig(version="1.12.1", toolchain="foss/2021b")
    failure = failures(ecgen, text, "--easyconfig", path)[-1]
    assert (failure["verdict"], next(iter(values(failure["fixes"])), None)) == (verdict, fix)


def test_a_thread_leads_to_the_inductor_patch(ecgen):
    thread = (
        "{ai}[foss/2022a] PyTorch v2.0.1\n"
        + report(X86)
        + report(POWER, outcome="SUCCESS")
        + f"[someone]\n{UNEXPECTED}"
    )
    runs = ecgen.json("triage", write("a.log", thread))["runs"]
    assert [(run["cpu_target"], run["outcome"], len(run["failures"])) for run in runs] == [
        ("icelake", "failed", 1),
        (None, "success", 0),
    ]
    assert runs[0]["failures"][0]["fixes"][0]["value"] == INDUCTOR
    assert values(ecgen.one("update", flagship(), "--log", "a.log")["changes"]) == [INDUCTOR]


def test_the_log_of_1_9_0_leads_to_the_power_exclusion(ecgen):
    path, log = easyconfig(version="1.9.0", toolchain="foss/2020b"), DATA / "reports" / "gist-table-pipes.log"
    rpc, crash = ecgen.json("triage", log)["runs"][0]["failures"]
    assert (rpc["verdict"], rpc["fixes"][0]["arch"], crash["suite"], crash["signal"]) == (
        "known",
        "POWER",
        "test_fx",
        "SIGSEGV",
    )
    ecgen("update", path, "--log", log, "--accept", "all")
    assert parsed(path)["excluded_tests"]["POWER"] == ["distributed/rpc/test_tensorpipe_agent"]
    assert "'test_fx'" not in path.read_text()


def test_a_kill_leads_to_no_edit(ecgen):
    result = ecgen.one(
        "update", easyconfig(), "--log", DATA / "reports" / "sigkill-no-counts.log", "--accept", "all", *BARE
    )
    assert result["changes"] == result["suggestions"] == []
    assert "memory" in result["warnings"][0]


def test_a_log_is_the_evidence_for_a_siblings_patch(ecgen):
    log = write("a.log", "FAILED test_linalg.py::L::test_baddbmm_cpu_bfloat16 - no")
    changes = ecgen.one("update", shipped(FLAGSHIP), "--log", log)["changes"]
    assert values(changes) == ["PyTorch-2.0.1_skip-test_baddbmm_cpu_bfloat16.patch"]


def test_a_patch_of_another_version_is_only_suggested_without_the_source(ecgen):
    log = write("a.log", "FAILED test_cuda.py::C::test_gds_fails_in_ci - no")
    result = ecgen.one("update", shipped("PyTorch-2.6.0-foss-2024a.eb"), "--log", log)
    assert result["changes"] == []
    assert values(result["suggestions"]) == [
        "PyTorch-2.7.1_skip-test_gds_fails_in_ci.patch",
        "test_cuda::C::test_gds_fails_in_ci",
    ]


def test_a_suite_is_excluded_only_if_it_crashes_and_only_where_it_fails(ecgen):
    log = write("a.log", report(POWER, "test_a failed! Received signal: SIGSEGV") + report(X86, outcome="SUCCESS"))
    path, source = (
        easyconfig(RUNTEST + "max_failed_tests = 0\n"),
        source_tree({"test/test_a.py": "", "test/test_ab.py": ""}),
    )
    result = ecgen.one("update", path, "--log", log, "--source", source, *BARE)
    assert [(it["id"], it["arch"]) for it in result["suggestions"]] == [("exclusion:test_a", "POWER")]
    assert result["warnings"] == ["excluding test_a also drops test_ab"]
    for _ in range(2):
        ecgen("update", path, "--log", log, "--accept", "exclusion:test_a", *BARE)
    assert (parsed(path)["excluded_tests"], parsed(path)["max_failed_tests"]) == ({"POWER": ["test_a"]}, 0)


def test_up_to_1_4_a_fix_has_the_name_without_test(ecgen):
    (failure,) = failures(
        ecgen, "RuntimeError: test_utils failed! Received signal: SIGSEGV", "--easyconfig", easyconfig(version="1.3.1")
    )
    assert (failure["suite"], values(failure["fixes"])) == ("test_utils", ["utils"])


def test_an_exclusion_for_another_architecture_is_no_fix(ecgen):
    path = easyconfig(excluding("test_a", arch="POWER"))
    found = failures(ecgen, report(POWER, "test_a failed!") + report(X86, "test_a failed!"), "--easyconfig", path)
    assert [failure["verdict"] for failure in found] == ["already-fixed", "new"]


def test_the_table_of_hosts_names_what_the_failing_ones_share(ecgen):
    text = "".join(report(POWER, host=f"p{n}") for n in range(3)) + report(X86, outcome="SUCCESS", host="<i>@x|*y*")
    for form in ([], ["--markdown"]):
        out = ecgen("triage", write("a.log", text), *form).out
        assert "3 of 3 builds failed on POWER, and 0 of 1 elsewhere" in out
    assert "| &#60;i&#62;&#64;x\\|\\*y\\* | x86_64 | icelake |  | success |  |" in out


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("compile-killed", "error[machine]: g++: fatal error: Killed"),
        ("hang-log-just-stops", "the run hung"),
        ("repo-ci-not-pytorch", "committed as an executable"),
        ("report-arm-gh200", "partial log linked from https://gist"),
        ("report-ignore-test-failure", "--ignore-test-failure"),
        ("counted-no-header", "Too many failed tests: 101, and max_failed_tests is 100"),
        ("terminated-suites", "whatever max_failed_tests is"),
        ("success-tolerated", "passed all the same"),
    ],
)
def test_why_the_build_ended_as_it_did(ecgen, name, told):
    assert told in ecgen("triage", DATA / "reports" / f"{name}.log").out


def test_no_escape_from_a_log_reaches_the_terminal(ecgen):
    log = write(
        "a\x1b[2J.log", report("x86_64, \x1b]0;title\x07 [bold]", "FAILED test_a.py::A::test_b[\x9b2J] - \x07") * 2
    )
    for form in ([], ["--markdown"], ["--json"]):
        assert not set(ecgen("triage", log, *form).out) & set("\x1b\x07\x9b")


@pytest.mark.parametrize(
    ("name", "patch", "suite", "case"),
    [
        (FLAGSHIP, "2.0.1_skip-test_shuffle_reproducibility", "test_dataloader", "test_shuffle_reproducibility"),
        (
            "PyTorch-2.1.2-foss-2023a.eb",
            "2.1.0_skip-test_wrap_bad",
            "distributed/elastic/multiprocessing/api_test",
            "test_wrap_bad",
        ),
    ],
)
def test_a_patch_that_is_named_after_its_case_is_the_first_fix(ecgen, name, patch, suite, case):
    patch, listed = f"PyTorch-{patch}.patch", f"Found 1 individual tests with failed assertions: {case}\n"
    for text in (f"FAILED {suite}.py::A::{case} - AssertionError\n", f"{listed}{suite} 1/1 (1 failed)\n", listed):
        (failure,) = failures(ecgen, text, "--easyconfig", shipped(name, patch))
        assert values(failure["fixes"])[0] == patch


def test_a_bare_failure_beside_a_success_is_suggested_but_only_its_id_accepts_it(ecgen):
    failed = report(POWER, "PyTorch-2.5.0-foss-2023a.eb failed: x\ntest_a failed!")
    for passed, arch in (("2.5.0", "POWER"), ("1.13.1", "")):
        other = report(X86, f" * **SUCCESS** _PyTorch-{passed}-foss-2023a.eb_", "SUCCESS")
        logs = ("--log", write("a.log", failed), "--log", write("b.log", other))
        result = ecgen.one("update", easyconfig(), *logs, "--accept", "all", *BARE)
        assert (result["changes"], [(it["value"], it["arch"]) for it in result["suggestions"]]) == (
            [],
            [("test_a", arch)],
        )


def test_the_report_of_many_causes_fits_one_screen(ecgen):
    errors = [f"FAILED test_a.py::A::test_{n} - {chr(65 + n % 26) * 3}Error: odd\n" for n in range(500)]
    assert len(ecgen("triage", write("a.log", "".join(errors))).out.splitlines()) <= 50
    assert "test_499" in ecgen("triage", "a.log", "--verbose").out


def test_an_error_stays_text_in_markdown(ecgen):
    out = ecgen(
        "triage", write("a.log", "FAILED test_a.py::A::test_b - OddError: <i> @you [x](y) #1\n"), "--markdown"
    ).out
    assert ":** `OddError: <i> @you [x](y) #1`\n" in out


@pytest.mark.parametrize(
    ("output", "verdicts"),
    [
        ("Fatal Python error: Segmentation fault", ["new"]),
        ("Got exit code -11 (SIGSEGV)", ["new"]),
        ("Fatal Python error: Aborted\n===== 1 failed, 2 passed in 1.0s =====", ["tolerated"]),
        ("Fatal Python error: Aborted\nRunning test_x ... [2025-03-01 10:00:01]", ["tolerated"]),
    ],
    ids=["on import", "as the runner tells it", "of a child process", "of another suite"],
)
def test_a_crash_outside_any_test_is_not_tolerated(ecgen, output, verdicts):
    first = "test_w" if "Running" in output else "test_x"
    site = write(
        "site/x.toml", 'schema = 1\nid = "x"\nreason = "R"\ntolerated = true\n[[symptoms]]\nsuite = "test_x"\n'
    )
    log = f"Running {first} ... [2025-03-01 10:00:00]\n{output}\ntest_x failed!\n"
    assert [each["verdict"] for each in failures(ecgen, log, "--knowledge", site.parent, *BARE)] == verdicts


def test_a_saved_result_keeps_a_path_that_is_no_utf8(ecgen):
    log = write("caf\udce9 \U0001f40d.log", "FAILED test_a.py::A::test_b - AssertionError: 1 != 2\ntest_a failed!\n")
    saved = write("saved.json", ecgen("triage", log, "--json").out)
    assert ecgen.json("triage", saved)["runs"][0]["log"] == str(log)
