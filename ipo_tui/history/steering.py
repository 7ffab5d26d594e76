"""What a person can do to a run and undo again, and what those actions add up to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import PromptSet, Sentence
from ipo_tui.prompts.text import word_pattern
from ipo_tui.settings import Budget, Price, Settings


@dataclass(frozen=True)
class Judged:
    accept: tuple[int, ...] = ()
    reject: tuple[int, ...] = ()


@dataclass(frozen=True)
class Pinned:
    candidate: int
    on: bool = True


@dataclass(frozen=True)
class Banned:
    candidate: int
    on: bool = True


@dataclass(frozen=True)
class WordsBanned:
    """The whole list of banned words and phrases."""

    words: tuple[str, ...]


@dataclass(frozen=True)
class Noted:
    text: str


@dataclass(frozen=True)
class Templated:
    text: str  # empty goes back to the default


@dataclass(frozen=True)
class Recaptioned:
    path: str
    text: str  # empty leaves the image out of the meta-prompt


@dataclass(frozen=True)
class Renamed:
    label: str
    name: str


@dataclass(frozen=True)
class Tuned:
    """The settings that may change during a run, all of them."""

    llm: str
    candidates: int
    steps: int
    patience: int
    budget: Budget | None
    price: Price | None
    # None, as in a record of the first release, leaves these as they were.
    llm_device: str | None = None
    reasoning: str | None = None
    reply_tokens: int | None = None
    pictures: str | None = None
    sentences: int | None = None
    sources: str | None = None
    rounds: int | None = None
    residual: bool | None = None
    device: str | None = None
    model: str | None = None

    @classmethod
    def of(cls, s: Settings) -> "Tuned":
        return cls(*(getattr(s, each.name) for each in fields(cls)))

    def onto(self, settings: Settings) -> Settings:
        unset = {each.name for each in fields(self) if getattr(self, each.name) is each.default}
        return replace(settings, **{name: value for name, value in vars(self).items() if name not in unset})


@dataclass(frozen=True)
class Chosen:
    """Makes a candidate the result, ahead of those that outscore it on the training images now."""

    candidate: int
    passed_over: tuple[int, ...] = ()

    @classmethod
    def among(cls, candidate: int, scores: Mapping[int, Score], metric: str) -> "Chosen":
        rank = scores[candidate].rank(metric)
        ahead = (id_ for id_, score in scores.items() if id_ != candidate and score.rank(metric) <= rank)
        return cls(candidate, tuple(ahead))


@dataclass(frozen=True)
class NovelDescribed:
    """All sentences of novel classes. They join the result, and never the memory."""

    sentences: tuple[Sentence, ...]
    candidate: int | None = None  # they join this one, and any other that has sentences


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

    def banned_word_in(self, prompt_set: PromptSet) -> str | None:
        found = self._pattern and self._pattern.search("\n".join(prompt_set.parts))
        return found[0] if found else None

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        return word_pattern(self.banned_words) if self.banned_words else None
