"""The results of scoring a prompt set: scores, outcomes, estimates and explanations."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from ipo_tui.stored import stored

SUPPORTING = 3  # training images in an explanation


@dataclass(frozen=True)
class Evidence:
    """How well one class sentence tells its class from the others."""

    auroc: float | None  # on images that no proposer saw; None if there are none
    matches: tuple[str, ...]  # the training images, of any class, that fit the sentence best


@dataclass(frozen=True)
class Score:
    """Percentages, and mean softmax cross-entropy, over `images` images.

    With masks `accuracy` is mIoU, and with tags the mean average precision.
    """

    accuracy: float
    loss: float
    balanced: float  # mean recall over the classes that have images
    images: int
    val: "Score | None" = None  # the same on validation images, where a run has them
    words_only: "Score | None" = None  # of a stored set: the score without its discriminant
    evidence: tuple[Evidence, ...] = ()  # for each of the set's sentences
    own: float | None = None  # the figure of the run's `--score`, where that is not the metric

    def objective(self, metric: str) -> float:
        return self.balanced if metric == "balanced" else self.accuracy

    def merit(self, metric: str) -> float:
        """What prompts are ranked by."""
        return self.objective(metric) if self.own is None else self.own

    def rank(self, metric: str) -> tuple[float, float]:
        """A sort key that puts the better score first: by merit, then by loss."""
        return -round(self.merit(metric) * 1e6) / 1e6, self.loss


@dataclass(frozen=True)
class TagOutcome:
    """One image of a run of tags. Each number indexes the tags."""

    present: tuple[int, ...]
    uncertain: tuple[int, ...]
    said: tuple[int, ...]  # predicted
    likely: tuple[tuple[int, float], ...]  # the probabilities that any threshold could reach
    count: int  # of all tags. As an index, it stands for no tag

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """Truth and prediction, the wrong first. A missed tag goes with a false one, or else with no tag."""
        missed = [each for each in self.present if each not in self.said]
        false = [each for each in self.said if each not in self.present + self.uncertain]
        right = [(each, each) for each in self.present if each in self.said]
        return [*zip_longest(missed, false, fillvalue=self.count), *right] or [(self.count, self.count)]


@dataclass(frozen=True)
class TagFit:
    """What held-out images say of one tag."""

    slope: float  # with the offset, from the tag's logit to the log-odds of its probability
    offset: float
    threshold: float  # the probability with the best F1
    average_precision: float | None


@dataclass(frozen=True)
class Outcome:
    """One image under one prompt set. `truth` and `predicted` index the scorer's classes."""

    path: str
    truth: int
    predicted: int
    confidence: float  # the softmax probability of the predicted class, 0 to 1
    pixels: tuple[tuple[int, int, int], ...] = ()  # with a mask: each truth and prediction, with its count
    remoteness: float = 0.0  # held out: the share of such images that are more like the training images
    tags: TagOutcome | None = None  # with tags, `truth` and `predicted` are the first of its pairs

    @classmethod
    def of_pixels(cls, path: str, label: int, counts: Mapping[tuple[int, int], int]) -> "Outcome":
        """The outcome of a mask, from the number of pixels with each pair of truth and prediction.

        `truth` and `predicted` are the largest confusion, and `confidence` is the share of wrong pixels.
        """
        wrong = {pair: count for pair, count in counts.items() if pair[0] != pair[1]}
        largest = max(wrong, key=wrong.__getitem__, default=(label, label))
        pixels = tuple((*pair, count) for pair, count in sorted(counts.items()))
        return cls(path, *largest, sum(wrong.values()) / max(sum(counts.values()), 1), pixels)

    @property
    def tally(self) -> tuple[tuple[int, int, int], ...]:
        """Rows of truth, prediction and count: of a mask's pixels, of the tags, or of the one image."""
        if self.tags:
            return tuple((*pair, 1) for pair in self.tags.pairs)
        return self.pixels or ((self.truth, self.predicted, 1),)

    @property
    def errors(self) -> int:
        return sum(count for truth, predicted, count in self.tally if truth != predicted)

    @property
    def correct(self) -> bool:
        return self.truth == self.predicted


@dataclass(frozen=True)
class Estimate:
    """The run's metric on images that were not fitted, in percent, with its 95% interval."""

    accuracy: float | None
    low: float | None
    high: float | None
    method: Literal["validation", "cross-validation", "none"]
    images: int = 0
    note: str | None = None  # why there is no estimate
    words_alone: float | None = None  # the accuracy without the examples, if there are any

    @classmethod
    def none(cls, note: str) -> "Estimate":
        return cls(None, None, None, "none", note=note)


@dataclass(frozen=True)
class NameScore:
    """How a class's name does in the templates alone, on the training images. In percent."""

    label: str
    recall: float
    precision: float | None
    taken_for: str | None  # the label that its missed images get most

    @property
    def fails(self) -> bool:
        return self.recall < 50


@stored("estimated")
class Estimated:
    """The held-out estimate, calibration and outcomes of one prompt set in one context."""

    context: str
    key: str  # the prompt set's
    estimate: Estimate
    temperature: float = 1.0  # what the logits are divided by to give calibrated probabilities
    outcomes: tuple[Outcome, ...] = ()  # over the base classes, with calibrated confidence
    failing_names: tuple[NameScore, ...] = ()  # the worst first
    residual: bool | None = None  # whether examples were wanted; None if the run does not record that
    tags: tuple[TagFit, ...] = ()  # in a run of tags, for each one


@stored("examples_fitted")
class ExamplesFitted:
    """What the training images add to one prompt set in one context. `core.examples` explains the fields."""

    context: str
    key: str  # the prompt set's
    offsets: tuple[tuple[str, float], ...]  # by label
    weights: bytes  # little-endian float16 [classes, features], in units of `largest`
    largest: float
    share: float
    lead: float
    depth: float


@dataclass(frozen=True)
class Reason:
    kind: Literal["sentence", "names", "residual"]
    label: str  # whose sentence it is
    text: str
    lead: float  # in logits: positive speaks for the first class, and negative for the second
    images: tuple[str, ...] = ()  # for the residual: the first class's most similar training images


@dataclass(frozen=True)
class Explanation:
    top: tuple[tuple[str, float], ...]  # the likeliest labels, with their probabilities
    reasons: tuple[Reason, ...]  # for the first over the second, the strongest first


@dataclass(frozen=True)
class Overlap:
    """Each class's pixel counts over all images. Means are in percent, over the classes in the masks."""

    hits: tuple[int, ...]
    truths: tuple[int, ...]
    claims: tuple[int, ...]  # predicted, rightly or not
    loss: float  # mean cross-entropy of a pixel

    @property
    def ious(self) -> tuple[tuple[int, int], ...]:
        """Each class's intersection and union; both are 0 for a class that no mask shows."""
        rows = zip(self.hits, self.truths, self.claims, strict=True)
        return tuple((hit, truth + claim - hit if truth else 0) for hit, truth, claim in rows)

    @property
    def recall(self) -> float | None:
        return _mean_percent(zip(self.hits, self.truths, strict=True))

    def miou(self, classes: Iterable[int]) -> float | None:
        return _mean_percent(map(self.ious.__getitem__, classes))


@dataclass(frozen=True)
class Tokens:
    """A text as the model's tokenizer reads it, never cut short."""

    ids: tuple[int, ...]  # with the special tokens, without padding
    limit: int
    seen: str  # the ids decoded again, without the special tokens


@stored("ModelFacts")
class ModelFacts:
    """What an embedding depends on besides its input."""

    weights: str  # a digest of the weights and the architecture
    precision: str  # fp32 or bf16
    preprocessing: str


def _mean_percent(fractions: Iterable[tuple[int, int]]) -> float | None:
    shares = [part / whole for part, whole in fractions if whole]
    return 100 * sum(shares) / len(shares) if shares else None
