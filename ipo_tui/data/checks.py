"""Checks and hashes the images that a selection wants, and notes those that fail."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from ipo_tui.data.images import UnreadableImage, check_image, file_digest
from ipo_tui.data.parallel import read_each
from ipo_tui.data.pixel_rule import Exposure, PixelRule, choose_rule, exposure_warnings
from ipo_tui.data.selection import Sample, Selection, Skipped
from ipo_tui.data.splits import Item
from ipo_tui.prompts.protocols import Progress
from ipo_tui.settings import Settings

_FILES_A_REPORT = 16


class Checker:
    """Checks and hashes the files under `root`, and remembers the results."""

    def __init__(self, root: Path, progress: Progress) -> None:
        self.root = root
        self._progress = progress
        self._digests: dict[str, str] = {}
        self._readable: set[str] = set()
        self._faults: dict[str, str] = {}
        self._exposures: dict[str, Exposure] = {}

    def pixel_rule(self, settings: Settings) -> PixelRule:
        """The pixel rule that suits the images checked so far."""
        return choose_rule(self._exposures.values(), settings)

    def with_pixel_rule(self, selection: Selection, settings: Settings) -> Selection:
        """`selection` with the rule of `pixel_rule`, and warnings of images that do not suit it."""
        rule = self.pixel_rule(settings)
        warnings = *selection.warnings, *exposure_warnings(self._exposures, rule)
        return replace(selection, pixels=rule, warnings=warnings)

    @property
    def skipped(self) -> list[Skipped]:
        return [Skipped(path, reason) for path, reason in self._faults.items()]

    def take(self, doing: str, queues: Sequence[Sequence[Item]], count: int | None) -> tuple[Sample, ...]:
        """The first `count` readable images in each class's queue; all of them if `count` is None."""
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
            readable = self.readable(doing, [path for _, path in wanted])
            for label, path in wanted:
                if path in readable:
                    taken[label].append(path)
        return tuple(
            Sample(path, label, self._digests[path]) for label, paths in enumerate(taken) for path in paths
        )

    def readable(self, doing: str, paths: Sequence[str]) -> dict[str, str]:
        """The digest of each path that is a readable image. `doing` is the progress text."""
        self._each(doing, [path for path in paths if path not in self._readable], check=True)
        return {path: self._digests[path] for path in paths if path in self._readable}

    def digests(self, doing: str, paths: Sequence[str]) -> dict[str, str]:
        """The digest of each path whose file can be read. No image is decoded."""
        self._each(doing, [path for path in paths if path not in self._digests], check=False)
        return {path: self._digests[path] for path in paths if path in self._digests}

    def _each(self, doing: str, paths: list[str], check: bool) -> None:
        if not paths:
            return
        with closing(read_each(partial(_digest, self.root, check), paths)) as results:
            self._progress(doing, 0, len(paths))
            for done, (path, result) in enumerate(zip(paths, results, strict=True), 1):
                if isinstance(result, tuple):
                    self._digests[path], exposure = result
                    if exposure:
                        self._exposures[path] = exposure
                    if check:
                        self._readable.add(path)
                else:
                    assert isinstance(result, UnreadableImage)
                    self._faults[path] = result.reason
                if done % _FILES_A_REPORT == 0 or done == len(paths):
                    self._progress(doing, done, len(paths))


def pixel_warnings(paths: Sequence[Path], rule: PixelRule) -> list[str]:
    """Warnings of the new images that a finished run's pixel rule does not suit."""
    with closing(read_each(check_image, paths)) as results:
        unsuited = {
            str(path): each
            for path, each in zip(paths, results, strict=True)
            if isinstance(each, Exposure) and exposure_warnings({"": each}, rule)
        }
    advice = "Save such files as 8-bit RGB, or make a run for them with `run --from` and those options."
    return [*exposure_warnings(unsuited, rule), advice] if unsuited else []


def _digest(root: Path, check: bool, path: str) -> tuple[str, Exposure | None]:
    exposure = check_image(root / path) if check else None
    return file_digest(root / path), exposure
