"""CMake. An error's heading has been joined with the lines after it."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "cmake-too-old",
        CauseKind.DEPENDENCY,
        ("CMake {version} or higher is required", "no cmake or cmake3 with version >= {version}"),
        "The build needs CMake {version} or newer",
        "Add a newer CMake to builddependencies, and check that no cmake of the system comes first on PATH",
    ),
    Message(
        "cmake-too-new",
        CauseKind.DEPENDENCY,
        ("CMake Error ...Compatibility with CMake < {version} has been removed",),
        "This CMake no longer reads projects written for versions before {version}",
        "Use a CMake 3 as the build dependency, or set `CMAKE_POLICY_VERSION_MINIMUM=3.5`",
    ),
    Message(
        "cmake-package-version",
        CauseKind.DEPENDENCY,
        (
            "CMake Error ...Could NOT find {name}: Found unsuitable version",
            "CMake Error ...for package '{name}' that is compatible",
        ),
        "The {name} that CMake finds has the wrong version",
        "Make a version of {name} that fits a dependency, and check that CMake does not take the system's",
    ),
    Message(
        "cmake-package",
        CauseKind.DEPENDENCY,
        (
            "CMake Error ...Could NOT find {name} (missing",
            "CMake Error ...configuration file provided by '{name}'",
            "By not providing 'Find{name}.cmake' ...Could not find",
        ),
        "CMake does not find {name}",
        "Add {name} to the dependencies. If it is there, point CMake at it with `-D{name}_ROOT` or "
        "CMAKE_PREFIX_PATH; if it is optional, turn that feature off",
    ),
    Message(
        "cmake-not-found",
        CauseKind.DEPENDENCY,
        (
            "but they are set to NOTFOUND",
            "CMake Error ...but the target was not found",
            "CMake Error ...not found",
            "CMake Error ...cannot find",
            "CMake Error ...could not find",
            "CMake Error ...failed to find",
            "CMake Error ...unable to find",
            "CMake Error ...couldn't find",
        ),
        "CMake does not find a library, file or program that the build needs",
        "Add what the message names to the dependencies, or give its path in the configure options. If it is there, "
        "check its version and rebuild it",
    ),
    Message(
        "cmake-compiler",
        CauseKind.COMPILER,
        (
            "is not able to compile a simple test program",
            "No CMAKE_{language}_COMPILER could be found",
            "CMake Error ...compiler identification source file",
            "CMAKE_{language}_COMPILER not set",
            "is not a full path to an existing compiler",
            "is not a full path and was not found in the PATH",
        ),
        "CMake finds no compiler that works",
        "Compile a small program by hand with the same modules and flags; the compiler's own message is in "
        "CMakeError.log or CMakeConfigureLog.yaml. For CUDA, check that it supports this GCC",
    ),
    Message(
        "cmake-needs",
        CauseKind.DEPENDENCY,
        (
            "CMake Error ...requires {what*} or above",
            "CMake Error ...requires {what*} and above",
            "CMake Error ...needs {what*} or above",
            "CMake Error ...requires {what*} or newer",
            "CMake Error ...needs {what*} or newer",
        ),
        "The build needs at least {what}",
        "Use a newer version of that dependency or toolchain, or an older version of the software",
    ),
    Message(
        "cmake-generator-failed",
        CauseKind.UNKNOWN,
        ("CMake Error ...Failed to get generated_",),
        "PyTorch's code generator failed, and this line does not say why",
        "Its Python traceback is just above, in the full log. Most often it lacks PyYAML or typing-extensions",
        weight=Weight.GENERAL,
    ),
    Message(
        "cmake-error",
        CauseKind.UNKNOWN,
        ("^CMake Error",),
        "CMake stopped while it configured the build",
        "Read its message and the CMake file that it names. Most often a dependency or a configure option does not "
        "fit this version of the software",
        weight=Weight.GENERAL,
    ),
    Message(
        "cmake-incomplete",
        CauseKind.UNKNOWN,
        ("Configuring incomplete, errors occurred", "CMake Generate step failed"),
        "CMake failed, and this line does not say why",
        "Look for the first CMake Error above it, in the full log",
        weight=Weight.ECHO,
    ),
)
