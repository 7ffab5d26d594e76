"""Chooses the classes, shots and test images of a run from the data that its settings name."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from ipo_tui.datasets import cautions as findings
from ipo_tui.datasets.catalog import Catalog, Hints
from ipo_tui.datasets.checking import Checker
from ipo_tui.datasets.class_files import ClassList, read_classes
from ipo_tui.datasets.files import existing
from ipo_tui.datasets.labels import label_key
from ipo_tui.datasets.names import name_warnings, readable_names
from ipo_tui.datasets.readers.folders import NoClassFolders
from ipo_tui.datasets.readers.layouts import read_catalog
from ipo_tui.datasets.segmentation.masked import Masked, read_masked
from ipo_tui.datasets.selection import Sample, Selection
from ipo_tui.datasets.spelling import printable, some
from ipo_tui.datasets.splitting.draws import shuffled
from ipo_tui.datasets.splitting.novel import novel_classes
from ipo_tui.datasets.splitting.splits import (
    Sides,
    check_shared_classes,
    needs_drawing,
    reserve_for_validation,
    split,
)
from ipo_tui.datasets.unlabelled import unlabelled_selection
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.sets import ClassName
from ipo_tui.settings import Settings


def select(
    settings: Settings,
    progress: Progress = silent,
    previous: Selection | None = None,
    *,
    test_only: bool = False,
    class_list: ClassList | None = None,
) -> Selection:
    """Every image in the result has been checked, and no other image has.

    Where the data has no split of its own, images keep the side that they had in `previous`.
    `test_only` takes no shots, and so accepts data without training images.
    A folder without labels gives unlabelled images alone, and the classes of `--classes`.
    `class_list` stands in for what `--classes` names.
    """
    given = class_list or _class_list(settings)
    masked = read_masked(settings.dataset, progress) if settings.kind == "segmentation" else None
    try:
        catalog = (
            masked.catalog
            if masked
            else read_catalog(settings.dataset, progress, hints=hints_of(settings, given))
        )
    except NoClassFolders:
        if not given:
            raise
        return _without_labels(settings, given, progress)
    if given and _folders_are_no_classes(catalog, given):
        selection = _without_labels(settings, given, progress)
        folders = f"The folders {some(catalog.labels, 3)} are none of --classes"
        return replace(
            selection, warnings=(f"{folders}, so their images are taken as unlabelled.", *selection.warnings)
        )
    if not masked:
        check_shared_classes(catalog)
    classes, novel, class_warnings = classes_of(catalog, settings, masked, given)
    checker = Checker(catalog.root, progress)

    seed, earlier, drawn = settings.seed, {}, needs_drawing(catalog)
    if previous and drawn:
        seed = seed if previous.split_seed is None else previous.split_seed
        earlier = _earlier_sides(catalog, previous, checker)
    sides = split(catalog, seed, earlier, progress)
    sides = masked.among_base(sides, novel) if masked else sides
    train, val = ((), ()) if test_only else _shots(sides, set(novel), settings, checker)
    if not train and not test_only:
        raise _nothing_left(settings, "training", checker)
    by_name = [sorted(items, key=lambda item: (item.key, item.entry.path)) for items in sides.test]
    test = checker.take("Checking test images", by_name, None)
    if not test:
        raise _nothing_left(settings, "test", checker)

    found = Counter(entry.label for entry in catalog.entries)
    selection = Selection(
        catalog.name,
        str(catalog.root),
        tuple(classes),
        novel,
        train,
        val,
        test,
        found=tuple(found[label] for label in catalog.labels),
        split_seed=seed if drawn else None,
        kept_for_training=tuple(sides.kept_for_training),
    )
    selection = masked.onto(selection) if masked else selection
    pool = [] if test_only else [item.entry.path for items in (*sides.train, *sides.val) for item in items]
    warnings = (
        *catalog.warnings,
        *class_warnings,
        *sides.warnings,
        *findings.count_warnings(selection, settings),
        *findings.copy_warnings(selection, pool, checker),
        *(findings.carry_over_warnings(selection, previous) if previous else ()),
    )
    skipped = sorted({*catalog.skipped, *checker.skipped}, key=lambda item: (item.path, item.reason))
    return checker.with_pixel_rule(replace(selection, skipped=tuple(skipped), warnings=warnings), settings)


def _class_list(settings: Settings) -> ClassList | None:
    return read_classes(settings.classes) if settings.classes else None


def hints_of(settings: Settings, given: ClassList | None = None) -> Hints:
    columns = ("" if name == "auto" else name for name in (settings.image_column, settings.label_column))
    rows = given.rows if (given := given or _class_list(settings)) else []
    return Hints(next(columns), next(columns), frozenset(label_key(row.label) for row in rows))


def classes_of(
    catalog: Catalog, settings: Settings, masked: Masked | None = None, given: ClassList | None = None
) -> tuple[list[ClassName], tuple[int, ...], list[str]]:
    """The classes, which of them are novel, and warnings."""
    names = catalog.coop_names or readable_names(catalog.labels)
    classes = [ClassName(label, name) for label, name in zip(catalog.labels, names, strict=True)]
    given = given or _class_list(settings)
    classes, warnings = given.onto(classes) if given else (classes, [])
    option = masked.usually_novel if masked and settings.novel == "auto" else settings.novel
    novel = novel_classes(
        option, classes, catalog.coop_names is not None, masked.background if masked else None
    )
    return classes, novel, warnings + name_warnings(classes)


def _without_labels(settings: Settings, given: ClassList, progress: Progress) -> Selection:
    if settings.novel.strip().lower() not in ("auto", "none", ""):
        raise UserError("No class can be held out of images that have no labels; drop --novel.")
    folder = existing(settings.dataset, "a folder of images")
    selection = unlabelled_selection(folder, given.alone(), settings, progress)
    return replace(selection, warnings=(*given.warnings, *selection.warnings))


def _folders_are_no_classes(catalog: Catalog, given: ClassList) -> bool:
    """As a camera's are. With as many names as folders, the names may be meant for the folders."""
    if not catalog.from_folders or catalog.coop_names:
        return False
    classes = [ClassName(*pair) for pair in zip(catalog.labels, readable_names(catalog.labels), strict=True)]
    return given.is_bare and len(given.rows) != len(classes) and not given.fits(classes)


def _earlier_sides(catalog: Catalog, previous: Selection, checker: Checker) -> dict[str, bool]:
    """Whether each image that `previous` knows was a test image. Content finds it, or else its path."""
    by_path = dict.fromkeys(previous.kept_for_training, False)
    by_digest: dict[str, bool] = {}
    exact: dict[tuple[str, str], bool] = {}
    for samples, is_test in ((previous.test, True), (previous.val, False), (previous.train, False)):
        for sample in samples:
            by_path[sample.path] = by_digest[sample.digest] = exact[sample.path, sample.digest] = is_test
    by_place = {Path(previous.root, path): is_test for path, is_test in by_path.items()}
    digests = checker.digests("Matching the earlier run's images", [entry.path for entry in catalog.entries])
    sides = {}
    for path, digest in digests.items():
        clues = exact.get((path, digest)), by_digest.get(digest), by_path.get(path)
        for clue in (*clues, by_place.get(catalog.root / path)):
            if clue is not None:
                sides[path] = clue
                break
    return sides


def _shots(
    sides: Sides, novel: set[int], settings: Settings, checker: Checker
) -> tuple[tuple[Sample, ...], tuple[Sample, ...]]:
    count = None if settings.shots == "all" else settings.shots
    train, val = sides.train, sides.val
    has_groups = any(item.entry.group for items in train for item in items)
    if settings.val_shots and not any(val) and (count is None or has_groups):
        # The shots would leave no image, or no group, untouched, so validation chooses first.
        reserved = reserve_for_validation(train, settings.val_shots, settings.seed)
        val = [[item for item in items if item.unit in reserved] for items in train]
        train = [[item for item in items if item.unit not in reserved] for items in train]
    queues = [[] if label in novel else shuffled(items, settings.seed) for label, items in enumerate(train)]
    shots = checker.take("Checking training images", queues, count)
    if not settings.val_shots:
        return shots, ()
    if any(val) or has_groups:
        queues = [[] if label in novel else shuffled(items, settings.seed) for label, items in enumerate(val)]
    else:
        # From the far end, so that the validation images stay the same as the shots grow.
        taken = {sample.path for sample in shots}
        queues = [[item for item in reversed(queue) if item.entry.path not in taken] for queue in queues]
    return shots, checker.take("Checking validation images", queues, settings.val_shots)


def _nothing_left(settings: Settings, side: str, checker: Checker) -> UserError:
    if faults := sorted(checker.skipped, key=lambda item: item.path):
        example = f"{printable(faults[0].path)}: {faults[0].reason}"
        return UserError(f"No {side} image in {settings.dataset} can be read ({example}); replace them.")
    advice = {
        "training": "add a train split for the base classes",
        "test": "give each class two images or more, from two groups or more",
    }
    return UserError(f"{settings.dataset} has no {side} images; {advice[side]}.")
