"""What is built (a target), and the machine that builds it (a host)."""

from __future__ import annotations

import re
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.text import natural

NO_CUDA = "none"
ARCHITECTURES = ("x86_64", "AArch64", "POWER", "RISCV64", "AArch32", "RISCV32")
_ARCH_SPELLINGS = {arch.lower(): arch for arch in ARCHITECTURES} | {
    "amd64": "x86_64",
    "x86-64": "x86_64",
    "x64": "x86_64",
    "arm64": "AArch64",
    "armv7l": "AArch32",
    "ppc64le": "POWER",
    "ppc64": "POWER",
    "ppc": "POWER",
    "power9": "POWER",
    "power9le": "POWER",
}
_GCC_OF_GENERATION = {
    "2017b": "6.4.0",
    "2018a": "6.4.0",
    "2018b": "7.3.0",
    "2019a": "8.2.0",
    "2019b": "8.3.0",
    "2020a": "9.3.0",
    "2020b": "10.2.0",
    "2021a": "10.3.0",
    "2021b": "11.2.0",
    "2022a": "11.3.0",
    "2022.05": "11.3.0",
    "2022b": "12.2.0",
    "2022.10": "12.2.0",
    "2023a": "12.3.0",
    "2023b": "13.2.0",
    "2023.09": "13.2.0",
    "2024a": "13.3.0",
    "2024.05": "13.3.0",
    "2025a": "14.2.0",
    "2025b": "14.3.0",
    "2026.1": "15.2.0",
}
_CUDA_OF_GENERATION = {
    "2017b": "9.0.176",
    "2018a": "9.1.85",
    "2018b": "9.2.88",
    "2019a": "10.1.105",
    "2019b": "10.1.243",
    "2020a": "11.0.2",
    "2020b": "11.1.1",
}
_CUDA_TOOLCHAINS = ("fosscuda", "intelcuda", "gcccuda", "gompic", "goolfc", "iimpic")


def find_arch(spelling: str) -> str | None:
    """Return the key of `excluded_tests` that a spelling such as `ppc64le` means."""
    return _ARCH_SPELLINGS.get(spelling.strip().lower())


def parse_arch(spelling: str) -> str:
    arch = find_arch(spelling)
    if arch is None:
        raise EcgenError(f"unknown architecture {spelling!r}; EasyBuild knows {', '.join(ARCHITECTURES)}")
    return arch


def cpu_family(cpu_target: str) -> str | None:
    """Return the architecture of a CPU such as `zen3`."""
    from archspec.cpu import TARGETS  # slow to import

    return find_arch(TARGETS[cpu_target].family.name) if cpu_target in TARGETS else None


def gpu_model(name: str) -> str:
    """Return such as A100, whatever the GPU's memory and board."""
    model = re.search(r"\b[A-Z]{1,3}\d{1,4}\b", name)
    return model[0] if model else name


def parse_version(spelling: str) -> str:
    match = re.fullmatch(r"(?i:v|[a-z]+[-/])?([0-9]{1,6}(?:\.[0-9]{1,6})*(?:(?:a|b|rc)[0-9]{1,6})?)", spelling.strip())
    if not match:
        raise EcgenError(f"{spelling!r} is not a version such as 2.1.2")
    return match[1]


def parse_cuda(spelling: str) -> str:
    return NO_CUDA if spelling.strip().lower() in (NO_CUDA, "cpu") else parse_version(spelling)


class Toolchain(NamedTuple):
    """A toolchain of EasyBuild, such as foss/2023a."""

    name: str
    version: str

    @classmethod
    def parse(cls, spelling: str) -> Toolchain:
        match = re.fullmatch(r"([A-Za-z][A-Za-z0-9-]*?)[-/, ]([0-9][A-Za-z0-9.-]*)", spelling.strip())
        if not match:
            raise EcgenError(f"{spelling!r} is not a toolchain such as foss/2023a")
        return cls(match[1], match[2])

    def __str__(self) -> str:
        return f"{self.name}/{self.version}"

    @property
    def suffix(self) -> str:
        """The toolchain's part in the name of an easyconfig."""
        return "" if self.name == "system" else f"-{self.name}-{self.version}"

    @property
    def generation(self) -> tuple[tuple[int, str], ...]:
        """A key that orders toolchains as EasyBuild does, where 2023a is 2023.01 and 2023b is 2023.07."""
        return natural(re.sub(r"(?<=[0-9]{4})[ab]$", lambda half: ".01" if half[0] == "a" else ".07", self.version))

    @property
    def gcc(self) -> str | None:
        return self.version if self.name in ("GCC", "GCCcore") else _GCC_OF_GENERATION.get(self.version)

    @property
    def cuda(self) -> str | None:
        """The CUDA that the toolchain itself brings."""
        return _CUDA_OF_GENERATION.get(self.version) if self.name in _CUDA_TOOLCHAINS else NO_CUDA


class Target(NamedTuple):
    """What is built. None is a part that is not known, and a build without CUDA has `NO_CUDA`."""

    version: str | None = None
    toolchain: Toolchain | None = None
    gcc: str | None = None
    python: str | None = None
    cuda: str | None = None

    @classmethod
    def from_file_name(cls, name: str, software: str) -> Target:
        match = re.match(
            rf"{re.escape(software)}-([0-9][^-]*)-([A-Za-z]+(?:-compilers)?)-([0-9][0-9a-z.]*?)(?=-|\.eb$)", name
        )
        if not match:
            return cls()
        toolchain = Toolchain(match[2], match[3])
        suffixes = dict(re.findall(r"-(CUDA|Python)-([0-9]+(?:\.[0-9]+)*)", name))
        return cls(match[1], toolchain, toolchain.gcc, suffixes.get("Python"), suffixes.get("CUDA", toolchain.cuda))

    @property
    def has_cuda(self) -> bool:
        return self.cuda != NO_CUDA


class Host(NamedTuple):
    """The machine of a build, as far as it is known."""

    name: str | None = None
    arch: str | None = None
    cpu: str | None = None
    cpu_target: str | None = None
    gpus: tuple[str, ...] | None = None  # () is a host known to have none
    gpu_count: int | None = None

    def filled_from(self, other: Host) -> Host:
        """Return this host, with the other's value for each part that is not known."""
        return Host._make(theirs if mine is None else mine for mine, theirs in zip(self, other))
