"""A prompt set: templates shared by all classes, plus weighted sentences for each class."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ipo_tui.errors import UserError

CLASS = "<CLASS>"
MAX_SENTENCES = 8


@dataclass(frozen=True)
class ClassName:
    label: str  # as the data spells it; never changes, and is what predictions report
    name: str  # what replaces <CLASS>
    descriptions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sentence:
    """One class's own text, with or without <CLASS>. A negative weight reads as "unlike …"."""

    label: str
    text: str
    weight: float

    def __str__(self) -> str:
        return f"unlike {self.text}" if self.weight < 0 else self.text


@dataclass(frozen=True)
class PromptSet:
    """The paper's single prompt is the case of one template and no sentences."""

    templates: tuple[str, ...]
    sentences: tuple[Sentence, ...] = ()

    @classmethod
    def of(cls, prompt: str) -> "PromptSet":
        return cls((prompt,))

    @property
    def is_single(self) -> bool:
        return len(self.templates) == 1 and not self.sentences

    @property
    def text(self) -> str:
        """One line that stands for the set."""
        shared = " | ".join(self.templates)
        count = len(self.sentences)
        return f"{shared} (+{count} class sentence{'s' * (count > 1)})" if count else shared

    @property
    def key(self) -> str:
        """Tells sets apart. Stored with test figures, so it never changes."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]

    @property
    def parts(self) -> tuple[str, ...]:
        """Every text of the set: the templates, then the sentences."""
        return self.templates + tuple(sentence.text for sentence in self.sentences)

    def sentences_of(self, label: str) -> tuple[Sentence, ...]:
        return tuple(sentence for sentence in self.sentences if sentence.label == label)

    def with_sentences(self, sentences: Sequence[Sentence]) -> "PromptSet":
        return replace(self, sentences=tuple(sentences))

    def terms(self, class_name: ClassName) -> list[tuple[str, float]]:
        """The texts of one class with their weights. The templates share a weight of 1.

        The class's embedding is the weighted sum of these texts' unit embeddings, normalized.
        """
        shared = [(template, 1 / len(self.templates)) for template in self.templates]
        own = [(sentence.text, sentence.weight) for sentence in self.sentences_of(class_name.label)]
        return [(fill(text, class_name.name), weight) for text, weight in shared + own]


def check_class_name(classes: Sequence[ClassName], label: str, name: str) -> None:
    if not name:
        raise UserError("A class needs a name.")
    if any(each.name.casefold() == name.casefold() and each.label != label for each in classes):
        raise UserError(f"Another class is already called “{name}”.")


def fill(template: str, name: str) -> str:
    return template.replace(CLASS, name)


SEED = PromptSet.of(f"a photo of {CLASS}")
