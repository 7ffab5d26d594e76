"""Operations that give a program the numbers behind a run: embeddings, logits and scores."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ipo_tui.analysis.confusion import Side
from ipo_tui.core.classifier import Floats
from ipo_tui.errors import UserError
from ipo_tui.kinds import Feature
from ipo_tui.operations.base import Output
from ipo_tui.operations.context import Context
from ipo_tui.prompts.classifier import classifier_of
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.prompts.text import mend_set
from ipo_tui.stored import stored

AnySide = Literal["train", "val", "test"]


@dataclass(frozen=True)
class FloatRows:
    """A float32 array in a form that the worker can send."""

    columns: int
    content: bytes

    @classmethod
    def of(cls, values: Floats) -> "FloatRows":
        return cls(values.shape[1], values.astype("<f4").tobytes())

    @property
    def values(self) -> Floats:
        return np.frombuffer(self.content, "<f4").reshape(-1, self.columns).copy()


@dataclass(frozen=True)
class ImageRows:
    matrix: FloatRows
    labels: tuple[int, ...]  # into `classes`
    classes: tuple[str, ...]
    paths: tuple[str, ...]


@stored("embed_texts")
class EmbedTexts(Output[FloatRows]):
    texts: tuple[str, ...]

    def run(self, context: Context) -> FloatRows:
        return FloatRows.of(context.models.embedder().texts(self.texts).cpu().numpy())


@stored("read_images")
class ReadImages(Output[ImageRows]):
    """Gives a split's unit embeddings, or with `prompt_set` their logits."""

    split: AnySide = "train"
    prompt_set: PromptSet | None = None

    def run(self, context: Context) -> ImageRows:
        state, scoring = context.state, context.models.scoring()
        state.kind.require(Feature.ONE_LABEL, "An array of rows")
        scorer = scoring.all_on_test() if self.split == "test" else context.scorer(self.split)
        values, labels = scorer.examples()
        if self.prompt_set:
            scoring.require(whole := state.completed(self.prompt_set))
            examples, scale = context.examples(self.prompt_set), scorer.logit_scale
            found = classifier_of(whole, scorer.classes, scorer.embed, scale, scoring.reference, examples)
            values = found.linear.logits(np.hstack(scorer.layers()))
        paths = (str(Path(state.selection.root, each.path)) for each in getattr(state.selection, self.split))
        names = tuple(each.name for each in scorer.classes)
        return ImageRows(FloatRows.of(values), tuple(labels.tolist()), names, tuple(paths))


@stored("score")
class ScorePrompts(Output[list[Score]]):
    """Scores prompt sets as the loop would, and leaves the memory alone."""

    prompt_sets: tuple[PromptSet, ...]
    split: Side = "train"

    def run(self, context: Context) -> list[Score]:
        sets = list(map(mend_set, self.prompt_sets))
        if not sets:
            raise UserError("Give a prompt to score.")
        scorer = context.scorer(self.split, *sets)
        return context.models.scoring().scorers.score(sets) if self.split == "train" else scorer.score(sets)
