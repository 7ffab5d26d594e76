"""Describes a selection in plain lines, for the form and the command line."""

from collections import Counter

from ipo_tui.datasets.pixel_rule import PLAIN, PixelRule
from ipo_tui.datasets.selection import Selection, images_by_class
from ipo_tui.datasets.spelling import counted, printable, some

_CLASSES = 60


def summarize(selection: Selection) -> list[str]:
    """Lines without markup or control characters: under 100 of them, however large the data."""
    return [
        *_totals(selection),
        *_classes(selection),
        *_pixels(selection.pixels),
        *_skipped(selection),
        *(f"Warning: {printable(warning, 1000)}" for warning in selection.warnings),
    ]


def _totals(selection: Selection) -> list[str]:
    held_out = f"{len(selection.base):,} base, {len(selection.novel):,} novel"
    classes = f"{counted(len(selection.classes), 'class')} ({held_out if selection.novel else 'none novel'})"
    found = f", {counted(sum(selection.found), 'image')}" if selection.found else ""
    found = ", with masks" if selection.mask_indices else found  # an image then counts for several classes
    seed = selection.split_seed
    others = {
        "unlabelled": selection.unlabelled,
        "to review": selection.to_review,
        "excluded": selection.excluded,
    }
    if selection.train or selection.val or selection.test:
        drawn = "split as given" if seed is None else f"split by seed {seed}"
        using = (
            f"Using {len(selection.train):,} train, {len(selection.val):,} val and {len(selection.test):,} "
            "test images" + f" ({drawn})" * bool(selection.test and selection.found)
        )
    else:
        found, using = f", {counted(len(others.pop('unlabelled')), 'image')}", "No image has a label yet"
    counts = "".join(f"; {len(samples):,} {kind}" for kind, samples in others.items() if samples)
    counts += f"; {selection.unused:,} unused" * bool(selection.unused)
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
