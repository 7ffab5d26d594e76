"""Tags: tells a table of tags from one with a few stray rows, and reads and writes a set of tags as text."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from ipo_tui.data.catalog import Catalog, CatalogEntry, TagNames
from ipo_tui.data.labels import LabelIndex, combined_labels, label_key, means_no_label, spaced_lists
from ipo_tui.data.selection import Sample, Tags
from ipo_tui.data.spelling import loose, natural
from ipo_tui.data.splits import draw
from ipo_tui.prompts.sets import BETWEEN_TAGS, NO_TAGS, ClassName, tags_label

_LEAST_SHARE, _FEWEST_IMAGES = 0.1, 5  # with several tags, among the images that have any


def are_tags(images: Iterable[TagNames]) -> bool:
    """Whether too many images have several labels for those to be stray rows."""
    counts = [len(each.present) for each in images if each.present]
    return sum(count > 1 for count in counts) >= max(_FEWEST_IMAGES, _LEAST_SHARE * len(counts))


def separator_of(counts: Mapping[str, int], column: str, sure: bool) -> str | None:
    """The sign between the tags of a column's cells, if any. `counts` has each cell's number of images.

    A name may hold such a sign, so the cells must show that they are lists, unless they are `sure` to be, or
    the column's name says so.
    """
    named = sure or loose(column).endswith(("tags", "genres"))
    lists = counts if named else combined_labels(counts)
    sign = next((sign for sign in "|;," if any(sign in each for each in lists)), None)
    return sign or (" " if spaced_lists(counts, column) else None)


def listed_tags(items: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    """The items that are tags: not `none` or `#N/A`, unless `known` has their `label_key`."""
    stripped = (part.strip() for item in items for part in item.split(BETWEEN_TAGS))
    kept = (x for x in stripped if label_key(x) in known or not (means_no_label(x) or loose(x) == "none"))
    return tuple(dict.fromkeys(filter(None, kept)))


def with_tags(catalog: Catalog, names: Mapping[str, TagNames] | None = None) -> Catalog:
    """The catalog as one of tags: each path's in `names`, or else its one label.

    An entry's `label` becomes the tag that its image is drawn for, so that every tag has images of its own.
    """
    names = names or {each.path: TagNames((each.label,)) for each in catalog.entries}
    counts = Counter(tag for each in names.values() for tag in each.present)
    owned, entries = Counter[tuple[object, str]](), []
    for entry in sorted(catalog.entries, key=lambda each: draw("tags", 0, each.path)):
        present, uncertain = names[entry.path]
        _, _, label = min(((owned[entry.split, x], counts[x], x) for x in present), default=(0, 0, NO_TAGS))
        owned[entry.split, label] += 1
        entries.append(
            entry._replace(label=label, tags=TagNames(present, tuple(filter(counts.get, uncertain))))
        )
    labels = catalog.labels or sorted(counts, key=natural)
    return replace(catalog, labels=labels, entries=sorted(entries, key=lambda each: natural(each.path)))


def tagged(sample: Sample, names: TagNames | None, places: Mapping[str, int]) -> Sample:
    """The sample with these tags, or as it is without any."""
    if names is None:
        return sample
    return sample.with_tags(
        Tags(*(tuple(sorted({places[x] for x in each if x in places})) for each in names))
    )


def tags_text(names: TagNames) -> str:
    """Such as `cat|dog|sofa?`, where the sofa is uncertain. `parse_tags` reads it."""
    return tags_label([*names.present, *(f"{each}?" for each in names.uncertain)])


def label_text(image: Sample | CatalogEntry, classes: Sequence[ClassName]) -> str:
    """The image's label, or its tags as text. Empty if it has no label yet."""
    if isinstance(image, CatalogEntry):
        return tags_text(image.tags) if image.tags else image.label
    if image.tags:
        parts = image.tags.present, image.tags.uncertain
        return tags_text(TagNames(*(tuple(classes[x].label for x in each) for each in parts)))
    return classes[image.label].label if image.label >= 0 else ""


def parse_tags(text: str, index: LabelIndex) -> TagNames:
    """Reads tags between `|` or commas, where `sofa?` is uncertain and `none` is no tag."""
    present, uncertain = list[str](), list[str]()
    for whole in text.split(BETWEEN_TAGS):
        for item in [whole] if index.is_exact(whole.removesuffix("?")) else re.split("[,;]", whole):
            item = item.strip()
            if item.endswith("?") and not index.is_exact(item):
                uncertain.append(item[:-1].strip())
            elif item and item != NO_TAGS and (loose(item) != "none" or index.find(item)):
                present.append(item)
    return TagNames(tuple(present), tuple(each for each in uncertain if each not in present))
