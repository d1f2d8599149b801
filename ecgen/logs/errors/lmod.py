"""Lmod, and what EasyBuild says of modules."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "module-unknown",
        CauseKind.DEPENDENCY,
        (
            "module(s) are unknown: '{module}'",
            "cannot be loaded as requested: '{module}'",
            "Unable to locate a modulefile for '{module}'",
            "non-existing module {module}",
            "No module found for toolchain: {module}",
        ),
        "The module {module} is not installed, or not on MODULEPATH",
        "Install it with `eb --robot`, or add its folder with `module use`. If `module --ignore_cache avail "
        "{module}` finds it, refresh Lmod's cache",
    ),
    Message(
        "module-conflict",
        CauseKind.SETTING,
        (
            "A different version of the '{module}' module is already loaded",
            "Cannot load module '{module}' because",
            "can only have one {module} module loaded",
        ),
        "Two versions of {module}, or two modules that exclude each other, are asked for at once",
        "Run `module purge` before eb. If it stays, two dependencies want different versions of {module}: make them "
        "agree",
    ),
    Message(
        "modules-loaded",
        CauseKind.SETTING,
        ("Found one or more non-allowed loaded", "Module is already loaded"),
        "Modules were loaded when eb started, and would leak into the build",
        "Run `module purge`, load only EasyBuild, and start again",
    ),
    Message(
        "modules-tool",
        CauseKind.SETTING,
        (
            "modules tool can not be used",
            "EasyBuild requires Lmod",
            "EasyBuild requires EnvironmentModules",
            "not found in defined 'module' function",
            "Failed to check Lmod version",
        ),
        "EasyBuild finds no modules tool that it can use",
        "Install or update Lmod and source its init script, or name your tool with `--modules-tool` and "
        "`--module-syntax`",
    ),
    Message(
        "module-error",
        CauseKind.SETTING,
        (
            "Lmod has detected the following error",
            "Module command '...' failed",
            "Failed module command detected",
            "Changing environment as dictated by module failed",
            "loading fake module failed",
        ),
        "A module could not be loaded",
        "Load it by hand after `module purge`, to see Lmod's whole message. Clear a stale cache in ~/.cache/lmod, "
        "and regenerate a broken module file with `eb --module-only --rebuild`",
        weight=Weight.GENERAL,
    ),
)
