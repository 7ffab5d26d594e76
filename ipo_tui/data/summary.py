"""A selection in plain lines, with warnings of what would make its figures mislead."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ipo_tui.data.pixel_rule import PLAIN, PixelRule
from ipo_tui.data.selection import Sample, Selection, images_by_class
from ipo_tui.data.spelling import counted, printable, some
from ipo_tui.kinds import Feature
from ipo_tui.settings import Settings

_CLASSES = 60

_FEW_TEST_IMAGES = 5


def summarize(selection: Selection) -> list[str]:
    """The selection in under 100 lines, however large the data, without markup or control characters."""
    return [
        *_totals(selection),
        *_classes(selection),
        *_pixels(selection.pixels),
        *_skipped(selection),
        *(f"Warning: {printable(warning, 1000)}" for warning in selection.warnings),
    ]


def _totals(selection: Selection) -> list[str]:
    held_out = f"{len(selection.base):,} base, {len(selection.novel):,} novel"
    kind = selection.kind
    classes = counted(len(selection.classes), kind.owner[0])
    if kind.has(Feature.NOVEL):
        classes += f" ({held_out if selection.novel else 'none novel'})"
    found = f", {counted(sum(selection.found), 'image')}" if selection.found else ""
    found = f", {kind.about_images}" if kind.about_images else found
    seed = selection.split_seed
    others = {
        "unlabelled": selection.unlabelled,
        "to review": selection.to_review,
        "excluded": selection.excluded,
    }
    if selection.train or selection.val or selection.test:
        drawn = "split as given" if seed is None else f"split by seed {seed}"
        train, val, test = map(len, (selection.train, selection.val, selection.test))
        using = f"Using {train:,} train, {val:,} val and {test:,} test images"
        if selection.test and selection.found:
            using += f" ({drawn})"
    else:
        found, using = f", {counted(len(others.pop('unlabelled')), 'image')}", "No image has a label yet"
    counts = "".join(f"; {len(samples):,} {kind}" for kind, samples in others.items() if samples)
    if selection.unused:
        counts += f"; {selection.unused:,} unused"
    return [f"{printable(selection.name)}: {classes}{found}", using + counts]


def _classes(selection: Selection) -> list[str]:
    sides = {"train": selection.train, "val": selection.val, "test": selection.test}
    counts = {side: images_by_class(samples) for side, samples in sides.items() if samples}
    if selection.found:
        counts = {"found": Counter(dict(enumerate(selection.found)))} | counts
    novel = set(selection.novel)
    lines = [" ".join(f"{side:>6}" for side in counts) + "  class"]
    for index, item in enumerate(selection.classes[:_CLASSES]):
        text = printable(item.label) + ("" if item.name == item.label else f" -> {printable(item.name)}")
        notes = ["novel"] if index in novel else []
        if item.descriptions:
            notes.append(counted(len(item.descriptions), "description"))
        numbers = " ".join(f"{count[index]:>6,}" for count in counts.values())
        lines.append(f"{numbers}  {text}" + (f" ({', '.join(notes)})" if notes else ""))
    if len(selection.classes) > _CLASSES:
        lines.append(f"… and {len(selection.classes) - _CLASSES:,} more")
    return lines


def _pixels(rule: PixelRule) -> list[str]:
    lines = []
    if rule.pixel_range:
        low, high = rule.pixel_range
        lines.append(f"In files of over 8 bits, {low:g} is black and {high:g} is white (--pixel-range)")
    if rule.backdrop != PLAIN.backdrop:
        lines.append(f"What is transparent turns {rule.backdrop} (--backdrop)")
    return lines


def _skipped(selection: Selection) -> list[str]:
    paths: dict[str, list[str]] = {}
    for item in selection.skipped:
        paths.setdefault(item.reason, []).append(item.path)
    return [
        f"Skipped {len(paths[reason]):,} ({printable(reason)}): {some(paths[reason], 10)}"
        for reason in sorted(paths)
    ]


def count_warnings(selection: Selection, settings: Settings) -> list[str]:
    """Warnings of classes with too few images, and of a single novel class."""

    def short(samples: Sequence[Sample], among: Sequence[int], wanted: int, kind: str) -> list[str]:
        counts = images_by_class(samples)
        fewest = sorted((index for index in among if counts[index] < wanted), key=counts.__getitem__)
        names = [f"{selection.classes[index].label} ({counts[index]})" for index in fewest]
        fewer = f"fewer than {wanted:,}" if wanted > 1 else "no"
        return [f"Too few images: {fewer} {kind} images for {some(names)}."] if names else []

    warnings = []
    if selection.train:
        shots = 2 if settings.shots == "all" else settings.shots
        warnings += short(selection.train, selection.base, shots, "training")
        warnings += short(selection.val, selection.base, settings.val_shots, "validation")
    if selection.test:
        warnings += short(selection.test, range(len(selection.classes)), _FEW_TEST_IMAGES, "test")
    if len(selection.novel) == 1 and selection.kind.ranks_novel_apart:
        warnings.append("A single novel class is always ranked first, so its accuracy says nothing.")
    return warnings


def copy_warnings(selection: Selection, unused: Mapping[str, str]) -> list[str]:
    """Warnings of one object on two sides of the data's own split, and of one file in two classes.

    `unused` has the digests of the training images that are no shots, by path.
    """
    tests = {key: x.path for x in selection.test for key in (x.digest, x.group) if key}
    twins_in_test = {path: tests.get(digest) for path, digest in unused.items()}
    twins_in_test |= {
        x.path: tests.get(x.digest, tests.get(x.group)) for x in selection.train + selection.val
    }
    warnings = []
    if leaks := sorted(f"{path} = {twin}" for path, twin in twins_in_test.items() if twin):
        warnings.append(
            f"The data puts the same image or object in train and test ({counted(len(leaks), 'time')}), "
            f"which flatters the test figures: {some(leaks, 3, width=200)}."
        )
    first: dict[str, Sample] = {}
    twins = [
        f"{first[sample.digest].path} = {sample.path}"
        for sample in (*selection.train, *selection.val, *selection.test)
        if first.setdefault(sample.digest, sample).label != sample.label
    ]
    if twins:
        warnings.append(f"The same image is in two classes: {some(twins, 3, width=200)}.")
    return warnings


_COUNTED = ("Too few images:", "A single novel class", "The data puts the same image", "The same image is in")


def as_mended(selection: Selection, settings: Settings) -> Selection:
    """An edited selection, to summarize: without the counts and warnings of the data as it was found."""
    kept = (each for each in selection.warnings if not each.startswith(_COUNTED))
    warnings = *kept, *count_warnings(selection, settings), *copy_warnings(selection, {})
    return replace(selection, found=(), warnings=warnings)


def carry_over_warnings(selection: Selection, previous: Selection) -> list[str]:
    """A warning if the earlier run searched on images that are now test images."""
    seen = {sample.digest for sample in (*previous.train, *previous.val)}
    leaks = [sample.path for sample in selection.test if sample.digest in seen]
    return (
        [f"The earlier run searched on images that are test images now: {some(leaks, 3)}."] if leaks else []
    )
