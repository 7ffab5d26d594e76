"""Times listing and splitting 100,000 files against 10,000, as folders and as a manifest.

The clock is CPU time, the kernel's share included, so that other work on the machine matters less.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from ipo_tui.data.readers.layouts import read_catalog
from ipo_tui.data.splits import split

SIZES = (10_000, 100_000)
CLASSES = 40
REPEATS = 7


def build(folder: Path, size: int) -> None:
    """Empty files will do, since listing opens none."""
    rows = [(f"class_{index % CLASSES}", f"IMG_{index:06}.jpg") for index in range(size)]
    for label, _ in rows[:CLASSES]:
        (folder / "folders" / label).mkdir(parents=True)
    for label, name in rows:
        (folder / "folders" / label / name).touch()
    lines = (f"folders/{label}/{name},{label}\n" for label, name in rows)
    (folder / "manifest.csv").write_text("path,label\n" + "".join(lines))


def measure(dataset: Path, size: int) -> tuple[float, float, float]:
    """Seconds to list, seconds to list and split, and the longest wait for a progress report."""
    reports = [time.process_time()]

    def progress(doing: str, done: int = 0, total: int = 0, /) -> None:
        reports.append(time.process_time())

    catalog = read_catalog(str(dataset), progress)
    listed = time.process_time()
    split(catalog, 1, {}, progress)
    progress("done")
    assert len(catalog.entries) == size
    return listed - reports[0], reports[-1] - reports[0], max(b - a for a, b in pairwise(reports))


def bare_walk(folder: Path, size: int) -> tuple[float]:
    start = time.process_time()
    assert sum(len(files) for _, _, files in os.walk(folder)) == size
    return (time.process_time() - start,)


def medians(run: Callable[[Path, int], tuple[float, ...]], root: Path, name: str) -> list[list[float]]:
    """For each size, the median of each figure. The sizes take turns, so that both meet the same load."""
    rounds = [[run(root / str(size) / name, size) for size in SIZES] for _ in range(REPEATS)]
    return [list(map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def report(what: str, small: float, large: float) -> None:
    print(f"{what:32}{small:9.3f} s{large:9.3f} s{large / small:8.1f}×")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for size in SIZES:
            build(root / str(size), size)
        print(f"{'':32}{SIZES[0]:11,}{SIZES[1]:11,}")
        small, large = medians(bare_walk, root, "folders")
        report("os.walk alone", small[0], large[0])
        for name in ("folders", "manifest.csv"):
            small, large = medians(measure, root, name)
            report(f"{name}: list", small[0], large[0])
            report(f"{name}: list and split", small[1], large[1])
            print(f"{name}: at most {large[2]:.2f} s between progress reports")


if __name__ == "__main__":
    main()
