"""Opens the images that a selection wants, on several threads, and notes those that fail."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from ipo_tui.datasets.draws import Item
from ipo_tui.datasets.images import UnreadableImage, check_image, file_digest
from ipo_tui.datasets.selection import Sample, Skipped
from ipo_tui.prompts.protocols import Progress

_BATCH = 16


class Checker:
    def __init__(self, root: Path, progress: Progress) -> None:
        self._root = root
        self._progress = progress
        self._digests: dict[str, str] = {}
        self._readable: set[str] = set()
        self._faults: dict[str, str] = {}

    @property
    def skipped(self) -> list[Skipped]:
        return [Skipped(path, reason) for path, reason in self._faults.items()]

    def take(self, doing: str, queues: Sequence[Sequence[Item]], count: int | None) -> tuple[Sample, ...]:
        """The first `count` readable images in each class's queue, or all of them."""
        taken: list[list[str]] = [[] for _ in queues]
        ends = [0] * len(queues)
        while True:
            wanted: list[tuple[int, str]] = []
            for label, queue in enumerate(queues):
                more = queue[ends[label] : None if count is None else ends[label] + count - len(taken[label])]
                ends[label] += len(more)
                wanted += ((label, item.entry.path) for item in more)
            if not wanted:
                break
            self._each(doing, self._decode, [path for _, path in wanted if path not in self._readable])
            for label, path in wanted:
                if path in self._readable:
                    taken[label].append(path)
        return tuple(
            Sample(path, label, self._digests[path]) for label, paths in enumerate(taken) for path in paths
        )

    def digests(self, doing: str, paths: Sequence[str]) -> dict[str, str]:
        """Hashes files without decoding them. Those that cannot be read are left out."""
        self._each(doing, self._hash, [path for path in paths if path not in self._digests])
        return {path: self._digests[path] for path in paths if path in self._digests}

    def _hash(self, path: str) -> None:
        if path not in self._digests:
            self._digests[path] = file_digest(self._root / path)

    def _decode(self, path: str) -> None:
        self._hash(path)
        check_image(self._root / path)
        self._readable.add(path)

    def _each(self, doing: str, work: Callable[[str], None], paths: list[str]) -> None:
        stopped = Event()

        def run(start: int) -> int:
            for path in paths[start : start + _BATCH]:
                if stopped.is_set():
                    break
                try:
                    work(path)
                except UnreadableImage as error:
                    self._faults[path] = error.reason
            return min(start + _BATCH, len(paths))

        if not paths:
            return
        self._progress(doing, 0, len(paths))
        pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
        try:
            for done in pool.map(run, range(0, len(paths), _BATCH)):
                self._progress(doing, done, len(paths))
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
