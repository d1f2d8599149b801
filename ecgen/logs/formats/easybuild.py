"""What EasyBuild says, in its log and on the console: what is built, its steps and commands, and how it ends."""

from __future__ import annotations

import re
from pathlib import Path

from ecgen.logs.model import PYTORCH
from ecgen.logs.names import EASYCONFIG, FAILED, LIMIT_IN_EASYCONFIG, STAMP, easyconfig_of, software_of
from ecgen.logs.state import AwaitedWord, Log, Reader
from ecgen.logs.text import Output
from ecgen.results import Outcome, Step
from ecgen.target import Target, Toolchain, find_arch

# Each step's name, its words on the console, and the step that a user would call it. Some have no such name.
_STEPS = (
    ("fetch", "fetching files(?: and verifying checksums)?", Step.FETCH),
    ("ready", "creating build dir, resetting environment", None),
    ("extract", "unpacking", None),
    ("patch", "patching", Step.PATCH),
    ("prepare", "preparing", None),
    ("configure", "configuring", Step.CONFIGURE),
    ("build", "building", Step.BUILD),
    ("test", "testing", Step.TEST),
    ("install", "installing", Step.INSTALL),
    ("extensions", "taking care of extensions", Step.INSTALL),
    ("postiter", "restore after iterating", Step.INSTALL),
    ("postproc", "postprocessing", Step.INSTALL),
    ("sanitycheck", "sanity checking", Step.SANITYCHECK),
    ("cleanup", "cleaning up", Step.INSTALL),
    ("module", "creating module", Step.INSTALL),
    ("permissions", "permissions", Step.INSTALL),
    ("package", "packaging", Step.INSTALL),
    ("testcases", "running test cases", Step.TEST),
)
_STEP_BY_NAME = {name: step for name, _, step in _STEPS}
_STEP_BY_COMMAND = (
    (re.compile(r"run_test\.py|\b(?:make|ninja)\b.{0,40} (?:test|check)\b|\b(?:ctest|pytest)\b"), Step.TEST),
    (re.compile(r"\b(?:make|ninja|pip|setup\.py)\b.{0,40} install\b|cmake --install"), Step.INSTALL),
    (re.compile(r"setup\.py build|cmake --build|(?:^|[ \"])(?:make|ninja|bazel)(?:[ \"]|$)"), Step.BUILD),
    (re.compile(r"/configure\b|(?:^|[ \"])(?:cmake|meson) "), Step.CONFIGURE),
)
# The errors that tell the step by themselves.
_STEP_BY_ERROR = {
    Step.RESOLVE: r"(?:Missing(?: modules for(?: one or more)?)?|Irresolvable) dependencies(?: \(use| encountered|:)",
    Step.PARSE: r"Failed to process easyconfig|Use of \d+ unknown easyconfig parameters|Parsing easyconfig file failed"
    r"|No software-specific easyblock|Failed to obtain class for \S+ easyblock",
    Step.FETCH: r"Couldn't (?:find|download) file (?!checksums\.json)\S+ anywhere",
    Step.CHECKSUM: r"Checksum verification for .{1,1000} failed|Missing checksum for|Invalid checksum spec",
    Step.PATCH: r"Couldn't apply patch file|Can't determine patch level",
    Step.SANITYCHECK: r"Sanity check failed",
}
KNOWN_ERRORS = "|".join(_STEP_BY_ERROR.values())
_BEFORE_AN_ERROR = r"(?:EasyBuild |FAILED: |[Bb]uild |Installation |[\w.]{0,40}EasyBuildError)"
_PATH = rf"(?:\S{{0,500}}/)?(?P<name>{EASYCONFIG})"
_MODULE = r"(?P<above>\S{0,200}/)?(?P<software>[^\s/]{1,100})/\.?(?P<version>[^\s/]{1,200}?)"
#     exit code                 ->  8
_COMMAND_FACT = re.compile(
    r"\s*(full command|exit code|called from|working directory|output \([^)]*\)|error/warnings \S+"
    r"|interactive shell script) +->"
)
_COMMAND_FACTS = re.compile(rf"(?:{_COMMAND_FACT.pattern}.*\n(?:(?!== |```|.* -> )\S.*\n){{0,20}})+")
_NOT_INDENTED = re.compile(r"\n(?!\t|    )")
# The console breaks a long path at the end of each line.
_LOG_PATH = re.compile(r"\s*(/(?:\S{1,500}\n){0,5}?\S{0,500}?\.\n?l\n?o\n?g(?:\.bz2)?)(?=,|\s)")

# For EasyBuild's own lines, less their prefix. Its other lines at the level INFO are passed over.
STATUS = Reader(
    starts=(
        *(words for _, words, _ in _STEPS),
        *("This is Easy", "Init comp", "Template val", "processing", "resolving", "Starting", "Installing comp"),
        *("Skipping test", "[Rr]unning", "run_shell_cmd", "Using /", "Sanity check passed", "Collecting build"),
        *("Build stats", "Closing log", "COMPLETED", "Results of", "Result for exist"),
    )
)
# For any line, since people paste them without what shows that they are EasyBuild's.
READER = Reader(
    starts=(
        *(r"\(partial\)", r"\$ ", "eb ", "Missing", "Irres", "Couldn't", "Can't det", "Invalid check", "No software-"),
        *(r"easybuild\.", "EasyBuildError", r"\* \[S", "ninja: ", r"make\S*: \*", r"gmake\S*: \*"),
        *("-- Configuring inc", "configure: e", "Cloning into"),
    ),
    words=("FAIL", "ERROR", FAILED),
    awaited=[
        AwaitedWord(r"Building C", lambda log: _has_no_step(log), is_a_hint=True),
        AwaitedWord(r"rror(?<=: error|l error)", lambda log: _has_no_step(log), is_a_hint=True),
    ],
)


def read_status(log: Log, body: str) -> bool:
    """Read one of EasyBuild's own lines. Tell whether it is of a known kind."""
    is_known = False
    for pattern in STATUS.patterns:
        if pattern.needle in body and (match := pattern.regex.match(body)):
            pattern.handler(log, match)
            is_known = True
    return is_known


# What is built


@STATUS.on("processing", rf"processing EasyBuild easyconfig {_PATH}")
def file_is_announced(log: Log, match: re.Match[str]) -> None:
    """A draft may have any name, so its module or the template values have the last word on the software."""
    name = match["name"]
    is_named_well = bool(re.search(r".-v?\d", name))
    if log.build.file_name and not log.build.report:
        log.new_build()
    if is_named_well:
        _begins(log, software_of(name), name)
    elif log.build.has_ended or log.build.software:
        log.new_build()
    log.build.file_name, log.build.likely_step = name, None
    _console_begins(log)


@READER.on("for failed build", rf"EasyBuild log for failed build of {_PATH}")
def partial_log(log: Log, match: re.Match[str]) -> None:
    file_is_announced(log, match)
    log.build.settle(Outcome.FAILED)


@STATUS.on("and installing", rf"building and installing {_MODULE}\.\.\.")
def module_begins(log: Log, match: re.Match[str]) -> None:
    # A hierarchical name lacks the toolchain.
    is_short = match["above"] or (match["software"] == PYTORCH and "-" not in match["version"])
    easyconfig = None if is_short else f"{match['software']}-{match['version']}.eb"
    build = log.build
    if not build.file_name or build.has_steps or build.has_ended:
        _begins(log, match["software"], easyconfig)
    elif not build.file_name.lower().startswith((easyconfig or f"{match['software']}-").removesuffix(".eb").lower()):
        build.software, build.easyconfig = match["software"], easyconfig  # the file is a draft


@STATUS.on("This is", r"This is EasyBuild .{1,200} on host (\S{1,200})\.$")
def log_opens(log: Log, match: re.Match[str]) -> None:
    if log.build.has_ended:
        log.new_build()
    log.is_own_log = log.in_record and not log.in_fence
    log.build.host_in_log = log.build.host_in_log._replace(name=match[1])


@STATUS.on("Init completed", r"Init completed for application name (\S{1,100}) ")
def log_begins(log: Log, match: re.Match[str]) -> None:
    stamp = log.build.last_stamp
    if log.build.has_ended or not log.build.software:  # else it may be a component of a bundle
        _begins(log, match[1], None)
    log.is_own_log = log.in_record and not log.in_fence
    log.build.started = log.build.started or stamp


def _begins(log: Log, software: str, easyconfig: str | None) -> None:
    build = log.build
    is_another = build.software not in (None, software) or (easyconfig and build.easyconfig not in (None, easyconfig))
    has_pytorchs_failures = software != PYTORCH and build.software is None and build.results.suites
    if build.has_ended or ((is_another or has_pytorchs_failures) and not (build.report and easyconfig)):
        log.new_build()
    if easyconfig:
        log.turn_to_easyconfig(easyconfig, software)
    log.build.software = software


@STATUS.on("Template values", r"Template values: (.*)")
def template_values(log: Log, match: re.Match[str]) -> None:
    values = dict(re.findall(r"\b(\w{1,40})=['\"]?([^,'\"]{0,200})", match[1]))
    name, build = values.get("name", PYTORCH), log.build
    build.host_in_log = build.host_in_log._replace(arch=find_arch(values.get("arch", "")) or build.host_in_log.arch)
    # Dependencies and extensions have such values too.
    is_own = name == build.software or (not build.software and (name == PYTORCH or build.has_steps))
    if not is_own or not {"version", "toolchain_name", "toolchain_version"} <= set(values):
        return
    toolchain = Toolchain(values["toolchain_name"], values["toolchain_version"])
    suffix = re.sub(r"%\((\w+)\)s", lambda key: values.get(key[1], key[0]), values.get("versionsuffix", ""))
    easyconfig = f"{name}-{values['version']}{toolchain.suffix}{suffix}.eb"
    is_announced = build.easyconfig and build.file_name and not build.has_ended
    is_news = not build.easyconfig or (name == PYTORCH and easyconfig != build.easyconfig and not is_announced)
    if is_news and "%" not in suffix:
        _begins(log, name, easyconfig)
    cuda = values.get("cudaver") or Target.from_file_name(log.build.easyconfig or "", name).cuda
    log.build.target = Target(values["version"], toolchain, toolchain.gcc, values.get("pyver"), cuda)


def read_echo(log: Log, end: re.Pattern[str]) -> None:
    """Take the limit from an easyconfig that the log repeats, and nothing else."""
    echo = log.text_until(end)
    if (limit := re.search(LIMIT_IN_EASYCONFIG, echo, re.M)) and log.build.allowed_failures is None:
        log.build.allowed_failures = int(limit[1])


@READER.on(".eb", rf"^(?!AssertionError).{{0,2000}}?(?<![\w-])(?=PyTorch-\d[\w.]{{0,20}}-[A-Za-z])({EASYCONFIG})")
def mention(log: Log, match: re.Match[str]) -> None:
    if len(log.mentioned) < 2:
        log.mentioned.add(match[1])


@READER.on("[SKIPPED]", r"\[SKIPPED\] +(?:\S{0,200}/)?PyTorch/")
def never_had_its_turn(log: Log, match: re.Match[str]) -> None:
    log.is_for_pytorch = True
    log.leave_out(log.end)


@READER.on("eb ", rf"^(?:\S{{0,100}} ?[$#>] )?eb (?:-\S{{1,100}} (?:\d+ )?){{0,10}}{_PATH}")
def command_line(log: Log, match: re.Match[str]) -> None:
    log.build.typed = log.build.typed or match["name"]
    log.is_for_pytorch |= software_of(match["name"]) == PYTORCH


@STATUS.on("build directory", r"FAILED: .{0,50}\(build directory: \S*/([\w+-]+)/(\d[\w.-]*)/([A-Za-z]+-[\w.-]+)\)")
def build_directory(log: Log, match: re.Match[str]) -> None:
    build, easyconfig = log.build, easyconfig_of(match)
    is_known = (build.file_name or build.started) and (log.in_record or not build.has_ended)
    if match[1] == PYTORCH and not is_known:
        log.turn_to_easyconfig(easyconfig)
    elif not build.easyconfig and build.software in (None, match[1]):
        build.set_easyconfig(easyconfig)


@STATUS.on("Results ", r"Results .{0,20}can be found in the log file\S*")
@STATUS.on("Temporary log", r"Temporary log file in case of crash")
def names_its_log(log: Log, match: re.Match[str]) -> None:
    path = _LOG_PATH.match(log.page.text, log.page.text.index(match[0], log.start) + len(match[0]))
    if path is None:
        return
    log.leave_out(log.page.line_end(path.end()))
    if match[0].startswith("Temporary"):
        log.work_begins()
        _console_begins(log)
    file = Path(path[1].replace("\n", ""))
    if file.name.startswith("easybuild-") and not log.in_record:
        log.build.log_path = file
    if software := re.match(r"easybuild-(.+?)-\d.*-\d{8}\.\d{6}", file.name):
        log.build.software = log.build.software or software[1]


@STATUS.on("existence", r"Result for existence check of (\S{1,200}) module: True")
@STATUS.on("* ", r" ?\* (\S{1,200}/\S{1,200})$")
def dependency_is_loaded(log: Log, match: re.Match[str]) -> None:
    if log.build.is_preparing:
        log.build.modules[match[1]] = None


def read_wheel(log: Log, end: re.Pattern[str]) -> None:
    """Take the names that a wheel installs from the output of a verbose pip, and nothing else."""
    output = log.text_until(end)
    if wheel := re.search(r"adding '(\w{1,200})-[^/']{1,200}\.dist-info/", output):
        names = re.findall(r"adding '([A-Za-z]\w{0,200})(?:/__init__\.py|\.py|\.[\w.-]{0,80}so)'", output)
        log.build.import_names += [(wheel[1], name) for name in dict.fromkeys(names) if name not in ("test", "tests")]


# Steps


@STATUS.on("", rf"(?:{'|'.join(f'(?P<{name}>{words})' for name, words, _ in _STEPS)})\.\.\.")
def step_is_announced(log: Log, match: re.Match[str]) -> None:
    _step_begins(log, match.lastgroup or "")
    if not log.has_failed:
        log.build.extension = None
        log.build.tests_began |= match.lastgroup == "test" and not (log.build.is_other_software or log.in_record)


@STATUS.on(" step", r"Starting (?P<name>[a-z]+) step$")
@STATUS.on("Running method", r"Running method (?:(?P<checks>checksum_step)|\w+) part of step (?P<name>[a-z]+)")
def step_starts(log: Log, match: re.Match[str]) -> None:
    _step_begins(log, match["name"])
    if match.groupdict().get("checks") and not log.has_failed:
        log.build.step = Step.CHECKSUM


def _console_begins(log: Log) -> None:
    build = log.build
    if not (build.has_steps or log.in_record or build.preamble):
        build.preamble, build.loose_output = build.loose_output, Output()


def _step_begins(log: Log, name: str) -> None:
    if log.has_failed:
        return
    log.work_begins()
    build = log.build
    _console_begins(log)
    build.forget_output()
    build.step, build.has_steps = _STEP_BY_NAME.get(name), True
    build.running, build.tool_failed, build.is_preparing = None, False, name == "prepare"
    if name in ("extensions", "postiter", "postproc", "sanitycheck"):  # a component has the earlier steps of its own
        build.extension = None


@STATUS.on("", r"testing \[skipped\]|Skipping test step(?! for component)")
def tests_are_skipped(log: Log, match: re.Match[str]) -> None:
    log.build.skips_tests = True


@STATUS.on("", r"(?:installing (?:extension|bundle component)|Starting extension|Installing component) (\S+)")
def extension_begins(log: Log, match: re.Match[str]) -> None:
    if not log.has_failed:
        log.build.forget_output()
        log.build.extension = match[1]
        log.build.likely_step = log.build.likely_step or Step.INSTALL


@STATUS.on("resolving", r"resolving dependencies")
def resolving(log: Log, match: re.Match[str]) -> None:
    if not log.build.has_steps:
        log.build.likely_step = Step.RESOLVE


@READER.on(" step", r"command '.*' failed (?:.{1,40} )?in ([a-z]+) step|An error was raised during ([a-z]+) step")
def failed_step(log: Log, match: re.Match[str]) -> None:
    log.build.step = _STEP_BY_NAME.get(match[1] or match[2])


@READER.on("_step", r"easybuild/\S+\.py:\d+ in _?(\w+)_step\b")
def raised_in(log: Log, match: re.Match[str]) -> None:
    log.build.likely_step = _STEP_BY_NAME.get(match[1].replace("_", "")) or log.build.likely_step


@READER.on("", rf"^(?P<before>{_BEFORE_AN_ERROR}.{{0,600}}?)?(?:{KNOWN_ERRORS})")
def known_error(log: Log, match: re.Match[str]) -> None:
    build = log.build
    is_pasted_alone = log.start >= log.kept and not (build.has_steps or build.tests_began)
    is_own = log.start < log.message_end or match["before"] or is_pasted_alone
    if is_own and not (log.is_muted or log.sink):
        error = match[0][len(match["before"] or "") :]
        build.step = next(step for step, regex in _STEP_BY_ERROR.items() if re.match(regex, error))
        log.conclude(Outcome.FAILED)


# Commands


@STATUS.on("Script to start", r"run_shell_cmd: Script to start debug shell")
def script_follows(log: Log, match: re.Match[str]) -> None:
    log.is_muted = True
    saved = re.search(r"will be saved to (/\S+/cmd\.sh)", log.page.text[log.start : log.page.line_end(log.end)])
    log.build.script = saved and saved[1]


@STATUS.on("unning ", r"[Rr]unning (?:interactive )?(?P<kind>shell command|command|cmd)(?: in \S+)?(?::| (?=')) *(.*)")
def command_begins(log: Log, match: re.Match[str]) -> None:
    """The command follows on this line or the next, and on the console amid its time and folders."""
    build = log.build
    details = "" if match[2] else log.text_until(_NOT_INDENTED)
    log.leave_out(log.end + len(details) + bool(details))
    command = re.sub(r"^'(.*)'(?: in \S+)?$", r"\1", match[2]) or re.sub(r"(?m)^\s*\[.*\]$", "", details)
    if stamp := re.search(rf"\[started at: ({STAMP})", details):
        build.last_stamp = stamp[1]
    if folder := re.search(r"state saved to (/\S+)\]", details):
        build.script = f"{folder[1]}/cmd.sh"
    if build.is_preparing and " python load " in command:
        build.modules |= dict.fromkeys(command.partition(" python load ")[2].split())
    if log.has_failed or (log.in_record and match["kind"] == "command"):
        return  # the modules tool, which also runs while EasyBuild cleans up after an error
    log.work_begins()
    note_command(log, command)
    log.build.has_gone_on, log.build.tool_failed = bool(log.build.failed_output), False


@STATUS.on("command completed", r"command completed: exit ")
def command_ends(log: Log, match: re.Match[str]) -> None:
    log.build.running = None


@STATUS.on("Shell command failed!", r"Shell command failed!")
def command_is_blamed(log: Log, match: re.Match[str]) -> None:
    """EasyBuild 5 lists on the console what there is to know about it."""
    build = log.build
    block = _COMMAND_FACTS.match(log.page.text, log.end)
    if block is None:
        return
    log.leave_out(block.end())
    _, *parts = _COMMAND_FACT.split(block[0])
    facts = {name: value.strip().replace("\n", "") for name, value in zip(parts[::2], parts[1::2])}
    if caller := re.match(r"'_?(\w+)_step'", facts.get("called from", "")):
        build.likely_step = _STEP_BY_NAME.get(caller[1].replace("_", "")) or build.likely_step
    if command := facts.get("full command"):
        note_command(log, command)
        build.failed_command, build.running = build.command, None
    if _is_the_test_command(log, build.command or ""):
        build.shell = facts.get("interactive shell script") or build.shell


@READER.on("run_test.py", r"^(?:\$ )?(\S{0,300}python\S{0,10} (?:test/)?run_test\.py.*)")
def typed_command(log: Log, match: re.Match[str]) -> None:
    if log.start >= log.kept and not log.sink:
        note_command(log, match[1])


def note_command(log: Log, command: str) -> None:
    build = log.build
    build.command = command.strip()
    build.running = " ".join(command.split())[:2000], build.last_stamp
    build.likely_step = next((step for regex, step in _STEP_BY_COMMAND if regex.search(command)), build.likely_step)
    if _is_the_test_command(log, command):
        build.shell = build.script or build.shell
        if not build.is_other_software:
            build.tests_began, build.step = True, Step.TEST


def _is_the_test_command(log: Log, command: str) -> bool:
    return log.build.step is Step.TEST if log.build.is_other_software else runs_the_suites(command)


def runs_the_suites(command: str) -> bool:
    return "python" in command and bool(re.search(r"(?:^|[ /])run_test\.py(?:[\s'\"]|$)", command))


# What the output of a command tells, where EasyBuild's own lines are missing


def _has_no_step(log: Log) -> bool:
    return not (log.build.step or log.build.has_steps or log.build.likely_step)


@READER.on("ninja: ", r"^ninja: build stopped")
@READER.on("*** ", r"^g?make(?:\[\d+\])?: \*\*\* (?!.*\(ignored\))")
@READER.on("Configuring incomplete", r"^-- (Configuring) incomplete, errors occurred")
@READER.on("configure: error", r"^(configure): error")
def tool_failed(log: Log, match: re.Match[str]) -> None:
    if not log.is_muted:
        log.build.tool_failed = True
        log.build.likely_step = log.build.likely_step or (Step.CONFIGURE if match.lastindex else Step.BUILD)


@READER.on("Building C", r"^\[ *\d+(?:/\d+|%)\] Building C")
@READER.on("error", r"^(?:\S{1,500}(?::\d+|\(\d+\)): (?:fatal )?error|nvcc error|collect2: error)")
@READER.on("compilation terminated", r"^compilation terminated")
def compiling(log: Log, match: re.Match[str]) -> None:
    log.build.likely_step = log.build.likely_step or Step.BUILD


@READER.on("Cloning into", r"^Cloning into '")
def cloning(log: Log, match: re.Match[str]) -> None:
    log.build.likely_step = log.build.likely_step or Step.FETCH


@READER.on("pip check", r"pip check\W{0,2} (?:failed|exited with exit code [1-9])")
def pip_check_failed(log: Log, match: re.Match[str]) -> None:
    log.build.likely_step = Step.SANITYCHECK


# How it ends


@READER.on(".eb", rf"(?:Build|Installation) of {_PATH} failed")
@READER.on(".eb", rf"command '.*' failed .{{1,60}} step for {_PATH}")
@READER.on(".eb", rf"Failed to process easyconfig {_PATH}")
def named_failure(log: Log, match: re.Match[str]) -> None:
    build, name = log.build, match["name"]
    if log.sink or log.is_muted:
        return
    is_of_another = any(name in other.names for other in build.report or log.builds if other is not build)
    if build.software and not (build.file_name or build.report or is_of_another):
        build.file_name = name
        if build.software == software_of(name) and (build.is_other_software or not build.easyconfig):
            build.set_easyconfig(name)  # the name of its module may have differed
    log.turn_to_easyconfig(name)
    log.build.file_name = log.build.file_name or name
    log.conclude(Outcome.FAILED)


@READER.on("] ", rf"\[(?P<outcome>SUCCESS|FAILED)\] +{_MODULE}$")
def closing_summary(log: Log, match: re.Match[str]) -> None:
    build = log.build
    if match.string.startswith("* ["):
        log.leave_out(log.end)
    if match["software"] != PYTORCH and match["outcome"] == "SUCCESS":
        return
    is_same = build.software == match["software"] and (build.is_other_software or build.file_name)
    if match["above"] or (is_same and build.outcome):
        return  # its own lines have said more
    log.turn_to_easyconfig(f"{match['software']}-{match['version']}.eb")
    log.conclude(Outcome(match["outcome"].lower()))


@READER.on("Installation ended", r"Installation ended unsuccessfully")
def failed(log: Log, match: re.Match[str]) -> None:
    if not (log.sink or log.is_muted):
        log.conclude(Outcome.FAILED, is_final=True)


@STATUS.on("COMPLETED", r"COMPLETED: Installation ended successfully")
def succeeded(log: Log, match: re.Match[str]) -> None:
    log.conclude(Outcome.SUCCESS, is_final=True)


# The log of a build is closed before the outcome is announced.
@STATUS.on(" stats", r"Collecting build stats|Build stats:")
def is_installed(log: Log, match: re.Match[str]) -> None:
    log.conclude(Outcome.SUCCESS)


@STATUS.on("Sanity check passed", r"Sanity check passed")
def is_sane(log: Log, match: re.Match[str]) -> None:
    log.build.is_sane = True


@STATUS.on("Closing log", r"Closing log for application name (\S{1,100}) ")
def log_ends(log: Log, match: re.Match[str]) -> None:
    build = log.build
    build.software = build.software or match[1]
    if build.software != match[1]:
        return
    if (build.is_sane or build.message) and not build.outcome:
        log.conclude(Outcome.SUCCESS if build.is_sane else Outcome.FAILED)
    build.has_ended = build.outcome is not None and not build.report
    build.running, log.is_own_log = None, False


@READER.on("gnor", r"\(with --ignore-test-failure\)|Test failure ignored")
def ignored_failures(log: Log, match: re.Match[str]) -> None:
    for build in log.build.report or [log.build]:
        build.ignores_failures = True
