"""What the tests of easybuild-easyconfigs demand of a pull request. docs/rules.md has a row for every rule."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ecgen.easyconfig.arch import readings
from ecgen.easyconfig.edits import is_same_value
from ecgen.easyconfig.entries import BOTH_LISTS
from ecgen.easyconfig.expressions import CannotEvaluate, NotDetermined
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.rules import UNREADABLE, not_checked, report_fault
from ecgen.rules.contrib import dependencies, files, generation, parameters, python, style
from ecgen.rules.contrib.upstream import Contribution, Upstream, find_upstream_checkout
from ecgen.rules.inputs import Fault, ReportedFault, error

__all__ = ["OUTDATED_FORMS", "RULES", "Contribution", "contrib_faults", "find_upstream_checkout", "rules_for_edit"]

RULES = files.RULES | style.RULES | parameters.RULES | python.RULES | dependencies.RULES | generation.RULES
# Their repairs only write in today's form what the file says already.
OUTDATED_FORMS = (
    *("parameter-redundant", "parameter-deprecated", "source-url-default"),
    *("build-option", "module-path", "python-user-site"),
)
# The commands tell of a new name, an unknown parameter and a missing dependency themselves.
_NOT_FOR_EDITS = (*files.RULES, "parameter-unknown", "dependency-missing")
_GRAPH = ("toolchain", *BOTH_LISTS)
_OF_THE_WHOLE_GRAPH = ("dependency-elsewhere", "dependency-conflict", "dependency-version")


def contrib_faults(
    easyconfig: Easyconfig, contribution: Contribution, codes: Iterable[str] = RULES
) -> Iterator[ReportedFault]:
    """Yield the faults for which upstream would reject the easyconfig."""
    reading = readings(easyconfig)[0]  # upstream's CI runs on x86_64 alone
    upstream = contribution.upstream_of(easyconfig)
    for rule in codes:
        for code, fault in _run_rule(rule, reading, upstream):
            yield report_fault(easyconfig, code, fault)


def _run_rule(code: str, easyconfig: Easyconfig, upstream: Upstream) -> list[tuple[str, Fault]]:
    try:
        return [(code, fault) for fault in RULES[code](easyconfig, upstream)]
    except (NotDetermined, CannotEvaluate) as unknown:
        cause = f"not checked: {unknown.message if isinstance(unknown, NotDetermined) else unknown.cause}"
        return [(not_checked.CODE, Fault(unknown.line, f"{code} is {cause}", file=code, shared_cause=f"are {cause}"))]
    except EcgenError as problem:
        is_own = problem.path == str(easyconfig.path)
        return [(UNREADABLE, error(problem.line, problem.message) if is_own else error(None, str(problem)))]


def rules_for_edit(old: Easyconfig, new: Easyconfig) -> list[str]:
    """Return the codes of the rules that an edit may have broken. Those that read other easyconfigs are slow."""
    has_same_graph = all(is_same_value(old.values.get(name), new.values.get(name)) for name in _GRAPH)
    left_out = _NOT_FOR_EDITS + (_OF_THE_WHOLE_GRAPH if has_same_graph else ())
    return [code for code in RULES if code not in left_out]
