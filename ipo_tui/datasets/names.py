"""Turns labels into names that read well in a prompt, and notices names that cannot work."""

import re
from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

from ipo_tui.datasets.labels import label_key
from ipo_tui.datasets.spelling import some
from ipo_tui.prompts.sets import ClassName

_NUMBERED = re.compile(r"(n[0-9]{8}|[0-9]+)([._\-) ]+)(?=[^\W\d_])")
_FILLER = {"class", "cls", "label", "category", "type", "group", "folder", "img", "images", "sku", "nan"}
_SHORT_WORDS = {"ox", "tv", "pc", "cd", "up"}


def readable_names(labels: Sequence[str]) -> list[str]:
    """`001.Black_footed_Albatross` reads "black footed albatross", but `10_euro` keeps its number."""
    numbers = [_NUMBERED.match(label) for label in labels]
    in_a_row = _count_up([match[1] if match else "" for match in numbers])
    bare = [
        _words(label[match.end() :] if match and (in_a_row or _is_index(match)) else label)
        for label, match in zip(labels, numbers, strict=True)
    ]
    uses = Counter(bare)
    return [
        name if uses[name] == 1 or label.startswith("n") else _words(label)
        for label, name in zip(labels, bare, strict=True)
    ]


def name_warnings(classes: Sequence[ClassName]) -> list[str]:
    warnings = []
    if empty := [item.label for item in classes if _means_nothing(item.name)]:
        warnings.append(f"These names tell the model nothing: {some(empty)}. Give real ones with --classes.")
    labels: dict[str, list[str]] = {}
    for item in classes:
        labels.setdefault(" ".join(normalize("NFKC", item.name).casefold().split()).rstrip("."), []).append(
            item.label
        )
    if shared := [f'"{name}" ({some(both, 3)})' for name, both in labels.items() if len(both) > 1]:
        warnings.append(
            f"Classes with the same name cannot be told apart: {some(shared, 3)}. "
            "Merge them, or name them with --classes."
        )
    return warnings


class LabelIndex:
    """Finds the class that a person means: by its label or name, exactly or else loosely."""

    def __init__(self, classes: Sequence[ClassName]) -> None:
        self._tiers: list[dict[str, list[int]]] = [{}, {}, {}, {}]
        for index, item in enumerate(classes):
            keys = (item.label, item.name, label_key(item.label), label_key(item.name))
            for tier, key in zip(self._tiers, keys, strict=True):
                tier.setdefault(key, []).append(index)

    def find(self, text: str) -> list[int]:
        for tier, key in zip(self._tiers, (text, text, label_key(text), label_key(text)), strict=True):
            if key in tier:
                return tier[key]
        return []


def _is_index(match: re.Match[str]) -> bool:
    return match[1].startswith(("0", "n")) or match[2].startswith((".", ")"))


def _count_up(numbers: list[str]) -> bool:
    """Whether all labels are numbered as a list is: from 0 or 1, or to one width with zeros."""
    if not all(numbers) or len(set(numbers)) < len(numbers):
        return False
    return any(number == "1" or number.startswith("0") for number in numbers)


def _words(label: str) -> str:
    words = (word for token in re.split(r"[_\s]+", label) for word in _humps(token))
    return " ".join(filter(None, words)).lower() or label


def _humps(token: str) -> list[str]:
    """`AnnualCrop` and `USBCable` are two words; `iPhone`, `McLaren` and `LEDs` are one."""
    starts = [0]
    for at in range(1, len(token)):
        word, rest = token[starts[-1] : at], token[at + 1 :]
        after_word = token[at - 1].islower() and len(word) > 1 and word != "Mc"
        after_acronym = token[at - 1].isupper() and rest[:2].isalpha() and rest[:1].islower() and rest != "s"
        if token[at].isupper() and (after_word or after_acronym):
            starts.append(at)
    return [token[start:end] for start, end in zip(starts, [*starts[1:], len(token)], strict=True)]


def _means_nothing(name: str) -> bool:
    words = (word.rstrip("0123456789") for word in re.findall(r"[^\W_]+", name.lower()))
    return not any(
        word.isalpha()
        and word not in _FILLER
        and (len(word) > 2 or word in _SHORT_WORDS or not word.isascii())
        for word in words
    )
