"""All that a stage may use. No test image and no novel class is in reach of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ipo_tui.core.classifier import Floats
from ipo_tui.datasets.sheets import Sheet
from ipo_tui.history.events import HeldOut, Shortcut
from ipo_tui.prompts.protocols import Ask, Progress, Scorer
from ipo_tui.prompts.sets import PromptSet, Sentence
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
