"""Sentences about one class: the user's, and the LLM's from the class's name."""

import re

from ipo_tui.prompts.protocols import CLOSE, OPEN, Ask, ContextOverflow
from ipo_tui.prompts.sets import CLASS, MAX_SENTENCES, ClassName, Sentence, fill
from ipo_tui.prompts.text import mend, one_line
from ipo_tui.search.stages.library import read_task
from ipo_tui.search.stages.vocabulary import usable_text
from ipo_tui.search.stages.workspace import Workspace

_ASKED_FOR = 4
_GIVEN_WEIGHT = 0.5  # of all the user's descriptions of a class together
# A small model often repeats the request in place of an answer.
_ECHO = re.compile(r"\b(?:following|phrases?|sentences?|class(?:es)?|colou?rs, shapes)\b", re.IGNORECASE)


def given(space: Workspace, class_name: ClassName) -> list[Sentence]:
    texts = _usable(space, class_name, [mend(each) for each in class_name.descriptions])[:MAX_SENTENCES]
    return [Sentence(class_name.label, text, round(_GIVEN_WEIGHT / len(texts), 2)) for text in texts]


def written(space: Workspace, class_name: ClassName) -> list[str]:
    """The request depends on the task and the name alone, so the cache answers it for every seed."""
    if space.ask is None:
        return []
    name = one_line(class_name.name)
    medium, subject = read_task(space.task)
    opening = f"{medium} of {name}, which shows"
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
    naming = re.compile(rf"(?<![\w<]){re.escape(name)}(?![\w>])", re.IGNORECASE)
    texts = (naming.sub(CLASS, each.rstrip(". "), count=1) for each in replies[:_ASKED_FOR])
    return _usable(space, class_name, [each for each in texts if not _ECHO.search(each.replace(CLASS, ""))])


def _usable(space: Workspace, class_name: ClassName, texts: list[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if usable_text(space, fill(text, class_name.name))]
