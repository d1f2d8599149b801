"""Python's imports, and packages that do not fit each other."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "removed-module",
        CauseKind.DEPENDENCY,
        ("No module named 'distutils", "No module named 'imp'", "No module named 'pkg_resources'"),
        "The code imports a module that this Python or setuptools no longer has",
        "Add a setuptools that still has distutils or pkg_resources, or a patch or newer version that does without "
        "the module",
        weight=Weight.HINT,
    ),
    Message(
        "python-incomplete",
        CauseKind.DEPENDENCY,
        ("No module named '_{name}'",),
        "Python lacks the extension module _{name}",
        "Rebuild Python, or the package that brings it, with the library that _{name} needs among its dependencies",
        weight=Weight.HINT,
    ),
    Message(
        "source-shadows",
        CauseKind.SETTING,
        (
            "Failed to load PyTorch C extensions",
            "No module named 'torch._C'",
            "No module named 'torch.version'",
            "from its source directory",
        ),
        "Python imports the package from its source folder, in place of the installed one",
        "Run the command from another folder, and check PYTHONPATH",
    ),
    Message(
        "missing-module",
        CauseKind.DEPENDENCY,
        ("No module named '{name}'", "No module named {name}"),
        "The Python module {name} is not installed, or not on PYTHONPATH",
        "Add the package that provides {name} to the dependencies, or to builddependencies if only the build or the "
        "tests need it. If it is listed, rebuild it for this Python",
        weight=Weight.HINT,
    ),
    Message(
        "numpy-abi",
        CauseKind.DEPENDENCY,
        (
            "compiled using NumPy 1.x cannot be run",
            "numpy.dtype size changed",
            "numpy.ndarray size changed",
            "compiled against API version",
            "multiarray failed to import",
            "_ARRAY_API not found",
            "Numpy is not available",
        ),
        "A module was built against another NumPy than the one that is loaded, or without NumPy",
        "Use the toolchain's SciPy-bundle both to build and to run, keep other copies away (`PYTHONNOUSERSITE=1`), "
        "and rebuild the module",
    ),
    Message(
        "numpy-removed",
        CauseKind.DEPENDENCY,
        ("module 'numpy' has no attribute '{name}'", "'np.{name}' was removed"),
        "This NumPy has no numpy.{name}: the code was written for another version",
        "Add a patch that uses the present name, or use the NumPy (SciPy-bundle) version that the software expects",
    ),
    Message(
        "user-packages",
        CauseKind.SETTING,
        ("ImportError: .../.local/lib/python", "AttributeError: .../.local/lib/python"),
        "A package in ~/.local hides the one from the modules",
        "Set `PYTHONNOUSERSITE=1`, or remove that package",
        weight=Weight.HINT,
    ),
    Message(
        "missing-name",
        CauseKind.DEPENDENCY,
        (
            "cannot import name '{name}' from '{module}'",
            "cannot import name '{name}' from partially initialized module '{module}'",
        ),
        "This version of {module} has no {name}",
        "Use the version of {module} that the software expects, or a patch for this one. Check that no other copy "
        "comes first on PYTHONPATH or in ~/.local",
    ),
    Message(
        "missing-own-attribute",
        CauseKind.UNKNOWN,
        (
            "AttributeError: module 'torch' has no attribute '{name}'",
            "AttributeError: module 'torch.{part}' has no attribute '{name}'",
        ),
        "This build of PyTorch has no {name}",
        "The code assumes another version of PyTorch, or a feature that was not built, such as CUDA or MKL. Look for "
        "an upstream patch, and for that feature in the configure output",
        weight=Weight.HINT,
    ),
    Message(
        "missing-attribute",
        CauseKind.DEPENDENCY,
        ("AttributeError: module '{module}' has no attribute '{name}'",),
        "This version of {module} has no {name}",
        "Use the version of {module} that the software expects, or a patch for this one",
        weight=Weight.HINT,
    ),
    Message(
        "changed-signature",
        CauseKind.DEPENDENCY,
        ("TypeError: {name}() got an unexpected keyword argument", "TypeError: {name}() missing ... required"),
        "{name} is called as in another version of the package that has it",
        "The traceback names the two packages that do not fit each other. Use versions of them that do, or a patch",
        weight=Weight.HINT,
        given=("File '.../site-packages/",),
    ),
    Message(
        "python-syntax",
        CauseKind.UNKNOWN,
        ("SyntaxError:", "IndentationError:"),
        "Python cannot read a source file",
        "Check that the Python of the modules is used and is new enough for this code, and that no patch damaged the "
        "file",
        weight=Weight.HINT,
    ),
    Message(
        "python-mismatch",
        CauseKind.DEPENDENCY,
        (
            "Python version mismatch",
            "bad magic number in",
            "does not define module export function",
            "Could not find platform independent libraries",
            "failed to get the Python codec",
        ),
        "Files of one Python are used by another",
        "Unset PYTHONHOME, keep other Pythons (conda, the system's) out of PATH and PYTHONPATH, and rebuild the module",
    ),
    Message(
        "locale",
        CauseKind.SETTING,
        ("'ascii' codec can't", "unsupported locale setting"),
        "Python runs in a locale that cannot handle this text",
        "Set `LC_ALL=C.UTF-8` before you start eb; if something resets the locale, look for a patch",
        weight=Weight.HINT,
    ),
    Message(
        "import-failed",
        CauseKind.DEPENDENCY,
        ("ImportError: {reason*}",),
        "A Python module could not be imported: {reason}",
        "Add or rebuild the dependency that provides it, and check that its version fits this software",
        weight=Weight.GENERAL,
    ),
)
