"""A run at one moment: what the fold has made of its records so far."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from ipo_tui.data.edits import edited
from ipo_tui.data.selection import Selection
from ipo_tui.kinds import Kind
from ipo_tui.prompts.meta_template import FIRST_TEMPLATE, default_template
from ipo_tui.prompts.protocols import Reply
from ipo_tui.prompts.scores import Estimate, Estimated, ExamplesFitted, Score
from ipo_tui.prompts.sets import ClassName, PromptSet, Sentence
from ipo_tui.run.records import (
    HUMAN_ORIGIN,
    REFIT_ORIGIN,
    SEED_ORIGIN,
    Asked,
    Consulted,
    ContextChanged,
    Created,
    Embedded,
    Event,
    Inherited,
    LlmChosen,
    PromptStatus,
    Proposed,
    Record,
    Replied,
    Requested,
    RoundEnded,
    RunStatus,
    StatusChanged,
)
from ipo_tui.run.steering import Action, Chosen, Steering
from ipo_tui.settings import Settings

FIRST_FIGURE = "first"  # the context of an estimate from a few of a large set's images


@dataclass(frozen=True)
class Candidate:
    id: int
    step: int
    proposal: Proposed

    @property
    def prompt_set(self) -> PromptSet:
        return self.proposal.prompt_set

    @property
    def origin(self) -> str:
        return self.proposal.origin


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = None
    estimated: bool = False  # a service did not count some of the tokens

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, reply: Reply, usd: float | None) -> "Usage":
        return Usage(
            self.input_tokens + (reply.input_tokens or 0),
            self.output_tokens + (reply.output_tokens or 0),
            self.usd if usd is None else (self.usd or 0) + usd,
            self.estimated or reply.estimated,
        )


@dataclass(frozen=True)
class Step:
    number: int
    seq: int  # of the record that opened it
    asked: Asked
    replies: tuple[Replied, ...] = ()
    candidates: tuple[int, ...] = ()
    usage: Usage = Usage()
    ended: bool = False

    @property
    def answers(self) -> tuple[Reply, ...]:
        return tuple(each.reply for each in self.replies if not each.reply.only_reasoned)


@dataclass
class RunState:
    created: Created
    last: Record
    run: StatusChanged = field(default_factory=lambda: StatusChanged(RunStatus.PAUSED))
    context: ContextChanged | None = None
    context_at: int = 0  # the seq of the record that set it
    candidates: dict[int, Candidate] = field(default_factory=dict)
    scores: dict[str, dict[int, Score]] = field(default_factory=dict)  # by context, then by candidate
    fingerprints: dict[str, int] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    written_captions: dict[str, str] = field(default_factory=dict)
    usage: Usage = Usage()
    steering: Steering = field(default_factory=Steering)
    actions: dict[int, Action | Proposed] = field(default_factory=dict)  # by seq, undone ones too
    undoable: list[int] = field(default_factory=list)
    redoable: list[int] = field(default_factory=list)
    undone: set[int] = field(default_factory=set)
    findings: list[Record] = field(default_factory=list)
    tested: set[str] = field(default_factory=set)
    tuned_at: int = 0  # the step at which settings last changed; patience counts from there
    resumed_at: int = 0
    queue: list[str] = field(default_factory=list)  # stages that a person asked for
    stages: dict[str, int] = field(default_factory=dict)  # the step at which each last ended, in that order
    consulted: dict[str, tuple[Reply, ...]] = field(default_factory=dict)
    forked_from: str | None = None
    inherited: Inherited | None = None
    ranked: list[Candidate] | None = field(default=None, compare=False)  # `memory`, while it holds
    moved: bool = False  # a step or a stage has ended since the status last changed
    chosen_llm: LlmChosen | None = None
    text_only: set[str] = field(default_factory=set)  # LLMs that turned pictures down
    requested: tuple[int, Requested] | None = None  # with its seq, until the run goes on
    descriptions: list[Consulted] = field(default_factory=list)  # the LLM's replies about classes
    described_before: int = 0  # how many of them there were when the last round ended
    rounds: list[RoundEnded] = field(default_factory=list)
    embedded: Embedded | None = None
    created_at: float = 0.0
    edited_at: int = 0  # the seq at which an image, a label or a class's name last changed, by undo too
    # By context and set; the estimates also by whether examples were wanted.
    estimates: dict[tuple[str, str, bool | None], Estimated] = field(default_factory=dict)
    fitted_examples: dict[tuple[str, str], ExamplesFitted] = field(default_factory=dict)
    contexts: dict[str, ContextChanged] = field(default_factory=dict)  # by their digests
    edited: Selection | None = field(default=None, compare=False)  # `selection`, while it holds

    def copy(self) -> "RunState":
        """Independent of further folding. The values inside are frozen, so they are shared."""
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, dict | list | set):
                setattr(twin, name, value.copy())
        twin.scores = {context: scores.copy() for context, scores in self.scores.items()}
        return twin

    @property
    def settings(self) -> Settings:
        settings = self.created.settings
        if self.context:
            settings = replace(settings, precision=self.context.facts.precision)
        if not self.created.template:  # it was started on the promise that its LLM gets no image
            settings = replace(settings, pictures="off", residual=False)
        if self._always_had_a_residual:
            settings = replace(settings, residual=True)
        if self.steering.tuned:
            settings = self.steering.tuned.onto(settings)
        if settings.llm == "auto" and self.chosen_llm:
            settings = replace(settings, llm=self.chosen_llm.llm)
        return settings

    @property
    def kind(self) -> Kind:
        return self.created.selection.kind

    @property
    def uses_examples(self) -> bool:
        settings = self.settings
        return settings.residual and (settings.strategy == "full" or self._always_had_a_residual)

    @property
    def _always_had_a_residual(self) -> bool:
        """As a run of unlabelled images did, whatever its settings, if it was stored without examples."""
        return bool(self.created.selection.unlabelled) and self.created.least_probability is None

    @property
    def llm_sees(self) -> bool:
        """Whether a request may carry pictures."""
        settings = self.settings
        return settings.allows_pictures and settings.llm not in self.text_only

    @property
    def captioner(self) -> str:
        settings = self.settings
        return "none" if self.llm_sees and settings.captioner == "auto" else settings.chosen_captioner

    @property
    def request(self) -> tuple[int, Requested] | None:
        """What the run waits for a person to answer."""
        return self.requested if self.settings.llm == "manual" else None

    @property
    def selection(self) -> Selection:
        """With the edits to the data."""
        if self.edited is None:
            first, edits = self.created.selection, self.steering.edits
            self.edited = edited(first, edits) if edits else first
        return self.edited

    @property
    def classes(self) -> tuple[ClassName, ...]:
        names = self.steering.names
        return tuple(
            replace(each, name=names[each.label]) if each.label in names else each
            for each in self.selection.classes
        )

    @property
    def base_classes(self) -> tuple[ClassName, ...]:
        classes = self.classes
        return tuple(classes[index] for index in self.selection.base)

    @property
    def novel_labels(self) -> set[str]:
        return {self.selection.classes[index].label for index in self.selection.novel}

    @property
    def template(self) -> str:
        """Of the meta-prompt."""
        first = default_template(self.created.settings.metric, FIRST_TEMPLATE)
        return self.steering.template or self.created.template or first

    @property
    def captions(self) -> dict[str, str]:
        return self.written_captions | dict(self.steering.captions)

    @property
    def open_step(self) -> Step | None:
        return self.steps[-1] if self.steps and not self.steps[-1].ended else None

    @property
    def steps_done(self) -> int:
        return len(self.steps) - bool(self.open_step)

    @property
    def current_scores(self) -> dict[int, Score]:
        return self.scores.get(self.context.context, {}) if self.context else {}

    @property
    def seed(self) -> Candidate | None:
        return next((each for each in self.candidates.values() if each.origin == SEED_ORIGIN), None)

    def status_of(self, candidate: Candidate) -> PromptStatus:
        proposal, steering = candidate.proposal, self.steering
        if proposal.score is None or proposal.origin == SEED_ORIGIN:
            return proposal.status
        if candidate.id in steering.bans or (
            steering.banned_words and steering.banned_word_in(proposal.prompt_set)
        ):
            return PromptStatus.BANNED
        verdict = steering.verdicts.get(candidate.id)
        if verdict is None:
            return PromptStatus.REJECTED if self.is_undone(candidate) else proposal.status
        return PromptStatus.ACCEPTED if verdict else PromptStatus.REJECTED

    def is_undone(self, candidate: Candidate) -> bool:
        """It goes with the action that it follows, and with an added class that it was fitted to."""
        if candidate.id in self.undone or candidate.proposal.follows in self.undone:
            return True
        centring = candidate.prompt_set.centring if self.undone else None
        return bool(centring and dict(centring.offsets).keys() - {x.label for x in self.selection.classes})

    def candidates_among(self, records: Sequence[int]) -> list[Candidate]:
        return [self.candidates[seq] for seq in records if seq in self.candidates]

    def having(self, status: PromptStatus) -> list[Candidate]:
        return [each for each in self.candidates.values() if self.status_of(each) is status]

    @property
    def memory(self) -> list[Candidate]:
        """The accepted candidates that have a score in the current context, best first."""
        if self.ranked is None:
            scores, metric = self.current_scores, self.created.settings.metric
            scored = [each for each in self.having(PromptStatus.ACCEPTED) if each.id in scores]
            self.ranked = sorted(scored, key=lambda each: scores[each.id].rank(metric))
        return self.ranked

    @property
    def choice(self) -> Chosen | None:
        """The latest choice of a result whose candidate is accepted."""
        for choice in reversed(self.steering.choices):
            if self.status_of(self.candidates[choice.candidate]) is PromptStatus.ACCEPTED:
                return choice
        return None

    @property
    def best(self) -> Candidate | None:
        """The head of the memory, unless another was chosen over it. Only a later one overtakes that."""
        choice = self.choice
        first = choice.candidate if choice and choice.candidate in self.current_scores else 0
        if choice and choice.firm and first:
            return self.candidates[first]
        passed_over = set(choice.passed_over if choice else ())
        return next((each for each in self.memory if each.id >= first and each.id not in passed_over), None)

    def completed(self, prompt_set: PromptSet) -> PromptSet:
        """With the novel classes' sentences, where they belong with this set."""
        described = self.steering.novel
        owner = self.candidates.get(described.candidate or 0)
        if not (prompt_set.sentences or prompt_set.centring) and not (
            owner and owner.prompt_set == prompt_set
        ):
            return prompt_set
        own = {sentence.label for sentence in prompt_set.sentences}
        novel = tuple(
            each for each in described.sentences if each.label not in own and self.steering.allows(each.text)
        )
        return prompt_set.with_sentences(prompt_set.sentences + novel)

    @property
    def result(self) -> PromptSet | None:
        return self.completed(self.best.prompt_set) if self.best else None

    def estimated_for(self, prompt_set: PromptSet, residual: bool) -> Estimated | None:
        key = self.context.context if self.context else "", prompt_set.key
        stored = self.estimates.get((*key, None)) if residual == self.uses_examples else None
        return self.estimates.get((*key, residual), stored)

    @property
    def estimated(self) -> Estimated | None:
        """Of the result. None until the worker has made it."""
        return self.estimated_for(best.prompt_set, self.uses_examples) if (best := self.best) else None

    @property
    def examples(self) -> ExamplesFitted | None:
        """What the training images add to the result's words."""
        found = self.estimated
        return self.fitted_examples.get((found.context, found.key)) if found and found.residual else None

    @property
    def has_examples(self) -> bool:
        """Whether the result is more than its words."""
        return bool(self.examples or (self.best and self.best.prompt_set.residual))

    @property
    def first_figure(self) -> Estimate | None:
        """From a few images of each class, until all are embedded."""
        first = (each.estimate for each in self.estimates.values() if each.context == FIRST_FIGURE)
        return None if self.context else next(first, None)

    @property
    def estimate(self) -> Estimate:
        found = self.estimated
        return (
            found.estimate
            if found
            else self.first_figure or Estimate.none("it is made when the run is resumed")
        )


class Journal(Protocol):
    """Where the search reads a run's state and appends to its history."""

    def state(self) -> RunState:
        """A snapshot, which later records leave alone."""

    def append(self, events: Sequence[Event] | Callable[[RunState], Sequence[Event]]) -> tuple[int, ...]:
        """Commit the events together, and give their `seq`. A function sees the state just before."""


def sources_of(state: RunState, prompt_set: PromptSet) -> list[str]:
    """Who said each sentence. One that does not say has the origin of the first candidate that held it."""
    first: dict[tuple[str, str], str] = {}
    if not all(each.source for each in prompt_set.sentences):
        for candidate in reversed(state.candidates.values()):
            first |= {(each.label, each.text): candidate.origin for each in candidate.prompt_set.sentences}
        first |= {(each.label, text): "classes" for each in state.classes for text in each.descriptions}
    return [each.source or first.get((each.label, each.text), "sentences") for each in prompt_set.sentences]


def before_refits(state: RunState, candidate: Candidate) -> Candidate:
    while candidate.origin == REFIT_ORIGIN:
        candidate = state.candidates[candidate.proposal.parents[0]]
    return candidate


def rejected_sentences(state: RunState) -> set[tuple[str, str]]:
    """Labels and texts: those that a person's edit removed, and those new in a set that was rejected."""
    found = set(state.inherited.rejected if state.inherited else ())
    replaced = {each.proposal.replaces for each in state.candidates.values()}
    for each in state.candidates.values():
        parents = [state.candidates[id_].prompt_set for id_ in each.proposal.parents]
        own, before = (
            labels_and_texts(each.prompt_set.sentences),
            labels_and_texts(parents[0].sentences if parents else ()),
        )
        if each.origin == HUMAN_ORIGIN:
            stands = not state.is_undone(each) or state.steering.verdicts.get(each.id)  # or was made again
            found |= before - own if stands else set()
        elif each.id not in replaced and state.steering.verdicts.get(each.id) is False:
            found |= own - before
    return found


def labels_and_texts(sentences: Sequence[Sentence]) -> set[tuple[str, str]]:
    return {(each.label, each.text) for each in sentences}
