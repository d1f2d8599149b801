"""The compilers themselves, their flags and the assembler: GCC, Clang, Intel and gfortran."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "compiler-crash",
        CauseKind.COMPILER,
        (
            "internal compiler error",
            "unrecognizable insn",
            "PLEASE submit a bug report",
            "frontend command failed",
            "nvcc error ...died",
            "Internal error: ...compiler",
        ),
        "The compiler itself crashed",
        "Look for a patch or workaround for this compiler version, and rebuild GCCcore if its easyconfig has gained "
        "one. Otherwise lower the optimisation of that file, or use another GCC",
    ),
    Message(
        "python-header",
        CauseKind.DEPENDENCY,
        ("Python.h: No such file",),
        "The headers of Python are not found",
        "Use the Python module as a dependency and not the system's Python, or install the system's development "
        "package",
    ),
    Message(
        "missing-source",
        CauseKind.FILE,
        (
            "error: {file}.cpp: No such file or directory",
            "error: {file}.cc: No such file or directory",
            "error: {file}.cu: No such file or directory",
            "error: {file}.c: No such file or directory",
        ),
        "A file that is to be compiled does not exist",
        "If the build generates it, look above for that step's error, or build again with a lower `--parallel`. "
        "Otherwise check that the source is complete, and that no patch removed it",
    ),
    Message(
        "missing-header",
        CauseKind.DEPENDENCY,
        (
            "error: {header}: No such file or directory",
            "error: '{header}' file not found",
            "cannot open source file '{header}'",
        ),
        "The compiler does not find the header {header}",
        "Add the dependency that provides {header}, in a version that has it, or the system's development package. "
        "If the build generates it, build again with a lower `--parallel`",
    ),
    Message(
        "fortran-module",
        CauseKind.DEPENDENCY,
        ("Cannot open module file '{file}'", "Can't open module file '{file}'", "Cannot read module file '{file}'"),
        "The Fortran module {file} is missing, or was made by another compiler",
        "Add or rebuild the dependency that provides it. If it is the software's own, build with `--parallel=1`",
    ),
    Message(
        "fortran-mismatch",
        CauseKind.COMPILER,
        (
            "Error: Type mismatch in argument",
            "Error: Rank mismatch",
            "Error: Type mismatch between actual argument",
            "BOZ literal constant",
        ),
        "gfortran 10 and later reject this older code",
        "Add `-fallow-argument-mismatch` (or `-fallow-invalid-boz`) to the Fortran flags",
    ),
    Message(
        "compiler-too-old",
        CauseKind.COMPILER,
        ("GCC-{version} or newer is required", "need GCC {version} or later", "requires GCC {version} or"),
        "The code needs GCC {version} or newer",
        "Check that the toolchain's compiler is used and not the system's (CC, CXX and PATH). Otherwise use a newer "
        "toolchain",
    ),
    Message(
        "warning-as-error",
        CauseKind.COMPILER,
        ("[-Werror={name}]", "[-Werror,-W{name}]"),
        "This compiler warns of {name}, and the build turns warnings into errors",
        "Add `-Wno-error={name}` to the flags, or a patch that mends the code or takes out -Werror",
    ),
    Message(
        "stricter-c",
        CauseKind.COMPILER,
        ("error: ...[-W{name}]",),
        "This compiler rejects what older ones only warned of ({name})",
        "Add a patch that mends the code, or `-Wno-error={name}` to the flags",
    ),
    Message(
        "unknown-flag",
        CauseKind.COMPILER,
        (
            "unrecognized command-line option '{flag*}'",
            "unrecognized command line option '{flag*}'",
            "error: unknown argument: '{flag*}'",
            "Unknown option '{flag*}'",
            "error: unsupported option '{flag*}'",
        ),
        "The compiler does not know the option {flag}",
        "Check that the toolchain's compiler is used and not the system's. Otherwise take the option out "
        "(`--optarch`, toolchainopts or a patch), or use a newer compiler",
    ),
    Message(
        "unknown-cpu",
        CauseKind.COMPILER,
        (
            "bad value ... for '-march=",
            "bad value ... for '-mtune=",
            "unknown value ... for '-march",
            "unknown value ... for '-mcpu",
            "unknown value ... for -mcpu",
            "invalid feature modifier",
            "unknown architectural extension",
            "conflicts with '-march",
        ),
        "The compiler does not know this CPU, or gets two targets that conflict",
        "Name a CPU that it knows with `--optarch`, or use a newer toolchain",
    ),
    Message(
        "old-assembler",
        CauseKind.COMPILER,
        (
            "Error: no such instruction",
            "Error: unsupported instruction",
            "selected processor does not support",
            "Error: unknown mnemonic",
            "Error: unrecognized opcode",
            "Error: unknown pseudo-op",
            "Error: operand type mismatch",
        ),
        "The assembler does not know an instruction that the compiler wrote for this CPU",
        "Check that the toolchain's binutils are loaded and not the system's. Otherwise use newer binutils, or an "
        "older target with `--optarch`",
    ),
    Message(
        "assembler-error",
        CauseKind.COMPILER,
        (".s:{line}: Error:", "^{source*}:{line}: Error: operand", "Error: invalid use of register"),
        "The assembler rejects what the compiler wrote",
        "Check that the toolchain's binutils are loaded, and look for a patch for this compiler version. An older "
        "target for `--optarch` may avoid the instruction",
        weight=Weight.GENERAL,
    ),
    Message(
        "target-mismatch",
        CauseKind.COMPILER,
        ("target specific option mismatch",),
        "The code uses vector instructions that the compiler's flags do not enable",
        "Build with an `--optarch` that has them, or turn that code off with a build option or patch",
    ),
    Message(
        "dependency-standard",
        CauseKind.DEPENDENCY,
        (
            "/software/{name}/{version}/include/...error: ...C++ versions less than",
            "/software/{name}/{version}/include/...error: ...requires at least c++",
        ),
        "The headers of {name} need a newer C++ standard than the build asks for",
        "Rebuild {name} if its easyconfig has changed since it was installed. Otherwise raise the standard "
        "(`-DCMAKE_CXX_STANDARD=17`), or use an older {name}",
    ),
    Message(
        "language-standard",
        CauseKind.COMPILER,
        (
            "error: ...C++ versions less than",
            "error: ...requires at least c++",
            "error: ...compatible compiler is required",
            "error: ...only available with '-std=",
            "error: ...only available with -std=",
            "error: ...requires compiler and library support",
        ),
        "The code, or a header of a dependency, needs a newer C++ standard than the build asks for",
        "Raise it (`-DCMAKE_CXX_STANDARD=17`, or cstd in toolchainopts), or use an older version of that dependency. "
        "Rebuild the dependency if its easyconfig has changed since",
    ),
    Message(
        "protobuf-version",
        CauseKind.DEPENDENCY,
        (
            "generated by a newer version of protoc",
            "generated by an older version of protoc",
            "Protobuf C++ gencode is built with an incompatible",
            "Descriptors cannot be created directly",
            "Descriptors cannot not be created directly",
            "incompatible Protobuf Gencode",
            "mismatched Protobuf Gencode",
        ),
        "Code from one version of protobuf meets the library of another",
        "Use one version for protoc, protobuf and protobuf-python, and keep the system's out of the build",
    ),
)
