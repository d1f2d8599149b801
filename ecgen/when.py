"""The conditions that limit a skip or a tolerance, as `--when` spells them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.target import parse_arch
from ecgen.text import slug

LACKS = "no-"
FEATURES = ("cuda", "cudnn", "fbgemm", "lapack", "magma", "mkl", "mkldnn", "nccl", "qnnpack")
CPUS = ("avx2", "avx512", "default", "sve256", "vsx")
_SYNONYMS = {"gpu": "cuda", "gpus": "cuda", "onednn": "mkldnn"}
_COMPARISON = re.compile(r"([A-Za-z0-9][\w.-]*) *(==?|!=|<=?|>=?) *(\S.*)", re.A)
_MODULE = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*", re.A)
_OPERATOR_WORDS = {"=": "", "==": "", "!=": "not", "<": "below", "<=": "up-to", ">": "above", ">=": "from"}
_NUMBER = r"(?:0|[1-9][0-9]{0,5})"
_MAX_LENGTH = 100


class _Values(NamedTuple):
    pattern: str
    example: str
    has_order: bool = True


_PACKAGE = _Values(r"[0-9]+(?:\.[0-9]+)*(?:(?:a|b|rc)[0-9]+)?(?:\.post[0-9]+)?(?:\.dev[0-9]+)?", "2.3")
_SUBJECTS = {
    "arch": _Values(r"[\w-]+", "POWER", has_order=False),
    "cpu": _Values(f"(?i:{'|'.join(CPUS)})", " or ".join(CPUS), has_order=False),
    "gpu": _Values(r"[A-Za-z0-9]+(?:[ -][A-Za-z0-9]+)*", "H100", has_order=False),
    "gpus": _Values(_NUMBER, "4"),
    "capability": _Values(r"[1-9][0-9]?\.[0-9]|[1-9]|1[0-9]", "8.0"),
    "cuda": _Values(rf"{_NUMBER}(?:\.{_NUMBER}(?:\.0)?)?", "12.8"),  # torch knows no third number
    "python": _Values(rf"{_NUMBER}(?:\.{_NUMBER}){{0,2}}", "3.13"),
}


class Condition(NamedTuple):
    """One fact about the machine or the build that runs a test."""

    subject: str  # a word of the grammar, a package, or a module
    operator: str  # a comparison, or LACKS
    value: str = ""

    @classmethod
    def parse(cls, spelling: str) -> Condition:
        text = spelling.strip()
        if len(text) > _MAX_LENGTH:
            raise EcgenError(f"a condition has at most {_MAX_LENGTH} characters")
        if match := _COMPARISON.fullmatch(text):
            return _parse_comparison(*match.groups())
        name = text[len(LACKS) :]
        if not (text.lower().startswith(LACKS) and _MODULE.fullmatch(name)):
            examples = "no-cuda, no-MODULE, gpu=H100, capability<8.0, gpus>4, cpu=avx2, arch=POWER or numpy>=2.3"
            raise EcgenError(f"{spelling!r} is not a condition such as {examples}. In a shell, quote < and >")
        feature = _SYNONYMS.get(name.lower(), name.lower())
        _refuse_misspelling(feature, FEATURES)
        return cls(feature if feature in FEATURES else name, LACKS)

    def __str__(self) -> str:
        return LACKS + self.subject if self.operator == LACKS else "".join(self)


def parse_conditions(spellings: Iterable[str]) -> tuple[str, ...]:
    """Return each condition once, in its usual spelling and in a fixed order."""
    return tuple(sorted({str(Condition.parse(spelling)) for spelling in spellings}))


def describe_limits(arch: str, when: Sequence[str]) -> str:
    """Return the end of a sentence, such as ` on POWER when no-mkl`. It is empty if nothing limits a fix."""
    return (f" on {arch}" if arch else "") + (f" when {' and '.join(when)}" if when else "")


def slug_of_limits(arch: str, when: Sequence[str]) -> str:
    """Return the end of a file's name, such as `-on-POWER-when-numpy-from-2.3`."""
    words = re.sub(r"[<>=!]+", lambda sign: f" {_OPERATOR_WORDS[sign[0]]} ", describe_limits(arch, when))
    return f"-{slug(words[:64])}" if words else ""


def _parse_comparison(name: str, operator: str, value: str) -> Condition:
    subject = name.lower()
    _refuse_misspelling(subject, list(_SUBJECTS))
    values = _SUBJECTS.get(subject, _PACKAGE)
    if not re.fullmatch(values.pattern, value, re.A):
        raise EcgenError(f"the condition on {name} takes a value such as {values.example}, and not {value!r}")
    if not values.has_order and operator not in ("=", "==", "!="):
        raise EcgenError(f"the condition on {name} takes = or !=, and not {operator}")
    if operator in ("=", "=="):
        operator = "==" if values.has_order else "="
    if subject == "arch":
        value = parse_arch(value)
    return Condition(subject, operator, value.lower() if subject == "cpu" else value)


def _refuse_misspelling(name: str, words: Sequence[str]) -> None:
    """Refuse a slip such as `no-cdua`, which as the name of a module would hold on every machine."""
    shuffled = [word for word in words if sorted(word) == sorted(name)]
    meant = shuffled or difflib.get_close_matches(name, words, 1, 0.85)
    if meant and name not in words:
        raise EcgenError(f"there is no condition on {name}; did you mean {meant[0]}?")
