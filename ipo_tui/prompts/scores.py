"""What scoring a prompt set yields."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Score:
    """Percentages, and mean softmax cross-entropy, over `images` images."""

    accuracy: float
    loss: float
    balanced: float  # mean recall over the classes that have images
    images: int
    val: "Score | None" = None  # the same on validation images, where a run has them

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

    @property
    def correct(self) -> bool:
        return self.truth == self.predicted


@dataclass(frozen=True)
class Tokens:
    """A text as the model's tokenizer reads it, never cut short."""

    ids: tuple[int, ...]  # with the special tokens, without padding
    limit: int
    seen: str  # the ids decoded again, without the special tokens


@dataclass(frozen=True)
class ModelFacts:
    """What an embedding depends on besides its input."""

    weights: str  # a digest of the weights and the architecture
    precision: str  # fp32 or bf16
    preprocessing: str
