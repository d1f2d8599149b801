"""Tells a line that reports an error from one that only looks like it."""

from __future__ import annotations

import re

_KEPT = 700  # characters at each end of a long line

# What pytest, a rank, a logger or a quoting person puts before a line.
_MARGIN = re.compile(
    r"(?:E {2,}|>+ ?|\[rank\d{1,5}\]: ?|\S{1,80}: \[ERROR\] +|E\d{4} [\d:. ]{8,40} \S{1,200}\] |\s+){0,8}"
)
_ERROR = re.compile(
    r"(?:^|[\s\]:])(?:[\w.]{0,80}(?:Error|Exception)(?::|$)|(?:[Ee]rror|ERROR|[Ff]atal|FATAL)(?: {0,4}:|\[E\d| #\d))"
    r"|^(?:ERROR|FATAL|Error)\b|^what\(\):"
)
_HARMLESS_START = re.compile(
    r"-- |checking (?!.{0,200}error:)|\[ ?\d{1,6}(?:/\d{1,6}|%)\] "  # probes and progress
    r"|(?:copying|creating|adding|inflating:|byte-compiling) "
    r"|\d{0,6} {0,8}\||\+\+\+ \||#|File \"|(?:raise|assert|with|if|except|return|def|self)[ .]"  # quoted source
    r"|(?:libtool: |\$ |\+ )|full command |In file included from |Executing \["
    r"|(?:\S{0,300}/)?(?:g\+\+|gcc|c\+\+|cc|nvcc|clang\+*|gfortran|mpi\w{2,4}|i[cf][\w]{1,3}) +-"  # command lines
)
_WARNING = re.compile(r"[Ww]arning(?: ?:| #| at | \(dev\))|WARNING\b|NCCL INFO|: (?:note|remark):|^\[?W\d{0,4}[ \]]")
_HARMLESS = re.compile(
    r"fatal: (?:[Nn]ot a git repo|No names found|no tag exactly)|\(ignored\)|\b(?:PASSED|SKIPPED|XFAIL)\b"
    r"|\.\.\. (?:ok|skip|expected fail)|conftest\.(?:c|cpp|f\d*):|CMakeTmp/|CMakeScratch/"
    r"|from LD_PRELOAD cannot be preloaded|pip's dependency resolver does not|Failed to initialize NumPy"
    r"|Will not be emitting metrics|No CUDA runtime is found|configure: error: in \S{1,500}:$"
)
_COMPLAINT = re.compile(
    r"(?<![\w/.-])(?:can ?not|can't|could ?not|couldn't|unable|fail(?:ed|ure|s)?|not (?:found|supported)|no such"
    r"|abort\w{0,3}|invalid|unknown|unsupported|unrecogni[sz]ed|missing|must|requires|too \w{1,12}|error|fatal)"
    r"(?![\w/-]|\.\w)",
    re.IGNORECASE,
)


def bare(line: str) -> str:
    """A line without its margin, and without its middle if it is very long."""
    line = line.strip()
    if len(line) > 2 * _KEPT:
        line = f"{line[:_KEPT]} ... {line[-_KEPT:]}"
    return _MARGIN.sub("", line, count=1)


def looks_like_error(line: str) -> bool:
    return bool(_ERROR.search(line))


def complains(line: str) -> bool:
    """Whether it has the words of an error. Good builds print many such lines."""
    return bool(_COMPLAINT.search(line))


def is_harmless(line: str) -> bool:
    """Whether a bare line is progress, a probe, a warning, a command or quoted source."""
    if _HARMLESS_START.match(line) or _HARMLESS.search(line):
        return True
    warning = _WARNING.search(line)
    return warning is not None and not looks_like_error(line[: warning.start()])
