"""What a patch is about, from the patch alone: the tests that it changes or names, and a fingerprint of its edits."""

from __future__ import annotations

import re

from ecgen.files import sha256
from ecgen.patches.diff import Patch, encode
from ecgen.patches.outline import Kind, hunk_scope

_TEST_NAME = re.compile(r"(?<![A-Za-z0-9])test_\w{1,200}\b(?!\.py|/)", re.ASCII)
_TEST_ID = re.compile(r"(?<!\S)[\w/-]{1,200}::\w{1,200}::test\S{1,400}", re.ASCII)  # test_nn::TestNN::test_no_grad


def changed_tests(patch: Patch) -> list[str]:
    """Name the test functions whose code or decorators the patch changes."""
    names: set[str] = set()
    for diff in patch.files:
        for hunk in diff.hunks:
            for block in hunk.blocks:
                names.update(scope.name for scope in hunk_scope(hunk, block) if scope.kind is Kind.DEF)
                names.update(re.findall(r"(?m)^ *def (\w+)", "\n".join(block.removed)))
    return sorted(name for name in names if name.startswith("test"))


def named_tests(patch: Patch) -> list[str]:
    """Name the tests that the patch's description mentions, or that it adds to a list of skips."""
    names = set(_TEST_NAME.findall(re.sub(r"(?m)^ *File .*", "", patch.description)))
    names.update(_TEST_ID.findall(patch.description))
    for diff in patch.files:
        added = "\n".join(line for hunk in diff.hunks for line in hunk.lines if line[0] == "+")
        names.update(re.findall(r"""['"](test_[\w\[\].-]{1,200})(?<!\.py)['"]""", added, re.ASCII))
    return sorted(names)


def fingerprint(patch: Patch) -> str:
    """Hash the edits of a patch, whatever its description and line numbers."""
    edits = []
    for diff in patch.files:
        for block in (block for hunk in diff.hunks for block in hunk.blocks):
            # The same decorator on another test is another fix.
            anchor = "" if block.removed else next((line for line in block.after if line.strip()[:1] not in "@"), "")
            edits.append(repr((diff.likely_path, block.removed, block.added, anchor.strip())))
    return sha256(encode("\n".join(sorted(edits))))[:16] if edits else ""
