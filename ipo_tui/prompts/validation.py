"""Whether a model can score a prompt set, and whether it reads two as the same."""

import math
from collections import Counter
from collections.abc import Callable, Container, Sequence

from ipo_tui.prompts.scores import Tokens
from ipo_tui.prompts.sets import CLASS, MAX_SENTENCES, ClassName, PromptSet, fill
from ipo_tui.stored import digest

_PROBE = "zqx"  # stands for the class, so that rewording a class changes no fingerprint
_MAX_CHARACTERS = 4000  # far past any text encoder; spares tokenizing a pasted document


class Validator:
    def __init__(self, tokenize: Callable[[str], Tokens], classes: Sequence[ClassName]) -> None:
        self._tokenize = tokenize
        self._names = {each.label: each.name for each in classes}
        self._longest = max(self._names.values(), key=lambda name: len(tokenize(name).ids))

    def longest(self, prompt_set: PromptSet, part: int | None = None) -> Tokens:
        """The set's longest text, or that of one part. A template takes the longest class name."""
        texts = [fill(template, self._longest) for template in prompt_set.templates]
        texts += [fill(each.text, self._names.get(each.label, "")) for each in prompt_set.sentences]
        texts = texts if part is None else [texts[part]]
        return max((self._tokenize(text[:_MAX_CHARACTERS]) for text in texts), key=lambda t: len(t.ids))

    def problem(self, prompt_set: PromptSet) -> str | None:
        """Why the set cannot be scored, or None if it can."""
        if problem := form_problem(prompt_set, self._names):
            return problem
        tokens = self.longest(prompt_set)
        if len(tokens.ids) > tokens.limit:
            return f"too long: {len(tokens.ids)} tokens, and the model reads {tokens.limit}"
        return None

    def fingerprint(self, prompt_set: PromptSet) -> str:
        """Equal for sets that tokenize alike, whatever the order of their parts."""
        templates = sorted(self._ids(template) for template in prompt_set.templates)
        sentences = sorted((s.label, self._ids(s.text), float(s.weight)) for s in prompt_set.sentences)
        facts: tuple[object, ...] = templates, sentences
        pins = sorted((each.label, each.text) for each in prompt_set.sentences if each.pinned)
        if prompt_set.centring or pins:
            facts += prompt_set.centring, pins
        return digest(facts)

    def _ids(self, text: str) -> tuple[int, ...]:
        return self._tokenize(fill(text, _PROBE)).ids


def form_problem(prompt_set: PromptSet, labels: Container[str]) -> str | None:
    """What is wrong with a set under any model."""
    if not prompt_set.templates or not all(prompt_set.parts):
        return "empty"
    if any(CLASS not in template for template in prompt_set.templates):
        return f"no {CLASS}"
    for label, count in Counter(sentence.label for sentence in prompt_set.sentences).items():
        if label not in labels:
            return f"no class has the label {label!r}"
        if count > MAX_SENTENCES:
            return f"{label!r} has {count} sentences, and the limit is {MAX_SENTENCES}"
    if not all(math.isfinite(each.weight) and 0 < abs(each.weight) <= 10 for each in prompt_set.sentences):
        return "a sentence's weight is 0, or outside -10 to 10"
    if centring := prompt_set.centring:
        numbers = centring.template_weight, *(offset for _, offset in centring.offsets)
        if not all(map(math.isfinite, numbers)) or not 0 <= centring.residual <= 1:
            return "an offset is no number, or the residual's share is outside 0 to 1"
    if any(len(part) > _MAX_CHARACTERS for part in prompt_set.parts):
        return f"too long: over {_MAX_CHARACTERS:,} characters"
    return None
