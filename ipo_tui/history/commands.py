"""What a screen or a command line asks of a worker, and what comes back."""

from dataclasses import dataclass

from ipo_tui.analysis.comparison import Compare as Compare  # these four were released under this module
from ipo_tui.analysis.evaluation import Evaluate as Evaluate
from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.analysis.mistakes import Diagnose as Diagnose
from ipo_tui.analysis.occlusion import Occlude as Occlude
from ipo_tui.analysis.registry import Analysis
from ipo_tui.history.steering import Action
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import PromptSet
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


@stored("respond")
class Respond:
    """The reply to the request that a run with `--llm manual` waits at."""

    request: int  # the `seq` of that request
    text: str
    auto: bool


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


# An action, or test figures computed elsewhere, is a command to record it.
Command = Go | Pause | Quit | Submit | Respond | Undo | Redo | Shorten | Refit | Analysis | Action | Evaluated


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


# A query is no part of the history, and a client's latest one replaces its earlier ones.
Query = Draft | Thumbnails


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
