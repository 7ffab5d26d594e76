"""Sentences for novel classes, which have no images to be centred on or weighed by."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ipo_tui.core.classifier import Floats, unit
from ipo_tui.prompts.sets import CLASS, ClassName, PromptSet, Sentence, fill, weighed_alike
from ipo_tui.prompts.text import one_line, word_pattern
from ipo_tui.search.stages.proposers import proposed
from ipo_tui.search.stages.questions import ask_about_names
from ipo_tui.search.stages.sentence_parameters import ERROR_PER_STEP, MOST_NAMES, MOST_STEPS, WEIGHT_STEP
from ipo_tui.search.stages.shots import Marks, name_vectors, plain_words, shots_of
from ipo_tui.search.stages.workspace import Workspace


def describe_novel(space: Workspace, novel: Sequence[ClassName]) -> list[Sentence]:
    """A class that the user has described gets those descriptions, and no others."""
    most, names = space.settings.sentences, name_vectors(space.scorer, (*novel, *space.scorer.classes))
    given = [list(proposed(space, each, "classes"))[:most] for each in novel]
    if space.llm and space.may_ask:
        bare = [novel[index] for index in _most_crowded(names, len(novel)) if not given[index]][:MOST_NAMES]
        ask_about_names(space, [each for each in bare if each.label not in space.llm.said()])
    # The worse the templates alone do on the base classes, the more any name needs explaining.
    shots = shots_of(space.scorer)
    wrong = 1 - Marks.of(plain_words(space.scorer, PromptSet(space.best.templates)), shots).accuracy / 100
    error_rate = (wrong * len(shots.labels) + 1) / (len(shots.labels) + 2)  # so that few never give 0 or 1
    weight = round(WEIGHT_STEP * min(max(round(error_rate / ERROR_PER_STEP), 1), MOST_STEPS), 2)
    found: list[Sentence] = []
    for index, (owner, own) in enumerate(zip(novel, given, strict=True)):
        found += weighed_alike(own)
        if not own:
            found += [replace(each, weight=weight) for each in _written(space, owner, names, index)[:most]]
    return found


def _written(space: Workspace, owner: ClassName, names: Floats, index: int) -> list[Sentence]:
    """The LLM's phrases that point to their class among names [classes, dim], each after the class's name.

    A small model writes "a fluffy cat" of a dog. Without the name, such a text is nearer to other names.
    """
    naming = word_pattern((one_line(owner.name),))
    offered = list(proposed(space, owner, "llm"))
    claims = [one_line(naming.sub("", each.text.replace(CLASS, ""))) for each in offered]
    nearness = space.scorer.embed(claims) @ unit(names - names.mean(0)).T
    rows = (row for row in np.argsort(-nearness[:, index], kind="stable") if nearness[row].argmax() == index)
    named = (replace(offered[row], text=f"{CLASS}: {offered[row].text}") for row in rows)
    return [each for each in named if space.may_say(fill(each.text, owner.name))]


def _most_crowded(names: Floats, count: int) -> list[int]:
    """The first `count` of names [classes, dim], those with the nearest neighbour first."""
    nearness = names[:count] @ names.T
    np.fill_diagonal(nearness, -1)
    return [int(index) for index in np.argsort(-nearness.max(1), kind="stable")]
