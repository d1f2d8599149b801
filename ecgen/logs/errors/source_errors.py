"""Errors in the code that a C or C++ compiler is given. The more general come last."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "missing-include",
        CauseKind.COMPILER,
        ("{file}:{line}:{column}: error:",),
        "{file} relies on a header that this compiler no longer includes by itself",
        "Add a patch with the #include that the compiler's note names; upstream may have one for this GCC",
        given=("did you forget to '#include", "fixable by adding '#include"),
    ),
    Message(
        "system-header",
        CauseKind.COMPILER,
        ("^/usr/include/{header}:{line}:{column}: error:", "^/usr/include/{header}({line}): error:"),
        "The system's header {header} does not go with this compiler or this code",
        "If a dependency should provide the header, add it. Otherwise the operating system is newer or older than "
        "the code expects: look for a patch, or use a newer toolchain or CUDA",
        weight=Weight.GENERAL,
    ),
    Message(
        "compiler-header",
        CauseKind.COMPILER,
        ("/include/c++/...: error:", "/lib/gcc/...: error:"),
        "The code does not compile with this compiler's own headers",
        "Look for a patch for this GCC. If nvcc prints this, use a CUDA that supports this GCC",
        weight=Weight.GENERAL,
    ),
    Message(
        "dependency-header",
        CauseKind.DEPENDENCY,
        ("/software/{name}/{version}/include/...: error:",),
        "A header of the dependency {name} does not compile here",
        "Rebuild {name} if its easyconfig has gained a patch since it was installed (`eb --rebuild`). Otherwise use "
        "the version of {name} that this software expects",
        weight=Weight.GENERAL,
    ),
    Message(
        "missing-standard-header",
        CauseKind.COMPILER,
        (
            "error: '{name}' is not a member of 'std'",
            "error: '{name}' in namespace 'std' does not name",
            "error: 'uint{name}' does not name a type",
            "error: 'uint{name}' has not been declared",
        ),
        "The code uses a part of the standard library whose header is not included, or that this C++ standard lacks",
        "Add a patch with the missing #include (often <cstdint> or <stdexcept> with a newer GCC), or raise the C++ "
        "standard",
        weight=Weight.GENERAL,
    ),
    Message(
        "version-check",
        CauseKind.DEPENDENCY,
        ("error: #error {text*}", "error: #error: {text*}", "#error directive: {text*}"),
        "The code refuses this compiler or a dependency: {text}",
        "Use a version of what the message names that this software supports, or an upstream patch that adds support "
        "for yours",
        weight=Weight.GENERAL,
    ),
    Message(
        "undeclared",
        CauseKind.DEPENDENCY,
        (
            "error: '{name}' was not declared",
            "error: identifier '{name}' is undefined",
            "error: ...has no member named '{name}'",
            "error: '{name}' undeclared",
            "error: use of undeclared identifier '{name}'",
        ),
        "The code uses {name}, which the headers here do not declare",
        "Find the library that should have {name} (for CUDA, the version matters), and use the version that this "
        "software expects. Otherwise look for an upstream patch for this compiler or architecture",
        weight=Weight.GENERAL,
    ),
    Message(
        "compile-error",
        CauseKind.COMPILER,
        (
            "{file}:{line}:{column}: error:",
            "{file}:{line}:{column}: fatal error:",
            "{file}:{line}: error:",
            "{file}({line}): error",
            "{file}({line}): catastrophic error",
            "{file}:{line}: Error:",
            "ptxas {file}, line {line}; error",
        ),
        "{file} does not compile with this compiler and these dependencies",
        "Look for an upstream patch for this compiler version or architecture. If the message names a dependency's "
        "function or type, use the version of it that this software expects",
        weight=Weight.GENERAL,
    ),
)
