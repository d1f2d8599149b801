"""EasyBuild 4 and 5, up to the start of the build: settings, easyconfigs, dependencies and easyblocks."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind, Step

MESSAGES = (
    Message(
        "missing-dependencies",
        CauseKind.DEPENDENCY,
        (
            "Missing dependencies: {names*} (no easyconfig",
            "Missing dependencies: {names*}",
            "Irresolvable dependencies encountered: {names*}",
        ),
        "No easyconfig or module is in reach for {names}",
        "Look for them with `eb --search`. They may be in another pull request or a newer EasyBuild: get those "
        "easyconfigs and add their folder to `--robot-paths`",
        step=Step.RESOLVE,
    ),
    Message(
        "dependencies-not-installed",
        CauseKind.DEPENDENCY,
        (
            "Missing modules for dependencies (use --robot?): {names*}",
            "Missing modules for one or more dependencies: {names*}",
        ),
        "These dependencies are not installed: {names}",
        "Add `--robot`, so that eb installs them first. If they are installed, put their folder on MODULEPATH with "
        "`module use`",
        step=Step.RESOLVE,
    ),
    Message(
        "external-module",
        CauseKind.DEPENDENCY,
        ("marked as external modules: {names*}",),
        "These external modules are not on MODULEPATH: {names}",
        "Add their folder with `module use`, or name the modules that this site has in the easyconfig",
        step=Step.RESOLVE,
    ),
    Message(
        "dependency-easyconfig",
        CauseKind.DEPENDENCY,
        (
            "Failed to find easyconfig file '{file}'",
            "Could not find easyconfig for {file}",
            "Failed to determine minimal toolchain for {file}",
            "No version found for subtoolchain {file}",
        ),
        "The easyconfig of a dependency or toolchain is not in reach ({file})",
        "Look for it with `eb --search`, in other pull requests and in a newer EasyBuild, and add its folder to "
        "`--robot-paths`",
        step=Step.RESOLVE,
    ),
    Message(
        "os-dependency",
        CauseKind.DEPENDENCY,
        ("OS dependencies were not found: {names*}",),
        "Packages of the operating system are missing: {names}",
        "Install one of each group with the system's package manager. If they are there under another name, use "
        "`--ignore-osdeps`",
        step=Step.PARSE,
    ),
    Message(
        "easyconfig-not-found",
        CauseKind.FILE,
        ("Can't find path {file}", "One or more files not found: {file}"),
        "{file} is not in the current folder or on the robot path",
        "Check the name with `eb --search`. If it is new, update EasyBuild, use `--from-pr`, or add its folder to "
        "`--robot-paths`",
        step=Step.RESOLVE,
    ),
    Message(
        "unknown-parameter",
        CauseKind.EASYBUILD,
        (
            "unknown easyconfig parameters in ...: {names*}",
            "unknown easyconfig parameter '{names}'",
            "Unknown easyconfig parameter: {names}",
            "typos in your easyconfig file: {names*}",
            "unknown easyconfig {names}",
        ),
        "The easyconfig has a parameter that this easyblock does not know ({names})",
        "Unless it is a typo, the easyconfig is newer than the easyblock: update EasyBuild, or use "
        "`--include-easyblocks-from-pr`. Do not rename a real parameter, which would turn it off",
        step=Step.PARSE,
    ),
    Message(
        "easyblock-missing",
        CauseKind.EASYBUILD,
        (
            "No software-specific easyblock '{name}'",
            "Failed to obtain class for {name} easyblock",
            "Failed to import {name} easyblock",
        ),
        "This EasyBuild has no easyblock {name}",
        "Update EasyBuild, or get the easyblock with `--include-easyblocks-from-pr`. For software that has none, "
        "name a generic easyblock in the easyconfig",
        step=Step.PARSE,
    ),
    Message(
        "easybuild-too-old",
        CauseKind.EASYBUILD,
        (
            "is newer than the currently running one",
            "major versions are different",
            "is a different major version",
            "Parsing easyconfig file failed: name '...' is not defined",
            "Toolchain ... not found, available toolchains",
            "Undefined toolchain option",
            "unexpected keys in 'sources'",
            "unexpected keys in 'git_config'",
            "Failed to resolve all templates",
        ),
        "The easyconfig uses something that this EasyBuild does not have",
        "Unless it is a typo, update EasyBuild: framework, easyblocks and easyconfigs together",
        step=Step.PARSE,
    ),
    Message(
        "no-longer-supported",
        CauseKind.EASYBUILD,
        ("DEPRECATED (since v", "NO LONGER SUPPORTED since v"),
        "The easyconfig, an easyblock or a hook was written for an older EasyBuild",
        "Change it as the message says, or take the current version of that file",
    ),
    Message(
        "easyconfig-invalid",
        CauseKind.FILE,
        (
            "Parsing easyconfig file failed",
            "mandatory parameters not provided",
            "Easyconfig file is empty",
            "Dependency specified without",
            "Wrong patch spec",
            "SyntaxError in easyconfig",
        ),
        "The easyconfig is not valid",
        "Correct what the message names; `ecgen check` gives the line. If you downloaded it, take the raw file and "
        "not the web page",
        step=Step.PARSE,
    ),
    Message(
        "nothing-to-replace",
        CauseKind.EASYBUILD,
        ("Nothing found to replace ... in {file}$", "Nothing found to replace ...' in {file}"),
        "The easyblock edits {file} and does not find the text that it expects, so it predates this version of the "
        "software",
        "Update EasyBuild, or take the newer easyblock with `--include-easyblocks-from-pr`; new easyconfigs alone "
        "are not enough",
        step=Step.CONFIGURE,
    ),
    Message(
        "easybuild-mismatch",
        CauseKind.EASYBUILD,
        (
            "module 'easybuild.{part}' has no attribute",
            "cannot import name ... from 'easybuild.{part}'",
            "No module named 'easybuild.{part}'",
        ),
        "An easyblock or hook was written for another version of the EasyBuild framework",
        "Update framework and easyblocks together. An easyblock from `--include-easyblocks` or a pull request must be "
        "for this version of EasyBuild",
    ),
    Message(
        "easybuild-crash",
        CauseKind.EASYBUILD,
        ("^TypeError:", "^AttributeError:", "^KeyError:", "^IndexError:", "^ValueError:", "^NameError:"),
        "EasyBuild, an easyblock or a hook has a bug",
        "Try without `--hooks` and `--include-easyblocks`, and update EasyBuild. If it stays, report the traceback "
        "to EasyBuild",
        weight=Weight.GENERAL,
        given=("File '...easybuild/easyblocks/", "File '...easybuild/framework/", "File '...easybuild/tools/"),
    ),
    Message(
        "capabilities-unset",
        CauseKind.SETTING,
        (
            "compute capabilities must be specified",
            "cuda_compute_capabilities ... is not defined",
            "Make sure that either the --cuda-compute-capabilities",
        ),
        "The site has not said which GPUs to build for",
        "Pass `--cuda-compute-capabilities=8.0`, with the value that `nvidia-smi --query-gpu=compute_cap "
        "--format=csv` gives for your GPUs",
        step=Step.CONFIGURE,
    ),
    Message(
        "lock",
        CauseKind.SETTING,
        ("Lock {path} already exists", "Maximum wait time for lock {path}"),
        "Another eb is installing the same software, or one that was killed left its lock",
        "If no other build of it runs, remove the lock {path}, or pass `--ignore-locks`",
    ),
    Message(
        "eula",
        CauseKind.SETTING,
        ("(EULA) for {name} is currently not accepted",),
        "The licence agreement of {name} has not been accepted",
        "Read it, and if you agree pass `--accept-eula-for={name}`",
    ),
    Message(
        "root",
        CauseKind.SETTING,
        ("running EasyBuild with root privileges",),
        "EasyBuild refuses to run as root",
        "Run eb as an ordinary user, or in a container pass `--allow-use-as-root-and-accept-consequences`",
    ),
    Message(
        "options",
        CauseKind.SETTING,
        (
            "Failed to parse configuration options",
            "eb: error: no such option",
            "main.py: error: no such option",
            "options are set but incompatible",
            "Found problems validating the options",
        ),
        "EasyBuild does not accept its options",
        "Correct them on the command line, in the EASYBUILD_ variables or in the configuration file. An unknown "
        "option may need a newer EasyBuild",
    ),
    Message(
        "wrong-cmake",
        CauseKind.DEPENDENCY,
        ("requires CMake 3 but CMake {version} was found",),
        "This version does not build with CMake {version}",
        "Use a CMake 3 module as the build dependency",
        step=Step.CONFIGURE,
    ),
    Message(
        "dependency-unlisted",
        CauseKind.DEPENDENCY,
        (
            "Did not find a supported {name} in dependencies",
            "{name} module is not loaded",
            "{name} module not loaded",
            "Python package {name} (...) not found in dependencies",
        ),
        "The easyblock needs {name}, and no dependency provides it",
        "Add it to the easyconfig's dependencies (xmlrunner is in unittest-xml-reporting), and check that "
        "`--filter-deps` does not take it out",
        step=Step.CONFIGURE,
    ),
)
