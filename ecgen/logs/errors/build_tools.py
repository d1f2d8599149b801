"""The shell, autoconf, pkg-config, Meson, make and ninja."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "missing-command",
        CauseKind.DEPENDENCY,
        (
            "{name}: command not found",
            "sh: {line}: {name}: not found",
            "env: '{name}': No such file",
            "env: {name}: No such file",
            "make: {name}: No such file",
            "make[{level}]: {name}: No such file",
            "cannot execute '{name}'",
            "Program '{name}' not found",
            "{name}: bad interpreter",
            "{name} is required to load C++ extensions",
            "unable to find a build program corresponding to '{name}'",
        ),
        "The command {name} is not found",
        "Add the software that provides {name} to builddependencies, or install it on the build node",
        weight=Weight.HINT,
    ),
    Message(
        "missing-program",
        CauseKind.DEPENDENCY,
        ("FileNotFoundError: [Errno 2] No such file or directory: '{program}'",),
        "{program} is not found, and is most likely a program that should be on PATH",
        "Add the software that provides {program} to builddependencies, or install it on the build node",
        weight=Weight.HINT,
    ),
    Message(
        "no-build-script",
        CauseKind.FILE,
        (
            "./configure: No such file",
            "./autogen.sh: No such file",
            "can't open file '...setup.py'",
            "Neither 'setup.py' nor 'pyproject.toml' found",
            "does not appear to contain CMakeLists.txt",
            "Failed to read ./configure",
        ),
        "The source has no build script of the kind that this easyblock runs",
        "Check that eb took the easyconfig that you meant, and that its easyblock and start_dir fit this version: the "
        "build system may have changed. A source from git may need `autoreconf -i` in preconfigopts",
    ),
    Message(
        "compiler-missing",
        CauseKind.COMPILER,
        (
            "no acceptable C compiler found",
            "C++ preprocessor ... fails sanity check",
            "A compiler with support for C++",
            "Failed to find C compiler",
        ),
        "No suitable compiler is on PATH",
        "With the system toolchain, install the system's gcc and g++. Otherwise check that the toolchain's module "
        "loads and has its compilers",
    ),
    Message(
        "no-compiler",
        CauseKind.COMPILER,
        (
            "compiler cannot create executables",
            "cannot run C compiled programs",
            "cannot compute suffix of object files",
            "No working C++ compiler found",
            "Unknown compiler(s)",
            "Compiler error reporting is too harsh",
        ),
        "The compiler does not work with these flags and modules",
        "Compile a small program by hand with the same modules; config.log has the compiler's own message. Check CC, "
        "CXX and `--optarch`",
    ),
    Message(
        "old-config-guess",
        CauseKind.BUG,
        ("cannot guess build type",),
        "The source's config.guess is older than this architecture",
        "Replace config.guess and config.sub with current ones, or pass `--build` to configure",
    ),
    Message(
        "missing-package",
        CauseKind.DEPENDENCY,
        (
            "ERROR: Dependency '{name}' not found",
            "ERROR: Dependency lookup for {name}",
            "Package requirements ({name*}) were not met",
        ),
        "The build does not find {name}",
        "Add it to the dependencies, and pkgconf to builddependencies",
    ),
    Message(
        "pkg-config",
        CauseKind.DEPENDENCY,
        (
            "No package '{name}' found",
            "Package {name} was not found in the pkg-config",
            "Package '{name}', required by",
        ),
        "pkg-config does not find {name}",
        "Add {name} to the dependencies, and check that its folder is on PKG_CONFIG_PATH",
        weight=Weight.HINT,
    ),
    Message(
        "configure-needs",
        CauseKind.DEPENDENCY,
        (
            "configure: error: ...not found",
            "configure: error: ...cannot find",
            "configure: error: ...could not find",
            "configure: error: ...required",
            "configure: error: ...unable to find",
            "configure: error: ...missing",
            "configure: error: ...not available",
        ),
        "configure does not find something that the build needs",
        "Add what the message names to the dependencies, or turn that feature off in configopts. If it is there, "
        "config.log says why the probe failed",
    ),
    Message(
        "configure-error",
        CauseKind.UNKNOWN,
        ("configure: error:", "meson.build:...ERROR:"),
        "The build could not be configured",
        "Read the end of config.log or meson-log.txt in the build folder, and check configopts against this version",
        weight=Weight.GENERAL,
    ),
    Message(
        "no-rule",
        CauseKind.FILE,
        (
            "No rule to make target '{path}'",
            "ninja: error: '{path}', needed by",
            "No targets specified and no {path} found",
        ),
        "The build needs {path}, which is neither there nor made by any rule",
        "Check start_dir and that the source is complete. If it is a library, add or rebuild that dependency; if the "
        "build makes it, try `--parallel=1`",
    ),
    Message(
        "missing-file",
        CauseKind.UNKNOWN,
        (
            "No such file or directory: '{path}'",
            "cannot stat '{path}': No such file",
            "can't open file '{path}'",
            "cd: {path}: No such file",
            "sh: {path}: No such file",
            "sh: line {line}: {path}: No such file",
            "start dir {path} does not exist",
        ),
        "{path} does not exist",
        "If it is a program, add the software that provides it to builddependencies. If it is part of the source, "
        "check start_dir and the easyconfig's paths against this version; if a step should have made it, look for "
        "that step's error above",
        weight=Weight.HINT,
    ),
    Message(
        "ninja-rules",
        CauseKind.DEPENDENCY,
        (
            "ninja: error: ...multiple rules generate",
            "ninja: error: dependency cycle",
            "incompatible with build file ninja_required_version",
        ),
        "This Ninja rejects the rules that CMake wrote for it",
        "Use the versions of Ninja and CMake that go with this software, or look for an upstream patch for these",
    ),
    Message(
        "clock-skew",
        CauseKind.MACHINE,
        ("still dirty after 100 tries",),
        "The times of the files are in the future",
        "Build on a local disk (`--buildpath`), or set the clocks of the node and the file server right",
    ),
    Message(
        "extension-failed",
        CauseKind.UNKNOWN,
        ("Error compiling objects for extension", "Error building extension", "C++ compile error"),
        "Code that is compiled at run time did not build, and this line does not say why",
        "The compiler's own message is next to it, in the full log: look for the first line with error:",
        weight=Weight.ECHO,
    ),
    Message(
        "make-failed",
        CauseKind.UNKNOWN,
        (
            "ninja: build stopped",
            "make: ***",
            "make[{level}]: ***",
            "gmake: ***",
            "gmake[{level}]: ***",
            "^FAILED:",
            "returned non-zero exit status",
            "error: could not compile",
            "errors detected in the compilation",
            "error detected in the compilation",
        ),
        "A command of the build failed, and this line does not say why",
        "The cause is above it in the full log: look for the first line with error:, after FAILED: if ninja builds it",
        weight=Weight.ECHO,
    ),
)
