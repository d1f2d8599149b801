"""What the paths in a log give away: the easyconfig, the unpacked source and the CPU."""

from __future__ import annotations

import re

from ecgen.logs.names import easyconfig_of
from ecgen.logs.state import AwaitedWord, Log, Reader
from ecgen.target import cpu_family, find_arch

READER = Reader(
    awaited=[
        AwaitedWord(r"PyTorch[/-]\d", lambda log: _lacks_a_name(log), is_a_hint=True),
        AwaitedWord(
            r"x(?<=linux)[/-](?:gnu|x86|aarch|ppc|riscv)", lambda log: not log.build.host_in_log.arch, is_a_hint=True
        ),
    ]
)
_ARCH = r"(x86_64|aarch64|ppc64le|riscv64)"


@READER.on("/PyTorch/", r"/(PyTorch)/([0-9][0-9.]{2,12})/([A-Za-z]{1,20}-[0-9][\w.-]{0,100})(?=[/)\s'\"]|$)")
def folder_of_pytorch(log: Log, match: re.Match[str]) -> None:
    if not (log.build.easyconfig or log.build.is_other_software):
        log.build.set_easyconfig(easyconfig_of(match))


@READER.on("as start dir", r"Using (/\S{1,500}?)/? as start dir")
@READER.on(
    "/PyTorch/", r"(?:-I|(?<![\w/.-]))(/[\w/.+-]{0,300}/PyTorch/[0-9][0-9.]{2,12}/[\w.-]{1,120}/pytorch[\w.-]{0,30})"
)
@READER.on("/test/run_test.py", r"(?<![\w/.-])(/[\w/.+-]{1,500})/test/run_test\.py")
def source_folder(log: Log, match: re.Match[str]) -> None:
    log.build.source_folder = log.build.source_folder or match[1]


@READER.on("/linux/", rf"/(?:software|compat)/linux/{_ARCH}/(?:(?:amd|intel|nvidia|aws|google)/)?(\w{{1,30}})?")
@READER.on("linux", rf"\.linux-{_ARCH}-()")
@READER.on("-linux", rf"[/-]{_ARCH}-(?:pc-|unknown-|redhat-)?linux-gnu()")
def architecture(log: Log, match: re.Match[str]) -> None:
    host = log.build.host_in_log
    arch = host.arch or find_arch(match[1])
    is_cpu = match[2] and not host.cpu_target and "/software/" in match[0] and cpu_family(match[2]) == arch
    log.build.host_in_log = host._replace(arch=arch, cpu_target=match[2] if is_cpu else host.cpu_target)


def _lacks_a_name(log: Log) -> bool:
    return not (log.build.is_other_software or (log.build.easyconfig and log.build.source_folder))
