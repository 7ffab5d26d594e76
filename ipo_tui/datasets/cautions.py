"""Warns of what would make a selection's figures mislead."""

from collections.abc import Sequence
from pathlib import Path

from ipo_tui.datasets.checking import Checker
from ipo_tui.datasets.selection import Sample, Selection, images_by_class
from ipo_tui.datasets.spelling import counted, some
from ipo_tui.settings import Settings

_FEW_TEST_IMAGES = 5
_COMPARED = 20_000  # with more training images than this, only the shots are compared with test images


def count_warnings(selection: Selection, settings: Settings) -> list[str]:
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
    warnings += short(selection.test, range(len(selection.classes)), _FEW_TEST_IMAGES, "test")
    if len(selection.novel) == 1 and not selection.mask_indices:
        warnings.append("A single novel class is always ranked first, so its accuracy says nothing.")
    return warnings


def copy_warnings(selection: Selection, pool: Sequence[str], checker: Checker) -> list[str]:
    """Files with the same bytes on both sides, or in two classes. `pool` has the training side's paths."""
    digests = {sample.path: sample.digest for sample in (*selection.train, *selection.val)}
    if len(pool) <= _COMPARED and len(digests) < len(pool):
        sizes = {_size(selection.root, sample.path) for sample in selection.test}
        alike = [path for path in pool if _size(selection.root, path) in sizes]
        digests |= checker.digests("Looking for copies", alike)
    tests = {sample.digest: sample.path for sample in selection.test}
    warnings = []
    if leaks := sorted(f"{path} = {tests[digest]}" for path, digest in digests.items() if digest in tests):
        warnings.append(
            f"The same image is in train and test ({counted(len(leaks), 'time')}), which flatters the test "
            f"figures: {some(leaks, 3, width=200)}."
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


def carry_over_warnings(selection: Selection, previous: Selection) -> list[str]:
    seen = {sample.digest for sample in (*previous.train, *previous.val)}
    leaks = [sample.path for sample in selection.test if sample.digest in seen]
    return (
        [f"The earlier run searched on images that are test images now: {some(leaks, 3)}."] if leaks else []
    )


def _size(root: str, path: str) -> int:
    try:
        return Path(root, path).stat().st_size
    except OSError:
        return -1
