"""The linker and the dynamic loader."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "executable-stack",
        CauseKind.MACHINE,
        ("cannot enable executable stack",),
        "This glibc refuses to load a library that asks for an executable stack",
        "Set `GLIBC_TUNABLES=glibc.rtld.execstack=2`, or link the library with `-Wl,-z,noexecstack`",
    ),
    Message(
        "noexec",
        CauseKind.MACHINE,
        ("failed to map segment from shared object",),
        "A library cannot be mapped, most often because its folder is mounted noexec",
        "Point `--tmpdir`, TMPDIR and `--buildpath` at a folder that allows execution (`findmnt -T /tmp` shows the "
        "options). If it does, raise `ulimit -v`",
    ),
    Message(
        "static-tls",
        CauseKind.MACHINE,
        ("cannot allocate memory in static TLS block", "cannot load any more object with static TLS"),
        "The loader has no thread-local storage left for a library that is opened late",
        "Load that library first with `LD_PRELOAD`, or raise `GLIBC_TUNABLES=glibc.rtld.optional_static_tls=16384`",
    ),
    Message(
        "old-libstdc++",
        CauseKind.DEPENDENCY,
        (
            "version 'GLIBCXX_{version}' not found",
            "version 'CXXABI_{version}' not found",
            "version 'GOMP_{version}' not found",
        ),
        "An older libstdc++ or libgomp is loaded than the code was built with (it needs {version})",
        "Put the toolchain's GCCcore first on LD_LIBRARY_PATH or in the RPATH, keep conda and system folders off it, "
        "and use one toolchain for all dependencies",
    ),
    Message(
        "old-glibc",
        CauseKind.MACHINE,
        ("version 'GLIBC_{version}' not found",),
        "A binary needs glibc {version}, which is newer than this system's",
        "Rebuild it from source on this operating system, or on the oldest one that has to run it",
    ),
    Message(
        "symbol-version",
        CauseKind.DEPENDENCY,
        ("version '{version}' not found", "version {version} not defined in file"),
        "Another build of a library is loaded than the one linked, and it lacks the version {version}",
        "See with `ldd` whether a module's library hides the system's or the reverse. Correct LD_LIBRARY_PATH, or "
        "rebuild that dependency",
    ),
    Message(
        "missing-library",
        CauseKind.DEPENDENCY,
        (
            "{library}: cannot open shared object file",
            "Could not load library {library}",
            "Unable to load any of ...{library},",
        ),
        "The loader does not find {library}",
        "Add the dependency that provides it, and see that its folder is on LD_LIBRARY_PATH or, with RPATH linking, "
        "on LIBRARY_PATH during the build. If a system update removed it, rebuild what needs it",
    ),
    Message(
        "library-not-loaded",
        CauseKind.DEPENDENCY,
        ("Could not load this library: {library}",),
        "{library} is missing, or needs a library that is",
        "See with `ls` and `ldd -r` which it is. A library that only the tests use is built only with `BUILD_TEST=1`",
        weight=Weight.GENERAL,
    ),
    Message(
        "undefined-standard-symbol",
        CauseKind.COMPILER,
        ("undefined reference to 'std::", "undefined reference to '__cxa_", "undefined reference to '...@GLIBCXX_"),
        "A symbol of the C++ library is missing: the compiler did not emit it, or an older libstdc++ is linked",
        "Check that the toolchain's GCCcore is linked and not the system's, and that all dependencies were built with "
        "it. If so, look for a patch for this GCC, or use another",
    ),
    Message(
        "undefined-reference",
        CauseKind.DEPENDENCY,
        (
            "undefined reference to '{symbol*}'",
            "undefined reference to symbol '{symbol*}'",
            ": error: undefined symbol: {symbol*}",
            "Undefined reference to {symbol*}",
        ),
        "No library on the link line has {symbol}",
        "Find the library that should have it (`nm -DC`). Add it to the link flags if it is missing; if it is there, "
        "it is a system copy, another version or built with other flags, so rebuild or change that dependency. A "
        "symbol of the software itself needs a patch",
    ),
    Message(
        "undefined-symbol",
        CauseKind.DEPENDENCY,
        ("{library}: undefined symbol: {symbol}",),
        "{library} needs the symbol {symbol}, which the libraries that are loaded lack",
        "It was built against another version of a dependency, or not linked to it. See with `ldd -r` and `c++filt` "
        "which one, keep other copies off LD_LIBRARY_PATH and PYTHONPATH, and rebuild",
    ),
    Message(
        "library-not-linked",
        CauseKind.DEPENDENCY,
        ("cannot find -l{name}", "unable to find library -l{name}", "library not found for -l{name}"),
        "The linker does not find lib{name}",
        "Add the dependency that provides lib{name}, and see that its folder is on LIBRARY_PATH. For a system "
        "library, install its development package",
    ),
    Message(
        "link-input-missing",
        CauseKind.DEPENDENCY,
        ("ld: cannot find /{path}", "ld.gold: error: cannot open /{path}", "ld.bfd: cannot find /{path}"),
        "The linker is given /{path}, which does not exist",
        "Install what provides it. If a dependency recorded the path before the system changed, rebuild that one",
    ),
    Message(
        "linker-crash",
        CauseKind.COMPILER,
        ("ld.gold: internal error", "ld: BFD ... internal error", "ld: BFD ... assertion fail", "ld terminated with"),
        "The linker itself crashed",
        "Use the other linker (`-fuse-ld=bfd` in LDFLAGS in place of gold), or newer binutils",
    ),
    Message(
        "startup-files",
        CauseKind.DEPENDENCY,
        ("cannot find crt1.o", "cannot find crti.o", "cannot find Scrt1.o", "gnu/stubs-32.h"),
        "The system lacks the development files of its C library",
        "Install them (glibc-devel or libc6-dev) on the build node",
    ),
    Message(
        "not-pic",
        CauseKind.DEPENDENCY,
        ("recompile with -fPIC", "recompile with -fPIE"),
        "Code that is not position-independent is linked into a shared library",
        "Rebuild the library that the message names with `pic` set to True in toolchainopts, or link its shared "
        "version",
    ),
    Message(
        "binary-too-large",
        CauseKind.SETTING,
        (
            "relocation truncated to fit",
            "relocation overflow",
            "failed to convert GOTPCREL relocation",
            "relocation ... out of range",
        ),
        "The library has grown too large to link",
        "List fewer `--cuda-compute-capabilities`, build without debug symbols, or link CUDA's libraries as shared "
        "ones",
    ),
    Message(
        "multiple-definition",
        CauseKind.COMPILER,
        ("multiple definition of '{symbol*}'",),
        "{symbol} is defined twice",
        "For older C code with GCC 10 or later, add `-fcommon` to the flags. Otherwise a library is linked twice, as "
        "a bundled copy and as a dependency",
    ),
    Message(
        "wrong-binary",
        CauseKind.DEPENDENCY,
        (
            "file format not recognized",
            "file not recognized",
            "invalid ELF header",
            "wrong ELF class",
            "file in wrong format",
            "Exec format error",
            "file too short",
            "unknown type ... section",
        ),
        "A binary is damaged, is for another architecture, or is too new for this linker",
        "Rebuild or download the file that the message names for this machine, and check that the toolchain's "
        "binutils are used",
    ),
    Message(
        "library-not-named",
        CauseKind.DEPENDENCY,
        ("DSO missing from command line",),
        "The link line lacks a library that the code uses directly",
        "Add the library that the message names to the link flags, as with LDFLAGS or LIBS",
    ),
    Message(
        "old-linker",
        CauseKind.COMPILER,
        (
            "unsupported reloc",
            "unable to initialize decompress status",
            "ld: unrecognized option",
            "generated with LTO version",
        ),
        "The linker does not go with the compiler that made these files",
        "Check that the toolchain's binutils and GCC are used and not the system's, and rebuild a dependency that "
        "another compiler made",
    ),
    Message(
        "link-failed",
        CauseKind.UNKNOWN,
        ("ld returned 1 exit status", "linker command failed", "final link failed"),
        "Linking failed, and this line does not say why",
        "The linker's own message is just above it, in the full log",
        weight=Weight.ECHO,
    ),
)
