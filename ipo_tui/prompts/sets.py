"""A prompt set: templates shared by all classes, and weighted sentences for each class."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ipo_tui.errors import UserError
from ipo_tui.stored import digest, stored

CLASS = "<CLASS>"
MAX_SENTENCES = 8
BETWEEN_TAGS, NO_TAGS = "|", "(none)"  # how a set of tags reads as one label

_CAPTURE = re.compile(
    r"\b(back(ground|drop)s?|surroundings|lighting|lit|illuminat\w+|shadows?|glare|flash|blur\w*|focus\w*"
    r"|(over|under)-?exposed|exposure|vignett\w+|resolution|pixelated|close-?up|watermarks?|timestamps?"
    r"|rulers?|scale bars?|photographed|(under|in) [\w ]*light$)\b",
    re.IGNORECASE,
)
_SHORTCUT_AUROC = 0.75  # halfway from chance to perfect


@dataclass(frozen=True)
class ClassName:
    label: str  # the data's own spelling, which never changes and which predictions report
    name: str  # what replaces <CLASS>
    descriptions: tuple[str, ...] = ()


@stored("Sentence", identified_by=("label", "text", "weight"))
class Sentence:
    """A text that describes one class.

    Args:
        label: the label of the class.
        text: the words, with or without <CLASS>.
        weight: how much the text counts, from -10 to 10 and not 0. A negative weight reads as "unlike …".
        source: who wrote the text: "human", "classes" or "llm".
        pinned: whether a fit must leave the weight as it is.
    """

    label: str
    text: str
    weight: float
    source: str = ""
    pinned: bool = False

    def __str__(self) -> str:
        return f"unlike {self.text}" if self.weight < 0 else self.text


@dataclass(frozen=True)
class FitRecipe:
    """The hyperparameters that a set's sentences were fitted with, as a run stores them."""

    penalty: float = 1.0
    centre_templates: bool = True  # whether offsets are pulled towards centred templates, or plain ones
    # No fit reads these. Stored runs have them, and keep them when they are exported.
    vocabulary: bool = False
    unlike: bool = False


@stored("Centring", identified_by=("template_weight", "offsets", "residual"))
class Centring:
    """The fitted numbers of a set whose texts are scored relative to the run's training images.

    `prompts.classifier.classifier_of` has the formula.
    """

    template_weight: float
    offsets: tuple[tuple[str, float], ...]  # by label. A class without one, as a novel one, is not centred
    residual: float = 0.0  # in stored sets only: the share of a discriminant, from 0 to 1
    recipe: FitRecipe | None = field(default=None, compare=False)  # for refits; None left the templates alone


@stored("PromptSet", identified_by=("templates", "sentences"))
class PromptSet:
    """The words of a classifier. The paper's single prompt is a set of one template and no sentences.

    Args:
        templates: texts with <CLASS>, which every class fills with its name.
        sentences: texts that each describe one class.
        centring: the numbers from a fit to a run's training images. None for a set that was not fitted.
    """

    templates: tuple[str, ...]
    sentences: tuple[Sentence, ...] = ()
    centring: Centring | None = None

    @classmethod
    def of(cls, prompt: str) -> "PromptSet":
        """The set whose only template is `prompt`."""
        return cls((prompt,))

    def as_json(self) -> dict[str, Any]:
        """The set as a dictionary for JSON, without the optional keys that it does not use."""
        unused = {"centring": None, "recipe": None, "source": "", "pinned": False}.items()
        return asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if (k, v) not in unused})

    @property
    def is_single(self) -> bool:
        """Whether the set is one template and nothing else."""
        return len(self.templates) == 1 and not self.sentences and not self.centring

    @property
    def residual(self) -> float:
        """The share of the discriminant, which only a stored set has."""
        return self.centring.residual if self.centring else 0.0

    @property
    def words_only(self) -> "PromptSet":
        """The set without its discriminant."""
        return replace(self, centring=self.centring and replace(self.centring, residual=0.0))

    @property
    def text(self) -> str:
        """One line that stands for the set."""
        shared = " | ".join(self.templates)
        count = len(self.sentences)
        extras = []
        if count:
            extras.append("+1 class sentence" if count == 1 else f"+{count} class sentences")
        elif self.centring:
            extras.append("centred")
        if self.residual:
            extras.append("residual")
        return f"{shared} ({', '.join(extras)})" if extras else shared

    @property
    def key(self) -> str:
        """A digest that identifies the set. Runs store it, so its definition may never change."""
        return digest(self, self.centring) if self.centring else digest(self)

    @property
    def parts(self) -> tuple[str, ...]:
        """Every text of the set: the templates, then the sentences."""
        return self.templates + tuple(sentence.text for sentence in self.sentences)

    def sentences_of(self, label: str) -> tuple[Sentence, ...]:
        """The sentences of the class with this label."""
        return tuple(sentence for sentence in self.sentences if sentence.label == label)

    def with_sentences(self, sentences: Sequence[Sentence]) -> "PromptSet":
        """A copy with `sentences` in place of the set's own."""
        return replace(self, sentences=tuple(sentences))

    def among(self, labels: Collection[str]) -> "PromptSet":
        """A copy with only the sentences and offsets of the classes in `labels`."""
        sentences = tuple(each for each in self.sentences if each.label in labels)
        offsets = tuple(each for each in self.centring.offsets if each[0] in labels) if self.centring else ()
        centring = replace(self.centring, offsets=offsets) if self.centring and offsets else None
        return PromptSet(self.templates, sentences, centring)

    def uncentred(self, label: str) -> tuple[Sentence, ...]:
        """The sentences of class `label`, weighted for use without training images.

        A centred class's weights mean nothing there, so its positive sentences get equal ones.
        """
        if not (self.centring and label in dict(self.centring.offsets)):
            return self.sentences_of(label)
        return weighed_alike([each for each in self.sentences_of(label) if each.weight > 0])


SEED = PromptSet.of(f"a photo of {CLASS}")


def weighed_alike(sentences: Sequence[Sentence]) -> tuple[Sentence, ...]:
    """One class's sentences with equal weights, which together count half as much as the templates."""
    return tuple(replace(each, weight=round(0.5 / len(sentences), 2), pinned=False) for each in sentences)


def check_class_name(classes: Sequence[ClassName], label: str, name: str) -> None:
    """Raises `UserError` if `name` is empty, or belongs to a class other than `label`."""
    if not name:
        raise UserError("A class needs a name.")
    if any(each.name.casefold() == name.casefold() and each.label != label for each in classes):
        raise UserError(f"Another class is already called “{name}”.")


def tags_label(tags: Iterable[str]) -> str:
    """A set of tags as one label, such as `cat|sofa`."""
    return BETWEEN_TAGS.join(tags) or NO_TAGS


def fill(template: str, name: str) -> str:
    return template.replace(CLASS, name)


@dataclass(frozen=True)
class Cut:
    """A piece to leave out of a prompt set: a sentence, a template, or some words of a template."""

    part: int  # indexes `PromptSet.parts`
    words: tuple[int, int] | None = None  # a half-open range of a template's words; None is the whole part

    def removed(self, prompt_set: PromptSet) -> str:
        """The text that the cut takes out of the set."""
        if self.words:
            return " ".join(prompt_set.templates[self.part].split()[slice(*self.words)])
        if self.part < len(prompt_set.templates):
            return prompt_set.templates[self.part]
        sentence = prompt_set.sentences[self.part - len(prompt_set.templates)]
        return f"{sentence.label}: {sentence}"

    def apply(self, prompt_set: PromptSet) -> PromptSet:
        """The set without the piece."""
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
    """A cut for each sentence, and for each template if there are several."""
    first = 1 if len(prompt_set.templates) == 1 else 0
    return [Cut(part) for part in range(first, len(prompt_set.parts))]


def is_shortcut(text: str, auroc: float | None) -> bool:
    """Whether a sentence tells its class apart by how the photos were taken, such as their lighting."""
    return auroc is not None and auroc >= _SHORTCUT_AUROC and bool(_CAPTURE.search(text))
