"""Sentences from a class's name alone, for classes with no images or too few to learn from."""

from collections.abc import Sequence

import numpy as np

from ipo_tui.prompts.sets import ClassName, PromptSet, Sentence
from ipo_tui.search.stages.descriptions import given, written
from ipo_tui.search.stages.shots import Floats, Shots, class_vectors, name_vectors
from ipo_tui.search.stages.vocabulary import fitted_vocabulary
from ipo_tui.search.stages.workspace import Workspace

_MOST_PHRASES, _MOST_DESCRIPTIONS = 2, 3
_MOST_ASKED = 32  # novel classes, of the LLM
_WEIGHT_STEP, _MOST_STEPS = 0.05, 5
_ERROR_PER_STEP = 0.08


def from_name(
    class_name: ClassName, phrases: Sequence[str], descriptions: Sequence[str], error_rate: float
) -> list[Sentence]:
    """The worse the templates alone do on the shots, the more any name needs explaining."""
    weight = round(_WEIGHT_STEP * min(max(round(error_rate / _ERROR_PER_STEP), 1), _MOST_STEPS), 2)
    texts = dict.fromkeys([*descriptions[:_MOST_DESCRIPTIONS], *phrases[:_MOST_PHRASES]])
    return [Sentence(class_name.label, text, weight) for text in texts]


def describe_novel(space: Workspace, novel: Sequence[ClassName]) -> list[Sentence]:
    """A class that the user has described gets those descriptions, and no others."""
    classes = (*novel, *space.scorer.classes)
    names, shots = name_vectors(space.scorer, classes), Shots.of(space.scorer)
    own = [given(space, each) for each in novel]
    asked = [index for index in _most_crowded(names, len(novel)) if not own[index]][:_MOST_ASKED]
    described = written(space, classes, names, asked)
    implied = fitted_vocabulary(space, shots, names[len(novel) :]).implied(names)
    error_rate = shots.error_rate(class_vectors(space.scorer, PromptSet(space.best.templates)))
    return [
        sentence
        for index, each in enumerate(novel)
        for sentence in own[index] or from_name(each, implied[index], described.get(index, ()), error_rate)
    ]


def _most_crowded(names: Floats, count: int) -> list[int]:
    """The first `count` of names [classes, dim], those with the nearest neighbour first."""
    nearness = names[:count] @ names.T
    np.fill_diagonal(nearness, -1)
    return [int(index) for index in np.argsort(-nearness.max(1), kind="stable")]
