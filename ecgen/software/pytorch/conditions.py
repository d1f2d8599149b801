"""Conditions as PyTorch's tests spell them: written for one version, and read from a later one."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from ecgen.patches.apply import PatchedSource
from ecgen.software.pytorch.test_files import argument, last_name
from ecgen.when import LACKS, Condition

UTILS = "torch.testing._internal.common_utils"
_CUDA = "torch.testing._internal.common_cuda"
# What os.uname().machine says, where that is not the key of excluded_tests in lower case.
# `platform` will not do: in some suites it is sys.platform.
_MACHINES = {"POWER": "ppc64le", "AArch32": "armv7l"}
_ARCH_FLAGS = {"POWER": "IS_PPC", "AArch64": "IS_ARM64", "x86_64": "IS_X86"}
_HAS_FEATURE = {
    "cuda": "torch.cuda.is_available()",
    "cudnn": "torch.backends.cudnn.is_available()",
    "fbgemm": '"fbgemm" in torch.backends.quantized.supported_engines',
    "lapack": "torch._C.has_lapack",
    "magma": "torch.cuda.has_magma",
    "mkl": "torch.backends.mkl.is_available()",
    "mkldnn": "torch.backends.mkldnn.is_available()",
    "nccl": "(torch.distributed.is_available() and torch.distributed.is_nccl_available())",
    "qnnpack": '"qnnpack" in torch.backends.quantized.supported_engines',
}
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_COMPARED = {
    "python": r"sys\.version_info(?:\[:\d\])?",
    "gpus": r"torch\.(?:cuda|accelerator)\.device_count\(\)",
    "capability": r"torch\.cuda\.get_device_capability\(0?\)",
    "cuda": r"_get_torch_cuda_version\(\)",
}
_NEEDS_FEATURE = re.compile(r"(?i)(?:skip(?:CPU|CUDA)?_?if_?no|requires?)_?(\w+)")
_SKIP_STATEMENT = re.compile(r"(?:raise |return )?(?:self\.skipTest|(?:unittest\.)?SkipTest|pytest\.skip)\b")
_MAX_EXPRESSION_LINES = 20
_MAX_ERROR = 150
# What an error says of the machine or the build, the most telling first.
_SIGNS = {
    r"No module named '(\w+)'": r"no-\1",
    r"(?:capability|architecture)[^\d\n]{0,30}(?:>=|at least|least of) \(?(\d+)[.,] ?(\d)": r"capability<\1.\2",
    r"\bsm_?(\d+)(\d)(?:\+| (?:or|and) (?:higher|later|newer|above))": r"capability<\1.\2",
    r"(?:needs?|requires?) (?:at least )?([1-9]\d*)\+? (?:CUDA devices|GPUs)": r"gpus<\1",
    r"(?:requires?|needs?) CUDA (?:>= ?|at least )?(\d+\.\d+)": r"cuda<\1",
    r"not (?:yet )?supported (?:on|in|for|with) Python (3\.\d+)\+|Python (3\.\d+)\+ (?:is )?not": r"python>=\1\2",
    r"(?:not|n't) (?:yet )?(?:supported|implemented|available) (?:on|for) (aarch64|arm64|ppc64(?:le)?)\b": r"arch=\1",
    r"not compiled with CUDA|no (?:NVIDIA driver|CUDA GPUs|GPUs found)|module 'torch\.cpu' has no attribute"
    r"|from the 'CUDA' backend|without ATen_cuda|module 'torch\._C' has no attribute '_cuda": "no-cuda",
    r"NoQEngine": "no-fbgemm",
}
# 'mkl._mkl_linear' not found
_FEATURE_WORD = re.compile(
    r"(?i)(?<![a-z])(mkl-?dnn|onednn|mkl|fbgemm|qnnpack|lapack|magma|nccl|cudnn|cuda|gpu)(?![a-z])"
)

Alternatives = list[tuple[str, ...]]  # a test is skipped if all the conditions of any one hold


def defines(source: PatchedSource, dotted: str, containing: str = "") -> bool:
    """Whether this version has that name at the top of that module, on a line with this text."""
    module, _, name = dotted.rpartition(".")
    code = (source.read(f"{module.replace('.', '/')}.py") or b"").decode(errors="replace")
    return bool(re.search(rf"(?m)^(?:class |def )?{name}\b.*{re.escape(containing)}", code))


def write_conditions(source: PatchedSource, arch: str, when: Sequence[str]) -> list[str]:
    """Return expressions that are all true where the conditions hold. Names are in full, as if nothing was imported."""
    conditions = [Condition.parse(spelling) for spelling in (*([f"arch={arch}"] if arch else []), *when)]
    return list(dict.fromkeys(code for condition in conditions for code in _write_condition(source, condition)))


def _write_condition(source: PatchedSource, condition: Condition) -> list[str]:
    subject, operator, value = condition
    has_gpu, negation = _write_feature(source, "cuda"), "not " if operator == "!=" else ""
    if operator == LACKS:
        return [_write_lack(source, subject)]
    if subject == "arch":
        machine, flag = _MACHINES.get(value, value.lower()), f"{UTILS}.{_ARCH_FLAGS.get(value)}"
        if defines(source, flag, machine):  # the IS_ARM64 of 2.1 is only true on a Mac
            return [negation + flag]
        return [f'os.uname().machine {"!=" if negation else "=="} "{machine}"']
    if subject == "cpu":
        name = "(?:DEFAULT|NO AVX)" if value == "default" else value.upper()
        if value == "default" or _is_before_cpu_backend(source):
            return [f'{negation}re.search("CPU capability usage: {name}", torch.__config__.show())']
        return [f'torch.backends.cpu.get_cpu_capability() {"!=" if negation else "=="} "{name}"']
    if subject == "gpu":
        return [has_gpu, f'{negation}re.search(r"(?i)\\b{value}\\b", torch.cuda.get_device_name())']
    if subject == "gpus":
        return [f"torch.cuda.device_count() {operator} {value}"]
    if subject == "capability":
        major, minor = f"{value}.0".split(".")[:2]
        flag = f"{_CUDA}.SM{major}{minor}OrLater"
        if operator in (">=", "<") and defines(source, flag):
            return [flag] if operator == ">=" else [has_gpu, f"not {flag}"]
        return [has_gpu, _compare("torch.cuda.get_device_capability()", operator, value)]
    if subject == "cuda":
        version = 'tuple(map(int, torch.version.cuda.split(".")))'
        if defines(source, f"{_CUDA}._get_torch_cuda_version"):
            version = f"{_CUDA}._get_torch_cuda_version()"
        return ["torch.version.cuda", _compare(version, operator, ".".join(value.split(".")[:2]))]
    if subject == "python":
        return [_compare("sys.version_info", operator, value)]
    installed = f'packaging.version.Version(importlib.metadata.version("{subject}"))'
    return [
        f'any(importlib.metadata.distributions(name="{subject}"))',
        f'{installed} {operator} packaging.version.Version("{value}")',
    ]


def _write_feature(source: PatchedSource, feature: str) -> str:
    flag = f"{UTILS}.TEST_{feature.upper()}"
    return flag if defines(source, flag, _HAS_FEATURE[feature]) else _HAS_FEATURE[feature]


def _write_lack(source: PatchedSource, name: str) -> str:
    if name in _HAS_FEATURE:
        code = _write_feature(source, name)
        return code.replace(" in ", " not in ") if " in " in code else f"not {code}"
    # find_spec raises for a module whose package is missing.
    specs = [f'importlib.util.find_spec("{part}")' for part in itertools.accumulate(name.split("."), "{}.{}".format)]
    return f"not {specs[0]}" if len(specs) == 1 else f"not ({' and '.join(specs)})"


def _is_before_cpu_backend(source: PatchedSource) -> bool:
    return source.is_file("torch/backends/__init__.py") and not source.is_file("torch/backends/cpu/__init__.py")


def _compare(numbers: str, operator: str, version: str) -> str:
    """Compare only as many numbers as the version has, so that 3.13.1 is not above 3.13."""
    wanted = tuple(map(int, version.split(".")))
    return f"{numbers}{'' if operator in ('<', '>=') else f'[:{len(wanted)}]'} {operator} {wanted}"


def guess_conditions(error: str, test_name: str) -> list[str]:
    """Return the conditions that an error states, and then the lack of each feature that it or the test names."""
    stated = [match.expand(sign) for pattern, sign in _SIGNS.items() if (match := re.search(pattern, error, re.I))]
    # The end of a long error may quote any amount of code.
    words = _FEATURE_WORD.findall(f"{error[:_MAX_ERROR]} {test_name}")
    return list(dict.fromkeys([*stated, *filter(None, (_read_feature(word.replace("-", "")) for word in words))]))


def conditions_in(lines: Iterable[str]) -> tuple[str, ...] | None:
    """Return the conditions under which lines of Python skip a test: none for everywhere, and None for no skip.

    What `--when` cannot say comes as it is written, and so does a choice between conditions.
    """
    alternatives = find_skips(lines)
    if len(alternatives) <= 1 or () in alternatives:
        return min(alternatives, default=None)
    return (" or ".join(" and ".join(conditions) for conditions in alternatives),)


def find_skips(lines: Iterable[str]) -> Alternatives:
    """Return each set of conditions under which lines of Python skip a test. They need not be whole statements."""
    return list(dict.fromkeys(tuple(sorted(set(conditions))) for conditions in _read_skips(list(lines))))


def _read_skips(lines: list[str]) -> Iterator[tuple[str, ...]]:
    enclosing: dict[int, Alternatives] = {}  # the conditions of each open block, by its indentation
    for number, line in enumerate(lines):
        text, depth = line.strip(), len(line) - len(line.lstrip())
        if not text or text.startswith(("#", ")")):
            continue
        enclosing = {outer: conditions for outer, conditions in enclosing.items() if outer < depth}
        start = re.match(r"(?:el)?if\b|@|(?=DecorateInfo\()", text)
        node = _parse_expression([text[start.end() :], *lines[number + 1 :]]) if start else None
        if start and node and start[0].endswith("if"):
            enclosing[depth] = _read_expression(node, True)
        elif re.match(r"(?:else|except)\b", text):
            enclosing[depth] = [(text.rstrip(":"),)]
        elif node:
            yield from _all_of([*enclosing.values(), _read_decorator(node)])
        elif _SKIP_STATEMENT.match(text):
            yield from _all_of(list(enclosing.values()))


def _parse_expression(lines: list[str]) -> ast.expr | None:
    """Return the expression with which the lines begin."""
    for count in range(1, _MAX_EXPRESSION_LINES):
        code = re.sub(r"[:,]\s*(?:#.*)?$", "", "\n".join(lines[:count]).strip())
        try:
            return ast.parse(code, mode="eval").body
        except (SyntaxError, ValueError):
            continue
    return None


def _read_decorator(node: ast.expr) -> Alternatives:
    name, first = last_name(node), argument(node, 0, "condition") if isinstance(node, ast.Call) else None
    if isinstance(node, ast.Call) and first and name in ("DecorateInfo", "decorateIf"):
        limit = argument(node, None, "active_if") if name == "DecorateInfo" else argument(node, 1, "predicate_fn")
        return _all_of([_read_decorator(first), _read_expression(limit, True) if limit else [()]])
    if first and re.fullmatch(
        r"(?i)skip(?:CPU|CUDA)?if|skipUnless|skip_but_pass_in_sandcastle_if|sandcastle_skip_if", name
    ):
        return _read_expression(first, name != "skipUnless")
    if name in ("skip", "skip_but_pass_in_sandcastle", "expectedFailure"):
        return [()]
    if name == "skip_if_lt_x_gpu" and first:
        return [(f"gpus<{ast.unparse(first)}",)]
    need = _NEEDS_FEATURE.fullmatch(name)
    if need and (lack := _read_feature(need[1])):
        return [(lack,)]
    return [(name,)] if re.match(r"(?i)skip|requires?|only|xfail|expectedFailure", name) else []


def _read_expression(node: ast.expr, is_true: bool) -> Alternatives:
    """Return the conditions under which an expression has this truth."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return _read_expression(node.operand, not is_true)
    if isinstance(node, ast.BoolOp):
        parts = [_read_expression(value, is_true) for value in node.values]
        return _all_of(parts) if isinstance(node.op, ast.And) == is_true else list(itertools.chain(*parts))
    if isinstance(node, ast.Constant):
        return [()] if bool(node.value) == is_true else []
    code = ast.unparse(node)
    return [(_read_fact(code, is_true) or (code if is_true else f"not {code}"),)]


def _read_fact(code: str, is_true: bool) -> str | None:
    name = code.rpartition(".")[2]
    if arch := next((arch for arch, flag in _ARCH_FLAGS.items() if flag == name), None):
        return f"arch{'=' if is_true else '!='}{arch}"
    if match := re.fullmatch(r"IS_([AHB]\d00)", name):
        return f"gpu{'=' if is_true else '!='}{match[1]}"
    if match := re.fullmatch(r"SM(\d+)(\d)OrLater", name):
        return f"capability{'>=' if is_true else '<'}{match[1]}.{match[2]}"
    if name == "TEST_MULTIGPU":
        return "gpus>=2" if is_true else "gpus<2"
    for subject, pattern in _COMPARED.items():
        if match := re.fullmatch(rf"{pattern} ([<>]=?|[=!]=) \(?(\d+(?:, \d+)*),?\)?", code):
            return f"{subject}{match[1] if is_true else _OPPOSITES[match[1]]}{match[2].replace(', ', '.')}"
    flag = re.fullmatch(
        r"(?:TEST|HAS|RUN)_(\w+)|torch\.(?:backends\.)?(\w+)\.is_available\(\)|torch\._C\._?has_(\w+)", code
    )
    return _read_feature("".join(flag.groups(""))) if flag and not is_true else None


def _read_feature(word: str) -> str | None:
    name = {"gpu": "cuda", "onednn": "mkldnn"}.get(word.lower(), word.lower())
    is_module = name in ("numpy", "scipy", "sympy", "z3", "tensorboard", "torchvision", "triton", "numba", "dill")
    return LACKS + name if name in _HAS_FEATURE or is_module else None


def _all_of(parts: list[Alternatives]) -> Alternatives:
    return [tuple(itertools.chain(*choice)) for choice in itertools.islice(itertools.product(*parts), 64)]
