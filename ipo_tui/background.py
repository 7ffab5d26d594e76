"""Runs blocking calls in the background, so that their caller can report progress and give up."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")
_TICK_SECONDS = 0.2


def as_finished(
    jobs: Sequence[Callable[[threading.Event], T]], tick: Callable[[], None], at_once: int = 1
) -> Iterator[T]:
    """Runs up to `at_once` jobs in threads and yields their results. Calls `tick` while waiting.

    Each job gets an event that is set when the job should stop. After a failure no further job starts. The
    results of running jobs, which may have cost money, are yielded before the failure is raised.
    """
    unwanted = threading.Event()
    finished: queue.SimpleQueue[Future[T]] = queue.SimpleQueue()

    def run(job: Callable[[threading.Event], T]) -> None:
        outcome: Future[T] = Future()
        try:
            outcome.set_result(job(unwanted))
        except BaseException as error:
            outcome.set_exception(error)
        finished.put(outcome)

    waiting, running = list(reversed(jobs)), 0
    failure: BaseException | None = None
    try:
        while running or (waiting and not failure):
            while waiting and not failure and running < at_once:
                # Not a pool's thread, which the process would wait for at exit while a server hangs.
                threading.Thread(target=run, args=(waiting.pop(),), daemon=True).start()
                running += 1
            try:
                outcome = finished.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                tick()
                continue
            running -= 1
            if outcome.exception() is None:
                yield outcome.result()
            else:
                failure = failure or outcome.exception()
                unwanted.set()
    finally:
        unwanted.set()
    if failure:
        raise failure


def wait_for(job: Callable[[threading.Event], T], tick: Callable[[], None]) -> T:
    """Runs one job as `as_finished` does, and returns its result."""
    [result] = as_finished([job], tick)
    return result
