"""Masks: PNG files of class indices, read and painted."""

import colorsys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ipo_tui.data.images import check_unchanged, opened
from ipo_tui.data.selection import Mask, Selection
from ipo_tui.errors import UserError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image


IGNORED = -1
_INDICES = 2**16

Colour = tuple[int, int, int]
BACKGROUND_COLOUR, IGNORED_COLOUR = (0, 0, 0), (128, 128, 128)


def read_indices(path: Path) -> "tuple[NDArray[np.uint16], list[int] | None]":
    """A mask's indices [height, width] and its palette. Grey saved as RGB or with alpha is read too."""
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


def class_colours(selection: Selection) -> list[Colour]:
    """A colour for each class. Hues are a golden angle apart, so that neighbouring classes differ most."""
    colours = []
    for label in range(len(selection.classes)):
        red, green, blue = colorsys.hsv_to_rgb((0.44 + 0.618 * label) % 1, 0.85, 1 - 0.2 * (label // 8 % 3))
        colour = round(255 * red), round(255 * green), round(255 * blue)
        colours.append(BACKGROUND_COLOUR if label == selection.background else colour)
    return colours


def painted(labels: "NDArray[np.integer]", colours: Sequence[Colour]) -> "Image":
    import numpy as np
    from PIL import Image

    table = np.array([*colours, IGNORED_COLOUR], np.uint8)
    return Image.fromarray(table[np.where(labels == IGNORED, len(colours), labels)])


def indexed(labels: "NDArray[np.integer]", selection: Selection) -> "Image":
    """Labels [height, width] as a mask with the data's own indices: a palette image, or 16-bit past 255."""
    import numpy as np
    from PIL import Image

    indices = np.array(selection.mask_indices, np.uint16)
    if indices.max() > 255:
        return Image.fromarray(indices[labels])
    palette = np.zeros((256, 3), np.uint8)
    palette[indices] = class_colours(selection)
    mask = Image.fromarray(indices.astype(np.uint8)[labels])
    mask.putpalette(palette.tobytes())
    return mask


def overlay(image: "Image", labels: "NDArray[np.integer]", colours: Sequence[Colour]) -> "Image":
    from PIL import Image

    return Image.blend(image, painted(labels, colours), 0.45)
