"""Groups errors by their signature, which is what an error shares with others of the same cause."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from ecgen.diagnosis.locate import strip_margin
from ecgen.logs.model import Failure

_LONGEST = 240
_WIDESPREAD = 3  # suites, and different tests
_NAMED = re.compile(  # what is missing is the cause, digits and all
    r"No module named '?[\w.]{1,100}|cannot import name '?\w{1,100}|has no attribute '\w{1,100}"
    r"|(?<![\w.+-])lib[\w+-]{1,80}\.so[.\d]{0,20}|(?<![\w.+-])[\w+-]{1,80}\.h(?:pp)?(?=: No such)|\bSIG[A-Z]{3,4}\b"
)
_EXIT_CODE = re.compile(r"(?:exit code|but got) -\d{1,2}\b|signal \d{1,2}\b")  # its number names the signal
# Each has a quick test first, which spares most errors the slow pattern.
_VARYING = [
    (re.compile(sign), re.compile(pattern), placeholder)
    for sign, pattern, placeholder in (
        ("/", r"(?<![\w.+@~-])[\w.+@~-]{0,100}(?:/[\w.+@~=-]{0,200}){1,60}", "<path>"),
        (
            r"0x|\d[0-9a-z]{2}|[a-z]\d|\d[a-z]|tmp",
            r"\b0x[0-9a-fA-F]{1,32}|\b(?=[a-z_]{0,20}\d)(?:[0-9a-f]{8,64}|[0-9a-z]{20,64})\b|\btmp\w{6,12}",
            "<n>",
        ),
        ("est", r"\b(?:test_\w{1,200}|Test[A-Z]\w{0,100})", "<test>"),
        (
            "aten|prim|quantized|success",
            r"\b(?:aten|prims?|quantized)(?:\.|::)[\w.]{1,100}|(?<=nexpected success )[\w.]{1,100}",
            "<op>",
        ),
        (
            r"[txfi]\d|Half|Float|Double|Long|Int|Short|Char|Byte|Bool",
            r"\b(?:[a-z]{2,8}\.)?(?:(?:b?float|q?u?int|complex)\d{1,3}(?:_e\w{1,10})?|[fi](?:16|32|64))\b"
            r"|\b(?:Half|Float|Double|BFloat16|Long|Int|Short|Char|Byte|Bool|Complex(?:Half|Float|Double))\b",
            "<dtype>",
        ),
        (
            r"\d|nan|inf",
            r"(?<![A-Za-z\d])-?\d[\d.]{0,40}(?:e[-+]?\d{1,3})?|\b(?:nan|inf)\b|(?<=[a-z]{3})\d{1,12}\b",
            "<n>",
        ),
        ("<n>", r"<n>(?:,? ?<n>){1,200},?", "<n>"),
    )
]
_EXCEPTION = re.compile(r"^(?:[\w.]{0,100}(?:Error|Exception|Failed)(?::\s*|$)){1,4}")
_SAYS_NOTHING = re.compile(
    r"(?:False is not true|True is not false)(?: : (?:Tensors|Scalars) failed|\W*$)"
    r"|(?:Tensor-likes|Scalars|Booleans|Tensors|Arrays|Items) (?:are not|mismatch|failed to compare)"
    r"|(?:Lists|Tuples|Sequences|Object comparison) (?:differ|failed)|Not equal to tolerance"
    r"|(?:Mismatched elements|(?:Greatest )?(?:absolute|relative) difference|Expected <n> but got)"
    r"|Process <n> (?:exited with|terminated)|Expected zero exit code|Command .{0,240}(?:returned non-zero|$)"
    r"|(?:list|tuple|string) index out of range|\w{1,60} not raised|unexpectedly None"
    r"|assert \S{1,40}(?: \S{1,40}){0,2}$"
    r"|\S{1,60} (?:!=|==|is not|not (?:less|greater) than(?: or equal to)?) \S{1,60}$"
    r"|\[Errno <n>\] (?:No such file or directory: \W?<path>|Broken pipe|Connection re)"
    r"|expected to fail, but actually passed|Unexpected success$|Caused by (?:sample|reference) input"
    r"|Error (?:compiling objects|building extension)|C\+\+ compile error|backend=\S{1,40} raised:$"
    r"|\S{1,100}(?: <\w{1,4}>)? failed!|collect<n>: |ninja: build stopped|Segmentation fault|Aborted",
    re.IGNORECASE,
)


@lru_cache(maxsize=1 << 16)  # each stage goes through all the failures
def signature(error: str) -> str:
    """Give the error less its numbers, addresses, paths, temporary names, tests, operators and data types."""
    line = strip_margin(error.strip().partition("\n")[0])[: 2 * _LONGEST]
    pieces, start = [], 0
    for named in _NAMED.finditer(line):
        pieces += [_generalise(line[start : named.start()]), named[0]]
        start = named.end()
    pieces.append(_generalise(line[start:]))
    general = " ".join("".join(pieces).replace("<path>lib", "lib").split())[:_LONGEST]
    return " ".join([general, *_EXIT_CODE.findall(line)])


def are_unrelated(failures: Sequence[Failure]) -> bool:
    """Tell whether failures are of several tests in several suites. Some suites run the same, as test_jit's do."""
    suites, tests = {failure.suite for failure in failures}, {failure.case or failure.suite for failure in failures}
    return min(len(suites), len(tests)) >= _WIDESPREAD


def list_missing_names(error: str) -> list[str]:
    """List the libraries, headers, modules and names that an error is about, less their versions."""
    return [re.sub(r".*[ ']|(?<=\.so).*", "", named) for named in _NAMED.findall(strip_margin(error))]


def is_telling(error: str) -> bool:
    """Tell whether two failures with this error are likely to have one cause."""
    return _has_own_words(signature(error))


@lru_cache(maxsize=1024)
def _has_own_words(mark: str) -> bool:
    message = _EXCEPTION.sub("", mark)
    if _SAYS_NOTHING.match(message):
        return False
    own_words = re.findall(r"[A-Za-z_]{2,}", re.sub(r"<\w{1,5}>", "", message))
    return len(own_words) >= 3 or any(len(word) >= 12 for word in own_words)


def _generalise(text: str) -> str:
    for sign, pattern, placeholder in _VARYING:
        if sign.search(text):
            text = pattern.sub(placeholder, text)
    return text
