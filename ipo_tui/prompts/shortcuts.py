"""Which sentences may work for the wrong reason: they say how an image was taken."""

import re

_CAPTURE = re.compile(
    r"\b(back(ground|drop)s?|surroundings|lighting|lit|illuminat\w+|shadows?|glare|flash|blur\w*|focus\w*"
    r"|(over|under)-?exposed|exposure|vignett\w+|resolution|pixelated|close-?up|watermarks?|timestamps?"
    r"|rulers?|scale bars?|photographed|(under|in) [\w ]*light$)\b",
    re.IGNORECASE,
)
_TELLING = 0.75  # AUROC; halfway from chance to perfect


def is_shortcut(text: str, auroc: float | None) -> bool:
    return auroc is not None and auroc >= _TELLING and bool(_CAPTURE.search(text))
