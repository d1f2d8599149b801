"""Shares many files among the cores, with progress."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from ecgen import progress
from ecgen.errors import EcgenError

T = TypeVar("T")
BATCH = 100  # files
FILES_FOR_A_WORKER = 200  # fewer are done before a process has started
MAX_WORKERS = 16  # which keeps the memory under 300 MB


def on_all_cores(
    description: str, work: Callable[[Sequence[Path]], list[T]], paths: Sequence[Path], max_workers: int = MAX_WORKERS
) -> list[T]:
    """Have `work` give a result for each file of each batch, and return them in the order of the files."""
    if len(paths) <= BATCH:
        return work(paths)
    batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]
    workers = min(max_workers, usable_cores(), len(paths) // FILES_FOR_A_WORKER)
    results = []
    with ExitStack() as stack:
        done: Iterator[list[T]] = map(work, batches)
        if workers > 1 and _can_fork():
            done = stack.enter_context(_forked(work, batches, workers))
        advance = stack.enter_context(progress.display.get().counting(description, len(paths)))
        for result in (result for batch in done for result in batch):
            results.append(result)
            advance()
    return results


def usable_cores() -> int:
    """Count the cores that this process may use, which under a batch system are not all."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _can_fork() -> bool:
    """Whether a fork is safe. Any other way to start a worker would import the caller's script again."""
    return threading.active_count() == 1 and not multiprocessing.current_process().daemon


@contextmanager
def _forked(
    work: Callable[[Sequence[Path]], list[T]], batches: Sequence[Sequence[Path]], workers: int
) -> Iterator[Iterator[list[T]]]:
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker)
    try:
        yield pool.map(work, batches)
    except BrokenProcessPool as error:
        raise EcgenError("a worker process was killed, perhaps for want of memory") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    """A worker is silent, leaves Ctrl-C to its parent, and does not outlive it."""
    progress.display.set(progress.Progress())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
