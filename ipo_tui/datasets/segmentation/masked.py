"""A catalog of images with masks. For the split and the shots, an image counts for its rarest class."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial

from ipo_tui.datasets.catalog import Catalog, Entry
from ipo_tui.datasets.images import UnreadableImage, file_digest, upright_size
from ipo_tui.datasets.readers.mask_layouts import MaskLayout, Pair, read_mask_layout
from ipo_tui.datasets.segmentation.mask_classes import VOC, is_background
from ipo_tui.datasets.segmentation.masks import read_indices
from ipo_tui.datasets.selection import Mask, Sample, Selection, Skipped
from ipo_tui.datasets.spelling import some
from ipo_tui.datasets.splitting.splits import ByClass, Sides
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress


@dataclass(frozen=True)
class Masked:
    layout: MaskLayout
    masks: dict[str, Mask]  # by the image's path
    skipped: list[Skipped]
    warnings: list[str]

    @cached_property
    def catalog(self) -> Catalog:
        root, labels = self.layout.root, list(self.layout.classes.labels.values())
        entries = [
            Entry(pair.image, labels[self._rarest(self.masks[pair.image].labels)], pair.split)
            for pair in self.layout.pairs
            if pair.image in self.masks
        ]
        return Catalog(
            root.resolve().name, root, labels, entries, self.layout.skipped + self.skipped, self.warnings
        )

    @cached_property
    def background(self) -> int | None:
        labels = self.layout.classes.labels.values()
        return next((place for place, label in enumerate(labels) if is_background(label)), None)

    def among_base(self, sides: Sides, novel: Collection[int]) -> Sides:
        """Training and validation images, each counting for its rarest base class.

        The background has no shots of its own: the others' show it, and a mask with nothing else is often
        a faulty one.
        """
        skipped = {*novel, self.background}

        def regrouped(by_class: ByClass) -> ByClass:
            groups: ByClass = [[] for _ in by_class]
            for item in (item for items in by_class for item in items):
                if base := [label for label in self.masks[item.entry.path].labels if label not in skipped]:
                    groups[self._rarest(base)].append(item)
            return groups

        return replace(sides, train=regrouped(sides.train), val=regrouped(sides.val))

    def onto(self, selection: Selection) -> Selection:
        """The shots' masks lose the novel classes, whose pixels the search thus ignores."""

        def masked(samples: Sequence[Sample], kept: Iterable[int]) -> tuple[Sample, ...]:
            same = {label: label for label in kept}
            return tuple(replace(each, mask=self.masks[each.path].relabelled(same)) for each in samples)

        every = range(len(selection.classes))
        return replace(
            selection,
            train=masked(selection.train, selection.base),
            val=masked(selection.val, selection.base),
            test=masked(selection.test, every),
            found=tuple(self._images[label] for label in every),
            mask_indices=tuple(self.layout.classes.labels),
            background=self.background,
        )

    @cached_property
    def _images(self) -> Counter[int]:
        return Counter(label for mask in self.masks.values() for label in mask.labels)

    def _rarest(self, labels: Iterable[int]) -> int:
        return min(labels, key=lambda label: (label == self.background, self._images[label], label))


def read_masked(dataset: str, progress: Progress) -> Masked:
    """Reads every mask, so that a faulty one is reported whichever images the seed draws."""
    layout = read_mask_layout(dataset, progress)
    places = {label: place for place, label in enumerate(layout.classes.labels.values())}
    masks, skipped, faults = {}, [], []
    colours: dict[int, dict[bytes, str]] = {}  # for each index, its palette colours and a mask with each
    pool = ThreadPoolExecutor(8)
    try:
        results = pool.map(partial(_read, layout, places), layout.pairs)
        for done, (pair, result) in enumerate(zip(layout.pairs, results, strict=True)):
            progress("Reading masks", done, len(layout.pairs))
            if isinstance(result, tuple):
                masks[pair.image], palette = result
                for index, colour in palette.items():
                    colours.setdefault(index, {}).setdefault(colour, pair.mask)
            elif isinstance(result, Skipped):
                skipped.append(result)
            else:
                faults.append((pair.mask, result))
    finally:
        pool.shutdown(cancel_futures=True)
    if faults:
        others = f" Also at fault: {some([path for path, _ in faults[1:]], 3)}." if faults[1:] else ""
        raise UserError(f"{faults[0][1]}{others}")
    shown = len({label for mask in masks.values() for label in mask.labels})
    if shown < 2:
        example = f" ({skipped[0].path}: {skipped[0].reason})" if skipped and not masks else ""
        raise UserError(
            f"The masks in {layout.root} show fewer than two classes{example}. Index 255 is ignored; if it "
            "marks a class, number the class list's lines, as in “0 background” and “255 crack”."
        )
    warnings = _check_palettes(colours)
    if layout.classes is VOC and shown < len(VOC.labels):
        warnings.append("The classes are taken to be Pascal VOC's; if these are your own, add a classes.txt.")
    return Masked(layout, masks, skipped, warnings)


def _check_palettes(colours: dict[int, dict[bytes, str]]) -> list[str]:
    """Refuses masks that number their colours anew. Colours that only differ may be two tools' choices."""
    uses = Counter(colour for files in colours.values() for colour in files)
    varying = {index: files for index, files in colours.items() if len(files) > 1}
    said = {
        index: f"Index {index} has other colours in {some(list(x.values()), 2)}"
        for index, x in varying.items()
    }
    for index, files in varying.items():
        if any(uses[colour] > 1 for colour in files):
            raise UserError(
                f"{said[index]}, so the masks number their colours differently; save them all with one "
                "palette, or as grey images of class indices."
            )
    return [f"{each}. The masks are read by index, and not by colour." for each in said.values()][:1]


def _read(
    layout: MaskLayout, places: dict[str, int], pair: Pair
) -> tuple[Mask, dict[int, bytes]] | Skipped | UserError:
    """A sound mask comes with the colours that its palette gives its indices."""
    import numpy as np

    path, reading = layout.root / pair.mask, pair.image
    try:
        width, height = upright_size(layout.root / pair.image)
        reading = pair.mask
        (indices, palette), digest = read_indices(path), file_digest(path)
    except UnreadableImage as error:
        return Skipped(reading, error.reason)
    except UserError as error:
        return error
    if indices.shape != (height, width):
        return UserError(
            f"{path} is {indices.shape[1]}×{indices.shape[0]}, and its image {pair.image} is "
            f"{width}×{height}; give the mask the size of the upright image."
        )
    held = [int(i) for i in np.flatnonzero(np.bincount(indices.ravel())) if i not in layout.classes.ignored]
    if unknown := [str(index) for index in held if index not in pair.labels]:
        return UserError(
            f"{path} has the index {some(unknown, 3)}, unknown to {layout.classes.source}; "
            "mend the mask, or name the index in the class list as a class or as “ignore”."
        )
    if not held:
        return Skipped(pair.mask, "every pixel is ignored")
    mask = Mask(pair.mask, digest, tuple((index, places[pair.labels[index]]) for index in held))
    return mask, {index: bytes(palette[3 * index : 3 * index + 3]) for index in held} if palette else {}
