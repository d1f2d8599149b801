"""EasyBuild's own lines, in its log and on the console: what is built, and how it ends."""

from __future__ import annotations

import re

from ecgen.logs.model import PYTORCH
from ecgen.logs.names import EASYCONFIG, STAMP, software_of
from ecgen.logs.patterns import Reader
from ecgen.logs.state import Log
from ecgen.results import Outcome, Step
from ecgen.target import Target, Toolchain, find_arch

READER = Reader()
_PATH = rf"(?:\S{{0,500}}/)?(?P<name>{EASYCONFIG})"
_MODULE = r"(?P<above>\S{0,200}/)?(?P<software>[^\s/]{1,100})/\.?(?P<version>[^\s/]{1,200}?)"

# What is built


@READER.on("EasyBuild easyconfig", rf"processing EasyBuild easyconfig {_PATH}")
def build_begins(log: Log, found: re.Match[str]) -> None:
    _begins(log, software_of(found["name"]), found["name"])


@READER.on("for failed build", rf"EasyBuild log for failed build of {_PATH}")
def partial_log(log: Log, found: re.Match[str]) -> None:
    build_begins(log, found)
    log.build.outcome, log.build.is_settled = Outcome.FAILED, True


@READER.on("and installing", rf"building and installing {_MODULE}\.\.\.")
def module_begins(log: Log, found: re.Match[str]) -> None:
    build = log.build
    is_announced = build.easyconfig and not (build.step_line or build.has_ended)
    if is_announced and (build.software or "").lower() == found["software"].lower():
        return  # the name of the file is surer than that of the module
    # A hierarchical name lacks the toolchain.
    is_short = found["above"] or (found["software"] == PYTORCH and "-" not in found["version"])
    _begins(log, found["software"], None if is_short else f"{found['software']}-{found['version']}.eb")


@READER.on("Init completed", rf"^(?:== ({STAMP}\S*))?.{{0,100}}Init completed for application name (\S{{1,100}}) ")
def log_begins(log: Log, found: re.Match[str]) -> None:
    if log.build.has_ended or not log.build.software:  # else it may be a component of a bundle
        _begins(log, found[2], None)
    log.build.started = log.build.started or found[1]


def _begins(log: Log, software: str, easyconfig: str | None) -> None:
    build = log.build
    is_another = build.software not in (None, software) or (easyconfig and build.easyconfig not in (None, easyconfig))
    has_pytorchs_failures = software != PYTORCH and build.software is None and build.results.suites
    if build.has_ended or ((is_another or has_pytorchs_failures) and not (build.report and easyconfig)):
        log.new_build()
    if easyconfig:
        log.is_about(easyconfig)
    log.build.software = software


@READER.on("Template values", r"Template values: (.*)")
def template_values(log: Log, found: re.Match[str]) -> None:
    values = dict(re.findall(r"\b(\w{1,40})=['\"]?([^,'\"]{0,200})", found[1]))
    name, build = values.get("name", PYTORCH), log.build
    build.host_in_log = build.host_in_log._replace(arch=find_arch(values.get("arch", "")) or build.host_in_log.arch)
    # Dependencies and extensions have such values too.
    is_own = name == build.software or (not build.software and (name == PYTORCH or build.step_line))
    if not is_own or not {"version", "toolchain_name", "toolchain_version"} <= set(values):
        return
    toolchain = Toolchain(values["toolchain_name"], values["toolchain_version"])
    suffix = re.sub(r"%\((\w+)\)s", lambda key: values.get(key[1], key[0]), values.get("versionsuffix", ""))
    easyconfig = f"{name}-{values['version']}{toolchain.suffix}{suffix}.eb"
    if "%" not in suffix and easyconfig != build.easyconfig and (name == PYTORCH or not build.easyconfig):
        _begins(log, name, easyconfig)
    cuda = values.get("cudaver") or Target.from_file_name(log.build.easyconfig or "", name).cuda
    log.build.target = Target(values["version"], toolchain, toolchain.gcc, values.get("pyver"), cuda)


@READER.on(".eb", rf"^(?!AssertionError).{{0,2000}}?(?<![\w-])(?=PyTorch-\d[\w.]{{0,20}}-[A-Za-z])({EASYCONFIG})")
def mention(log: Log, found: re.Match[str]) -> None:
    if len(log.mentioned) < 2:
        log.mentioned.add(found[1])


@READER.on("[SKIPPED]", r"\[SKIPPED\] +(?:\S{0,200}/)?PyTorch/")
def skipped(log: Log, found: re.Match[str]) -> None:
    log.is_for_pytorch = True


@READER.on("eb ", rf"^(?:\S{{0,100}} ?[$#>] )?eb (?:-\S{{1,100}} (?:\d+ )?){{0,10}}{_PATH}")
def command_line(log: Log, found: re.Match[str]) -> None:
    log.build.folder_of = log.build.folder_of or found["name"]
    log.is_for_pytorch |= software_of(found["name"]) == PYTORCH


@READER.on("log file", r"can be found in the log file\S* \S{0,500}?(easybuild-([^\s/]{1,100}?)-\d[^\s/]{1,200})\.log")
def names_its_log(log: Log, found: re.Match[str]) -> None:
    log.build.log_name = found[1]
    log.build.software = log.build.software or found[2]


@READER.on("on host", r"This is EasyBuild .{1,200} on host (\S{1,200})\.$")
def host_name(log: Log, found: re.Match[str]) -> None:
    if log.build.has_ended:
        log.new_build()
    log.build.host_in_log = log.build.host_in_log._replace(name=found[1])


# How it ends


@READER.on(".eb", rf"(?:Build|Installation) of {_PATH} failed")
@READER.on(".eb", rf"failed with exit code .{{1,40}} step for {_PATH}")
@READER.on(".eb", rf"Failed to process easyconfig {_PATH}")
def named_failure(log: Log, found: re.Match[str]) -> None:
    build = log.build
    if build.software == software_of(found["name"]) and build.is_other_software:
        build.is_of(found["name"])  # the name of its module may have differed
    log.is_about(found["name"])
    log.conclude(Outcome.FAILED)


@READER.on("] ", rf"\[(?P<outcome>SUCCESS|FAILED)\] +{_MODULE}$")
def closing_summary(log: Log, found: re.Match[str]) -> None:
    if found["software"] != PYTORCH and found["outcome"] == "SUCCESS":
        return
    if found["above"] or (log.build.is_other_software and log.build.software == found["software"]):
        return  # its own lines have said more
    log.is_about(f"{found['software']}-{found['version']}.eb")
    log.conclude(Outcome(found["outcome"].lower()))


@READER.on("Installation ended", r"Installation ended unsuccessfully")
@READER.on("ERROR", r"ERROR:? EasyBuild (?:crashed with|encountered) an (?:error|exception)")
@READER.on("ERROR", r"^ERROR: Shell command failed!")
@READER.on("first 300", r"build failed \(first 300 chars\)")
def failed(log: Log, found: re.Match[str]) -> None:
    log.conclude(Outcome.FAILED, is_final=found[0].startswith("Installation"))


@READER.on("ERROR: ", r"^ERROR: ")
def stopped_before_any_build(log: Log, found: re.Match[str]) -> None:
    build = log.build
    if build.has_easybuild_lines and build.step in (None, Step.RESOLVE) and not build.results.has_failures:
        log.conclude(Outcome.FAILED)


@READER.on("Installation ended", r"COMPLETED: Installation ended successfully")
def succeeded(log: Log, found: re.Match[str]) -> None:
    log.conclude(Outcome.SUCCESS, is_final=True)


# The log of a build is closed before the outcome is announced.
@READER.on(" stats", r" INFO (?:Collecting build stats|Build stats:)")
def is_installed(log: Log, found: re.Match[str]) -> None:
    log.conclude(Outcome.SUCCESS)


@READER.on("Sanity check passed", r" INFO Sanity check passed")
def is_sane(log: Log, found: re.Match[str]) -> None:
    log.build.is_sane = True


@READER.on("Closing log", r"Closing log for application name (\S{1,100}) ")
def log_ends(log: Log, found: re.Match[str]) -> None:
    build = log.build
    build.software = build.software or found[1]
    if build.software != found[1]:
        return
    if build.is_sane and not build.outcome:
        log.conclude(Outcome.SUCCESS)
    build.has_ended = build.outcome is not None and not build.report
    build.command = None


@READER.on("gnor", r"\(with --ignore-test-failure\)|Test failure ignored")
def ignored_failures(log: Log, found: re.Match[str]) -> None:
    for build in log.build.report or [log.build]:
        build.ignores_failures = True
