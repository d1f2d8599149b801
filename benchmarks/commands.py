"""Times the everyday commands beside eb, and at ten times the load."""

from __future__ import annotations

import shutil
from pathlib import Path

from benchmarks.harness import checkout, ecgen, fresh, report, side_by_side
from tests.support import PYTORCH, ROOT, SOURCE_BUILDS, without

NAME = "PyTorch-2.0.1-foss-2022a.eb"
PATCH = "PyTorch-2.0.1_ignore_unexpected_success_in_test_torchinductor_opinfo.patch"


def speed(scratch: Path) -> None:
    def prepare() -> Path:
        folder = fresh(scratch)
        (folder / NAME).write_bytes(without((PYTORCH / NAME).read_bytes(), PATCH))
        (folder / "pytorch-v2.0.1.tar.gz").write_text("eb only hashes it")
        shutil.copy(PYTORCH / "PyTorch-2.0.1-foss-2022b.eb", folder)
        return checkout(folder)

    inject = ["eb", "--fetch", "--inject-checksums", "sha256", "--force", NAME]
    update, peer = side_by_side([["ecgen", "update", NAME], inject], prepare)
    ratio = peer.seconds / update.seconds
    figure = f"{update.seconds:.2f} s, {ratio:.1f} times as fast as eb --inject-checksums ({peer.seconds:.2f} s)"
    report("update with its commit", figure, ratio >= 1.3, "1.3")
    report("its memory", f"{update.megabytes:.0f} MB")


def _load(folder: Path, times: int) -> list[object]:
    """Copies of every easyconfig under other version suffixes, and of all the knowledge under other names."""
    knowledge = folder / "knowledge"
    for copy in range(times):
        (knowledge / str(copy)).mkdir(parents=True)
        for path in SOURCE_BUILDS:
            (folder / f"{path.stem}-{copy}.eb").write_text(f"{path.read_text()}versionprefix = '{copy}-'\n")
        for path in (ROOT / "knowledge" / "curated").iterdir():
            text = path.read_text().replace('\nid = "', f'\nid = "{copy}-').replace('suite = "', f'suite = "x{copy}_')
            (knowledge / str(copy) / path.name).write_text(text)
        for path in (ROOT / "knowledge" / "observed").iterdir():
            (knowledge / str(copy) / path.name).write_text(path.read_text().replace('.eb"', f'-seen{copy}.eb"'))
    return [folder, "--no-builtin-knowledge", "--knowledge", knowledge]


def scaling(scratch: Path) -> None:
    loads = [_load(fresh(scratch), times) for times in (1, 10)]

    def growth(name: str, command: list[str], more_work: float = 1) -> None:
        one, ten = side_by_side([["ecgen", *command, *load] for load in loads], lambda: scratch, rounds=3)
        time, memory = ten.seconds / one.seconds, ten.megabytes / one.megabytes
        figure = f"{time:.1f} times the time ({one.seconds:.2f} to {ten.seconds:.2f} s), {memory:.1f} times the memory"
        if more_work != 1:
            figure += f"; {time / more_work:.2f} times the time for each change"
        report(f"{name} at ten times the load", figure, max(time / more_work, memory) <= 10, "at most 10")

    growth("check", ["check"])
    growth("update --only", ["update", "--only", "0-doctests-need-xdoctest", "--dry-run"])
    # Ten times the files each get ten times the fixes.
    results = (ecgen("update", "--dry-run", *load)["easyconfigs"] for load in loads)
    few, many = (sum(len(edited["changes"]) for edited in result) for result in results)
    growth(f"update with {few} and then {many} changes", ["update", "--dry-run"], many / few)
