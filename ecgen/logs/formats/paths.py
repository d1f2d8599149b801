"""What the paths in a log give away: the easyconfig, the unpacked source and the CPU."""

from __future__ import annotations

import re

from ecgen.logs.model import PYTORCH
from ecgen.logs.patterns import Reader
from ecgen.logs.state import Log
from ecgen.target import cpu_family, find_arch

READER = Reader()
_ARCH = r"(x86_64|aarch64|ppc64le|riscv64)"
_TOOLCHAIN = r"(?:foss|fosscuda|gfbf|gompi|GCC|GCCcore|intel|intel-compilers|iimpi|iimkl|NVHPC|system)-(?:\d|system)"


@READER.on("/PyTorch/", r"/PyTorch/([0-9][0-9.]{2,12})/([A-Za-z]{1,20}-[0-9][\w.-]{0,100})(?=[/)\s'\"]|$)")
def build_directory(log: Log, found: re.Match[str]) -> None:
    is_named = "build directory" in found.string[: found.start()][-300:]
    if is_named or not (log.build.easyconfig or log.build.is_other_software):
        log.is_about(f"{PYTORCH}-{found[1]}-{found[2]}.eb")


@READER.on(
    "/", rf"/(?!PyTorch/)([A-Za-z][\w+-]{{0,60}})/(\d[\w.]{{0,30}})/({_TOOLCHAIN}[\w.-]{{0,100}})(?=[/)\s'\"]|$)"
)
def other_build_directory(log: Log, found: re.Match[str]) -> None:
    build = log.build
    easyconfig = f"{found[1]}-{found[2]}-{found[3]}.eb".replace("-system-system", "")
    is_named = "build directory" in found.string[: found.start()][-300:]
    if not build.easyconfig and (build.software == found[1] or (is_named and not build.software)):
        build.is_of(easyconfig)
    elif found.string.startswith(("/", 'File "', "rootdir", "FAILED: ", "make", "working")):
        build.folder_of = build.folder_of or easyconfig  # elsewhere, it may be compiled into a library's message


@READER.on("as start dir", r"Using (/\S{1,500}?)/? as start dir")
@READER.on("/PyTorch/", r"(?<![\w/.-])(/[\w/.+-]{0,300}/PyTorch/[0-9][0-9.]{2,12}/[\w.-]{1,120}/pytorch[\w.-]{0,30})")
@READER.on("/test/run_test.py", r"(?<![\w/.-])(/[\w/.+-]{1,500})/test/run_test\.py")
def source_folder(log: Log, found: re.Match[str]) -> None:
    log.build.source_folder = log.build.source_folder or found[1]


@READER.on("/linux/", rf"/(?:software|compat)/linux/{_ARCH}/(?:(?:amd|intel|nvidia|aws|google)/)?(\w{{1,30}})?")
@READER.on("linux", rf"\.linux-{_ARCH}-()")
@READER.on("-linux", rf"[/-]{_ARCH}-(?:pc-|unknown-|redhat-)?linux-gnu()")
def architecture(log: Log, found: re.Match[str]) -> None:
    host = log.build.host_in_log
    arch = host.arch or find_arch(found[1])
    is_cpu = found[2] and not host.cpu_target and "/software/" in found[0] and cpu_family(found[2]) == arch
    log.build.host_in_log = host._replace(arch=arch, cpu_target=found[2] if is_cpu else host.cpu_target)
