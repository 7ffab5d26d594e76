"""A frozen model wired to a selection of images. Nothing heavy is imported until it is used."""

import math
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from functools import cache, cached_property
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ipo_tui.analysis.confusion import recall
from ipo_tui.analysis.evaluation import Evaluated, Rankings, evaluate, evaluate_masks
from ipo_tui.core.classifier import Floats
from ipo_tui.core.tags import average_precisions
from ipo_tui.data.pixel_rule import PixelRule
from ipo_tui.data.selection import Sample, Selection
from ipo_tui.errors import UserError
from ipo_tui.kinds import LABELS, MASKS, TAGS, Feature
from ipo_tui.prompts.classifier import Reference
from ipo_tui.prompts.protocols import Progress, Scorer
from ipo_tui.prompts.scores import ExamplesFitted
from ipo_tui.prompts.sets import ClassName, PromptSet, fill
from ipo_tui.prompts.text import mend
from ipo_tui.prompts.validation import Validator, name_notices
from ipo_tui.run.records import Embedded
from ipo_tui.run.state import RunState
from ipo_tui.search.intake import Scorers
from ipo_tui.settings import Settings
from ipo_tui.stored import digest

if TYPE_CHECKING:
    from ipo_tui.vision.classification import TaggingScorer
    from ipo_tui.vision.embedder import Embedder
    from ipo_tui.vision.segmentation import SegmentationScorer

MOST_UNLABELLED = 1024  # to centre on, and for the queue to choose among at a time
_POINTS = 4  # the search scores a mask at 4 × 4 points a patch; test figures take every pixel


def load_model(settings: Settings, progress: Progress) -> "Embedder":
    progress(f"Loading {settings.model}")
    from ipo_tui.vision.embedder import load_embedder

    fit, rule = settings.image_fit, PixelRule.of(settings)
    return load_embedder(settings.model, settings.device, settings.precision, fit, progress, rule)


def model_notices(embedder: "Embedder", state: RunState) -> tuple[str, ...]:
    """What a person should know of a model that was just loaded for a run."""
    notices = (*embedder.notices, *name_notices(embedder.tokens, state.classes))
    if state.context is None or state.context.facts.weights == embedder.facts.weights:
        return notices
    changed = f"The weights of {state.settings.model} are not those that this run was scored with."
    return (*notices, changed)


def reference_of(embedder: "Embedder", state: RunState) -> Callable[[], Reference]:
    """A run's training images under this model: from the run's record, or else embedded when first needed."""
    if (stored := state.embedded) and stored.facts == embedder.facts:
        return cache(lambda: Reference.from_bytes(stored.embeddings, stored.labels, embedder.widths[0]))
    return scoring_of(embedder, state.selection, state.classes, state.settings.metric).reference


class Scoring:
    """The scorers of one context, with one label an image. Each embeds its images when first needed."""

    def __init__(
        self,
        embedder: "Embedder",
        selection: Selection,
        classes: Sequence[ClassName],
        metric: str,
        reference: Callable[[], Reference] | None = None,
    ) -> None:
        """Sets are centred on `reference`, or else on the selection's training images."""
        self.reference = reference or cache(self._training_images)
        self.classes, self.metric = tuple(classes), selection.kind.metric or metric
        self._embedder, self.selection = embedder, selection
        # Novel names count toward the length alone, so that the result fits every class.
        self._validator = Validator(embedder.tokens, self.classes)

    @cached_property
    def data(self) -> str:
        """A digest of what a set is fitted to."""
        return digest((self._labelled, [each.digest for each in self._unlabelled]))

    @cached_property
    def scorers(self) -> Scorers:
        selection = self.selection
        names = [self.classes[index].name for index in selection.base]
        facts: tuple[object, ...] = self._embedder.facts, names, self._labelled, self.metric
        facts += self._own_facts()
        if groups := [each.group for each in selection.train if each.group]:
            facts += (groups,)
        if selection.unlabelled or selection.queued:
            facts += self.data, selection.queued
        return Scorers(
            digest(facts),
            self._scorer(selection.train, selection.base),
            self._scorer(selection.val, selection.base) if selection.val else None,
            self._validator,
            tuple(each.path for each in selection.train),
            self.reference,
            bool(selection.unlabelled),
        )

    @cached_property
    def embedded(self) -> Embedded:
        return Embedded(self._embedder.facts, self.reference().labels, self.reference().to_bytes())

    def readable(self, samples: Sequence[Sample]) -> tuple[list[Sample], Floats]:
        """Those that can still be read, and their features [samples, features]."""
        errors: dict[str, str] = {}
        features = self._embedder.features(Path(self.selection.root), samples, errors)
        rows = [row for row, each in enumerate(samples) if each.digest not in errors]
        return [samples[row] for row in rows], features[rows]

    def all_on_test(self) -> Scorer:
        """Over all classes."""
        self._require_test_images()
        return self._scorer(self.selection.test, range(len(self.classes)))

    def among_on_test(self, labels: Sequence[int]) -> Scorer:
        """Over these classes alone, and their test images."""
        return self._scorer(self.selection.test, labels)

    def on_test(
        self,
        prompt_sets: Sequence[PromptSet],
        with_linear_head: bool = False,
        examples: ExamplesFitted | None = None,
    ) -> Evaluated:
        """`examples` go with the last set, whose row then also has the figures of its words alone."""
        *others, last = prompt_sets
        self._require_test_images()
        for prompt_set in prompt_sets:
            self.require(prompt_set)
        evaluated = self._on_test([*others, last.words_only])
        if examples or last.residual:
            whole, words = self._on_test([last], examples), evaluated.rows[-1]
            name = f"{words.prompt}, with examples" if examples else last.text
            row = replace(whole.rows[0], prompt=name, words_only=words)
            evaluated = replace(whole, rows=(*evaluated.rows[:-1], row))
        return replace(evaluated, linear_head=self.linear_head() if with_linear_head else None)

    def _on_test(self, prompt_sets: Sequence[PromptSet], examples: ExamplesFitted | None = None) -> Evaluated:
        selection = self.selection

        def among(labels: Sequence[int]) -> Scorer:
            return self._scorer(selection.test, labels).beside(examples)

        base = among(selection.base)
        novel, every = (
            (among(selection.novel), among(range(len(self.classes)))) if selection.novel else (None, base)
        )
        by_class = recall(every.outcomes(prompt_sets[-1]), len(self.classes))
        return evaluate(Rankings(base, novel, every), prompt_sets, by_class)

    def linear_head(self) -> float | None:
        """Its test accuracy on the base classes. None unless there are shots, with one label each."""
        from ipo_tui.analysis.linear_head import linear_head

        selection, embedder = self.selection, self._embedder
        if not selection.kind.has(Feature.ONE_LABEL) or not selection.train:
            return None
        test = self._scorer(selection.test, selection.base)
        return linear_head(self.scorers.train, self.scorers.val, test, embedder.progress, embedder.device)

    def require(self, prompt_set: PromptSet) -> None:
        if problem := self._validator.problem(prompt_set):
            raise UserError(f"“{prompt_set.text[:80]}” cannot be scored: {problem}.")

    def require_descriptions(self, classes: Sequence[ClassName]) -> None:
        for owner in classes:
            for text in owner.descriptions:
                tokens = self._embedder.tokens(fill(mend(text), owner.name))
                if len(tokens.ids) > tokens.limit:
                    raise UserError(
                        f"The description “{text[:60]}…” of {owner.label} has {len(tokens.ids)} tokens, and "
                        f"the model reads {tokens.limit}; shorten it, or split it into several."
                    )

    def _training_images(self) -> Reference:
        shots, classes = self.scorers.train.shots(), self.scorers.train.classes
        rows, dim = shots.capped(), shots.images.shape[1]
        labels = [classes[label].label for label in shots.labels[rows]]
        labelled = np.hstack([layer[rows] for layer in self.scorers.train.layers()])
        if not self._unlabelled:
            return Reference.of(labelled, labels, dim)
        samples, features = self.readable(self._unlabelled)
        return Reference.of(np.vstack([labelled, features]), labels + [""] * len(samples), dim)

    @cached_property
    def _labelled(self) -> list[tuple[object, ...]]:
        samples = self.selection.train + self.selection.val
        return [(x.digest, x.label, *(astuple(x.tags) if x.tags else ())) for x in samples]

    @cached_property
    def _unlabelled(self) -> list[Sample]:
        return sorted(self.selection.unlabelled, key=attrgetter("digest"))[:MOST_UNLABELLED]

    def _require_test_images(self) -> None:
        if not self.selection.test:
            raise UserError("This run has no test images; give it labelled ones with `ipo-tui add`.")

    def _own_facts(self) -> tuple[object, ...]:
        """What else a score of this kind depends on."""
        return ()

    def _scorer(self, samples: Sequence[Sample], labels: Sequence[int]) -> Scorer:
        from ipo_tui.vision.classification import ClassificationScorer

        classes, own = self._among(samples, labels)
        if not own and samples:
            raise UserError(
                f"The classes from {classes[0].name!r} on have no images in this split; add some."
            )
        return ClassificationScorer(
            self._embedder, Path(self.selection.root), classes, own, self.metric, self.reference
        )

    def _among(
        self, samples: Sequence[Sample], labels: Sequence[int]
    ) -> tuple[list[ClassName], list[Sample]]:
        """These classes alone, and their images with labels that index them."""
        position = {label: index for index, label in enumerate(labels)}
        own = [
            replace(each, label=position[each.label], mask=each.mask and each.mask.relabelled(position))
            for each in samples
            if each.label in position
        ]
        return [self.classes[label] for label in labels], own


class TagScoring(Scoring):
    """No tag is novel, so every scorer has all of them."""

    def _scorer(self, samples: Sequence[Sample], labels: Sequence[int]) -> "TaggingScorer":
        from ipo_tui.vision.classification import TaggingScorer

        return TaggingScorer(
            self._embedder, Path(self.selection.root), self.classes, samples, self.metric, self.reference
        )

    def _on_test(self, prompt_sets: Sequence[PromptSet], examples: ExamplesFitted | None = None) -> Evaluated:
        scorer = self._scorer(self.selection.test, self.selection.base).beside(examples)
        figures = average_precisions(scorer.logits(prompt_sets[-1]), scorer.targets()).tolist()
        by_tag = tuple((0, 0) if math.isnan(each) else (round(100 * each), 10_000) for each in figures)
        return evaluate(Rankings(scorer, None, scorer), prompt_sets, by_tag)


class MaskScoring(Scoring):
    """On test images, all classes compete for every pixel."""

    def all_on_test(self) -> "SegmentationScorer":
        self._require_test_images()
        return self._scorer(self.selection.test, range(len(self.classes)), None)

    def _on_test(self, prompt_sets: Sequence[PromptSet], examples: ExamplesFitted | None = None) -> Evaluated:
        overlaps = self.all_on_test().beside(examples).overlaps(prompt_sets)
        return evaluate_masks(self.selection, prompt_sets, overlaps)

    def _own_facts(self) -> tuple[object, ...]:
        samples = self.selection.train + self.selection.val
        return (
            [(x.mask.digest, x.mask.legend) for x in samples if x.mask],
            self._embedder.patch_recipe,
            _POINTS,
        )

    def _scorer(
        self, samples: Sequence[Sample], labels: Sequence[int], points: int | None = _POINTS
    ) -> "SegmentationScorer":
        from ipo_tui.vision.segmentation import SegmentationScorer

        return SegmentationScorer(
            self._embedder, Path(self.selection.root), *self._among(samples, labels), points, self.reference
        )


def scoring_of(
    embedder: "Embedder",
    selection: Selection,
    classes: Sequence[ClassName],
    metric: str,
    reference: Callable[[], Reference] | None = None,
) -> Scoring:
    """The `Scoring` of the selection's kind."""
    own = {LABELS: Scoring, TAGS: TagScoring, MASKS: MaskScoring}[selection.kind]
    return own(embedder, selection, classes, metric, reference)
