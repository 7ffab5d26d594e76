"""What the scorers of both kinds share: a model, and fixed classes and images."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ipo_tui.core.classifier import Linear
from ipo_tui.datasets.selection import Sample
from ipo_tui.prompts.classifier import Embed, Reference, classifier_of
from ipo_tui.prompts.scores import ExamplesFitted, Tokens
from ipo_tui.prompts.sets import ClassName, PromptSet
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
        self._examples: ExamplesFitted | None = None
        self.classes, self.logit_scale = tuple(classes), embedder.logit_scale
        self._embedder, self._root, self._samples = embedder, root, tuple(samples)

    def tokens(self, text: str) -> Tokens:
        return self._embedder.tokens(text)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._embedder.texts(texts).cpu().numpy()

    def beside(self, examples: ExamplesFitted | None) -> Self:
        twin = copy.copy(self)
        twin._examples = examples
        return twin

    def groups(self) -> NDArray[np.int64]:
        """Copies of one file are one object too."""
        numbers: dict[str, int] = {}
        found = [numbers.setdefault(each.group or each.digest, len(numbers)) for each in self._samples]
        return np.array(found, np.int64)

    def _linear(self, prompt_set: PromptSet, embed: Embed | None = None) -> Linear:
        return classifier_of(
            prompt_set, self.classes, embed or self.embed, self.logit_scale, self._reference, self._examples
        ).linear
