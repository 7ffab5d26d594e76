"""The paper's loop on embeddings that the user brings. It needs no model, and keeps its records in memory."""

import re
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NoReturn, cast

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ipo_tui.core.classifier import Floats, Indices, unit
from ipo_tui.data.selection import Sample, Selection
from ipo_tui.errors import UserError
from ipo_tui.llm.function import FunctionLLM
from ipo_tui.plugins import Plugin, is_plugin
from ipo_tui.prompts.protocols import LLM, Scorer
from ipo_tui.prompts.scores import ModelFacts, Score, Tokens
from ipo_tui.prompts.sets import SEED, ClassName, PromptSet, fill
from ipo_tui.prompts.validation import Validator
from ipo_tui.run.creation import template_of
from ipo_tui.run.fold import advance, fold
from ipo_tui.run.records import (
    SEED_ORIGIN,
    Asked,
    ContextChanged,
    Created,
    Event,
    PromptStatus,
    Proposed,
    Record,
    RunStatus,
    StatusChanged,
    StepEnded,
)
from ipo_tui.run.state import RunState
from ipo_tui.search.intake import Scorers, scored, vet
from ipo_tui.search.loop import take_step
from ipo_tui.search.methods import checked_score
from ipo_tui.search.sources import Sources
from ipo_tui.search.stop_rules import why_barren, why_finished
from ipo_tui.settings import Settings

# The settings that bear on such a search.
ARRAY_OPTIONS = (
    *("task", "llm", "proposer", "score", "metric", "meta_prompt", "temperature"),
    *("steps", "patience", "candidates", "history", "seed"),
)
_MOST_WORDS = 200  # of a prompt; the user's own encoder decides what to do with a long one
_CONTEXT = "arrays"


class ArrayScorer:
    """The part of `Scorer` that the loop needs."""

    def __init__(
        self,
        images: ArrayLike,
        labels: Sequence[Hashable],
        embed: Callable[[list[str]], ArrayLike],
        logit_scale: float,
    ) -> None:
        """`labels` are the names that fill <CLASS>, one for each of `images` [images, dim]."""
        given, named = _matrix(images, "images"), [str(each) for each in labels]
        places = {name: place for place, name in enumerate(dict.fromkeys(named))}
        if len(named) != len(given) or len(places) < 2:
            raise UserError(
                f"There are {len(given)} images and {len(named)} labels, of {len(places)} classes; "
                "give each image its class's name, and at least two classes."
            )
        self.classes, self.logit_scale = tuple(ClassName(name, name) for name in places), logit_scale
        self._images, self._labels = unit(given), np.array([places[name] for name in named], np.int64)
        self._embed = cache(lambda texts: embed(list(texts)))

    def examples(self) -> tuple[Floats, Indices]:
        return self._images, self._labels

    def embed(self, texts: Sequence[str]) -> Floats:
        wanted = len(texts), self._images.shape[1]
        vectors = _matrix(self._embed(tuple(texts)), "embed's result") if texts else self._images[:0]
        if vectors.shape != wanted:
            raise UserError(f"embed gave the shape {vectors.shape}, where texts and images need {wanted}.")
        return unit(vectors)

    def score(self, prompt_sets: Sequence[PromptSet]) -> list[Score]:
        scores, labels = [], self._labels
        for each in prompt_sets:
            texts = self.embed([fill(each.text, owner.name) for owner in self.classes])
            logs = scipy.special.log_softmax(self.logit_scale * self._images @ texts.T, axis=1)
            right, loss = logs.argmax(1) == labels, -logs[np.arange(len(labels)), labels].mean()
            recall = np.bincount(labels, right) / np.bincount(labels)
            scores.append(
                Score(100 * float(right.mean()), float(loss), 100 * float(recall.mean()), len(labels))
            )
        return scores


class MemoryJournal:
    def __init__(self, created: Created) -> None:
        self._state = fold([Record(1, time.time(), 0, created)])

    def state(self) -> RunState:
        return self._state

    def append(self, events: Sequence[Event] | Callable[[RunState], Sequence[Event]]) -> tuple[int, ...]:
        before, state = self._state, self._state.copy()
        for event in events(before) if callable(events) else events:
            step = state.steps_done + 1 if isinstance(event, Asked) else len(state.steps)
            advance(state, Record(state.last.seq + 1, time.time(), step, event))
        self._state = state
        return tuple(range(before.last.seq + 1, state.last.seq + 1))


def search_arrays(
    scorer: ArrayScorer, settings: Settings, plugin: Callable[[str], Plugin]
) -> Iterator[RunState]:
    """Yields the state with the seed prompt scored, and then after each step."""
    if settings.proposer == "llm" and settings.llm in ("auto", "manual", "none"):
        raise UserError("Give `proposer`, or as `llm` a function, a service or a local model.")
    train = tuple(Sample(str(row), int(label), str(row)) for row, label in enumerate(scorer.examples()[1]))
    selection = Selection("embeddings", "", scorer.classes, (), train, (), ())
    settings = replace(settings, strategy="ipo", captioner="none", pictures="off")
    journal = MemoryJournal(Created(settings, selection, template_of(settings)))
    own_score = None if settings.score == "metric" else checked_score(settings.score, plugin)
    validator = Validator(partial(_words, {}), scorer.classes)
    scorers = Scorers(_CONTEXT, cast(Scorer, scorer), None, validator, own_score=own_score)
    llm = cache(partial(_llm, plugin))
    sources = Sources(journal, llm, llm, _refuse, lambda *_: None, _refuse, plugin)
    seed = vet(journal.state(), scorers, [Proposed(SEED, SEED_ORIGIN, PromptStatus.ACCEPTED)])
    context = ContextChanged(_CONTEXT, ModelFacts("", "fp32", ""), (), "cpu")
    journal.append([context, *scored(scorers, seed), StatusChanged(RunStatus.RUNNING, auto=True)])
    yield journal.state()
    while not why_finished(journal.state()):
        take_step(journal, sources, lambda: scorers)
        journal.append([StepEnded()])
        yield journal.state()
        if reason := why_barren(journal.state()):
            raise UserError(reason)


def _llm(plugin: Callable[[str], Plugin], spec: str) -> LLM:
    if is_plugin(spec):
        return FunctionLLM(spec, plugin)
    from ipo_tui.llm.providers import open_llm

    return open_llm(spec, _device)


def _device() -> str:
    from ipo_tui.vision.devices import choose_device

    return choose_device("auto")


def _refuse(_: object) -> NoReturn:
    raise UserError("A search on embeddings has no images to describe, and no folder for requests.")


def _words(ids: dict[str, int], text: str) -> Tokens:
    """Stands for the unknown tokenizer, so that prompts which differ only in spacing count as one."""
    words = re.findall(r"\w+|\S", text)
    return Tokens(tuple(ids.setdefault(word, len(ids)) for word in words), _MOST_WORDS, text)


def _matrix(values: ArrayLike, what: str) -> Floats:
    try:
        matrix = np.asarray(values, np.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"{what} is no array of numbers on the CPU ({error}).") from None
    if matrix.ndim != 2 or not np.isfinite(matrix).all():
        raise UserError(f"{what} has the shape {matrix.shape}; give finite embeddings [rows, dim].")
    return matrix
