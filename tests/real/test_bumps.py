"""The patches of six real bumps, against what the maintainers did with them."""

import re
from collections import Counter

import pytest

from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch, encode
from ecgen.patches.port import Porter
from ecgen.patches.source import Folder
from ecgen.software import KNOWN
from tests.support import PYTORCH, parsed, tree

pytestmark = pytest.mark.real

# An easyconfig of each release, and the version of the tree that stands for it.
RELEASES = [
    ("PyTorch-1.12.1-foss-2022a.eb", "1.12.1"),
    ("PyTorch-1.13.1-foss-2022a.eb", "1.13.1"),
    ("PyTorch-2.0.1-foss-2022a.eb", "2.0.0"),
    ("PyTorch-2.1.2-foss-2023b.eb", "2.1.2"),
    ("PyTorch-2.3.0-foss-2023b.eb", "2.3.0"),
    ("PyTorch-2.6.0-foss-2024a.eb", "2.6.0"),
    ("PyTorch-2.7.1-foss-2024a-CUDA-12.6.0.eb", "2.7.1"),
]


def verdicts(easyconfig, old_tree, new_tree):
    """Each port must apply without fuzz, and leave Python that compiles."""
    old, new = (PatchedSource(Folder(tree(version), KNOWN.layout)) for version in (old_tree, new_tree))
    porter = Porter(new)
    for name in parsed(PYTORCH / easyconfig)["patches"]:
        patch = Patch.parse((PYTORCH / name).read_bytes())
        trial = new.attempt(patch)
        judgement = porter.judge(name, trial, old.apply(patch))
        if judgement.verdict in ("kept", "unverified"):
            new.keep(trial)
        if judgement.verdict == "ported":
            port = new.apply(Patch.parse(encode(judgement.diff)))
            assert not port.problem and not port.has_fuzz, name
            for path in (path for path in port.changed if path.endswith(".py")):
                compile(port.changed[path], path, "exec")
        yield name, judgement.verdict


def subject(name):
    return re.sub(r"^[^_]*_", "", name)


def test_the_six_real_bumps():
    count, singular = Counter(), None
    for (easyconfig, old_tree), (successor, new_tree) in zip(RELEASES, RELEASES[1:]):
        siblings = PYTORCH.glob(f"PyTorch-{successor.split('-')[1]}-*.eb")
        theirs = {name for path in siblings for name in parsed(path)["patches"]}
        for name, verdict in verdicts(easyconfig, old_tree, new_tree):
            fate = "remade" if subject(name) in map(subject, theirs) else "dropped"
            count["kept" if name in theirs else fate, verdict] += verdict != "unverified"
            singular = verdict if "singular-grad" in name else singular
    we_kept = sum(number for (_, ours), number in count.items() if ours == "kept")
    they_kept = sum(number for (fate, _), number in count.items() if fate == "kept")
    assert count["kept", "kept"] >= 0.92 * we_kept
    assert count["kept", "kept"] + count["kept", "ported"] >= 0.97 * they_kept
    assert count["remade", "ported"] >= 18
    assert singular == "gone"
