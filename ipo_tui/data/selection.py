"""The images of one run, as the run records them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from ipo_tui.data.crops import is_crop
from ipo_tui.data.pixel_rule import PLAIN, PixelRule
from ipo_tui.kinds import LABELS, MASKS, TAGS, Kind
from ipo_tui.prompts.sets import ClassName
from ipo_tui.settings import Settings

UNLABELLED = -1


@dataclass(frozen=True)
class Mask:
    path: str
    digest: str
    legend: tuple[
        tuple[int, int], ...
    ]  # pairs of an index in the file and its class; other indices are ignored

    @property
    def labels(self) -> tuple[int, ...]:
        return tuple(label for _, label in self.legend)

    def relabelled(self, places: Mapping[int, int]) -> "Mask":
        """The mask with its classes renumbered by `places`. Any other class becomes ignored."""
        return replace(self, legend=tuple((i, places[label]) for i, label in self.legend if label in places))


@dataclass(frozen=True)
class Tags:
    """The classes that an image shows, and those that it may show. All others are absent."""

    present: tuple[int, ...]
    uncertain: tuple[int, ...] = ()


@dataclass(frozen=True)
class Sample:
    path: str  # relative to the selection's root, or absolute
    label: int  # indexes the selection's classes
    digest: str  # the SHA-256 of the file, in hex
    mask: Mask | None = None  # with a mask, `label` is the class that the image was drawn for
    group: str = ""  # shared by the images of one object; empty for an image that stands alone
    tags: Tags | None = None  # with tags, `label` is one of them, or 0 if there is none

    @property
    def labels(self) -> tuple[int, ...]:
        """Every class that the image shows."""
        return self.mask.labels if self.mask else self.tags.present if self.tags else (self.label,)

    def with_tags(self, tags: Tags) -> "Sample":
        label = self.label if self.label in tags.present else min(tags.present, default=0)
        return replace(self, label=label, tags=tags)

    def labelled_as(self, other: "Sample", place: Callable[[int], int]) -> "Sample":
        """The sample with the label or tags of `other`, whose classes `place` renumbers."""
        if other.tags is None:
            return replace(self, label=place(other.label))
        parts = other.tags.present, other.tags.uncertain
        return self.with_tags(Tags(*(tuple(sorted(map(place, each))) for each in parts)))


def short_digest(digest: str) -> str:
    return digest[:16]


def images_by_class(samples: Iterable[Sample]) -> Counter[int]:
    return Counter(label for sample in samples for label in sample.labels)


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True)
class Selection:
    """A run's classes and images. `train` and `val` hold base classes alone, and `test` every class."""

    name: str
    root: str  # absolute
    classes: tuple[ClassName, ...]
    novel: tuple[int, ...]
    train: tuple[Sample, ...]
    val: tuple[Sample, ...]
    test: tuple[Sample, ...]
    skipped: tuple[Skipped, ...] = ()
    warnings: tuple[str, ...] = ()
    found: tuple[int, ...] = ()  # how many images the data lists for each class
    # These two let a later selection put the images that are not recorded here on the same side.
    split_seed: int | None = None  # None where the data came with its split
    kept_for_training: tuple[str, ...] = ()  # paths that the seed alone would make test images
    mask_indices: tuple[int, ...] = ()  # where images have masks: each class's index in a mask file
    background: int | None = None  # among the classes of masks
    # Images that wait for a label, and meanwhile have `UNLABELLED`.
    unlabelled: tuple[Sample, ...] = ()  # from the start of the run; scores are centred on these too
    to_review: tuple[Sample, ...] = ()  # added later
    queued: tuple[str, ...] = ()  # training images that the labelling queue chose, which are no fair test
    excluded: tuple[Sample, ...] = ()
    pixels: PixelRule = PLAIN
    excluded_sides: tuple[str, ...] = ()  # where each excluded image goes when it is restored
    corrected: tuple[str, ...] = ()  # the paths that a person gave a label
    added: tuple[str, ...] = ()  # the paths that `add` brought
    unused: int = 0  # labelled images beyond the shots, and the training images of novel classes
    unused_digests: tuple[str, ...] = ()  # each as `short_digest` gives it; none if there are very many
    queued_excluded: tuple[str, ...] = ()  # excluded images that are `queued` again when they are restored
    # From a run's manifest, for the records that the new run begins with.
    drawn: tuple[str, ...] = ()  # images without a label that the queue has offered at random
    thresholds: tuple[float, float] | None = None  # the share that counts as known, and the probability
    tagged: bool = False  # each class is a tag, and an image has any number of them
    tag_thresholds: tuple[tuple[str, float], ...] = ()  # from a run's manifest, by label

    @property
    def kind(self) -> Kind:
        return MASKS if self.mask_indices else TAGS if self.tagged else LABELS

    def onto(self, settings: Settings) -> Settings:
        """`settings` with what these images decide: the pixel rule, and any metric of their kind."""
        return self.pixels.onto(replace(settings, metric=self.kind.metric or settings.metric))

    def check(self) -> None:
        """Raises `ValueError` if a number in it stands for no class. The message needs a subject."""
        labels = {x for each in self.train + self.val + self.test for x in (each.label, *each.labels)}
        if len(self.mask_indices) not in (0, len(self.classes)):
            raise ValueError("has no mask index for some class")
        if not self.base or not {*labels, *self.novel, self.background or 0} <= set(range(len(self.classes))):
            raise ValueError("names a class that is not there")

    @property
    def has_crops(self) -> bool:
        return any(is_crop(each.path) for each in self.train)

    @property
    def base(self) -> tuple[int, ...]:
        novel = set(self.novel)
        return tuple(index for index in range(len(self.classes)) if index not in novel)
