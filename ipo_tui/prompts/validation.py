"""Prompt sets and class names as a tokenizer reads them: whether they fit, and whether two are the same."""

import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Sequence

from ipo_tui.errors import UserError
from ipo_tui.prompts.scores import Tokens
from ipo_tui.prompts.sets import CLASS, MAX_SENTENCES, SEED, ClassName, PromptSet, fill
from ipo_tui.prompts.text import one_line
from ipo_tui.stored import digest

_PROBE = "zqx"  # stands for the class, so that rewording a class changes no fingerprint
_MAX_CHARACTERS = 4000  # far past any text encoder; spares tokenizing a pasted document

Tokenize = Callable[[str], Tokens]

_MULTILINGUAL = "siglip2"
_COMMON_WORDS = ("вода", "νερό", "ماء", "पानी", "動物")
_SHOWN = 3


class Validator:
    """Checks prompt sets against one model's tokenizer and a run's classes."""

    def __init__(self, tokenize: Tokenize, classes: Sequence[ClassName]) -> None:
        self._tokenize = tokenize
        self._names = {each.label: each.name for each in classes}
        self._longest = max(self._names.values(), key=lambda name: len(tokenize(name).ids))

    def longest(self, prompt_set: PromptSet, part: int | None = None) -> Tokens:
        """The tokens of the set's longest text, or of one `part`. Templates take the longest name."""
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
        """A digest that is equal for sets that tokenize alike, whatever the order of their parts."""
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
    """Why no model could score the set, or None. `labels` are the run's classes."""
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


def name_notices(tokenize: Tokenize, classes: Sequence[ClassName]) -> tuple[str, ...]:
    """Warnings of class names that the model reads as one, or whose script it hardly reads."""
    by_ids: dict[tuple[int, ...], list[str]] = {}
    for each in classes:
        by_ids.setdefault(_ids(tokenize, each.name), []).append(each.name)
    notices = []
    # The data's summary has warned of names that are spelled alike.
    if alike := [names for names in by_ids.values() if len({name.casefold() for name in names}) > 1]:
        groups = "; ".join(_quoted(names) for names in alike[:_SHOWN])
        if len(alike) > _SHOWN:
            groups += "; and more"
        notices.append(
            f"Classes with the same name cannot be told apart, and the model reads these as one: {groups}. "
            "Put the difference into words with --classes."
        )
    foreign = [each.name for each in classes if not _is_latin(each.name)]
    if foreign and not _is_multilingual(tokenize):
        notices.append(
            f"The model hardly reads the script of {_quoted(foreign)}. Give English names with --classes, "
            f"or use SigLIP 2, which reads many languages: --model {_MULTILINGUAL}."
        )
    return tuple(notices)


def check_name_tokens(tokenize: Tokenize, classes: Sequence[ClassName], label: str, name: str) -> None:
    """Raises `UserError` if `name`, for class `label`, tokenizes as another class's name does."""
    ids = _ids(tokenize, name)
    for other in classes:
        if other.label != label and _ids(tokenize, other.name) == ids:
            raise UserError(
                f"The model reads {_quoted([name, other.name])} as one name; put the difference into words."
            )


def _ids(tokenize: Tokenize, name: str) -> tuple[int, ...]:
    return tokenize(fill(SEED.templates[0], name)).ids


def _is_latin(name: str) -> bool:
    """Whether at least half of the letters are Latin, as in “α-helix”."""
    scripts = [unicodedata.name(each, "").partition(" ")[0] for each in name if each.isalpha()]
    return 2 * scripts.count("LATIN") >= len(scripts)


def _is_multilingual(tokenize: Tokenize) -> bool:
    """Whether the tokenizer has words of other scripts. An English one drops or spells them."""
    tokens = [tokenize(word) for word in _COMMON_WORDS]
    kept = all(word in each.seen for word, each in zip(_COMMON_WORDS, tokens, strict=True))
    pieces = sum(len(each.ids) - len(tokenize("a").ids) + 1 for each in tokens)
    return kept and pieces < len("".join(_COMMON_WORDS))


def _quoted(names: Sequence[str]) -> str:
    shown = ", ".join(f"“{one_line(name)[:60]}”" for name in names[:_SHOWN])
    return f"{shown} and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else shown
