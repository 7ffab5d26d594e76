"""Warns of what would make a selection's figures mislead."""

from collections.abc import Mapping, Sequence

from ipo_tui.datasets.selection import Sample, Selection, images_by_class
from ipo_tui.datasets.spelling import counted, some
from ipo_tui.settings import Settings

_FEW_TEST_IMAGES = 5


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
    if selection.test:
        warnings += short(selection.test, range(len(selection.classes)), _FEW_TEST_IMAGES, "test")
    if len(selection.novel) == 1 and not selection.mask_indices:
        warnings.append("A single novel class is always ranked first, so its accuracy says nothing.")
    return warnings


def copy_warnings(selection: Selection, unused: Mapping[str, str]) -> list[str]:
    """Of one object on two sides of the data's own split, and one file in two classes.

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


def carry_over_warnings(selection: Selection, previous: Selection) -> list[str]:
    seen = {sample.digest for sample in (*previous.train, *previous.val)}
    leaks = [sample.path for sample in selection.test if sample.digest in seen]
    return (
        [f"The earlier run searched on images that are test images now: {some(leaks, 3)}."] if leaks else []
    )
