"""Grouping failures, what may be offered for each kind of cause, and whether the failures matter."""

import platform

import pytest

import ecgen
from tests.diagnosis.builds import ALONE, triage
from tests.helpers import RUNTEST, easyconfig, entry, patch, source_tree, write
from tests.support import parsed

ODD = "ValueError: the flux capacitor holds {} jiffies at 0x7f{:04x}"
ENDING = "== FAILED: Installation ended unsuccessfully: Too many failed tests ({}), maximum allowed is {}\n"


def failed(suite, case, error):
    return f"FAILED {suite}.py::A::{case} - {error}\n"


def offered(run):
    return [f"{fix.kind}:{fix.value}" for cause in run.causes for fix in cause.fixes]


def test_a_thousand_failures_with_one_error_are_one_cause():
    run = triage("".join(failed("test_a", f"test_{n}", ODD.format(n, n)) for n in range(1000)))
    assert [(cause.kind, cause.failures, cause.line) for cause in run.causes] == [("unknown", 1000, 1)]
    assert {failure.cause for failure in run.failures} == {run.causes[0].id}


def test_what_breaks_everything_comes_first_and_is_not_skipped():
    text = "".join(failed("test_a", f"test_{n}", "AssertionError: 1 != 2") for n in range(5))
    run = triage(text + failed("test_b", "test_c", "ModuleNotFoundError: No module named 'z'") + "test_d failed!\n")
    assert [(cause.kind, cause.failures) for cause in run.causes] == [("dependency", 2), ("unknown", 5)]
    assert run.causes[0].fixes == ()


def test_an_unknown_error_of_unrelated_tests_is_not_put_down_to_them():
    assert offered(triage("".join(failed(f"test_{n}", f"test_{n}x", ODD.format(n, n)) for n in range(3)))) == []
    same_test = "".join(failed(f"test_{n}", "test_x", ODD.format(n, n)) for n in range(3))
    assert len(offered(triage(same_test))) == 3


@pytest.mark.parametrize(
    ("text", "fixes"),
    [
        ("Failed tests (suites/files):\ntest_ops 1/1 (1 failed, 20000 passed)\n", []),
        ("test_ops failed!\n", []),
        ("test_ops failed! Received signal: SIGSEGV\n", ["exclusion:test_ops"]),
        ("test_ops failed! Received signal: SIGILL\n", []),
        ("test_ops failed! Received signal: SIGKILL\n", []),
        ("test_ops failed! Received signal: SIGTERM\n", []),
        (
            failed("test_a", "test_b", "OSError: No space left on device")
            + "test_c failed! Received signal: SIGSEGV\n",
            [],
        ),
        (failed("test_ops", "test_a", "torch._inductor.exc.InductorError: CppCompileError: C++ compile error"), []),
        ("".join(f"test_{n} failed! Received signal: SIGSEGV\n" for n in "abc"), []),
        (failed("test_ops", "test_a", "AssertionError: 1 != 2"), ["skip-test:test_ops::A::test_a"]),
        (failed("test_ops", "test_a", "OSError: [Errno 28] No space left on device"), []),
    ],
)
def test_what_may_be_given_up(text, fixes):
    assert offered(triage(text)) == fixes
    result = ecgen.update(easyconfig(), log="a.log", dry_run=True, **ALONE)
    assert [change.id for change in result.easyconfigs[0].suggestions] == fixes


def test_a_summary_without_the_case_says_where_to_find_it_and_the_exclusion_can_still_be_asked_for():
    assert "test/test-reports" in triage("test_ops 1/1 (1 failed, 20000 passed)\n").causes[0].advice
    path = easyconfig()
    assert ecgen.update(path, log="a.log", accept="all", **ALONE).easyconfigs[0].changes == ()
    ecgen.update(path, log="a.log", accept="exclusion:test_ops", **ALONE)
    assert parsed(path)["excluded_tests"] == {"": ["test_ops"]}


def site(top, symptom, fixes=""):
    write("site/ours.toml", f'schema = 1\nid = "ours"\nreason = "Ours"\n{top}\n[[symptoms]]\n{symptom}\n{fixes}')
    return "site"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (failed("test_x", "test_a", "AssertionError: 1 != 2"), "tolerated"),
        (failed("test_x", "test_a", "ImportError: libz.so.9: cannot open shared object file"), "advice"),
        ("test_x failed! Received signal: SIGSEGV\n", "new"),
    ],
)
def test_a_suites_name_yields_to_its_error_and_a_crash_is_never_tolerated(text, verdict):
    run = triage(text, knowledge=site("tolerated = true", 'suite = "test_x"'))
    assert (run.failures[0].verdict, run.causes[0].id == "ours") == (verdict, verdict == "tolerated")


def test_sigiot_is_sigabrt_and_an_entry_tolerates_only_if_it_says_so():
    knowledge = site("tolerated = false", 'suite = "test_x"\nsignal = "SIGABRT"')
    assert triage("test_x failed! Received signal: SIGIOT\n", knowledge=knowledge).failures[0].verdict == "advice"


@pytest.mark.parametrize("software", ["PyTorch/2.5.0-foss-2023a", "zlib/1.3-foss-2023a"])
def test_a_site_adds_the_cause_of_a_step_as_one_file(software):
    knowledge = site('kind = "setting"\nstep = "build"\nadvice = "Ask for a seat"', "pattern = 'no seat \\d+ for'")
    text = f"== building and installing {software}...\n== building...\nNo seat 7 for you\nmake: *** [all] Error 1\n"
    (cause,) = triage(text + "== FAILED: Installation ended unsuccessfully: cmd failed\n", knowledge=knowledge).causes
    assert (cause.id, cause.kind, cause.error, cause.line) == ("ours", "setting", "No seat 7 for you", 3)


@pytest.mark.parametrize(("top", "may_skip"), [('kind = "bug"', False), ('kind = "bug"\nskippable = true', True)])
def test_only_an_entry_lets_a_bug_be_skipped(top, may_skip):
    run = triage(failed("test_x", "test_a", ODD.format(1, 1)), knowledge=site(top, 'message = "flux capacitor"'))
    assert offered(run) == ["skip-test:test_x::A::test_a"] * may_skip


def test_a_fix_for_a_failure_waits_for_that_failure():
    fix = '[[fixes]]\nkind = "env"\nname = "FLUX"\nvalue = "0"\n'
    options = ALONE | {"knowledge": site("on_failure = true", 'message = "flux capacitor"', fix), "dry_run": True}
    log = write("a.log", failed("test_x", "test_a", ODD.format(1, 1)))
    assert ecgen.update(easyconfig(), **options).easyconfigs[0].changes == ()
    assert [it.value for it in ecgen.update(easyconfig(), log=log, **options).easyconfigs[0].changes] == ["FLUX=0"]


@pytest.mark.parametrize(("content", "applies"), [("a = 1\n", True), ("a = 3\n", False)])
def test_a_patch_is_found_by_the_error_that_it_quotes(content, applies):
    quote = "It fails with\n> ValueError: the flux capacitor\n> holds 88 jiffies at 0xdead\n\n"
    name = patch("robot/p/PyTorch/PyTorch-2.4.0_mend-flux.patch", "torch/a.py", description=quote).name
    patch("robot/p/PyTorch/PyTorch-2.4.0_other.patch", description="AssertionError: False is not true\n\n")
    options = {"robot_paths": "robot", "source": source_tree({"torch/a.py": content})}
    fixes = triage(failed("test_x", "test_a", ODD.format(1, 1)), **options).causes[0].fixes
    assert [(fix.value, fix.applies) for fix in fixes if fix.kind == "patch"] == [(name, applies)]
    run = triage(failed("test_x", "test_a", "AssertionError: False is not true"), **options)
    assert offered(run) == ["skip-test:test_x::A::test_a"]


def test_a_patch_that_merely_touches_the_test_has_not_fixed_it():
    diff = "--- a/test/test_x.py\n+++ b/test/test_x.py\n@@ -1,2 +1,2 @@\n def test_a(self):\n-    a\n+    b\n"
    path = easyconfig(patches=[write("PyTorch-2.5.0_numpy.patch", f"Other.\n\n{diff}")])
    assert triage(failed("test_x", "test_a", "AssertionError"), easyconfig=path).failures[0].verdict == "new"


def test_the_fewest_causes_to_cure():
    text = "".join(failed("test_a", f"test_{n}", ODD.format(n, n)) for n in range(4))
    text += failed("test_b", "test_c", "AssertionError: 1 != 2") + failed("test_b", "test_d", "KeyError: 'a'")
    run = triage(text + ENDING.format(6, 2))
    assert (run.failed_tests, run.allowed_failures, run.to_pass) == (6, 2, (run.failures[0].cause,))
    assert triage(text + ENDING.format(60, 2)).to_pass is None  # most of them are not named


def test_the_limit_may_come_from_the_easyconfig():
    path = easyconfig(RUNTEST + "max_failed_tests = 7\n")
    assert triage("test_a failed!\n", easyconfig=path).allowed_failures == 7


def test_since():
    earlier = write("old.log", failed("test_a", "test_b", "E") + failed("test_a", "test_c", "E") + "test_d failed!\n")
    text = failed("test_a", "test_b", "E") + failed("test_a", "test_e", "E") + failed("test_d", "test_f", "E")
    run = triage(text + ENDING.format(3, 0), since=earlier)
    assert ([it.is_new for it in run.failures], run.cured) == ([False, True, None], ("test_a::A::test_c",))
    stopped = "== patching...\n== FAILED: Installation ended unsuccessfully: Couldn't apply patch file a.patch\n"
    assert triage(stopped, since=earlier).cured == ()
    assert "patch step" in triage(text, since=write("old.log", stopped)).cured[0]


def test_this_machine_supplies_only_a_host_that_is_not_named():
    knowledge = entry(f'arch = "{platform.machine()}"', '[[symptoms]]\nsuite = "test_x"')
    assert triage("test_x failed!\n", knowledge=knowledge).causes[0].id != "site-fix"
    run = triage("test_x failed!\n", knowledge=knowledge, this_machine=True)
    assert (run.host, run.causes[0].id) == (platform.node(), "site-fix")
    other = triage("elsewhere - Linux RHEL 9, POWER, 8335-GTX, Python 3.9\n", this_machine=True)
    assert (other.host, other.cpu_target) == ("elsewhere", None)


def test_no_cpu_is_blamed_when_no_test_ran():
    report = "Test report by @a\n**{}**\n{} - Linux RHEL 9, {}, CPU, Python 3.9\n\n{}\n".format
    error = "== FAILED: Installation ended unsuccessfully: Couldn't find file a.patch anywhere"
    text = report("FAILED", "a", "POWER", error) + report("SUCCESS", "b", "x86_64", "")
    assert ecgen.triage(write("a.log", text)).shared is None


def test_text_from_a_log_stays_text_in_the_command():
    text = "FAILED test_a.py::A::test_b[$(id) 'x'] - E\n"
    assert triage(text).failures[0].rerun.endswith("pytest 'test_a.py::A::test_b[$(id) '\"'\"'x'\"'\"']')")


def unittest_failure(error, where="test_a.py", printed=""):
    heading = f"{'=' * 70}\nFAIL: test_b (__main__.A)\n{'-' * 70}\n"
    trace = f'Traceback (most recent call last):\n  File "{where}", line 7, in f\n    g()\n{error}\n'
    return f"test_b (__main__.A) ... {printed}FAIL\n\n{heading}{trace}\nFAILED (failures=1)\ntest_a failed!\n"


def test_an_unknown_error_of_a_dependency_is_not_skipped():
    run = triage(unittest_failure("ValueError: odd sums", "/sw/site-packages/scipy/stats.py"))
    assert (run.causes[0].kind, offered(run)) == ("dependency", [])


@pytest.mark.parametrize(
    ("printed", "kind"),
    [
        ("python: symbol lookup error: /a/b.so: undefined symbol: c", "dependency"),
        ("RuntimeError: NCCL error", "unknown"),
    ],
)
def test_exit_codes_that_differ_give_way_to_what_the_process_printed(printed, kind):
    error = "AssertionError: Scalars are not equal!\n\nExpected zero exit code but got 1 for pid: 7"
    (cause,) = triage(unittest_failure(error, printed=f"\n{printed}\n")).causes
    assert (cause.kind, cause.error, cause.line) == (kind, printed, 2)


@pytest.mark.parametrize(("signal", "kind"), [("SIGXCPU", "machine"), ("SIGSYS", "machine"), ("SIGTRAP", "unknown")])
def test_rarer_signals_are_read(signal, kind):
    run = triage(f"test_a failed! Received signal: {signal}\ndone\n")
    assert (run.failures[0].signal, run.causes[0].kind) == (signal, kind)


def test_a_suite_that_fails_outside_any_case_is_not_told_to_run_the_case():
    text = f'Traceback (most recent call last):\n  File "test_a.py", line 1, in <module>\n{ODD}\ntest_a failed!\n'
    assert "on import" in triage(text).causes[0].advice


def test_a_dependency_that_is_not_listed_is_not_said_to_have_been_dropped():
    write("a.log", failed("test_a", "test_b", "ValueError: option names {'--shard-id'} already added"))
    (failure,) = ecgen.triage("a.log", easyconfig=easyconfig(version="2.9.1")).runs[0].failures
    assert failure.reason.startswith("The easyconfig does not list pytest-shard. It comes with another dependency")


def test_a_near_miss_is_offered_a_tolerance_before_a_skip(ecgen):
    error = "AssertionError: Scalars are not close!\n\nAbsolute difference: 2e-05 (up to 1e-05 allowed)"
    fixes = [
        line for line in ecgen("triage", write("a.log", unittest_failure(error))).out.splitlines() if "fix:" in line
    ]
    assert ["tolerance" in fixes[0], "skips" in fixes[1]] == [True, True]


@pytest.mark.parametrize("at", [40, 78, 80, 81, 200])
def test_a_console_without_the_error_names_the_log_however_it_is_wrapped(at):
    path = "/tmp/admin/stand-in/tmp/eb-tbtephyf/easybuild-PyTorch-2.6.0-20261225.203750.QMZyZ.log"
    named = f"== Results of the build can be found in the log file(s) \n{path[:at]}\n{path[at:]}\n== Summary:\n"
    assert f"is not on this machine: {path}" in triage("test_a failed!\n" + ENDING.format(1, 0) + named).notes[-1]


def test_the_installation_in_the_folder_of_a_build_is_not_read_as_logs():
    write("eb-a/tmp1/lib/site-packages/torch/errors.h", "test_b failed!\n")
    write("eb-a/easybuild-PyTorch.log", "test_a failed!\n")
    (run,) = ecgen.triage("eb-a", **ALONE).runs
    assert [failure.suite for failure in run.failures] == ["test_a"] and "site-packages" in run.notes[-1]
