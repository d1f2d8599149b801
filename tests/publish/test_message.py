"""The subject of a commit."""

import pytest

from ecgen.publish.message import commit_subject
from ecgen.results import BumpedEasyconfig, Change, EditedEasyconfig

STEM = "PyTorch-2.9.1-foss-2025a-CUDA-12.8.0"
KINDS = "patch exclusion env dependency build-dependency parameter"


def edited(kinds, stem=STEM):
    changes = tuple(Change.of(kind, f"v{number}", "") for number, kind in enumerate(kinds.split()))
    return EditedEasyconfig(f"{stem}.eb", changes, (), (), f"{stem}.eb", "")


@pytest.mark.parametrize(
    ("reports", "expected"),
    [
        ([edited("patch patch env")], f"add 2 patches and 1 variable to {STEM}"),
        ([edited(KINDS)], f"add 6 fixes to {STEM}"),
        ([edited("patch dropped-dependency")], f"update {STEM}: add 1 patch; remove 1 dependency"),
        ([edited(f"{KINDS} dropped-patch")], f"update {STEM}"),
        ([edited("patch"), edited("patch", "PyTorch-2.6.0")], "add v0 to 2 PyTorch easyconfigs"),
        ([edited("dropped-patch"), edited("dropped-patch", "zlib-1")], "remove v0 from 2 easyconfigs"),
        ([edited("patch", "x" * 200)], f"add 1 fix to {'x' * 84}..."),
    ],
)
def test_an_edit(reports, expected):
    assert commit_subject(reports, []) == expected


@pytest.mark.parametrize(("count", "end"), [(0, ""), (1, " and patches: 0.patch"), (18, " and 18 patches")])
def test_a_bump(count, end):
    bumped = BumpedEasyconfig(f"{STEM}.eb", (), (), (), "old.eb", "", ())
    assert (
        commit_subject([bumped], [f"{number}.patch" for number in range(count)])
        == f"adding easyconfigs: {STEM}.eb{end}"
    )
