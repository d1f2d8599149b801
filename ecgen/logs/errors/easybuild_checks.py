"""EasyBuild 4 and 5, after a command has run: its verdicts on commands, tests and the sanity check."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind, Step

MESSAGES = (
    Message(
        "pip-list-name",
        CauseKind.EASYBUILD,
        ("specified with a wrong name", "(close matches in 'pip list' output"),
        "The easyblock looks for the package under a name that pip does not list",
        "Update EasyBuild, or set `sanity_check_pip_list = False`. For an extension, give it the name that pip shows",
        step=Step.SANITYCHECK,
    ),
    Message(
        "pip-list-version",
        CauseKind.DEPENDENCY,
        ("specified with a wrong version", "likely not installed correctly because they show a version"),
        "A Python package is installed with another version than the easyconfig gives",
        "Correct its version. For 0.0.0, add the missing build dependency (often setuptools-scm), or install from "
        "its wheel",
        step=Step.SANITYCHECK,
    ),
    Message(
        "downloaded-dependency",
        CauseKind.DEPENDENCY,
        ("found one or more downloaded dependencies: {names*}",),
        "The installation downloaded what the easyconfig should provide: {names}",
        "Add those as dependencies or extensions",
        step=Step.SANITYCHECK,
    ),
    Message(
        "sanity-path",
        CauseKind.UNKNOWN,
        ("no file found at '{path}'", "directory found at '{path}'", "^found at '{path}' in"),
        "The installation lacks {path}, which the sanity check expects",
        "Look in the configure and install output for why it was not built. If it only has another name or place "
        "now, or is not meant to exist, correct sanity_check_paths or update the easyblock",
        step=Step.SANITYCHECK,
    ),
    Message(
        "sanity-library",
        CauseKind.DEPENDENCY,
        ("Library {library} not found for {file}",),
        "{file} needs {library}, which is not in its RPATH",
        "Add the dependency that provides {library}, and see that its folder is on LIBRARY_PATH during the build. "
        "For a driver's library, add it to `--filter-rpath-sanity-libs`",
        step=Step.SANITYCHECK,
    ),
    Message(
        "sanity-rpath",
        CauseKind.SETTING,
        ("No '(RPATH)' found in 'readelf -d' output for {file}",),
        "{file} was linked without EasyBuild's RPATH wrappers, or is a prebuilt binary",
        "Make the build use the compilers on PATH, or set its RPATH with `patchelf --force-rpath`. For prebuilt "
        "binaries, turn the RPATH check off for that easyconfig",
        step=Step.SANITYCHECK,
    ),
    Message(
        "sanity-cuda",
        CauseKind.SETTING,
        ("Files missing CUDA device code", "Files with additional CUDA device code", "Files missing CUDA PTX code"),
        "The binaries were built for other GPUs than `--cuda-compute-capabilities` lists",
        "Pass the capabilities on to the build system. The log's CUDA sanity check report names the files; list "
        "prebuilt ones in cuda_sanity_ignore_files",
        step=Step.SANITYCHECK,
    ),
    Message(
        "sanity-banned-library",
        CauseKind.DEPENDENCY,
        ("Check for banned/required shared libraries failed",),
        "A binary links a library that this site bans, or lacks one that it requires",
        "Make the build use the toolchain's library, such as FlexiBLAS in place of OpenBLAS, and rebuild",
        step=Step.SANITYCHECK,
    ),
    Message(
        "sanity-command",
        CauseKind.UNKNOWN,
        ("Sanity check failed", "sanity check command ... failed", "failing sanity check for"),
        "The software was installed, but does not pass its sanity check",
        "Read the output of the failed command in the log. After a fix, `eb --sanity-check-only` tries again without "
        "building",
        step=Step.SANITYCHECK,
        weight=Weight.ECHO,
    ),
    Message(
        "too-many-failures",
        CauseKind.UNKNOWN,
        (
            "Too many failed tests",
            "Test ended with failures",
            "test failures, ... (out of",
            "test failure, ... (out of",
        ),
        "More tests failed than the easyconfig allows",
        "Give ecgen the full log, which has the error of each failed test",
        step=Step.TEST,
        weight=Weight.ECHO,
    ),
    Message(
        "uncounted-failures",
        CauseKind.UNKNOWN,
        (
            "but no failed tests found",
            "not all failed tests could be determined",
            "test suites were terminated",
            "missed the following failed suites",
            "Failed to find any test report files",
            "Did not find any test result",
            "Failed to parse test results",
        ),
        "The test run broke off or crashed, so that the easyblock could not count its failures",
        "The cause is in the output of the test command in the full log: look for a traceback or signal. Raising "
        "max_failed_tests does not help",
        step=Step.TEST,
        weight=Weight.ECHO,
    ),
    Message(
        "command-failed",
        CauseKind.UNKNOWN,
        (
            "Shell command failed",
            "shell command ... failed",
            "exited with exit code",
            "cmd '...$",
            "An error was raised during test step",
        ),
        "A command failed, and this text does not show its error",
        "Give ecgen the full log, which eb names at its end, or search that for the first line with error: or FAILED:",
        weight=Weight.ECHO,
    ),
)
