"""The phrases that suit a run's images, and which of them each class's name allows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ipo_tui.prompts.sets import PromptSet, Sentence
from ipo_tui.search.stages.phrases import ANY_IMAGE, KINDS, Phrase
from ipo_tui.search.stages.shots import Floats, Shots, standardized, unit
from ipo_tui.search.stages.workspace import Workspace

_MOST_KINDS = 3
_LEAST_VOTES = 0.15  # the share of the classes that a further kind must suit best
_MOST_FROM_CAPTIONS = 60
_SHARE_TO_ALLOW, _SHARE_TO_IMPLY = 0.45, 0.75  # of a name's strongest affinity
_LEAST_TO_IMPLY = 0.3

_OF_A_KIND = frozenset(phrase for kind in KINDS.values() for phrase in kind)
_WORDS = [phrase.text.split() for phrase in (*ANY_IMAGE, *_OF_A_KIND)]
_LOOKS = frozenset(phrase.text.split()[-1] for phrase in (*ANY_IMAGE, *_OF_A_KIND) if not phrase.thing)
_QUALITIES = frozenset(words[-2] for words in _WORDS) - {"of", "a", "no", "flower", "car", "front", "two"}
_NO_NOUN = re.compile(
    r"and|or|but|with|in|on|at|of|to|for|from|by|as|is|are|the|an?|that|which|it|its|has|have|while"
    r"|image|photo|picture|view|one|\w+(?:ly|ed|ish)"
)


@dataclass(frozen=True)
class Vocabulary:
    phrases: tuple[Phrase, ...]
    vectors: Floats  # [phrases, dim]

    def allowed(self, names: Floats) -> NDArray[np.bool_]:
        """[classes, phrases], for class names [classes, dim]: whether it may have the phrase's thing.

        To the model, dark trees from above look like water and a river looks like a road. Such
        phrases would work and mislead, so a thing must also be near the class's name in meaning.
        """
        allowed = np.ones((len(names), len(self.phrases)), bool)
        things = sorted({phrase.thing for phrase in self.phrases} - {""})
        if len(things) < 2:
            return allowed
        members = np.array([[phrase.thing == thing for phrase in self.phrases] for thing in things])
        affinity = _affinity(names, unit(members.astype(np.float32) @ self.vectors))
        near = affinity >= _SHARE_TO_ALLOW * affinity.max(1, keepdims=True)
        named = members.any(0)
        allowed[:, named] = near[:, members.argmax(0)[named]]
        return allowed

    def implied(self, names: Floats) -> list[list[str]]:
        """For each of class names [classes, dim], the phrases that it all but says: one for each noun."""
        rows = [row for row, phrase in enumerate(self.phrases) if phrase in _OF_A_KIND]
        if not rows:
            return [[] for _ in names]
        found = []
        for affinity in _affinity(names, self.vectors[rows]):
            least = max(_LEAST_TO_IMPLY, _SHARE_TO_IMPLY * affinity.max())
            by_noun: dict[str, str] = {}
            for index in np.argsort(-affinity, kind="stable")[: (affinity >= least).sum()]:
                text = self.phrases[rows[index]].text
                by_noun.setdefault(text.split()[-1], text)
            found.append(list(by_noun.values()))
        return found


def _affinity(names: Floats, texts: Floats) -> Floats:
    """[names, texts]: cosines, without what all names and all texts have in common."""
    return unit(names - (names.mean(0) + texts.mean(0)) / 2) @ unit(texts - texts.mean(0)).T


def fitted_vocabulary(
    space: Workspace, shots: Shots, names: Floats, captions: Sequence[str] = ()
) -> Vocabulary:
    """No phrase holds a class's name, so the cost does not grow with the classes."""
    written = [*ANY_IMAGE, *(each for kind in _kinds(space, shots, names) for each in KINDS[kind])]
    by_text = {each.text: each for each in (*caption_phrases(captions)[:_MOST_FROM_CAPTIONS], *written)}
    phrases = tuple(each for text, each in by_text.items() if usable_text(space, text))
    texts = [each.text for each in phrases]
    return Vocabulary(phrases, space.scorer.embed(texts) if texts else names[:0])


def usable_text(space: Workspace, text: str) -> bool:
    """Whether a sentence may say this. A class's name must already stand in place of <CLASS>."""
    sentence = Sentence(space.scorer.classes[0].label, text, 1.0)
    return space.usable(PromptSet(space.best.templates[:1], (sentence,)))


def caption_phrases(captions: Iterable[str]) -> list[Phrase]:
    """Up to two visual qualities and the word after them: "long white fur" of "a cat with long white fur"."""
    found = []
    for clause in (part for caption in captions for part in re.split(r"[,.;:!?()]", caption.lower())):
        qualities: list[str] = []
        for word in re.findall(r"[^\W\d_][\w-]*", clause):
            if word in _QUALITIES:
                qualities.append(word)
                continue
            if qualities and not _NO_NOUN.fullmatch(word):
                found.append(Phrase(" ".join([*qualities[-2:], word]), "" if word in _LOOKS else word))
            qualities = []
    return list(dict.fromkeys(found))


def _kinds(space: Workspace, shots: Shots, names: Floats) -> list[str]:
    """Each class votes for the kind nearest to its images, its name and the task."""
    kinds = list(KINDS)
    vectors = space.scorer.embed(kinds)
    images = shots.class_means(shots.images)
    views = [images, images, names]  # twice, since the model was trained to compare images with texts
    if space.task and usable_text(space, space.task):
        views.append(space.scorer.embed([space.task]))
    nearness = np.sum(
        np.broadcast_arrays(*(standardized(view @ vectors.T, axis=1) for view in views)), axis=0
    )
    votes = np.bincount(nearness.argmax(1), minlength=len(kinds)) / len(names)
    first, *others = np.argsort(-votes, kind="stable")[:_MOST_KINDS]
    return [kinds[first], *(kinds[each] for each in others if votes[each] >= _LEAST_VOTES)]
