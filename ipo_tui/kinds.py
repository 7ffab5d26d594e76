"""The kinds of run: one label an image, tags, or masks. Each has its words, and what it cannot do.

Code that only shows or refuses something asks a run's `Kind`. Code that computes something else for a kind
is a subclass beside the usual class, and one table in that module picks it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from ipo_tui.errors import UserError


class Feature(Enum):
    """Something that not every kind of run can do."""

    LABEL = auto()  # a person changes an image's label
    ADD = auto()
    EXPLAIN = auto()
    THRESHOLDS = auto()
    HELD_OUT = auto()  # the run's figure follows from the logits of held-out training images
    MANIFEST = auto()
    JOINT_PREDICTION = auto()
    NOVEL = auto()
    SWEEP = auto()
    ONE_LABEL = auto()  # rows of logits and labels: arrays, `--score`, and baselines fitted to those


@dataclass(frozen=True, eq=False)
class Kind:
    """The defaults are those of one label an image."""

    metric: str = ""  # the only one that it takes, if it has no choice
    fit: str = ""  # likewise, how its images are made square
    ranks_novel_apart: bool = True  # a novel class competes with novel ones alone
    refusals: Mapping[Feature, str] = field(default_factory=dict)

    # Its words.
    owner: tuple[str, str] = ("class", "Classes")  # and the title of a list of them
    about_images: str = ""  # in a summary of the data, in place of their number
    counted: str = "images"  # in a confusion matrix
    figure: str = "accuracy"  # the name of `Score.accuracy`
    test_figure: str = "recall"  # of one class, on test images
    outcome_figure: str = "Accuracy"  # of one class, from outcomes
    change_figure: str = "accuracy"  # of one class, before and after a change
    has_balanced: bool = True  # whether the mean over the classes is a second figure
    effects: tuple[str, str] = ("fixed", "broken")  # of a change on one image
    paired_test: str = "Exact McNemar test"
    tested_on: str = "{base:,} base and {novel:,} novel test images"
    unlike_the_paper: str = ""
    rewording: tuple[tuple[str, str], ...] = ()  # of the meta-prompt

    def has(self, feature: Feature) -> bool:
        return feature not in self.refusals

    def require(self, feature: Feature, subject: str = "This run") -> None:
        """Raises `UserError` unless the kind has the feature. `subject` may begin the message."""
        if refusal := self.refusals.get(feature):
            raise UserError(refusal.format(subject))


LABELS = Kind()

TAGS = Kind(
    metric="map",
    refusals={
        Feature.NOVEL: "An image with tags has base and novel ones at once, so none is held out; "
        "drop --novel.",
        Feature.SWEEP: "{} has tags, and a sweep compares one label an image; use `ipo-tui run`.",
        Feature.ONE_LABEL: "{} needs one label for each image, and these have tags.",
    },
    owner=("tag", "Tags"),
    about_images="any number of them on an image",
    counted="tags",
    figure="mAP",
    test_figure="AP",
    outcome_figure="Recall",
    change_figure="F1",
    has_balanced=False,
    tested_on="mAP on {base:,} test images",
    rewording=(
        ("the class whose text it matches best", "every class whose text it matches"),
        ("accuracy", "mean average precision"),
    ),
)

MASKS = Kind(
    metric="miou",
    fit="squash",  # so that the patches cover the mask
    ranks_novel_apart=False,
    refusals={
        Feature.LABEL: "The labels of a segmentation run are its masks; mend those, and use `run --from`.",
        Feature.ADD: "A segmentation run cannot grow; start one on all the data, with --from.",
        Feature.EXPLAIN: "This run segments, so no sentence decides a whole image.",
        Feature.THRESHOLDS: "Thresholds are for classification, and this run segments.",
        Feature.HELD_OUT: "Held-out patches give no mIoU.",
        Feature.MANIFEST: "A manifest has one label an image, and this run has masks; choose another format.",
        Feature.JOINT_PREDICTION: "{} segments, so it cannot predict beside others.",
        Feature.ONE_LABEL: "{} needs one label for each image, and these have masks.",
    },
    about_images="with masks",
    counted="pixels",
    figure="mIoU",
    test_figure="IoU",
    outcome_figure="IoU",
    effects=("better", "worse"),
    paired_test="Exact sign test of each image's wrong pixels",
    tested_on="mIoU on {all:,} test images{with_novel}",
    unlike_the_paper="the paper's figures for masks are those of trained segmenters",
    rewording=(
        ("classifies my images", "segments my images"),
        ("an image gets", "each pixel gets"),
        ("accuracy", "mIoU"),
    ),
)


def kind_of(metric: str) -> Kind:
    """The kind of a run that has this metric."""
    return next((each for each in (TAGS, MASKS) if each.metric == metric), LABELS)
