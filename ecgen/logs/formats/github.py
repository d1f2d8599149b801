"""Test reports, as a comment or as the gist behind it, and the thread of a pull request around them."""

from __future__ import annotations

import re

from ecgen.logs.state import AwaitedWord, Log, Reader
from ecgen.results import Outcome, Step
from ecgen.target import NO_CUDA, Host, Target, Toolchain, cpu_family, find_arch

READER = Reader(
    starts=(
        *("Test re(?!sults)", "#", "SUCCESS", r"\* ?[*_]", "- [*_]", "• ", "hostname:", "_hostname", "cpu ", "_cpu "),
        *(r"\* (?:hostname|cpu )", "Build succeeded", "See ", r"\{[a-z]", r"\[[A-Za-z][\w-]*\]\n"),
    ),
    words=("FAIL", "L(?<= - L)inux ", "Test report by", "Torch.*· Pull Request #"),
    awaited=[AwaitedWord(r" · | commented|gist\.github|-skip-test-step", lambda log: log.build.report)],
)
_FENCED = r"(?:\n```(?:\n(?!```).*)*\n```)?"
_SECTION = re.compile(rf"{_FENCED}(?:\n ?\* .*:{_FENCED}(?=\n)|\n ?\* .*)*")
_FIELDS = {"hostname": "name", "cpu arch": "arch", "cpu model": "cpu", "cpu arch name": "cpu_target"}


def _begin_report(log: Log) -> None:
    if log.build.report or log.results.has_failures or log.build.outcome:
        log.new_build()
    log.build.report = [log.build]


@READER.on("Test report by", r"Test report by \[?@?([\w-]{1,60})")
def comment(log: Log, match: re.Match[str]) -> None:
    _begin_report(log)
    log.build.author = match[1]


@READER.on("Test result", r"^#* ?Test result$")
def gist(log: Log, match: re.Match[str]) -> None:
    log.leave_out(log.end)
    if not (log.build.report and log.build.gist):  # else it is pasted below its comment
        _begin_report(log)


@READER.on("#### ", r"^#### (?:Overview of tested|Time info|EasyBuild info|System info|List of loaded|(Environment))")
def section_of_the_gist(log: Log, match: re.Match[str]) -> None:
    """No command has printed any of these."""
    if section := log.search(_SECTION, log.end - 1):
        log.leave_out(section.end() + 1)
        log.end = section.end() + 1 if match[1] else log.end  # the variables may hold any text


@READER.on("SUCCESS", r"^(?:.{0,10}Test report by \S{1,100} )?\**(SUCCESS)\**(?:$| Build succ)")
@READER.on("FAILED", r"^(?:.{0,10}Test report by \S{1,100} )?(?:\*\*(FAILED)\*\*|(FAILED))(?:$| Build succ)")
def verdict(log: Log, match: re.Match[str]) -> None:
    is_bold = "**" in match[0]
    if is_bold and (not log.build.report or "verdict" in log.build.marks):
        _begin_report(log)  # pasted without its first line
    if log.build.report and "verdict" not in log.build.marks:
        log.build.marks["verdict"] = ""
        if not log.build.is_settled:
            log.build.settle(Outcome.SUCCESS if "SUCCESS" in match[0] else Outcome.FAILED)


@READER.on("Build succeeded", r"(?<!== )Build succeeded (?:\([^)]{0,100}\) )?for (\d{1,9}) out of (\d{1,9})")
def totals(log: Log, match: re.Match[str]) -> None:
    if not log.build.report:
        return
    if match[1] != match[2] and all(build.outcome is Outcome.SUCCESS for build in log.build.report):
        log.new_build_in_report()  # the overview was cut short
    if not log.build.is_settled:
        log.build.settle(Outcome.SUCCESS if match[1] == match[2] else Outcome.FAILED)


@READER.on("Failed during parsing", r"^Failed during parsing of the easyconfigs")
def nothing_was_built(log: Log, match: re.Match[str]) -> None:
    log.build.likely_step = Step.PARSE


@READER.on(".eb", r"^[*•-]? *\**(SUCCESS|FAIL)(?: \(.{0,300}?\))?\** _?([^\s/]{1,200}?\.eb)")
def overview_item(log: Log, match: re.Match[str]) -> None:
    if not log.build.report:
        _begin_report(log)
    log.turn_to_easyconfig(match[2])
    log.build.settle(Outcome.SUCCESS if match[1] == "SUCCESS" else Outcome.FAILED)
    # What is pasted below is about one that failed, and most likely PyTorch.
    failed = [build for build in log.build.report if build.outcome is Outcome.FAILED]
    of_pytorch = [build for build in failed if not build.is_other_software]
    if candidates := of_pytorch or failed:
        log.turn_to(candidates[-1])


@READER.on("FAIL (", r"^[*•-]? *\**FAIL \((?!.*\.eb(?!\w))")
def crashed_item(log: Log, match: re.Match[str]) -> None:
    """If EasyBuild crashes, its traceback stands between the verdict and the name of the easyconfig."""

    def read(line: str) -> bool:
        if name := re.match(r"(?:.{0,1000}\*\* )?_([^\s/]{1,200}?\.eb)_", line):
            log.build.set_easyconfig(name[1])
        return not (name or line.startswith(("* ", "Build succeeded")))

    if not log.build.report:
        _begin_report(log)
    elif log.build.easyconfig:
        log.new_build_in_report()
    log.build.settle(Outcome.FAILED)
    log.continuation = read


@READER.on(" - Linux ", r"(?<!\S)(\S{1,200}) - Linux (.{1,1000}?), Python \d")
def system_line(log: Log, match: re.Match[str]) -> None:
    if not log.build.report or log.build.host.name:
        if log.build.host.name:
            log.new_build()
        log.build.report = [log.build]
    host = _host(match[1], match[2])
    for build in log.build.report:
        build.host = host


def _host(name: str, description: str) -> Host:
    """The description lists the distribution, the architecture, the CPU, and each kind of GPU with its driver."""
    parts = re.split(r", (?![^(]{0,100}\))", description)[1:]
    arch = find_arch(parts[0]) if parts else None
    first_gpu = next((index for index, part in enumerate(parts) if re.match(r"\d+ ?x ", part)), len(parts))
    cpu = ", ".join(parts[bool(arch) : first_gpu])
    # Some CPU names end in brackets of their own, as in "(Skylake)". Archspec's names are in lower case.
    cpu_target = None
    if named := re.fullmatch(r"(.*?) ?\(([a-z][a-z0-9_]+)\)", cpu):
        cpu, cpu_target = named[1], named[2]
        arch = arch or cpu_family(named[2])
    gpus = [gpu for part in parts[first_gpu:] if (gpu := re.match(r"(\d{1,4}) ?x (.*)", part))]
    models = tuple(re.sub(r"^(\w+ )\1", r"\1", gpu[2]) for gpu in gpus)  # the maker is named twice
    count = sum(int(gpu[1]) for gpu in gpus)
    return Host(name, arch, cpu or None, cpu_target, models, count)


@READER.on(":", rf"^[*•-]? *_?({'|'.join(_FIELDS)}):_? +(\S.{{0,200}})")
def system_field(log: Log, match: re.Match[str]) -> None:
    field = _FIELDS[match[1]]
    value = None if match[2] == "UNKNOWN" else match[2]
    if field == "arch":
        value = find_arch(match[2])
    if not log.build.report and field != "name":
        log.build.report = [log.build]
    for build in log.build.report:
        build.host = build.host._replace(**{field: value})  # type: ignore[arg-type]


@READER.on("gist.github", r"(?:See|available at) <?(https://gist\.github\.com/[\w/-]{1,200})")
def gist_link(log: Log, match: re.Match[str]) -> None:
    for build in log.build.report or [log.build]:
        build.gist = build.gist or match[1]


@READER.on("[", r"^\[([A-Za-z][\w-]{0,38})\]$")
@READER.on(" · ", r"^@?([\w-]{1,39}) · (?:comment · )?\d{4}-")
@READER.on(" commented", r"^\**@?([\w-]{1,39})\** commented\b")
def next_comment(log: Log, match: re.Match[str]) -> None:
    """Output in a comment of its own is most likely about the last failed build, of this author if there is one."""
    log.leave_out(log.end)
    failed = [build for build in log.builds if build.report and build.outcome is Outcome.FAILED]
    own = [build for build in log.builds if build.report and build.author == match[1]]
    own_failed = [build for build in failed if build.author == match[1]]
    if candidates := own_failed or failed or own:
        log.turn_to(candidates[-1])


@READER.on("-skip-test-step", r"^(?:[*•-] )?`?(?:eb .*)?--skip-test-step(?:='True')?(?!\S*=)")
def tests_were_skipped(log: Log, match: re.Match[str]) -> None:
    """The full report gives the command line."""
    for build in log.build.report:
        build.skips_tests = True


@READER.on(
    "PyTorch",
    r"^[# ]*\{[a-z,]+\}\[(?P<toolchain>[^\],]{1,60})[^\]]{0,200}\] .{0,200}?PyTorch v(?P<version>[0-9][0-9.]*[0-9])",
)
@READER.on("Pull Request #", r"(?P<toolchain>)PyTorch[ -]v?(?P<version>[0-9][0-9.]{0,10}[0-9]).{0,300}· Pull Request #")
def title(log: Log, match: re.Match[str]) -> None:
    if log.title.version is not None:
        return
    name, slash, version = match["toolchain"].partition("/")
    toolchain = Toolchain(name, version) if slash else None
    log.title = Target(match["version"], toolchain, toolchain and toolchain.gcc, None, _cuda(match.string, toolchain))


def _cuda(title: str, toolchain: Toolchain | None) -> str | None:
    if named := re.search(r"CUDA v?([0-9][0-9.]*[0-9])", title):
        return named[1]
    if toolchain is None or ("," in title and toolchain.cuda == NO_CUDA):
        return None  # of several easyconfigs, some may have CUDA
    return toolchain.cuda
