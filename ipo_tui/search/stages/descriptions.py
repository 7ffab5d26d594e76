"""Sentences about one class: the user's, and the LLM's from the class's name."""

import re
from collections.abc import Sequence

import numpy as np

from ipo_tui.prompts.protocols import CLOSE, OPEN, Ask, ContextOverflow
from ipo_tui.prompts.sets import CLASS, MAX_SENTENCES, ClassName, Sentence, fill
from ipo_tui.prompts.text import mend, one_line, word_pattern
from ipo_tui.search.stages.library import read_task
from ipo_tui.search.stages.shots import Floats, unit
from ipo_tui.search.stages.vocabulary import usable_text
from ipo_tui.search.stages.workspace import Workspace

_ASKED_FOR = 4
_GIVEN_WEIGHT = 0.5  # of all the user's descriptions of a class together
# A small model often repeats the request in place of an answer.
_ECHO = re.compile(r"\b(?:following|phrases?|sentences?|class(?:es)?|colou?rs, shapes)\b", re.IGNORECASE)
_LINK = ", which shows"


def given(space: Workspace, class_name: ClassName) -> list[Sentence]:
    texts = _usable(space, class_name, [mend(each) for each in class_name.descriptions])[:MAX_SENTENCES]
    return [Sentence(class_name.label, text, round(_GIVEN_WEIGHT / len(texts), 2)) for text in texts]


def written(
    space: Workspace, classes: Sequence[ClassName], names: Floats, asked: Sequence[int]
) -> dict[int, list[str]]:
    """For each index in `asked`, the LLM's descriptions that point to its class among names [classes, dim].

    A small model writes "a fluffy cat" of a dog. Without the name, such a text is nearer to other names.
    """
    directions, found = unit(names - names.mean(0)), {}
    for done, index in enumerate(asked):
        space.progress("describing classes", done, len(asked))
        claims = {text: _claim(text, classes[index].name) for text in _answers(space, classes[index])}
        texts = [text for text, claim in claims.items() if claim and usable_text(space, claim)]
        nearness = space.scorer.embed([claims[text] for text in texts]) @ directions.T
        pointing = nearness.argmax(1) == index
        found[index] = [texts[row] for row in np.argsort(-nearness[:, index], kind="stable") if pointing[row]]
    return found


def _answers(space: Workspace, class_name: ClassName) -> list[str]:
    """The request depends on the task and the name alone, so the cache answers it for every seed."""
    if space.ask is None:
        return []
    name = one_line(class_name.name)
    medium, subject = read_task(space.task)
    opening = f"{medium} of {name}{_LINK}"
    request = (
        f"Write {_ASKED_FOR} short captions, each between {OPEN} and {CLOSE}, that say what one sees in "
        f"{medium}: colour, shape, texture or parts. "
        + (f"The subject is {subject}. " if subject else "")
        + f'Begin each with "{opening}".'
    )
    try:
        replies = space.ask(Ask(request, _ASKED_FOR, 0, required="", prefill=opening))
    except ContextOverflow:
        return []
    texts = [each.rstrip(". ") for each in replies[:_ASKED_FOR]]
    texts = [
        f"{medium} of {CLASS}{_LINK}{each[len(opening) :]}"
        if each.lower().startswith(opening.lower())
        else _naming(name).sub(CLASS, each, count=1)
        for each in texts
    ]
    sound = [each for each in texts if each.count(_LINK) < 2 and not _ECHO.search(each.replace(CLASS, ""))]
    return _usable(space, class_name, sound)


def _claim(text: str, name: str) -> str:
    """What a description says besides the class's name."""
    return one_line(_naming(name).sub("", text.rpartition(_LINK)[2].replace(CLASS, "")))


def _naming(name: str) -> re.Pattern[str]:
    return word_pattern((one_line(name),))


def _usable(space: Workspace, class_name: ClassName, texts: list[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if usable_text(space, fill(text, class_name.name))]
