"""Cython, Rust and Perl."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "cython",
        CauseKind.DEPENDENCY,
        ("Error compiling Cython file", "Cython.Compiler.Errors.CompileError"),
        "Cython rejects the source, which was most likely written for another version of Cython",
        "Use the Cython that the package asks for (0.29 or 3) as a build dependency",
    ),
    Message(
        "rust-too-old",
        CauseKind.DEPENDENCY,
        ("requires rustc {version}", "feature '{version}' is required", "lock file version {version}"),
        "The Rust compiler is too old for this code ({version})",
        "Use a newer Rust as the build dependency",
    ),
    Message(
        "crate-missing",
        CauseKind.DEPENDENCY,
        (
            "no matching package named '{name}'",
            "failed to get '{name}' as a dependency",
            "failed to select a version for the requirement '{name}",
        ),
        "The crate {name} is not among those that the easyconfig provides",
        "Generate the list of crates anew from this version's Cargo.lock",
    ),
    Message(
        "rust-missing",
        CauseKind.DEPENDENCY,
        ("can't find Rust compiler", "Cargo, the Rust package manager, is not installed"),
        "The package needs a Rust compiler",
        "Add Rust to builddependencies",
    ),
    Message(
        "rust-error",
        CauseKind.COMPILER,
        ("^error[E{number}]",),
        "The code does not compile with this Rust (E{number})",
        "Use the Rust version that the package names, or update the crate",
        weight=Weight.GENERAL,
    ),
    Message(
        "perl-module",
        CauseKind.DEPENDENCY,
        ("Can't locate {module}.pm in @INC",),
        "The Perl module {module} is not installed",
        "Add Perl or Perl-bundle-CPAN to builddependencies, or install the system's package for it",
    ),
)
