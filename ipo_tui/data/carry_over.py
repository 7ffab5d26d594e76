"""Carries an earlier run's split, and what a person did to its data, over to a new selection."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ipo_tui.data.catalog import CatalogEntry, Mark, RunManifest
from ipo_tui.data.checks import Checker
from ipo_tui.data.edits import WAITING, Row, arranged, path_within, rows_of, sides_of_groups
from ipo_tui.data.selection import UNLABELLED, Sample, Selection
from ipo_tui.data.splits import FOUND
from ipo_tui.data.tags import tagged
from ipo_tui.errors import UserError


class Earlier:
    """An earlier run's images, matched with the data's `paths` by content, or else by path."""

    def __init__(self, previous: Selection, paths: list[str], checker: Checker) -> None:
        self._previous, self._checker = previous, checker
        rows = {sample.path: (side, sample) for side, sample in rows_of(previous)}
        self._digests = checker.digests("Matching the earlier run's images", paths)
        self._paths = _new_paths(previous, rows, self._digests, checker.root)
        self._same_data = bool(self._paths)
        absent = [path for path in previous.added if path in rows and path not in self._paths]
        places = {path: path_within(checker.root, Path(previous.root, path)) for path in absent}
        if self._same_data:  # added images are carried over only to the same data
            self._digests |= (found := checker.readable("Checking added images", list(places.values())))
            self._paths |= {path: place for path, place in places.items() if place in found}
        self._rows = {new: rows[old] for old, new in self._paths.items()}  # by present path

    @property
    def entries(self) -> list[CatalogEntry]:
        """The matched images at their present paths, with their earlier labels and groups."""
        return entries_of(self._previous, (replace(x, path=path) for path, (_, x) in self._rows.items()))

    @property
    def were_test(self) -> dict[str, bool]:
        """For each path whose side the earlier run decided, whether that side was test."""
        previous, root = self._previous, self._checker.root
        kept = [path_within(root, Path(previous.root, path)) for path in previous.kept_for_training]
        sides = {path: side == "test" for path, (side, _) in self._rows.items() if side not in WAITING}
        return dict.fromkeys([*previous.kept_for_training, *kept], False) | sides

    def onto(self, selection: Selection, groups: Mapping[str, str], test_only: bool) -> Selection:
        """`selection` with the earlier run's added classes and images, corrected labels and exclusions."""
        previous = self._previous
        if previous.tagged != selection.tagged and (previous.corrected or previous.added):
            raise UserError(
                "Mended labels cannot be carried over between tags and classes; drop --metric or --from."
            )
        corrected, added, queued, excluded = (
            {self._paths[path] for path in marked if path in self._paths} for marked in _marks(previous)
        )
        # A run's manifest brings marks of its own. Only an exclusion can have been taken back since.
        own_corrected, own_added, own_queued, own_excluded = _marks(selection)
        excluded |= own_excluded - self._rows.keys()
        rows = {sample.path: (side, sample) for side, sample in rows_of(selection)}
        sides = sides_of_groups(rows.values())
        places = {each.label: place for place, each in enumerate(selection.classes)}
        classes = list(selection.classes)

        def place(label: int) -> int:
            if label != UNLABELLED and previous.classes[label].label not in places:
                places[previous.classes[label].label] = len(classes)
                classes.append(previous.classes[label])
            return label if label == UNLABELLED else places[previous.classes[label].label]

        for path, (side, old) in self._rows.items():
            if not (path in corrected or path in added or path in excluded):
                continue
            if path in rows:
                now, sample = rows[path]
                refiled = now not in WAITING and Path(path).parent.name != Path(old.path).parent.name
                if refiled and Path(path).parent.name == classes[sample.label].label:
                    corrected.discard(path)  # the person has since moved it to a class's folder
                elif old.label != UNLABELLED and (path in corrected or path in added):
                    side = sides.get(sample.group, side) if now in WAITING else now
                    rows[path] = side, sample.labelled_as(old, place)
            elif side == "test" or not test_only:
                group = groups.get(path, old.group)
                side = "train" if side == "val" and not selection.val else side
                sample = Sample(path, 0, self._digests[path], old.mask, group).labelled_as(old, place)
                rows[path] = side if side in WAITING else sides.get(group, side), sample
        for label in {old.label for path, (_, old) in self._rows.items() if path in added} - {UNLABELLED}:
            at = places.get(previous.classes[label].label)
            if at is not None and not classes[at].descriptions:  # `add --classes` may have described it
                classes[at] = replace(classes[at], descriptions=previous.classes[label].descriptions)
        marked = replace(
            selection,
            classes=tuple(classes),
            corrected=tuple(sorted((corrected | own_corrected) & rows.keys())),
            added=tuple(sorted((added | own_added) & rows.keys())),
            queued=tuple(sorted((queued | own_queued) & rows.keys())),
        )
        return arranged(marked, list(rows.values()), excluded)


def entries_of(selection: Selection, samples: Iterable[Sample]) -> list[CatalogEntry]:
    """The samples as entries for `Groups`. Labels are left out if the run began without labels."""
    labels = {} if selection.unlabelled else dict(enumerate(each.label for each in selection.classes))
    return [CatalogEntry(each.path, labels.get(each.label, ""), None, each.group) for each in samples]


def has_changes(selection: Selection) -> bool:
    """Whether the selection has groups or edits that its files and folders do not show."""
    named = any(each.group and not each.group.startswith(FOUND) for _, each in rows_of(selection))
    return bool(named or selection.corrected or selection.added or selection.excluded)


def with_run_data(
    selection: Selection, run: RunManifest, checker: Checker, groups: Mapping[str, str]
) -> Selection:
    """`selection` with the order, marks, and unlabelled and excluded images of a run's manifest."""
    rows = {sample.path: (side, sample) for side, sample in rows_of(selection)}
    places = {each.label: place for place, each in enumerate(selection.classes)}
    digests = checker.readable("Checking images", [each.path for each in run.aside])
    for path, label, split, group, tags in (each for each in run.aside if each.path in digests):
        waits = "to_review" if path in run.marks[Mark.TO_REVIEW] else "unlabelled"
        sample = Sample(path, places.get(label, UNLABELLED), digests[path], None, groups.get(path, group))
        rows[path] = (split or "train") if label else waits, tagged(sample, tags, places)

    def marked(mark: Mark) -> tuple[str, ...]:
        return tuple(sorted(run.marks[mark] & rows.keys()))

    selection = replace(
        selection,
        corrected=marked(Mark.CORRECTED),
        added=marked(Mark.ADDED),
        queued=marked(Mark.QUEUED),
        drawn=marked(Mark.RANDOM),
        thresholds=run.thresholds,
        tag_thresholds=run.tag_thresholds,
    )
    return arranged(selection, [rows[x.path] for x in run.images if x.path in rows], run.marks[Mark.EXCLUDED])


def _marks(selection: Selection) -> list[set[str]]:
    """The paths that are corrected, added, queued and excluded."""
    queued, excluded = selection.queued + selection.queued_excluded, [x.path for x in selection.excluded]
    return [set(paths) for paths in (selection.corrected, selection.added, queued, excluded)]


def _new_paths(
    previous: Selection, rows: Mapping[str, Row], digests: Mapping[str, str], root: Path
) -> dict[str, str]:
    """The present path of each earlier path. No file is matched twice, so a copy can stay excluded."""
    places = {old: [path_within(root, Path(previous.root, old)), old] for old in rows}
    by_content: dict[str, list[str]] = {}
    for path, digest in digests.items():
        by_content.setdefault(digest, []).append(path)
    unchanged = {old: [x for x in places[old] if digests.get(x) == rows[old][1].digest] for old in rows}
    moved = {old: by_content.get(rows[old][1].digest, []) for old in rows}
    changed = {old: places[old][:1] for old in rows}
    found: dict[str, str] = {}
    free = set(digests)
    for clues in (unchanged, moved, changed):
        for old, paths in clues.items():
            if old not in found and (new := next((each for each in paths if each in free), None)):
                free.remove(new)
                found[old] = new
    return found
