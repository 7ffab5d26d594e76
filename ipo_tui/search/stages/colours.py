"""The colours that images really hold. A model's own idea of a colour word is too loose to trust."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL.Image import Image

Range = tuple[float, float]

_SIDE = 64  # pixels
_LEAST_AREA = 0.01  # of an image
_LEAST_IMAGES = 0.3  # of a class

# Hue in degrees, saturation and value. The ranges overlap, as people's colour words do.
_COLOURS: dict[str, tuple[Range, Range, Range]] = {
    "red": ((335, 20), (0.35, 1), (0.25, 1)),
    "orange": ((10, 45), (0.45, 1), (0.55, 1)),
    "yellow": ((40, 75), (0.25, 1), (0.5, 1)),
    "green": ((60, 195), (0.12, 1), (0.12, 1)),
    "blue": ((180, 260), (0.18, 1), (0.12, 1)),
    "purple": ((245, 330), (0.12, 1), (0.2, 1)),
    "pink": ((295, 20), (0.1, 0.85), (0.5, 1)),
    "brown": ((345, 55), (0.12, 1), (0.15, 0.75)),
    "beige": ((10, 65), (0.08, 0.5), (0.5, 1)),
    "white": ((0, 360), (0, 0.2), (0.7, 1)),
    "grey": ((0, 360), (0, 0.2), (0.2, 0.85)),
    "black": ((0, 360), (0, 1), (0, 0.2)),
}
_WORDS = {name: {name} for name in _COLOURS} | {
    "reddish": {"red", "brown"},
    "golden": {"yellow", "orange", "beige"},
    "olive": {"green"},
    "turquoise": {"green", "blue"},
    "lilac": {"purple"},
    "magenta": {"purple", "pink"},
    "tan": {"brown", "beige"},
    "cream": {"beige", "white"},
    "gray": {"grey"},
    "silver": {"grey", "white"},
}


def colours_of(images: Iterable["Image"]) -> frozenset[str]:
    """The colours that cover a visible part of several of these RGB images."""
    found = np.array([_areas(image) >= _LEAST_AREA for image in images]).reshape(-1, len(_COLOURS))
    common = found.sum(0) >= max(_LEAST_IMAGES * len(found), 1)
    return frozenset(name for name, is_common in zip(_COLOURS, common, strict=True) if is_common)


def true_to(colours: Sequence[frozenset[str]], texts: Sequence[str]) -> NDArray[np.bool_]:
    """[classes, texts], given each class's colours: whether it has every colour that the text names."""
    named = [[_WORDS[word] for word in re.findall(r"\w+", text.lower()) if word in _WORDS] for text in texts]
    rows = {own: [all(own & meant for meant in words) for words in named] for own in set(colours)}
    return np.array([rows[own] for own in colours], bool).reshape(len(colours), len(texts))


def _areas(image: "Image") -> NDArray[np.float64]:
    from PIL.Image import Resampling

    # Single pixels, since a blend of two colours is a third that nobody sees.
    pixels = np.asarray(image.resize((_SIDE, _SIDE), Resampling.NEAREST).convert("HSV")).reshape(-1, 3)
    channels = (pixels / 255 * (360, 1, 1)).T
    return np.array([np.all(list(map(_within, channels, box)), axis=0).mean() for box in _COLOURS.values()])


def _within(values: NDArray[np.float64], limits: Range) -> NDArray[np.bool_]:
    low, high = limits
    return (values >= low) & (values <= high) if low < high else (values >= low) | (values <= high)
