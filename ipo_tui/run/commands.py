"""What a screen or a command line asks of a worker, and what comes back."""

from dataclasses import dataclass

from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.analysis.registry import Analysis
from ipo_tui.data.edits import Added, Relabelled
from ipo_tui.prompts.scores import Explanation, NameScore, Score
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.steering import Action
from ipo_tui.stored import stored


@stored("go")
class Go:
    auto: bool  # False takes one step
    stages: tuple[str, ...] = ()  # take these first, or instead of the one step


@stored("pause")
class Pause:
    pass


@stored("quit")
class Quit:
    """Pause, and let the worker free its device."""


@stored("submit")
class Submit:
    prompt_sets: tuple[PromptSet, ...]
    parent: int | None = None
    how: str | None = None
    as_result: bool = False  # also where it is one prompt, edited from one


@stored("respond")
class Respond:
    """The reply to the request that a run with `--llm manual` waits at."""

    request: int  # the `seq` of that request
    text: str
    auto: bool


@stored("add")
class Add:
    """New images, and a label for some that the run has, as one change."""

    added: Added
    labelled: Relabelled


@stored("undo")
class Undo:
    pass


@stored("redo")
class Redo:
    pass


@stored("shorten")
class Shorten:
    prompt_set: PromptSet
    parent: int | None = None


@stored("refit")
class Refit:
    """Weigh a set's sentences anew, but for the pinned ones."""

    prompt_set: PromptSet
    parent: int | None = None


@stored("update")
class Update:
    """Is served once the result is fitted to the run's present data, and has its estimate."""


# An action, or test figures computed elsewhere, is a command to record it.
Command = (
    Go
    | Pause
    | Quit
    | Submit
    | Respond
    | Add
    | Undo
    | Redo
    | Shorten
    | Refit
    | Update
    | Analysis
    | Action
    | Evaluated
)


@dataclass(frozen=True)
class Ack:
    """Committed together with the command's records."""

    records: tuple[int, ...] = ()  # those it made, or for `Submit` the candidate of each prompt
    message: str | None = None
    error: str | None = None


@stored("draft")
class Draft:
    prompt_set: PromptSet
    part: int | None = None  # the one being typed, whose tokens are shown; None shows the longest


@stored("thumbnails")
class Thumbnails:
    paths: tuple[str, ...]
    size: int
    prompt_sets: tuple[PromptSet, ...] = ()  # with masks: each image is followed by its truth and by these


@stored("offer")
class Offer:
    """Asks for the next unlabelled images to label."""

    at_random: bool = False  # for the estimate; otherwise those that would teach most
    skipped: tuple[str, ...] = ()
    under: str | None = None  # only images in this folder, which is absolute
    count: int = 1


@dataclass(frozen=True)
class Offered:
    path: str
    top: tuple[tuple[str, float], ...]  # the likeliest labels, up to nine, with their probabilities
    at_random: bool  # to be passed on in `Relabelled`


@stored("explain")
class Explain:
    path: str  # of one of the run's images, or absolute
    prompt_set: PromptSet | None = None  # None is the result


@stored("reword")
class Reword:
    """Tries a name for a class in the result's templates, without recording it."""

    label: str
    name: str


# A query is no part of the history, and a client's latest one replaces its earlier ones.
Query = Draft | Thumbnails | Offer | Explain | Reword


@dataclass(frozen=True)
class Answer:
    ticket: int  # of the query that it answers
    complete: bool = True
    problem: str | None = None
    tokens: tuple[int, int] | None = None  # used, and the model's limit
    seen: str | None = None
    score: Score | None = None
    twin: int | None = None  # a candidate that tokenizes the same
    pixels: tuple[bytes, ...] = ()  # RGB rows for each path; empty where the file cannot be read
    offers: tuple[Offered, ...] = ()  # empty when no image is left
    explanation: Explanation | None = None
    name: NameScore | None = None  # for `Reword`, beside the templates' `score`


@dataclass(frozen=True)
class Heartbeat:
    pid: int
    doing: str = ""
    done: int = 0
    total: int = 0
    memory: int | None = None  # bytes held on the device
    notices: tuple[str, ...] = ()
    left: bool = False  # the worker ended of its own accord
    loaded: bool = False  # the model is there
