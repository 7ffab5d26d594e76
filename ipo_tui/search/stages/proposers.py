"""Who offers sentences for a class. Every source has one interface, and one rule admits them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ipo_tui.core.words import Offers, Pool
from ipo_tui.history.events import HUMAN_ORIGIN
from ipo_tui.prompts.classifier import embed_sentences
from ipo_tui.prompts.sets import ClassName, PromptSet, Sentence, fill
from ipo_tui.prompts.text import mend
from ipo_tui.search.stages.shots import plain_words
from ipo_tui.search.stages.workspace import Workspace

Proposer = Callable[[Workspace, ClassName], Iterable[str]]

PROPOSERS: dict[str, Proposer] = {
    "classes": lambda space, owner: owner.descriptions,
    "llm": lambda space, owner: (space.llm.said() if space.llm else space.recorded).get(owner.label, ()),
}


def proposed(space: Workspace, owner: ClassName, source: str) -> Iterator[Sentence]:
    """What the run's settings, bans and verdicts let this source offer."""
    if source in space.settings.sources.split(","):
        for text in dict.fromkeys(map(mend, PROPOSERS[source](space, owner))):
            if (owner.label, text) not in space.rejected and space.may_say(fill(text, owner.name)):
                yield Sentence(owner.label, text, 0.0, source)


def said(space: Workspace) -> list[Sentence]:
    """All that was said of the base classes. A person's own and pinned sentences come first."""
    own = [each for each in space.best.sentences if is_kept(each)]
    # The result may hold sentences from another run, whose LLM or file is not this one's.
    sources = set(space.settings.sources.split(",")) & PROPOSERS.keys()
    carried = [each for each in space.best.sentences if each.weight > 0 and each.source in sources]
    offered = (
        each
        for owner in space.scorer.classes
        for source in PROPOSERS
        for each in proposed(space, owner, source)
    )
    found: dict[tuple[str, str], Sentence] = {}
    for each in (*own, *carried, *offered):
        found.setdefault((each.label, each.text), each)
    return list(found.values())


def is_kept(sentence: Sentence) -> bool:
    return sentence.pinned or sentence.source == HUMAN_ORIGIN


class Table:
    """The sentences on offer, as text and as the arrays of a fit. With `fixed`, all stay."""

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
        origin = self.sentences[row]
        return origin if origin.pinned else replace(origin, weight=round(weight, 2))
