"""Image files as a run's model sees them, for readers that take only paths."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ipo_tui.datasets.images import load_image
from ipo_tui.datasets.pixel_rule import PLAIN, SHOWN, PixelRule


@contextmanager
def rendered(paths: Sequence[Path], rule: PixelRule) -> Iterator[Sequence[Path]]:
    """With no range or backdrop, the files themselves. Else 8-bit copies, which last as long as the block."""
    if rule in (PLAIN, SHOWN):
        yield paths
        return
    with tempfile.TemporaryDirectory() as folder:
        copies = [Path(folder, f"{number}.png") for number in range(len(paths))]
        for path, copy in zip(paths, copies, strict=True):
            load_image(path, rule).save(copy, compress_level=1)
        yield copies
