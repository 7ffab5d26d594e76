"""A prompt set as a text file that a person can edit and inject again."""

import re
from collections.abc import Sequence

from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import Centring, ClassName, PromptSet, Sentence
from ipo_tui.prompts.text import one_line

_HEADER = """\
# A prompt set. Edit it, and give it to `ipo-tui inject RUN --file`.
# Each line under a class is a sentence, after its weight. A new one needs no weight.
# A negative weight reads as "unlike". Lines with = hold fitted numbers.
"""
_TEMPLATES = "templates"
NEW_WEIGHT = 0.3  # of a sentence that is written without one
_SECTION = re.compile(rf"\[\s*(?:{_TEMPLATES}|class\s*:\s*(.*?))\s*\]", re.IGNORECASE)
_NUMBER = r"[-+]?\d*[.,]?\d+(?:e[-+]?\d+)?"
_FITTED = re.compile(r"(template weight|residual|offset)\s*=\s*(.*)", re.IGNORECASE)
# A bare whole number begins a sentence, as in "3 petals".
_WEIGHTED = re.compile(rf"(?=[-+]|\d*[.,]\d)({_NUMBER})\s+(.+)")


def set_text(prompt_set: PromptSet, classes: Sequence[ClassName]) -> str:
    """The text of a set's file, with a section for each of `classes`."""
    centring = prompt_set.centring
    offsets = dict(centring.offsets) if centring else {}
    lines = [_HEADER, f"[{_TEMPLATES}]"]
    # The space keeps a template from being read as a comment.
    lines += [f" {each}" if each.startswith("#") else each for each in prompt_set.templates]
    if centring:
        lines.append(f"template weight = {centring.template_weight}")
    for label in (each.label for each in classes):
        lines += ["", f"[class: {one_line(label)}]"]
        lines += [f"{each.weight:+} {each.text}" for each in prompt_set.sentences_of(label)]
        if label in offsets:
            lines.append(f"offset = {offsets[label]}")
    return "\n".join(lines) + "\n"


def is_set_file(text: str) -> bool:
    return any(line.strip().lower() == f"[{_TEMPLATES}]" for line in text.splitlines())


def read_set(text: str, classes: Sequence[ClassName]) -> PromptSet:
    """The prompt set in the text of a file. Raises `UserError`, with the line's number, for a mistake."""
    labels = {one_line(each.name).casefold(): each.label for each in classes}
    labels |= {one_line(each.label).casefold(): each.label for each in classes}
    labels |= {one_line(each.label): each.label for each in classes}
    templates, sentences, offsets, numbers = [], [], {}, {}
    label: str | None = None
    for number, raw in enumerate(text.splitlines(), 1):
        if not (line := one_line(raw)) or raw.startswith("#") or (label and line.startswith("#")):
            continue
        if section := _SECTION.fullmatch(line):
            label = section[1] and labels.get(section[1], labels.get(section[1].casefold()))
            if section[1] is not None and not label:
                raise UserError(f"Line {number}: no class is called {section[1]!r}.")
        elif fitted := _FITTED.fullmatch(line):
            name = fitted[1].lower()
            if not re.fullmatch(_NUMBER, fitted[2]) or (name == "offset" and label is None):
                raise UserError(f"Line {number}: {name} takes a number, and an offset stands under a class.")
            if name == "offset" and label:
                offsets[label] = _number(fitted[2])
            else:
                numbers[name] = _number(fitted[2])
        elif label is None:
            templates.append(line)
        else:
            weighted = _WEIGHTED.fullmatch(line)
            words, weight = (weighted[2], _number(weighted[1])) if weighted else (line, NEW_WEIGHT)
            if weight:
                sentences.append(Sentence(label, words, weight))
    if not numbers and not offsets:
        return PromptSet(tuple(templates), tuple(sentences))
    # A line for the residual is ignored, since a run fits its own examples beside any words.
    centring = Centring(numbers.get("template weight", 1.0), tuple(offsets.items()))
    return PromptSet(tuple(templates), tuple(sentences), centring)


def _number(text: str) -> float:
    return float(text.replace(",", "."))
