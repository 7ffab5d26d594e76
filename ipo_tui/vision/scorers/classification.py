"""Scores prompt sets as classifiers of a fixed set of images."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from ipo_tui.datasets.selection import Sample
from ipo_tui.errors import UserError
from ipo_tui.prompts.classifier import Classifier, Reference, compile_set
from ipo_tui.prompts.scores import Outcome, Score
from ipo_tui.prompts.sets import ClassName, PromptSet, Sentence
from ipo_tui.vision.embedder import Embedder
from ipo_tui.vision.scorers.scorer import ModelScorer

Terms = list[tuple[str, float]]

_MOST_TEXTS = 8192
_MOST_LOGITS = 2**22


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
        self._embedded: tuple[Tensor, Tensor, Tensor] | None = None

    def score(self, prompt_sets: Sequence[PromptSet]) -> list[Score]:
        if prompt_sets and not self._samples:
            raise UserError("There are no images to score on; add some, or choose another split.")
        scores: list[Score] = []
        for group in self._groups(prompt_sets):
            if scores:
                self._embedder.progress("Scoring", len(scores), len(prompt_sets))
            if group[0].centring:
                classifier = classifier_of(self._embedder, self.classes, group[0], self._reference)
            else:
                terms = [one for prompt_set in group for one in _terms(self.classes, prompt_set)]
                classifier = _scaled(_combine(self._embedder, terms), self.logit_scale)
            scores += self._score(classifier, len(group))
        return scores

    def outcomes(self, prompt_set: PromptSet) -> list[Outcome]:
        weights, offsets = classifier_of(self._embedder, self.classes, prompt_set, self._reference)
        best = top_classes(self._images()[0], weights, 1.0, 1, offsets)
        return [
            Outcome(sample.path, sample.label, *top[0])
            for sample, top in zip(self._samples, best, strict=True)
        ]

    def examples(self) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        return self._images()[0].to("cpu", copy=True).numpy(), self._labels.copy()

    def _images(self) -> tuple[Tensor, Tensor, Tensor]:
        """On the device: embeddings [images, dim], labels [images], and shares of the loss [images]."""
        # No lock, since the pass calls `progress`. Two threads that start it share the work in the cache.
        if self._embedded is None:
            images = self._embedder.images(self._root, self._samples)
            shares = 1 / self._counts[self._labels] if self.metric == "balanced" else np.ones(len(images))
            self._embedded = (
                images,
                torch.tensor(self._labels, device=images.device),
                torch.tensor(shares / shares.sum(), dtype=torch.float32, device=images.device),
            )
        return self._embedded

    def _groups(self, prompt_sets: Sequence[PromptSet]) -> Iterator[list[PromptSet]]:
        """Sets whose texts are embedded together. A centred set stands alone."""
        group: list[PromptSet] = []
        texts = 0
        for prompt_set in prompt_sets:
            size = len(prompt_set.templates) * len(self.classes) + len(prompt_set.sentences)
            if group and (texts + size > _MOST_TEXTS or prompt_set.centring or group[0].centring):
                yield group
                group, texts = [], 0
            group.append(prompt_set)
            texts += size
        if group:
            yield group

    def _score(self, classifier: Classifier[Tensor], sets: int) -> list[Score]:
        """It has sets × classes rows. The device is waited for at the end, for all sets at once."""
        vectors, offsets = classifier
        losses = vectors.new_zeros(sets)
        hits = vectors.new_zeros(len(self.classes), sets)  # whole numbers, so exact in any order
        step = max(1, _MOST_LOGITS // len(vectors))
        for images, labels, shares in zip(*(torch.split(x, step) for x in self._images()), strict=True):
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


def classifier_of(
    embedder: Embedder,
    classes: Sequence[ClassName],
    prompt_set: PromptSet,
    reference: Callable[[], Reference] | None,
) -> Classifier[Tensor]:
    """On the embedder's device."""
    if not prompt_set.centring:
        return _scaled(class_embeddings(embedder, classes, prompt_set), embedder.logit_scale)
    if reference is None:
        raise UserError("This prompt set is centred on a run's training images; use it with that run.")
    arrays = compile_set(
        prompt_set,
        classes,
        lambda texts: embedder.texts(texts).cpu().numpy(),
        embedder.logit_scale,
        reference(),
    )
    return Classifier(*(torch.from_numpy(each).to(embedder.device) for each in arrays))


def _scaled(vectors: Tensor, scale: float) -> Classifier[Tensor]:
    return Classifier(vectors * scale, vectors.new_zeros(len(vectors)))


def class_embeddings(embedder: Embedder, classes: Sequence[ClassName], prompt_set: PromptSet) -> Tensor:
    """Unit vectors [classes, dim], of a set that is not centred."""
    return _combine(embedder, _terms(classes, prompt_set))


def top_classes(
    images: Tensor, vectors: Tensor, scale: float, count: int, offsets: Tensor | float = 0.0
) -> list[list[tuple[int, float]]]:
    """For each of images [images, dim], its likeliest of vectors [classes, dim] with their probabilities."""
    vectors = vectors * scale
    best = []
    for chunk in torch.split(images, max(1, _MOST_LOGITS // len(vectors))):
        logits = chunk @ vectors.T + offsets
        # Both take the first of equal classes, as the scores do; `topk` takes any.
        order = (
            logits.argmax(1, True) if count == 1 else logits.argsort(stable=True, descending=True)[:, :count]
        )
        rows = zip(order.tolist(), logits.softmax(1).gather(1, order).tolist(), strict=True)
        best += [list(zip(indices, probabilities, strict=True)) for indices, probabilities in rows]
    return best


def _terms(classes: Sequence[ClassName], prompt_set: PromptSet) -> list[Terms]:
    # Sorted out first, or every class would search through the sentences of all.
    own: defaultdict[str, list[Sentence]] = defaultdict(list)
    for sentence in prompt_set.sentences:
        own[sentence.label].append(sentence)
    return [prompt_set.with_sentences(own[name.label]).terms(name) for name in classes]


def _combine(embedder: Embedder, terms: Sequence[Terms]) -> Tensor:
    """[len(terms), dim]: the normalized, weighted sum of each list of texts."""
    width = max(map(len, terms))
    step = max(1, _MOST_TEXTS // width)
    sums = []
    for start in range(0, len(terms), step):
        rows = [row + [(row[0][0], 0.0)] * (width - len(row)) for row in terms[start : start + step]]
        numbers: dict[str, int] = {}
        indices = [[numbers.setdefault(text, len(numbers)) for text, _ in row] for row in rows]
        texts = embedder.texts(list(numbers))
        weights = texts.new_tensor([[weight for _, weight in row] for row in rows])
        sums.append((texts[torch.tensor(indices, device=texts.device)] * weights[:, :, None]).sum(1))
    return normalize(torch.cat(sums), dim=-1)
