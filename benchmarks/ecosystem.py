"""Adds a patch to every easyconfig of upstream's, and lets EasyBuild's parser and easyblocks judge the result."""

from __future__ import annotations

from collections import Counter
from functools import cache
from multiprocessing import Pool
from pathlib import Path

from benchmarks.harness import report
from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.editor import rewrite
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.workspace.ordering import sorted_position
from tests.support import EASYCONFIGS, parsed, style_errors

NAME, CHECKSUM = "example-1.0_fix-a-problem-with-a-long-name.patch", "5e" * 32


def all_easyconfigs() -> list[Path]:
    return sorted(path for path in EASYCONFIGS.glob("*/*/*.eb") if "__archive__" not in path.parts)


@cache
def _is_bundle(easyblock: str | None, name: str) -> bool:
    from easybuild.easyblocks.generic.bundle import Bundle
    from easybuild.framework.easyconfig.easyconfig import get_easyblock_class

    found = get_easyblock_class(easyblock, name=name, error_on_failed_import=False, error_on_missing_easyblock=False)
    return isinstance(found, type) and issubclass(found, Bundle)


def judge(path: Path) -> str:
    """One of right, restyled, bundle, refused and wrong."""
    old = parsed(path)
    is_bundle = _is_bundle(old.get("easyblock"), "" if "easyblock" in old else old["name"])
    try:
        easyconfig = Easyconfig.read(path)
        draft = Draft(easyconfig)
        draft.add_patch(NAME, CHECKSUM, sorted_position([patch.name for patch in easyconfig.patches], NAME))
        text = rewrite(easyconfig, draft.edits).text
    except EcgenError:
        return "bundle" if is_bundle else "refused"
    new = parsed(text)
    position = new["patches"].index(NAME)
    at = sum(len(new.get(name, ())) for name in ("sources", "data_sources", "crates")) + position
    del new["patches"][position]
    checksum = draft.side_files.get("checksums.json", b"").count(CHECKSUM.encode()) or new["checksums"].pop(at)
    if not old.get("checksums") and not any(new.get("checksums", ())):
        new["checksums"] = []  # only the places that were kept free for the sources
    empty = {"patches": [], "checksums": []}
    rest = iter(text)
    keeps_every_byte = all(byte in rest for byte in b"".join(easyconfig.text.split()))
    if (
        is_bundle
        or checksum not in (1, CHECKSUM, {NAME: CHECKSUM})
        or empty | new != empty | old
        or not keeps_every_byte
    ):
        return "wrong"
    return "restyled" if set(style_errors(text)) - set(style_errors(easyconfig.text)) else "right"


def run(_: Path) -> None:
    paths = all_easyconfigs()
    with Pool() as pool:
        verdicts = dict(zip(paths, pool.map(judge, paths, chunksize=50)))
    count = Counter(verdicts.values())
    share = count["refused"] / (len(paths) - count["bundle"])
    wrong = [path.name for path, verdict in verdicts.items() if verdict == "wrong"]
    report(f"add --patch on {len(paths)} easyconfigs, wrong", str(wrong[:10] or 0), not wrong, "none")
    report("refused", f"{count['refused']} ({share:.2%}), and {count['bundle']} bundles", share < 0.02, "under 2%")
    report("right, but with a new pycodestyle finding", str([p.name for p in paths if verdicts[p] == "restyled"] or 0))
