"""A run's result under a loaded model: its classifier, its rule for whom to trust, and its predictions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ipo_tui.core.classifier import Classifier, Floats, Linear
from ipo_tui.errors import OutOfMemory, UserError
from ipo_tui.kinds import TAGS
from ipo_tui.prompts.classifier import Explainer, Neighbours, Reference, classifier_of
from ipo_tui.prompts.decision import Decision
from ipo_tui.prompts.scores import ExamplesFitted
from ipo_tui.prompts.sets import ClassName, PromptSet
from ipo_tui.prompts.tags import TagExplainer, TagRule, thresholds_in_use
from ipo_tui.run.state import RunState
from ipo_tui.search.estimate import Fitted, HeldOutFold, fitted
from ipo_tui.search.scoring import reference_of, scoring_of

if TYPE_CHECKING:
    from ipo_tui.vision.embedder import Embedder
    from ipo_tui.vision.prediction import Labelled, Segmented

_MOST_NEIGHBOURS = 256  # of a class, among which an explanation finds similar images


@dataclass(frozen=True, eq=False)
class Result:
    """Over all of the run's classes, for `predict`, the exports and the screen alike."""

    embedder: "Embedder"
    state: RunState

    @classmethod
    def to_ship(cls, embedder: "Embedder", state: RunState) -> "Result":
        """Refuses a model that the result was not fitted to, wherever it lies and whatever its name."""
        if state.context and state.context.facts.weights != embedder.facts.weights:
            raise UserError(
                "This model's weights are not those that the run was fitted with. Give --model the "
                "right ones, or fit the run to these with `ipo-tui resume RUN --headless`."
            )
        return cls(embedder, state)

    @cached_property
    def prompt_set(self) -> PromptSet:
        assert self.state.result
        return self.state.result

    @cached_property
    def reference(self) -> Callable[[], Reference]:
        return reference_of(self.embedder, self.state)

    @cached_property
    def examples(self) -> ExamplesFitted | None:
        return self.fitted.examples if self.state.uses_examples else None

    @cached_property
    def classifier(self) -> Classifier:
        """Without its temperature, which `decision` has."""
        return self.among(self.state.classes)

    def among(self, classes: Sequence[ClassName]) -> Classifier:
        scale = self.embedder.logit_scale
        found = classifier_of(self.prompt_set, classes, self._embed, scale, self.reference, self.examples)
        return self.tags.calibration.onto(found) if self.tags else found

    @cached_property
    def tags(self) -> TagRule | None:
        """In a run of tags, their thresholds in use, and the calibration that is in `classifier`."""
        if self.state.kind is not TAGS:
            return None
        fits, labels = self.fitted.estimated.tags, [each.label for each in self.state.classes]
        thresholds = thresholds_in_use(fits, labels, dict(self.state.steering.thresholds.tags))
        return TagRule.of(fits)._replace(thresholds=thresholds)

    @cached_property
    def decision(self) -> Decision:
        """A stored run may hold no embeddings. If its images are gone too, the notes say what is lost."""
        reference, temperature, notes = None, 1.0, []
        try:
            reference = self.reference()
            estimated = self.fitted.estimated
            temperature = estimated.temperature
            if not estimated.outcomes:
                notes.append(f"`probability` is not calibrated, since {estimated.estimate.note}.")
        except OutOfMemory:
            raise
        except UserError as error:
            notes.append(f"`probability` is not calibrated, since it needs the training images. {error}")
        if reference is None:
            reference = Reference(np.zeros((0, self.embedder.widths[0]), np.float32), ())
        if self.classifier.linear.weights.shape[1] == reference.images.shape[1]:
            reference = replace(reference, middle=None)  # which its exports do not compute
        thresholds, labels = self.state.steering.thresholds, [each.label for each in self.state.classes]
        if self.tags:  # all tags share one limit, and have thresholds of their own
            reference = replace(reference, labels=("",) * len(reference.labels))
            return Decision.of(reference, labels, 1.0, thresholds.keep, 0.0, notes)
        return Decision.of(reference, labels, temperature, thresholds.keep, thresholds.probability, notes)

    def explainer(
        self, classes: Sequence[ClassName], words: PromptSet | None = None
    ) -> Explainer | TagExplainer:
        """Of the result, or of other `words` alone."""
        embed, scale = self._embed, self.embedder.logit_scale
        if words is not None and words != self.prompt_set:
            if self.tags:
                raise UserError(
                    "Only the result has thresholds for its tags; make this prompt the result first."
                )
            classifier = classifier_of(words, classes, embed, scale, self.reference)
            return Explainer.of(classifier, words, classes, embed, scale, self.reference)
        estimated = self.state.estimated
        classifier = replace(self.among(classes), temperature=estimated.temperature if estimated else 1.0)
        found = Explainer.of(
            classifier, self.prompt_set, classes, embed, scale, self.reference, self._neighbours
        )
        return TagExplainer(found, self.tags, self.reference().mean) if self.tags else found

    def fold_explainer(self, fold: HeldOutFold, image: Floats) -> Explainer:
        """Of a held-out fit, for the one image whose logits `fold` has, among the base classes."""
        classes, whole = self.state.base_classes, self.reference()
        classifier = Classifier(tuple(each.label for each in classes), fold.words)
        if self.examples:  # what the words leave of the logits is the examples' part
            rest = fold.logits - self.examples.share * fold.words.logits(image)
            examples = Linear(np.zeros_like(fold.words.weights), rest)
            classifier = replace(classifier, examples=examples, share=self.examples.share)
        classifier = replace(classifier, temperature=self.fitted.estimated.temperature)
        seen = np.setdiff1d(np.arange(len(whole.labels)), np.flatnonzero(fold.rows))
        reference = Reference(whole.images[seen], tuple(whole.labels[row] for row in seen))
        scale = self.embedder.logit_scale
        return Explainer.of(
            classifier, fold.prompt_set, classes, self._embed, scale, lambda: reference, self._neighbours
        )

    def label(self, paths: Sequence[Path], top_k: int = 1, explain: bool = False) -> Iterator["Labelled"]:
        from ipo_tui.vision.prediction import predictions

        explainer = self.explainer(self.state.classes) if explain else None
        return predictions(self.embedder, self.classifier, paths, top_k, self.decision, explainer, self.tags)

    def segment(self, paths: Sequence[Path]) -> Iterator["Segmented | UserError"]:
        from ipo_tui.vision.prediction import predict_masks

        return predict_masks(self.embedder, self.classifier.linear, paths)

    @cached_property
    def fitted(self) -> Fitted:
        """From the run's record if this model made it, or else from the run's images."""
        embedder, state = self.embedder, self.state
        assert state.best
        if (stored := state.estimated) and state.context and state.context.facts == embedder.facts:
            return Fitted(stored, state.examples)
        scorers = scoring_of(embedder, state.selection, state.classes, state.settings.metric).scorers
        return fitted(state, scorers, state.best.prompt_set, state.uses_examples, embedder.progress)

    @cached_property
    def _neighbours(self) -> Neighbours | None:
        """Among the training images whose features are cached, or that can still be read."""
        if self.examples is None:
            return None
        selection, errors, by_class = self.state.selection, dict[str, str](), dict[int, list[int]]()
        for row, sample in enumerate(selection.train):
            by_class.setdefault(sample.label, []).append(row)
        samples = [selection.train[row] for rows in by_class.values() for row in rows[:_MOST_NEIGHBOURS]]
        features = self.embedder.features(Path(selection.root), samples, errors)
        rows = [row for row, each in enumerate(samples) if each.digest not in errors]
        if not rows:
            return None
        return Neighbours(
            self.embedder.layers(features[rows]),
            self.examples.depth,
            [str(Path(selection.root, samples[row].path)) for row in rows],
            [[selection.classes[each].label for each in samples[row].labels] for row in rows],
        )

    def _embed(self, texts: Sequence[str]) -> Floats:
        return self.embedder.texts(texts).cpu().numpy()
