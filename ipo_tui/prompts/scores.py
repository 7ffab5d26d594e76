"""What scoring a prompt set yields."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from ipo_tui.stored import stored

SUPPORTING = 3  # training images in an explanation


@dataclass(frozen=True)
class Evidence:
    """For one class sentence."""

    auroc: float | None  # its class against the rest, on images that no proposer saw; None if there are none
    matches: tuple[str, ...]  # the training images that it fits best, of any class


@dataclass(frozen=True)
class Score:
    """Percentages, and mean softmax cross-entropy, over `images` images. With masks, `accuracy` is mIoU."""

    accuracy: float
    loss: float
    balanced: float  # mean recall over the classes that have images
    images: int
    val: "Score | None" = None  # the same on validation images, where a run has them
    words_only: "Score | None" = None  # of a stored set with a discriminant: the same without it
    evidence: tuple[Evidence, ...] = ()  # for each of the set's sentences

    def objective(self, metric: str) -> float:
        return self.balanced if metric == "balanced" else self.accuracy

    def rank(self, metric: str) -> tuple[float, float]:
        """Sorts the better score first: by the objective, then by loss."""
        return -round(self.objective(metric) * 1e6) / 1e6, self.loss


@dataclass(frozen=True)
class Outcome:
    """One image under one prompt set. `truth` and `predicted` index the scorer's classes."""

    path: str
    truth: int
    predicted: int
    confidence: float  # the softmax probability of the predicted class, 0 to 1
    pixels: tuple[tuple[int, int, int], ...] = ()  # with a mask: each truth and prediction, with its count
    remoteness: float = 0.0  # held out: the share of such images that are more like the training images

    @classmethod
    def of_pixels(cls, path: str, label: int, counts: Mapping[tuple[int, int], int]) -> "Outcome":
        """`truth` and `predicted` are the largest confusion, and `confidence` the share of wrong pixels."""
        wrong = {pair: count for pair, count in counts.items() if pair[0] != pair[1]}
        largest = max(wrong, key=wrong.__getitem__, default=(label, label))
        pixels = tuple((*pair, count) for pair, count in sorted(counts.items()))
        return cls(path, *largest, sum(wrong.values()) / max(sum(counts.values()), 1), pixels)

    @property
    def tally(self) -> tuple[tuple[int, int, int], ...]:
        """Truth, prediction and count: of the pixels, or else of the one image."""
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
    note: str | None = None  # why there is none
    words_alone: float | None = None  # where the figure is with examples: the same without them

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
    """What held-out images say of one prompt set in one context."""

    context: str
    key: str  # the prompt set's
    estimate: Estimate
    temperature: float = 1.0  # calibrated probabilities are the softmax of the logits divided by it
    outcomes: tuple[Outcome, ...] = ()  # over the base classes, with calibrated confidence
    failing_names: tuple[NameScore, ...] = ()  # the worst first
    residual: bool | None = None  # whether examples were wanted; None in a run that was stored without them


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
    images: tuple[str, ...] = ()  # for the residual: the first class's training images that are most like it


@dataclass(frozen=True)
class Explanation:
    top: tuple[tuple[str, float], ...]  # the likeliest labels, with their probabilities
    reasons: tuple[Reason, ...]  # for the first over the second, the strongest first


@dataclass(frozen=True)
class Overlap:
    """Pixels for each class, over all images. Means are in percent, over the classes that the masks show."""

    hits: tuple[int, ...]
    truths: tuple[int, ...]
    claims: tuple[int, ...]  # predicted, rightly or not
    loss: float  # mean cross-entropy of a pixel

    @property
    def ious(self) -> tuple[tuple[int, int], ...]:
        """For each class, intersection and union; both 0 where no mask shows it."""
        rows = zip(self.hits, self.truths, self.claims, strict=True)
        return tuple((hit, truth + claim - hit if truth else 0) for hit, truth, claim in rows)

    @property
    def recall(self) -> float | None:
        return _mean_percent(zip(self.hits, self.truths, strict=True))

    def miou(self, classes: Iterable[int]) -> float | None:
        return _mean_percent(map(self.ious.__getitem__, classes))


def _mean_percent(fractions: Iterable[tuple[int, int]]) -> float | None:
    shares = [part / whole for part, whole in fractions if whole]
    return 100 * sum(shares) / len(shares) if shares else None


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
