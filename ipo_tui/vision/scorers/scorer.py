"""What the scorers of both kinds share: a model, and fixed classes and images."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ipo_tui.datasets.selection import Sample
from ipo_tui.prompts.classifier import Reference
from ipo_tui.prompts.scores import Tokens
from ipo_tui.prompts.sets import ClassName
from ipo_tui.vision.embedder import Embedder


class ModelScorer:
    def __init__(
        self,
        embedder: Embedder,
        root: Path,
        classes: Sequence[ClassName],
        samples: Sequence[Sample],
        reference: Callable[[], Reference] | None = None,
    ) -> None:
        """`reference` is called only for a centred set."""
        self._reference = reference
        self.classes, self.logit_scale = tuple(classes), embedder.logit_scale
        self._embedder, self._root, self._samples = embedder, root, tuple(samples)

    def tokens(self, text: str) -> Tokens:
        return self._embedder.tokens(text)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._embedder.texts(texts).cpu().numpy()
