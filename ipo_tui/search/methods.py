"""What a proposer and a score are given, and the built-in ones. Each is a plain callable."""

import gzip
import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import scipy

from ipo_tui.core.classifier import Floats, Indices
from ipo_tui.errors import UserError
from ipo_tui.plugins import Plugin, blamed_on
from ipo_tui.prompts.sets import CLASS
from ipo_tui.prompts.text import one_line

COMMON_WORDS = 4000  # the random controls draw from this many
_PARENTS = 3  # the best prompts, one of which a random edit starts from


@dataclass(frozen=True)
class Scored:
    """A prompt of the memory, with its figures on the training images."""

    prompt: str
    accuracy: float  # in percent
    loss: float
    score: float  # what the memory is ranked by: the run's metric, or the figure of its `score`


@dataclass(frozen=True)
class Brief:
    """What a proposer knows of the task. It holds nothing of the novel classes or the test images."""

    text: str  # the run's `task`
    classes: tuple[str, ...]  # the base classes' names
    count: int  # how many prompts the step scores
    step: int  # from 1
    random: random.Random  # seeded by the run's seed and the step


# From the memory, best first, to texts with <CLASS>. It may yield without end.
Proposer = Callable[[Sequence[Scored], Brief], Iterable[str]]
# From logits [images, classes] and labels [images] to a number. Higher is better.
ScoreFunction = Callable[[Floats, Indices], float]


def random_edits(memory: Sequence[Scored], task: Brief) -> Iterator[str]:
    """The control for the loop: inserts, replaces or deletes a random word in one of the best prompts."""
    draw = task.random
    while True:
        words = draw.choice(memory[:_PARENTS]).prompt.split()
        free = [at for at, word in enumerate(words) if CLASS not in word]
        edit = draw.choice(("insert", "insert", "replace", "delete")) if free else "insert"
        at = draw.randint(0, len(words)) if edit == "insert" else draw.choice(free)
        new = [] if edit == "delete" else [draw.choice(common_words())]
        yield " ".join([*words[:at], *new, *words[at if edit == "insert" else at + 1 :]])


def negative_loss(logits: Floats, labels: Indices) -> float:
    """The mean log-probability of the true class."""
    return float(scipy.special.log_softmax(logits, axis=1)[np.arange(len(labels)), labels].mean())


PROPOSERS: dict[str, Proposer] = {"random": random_edits}
SCORES: dict[str, ScoreFunction] = {"loss": negative_loss}


def checked_score(spec: str, plugin: Callable[[str], Plugin]) -> ScoreFunction:
    """The score that `spec` names, which is loaded at its first use and must give a finite number."""

    def score(logits: Floats, labels: Indices) -> float:
        function = SCORES.get(spec) or plugin(spec)
        with blamed_on(spec):
            found = function(logits, labels)
        with suppress(TypeError, ValueError):
            if math.isfinite(found):
                return float(found)
        raise UserError(f"{spec} returned {one_line(str(found))[:40]}; return one finite number.")

    return score


@cache
def common_words() -> tuple[str, ...]:
    """The most frequent words and word endings of CLIP's tokenizer, which nobody chose for a data set."""
    package = find_spec("open_clip")  # its import takes seconds
    assert package and package.origin
    with gzip.open(
        Path(package.origin).with_name("bpe_simple_vocab_16e6.txt.gz"), "rt", encoding="utf-8"
    ) as file:
        merged = (line.strip().replace(" ", "") for line in file)
        ends = (each.removesuffix("</w>") for each in merged if each.endswith("</w>"))
        words = (each for each in ends if len(each) > 3 and each.isascii() and each.isalpha())
        return tuple(itertools.islice(words, COMMON_WORDS))
