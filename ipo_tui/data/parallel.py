"""Reads many image files on every core. Run as a module, this file is one reading process.

Threads are too slow for small files, which spend most of their time in Python. `multiprocessing` would fork a
process that holds locks, or import the caller's script again. loky is slower to start, and its processes
outlive a parent that is killed.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from ipo_tui.errors import UserError

T = TypeVar("T")
R = TypeVar("R")

_MOST_READERS = 32  # each may hold a few decoded photos
_FILES_A_PROCESS = 128  # with fewer files, a process takes longer to start than it saves
_CHUNK = 16


def cores() -> int:
    """The number of cores that this process may use, which under Slurm is less than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def read_each(work: Callable[[T], R], items: Sequence[T], ahead: int = 0) -> Generator[R | UserError]:
    """Yields `work(item)`, or the `UserError` that it raised, for each item in order.

    `work` must be picklable. `ahead` further items are read before they are asked for.
    """
    readers = min(cores(), _MOST_READERS)
    in_processes = readers > 1 and len(items) >= 2 * _FILES_A_PROCESS
    readers, size = (min(readers, len(items) // _FILES_A_PROCESS), _CHUNK) if in_processes else (readers, 1)
    processes = [_start() for _ in range(readers)] if in_processes else []
    idle, own = processes.copy(), threading.local()

    def run(chunk: Sequence[T]) -> list[R | UserError]:
        if not in_processes:
            return _apply(work, chunk)
        if not hasattr(own, "process"):
            own.process = idle.pop()
        return _delegate(own.process, work, chunk)

    pool = ThreadPoolExecutor(readers, "read")
    pending: deque[Future[list[R | UserError]]] = deque()
    try:
        for start in range(0, len(items), size):
            pending.append(pool.submit(run, items[start : start + size]))
            if len(pending) > 2 * readers + ahead // size:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        for process in processes:
            process.kill()
        pool.shutdown(wait=in_processes, cancel_futures=True)
        for process in processes:
            with suppress(BrokenPipeError), process:
                pass


def _apply(work: Callable[[T], R], chunk: Sequence[T]) -> list[R | UserError]:
    results: list[R | UserError] = []
    for item in chunk:
        try:
            results.append(work(item))
        except UserError as error:
            results.append(error)
    return results


def _start() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        process_group=0,  # Ctrl-C reaches only the parent; a reader ends when its input closes
    )


def _delegate(
    process: "subprocess.Popen[bytes]", work: Callable[[T], R], chunk: Sequence[T]
) -> list[R | UserError]:
    assert process.stdin and process.stdout
    try:
        pickle.dump((work, chunk), process.stdin)
        process.stdin.flush()
        results: list[R | UserError] = pickle.load(process.stdout)
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        raise UserError(
            "A process that read images was killed, perhaps for lack of memory; try again."
        ) from None
    return results


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(_apply(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
            sys.stdout.buffer.flush()
    os._exit(0)  # an orderly exit would flush into the closed pipe
