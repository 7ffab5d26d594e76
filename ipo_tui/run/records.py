"""What happens in a run. Each event is stored as one record, and never changed."""

from dataclasses import dataclass
from enum import StrEnum

from ipo_tui.analysis.audit import Audited
from ipo_tui.analysis.comparison import Compared
from ipo_tui.analysis.confusion import ConfusionMatrix, MistakesFound
from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.analysis.occlusion import Occluded
from ipo_tui.data.selection import Selection
from ipo_tui.data.sheets import Sheet
from ipo_tui.prompts.protocols import Reply
from ipo_tui.prompts.scores import Estimated, ExamplesFitted, ModelFacts, Score
from ipo_tui.prompts.sets import PromptSet, Sentence
from ipo_tui.run.steering import Action, Caused
from ipo_tui.settings import Settings
from ipo_tui.stored import stored

SEED_ORIGIN, LLM_ORIGIN, HUMAN_ORIGIN = "seed", "llm", "human"
REFIT_ORIGIN = "refit"  # the result, fitted again after its data changed
DESCRIPTIONS = "descriptions"  # the origin and stage of the first fit, to the descriptions of the user


class PromptStatus(StrEnum):
    ACCEPTED = "accepted"
    PENDING = "pending"
    REJECTED = "rejected"
    INVALID = "invalid"
    DUPLICATE = "duplicate"
    BANNED = "banned"


class RunStatus(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    FAILED = "failed"
    INTERRUPTED = "interrupted"  # never recorded: running, with nothing holding the lock


@stored("created")
class Created:
    settings: Settings
    selection: Selection
    template: str = ""  # of the meta-prompt; empty in a run of the first release
    least_probability: float | None = (
        None  # below it an image is unsure; None in a run stored without examples
    )


@stored("forked")
class Forked:
    run: str


@dataclass(frozen=True)
class Carried:
    prompt_set: PromptSet  # without the sentences of classes that are novel or absent here
    origin: str
    pinned: bool = False
    banned: bool = False
    result: bool = False
    passed_over: bool = False  # it outscored the result, which was chosen all the same


@stored("inherited")
class Inherited:
    """Another run's prompts, its seed first. They are scored when this run first has a model."""

    run: str
    prompts: tuple[Carried, ...]
    novel: tuple[Sentence, ...] = ()  # the result's sentences for the classes that are novel here
    rejected: tuple[tuple[str, str], ...] = ()  # the labels and texts of sentences that a person removed


@stored("status_changed")
class StatusChanged:
    status: RunStatus
    reason: str | None = None
    auto: bool = False  # keep stepping, and accept valid candidates
    result: int | None = None  # the winning candidate, when a run finishes
    mendable: bool = False  # stopped by an error that the user can mend


@stored("context_changed")
class ContextChanged:
    """Scores are ranked together only within one context."""

    context: str  # a digest of the facts, the images and the names
    facts: ModelFacts
    names: tuple[str, ...]
    device: str
    data: str = ""  # a digest of the images and their labels alone


@stored("captioned")
class Captioned:
    path: str
    llm: str
    reply: Reply
    usd: float | None = None


@stored("asked")
class Asked:
    """Opens a step. Within an open step, it replaces a meta-prompt that got no reply."""

    text: str
    llm: str
    count: int
    shown: tuple[int, ...]  # the candidates in the meta-prompt
    sheets: tuple[Sheet, ...] = ()  # the pictures that went with it


@stored("llm_chosen")
class LlmChosen:
    """What `--llm auto` means in this run."""

    llm: str
    reason: str


@stored("text_only")
class TextOnly:
    """This LLM has turned pictures down, and gets captions from now on."""

    llm: str


@stored("requested")
class Requested:
    """The run waits for a person to bring an LLM's reply."""

    text: str
    auto: bool  # whether the run was stepping by itself
    key: str | None = None  # of a stage's question; None is the open step's meta-prompt
    sheets: tuple[Sheet, ...] = ()
    about: tuple[str, ...] = ()


@stored("replied")
class Replied:
    reply: Reply
    usd: float | None = None


@stored("proposed")
class Proposed(Caused):
    """A candidate. Its id is its record's `seq`."""

    prompt_set: PromptSet
    origin: str
    status: PromptStatus
    reason: str | None = None  # why it was not scored, or how it was made
    parents: tuple[int, ...] = ()
    replaces: int | None = None  # a pending original, which this edit rejects
    fingerprint: str | None = None
    context: str | None = None
    score: Score | None = None
    reply: int | None = None  # the index of the step's reply that held it


@stored("rescored")
class Rescored:
    candidate: int
    context: str
    score: Score


@stored("step_ended")
class StepEnded:
    pass


@stored("stages_queued")
class StagesQueued:
    stages: tuple[str, ...]


@stored("consulted")
class Consulted:
    """A stage's question to the LLM, outside the loop, with one reply."""

    key: str
    llm: str
    question: str
    reply: Reply
    usd: float | None = None
    sheets: tuple[Sheet, ...] = ()
    about: tuple[str, ...] = ()  # the labels of the classes that it asks sentences for, in its order


@dataclass(frozen=True)
class Shortcut:
    """A phrase about how images were taken, which tells a class from the rest."""

    label: str
    text: str
    auroc: float


@dataclass(frozen=True)
class HeldOut:
    """Accuracy in percent, on images that were left out of the fit."""

    images: int
    templates: float
    words: float
    with_residual: float | None = None  # in stored runs only


@stored("round_ended")
class RoundEnded:
    """The class sentences were chosen and weighed, after any questions to the LLM."""

    candidate: int | None  # its result
    held_out: HeldOut | None
    shortcuts: tuple[Shortcut, ...] = ()  # among all that was offered, chosen or not


@stored("embedded")
class Embedded:
    """The training images that sets are centred on, so that `predict` and the export need no image file."""

    facts: ModelFacts
    labels: tuple[str, ...]
    embeddings: bytes  # little-endian float16 [images, features]; the embedding comes first
    rows: tuple[int, ...] = ()  # if given: each label's row among the last record's, followed by these

    def split(self) -> list[bytes]:
        size = len(self.embeddings) // len(self.labels)
        return [self.embeddings[start : start + size] for start in range(0, len(self.embeddings), size)]

    def since(self, last: "Embedded | None") -> "Embedded":
        """Without the embeddings that `last` holds."""
        if last is None or last.facts != self.facts or len(last.split()[0]) != len(self.split()[0]):
            return self
        places = {row: place for place, row in enumerate(last.split())}
        new = [row for row in dict.fromkeys(self.split()) if row not in places]
        places |= {row: place for place, row in enumerate(new, len(last.labels))}
        return Embedded(self.facts, self.labels, b"".join(new), tuple(places[row] for row in self.split()))

    def whole(self, last: "Embedded | None") -> "Embedded":
        if not self.rows or last is None:
            return self
        size, both = len(last.embeddings) // len(last.labels), last.embeddings + self.embeddings
        return Embedded(self.facts, self.labels, b"".join(both[i * size : (i + 1) * size] for i in self.rows))


@stored("stage_ended")
class StageEnded:
    stage: str
    candidates: tuple[int, ...] = ()


@stored("undone")
class Undone:
    seq: int


@stored("redone")
class Redone:
    seq: int


# What an analysis found. Each has a `narration` for replay.
Finding = Occluded | MistakesFound | Compared | Evaluated | ConfusionMatrix | Audited

Event = (
    Created
    | Forked
    | Inherited
    | StatusChanged
    | ContextChanged
    | Captioned
    | Asked
    | LlmChosen
    | TextOnly
    | Requested
    | Replied
    | Proposed
    | Rescored
    | StepEnded
    | StagesQueued
    | Consulted
    | RoundEnded
    | Embedded
    | ExamplesFitted
    | Estimated
    | StageEnded
    | Undone
    | Redone
    | Action
    | Finding
)


@dataclass(frozen=True)
class Record:
    seq: int  # from 1, without gaps
    time: float  # seconds since the epoch
    step: int  # the open step, or else the last one that ended
    event: Event
