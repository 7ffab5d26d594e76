"""Scores prompt sets on a fixed set of images with labels or tags, and holds the base of all scorers."""

import copy
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from torch import Tensor

from ipo_tui.core.classifier import Floats, Linear
from ipo_tui.core.shots import Shots
from ipo_tui.core.tags import TaggedShots
from ipo_tui.data.selection import Sample
from ipo_tui.errors import UserError
from ipo_tui.prompts.classifier import Embed, Reference, classifier_of
from ipo_tui.prompts.scores import ExamplesFitted, Outcome, Score, Tokens
from ipo_tui.prompts.sets import ClassName, PromptSet, fill
from ipo_tui.prompts.tags import TagRule, tag_fits
from ipo_tui.vision.embedder import Embedder

_MOST_TEXTS = 8192
_MOST_LOGITS = 2**22


class ModelScorer:
    """The part of `Scorer` that is the same for labels, tags and masks."""

    metric: str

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

    def _groups_of_images(self) -> NDArray[np.int64]:
        """[images]. Images of one group, or copies of one file, share a number."""
        numbers: dict[str, int] = {}
        found = [numbers.setdefault(each.group or each.digest, len(numbers)) for each in self._samples]
        return np.array(found, np.int64)

    def sources(self) -> NDArray[np.int64]:
        return np.arange(len(self._samples))

    def examples(self) -> tuple[Floats, NDArray[np.int64]]:
        raise NotImplementedError

    def shots(self, unlabelled: Floats | None = None) -> Shots:
        balanced = self.metric != "accuracy"  # the other metrics are means over classes
        return Shots(
            *self.examples(),
            len(self.classes),
            self._groups_of_images()[self.sources()],
            balanced,
            unlabelled,
        )

    def _linear(self, prompt_set: PromptSet, embed: Embed | None = None) -> Linear:
        return classifier_of(
            prompt_set, self.classes, embed or self.embed, self.logit_scale, self._reference, self._examples
        ).linear


class ClassificationScorer(ModelScorer):
    """`Sample.label` indexes `classes`. The images are embedded when they are first needed."""

    def __init__(
        self,
        embedder: Embedder,
        root: Path,
        classes: Sequence[ClassName],
        samples: Sequence[Sample],
        metric: str = "accuracy",
        reference: Callable[[], Reference] | None = None,
    ) -> None:
        super().__init__(embedder, root, classes, samples, reference)
        self.metric = metric
        self._labels = np.array([sample.label for sample in samples], np.int64)
        self._counts = np.bincount(self._labels, minlength=len(classes))
        self._embedded: Floats | None = None
        self._placed: dict[int, tuple[Tensor, Tensor, Tensor]] = {}  # by width

    def score(self, prompt_sets: Sequence[PromptSet]) -> list[Score]:
        if prompt_sets and not self._samples:
            raise UserError("There are no images to score on; add some, or choose another split.")
        scores: list[Score] = []
        for group in self._groups(prompt_sets):
            if scores:
                self._embedder.progress("Scoring", len(scores), len(prompt_sets))
            embed = self._embedded_together(group)
            parts = zip(*(self._linear(each, embed) for each in group), strict=True)
            scores += self._score(Linear(*map(np.concatenate, parts)), len(group))
        return scores

    def outcomes(self, prompt_set: PromptSet) -> list[Outcome]:
        linear, features, found = self._linear(prompt_set), self._features(), list[tuple[int, float]]()
        for start in range(0, len(features), step := max(1, _MOST_LOGITS // len(self.classes))):
            logits = linear.logits(features[start : start + step])
            found += zip(
                logits.argmax(1).tolist(), scipy.special.softmax(logits, axis=1).max(1).tolist(), strict=True
            )
        return [Outcome(each.path, each.label, *top) for each, top in zip(self._samples, found, strict=True)]

    def examples(self) -> tuple[Floats, NDArray[np.int64]]:
        return self.layers()[0].copy(), self._labels.copy()

    def layers(self) -> list[Floats]:
        return self._embedder.layers(self._features())

    def _features(self) -> Floats:
        # No lock, since the pass calls `progress`. Two threads that start it share the work in the cache.
        if self._embedded is None:
            self._embedded = self._embedder.features(self._root, self._samples)
        return self._embedded

    def _on_device(self, width: int) -> tuple[Tensor, Tensor, Tensor]:
        """The first features [images, width], the labels [images], and the shares of the loss [images]."""
        if width not in self._placed:
            device, features = self._embedder.device, self._features()
            shares = 1 / self._counts[self._labels] if self.metric == "balanced" else np.ones(len(features))
            self._placed[width] = (
                torch.from_numpy(np.ascontiguousarray(features[:, :width])).to(device),
                torch.tensor(self._labels, device=device),
                torch.tensor(shares / shares.sum(), dtype=torch.float32, device=device),
            )
        return self._placed[width]

    def _groups(self, prompt_sets: Sequence[PromptSet]) -> Iterator[list[PromptSet]]:
        """Splits the sets into groups whose texts are few enough to embed in one call."""
        group: list[PromptSet] = []
        texts = 0
        for prompt_set in prompt_sets:
            size = len(prompt_set.templates) * len(self.classes) + len(prompt_set.sentences)
            if group and texts + size > _MOST_TEXTS:
                yield group
                group, texts = [], 0
            group.append(prompt_set)
            texts += size
        if group:
            yield group

    def _embedded_together(self, prompt_sets: Sequence[PromptSet]) -> Embed:
        """Embeds all texts of the sets in one call, and returns a function that looks them up."""
        names, rows = {each.label: each.name for each in self.classes}, dict[str, int]()
        for each in prompt_sets:
            texts = [fill(template, name) for template in each.templates for name in names.values()]
            for text in texts + [fill(x.text, names[x.label]) for x in each.sentences if x.label in names]:
                rows.setdefault(text, len(rows))
        vectors = self.embed(list(rows))
        return lambda texts: vectors[[rows[text] for text in texts]]

    def _score(self, linear: Linear, sets: int) -> list[Score]:
        """A score for each set. `linear` has sets × classes rows. The device is awaited once, at the end."""
        vectors, offsets = (torch.from_numpy(each).to(self._embedder.device) for each in linear)
        placed = self._on_device(vectors.shape[1])
        losses = vectors.new_zeros(sets)
        hits = vectors.new_zeros(len(self.classes), sets)  # whole numbers, so exact in any order
        step = max(1, _MOST_LOGITS // len(vectors))
        for images, labels, shares in zip(*(torch.split(x, step) for x in placed), strict=True):
            logits = (images @ vectors.T + offsets).unflatten(1, (sets, -1))
            truth = logits.log_softmax(2).gather(2, labels[:, None, None].expand(-1, sets, 1))[:, :, 0]
            losses -= (shares[:, None] * truth).sum(0)
            hits.index_add_(0, labels, (logits.argmax(2) == labels[:, None]).float())
        present, count = self._counts > 0, len(self._samples)
        return [
            Score(
                100 * int(row.sum()) / count, loss, 100 * float((row / self._counts[present]).mean()), count
            )
            for row, loss in zip(hits.cpu().numpy()[present].T.astype(np.int64), losses.tolist(), strict=True)
        ]


class TaggingScorer(ClassificationScorer):
    """`Sample.tags` index `classes`. Every figure of a score but its loss is the mean average precision."""

    def shots(self, unlabelled: Floats | None = None) -> TaggedShots:
        own = *self.examples(), len(self.classes), self._groups_of_images()
        return TaggedShots(*own, unlabelled=unlabelled, targets=self.targets())

    def targets(self) -> Floats:
        """[images, tags]: 1 where the tag is present, 0 where it is absent, and NaN if uncertain."""
        found = np.zeros((len(self._samples), len(self.classes)), np.float32)
        for row, sample in enumerate(self._samples):
            assert sample.tags
            found[row, list(sample.tags.present)], found[row, list(sample.tags.uncertain)] = 1, np.nan
        return found

    def logits(self, prompt_set: PromptSet) -> Floats:
        """[images, tags], not calibrated."""
        return self._linear(prompt_set).logits(self._features())

    def outcomes(self, prompt_set: PromptSet) -> list[Outcome]:
        """At the thresholds that suit these very images."""
        logits, targets = self.logits(prompt_set), self.targets()
        return TagRule.of(tag_fits(logits, targets)).outcomes(
            [x.path for x in self._samples], logits, targets
        )

    def _score(self, linear: Linear, sets: int) -> list[Score]:
        shots, scores = self.shots(), []
        for own in zip(*(np.split(each, sets) for each in linear), strict=True):
            figure = shots.figure(logits := Linear(*own).logits(self._features()))
            scores.append(Score(figure, shots.losses(logits)[0], figure, len(logits)))
        return scores
