"""What a person can do to a run and undo again, and what those actions add up to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeVar, cast

from ipo_tui.data.edits import Added, DataEdit, Excluded, Relabelled
from ipo_tui.data.spelling import counted
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import PromptSet, Sentence
from ipo_tui.prompts.text import word_pattern
from ipo_tui.settings import TUNABLE, Budget, Price, Settings
from ipo_tui.stored import stored

T = TypeVar("T")
SEARCH = 0


@dataclass(frozen=True)
class Caused:
    """Undo takes back a person's action with all that follows it, and never the search's own records."""

    follows: int | None = field(default=None, kw_only=True)  # that action's `seq`, or `SEARCH`


@stored("judged")
class Judged(Caused):
    accept: tuple[int, ...] = ()
    reject: tuple[int, ...] = ()


@stored("pinned")
class Pinned(Caused):
    candidate: int
    on: bool = True


@stored("banned")
class Banned(Caused):
    candidate: int
    on: bool = True


@stored("words_banned")
class WordsBanned:
    """The whole list of banned words and phrases."""

    words: tuple[str, ...]


@stored("noted")
class Noted:
    text: str


@stored("templated")
class Templated:
    text: str  # empty goes back to the default


@stored("recaptioned")
class Recaptioned:
    path: str
    text: str  # empty leaves the image out of the meta-prompt


@stored("renamed")
class Renamed:
    label: str
    name: str


def _with_other_tunables(cls: type[T]) -> type[T]:
    """Adds a field for each other tunable setting. None, as in an older record, leaves the setting alone."""
    others = [each for each in fields(Settings) if each.name in set(TUNABLE) - set(cls.__annotations__)]
    cls.__annotations__ = cls.__annotations__ | {each.name: cast(Any, each.type) | None for each in others}
    for each in others:
        setattr(cls, each.name, None)
    return cls


@stored("tuned")
@_with_other_tunables
class Tuned:
    """The settings that may change during a run, all of them."""

    llm: str
    candidates: int
    steps: int
    patience: int
    budget: Budget | None
    price: Price | None
    device: str | None = None
    model: str | None = None
    captioner: str | None = None

    @classmethod
    def of(cls, s: Settings) -> "Tuned":
        return cls(*(getattr(s, each.name) for each in fields(cls)))

    def onto(self, settings: Settings) -> Settings:
        unset = {each.name for each in fields(self) if getattr(self, each.name) is each.default}
        return replace(settings, **{name: value for name, value in vars(self).items() if name not in unset})


@stored("chosen")
class Chosen(Caused):
    """Makes a candidate the result, ahead of those that outscore it on the training images now."""

    candidate: int
    passed_over: tuple[int, ...] = ()
    firm: bool = False  # and ahead of any later one too, until the next choice

    @classmethod
    def among(cls, candidate: int, scores: Mapping[int, Score], metric: str) -> "Chosen":
        rank = scores[candidate].rank(metric)
        ahead = (id_ for id_, score in scores.items() if id_ != candidate and score.rank(metric) <= rank)
        return cls(candidate, tuple(ahead))


@stored("novel_described")
class NovelDescribed(Caused):
    """All sentences of novel classes. They join the result, and never the memory."""

    sentences: tuple[Sentence, ...]
    candidate: int | None = None  # they join this one, and any other that has sentences


@stored("drawn")
class Drawn(Caused):
    """The queue offered these images at random, so their labels may count in the estimate."""

    paths: tuple[str, ...]

    @property
    def narration(self) -> str:
        return f"offered {counted(len(self.paths), 'image')} at random"


@stored("thresholded")
class Thresholded:
    """When a prediction is left for a person."""

    keep: float = 0.95  # the share of held-out training images that count as known
    probability: float = 0.0  # the least calibrated probability that is accepted
    tags: tuple[tuple[str, float], ...] = ()  # in a run of tags: the thresholds that a person set, by label


Action = (
    Judged
    | Pinned
    | Banned
    | WordsBanned
    | Noted
    | Templated
    | Recaptioned
    | Renamed
    | Tuned
    | Chosen
    | NovelDescribed
    | Thresholded
    | Drawn
    | DataEdit
)


@dataclass(frozen=True)
class Steering:
    verdicts: Mapping[int, bool] = field(default_factory=dict)
    pins: frozenset[int] = frozenset()
    bans: frozenset[int] = frozenset()
    banned_words: tuple[str, ...] = ()
    note: str = ""
    template: str = ""
    captions: Mapping[str, str] = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)
    tuned: Tuned | None = None
    choices: tuple[Chosen, ...] = ()
    novel: NovelDescribed = NovelDescribed(())
    thresholds: Thresholded = field(default_factory=Thresholded)
    edits: tuple[DataEdit, ...] = ()
    drawn: frozenset[str] = frozenset()

    def after(self, action: Action) -> "Steering":
        match action:
            case Judged(accept, reject):
                verdicts = {**self.verdicts, **dict.fromkeys(reject, False), **dict.fromkeys(accept, True)}
                return replace(self, verdicts=verdicts)
            case Pinned(candidate, on):
                return replace(self, pins=self.pins | {candidate} if on else self.pins - {candidate})
            case Banned(candidate, on):
                return replace(self, bans=self.bans | {candidate} if on else self.bans - {candidate})
            case WordsBanned(words):
                return replace(self, banned_words=words)
            case Noted(text):
                return replace(self, note=text)
            case Templated(text):
                return replace(self, template=text)
            case Recaptioned(path, text):
                return replace(self, captions={**self.captions, path: text})
            case Renamed(label, name):
                return replace(self, names={**self.names, label: name})
            case Tuned():
                return replace(self, tuned=action)
            case Chosen():
                return replace(self, choices=(*self.choices, action))
            case NovelDescribed():
                return replace(self, novel=action)
            case Thresholded():
                return replace(self, thresholds=action)
            case Drawn(paths):
                return replace(self, drawn=self.drawn.union(paths))
            case Relabelled(paths, label, False) if not self.drawn.isdisjoint(paths):
                drawn = replace(action, paths=tuple(x for x in paths if x in self.drawn), at_random=True)
                chosen = Relabelled(tuple(x for x in paths if x not in self.drawn), label, tags=action.tags)
                return replace(self, edits=(*self.edits, drawn, chosen))
            case Added():
                moves = {path: sample.path for path, sample in action.replaced}
                moved = frozenset(moves.get(path, path) for path in self.drawn)
                return replace(self, edits=(*self.edits, action), drawn=moved)
            case Relabelled() | Excluded():
                return replace(self, edits=(*self.edits, action))

    def banned_word_in(self, prompt_set: PromptSet) -> str | None:
        found = self._pattern and self._pattern.search("\n".join(prompt_set.parts))
        return found[0] if found else None

    def allows(self, text: str) -> bool:
        return not (self._pattern and self._pattern.search(text))

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        return word_pattern(self.banned_words) if self.banned_words else None
