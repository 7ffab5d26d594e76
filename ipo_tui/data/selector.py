"""Chooses the classes, shots and test images of a run from the data that its settings name."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ipo_tui.data import summary
from ipo_tui.data.carry_over import Earlier, entries_of, has_changes, with_run_data
from ipo_tui.data.catalog import Catalog, CatalogEntry, Hints, Mark, RunManifest
from ipo_tui.data.checks import Checker
from ipo_tui.data.class_files import ClassList, read_classes
from ipo_tui.data.edits import path_within, rows_of, sides_by_path, sides_of_groups
from ipo_tui.data.files import existing, walk
from ipo_tui.data.groups import Groups
from ipo_tui.data.labels import label_key, name_warnings, readable_names
from ipo_tui.data.readers.folders import NoClassFolders
from ipo_tui.data.readers.layouts import read_catalog
from ipo_tui.data.readers.masks import Masked, read_masked
from ipo_tui.data.selection import UNLABELLED, Sample, Selection, Skipped, short_digest
from ipo_tui.data.spelling import natural, printable, some
from ipo_tui.data.splits import (
    ByClass,
    Item,
    Sides,
    check_shared_classes,
    in_turns,
    needs_drawing,
    novel_classes,
    reserve_for_validation,
    shuffled,
    split,
)
from ipo_tui.data.tags import tagged
from ipo_tui.errors import UserError
from ipo_tui.kinds import TAGS, Feature
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.sets import ClassName
from ipo_tui.settings import Settings

_MOST_HASHED = 20_000  # with more unused images, a run starts without reading them


def select(
    settings: Settings,
    progress: Progress = silent,
    previous: Selection | None = None,
    *,
    test_only: bool = False,
    class_list: ClassList | None = None,
) -> Selection:
    """Reads the data that `settings` name, and draws a run's images. Each is checked and has its group.

    A folder without labels gives unlabelled images alone, and the classes of `--classes`.

    Args:
        settings: the data set, shots, seed and other options.
        progress: is called while files are read.
        previous: an earlier run's selection, whose edits are carried over. If the data has no split of its
            own, images also keep the side that they had.
        test_only: takes no shots, and so accepts data without training images.
        class_list: replaces the list that `--classes` names.
    """
    given = class_list or _class_list(settings)
    hints = hints_of(settings, given)
    if previous and hints.tags is None and Path(settings.dataset).absolute().is_relative_to(previous.root):
        hints = replace(hints, tags=previous.tagged)  # as the earlier run read this data
    try:
        catalog, masked = read_data(settings, hints, progress)
    except NoClassFolders:
        if not given:
            raise
        return _without_labels(settings, given, progress, previous)
    if given and _folders_are_no_classes(catalog, given):
        selection = _without_labels(settings, given, progress, previous)
        folders = f"The folders {some(catalog.labels, 3)} are none of --classes"
        return replace(
            selection, warnings=(f"{folders}, so their images are taken as unlabelled.", *selection.warnings)
        )
    run = catalog.run
    if not masked and not run:
        check_shared_classes(catalog)
    classes, novel, class_warnings = classes_of(catalog, settings, masked, given)
    if novel:
        catalog.kind.require(Feature.NOVEL)
    checker = Checker(catalog.root, progress)

    seed, drawn, earlier = settings.seed, needs_drawing(catalog), None
    if previous and drawn and previous.split_seed is not None:
        seed = previous.split_seed
    aside = run.aside if run else []
    if previous and (drawn or run or has_changes(previous)):
        earlier = Earlier(previous, [entry.path for entry in (*catalog.entries, *aside)], checker)
    grouping = _Grouping(checker, settings, progress, earlier, run)
    if drawn or (settings.val_shots and not test_only and not _has_validation(catalog)):
        grouping.compare(catalog.entries)  # a split will be drawn, and no group may cross it
        catalog = replace(catalog, entries=[grouping.grouped(entry) for entry in catalog.entries])
    sides = split(catalog, seed, grouping.were_test if drawn else {}, progress)
    sides = masked.among_base(sides, novel) if masked else sides
    train, val = ((), ()) if test_only else _shots(sides, set(novel), settings, checker, grouping, run)
    is_labelling = not test_only and any(not entry.label for entry in aside)
    if not (train or test_only or is_labelling):
        raise _nothing_left(settings, "training", checker)
    by_name = [sorted(items, key=lambda item: (item.key, item.entry.path)) for items in sides.test]
    test = checker.take("Checking test images", by_name, None)
    if not test and (test_only or not run):
        raise _nothing_left(settings, "test", checker)
    entries = {entry.path: entry for entry in catalog.entries}
    if not test_only:
        grouping.compare([entries[each.path] for each in (*train, *val, *test)] + aside)
    places = {label: place for place, label in enumerate(catalog.labels)}
    train, val, test = (
        tuple(
            tagged(
                replace(each, group=grouping.grouped(entries[each.path]).group),
                entries[each.path].tags,
                places,
            )
            for each in samples
        )
        for samples in (train, val, test)
    )

    found = Counter(
        x for entry in catalog.entries for x in (entry.tags.present if entry.tags else [entry.label])
    )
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
        tagged=catalog.kind is TAGS,
    )
    selection = masked.onto(selection) if masked else selection
    selection = with_run_data(selection, run, checker, grouping.groups.names) if run else selection
    selection = earlier.onto(selection, grouping.groups.names, test_only) if earlier else selection
    used = sides_by_path(selection).keys() | {each.path for each in checker.skipped}
    unused = [] if test_only else [path for path in entries if path not in used]
    digests = checker.digests("Noting unused images", unused) if len(unused) <= _MOST_HASHED else {}
    selection = replace(
        selection, unused=len(unused), unused_digests=tuple(sorted(set(map(short_digest, digests.values()))))
    )
    warnings = (
        *catalog.warnings,
        *class_warnings,
        *sides.warnings,
        *grouping.groups.warnings,
        *summary.count_warnings(selection, settings),
        *summary.copy_warnings(selection, digests),
        *(summary.carry_over_warnings(selection, previous) if previous else ()),
    )
    taken = {entry.path for entry in aside}
    faults = {*(each for each in catalog.skipped if each.path not in taken), *checker.skipped}
    skipped = sorted(faults, key=lambda item: (item.path, item.reason))
    return checker.with_pixel_rule(replace(selection, skipped=tuple(skipped), warnings=warnings), settings)


def read_data(settings: Settings, hints: Hints, progress: Progress) -> tuple[Catalog, Masked | None]:
    """The images that the data set lists, and their masks if the settings ask for those."""
    if settings.kind != "segmentation":
        return read_catalog(settings.dataset, progress, hints=hints), None
    masked = read_masked(settings.dataset, progress)
    return masked.catalog, masked


def _class_list(settings: Settings) -> ClassList | None:
    return read_classes(settings.classes) if settings.classes else None


def hints_of(settings: Settings, given: ClassList | None = None) -> Hints:
    columns = ("" if name == "auto" else name for name in (settings.image_column, settings.label_column))
    rows = given.rows if (given := given or _class_list(settings)) else []
    tags = {"map": True, "balanced": False}.get(settings.metric)
    return Hints(next(columns), next(columns), frozenset(label_key(row.label) for row in rows), tags)


def classes_of(
    catalog: Catalog, settings: Settings, masked: Masked | None = None, given: ClassList | None = None
) -> tuple[list[ClassName], tuple[int, ...], list[str]]:
    """The classes, which of them are novel, and warnings."""
    names = catalog.coop_names or readable_names(catalog.labels)
    classes = [ClassName(label, name) for label, name in zip(catalog.labels, names, strict=True)]
    classes = list(catalog.run.classes) if catalog.run else classes
    given = given or _class_list(settings)
    classes, warnings = given.onto(classes) if given else (classes, [])
    novel = novel_classes(settings.novel, classes, masked.background if masked else None)
    return classes, novel, warnings + name_warnings(classes)


def unlabelled_selection(
    folder: Path,
    classes: Sequence[ClassName],
    settings: Settings,
    progress: Progress,
    previous: Selection | None = None,
) -> Selection:
    """The selection of a folder whose images have no labels yet."""
    listing, checker = walk(folder, progress), Checker(folder, progress)
    samples, skipped = _checked(checker, sorted(listing.images, key=natural), listing.skipped)
    if not samples:
        example = f" ({printable(skipped[0].path)}: {skipped[0].reason})" if skipped else ""
        raise UserError(f"{folder} holds no image that can be read{example}; give a folder that does.")
    paths = [each.path for each in samples]
    earlier, groups = Earlier(previous, paths, checker) if previous else None, Groups(checker, progress)
    entries = [*(CatalogEntry(path, "") for path in paths), *(earlier.entries if earlier else ())]
    groups.add(entries, checker.pixel_rule(settings))
    samples = tuple(replace(each, group=groups.names[each.path]) for each in samples)
    named = Selection(folder.resolve().name, str(folder), tuple(classes), (), (), (), ())
    warnings = *name_warnings(classes), *groups.warnings
    selection = replace(
        named, skipped=skipped, warnings=warnings, unlabelled=samples, tagged=settings.metric == TAGS.metric
    )
    selection = earlier.onto(selection, groups.names, test_only=False) if earlier else selection
    return checker.with_pixel_rule(selection, settings)


def _checked(
    checker: Checker, images: Sequence[str], skipped: Sequence[Skipped]
) -> tuple[tuple[Sample, ...], tuple[Skipped, ...]]:
    digests = checker.readable("Checking images", images)
    faults = sorted({*skipped, *checker.skipped}, key=lambda item: (item.path, item.reason))
    return tuple(Sample(path, UNLABELLED, digest) for path, digest in digests.items()), tuple(faults)


def _without_labels(
    settings: Settings, given: ClassList, progress: Progress, previous: Selection | None
) -> Selection:
    if settings.novel.strip().lower() not in ("auto", "none", ""):
        raise UserError("No class can be held out of images that have no labels; drop --novel.")
    folder = existing(settings.dataset, "a folder of images")
    selection = unlabelled_selection(folder, given.alone(), settings, progress, previous)
    return replace(selection, warnings=(*given.warnings, *selection.warnings))


def _folders_are_no_classes(catalog: Catalog, given: ClassList) -> bool:
    """Whether the folders are unrelated to `--classes`, as a camera's folders are.

    A list with as many names as folders may be meant to name those folders.
    """
    if not catalog.from_folders or catalog.coop_names:
        return False
    classes = [ClassName(*pair) for pair in zip(catalog.labels, readable_names(catalog.labels), strict=True)]
    return given.is_bare and len(given.rows) != len(classes) and not given.fits(classes)


def _has_validation(catalog: Catalog) -> bool:
    """Whether the data has validation images, which it must have besides its test images."""
    return {"val", "test"} <= {entry.split for entry in catalog.entries}


class _Grouping:
    """Finds the groups of those images that the selection depends on, with what an earlier run knew."""

    def __init__(
        self,
        checker: Checker,
        settings: Settings,
        progress: Progress,
        earlier: Earlier | None,
        run: RunManifest | None,
    ) -> None:
        self._checker, self._settings, self._earlier = checker, settings, earlier
        self._known = {each.path: each for each in earlier.entries} if earlier else {}
        # The images that a manifest's run has compared already, and that keep their groups.
        self._settled = run.marks[Mark.USED] if run else set()
        self._known |= {x.path: x for x in (run.images if run else ()) if x.path in self._settled}
        self.groups = Groups(checker, progress)

    def compare(self, entries: Sequence[CatalogEntry]) -> None:
        self._checker.readable("Checking images", [each.path for each in entries])  # for the pixel rule
        rule = self._checker.pixel_rule(self._settings)
        new = (self.grouped(each) for each in entries if each.path not in self._settled)
        self.groups.add(new, rule, self._known.values())

    def grouped(self, entry: CatalogEntry) -> CatalogEntry:
        group = self.groups.names.get(entry.path, entry.group or self._known.get(entry.path, entry).group)
        return entry if group == entry.group else entry._replace(group=group)

    @property
    def were_test(self) -> dict[str, bool]:
        """Whether each path was a test image in the earlier run. A new image follows its group."""
        sides, names = self._earlier.were_test if self._earlier else {}, self.groups.names
        by_group: dict[str, bool] = {}
        for path in sides.keys() & names.keys():
            by_group[names[path]] = by_group.get(names[path], True) and sides[path]
        return {path: by_group[name] for path, name in names.items() if name and name in by_group} | sides

    def spread(self, queues: ByClass, count: int, others: Iterable[Item]) -> ByClass:
        """The queues with one image of every group before a second of any, for the first `count` shots.

        Only as much of a queue is read as it takes to find `count` groups. `others` are compared too.
        """
        reach, entries = [count] * len(queues), [item.entry for item in others]
        while True:
            heads = [queue[:end] for queue, end in zip(queues, reach, strict=True)]
            self.compare([*entries, *(item.entry for head in heads for item in head)])
            heads = [[item._replace(entry=self.grouped(item.entry)) for item in head] for head in heads]
            groups = [len({item.entry.group or item.unit for item in head}) for head in heads]
            # Heads that all show one picture each may be a fixed camera's, or only the start of long bursts.
            short = [at for at, found in enumerate(groups) if found < count or self.groups.warnings]
            short = [at for at in short if reach[at] < len(queues[at])]
            if not short:
                return [
                    in_turns(head) + queue[len(head) :] for head, queue in zip(heads, queues, strict=True)
                ]
            for at in short:
                reach[at] *= 3


def _shots(
    sides: Sides,
    novel: set[int],
    settings: Settings,
    checker: Checker,
    grouping: _Grouping,
    run: RunManifest | None,
) -> tuple[tuple[Sample, ...], tuple[Sample, ...]]:
    """The training and the validation images of the base classes."""
    count = None if settings.shots == "all" else settings.shots
    train, val, val_count = sides.train, sides.val, settings.val_shots or None
    has_groups = any(item.entry.group for items in train for item in items)
    validates = settings.val_shots or (run and run.validates)
    queued = run.marks[Mark.QUEUED] if run else set()  # hard images, which would be no fair validation
    hard = {item.unit for items in train for item in items if item.entry.path in queued}
    if count is None and not validates:
        train = [own + more for own, more in zip(train, val, strict=True)]
    elif settings.val_shots and not any(val) and (count is None or has_groups):
        # The shots would leave no image, or no group, untouched, so validation chooses first.
        fair = [[item for item in items if item.unit not in hard] for items in train]
        reserved = reserve_for_validation(fair, settings.val_shots, settings.seed)
        val = [[item for item in items if item.unit in reserved] for items in train]
        train = [[item for item in items if item.unit not in reserved] for items in train]
        val_count = None if count is None else val_count  # whole groups, or the rest of them would be unused
    queues = [[] if label in novel else shuffled(items, settings.seed) for label, items in enumerate(train)]
    if count and settings.strategy != "ipo":  # the paper draws its shots without a look at them
        queues = grouping.spread(queues, count, (item for items in sides.test for item in items))
    shots = checker.take("Checking training images", queues, count)
    if not validates:
        return shots, ()
    if any(val) or has_groups:
        queues = [[] if label in novel else shuffled(items, settings.seed) for label, items in enumerate(val)]
    else:
        # From the far end, so that the validation images stay the same as the shots grow.
        taken = {sample.path for sample in shots} | queued
        queues = [[item for item in reversed(queue) if item.entry.path not in taken] for queue in queues]
    return shots, checker.take("Checking validation images", queues, val_count)


def _nothing_left(settings: Settings, side: str, checker: Checker) -> UserError:
    if faults := sorted(checker.skipped, key=lambda item: item.path):
        example = f"{printable(faults[0].path)}: {faults[0].reason}"
        return UserError(f"No {side} image in {settings.dataset} can be read ({example}); replace them.")
    advice = {
        "training": "add a train split for the base classes",
        "test": "give each class two images or more, from two groups or more",
    }
    return UserError(f"{settings.dataset} has no {side} images; {advice[side]}.")


def unused_images(
    selection: Selection, first: Selection, settings: Settings, progress: Progress
) -> list[CatalogEntry]:
    """The images that the run left unused, each with the side that it would have.

    `first` is the selection before any edit. Images that the data no longer holds are left out.
    """
    had = {each.path for _, each in rows_of(first)}
    # A stored run may have no count of unused images.
    uncounted = not first.unused and (settings.shots != "all" or first.novel) and sum(first.found) > len(had)
    if not (selection.unused or uncounted):
        return []
    labels = {each.label for each in selection.classes}
    hints = replace(
        hints_of(replace(settings, classes=None)),
        labels=frozenset(map(label_key, labels)),
        tags=selection.tagged,
    )
    try:
        catalog = read_catalog(settings.dataset, progress, hints=hints)
    except UserError:
        return []
    root, rows = Path(selection.root), rows_of(selection)
    known = had | {each.path for _, each in rows} | {each.path for each in selection.skipped}
    listed = (each._replace(path=path_within(root, catalog.root / each.path)) for each in catalog.entries)
    entries = [each for each in listed if each.path not in known and (each.tags or each.label in labels)]
    checker, names = Checker(root, progress), {}
    if noted := set(selection.unused_digests):  # files that came later were never the run's
        digests = checker.digests("Finding unused images", [each.path for each in entries])
        entries = [each for each in entries if short_digest(digests.get(each.path, "")) in noted]
    if any(each.group for each in selection.val):  # a copy of a validation image is no training image
        groups = Groups(checker, progress)
        groups.add(entries, selection.pixels, entries_of(selection, (each for _, each in rows)))
        names = groups.names
    validated = {group for group, side in sides_of_groups(rows).items() if side == "val"}
    grouped = (each._replace(group=names.get(each.path, each.group)) for each in entries)
    return [
        each._replace(split="val" if each.group in validated else each.split or "train")
        for each in sorted(grouped, key=lambda each: natural(each.path))
    ]
