"""pip and setuptools."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind, Step

MESSAGES = (
    Message(
        "system-packages",
        CauseKind.SETTING,
        ("'/usr/bin/python{version} -m pip check' failed", "/usr/bin/python{version} -m pip check failed"),
        "pip check finds fault with the packages of the system's Python, which this installation uses",
        "If the packages that it names are not the easyconfig's, run eb with the Python of a clean virtual "
        "environment, or set `sanity_pip_check = False` here",
        step=Step.SANITYCHECK,
    ),
    Message(
        "requirement-missing",
        CauseKind.DEPENDENCY,
        ("{package} {version} requires {name}, which is not installed",),
        "{package} requires the Python package {name}, which is not installed",
        "Add {name} to the dependencies or extensions. If {package} belongs to a dependency, rebuild that one",
    ),
    Message(
        "requirement-version",
        CauseKind.DEPENDENCY,
        (
            "{package} {version} has requirement {wanted*}, but you have {found*}",
            "{package} {version} requires {wanted*}, but you have {found*}",
        ),
        "{package} requires {wanted}, but finds {found}",
        "Use a version of that dependency that fits, or relax the requirement with a patch if this one works",
    ),
    Message(
        "requirement-conflict",
        CauseKind.DEPENDENCY,
        ("VersionConflict: {what*}",),
        "A Python package has another version than is required: {what}",
        "Use a version of that dependency that fits, or relax the requirement with a patch if this one works",
    ),
    Message(
        "requirement-not-found",
        CauseKind.DEPENDENCY,
        (
            "satisfies the requirement {name}",
            "No matching distribution found for {name}",
            "The '{name}...' distribution was not found",
            "No package metadata was found for {name}",
            "Could not find suitable distribution for Requirement.parse('{name}",
        ),
        "The Python package {name} is needed, and no dependency provides a version that fits",
        "Add {name} to the dependencies or build dependencies, or as an earlier extension; pip must not download it",
    ),
    Message(
        "build-backend",
        CauseKind.DEPENDENCY,
        ("BackendUnavailable", "Cannot import '...build_meta'", "invalid command 'bdist_wheel'"),
        "The package's build backend is not installed",
        "Add what build-system in its pyproject.toml requires (such as hatchling, poetry, flit, meson-python or "
        "wheel) to builddependencies",
    ),
    Message(
        "setuptools-too-old",
        CauseKind.DEPENDENCY,
        (
            "invalid pyproject.toml config",
            "configuration error: 'project.",
            "'project.license' must be valid exactly by one",
        ),
        "This setuptools is too old for the package's pyproject.toml",
        "Add a newer setuptools to builddependencies, or patch the key that it rejects, most often license",
    ),
    Message(
        "python-version",
        CauseKind.DEPENDENCY,
        (
            "requires a different Python",
            "not yet supported for torch.compile",
            "Dynamo is not supported on Python",
            "is not a supported wheel on this platform",
            "is no longer supported by PyTorch",
            "You are using Python ... is required",
        ),
        "The package is not made for this version of Python, or for this platform",
        "Use a version or wheel of it that fits, or another toolchain generation",
    ),
    Message(
        "scm-version",
        CauseKind.SETTING,
        ("unable to detect version for",),
        "setuptools-scm finds no version, since the source is not a git checkout",
        "Use the source from PyPI, or set `SETUPTOOLS_SCM_PRETEND_VERSION` in preinstallopts",
    ),
    Message(
        "pip-settings",
        CauseKind.SETTING,
        (
            "Can not combine '--user' and '--prefix'",
            "Could not find an activated virtualenv",
            "externally-managed-environment",
            "Found site.cfg in your home directory",
        ),
        "A personal or system setting of pip gets in the way",
        "Unset the PIP_ variables, move pip.conf or site.cfg aside, and check that the Python module is used",
    ),
    Message(
        "version-unreadable",
        CauseKind.DEPENDENCY,
        ("InvalidVersion: Invalid version: '{version*}'",),
        "A Python package has the version {version}, which this setuptools or pip rejects",
        "Find it with `pip list`, and rebuild it with a valid version or use an older setuptools",
        weight=Weight.HINT,
    ),
    Message(
        "pip-failed",
        CauseKind.UNKNOWN,
        (
            "subprocess-exited-with-error",
            "metadata-generation-failed",
            "Failed building wheel",
            "Could not build wheels",
            "Failed to build installable wheels",
            "legacy-install-failure",
            "error: command '...' failed",
            "Command errored out",
        ),
        "A command that pip or setuptools started has failed",
        "Its own error is in the output above or below this line, in the full log",
        weight=Weight.ECHO,
    ),
)
