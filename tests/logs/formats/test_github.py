"""Test reports, as a comment or as the gist behind it."""

from ecgen.logs.inputs import read_runs
from tests.helpers import write
from tests.logs.samples import printed, runs_of

GIST = """#### Test result
Build succeeded for 2 out of 3 (3 easyconfigs in total)

#### Overview of tested easyconfigs (in order)
 * **SUCCESS** _sympy-1.12-gfbf-2023a.eb_
 * **SUCCESS** _PyTorch-2.1.2-foss-2023a.eb_
 * **FAIL** _PyTorch-2.1.2-foss-2023a-CUDA-12.1.1.eb_ **(build issue)**

#### System info
 * _cpu arch:_ AArch64
 * _cpu arch name:_ neoverse_v1
 * _cpu model:_ ARM UNKNOWN
 * _hostname:_ arm1
"""


def test_a_gist_with_several_easyconfigs():
    runs = read_runs([str(write("gist.md", GIST))])
    assert [(run.easyconfig, run.outcome, run.host[:4]) for run in runs] == [
        (name, outcome, ("arm1", "AArch64", "ARM UNKNOWN", "neoverse_v1"))
        for name, outcome in (
            ("PyTorch-2.1.2-foss-2023a.eb", "success"),
            ("PyTorch-2.1.2-foss-2023a-CUDA-12.1.1.eb", "failed"),
        )
    ]


def test_every_build_of_a_report_has_its_host():
    text = GIST.partition("#### System")[0] + "n1 - Linux RHEL 9, x86_64, Xeon, 2 x NVIDIA A100, 550.54, Python 3.9"
    assert [run.host.gpus for run in read_runs([str(write("gist.md", text))])] == [("NVIDIA A100",)] * 2


def test_several_kinds_of_gpu():
    line = (
        "n1 - Linux RHEL 9, x86_64, Xeon (Skylake), 2 x NVIDIA NVIDIA A40, "
        "535.1, 1 x NVIDIA Tesla T4, 535.1, Python 3.9"
    )
    (run,) = read_runs([str(write("a.log", line))])
    assert run.host == ("n1", "x86_64", "Xeon (Skylake)", None, ("NVIDIA A40", "NVIDIA Tesla T4"), 3)


def test_the_settings_in_a_gist_are_no_output():
    settings = "#### EasyBuild info\n * command line:\n```\neb a.eb --skip-test-step\n```\n\n"
    variables = "\n#### Environment\n```\nLAST = test_x failed!\nERROR = a.c:1:2: error: no\n```\n"
    run = runs_of(GIST.replace("#### System", settings + "#### System") + variables)[-1]
    assert run.skips_tests and not run.failures and "error" not in printed(run) and "a.eb" not in printed(run)
