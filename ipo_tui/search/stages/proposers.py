"""Who offers sentences for a class. Every source has one interface, and one rule admits them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ipo_tui.history.events import HUMAN_ORIGIN
from ipo_tui.prompts.classifier import embed_sentences, unit
from ipo_tui.prompts.sets import ClassName, Sentence, fill
from ipo_tui.prompts.text import mend
from ipo_tui.search.stages.fitting import Offers, Pool
from ipo_tui.search.stages.shots import template_vectors
from ipo_tui.search.stages.vocabulary import PHRASES
from ipo_tui.search.stages.workspace import Workspace

Proposer = Callable[[Workspace, ClassName], Iterable[str]]
VOCABULARY = "vocabulary"

PROPOSERS: dict[str, Proposer] = {
    "classes": lambda space, owner: owner.descriptions,
    "llm": lambda space, owner: (space.llm.said() if space.llm else space.recorded).get(owner.label, ()),
    VOCABULARY: lambda space, owner: PHRASES,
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
    sources = set(space.settings.sources.split(",")) - {VOCABULARY}
    carried = [each for each in space.best.sentences if each.weight > 0 and each.source in sources]
    offered = (
        each
        for owner in space.scorer.classes
        for source in PROPOSERS
        if source != VOCABULARY
        for each in proposed(space, owner, source)
    )
    found: dict[tuple[str, str], Sentence] = {}
    for each in (*own, *carried, *offered):
        found.setdefault((each.label, each.text), each)
    return list(found.values())


def is_kept(sentence: Sentence) -> bool:
    return sentence.pinned or sentence.source == HUMAN_ORIGIN


class Table:
    """The sentences on offer, as text and as the arrays of a fit. With `fixed`, all stay and none joins."""

    def __init__(self, space: Workspace, sentences: Sequence[Sentence], fixed: bool = False) -> None:
        scorer, self._classes = space.scorer, space.scorer.classes
        owners, self.sentences, vectors = embed_sentences(sentences, scorer.classes, scorer.embed)
        self._names = {each.label: each.name for each in scorer.classes}
        bare = set(range(len(scorer.classes))) - set(owners.tolist())
        open_space = replace(space, rejected=set())
        phrases = list(proposed(open_space, scorer.classes[0], VOCABULARY)) if bare and not fixed else []
        self._all = [*self.sentences, *phrases]
        rows = np.arange(len(self._all))
        offers = Offers(
            rows[: len(owners)],
            owners,
            np.array([-1 if each.weight < 0 else 1 for each in self.sentences], np.float32),
            np.array([fixed or is_kept(each) for each in self.sentences], bool),
            np.array([abs(each.weight) if each.pinned else np.nan for each in self.sentences], np.float32),
        )
        places = {each.label: place for place, each in enumerate(scorer.classes)}
        barred = (
            (places[label], row)
            for label, text in space.rejected
            for row, each in enumerate(self._all)
            if label in places and self._text(each, label) == text
        )
        self.pool = Pool(
            scorer.logit_scale * unit(template_vectors(scorer, space.best.templates).mean(0)),
            np.vstack([vectors, scorer.embed([each.text for each in phrases])]),
            offers,
            rows[len(owners) :],
            frozenset(barred),
            space.settings.sentences,
        )

    def sentence(self, row: int, owner: int, weight: float) -> Sentence:
        origin, label = self._all[row], self._classes[owner].label
        pinned = origin.pinned and origin.label == label
        source = "rival" if weight < 0 and origin.label != label else origin.source
        return Sentence(
            label, self._text(origin, label), origin.weight if pinned else round(weight, 2), source, pinned
        )

    def _text(self, origin: Sentence, label: str) -> str:
        """In a rival's sentence, <CLASS> is the rival."""
        return origin.text if origin.label == label else fill(origin.text, self._names[origin.label])
