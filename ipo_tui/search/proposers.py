"""The sources of class sentences, and the questions that ask the LLM for them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ipo_tui.core.words import Offers, Pool
from ipo_tui.data.sheets import Panel
from ipo_tui.errors import UserError
from ipo_tui.prompts.classifier import embed_sentences
from ipo_tui.prompts.protocols import CLOSE, OPEN, Ask, ContextOverflow
from ipo_tui.prompts.sets import CLASS, ClassName, PromptSet, Sentence, fill
from ipo_tui.prompts.text import mend, one_line
from ipo_tui.run.records import HUMAN_ORIGIN
from ipo_tui.search.replies import lead_in
from ipo_tui.search.workspace import Workspace, plain_words

SHEETS_BY_HAND, NAMES_BY_HAND = 10, 64  # in one question; chat windows take about ten attachments
PHRASES = 8  # asked for each class; more than a class keeps, so that the fit has a choice
CAPTIONS, MOST_TRIED = 2, 30  # of each class, so that a question fits a small window
FROM_A_NAME = 5  # captions asked for a class whose images the LLM is not shown

# Gives the texts that one source offers for a class. `--sources` chooses among the keys below.
SentenceSource = Callable[[Workspace, ClassName], Iterable[str]]

SENTENCE_SOURCES: dict[str, SentenceSource] = {
    "classes": lambda space, owner: owner.descriptions,
    "llm": lambda space, owner: (space.llm.said() if space.llm else space.recorded).get(owner.label, ()),
}

_PURPOSE = (
    "A frozen image-text model such as CLIP classifies my images by matching them with short phrases "
    "that describe each class."
)
_TRUTH = (
    "Each must be true of most images of the class, so that an expert would agree with it. Write plain, "
    "concrete words, about {}, as in a caption, with no negation and no comparison. Describe the "
    "subject, and never the background, the lighting or the camera."
)


def proposed(space: Workspace, owner: ClassName, source: str) -> Iterator[Sentence]:
    """The sentences of one source for a class, without those that settings, bans or verdicts rule out."""
    if source in space.settings.sources.split(","):
        for text in dict.fromkeys(map(mend, SENTENCE_SOURCES[source](space, owner))):
            if (owner.label, text) not in space.rejected and space.may_say(fill(text, owner.name)):
                yield Sentence(owner.label, text, 0.0, source)


def said(space: Workspace) -> list[Sentence]:
    """Every sentence on offer for the base classes. A person's own and pinned sentences come first."""
    own = [each for each in space.best.sentences if is_kept(each)]
    # The result may hold sentences from another run, whose LLM or file is not this one's.
    sources = set(space.settings.sources.split(",")) & SENTENCE_SOURCES.keys()
    carried = [each for each in space.best.sentences if each.weight > 0 and each.source in sources]
    offered = (
        each
        for owner in space.scorer.classes
        for source in SENTENCE_SOURCES
        for each in proposed(space, owner, source)
    )
    found: dict[tuple[str, str], Sentence] = {}
    for each in (*own, *carried, *offered):
        found.setdefault((each.label, each.text), each)
    return list(found.values())


def is_kept(sentence: Sentence) -> bool:
    """Whether a fit must keep the sentence."""
    return sentence.pinned or sentence.source == HUMAN_ORIGIN


class SentenceTable:
    """The sentences on offer, as text and as a fit's `Pool`. With `fixed`, a fit keeps them all."""

    def __init__(self, space: Workspace, sentences: Sequence[Sentence], fixed: bool = False) -> None:
        scorer = space.scorer
        owners, self.sentences, vectors = embed_sentences(sentences, scorer.classes, scorer.embed)
        offers = Offers(
            np.arange(len(owners)),
            owners,
            np.array([-1 if each.weight < 0 else 1 for each in self.sentences], np.float32),
            np.array([fixed or is_kept(each) for each in self.sentences], bool),
            np.array([abs(each.weight) if each.pinned else np.nan for each in self.sentences], np.float32),
        )
        templates = plain_words(scorer, PromptSet(space.best.templates)).weights
        self.pool = Pool(templates, vectors, offers, space.settings.sentences)

    def sentence(self, row: int, weight: float) -> Sentence:
        """The sentence in `row` with a fitted weight, unless its weight is pinned."""
        origin = self.sentences[row]
        return origin if origin.pinned else replace(origin, weight=round(weight, 2))


@dataclass(frozen=True)
class Case:
    """What the LLM is told about one base class in a round."""

    owner: ClassName
    rival: ClassName
    images: tuple[str, ...]
    rival_images: tuple[str, ...]
    tried: Sequence[tuple[str, float | None]]  # texts with their AUROC, best first
    mistaken_for: Mapping[str, int]  # by name
    attracts: Mapping[str, int]


def ask_about_cases(space: Workspace, cases: Sequence[Case]) -> None:
    """Asks the LLM for phrases for each case. A question that does not fit is shrunk once."""
    assert space.llm
    size = SHEETS_BY_HAND if space.llm.by_hand else 1
    for first in range(0, len(cases), size):
        space.progress("Describing classes", first, len(cases))
        group = cases[first : first + size]
        with suppress(ContextOverflow):
            _ask(space, group)
            continue
        try:
            _ask(
                space,
                [replace(x, images=x.images[:1], rival_images=x.rival_images[:1], tried=()) for x in group],
            )
        except ContextOverflow as error:
            raise UserError(
                f"The question about a class does not fit the LLM, even when shrunk. ({error})"
            ) from None


def ask_about_names(space: Workspace, classes: Sequence[ClassName]) -> None:
    """Asks the LLM for captions of classes, from their names.

    A question depends on the task and the name alone, so the cache answers it for every seed.
    """
    assert space.llm
    size = NAMES_BY_HAND if space.llm.by_hand else 1
    for first in range(0, len(classes), size):
        space.progress("Describing classes by name", first, len(classes))
        group = classes[first : first + size]
        request = (
            f"write {FROM_A_NAME} different captions for such an image of it. Each has {CLASS} where the "
            "class's name stands, and says what kind of thing that is and what it looks like."
        )
        text = _question(space, [_heading(group, each) for each in group], request, "ten to twenty")
        with suppress(ContextOverflow):  # the class keeps its name alone
            ask = Ask(text, FROM_A_NAME, 0, required="", prefill=lead_in(group[0].name))
            space.llm.consult(ask, (), tuple(each.label for each in group))


def _ask(space: Workspace, cases: Sequence[Case]) -> None:
    assert space.llm
    owners, sees = [each.owner for each in cases], space.llm.sees
    sheets = tuple(
        (Panel(each.images, f"Class {number}"), Panel(each.rival_images, "Its rival"))
        for number, each in enumerate(cases, 1)
        if sees
    )
    request = (
        f"write {PHRASES} new phrases for what one sees in its images: objects, material, colour, shape, "
        "texture and parts. Look for what sets it apart from its rival, and from the classes that it is "
        "confused with."
    )
    if any(each.tried for each in cases):
        request += (
            " The figure before a phrase is its AUROC for the class: at 0.5 the model sees no difference, "
            "and 1 is perfect. Learn from these which words the model can see, and cover what they miss."
        )
    blocks = [_block(space, owners, each) for each in cases]
    lead = lead_in(owners[0].name)
    known = frozenset(f"{lead} {text}" for text, _ in cases[0].tried)
    ask = Ask(_question(space, blocks, request), PHRASES, space.seed, known=known, required="", prefill=lead)
    space.llm.consult(ask, sheets, tuple(each.label for each in owners))


def _block(space: Workspace, owners: Sequence[ClassName], case: Case) -> str:
    assert space.llm
    lines = [_heading(owners, case.owner), f"Its nearest rival is {one_line(case.rival.name)}."]
    if space.llm.sees:
        lines.append(
            f"Picture {owners.index(case.owner) + 1} shows images of it above, and of its rival below."
        )
    else:
        for whose, paths in (("it", case.images), ("its rival", case.rival_images)):
            lines += [f"An image of {whose}: {each}" for each in space.llm.captions(paths[:CAPTIONS])]
    for words, counts in (
        ("Its images are mistaken for", case.mistaken_for),
        ("Mistaken for it are", case.attracts),
    ):
        if counts:
            lines.append(f"{words}: {', '.join(f'{one_line(name)} ({n})' for name, n in counts.items())}.")
    if case.tried:
        lines.append("Phrases tried so far:")
        lines += [
            f"{'-' if auroc is None else f'{auroc:.2f}'} {text}" for text, auroc in case.tried[:MOST_TRIED]
        ]
    return "\n".join(lines)


def _heading(owners: Sequence[ClassName], owner: ClassName) -> str:
    return f"Class {owners.index(owner) + 1}: {one_line(owner.name)}"


def _question(space: Workspace, blocks: Sequence[str], request: str, length: str = "three to ten") -> str:
    several = len(blocks) > 1
    form = f"Put each between {OPEN} and {CLOSE}, all in one code block."
    if several:
        form += " Inside the tags, begin with the class's number and a colon."
    task = f"The images: {one_line(space.task)}" if space.task else ""
    asked = f"For {'each' if several else 'this'} class, {request} {_TRUTH.format(length)} {form}"
    return "\n\n".join(filter(None, (_PURPOSE, task, space.note, *blocks, asked)))
