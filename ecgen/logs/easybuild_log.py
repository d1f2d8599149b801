"""EasyBuild's own lines, in its log and on the console: what is built, and how it ends."""

from __future__ import annotations

import re

from ecgen.logs.log import Log
from ecgen.logs.patterns import Reader
from ecgen.target import Target, Toolchain, find_arch

READER = Reader()
_VERSIONED = r"[0-9][\w.]{0,20}-[A-Za-z][\w.+-]{0,150}?"
EASYCONFIG = rf"PyTorch-{_VERSIONED}\.eb"


@READER.on("== ", r"^== ")
def own_line(log: Log, found: re.Match[str]) -> None:
    log.note("easybuild")


@READER.on("EasyBuild easyconfig", r"processing EasyBuild easyconfig (?:\S{0,500}/)?(?P<name>[^\s/]{1,200}\.eb)")
@READER.on("for failed build", r"EasyBuild log for failed build of (?:\S{0,500}/)?(?P<name>[^\s/]{1,200}\.eb)")
def build_begins(log: Log, found: re.Match[str]) -> None:
    name = found["name"]
    _builds(log, name if re.fullmatch(EASYCONFIG, name) else None, name)
    if "failed" in found[0][:30]:
        failed(log, found)
        log.build.is_settled = True


@READER.on(
    "and installing",
    rf"building and installing (?:\S{{0,100}}/)??"
    rf"(?:PyTorch/(?P<version>{_VERSIONED})|(?P<other>[^\s/]{{1,100}}/[^\s/]{{1,200}}?))\.\.\.",
)
def module_begins(log: Log, found: re.Match[str]) -> None:
    if not (found["other"] or "").startswith("PyTorch/"):  # a hierarchical name lacks the toolchain
        _builds(log, found["version"] and f"PyTorch-{found['version']}.eb", found["other"])


def _builds(log: Log, easyconfig: str | None, software: str | None) -> None:
    log.other_software = None if easyconfig else software
    if easyconfig:
        if log.build.has_ended or (log.build.easyconfig not in (None, easyconfig) and not log.build.report):
            log.new_build()
        log.is_about(easyconfig)


@READER.on("Template values", r"Template values: (.*)")
def template_values(log: Log, found: re.Match[str]) -> None:
    values = dict(re.findall(r"\b(\w{1,40})=['\"]?([^,'\"]{0,200})", found[1]))
    if values.get("name", "PyTorch") != "PyTorch" or not {"version", "toolchain_name", "toolchain_version"} <= set(
        values
    ):
        return
    toolchain = Toolchain(values["toolchain_name"], values["toolchain_version"])
    suffix = re.sub(r"%\((\w+)\)s", lambda key: values.get(key[1], key[0]), values.get("versionsuffix", ""))
    if "%" not in suffix:
        _builds(log, f"PyTorch-{values['version']}{toolchain.suffix}{suffix}.eb", None)
    cuda = values.get("cudaver") or Target.from_file_name(log.build.easyconfig or "", "PyTorch").cuda
    log.build.target = Target(values["version"], toolchain, toolchain.gcc, values.get("pyver"), cuda)
    log.build.host = log.build.host._replace(arch=log.build.host.arch or find_arch(values.get("arch", "")))


@READER.on("/PyTorch/", r"/PyTorch/([0-9][0-9.]{2,12})/([A-Za-z]{1,20}-[0-9][\w.-]{0,100})(?=[/)\s'\"])")
def build_directory(log: Log, found: re.Match[str]) -> None:
    name = f"PyTorch-{found[1]}-{found[2]}.eb"
    if log.build.easyconfig is None or "build directory" in found.string[: found.start()][-300:]:
        log.is_about(name)


@READER.on(".eb", rf"(?:Build|Installation) of (?:\S{{0,500}}/)?({EASYCONFIG}) failed")
def named_failure(log: Log, found: re.Match[str]) -> None:
    log.is_about(found[1])
    log.conclude("failed")


@READER.on(".eb", rf"^(?!AssertionError).{{0,2000}}?(?<![\w-])({EASYCONFIG})")
def mention(log: Log, found: re.Match[str]) -> None:
    if len(log.mentioned) < 2:
        log.mentioned.add(found[1])


@READER.on("] PyTorch/", rf"\[(SUCCESS|FAILED)\] +PyTorch/({_VERSIONED})$")
def closing_summary(log: Log, found: re.Match[str]) -> None:
    log.is_about(f"PyTorch-{found[2]}.eb")
    log.conclude(found[1].lower())


@READER.on("Installation ended", r"Installation ended unsuccessfully")
@READER.on("ERROR", r"ERROR:? EasyBuild (?:crashed with|encountered) an error")
@READER.on("first 300", r"build failed \(first 300 chars\)")
def failed(log: Log, found: re.Match[str]) -> None:
    is_final = found[0].startswith("Installation")
    if log.other_software and not log.build.has_ended:
        log.note("dependency", log.other_software)
    if not (log.other_software and log.build.has_ended):  # else it is something built after PyTorch
        log.conclude("failed", is_final)
    if "anity check" in found.string:
        log.note("step", "sanity check")


@READER.on("Installation ended", r"COMPLETED: Installation ended successfully")
def succeeded(log: Log, found: re.Match[str]) -> None:
    if not log.other_software:
        log.conclude("success", is_final=True)
    log.other_software = None


@READER.on("Closing log", r"Closing log for application name PyTorch ")
def log_ends(log: Log, found: re.Match[str]) -> None:
    log.build.has_ended = log.build.outcome is not None and not log.build.report


@READER.on("error was raised", r"An error was raised during ([\w ]{1,20}?) step")
def failed_step(log: Log, found: re.Match[str]) -> None:
    log.note("step", found[1])


@READER.on("gnor", r"\(with --ignore-test-failure\)|Test failure ignored")
def ignored_failures(log: Log, found: re.Match[str]) -> None:
    log.note("ignored")


@READER.on("run_test.py", r"(?i:running|cmd).{0,2000}run_test\.py|^\S{0,300}python\S{0,10} (?:test/)?run_test\.py")
@READER.on("== testing", r"^== testing")
def tests_begin(log: Log, found: re.Match[str]) -> None:
    if not log.other_software:
        log.note("tests-began")


@READER.on("error", r"\S{1,20}: (?:fatal error: Killed signal|internal compiler error).*")
@READER.on("build stopped", r"ninja: build stopped.*")
def compiler_died(log: Log, found: re.Match[str]) -> None:
    if "tests-began" not in log.build.facts:  # tests compile too, and some expect that to fail
        log.note("compiler", found[0])
