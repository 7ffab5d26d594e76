"""Class labels as pictures: an indexed mask, and a tint over its image."""

import colorsys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ipo_tui.datasets.segmentation.masks import IGNORED
from ipo_tui.datasets.selection import Selection

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image

Colour = tuple[int, int, int]
BACKGROUND_COLOUR, IGNORED_COLOUR = (0, 0, 0), (128, 128, 128)


def class_colours(selection: Selection) -> list[Colour]:
    """Hues a golden angle apart, so that neighbours in the list differ most."""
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
    """With the indices of the data's own masks: a palette image, or 16-bit grey past 255."""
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
