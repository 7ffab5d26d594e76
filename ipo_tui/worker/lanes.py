"""The worker's threads, and the order in which they get the device."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ipo_tui.errors import Cancelled


@dataclass(frozen=True)
class Task:
    work: Callable[[], None]
    wanted: Callable[[], bool] = lambda: True


class Lane(threading.Thread):
    """Does its jobs in order, and stands still whenever a lane ahead of it has work."""

    def __init__(self, ahead: tuple["Lane", ...], device: "SharedDevice | None" = None) -> None:
        super().__init__(daemon=True)
        self._device = device or SharedDevice()
        self.doing: tuple[str, int, int] | None = None
        self.crash: Exception | None = None
        self._ahead = ahead
        self._jobs: queue.Queue[Task | None] = queue.Queue()
        self._job: Task | None = None
        self._closed = False

    @property
    def busy(self) -> bool:
        return bool(self._jobs.unfinished_tasks)

    def add(self, job: Task) -> None:
        self._jobs.put(job)

    def close(self) -> None:
        self._closed = True
        self._jobs.put(None)

    def run(self) -> None:
        while job := self._jobs.get():
            self._job = job
            try:
                with suppress(Cancelled):
                    self.give_way()
                    job.work()
            except Exception as error:  # jobs report their own errors, so this one could not be stored
                self.crash = error
            finally:
                self.doing = None
                self._device.leave(self)
                self._jobs.task_done()

    def give_way(self) -> None:
        while True:
            free = not any(lane.busy for lane in self._ahead)
            if self._closed or (self._job and not self._job.wanted()):
                raise Cancelled
            if not free:
                self._device.leave(self)
            elif self._device.enter(self):
                return
            time.sleep(0.01)


class SharedDevice:
    """Which lanes are at work. While `exclusive` holds, a lane starts only once the others have stopped."""

    def __init__(self, exclusive: Callable[[], bool] = lambda: False) -> None:
        self._exclusive, self._lock = exclusive, threading.Lock()
        self._working: set[Lane] = set()

    def enter(self, lane: Lane) -> bool:
        with self._lock:
            self._working.discard(lane)
            if self._working and self._exclusive():
                return False
            self._working.add(lane)
            return True

    def leave(self, lane: Lane) -> None:
        with self._lock:
            self._working.discard(lane)


class Lanes:
    def __init__(self, exclusive: Callable[[], bool] = lambda: False) -> None:
        device = SharedDevice(exclusive)
        self.interactive = Lane((), device)  # what a person types and decides
        self.analysis = Lane((self.interactive,), device)
        self.test = Lane((self.interactive, self.analysis), device)
        self.search = Lane((self.interactive, self.analysis, self.test), device)
        self.all = self.interactive, self.analysis, self.test, self.search

    def progress(self, doing: str, done: int = 0, total: int = 0, /) -> None:
        """The one callback of all models: it reports, gives way and cancels for the lane that calls it."""
        if isinstance(lane := threading.current_thread(), Lane):
            lane.doing = doing, done, total
            lane.give_way()

    @property
    def doing(self) -> tuple[str, int, int]:
        return next(filter(None, (lane.doing for lane in self.all)), ("", 0, 0))
