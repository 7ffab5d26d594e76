"""All that a stage may use. No test image and no novel class is in reach of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from scipy.special import log_softmax, stdtrit

from ipo_tui.core.classifier import Floats, Indices, Linear, Rows
from ipo_tui.core.held_out import accuracy
from ipo_tui.core.shots import Shots
from ipo_tui.data.sheets import Sheet
from ipo_tui.prompts.classifier import classifier_of
from ipo_tui.prompts.protocols import Ask, Progress, Scorer, SharesImages
from ipo_tui.prompts.sets import ClassName, PromptSet, Sentence
from ipo_tui.prompts.text import one_line
from ipo_tui.run.records import HeldOut, Shortcut
from ipo_tui.search.parameters import CONFIDENCE, LEAST_GAIN, MOST_SHOWN
from ipo_tui.settings import Settings


class Consultant(Protocol):
    """The run's LLM. Its replies are recorded, and cached across runs."""

    @property
    def sees(self) -> bool: ...

    @property
    def by_hand(self) -> bool:
        """Whether a person carries each question, so that one should cover several classes."""

    def consult(self, ask: Ask, sheets: tuple[Sheet, ...], about: tuple[str, ...]) -> None:
        """`about` has the labels of the classes that it asks sentences for."""

    def said(self) -> Mapping[str, Sequence[str]]:
        """By label, for every class that it was ever asked about."""

    def asked_this_round(self) -> set[str]: ...

    def captions(self, paths: Sequence[str]) -> list[str]: ...


@dataclass(frozen=True)
class Workspace:
    scorer: Scorer  # base classes, training images; trials on it are not recorded
    val: Scorer | None
    settings: Settings
    prompts: tuple[PromptSet, ...]  # the memory and the pending candidates, best on training images first
    best: PromptSet  # the result so far
    usable: Callable[[PromptSet], bool]  # valid for the model, and free of banned words and prompts
    progress: Progress
    llm: Consultant | None = None
    may_ask: bool = True  # for class sentences. When False, what the LLM has said still counts
    paths: tuple[str, ...] = ()  # of the training images
    rejected: set[tuple[str, str]] = field(default_factory=set)  # labels and texts
    note: str = ""  # a person's, to the LLM
    unlabelled: Floats | None = None  # further images to centre on
    recorded: Mapping[str, Sequence[str]] = field(default_factory=dict)  # without `llm`: what it once said

    @property
    def task(self) -> str:
        return self.settings.task

    @property
    def seed(self) -> int:
        return self.settings.seed

    def may_say(self, text: str) -> bool:
        """Whether a sentence may be this. A class's name must already stand in place of <CLASS>."""
        sentence = Sentence(self.scorer.classes[0].label, text, 1.0)
        return self.usable(PromptSet(self.best.templates[:1], (sentence,)))


@dataclass(frozen=True)
class StageResult:
    candidates: tuple[PromptSet, ...]  # the few worth recording
    choice: PromptSet | None = None  # the result from here on, whatever its training rank; may be an old one
    held_out: HeldOut | None = None
    shortcuts: tuple[Shortcut, ...] = ()


def shots_of(scorer: Scorer, unlabelled: Floats | None = None) -> Shots:
    balanced = scorer.metric != "accuracy"  # the other metrics are means over classes
    return Shots(*scorer.examples(), len(scorer.classes), scorer.groups(), balanced, unlabelled)


def labelled(scorer: Scorer, val: Scorer | None) -> Shots:
    """Every image that the user allowed the search."""
    return shots_of(scorer).joined(shots_of(val)) if val else shots_of(scorer)


def image_indices(scorer: Scorer) -> Indices:
    """For each of the scorer's examples, the image that it comes from."""
    return scorer.sources() if isinstance(scorer, SharesImages) else np.arange(len(scorer.groups()))


def shown(shots: Shots) -> Rows:
    """The rows that a proposer of sentences may see: half of a class's groups. The rest are evidence."""
    return np.asarray(shots.places(0) < np.clip(shots.observed // 2, 1, MOST_SHOWN)[shots.labels])


def plain_words(scorer: Scorer, prompt_set: PromptSet) -> Linear:
    """Of a set that is not centred."""
    return classifier_of(prompt_set, scorer.classes, scorer.embed, scorer.logit_scale, None).words


def name_vectors(scorer: Scorer, classes: Sequence[ClassName]) -> Floats:
    """[classes, dim], of the bare names."""
    return scorer.embed([one_line(each.name) for each in classes])


@dataclass(frozen=True)
class Marks:
    """How one classifier does on the shots."""

    accuracy: float  # in percent
    loss: float
    class_losses: Floats  # of the classes that have images

    @classmethod
    def of(cls, words: Linear, shots: Shots) -> "Marks":
        logits = words.logits(shots.images)
        losses = -log_softmax(logits, axis=1)[np.arange(len(logits)), shots.labels]
        by_class = shots.class_means(losses[:, None])[shots.counts > 0, 0]
        return cls(accuracy(logits, shots), float(shots.shares @ losses), by_class)

    def clearly_better_than(self, holder: "Marks") -> bool:
        """Whether more images are right and the loss falls clearly, with each class as one observation.

        A template must serve classes that the search never sees, and more images of the same few
        classes say nothing about those.
        """
        gains = holder.class_losses - self.class_losses
        # A bland template lowers the loss just by making the classes more alike.
        if len(gains) < 2 or self.accuracy <= holder.accuracy + 1e-4:
            return False
        errors = stdtrit(len(gains) - 1, CONFIDENCE)  # the quantile of Student's t
        return bool(gains.mean() > max(errors * gains.std(ddof=1) / np.sqrt(len(gains)), LEAST_GAIN))


def standardized(values: Floats, axis: int) -> Floats:
    spread = np.maximum(values.std(axis, keepdims=True), 1e-9)
    return np.asarray((values - values.mean(axis, keepdims=True)) / spread, np.float32)
