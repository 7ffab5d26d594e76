"""A prompt set: templates shared by all classes, weighted sentences for each class, and its pieces."""

import re
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ipo_tui.errors import UserError
from ipo_tui.stored import digest, stored

CLASS = "<CLASS>"
MAX_SENTENCES = 8


@dataclass(frozen=True)
class ClassName:
    label: str  # as the data spells it; never changes, and is what predictions report
    name: str  # what replaces <CLASS>
    descriptions: tuple[str, ...] = ()


@stored("Sentence", identified_by=("label", "text", "weight"))
class Sentence:
    """One class's own text, with or without <CLASS>. A negative weight reads as "unlike …"."""

    label: str
    text: str
    weight: float
    source: str = ""  # human, classes or llm
    pinned: bool = False  # a fit leaves its weight alone

    def __str__(self) -> str:
        return f"unlike {self.text}" if self.weight < 0 else self.text


@dataclass(frozen=True)
class FitRecipe:
    """How sentences are fitted. Held-out images choose it."""

    penalty: float = 1.0
    centre_templates: bool = True  # whether offsets are pulled towards centred templates, or plain ones


@stored("Centring", identified_by=("template_weight", "offsets", "residual"))
class Centring:
    """Makes a set score each text against the run's training images; `prompts.classifier` says how."""

    template_weight: float
    offsets: tuple[tuple[str, float], ...]  # by label. A class without one, as a novel one, is not centred
    residual: float = 0.0  # in stored sets only: the share of a discriminant, from 0 to 1
    recipe: FitRecipe | None = field(default=None, compare=False)  # for refits; None left the templates alone


@stored("PromptSet", identified_by=("templates", "sentences"))
class PromptSet:
    """The paper's single prompt is the case of one template and no sentences."""

    templates: tuple[str, ...]
    sentences: tuple[Sentence, ...] = ()
    centring: Centring | None = None

    @classmethod
    def of(cls, prompt: str) -> "PromptSet":
        return cls((prompt,))

    def as_json(self) -> dict[str, Any]:
        """Without the keys that a set does not use, so that a plain one reads as in the first release."""
        unused = {"centring": None, "recipe": None, "source": "", "pinned": False}.items()
        return asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if (k, v) not in unused})

    @property
    def is_single(self) -> bool:
        return len(self.templates) == 1 and not self.sentences and not self.centring

    @property
    def residual(self) -> float:
        return self.centring.residual if self.centring else 0.0

    @property
    def words_only(self) -> "PromptSet":
        return replace(self, centring=self.centring and replace(self.centring, residual=0.0))

    @property
    def text(self) -> str:
        """One line that stands for the set."""
        shared = " | ".join(self.templates)
        count = len(self.sentences)
        extras = (
            [f"+{count} class sentence{'s' * (count > 1)}"] if count else ["centred"] * bool(self.centring)
        )
        extras += ["residual"] * bool(self.residual)
        return f"{shared} ({', '.join(extras)})" if extras else shared

    @property
    def key(self) -> str:
        """Tells sets apart. Stored with test figures, so it never changes."""
        return digest(self, self.centring) if self.centring else digest(self)

    @property
    def parts(self) -> tuple[str, ...]:
        """Every text of the set: the templates, then the sentences."""
        return self.templates + tuple(sentence.text for sentence in self.sentences)

    def sentences_of(self, label: str) -> tuple[Sentence, ...]:
        return tuple(sentence for sentence in self.sentences if sentence.label == label)

    def with_sentences(self, sentences: Sequence[Sentence]) -> "PromptSet":
        return replace(self, sentences=tuple(sentences))

    def among(self, labels: Collection[str]) -> "PromptSet":
        """Without what it says of any other class."""
        sentences = tuple(each for each in self.sentences if each.label in labels)
        offsets = tuple(each for each in self.centring.offsets if each[0] in labels) if self.centring else ()
        centring = replace(self.centring, offsets=offsets) if self.centring and offsets else None
        return PromptSet(self.templates, sentences, centring)

    def uncentred(self, label: str) -> tuple[Sentence, ...]:
        """A class's sentences for where it has no training images. Centred weights mean nothing there."""
        if not (self.centring and label in dict(self.centring.offsets)):
            return self.sentences_of(label)
        return weighed_alike([each for each in self.sentences_of(label) if each.weight > 0])

    def terms(self, class_name: ClassName) -> list[tuple[str, float]]:
        """The texts of one class with their weights. The templates share a weight of 1.

        The class's embedding is the weighted sum of these texts' unit embeddings, normalized.
        """
        if self.centring:
            raise ValueError("A centred set is no sum of texts; export it as a classifier for its weights.")
        shared = [(template, 1 / len(self.templates)) for template in self.templates]
        own = [(sentence.text, sentence.weight) for sentence in self.sentences_of(class_name.label)]
        return [(fill(text, class_name.name), weight) for text, weight in shared + own]


def weighed_alike(sentences: Sequence[Sentence]) -> tuple[Sentence, ...]:
    """One class's descriptions, which together count half as much as the templates."""
    return tuple(replace(each, weight=round(0.5 / len(sentences), 2), pinned=False) for each in sentences)


def check_class_name(classes: Sequence[ClassName], label: str, name: str) -> None:
    if not name:
        raise UserError("A class needs a name.")
    if any(each.name.casefold() == name.casefold() and each.label != label for each in classes):
        raise UserError(f"Another class is already called “{name}”.")


def fill(template: str, name: str) -> str:
    return template.replace(CLASS, name)


SEED = PromptSet.of(f"a photo of {CLASS}")


@dataclass(frozen=True)
class Cut:
    part: int  # indexes `PromptSet.parts`
    words: tuple[int, int] | None = None  # a half-open range of a template's words; None is the whole part

    def removed(self, prompt_set: PromptSet) -> str:
        if self.words:
            return " ".join(prompt_set.templates[self.part].split()[slice(*self.words)])
        if self.part < len(prompt_set.templates):
            return prompt_set.templates[self.part]
        sentence = prompt_set.sentences[self.part - len(prompt_set.templates)]
        return f"{sentence.label}: {sentence}"

    def apply(self, prompt_set: PromptSet) -> PromptSet:
        templates, sentences = list(prompt_set.templates), list(prompt_set.sentences)
        if self.words:
            words = templates[self.part].split()
            del words[slice(*self.words)]
            templates[self.part] = " ".join(words)
        elif self.part < len(templates):
            del templates[self.part]
        else:
            del sentences[self.part - len(templates)]
        return replace(prompt_set, templates=tuple(templates), sentences=tuple(sentences))


def word_cuts(prompt_set: PromptSet, span: int = 1) -> list[Cut]:
    """Every run of up to `span` template words that leaves <CLASS> in place, shortest first."""
    return [
        Cut(part, (start, start + length))
        for length in range(1, span + 1)
        for part, words in enumerate(template.split() for template in prompt_set.templates)
        for start in range(len(words) - length + 1)
        if not any(CLASS in word for word in words[start : start + length])
    ]


def part_cuts(prompt_set: PromptSet) -> list[Cut]:
    """Each class sentence, and each template but an only one."""
    return [Cut(part) for part in range(len(prompt_set.templates) == 1, len(prompt_set.parts))]


_CAPTURE = re.compile(
    r"\b(back(ground|drop)s?|surroundings|lighting|lit|illuminat\w+|shadows?|glare|flash|blur\w*|focus\w*"
    r"|(over|under)-?exposed|exposure|vignett\w+|resolution|pixelated|close-?up|watermarks?|timestamps?"
    r"|rulers?|scale bars?|photographed|(under|in) [\w ]*light$)\b",
    re.IGNORECASE,
)
_TELLING = 0.75  # AUROC; halfway from chance to perfect


def is_shortcut(text: str, auroc: float | None) -> bool:
    return auroc is not None and auroc >= _TELLING and bool(_CAPTURE.search(text))
