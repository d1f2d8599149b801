"""Test ids, judged by pytest's collection on a real torch: no right one is refused, no wrong one taken in silence."""

from __future__ import annotations

import json
import os
import random
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median

from benchmarks.harness import report
from ecgen.errors import EcgenError
from ecgen.patches.apply import PatchedSource
from ecgen.patches.source import Folder
from ecgen.software import KNOWN
from ecgen.software.pytorch.tests import Tests
from ecgen.suites import CaseId
from tests.support import CACHE, ROOT, tree

# The reader of ids was written with the first list at hand. The second was only measured.
DEVELOPED_ON = """
    test_complex test_type_info test_linalg test_nn test_jit test_fx test_sparse test_unary_ufuncs test_modules
    test_optim test_dataloader test_autograd test_foreach test_ops_gradients test_typing dynamo/test_dynamic_shapes
    dynamo/test_misc functorch/test_aotdispatch nn/test_convolution torch_np/test_basic torch_np/test_ndarray_methods
    distributions/test_constraints export/test_serdes
    test_torch
"""
HELD_OUT = """
    test_reductions test_sparse_csr test_binary_ufuncs test_nestedtensor test_transformers
    test_serialization test_ao_sparsity test_package test_jit_legacy test_view_ops test_spectral_ops test_proxy_tensor
    test_masked test_dynamic_shapes test_indexing nn/test_pooling functorch/test_vmap functorch/test_control_flow
    dynamo/test_functions export/test_retraceability torch_np/numpy_tests/core/test_numeric
    distributions/test_transforms profiler/test_profiler distributed/test_store
"""
SIZED = "test_linalg test_unary_ufuncs functorch/test_aotdispatch test_nn dynamo/test_misc test_torch"
PER_SUITE = 100
_DTYPES = ["float16", "bfloat16", "float32", "float64", "complex64", "complex128", "int8", "int64", "uint8", "bool"]
_COLLECT = """
import json, sys, pytest
class Ids:
    def pytest_collection_finish(self, session):
        json.dump([item.nodeid.partition("::")[2] for item in session.items], open(sys.argv[2], "w"))
pytest.main([sys.argv[1], "--collect-only", "-qqq", "--assert=plain", "-p", "no:cacheprovider"], plugins=[Ids()])
"""


def collected(suite: str) -> list[str]:
    """`Class::case` of all that pytest finds in a suite of 2.6.0."""
    kept = CACHE / "ids" / f"{suite.replace('/', '.')}.json"
    if not kept.exists():
        subprocess.run([ROOT / "tools" / "torch-env", CACHE / "torch"], check=True)
        kept.parent.mkdir(exist_ok=True)
        variables = {name: value for name, value in os.environ.items() if name != "CI"}
        variables |= {"SANDCASTLE": "1", "PYTHONPYCACHEPREFIX": str(kept.parent / "bytecode")}
        command = [CACHE / "torch/bin/python", "-c", _COLLECT, f"{suite}.py", kept]
        subprocess.run(command, cwd=tree("2.6.0") / "test", env=variables, capture_output=True, check=True)
    return json.loads(kept.read_text())


def mistakes(case: CaseId, classes: list[str], chance: random.Random) -> Iterator[tuple[str, CaseId]]:
    """Ids that somebody might type for this one. Some of them are those of other tests."""
    name = case.case
    if dtype := re.search(rf"_({'|'.join(_DTYPES)})$", name):
        yield "other dtype", case._replace(case=f"{name[: dtype.start()]}_{chance.choice(_DTYPES)}")
        yield "dtype left out", case._replace(case=name[: dtype.start()])
    if case.cls and case.cls.endswith("CPU"):
        yield "other device", case._replace(case=name.replace("_cpu", "_cuda"))
        yield "device left out", case._replace(cls=case.cls.removesuffix("CPU"), case=name.partition("_cpu")[0])
    if classes:
        yield "other class", case._replace(cls=chance.choice(classes))
    if letters := [found.start() for found in re.finditer("[a-z]", name)][4:]:
        at = chance.choice(letters)
        yield "typo", case._replace(case=name[:at] + name[at + 1 :])
    if numbers := list(re.finditer(r"(?<=[_\[-])(\d+|True|False)", name)):
        number = chance.choice(numbers)
        yield "other parameter", case._replace(case=f"{name[: number.start()]}77{name[number.end() :]}")


def verdict(tests: Tests, case: CaseId) -> str:
    try:
        full, doubt = tests.confirm(case)
    except EcgenError:
        return "refused"
    return "warned" if doubt else "silent" if full == case else "completed"


def judged(suite: str, per_suite: int = PER_SUITE) -> Iterator[tuple[str, CaseId, str]]:
    """The kind of each id, "right" or a mistake, and what ecgen makes of it."""
    tests = KNOWN.tests(PatchedSource(Folder(tree("2.6.0"), KNOWN.layout)))
    parts = (re.fullmatch(r"(?:(\w+)::)?(.*)", name, re.S) for name in collected(suite))
    real = {CaseId(suite, *found.groups()) for found in parts}
    classes = sorted({case.cls for case in real if case.cls})
    chance = random.Random(suite)
    for case in chance.sample(sorted(real, key=str), min(per_suite, len(real))):
        yield "right", case, verdict(tests, case)
        for kind, wrong in mistakes(case, classes, chance):
            if wrong not in real:
                yield kind, wrong, verdict(tests, wrong)


def count_added_lines(suite: str, per_suite: int = 10) -> Iterator[tuple[str, int]]:
    """Yield the size of a skip and of a tolerance for some real cases, less the tolerances that `add` would refuse."""
    tests = KNOWN.tests(PatchedSource(Folder(tree("2.6.0"), KNOWN.layout)))
    names = collected(suite)
    for name in random.Random(suite).sample(names, min(per_suite, len(names))):
        case = CaseId.parse(f"{suite}::{name}")
        diffs = {"skip": tests.skip_diff([case], "Fails", "")}
        with suppress(EcgenError):
            tests.confirm_tolerance(case, 1e-3, 0)
            diffs["tolerance"] = tests.tolerance_diff(case, 1e-3, 0, "Misses by a little")
        yield from ((kind, len(re.findall(r"(?m)^\+(?!\+\+ )", diff))) for kind, diff in diffs.items() if diff)


def report_sizes(suites: list[str]) -> None:
    sizes = [size for suite in suites for size in count_added_lines(suite)]
    for wanted in ("skip", "tolerance"):
        lines = [count for kind, count in sizes if kind == wanted]
        figure = f"median {median(lines):g}; {sum(count <= 10 for count in lines)} of {len(lines)} at most 10"
        report(f"lines that a {wanted} adds", figure, median(lines) <= 10, "median at most 10")


def run(scratch: Path) -> None:
    report_sizes(SIZED.split())
    for title, suites in (("developed on", DEVELOPED_ON.split()), ("held out", HELD_OUT.split())):
        counts: dict[str, Counter[str]] = {"right": Counter(), "wrong": Counter()}
        for kind, _, answer in (row for suite in suites for row in judged(suite)):
            counts.setdefault(kind, Counter())[answer] += 1
            counts["wrong"][answer] += kind != "right"
        for kind, count in counts.items():
            figure = f"of {sum(count.values())}, " + ", ".join(
                f"{n} {answer}" for answer, n in sorted(count.items()) if n
            )
            never = "refused" if kind == "right" else "silent"
            report(f"ids, {len(suites)} suites {title}, {kind}", figure, not count[never], f"none {never}")
