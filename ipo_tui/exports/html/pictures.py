"""Small copies of a run's images, as `data:` addresses."""

import base64
import io
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ipo_tui.datasets.edits import sides_by_path
from ipo_tui.datasets.images import load_unchanged
from ipo_tui.datasets.parallel import read_each
from ipo_tui.datasets.selection import Sample, Selection
from ipo_tui.prompts.protocols import Progress

if TYPE_CHECKING:
    from PIL.Image import Image

SMALL, LARGE = 112, 256  # pixels on the longer side


def thumbnails(selection: Selection, paths: Iterable[str], size: int, progress: Progress) -> dict[str, str]:
    """By path. A file that is gone, or is no longer the run's, has an empty address."""
    known, found = sides_by_path(selection), dict.fromkeys(paths, "")
    samples = [known[path][1] for path in found if path in known]
    bare = Selection(selection.name, selection.root, (), (), (), (), (), pixels=selection.pixels)
    results = read_each(partial(_thumbnail, bare, size), samples)
    for done, (sample, result) in enumerate(zip(samples, results, strict=True)):
        progress("Reading pictures", done, len(samples))
        found[sample.path] = result if isinstance(result, str) else ""
    return found


def address(image: "Image", format: str = "JPEG") -> str:
    """Of the pixels alone: nothing else of the user's file goes along."""
    file, copy = io.BytesIO(), image.copy()
    copy.info.clear()
    copy.save(file, format, optimize=True)
    return f"data:image/{format.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"


def _thumbnail(selection: Selection, size: int, sample: Sample) -> str:
    image = load_unchanged(Path(selection.root) / sample.path, sample.digest, selection.pixels)
    image.thumbnail((size, size))
    return address(image)
