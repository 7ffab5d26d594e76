"""What a stage may use, which includes no test image and no novel class."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import scipy

from ipo_tui.core.classifier import Floats, Linear, Rows
from ipo_tui.core.shots import Shots
from ipo_tui.data.sheets import Sheet
from ipo_tui.prompts.classifier import classifier_of
from ipo_tui.prompts.protocols import Ask, Progress, Scorer
from ipo_tui.prompts.sets import ClassName, PromptSet, Sentence
from ipo_tui.prompts.text import one_line
from ipo_tui.run.records import HeldOut, Shortcut
from ipo_tui.settings import Settings

MOST_SHOWN = 8  # images of a class, so that two classes fit one picture at the scorer's resolution
CONFIDENCE = 0.99  # high, since many templates are tried on the same few images
LEAST_GAIN = 0.01  # in loss; anything smaller is a tie


class Consultant(Protocol):
    """The run's LLM. Its replies are recorded, and cached across runs."""

    @property
    def sees(self) -> bool:
        """Whether the LLM gets pictures."""

    @property
    def by_hand(self) -> bool:
        """Whether a person carries each question, in which case a question covers several classes."""

    def consult(self, ask: Ask, sheets: tuple[Sheet, ...], about: tuple[str, ...]) -> None:
        """Asks for sentences for the classes with the labels `about`. `said` then has the answers."""

    def said(self) -> Mapping[str, Sequence[str]]:
        """The phrases that the LLM has written, by label, for every class that it was asked about."""

    def asked_this_round(self) -> set[str]:
        """The labels of the classes that the LLM was asked about in this round."""

    def captions(self, paths: Sequence[str]) -> list[str]:
        """Captions of these training images, which are written now if missing."""


@dataclass(frozen=True)
class Workspace:
    scorer: Scorer  # of the base classes' training images; its scores are not recorded
    val: Scorer | None
    settings: Settings
    prompts: tuple[PromptSet, ...]  # the memory and the pending candidates, best on training images first
    best: PromptSet  # the result so far
    usable: Callable[[PromptSet], bool]  # valid for the model, and free of banned words and prompts
    progress: Progress
    llm: Consultant | None = None
    may_ask: bool = True  # whether the LLM may be asked for sentences; earlier answers count either way
    paths: tuple[str, ...] = ()  # of the training images
    rejected: set[tuple[str, str]] = field(default_factory=set)  # labels and texts
    note: str = ""  # a person's, to the LLM
    unlabelled: Floats | None = None  # further images to centre on
    recorded: Mapping[str, Sequence[str]] = field(default_factory=dict)  # stands in for `llm.said()`
    looped: bool = False  # the loop has taken a step

    @property
    def task(self) -> str:
        return self.settings.task

    @property
    def seed(self) -> int:
        return self.settings.seed

    def may_say(self, text: str) -> bool:
        """Whether `text`, with <CLASS> already filled in, is usable as a sentence."""
        sentence = Sentence(self.scorer.classes[0].label, text, 1.0)
        return self.usable(PromptSet(self.best.templates[:1], (sentence,)))


@dataclass(frozen=True)
class StageResult:
    candidates: tuple[PromptSet, ...]  # the few worth recording
    choice: PromptSet | None = None  # the result from here on, whatever its training rank; may be an old one
    held_out: HeldOut | None = None
    shortcuts: tuple[Shortcut, ...] = ()


def labelled(scorer: Scorer, val: Scorer | None) -> Shots:
    """The training and the validation images together."""
    return scorer.shots().joined(val.shots()) if val else scorer.shots()


def shown(shots: Shots) -> Rows:
    """The rows that a proposer of sentences may see: half of a class's groups. The rest give the evidence."""
    return np.asarray(shots.places(0) < np.clip(shots.observed // 2, 1, MOST_SHOWN)[shots.labels])


def plain_words(scorer: Scorer, prompt_set: PromptSet) -> Linear:
    """The linear classifier of a set that is not centred."""
    return classifier_of(prompt_set, scorer.classes, scorer.embed, scorer.logit_scale, None).words


def name_vectors(scorer: Scorer, classes: Sequence[ClassName]) -> Floats:
    """The embeddings [classes, dim] of the bare class names."""
    return scorer.embed([one_line(each.name) for each in classes])


@dataclass(frozen=True)
class Performance:
    """How one classifier does on the shots."""

    accuracy: float  # in percent
    loss: float
    class_losses: Floats  # of the classes that have images

    @classmethod
    def of(cls, words: Linear, shots: Shots) -> "Performance":
        logits = words.logits(shots.images)
        return cls(shots.figure(logits), *shots.losses(logits))

    def clearly_better_than(self, holder: "Performance") -> bool:
        """Whether more images are right and the loss falls clearly, with each class as one observation.

        A template must serve classes that the search never sees, and more images of the same few classes say
        nothing about those.
        """
        gains = holder.class_losses - self.class_losses
        # A bland template lowers the loss just by making the classes more alike.
        if len(gains) < 2 or self.accuracy <= holder.accuracy + 1e-4:
            return False
        errors = scipy.special.stdtrit(len(gains) - 1, CONFIDENCE)  # the quantile of Student's t
        return bool(gains.mean() > max(errors * gains.std(ddof=1) / np.sqrt(len(gains)), LEAST_GAIN))


def standardized(values: Floats, axis: int) -> Floats:
    spread = np.maximum(values.std(axis, keepdims=True), 1e-9)
    return np.asarray((values - values.mean(axis, keepdims=True)) / spread, np.float32)
