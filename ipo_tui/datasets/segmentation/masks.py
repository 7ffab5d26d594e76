"""Reads a mask: a PNG whose pixels are class indices."""

from pathlib import Path
from typing import TYPE_CHECKING

from ipo_tui.datasets.images import check_unchanged, opened
from ipo_tui.datasets.selection import Mask
from ipo_tui.errors import UserError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

IGNORED = -1
_INDICES = 2**16


def read_indices(path: Path) -> "tuple[NDArray[np.uint16], list[int] | None]":
    """[height, width], and the palette. Grey that was saved as RGB, or with alpha, counts as indices."""
    import numpy as np

    with opened(path) as image:
        values, palette = np.asarray(image), image.getpalette()
        channels = 1 if image.mode in ("LA", "PA") else 3
    if values.ndim == 3:
        if (values[..., :channels] != values[..., :1]).any():
            raise UserError(
                f"{path} holds colours, not class indices; export the masks with one index a class."
            )
        values = values[..., 0]
    return values.astype(np.uint16), palette


def read_labels(root: Path, mask: Mask) -> "NDArray[np.int16]":
    """Each pixel's class [height, width], or `IGNORED`."""
    import numpy as np

    check_unchanged(root / mask.path, mask.digest)
    classes = np.full(_INDICES, IGNORED, np.int16)
    for index, label in mask.legend:
        classes[index] = label
    return classes[read_indices(root / mask.path)[0]]
