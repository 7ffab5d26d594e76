"""The scorer and the LLM, as search and analysis see them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ipo_tui.prompts.scores import ExamplesFitted, Outcome, Score, Tokens
from ipo_tui.prompts.sets import CLASS, ClassName, PromptSet

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ipo_tui.core.shots import Shots

OPEN, CLOSE = "<INS>", "</INS>"

_THOUGHT = re.compile(r"<(think(?:ing)?)>.*?(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)
# Some servers put the opening tag in the chat template, so only the closing one comes back.
_THOUGHT_END = re.compile(r"</think(?:ing)?>", re.IGNORECASE)


class Progress(Protocol):
    """A callback for between small units of work, with no lock held.

    The call may block while a person's request goes first, and may raise `Cancelled`.
    """

    def __call__(self, doing: str, done: int = 0, total: int = 0, /) -> None: ...


def silent(doing: str, done: int = 0, total: int = 0, /) -> None:
    """The progress callback of a caller that shows none."""


class Scorer(Protocol):
    """A frozen model over fixed images and classes. Safe to call from several threads."""

    @property
    def classes(self) -> tuple[ClassName, ...]: ...

    @property
    def metric(self) -> str: ...

    @property
    def logit_scale(self) -> float: ...

    def score(self, prompt_sets: Sequence[PromptSet]) -> list[Score]:
        """Each prompt set's score on the scorer's images."""

    def outcomes(self, prompt_set: PromptSet) -> list[Outcome]:
        """The outcome of each image under one prompt set."""

    def tokens(self, text: str) -> Tokens: ...

    def embed(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        """Unit text embeddings [texts, dim]."""

    def examples(self) -> "tuple[NDArray[np.float32], NDArray[np.int64]]":
        """Unit image embeddings [images, dim] and their class indices [images]."""

    def layers(self) -> "list[NDArray[np.float32]]":
        """The embeddings of `examples`, then any pooled middle layers, each [images, width]."""

    def shots(self, unlabelled: "NDArray[np.float32] | None" = None) -> "Shots":
        """The examples with their groups, and with whatever else the scorer's figure needs."""

    def sources(self) -> "NDArray[np.int64]":
        """The index of each example's image. With masks, the examples are patches, several to an image."""

    def beside(self, examples: ExamplesFitted | None) -> "Scorer":
        """A scorer of the same images, which adds these examples to every set."""


@dataclass(frozen=True)
class Ask:
    """A request for `count` short texts, each between `OPEN` and `CLOSE`. Every kind of LLM takes it."""

    text: str
    count: int
    seed: int
    answered: frozenset[int] = frozenset()  # indices of stored replies, which are not asked for again
    known: frozenset[str] = frozenset()  # texts already tried, which a small model steers away from
    required: str = CLASS  # what a small model must write before it may close the tag; may be empty
    prefill: str = ""  # how a small model's text begins, after the opening tag
    pictures: tuple[bytes, ...] = ()  # JPEG files, which stand before the text
    examples: tuple[str, ...] = ()  # good texts so far, best first, from which a small model takes the form
    temperature: float | None = None  # None is the model's own


@dataclass(frozen=True)
class Reply:
    """The answer to an `Ask`.

    A small local model gives one reply for each text, and other LLMs one in all.
    """

    index: int
    text: str  # raw, with whatever a local model's reply was started with
    input_tokens: int | None = None
    output_tokens: int | None = None
    cut_off: bool = False
    refused: bool = False
    estimated: bool = False  # the service did not count the tokens

    @property
    def answer(self) -> str:
        """The text without the model's reasoning."""
        return _THOUGHT_END.split(_THOUGHT.sub("", self.text))[-1].strip()

    @property
    def marks_thought(self) -> bool:
        """Whether a tag in the text opens or closes a thought."""
        return bool(_THOUGHT.search(self.text) or _THOUGHT_END.search(self.text))

    @property
    def only_reasoned(self) -> bool:
        """Whether the reply was cut off before its answer began, which leaves the request open."""
        return self.cut_off and not self.answer

    @property
    def reusable(self) -> bool:
        return bool(self.answer) and not self.cut_off and not self.refused


@dataclass(frozen=True)
class Effort:
    """The values of `--reasoning` and `--reply-tokens`."""

    reasoning: str = "auto"
    reply_tokens: int = 0


class ContextOverflow(Exception):
    """The request does not fit the LLM's window. The caller may shrink it and ask again."""


class PicturesRefused(Exception):
    """The LLM reads text alone. The caller may ask again with captions in place of the pictures."""


class ReplyNeeded(Exception):
    """A person carries this request to an LLM, and brings the reply."""

    def __init__(self, ask: Ask) -> None:
        super().__init__()
        self.ask = ask


class LLM(Protocol):
    """A writer of texts. Raises `UserError` for a wrong key, an unknown model or a server that stays down."""

    def check(self) -> None:
        """Fail early and cheaply if asking cannot work."""

    def ask(self, ask: Ask) -> Iterator[Reply]:
        """Yield each reply as soon as it is complete."""


class Captioner(Protocol):
    def check(self) -> None: ...

    def describe(self, images: Sequence[Path], task: str) -> Iterator[Reply]:
        """Yield a description of each image, in any order; `index` names the image.

        The model is told not to name the class. A cached description costs 0 tokens.
        """
