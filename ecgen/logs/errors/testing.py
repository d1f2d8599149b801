"""Test runners, their plugins, and tests that are at fault themselves."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind, Step

MESSAGES = (
    Message(
        "option-clash",
        CauseKind.RUNNER,
        (
            "option names {options*} already added",
            "conflicting option string: {options*}",
            "Plugin already registered under a different name: {options*}",
            "Plugin name already registered: {options*}",
        ),
        "Two pytest plugins define the same thing ({options})",
        "Remove the plugin that repeats it from the build dependencies, or turn it off with `-p no:NAME` in "
        "PYTEST_ADDOPTS",
    ),
    Message(
        "unknown-suite",
        CauseKind.RUNNER,
        ("run_test.py: error: argument ...invalid choice: '{name}'",),
        "The runner knows no suite {name}, so no test ran",
        "Correct the name in excluded_tests, or remove it; `ecgen check --source` lists those that this version lacks",
        step=Step.TEST,
    ),
    Message(
        "rerunfailures-missing",
        CauseKind.DEPENDENCY,
        ("unrecognized arguments: ...--reruns",),
        "pytest lacks the plugin pytest-rerunfailures",
        "Add pytest-rerunfailures to builddependencies",
    ),
    Message(
        "shard-missing",
        CauseKind.DEPENDENCY,
        ("unrecognized arguments: ...--shard-id", "unrecognized arguments: ...--num-shards"),
        "pytest lacks the plugin pytest-shard",
        "Add pytest-shard to builddependencies",
    ),
    Message(
        "unknown-option",
        CauseKind.RUNNER,
        ("error: unrecognized arguments: {options*}",),
        "The test runner does not know the options {options}",
        "Add the pytest plugin that provides them to builddependencies, or take them out of runtest and PYTEST_ADDOPTS",
    ),
    Message(
        "missing-fixture",
        CauseKind.RUNNER,
        ("fixture '{name}' not found",),
        "pytest has no fixture {name}",
        "Add the plugin that provides it to builddependencies, and run the suite through the software's own runner",
    ),
    Message(
        "pytest-broken",
        CauseKind.RUNNER,
        (
            "PluginValidationError",
            "^INTERNALERROR> ...Error",
            "Missing required plugins",
            "Error importing plugin",
            "No module named '_pytest",
            "cannot import name ... from '_pytest",
        ),
        "pytest or one of its plugins broke",
        "Use the versions of pytest and its plugins that the software pins, and remove plugins that it does not need",
    ),
    Message(
        "hypothesis-timing",
        CauseKind.TEST,
        (
            "DeadlineExceeded",
            "Unreliable test timings",
            "FailedHealthCheck",
            "which exceeds the deadline",
            "hypothesis ...deadline",
        ),
        "Hypothesis times the test or checks its data, and gave up on this machine",
        "Add a patch that turns off the deadline or health check for this case, or test on a machine that is less busy",
    ),
    Message(
        "flaky-example",
        CauseKind.TEST,
        ("hypothesis.errors.Flaky", "hypothesis.errors.FlakyFailure"),
        "The test gave different results for one random example",
        "Rerun it alone. If it is flaky there too, skip this one case with a patch",
    ),
    Message(
        "unexpected-success",
        CauseKind.TEST,
        ("Unexpected success", "expected to fail, but actually passed", "XPASS(strict)"),
        "The test is marked as failing, but passes here",
        "Nothing is wrong with the build. Add a patch that takes the mark off this case, or skips it",
    ),
    Message(
        "timeout",
        CauseKind.TEST,
        ("Failed: Timeout >", "Failed: Timeout (>"),
        "The test took longer than its time limit",
        "Rerun it alone on an idle machine. If it is only slow, raise its timeout or skip this one case",
        weight=Weight.HINT,
    ),
    Message(
        "hang",
        CauseKind.UNKNOWN,
        (
            "timed out",
            "TimeoutError",
            "TimeoutExpired",
            "Timing out after",
            "Socket Timeout",
            "collective operation timeout",
        ),
        "The test ran into a timeout: it hangs, or the machine is too slow or busy",
        "Rerun it alone on an idle node. If many distributed tests hang, check the GPUs' links (`NCCL_DEBUG=INFO`, "
        "`NCCL_P2P_DISABLE=1`) and the job's cores; if only this one does, skip just this case",
        weight=Weight.HINT,
    ),
    Message(
        "assumes-feature",
        CauseKind.UNKNOWN,
        (
            "not compiled with {name} support",
            "not built with {name} support",
            "Didn't find engine for operation ...{name}$",
            "quantized engine {name} is not supported",
        ),
        "The test assumes a feature that this build lacks ({name})",
        "If the build is meant to have it, look in the configure output for why it is off. Otherwise add a patch "
        "that skips this case without it",
    ),
    Message(
        "lapack-missing",
        CauseKind.DEPENDENCY,
        (
            "LAPACK library not found in compilation",
            "requires compiling PyTorch with LAPACK",
            "requires compiling PyTorch with MAGMA",
            "MAGMA library not found in compilation",
        ),
        "The build did not find LAPACK or MAGMA, and so lacks linear algebra",
        "Look in the configure output for why it was not detected, correct that dependency, and rebuild",
    ),
    Message(
        "suite-failed",
        CauseKind.UNKNOWN,
        ("failed!$", "Not all tests were successful"),
        "Tests failed, and this line does not say why",
        "Their errors are further up, in the full log",
        weight=Weight.ECHO,
    ),
)
