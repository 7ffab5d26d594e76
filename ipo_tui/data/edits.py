"""Changes to a run's images and labels. They are records of the run; the user's files stay as they are."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ipo_tui.data.selection import UNLABELLED, Sample, Selection, Tags
from ipo_tui.data.spelling import some
from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import ClassName
from ipo_tui.stored import stored

SIDES = ("train", "val", "test", "unlabelled", "to_review")
WAITING = ("unlabelled", "to_review")

Row = tuple[str, Sample]  # an image and its side


@stored("relabelled")
class Relabelled:
    """Gives images a label. One that had none joins the side of its group, or else training."""

    paths: tuple[str, ...]
    label: str
    at_random: bool = False  # the queue drew the images at random, so they may count in the estimate
    name: str = ""  # the name of a class that this edit creates
    tags: Tags | None = None  # in a run of tags: all of them, and `label` is their text


@stored("excluded")
class Excluded:
    """Sets images aside, or restores them if `on` is False."""

    paths: tuple[str, ...]
    on: bool = True


@stored("added")
class Added:
    """Adds classes and images. The samples' labels index the run's classes followed by `classes`."""

    known_classes: int  # the number of classes before this edit
    classes: tuple[ClassName, ...] = ()
    train: tuple[Sample, ...] = ()
    val: tuple[Sample, ...] = ()
    test: tuple[Sample, ...] = ()
    to_review: tuple[Sample, ...] = ()
    replaced: tuple[tuple[str, Sample], ...] = ()  # moved or changed files, by their former paths
    regrouped: tuple[tuple[str, str], ...] = ()  # known images that a new one joins: their paths and groups
    were_unused: int = 0  # how many of the images the run had left unused

    @property
    def images(self) -> int:
        return len(self.train + self.val + self.test + self.to_review)


DataEdit = Relabelled | Excluded | Added


def edited(selection: Selection, edits: Iterable[DataEdit]) -> Selection:
    """The selection after the edits. Raises `LookupError` or `ValueError` for an unknown image or class."""
    classes, unused = selection.classes, selection.unused
    queued = {*selection.queued, *selection.queued_excluded}
    corrected, added = set(selection.corrected), set(selection.added)
    excluded = {each.path for each in selection.excluded}
    # A row keeps its place through every edit, so that the folds of the other images change little.
    rows = rows_of(selection)
    places = {each.path: place for place, (_, each) in enumerate(rows)}
    sides = sides_of_groups(rows)

    def put(place: int, sample: Sample, at_random: bool = False) -> None:
        side = rows[place][0]
        if side in WAITING and sample.label != UNLABELLED:
            side = sides.get(sample.group, "train")
            if side == "train" and not at_random:
                queued.add(sample.path)
        rows[place] = side, sample

    for edit in edits:
        match edit:
            case Relabelled(paths, at_random=at_random, tags=Tags() as tags):
                for place in map(places.__getitem__, paths):
                    put(place, rows[place][1].with_tags(tags), at_random)
                corrected.update(paths)
            case Relabelled(paths, label, at_random, name):
                if name:
                    classes += (ClassName(label, name),)
                index = [each.label for each in classes].index(label)
                for place in map(places.__getitem__, paths):
                    put(place, replace(rows[place][1], label=index), at_random)
                corrected.update(paths)
            case Excluded(paths, on):
                named = {rows[places[path]][1].path for path in paths}
                if on:
                    excluded |= named
                else:
                    excluded -= named
            case Added():
                classes, unused = classes + edit.classes, unused - edit.were_unused
                # All paths change at once, since two files may have swapped names.
                moves = {path: sample.path for path, sample in edit.replaced}
                for marked in (queued, corrected, added, excluded):
                    renamed = {moves[path] for path in marked & moves.keys()}
                    marked.difference_update(moves)
                    marked.update(renamed)
                for place, sample in [(places.pop(path), sample) for path, sample in edit.replaced]:
                    places[sample.path] = place
                    put(place, sample)
                for path, group in edit.regrouped:
                    put(places[path], replace(rows[places[path]][1], group=group))
                for side in (each for each in SIDES if each != "unlabelled"):
                    places |= {each.path: place for place, each in enumerate(getattr(edit, side), len(rows))}
                    rows += [(side, each) for each in getattr(edit, side)]
                    added.update(each.path for each in getattr(edit, side))
                sides = sides_of_groups(rows)
    for side, each in rows:
        labels = (each.label, *each.tags.present, *each.tags.uncertain) if each.tags else (each.label,)
        if not (
            0 <= min(labels) <= max(labels) < len(classes) or (each.label == UNLABELLED and side in WAITING)
        ):
            raise ValueError("an image has a class that is not there")
    marked_selection = replace(
        selection,
        classes=classes,
        unused=unused,
        queued=tuple(sorted(queued)),
        corrected=tuple(sorted(corrected)),
        added=tuple(sorted(added)),
    )
    return arranged(marked_selection, rows, excluded)


def rows_of(selection: Selection) -> list[Row]:
    """Every image with its side. An excluded image has the side that it would return to."""
    rows = [(side, each) for side in SIDES for each in getattr(selection, side)]
    return rows + list(zip(selection.excluded_sides, selection.excluded, strict=True))


def arranged(selection: Selection, rows: Sequence[Row], excluded: Collection[str]) -> Selection:
    """`selection` with `rows` as its images, of which those with paths in `excluded` are set aside.

    The given `selection.queued` must list the excluded images too.
    """

    def on_side(name: str) -> tuple[Sample, ...]:
        return tuple(each for side, each in rows if side == name and each.path not in excluded)

    base = set(selection.base)
    return replace(
        selection,
        train=tuple(each for each in on_side("train") if each.label in base),
        val=tuple(each for each in on_side("val") if each.label in base),
        test=on_side("test"),
        unlabelled=on_side("unlabelled"),
        to_review=on_side("to_review"),
        queued=tuple(path for path in selection.queued if path not in excluded),
        queued_excluded=tuple(path for path in selection.queued if path in excluded),
        excluded=tuple(each for _, each in rows if each.path in excluded),
        excluded_sides=tuple(side for side, each in rows if each.path in excluded),
    )


def sides_of_groups(rows: Iterable[Row]) -> dict[str, str]:
    """The side of each group that has a labelled image. A group on several sides counts as train."""
    sides: dict[str, str] = {}
    for side, sample in rows:
        if sample.group and side not in WAITING and sides.setdefault(sample.group, side) != side:
            sides[sample.group] = "train"
    return sides


def path_within(root: Path, path: Path) -> str:
    """An absolute path as a run records it: relative to `root` if it lies inside."""
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def sides_by_path(selection: Selection) -> dict[str, tuple[str, Sample]]:
    """Every image of a run with its side, which is one of `SIDES` or "excluded"."""
    return {each.path: (side, each) for side in (*SIDES, "excluded") for each in getattr(selection, side)}


def find_image(selection: Selection, text: str, on_disk: Path) -> str:
    """An image's path in the run. `text` is that path, the end of it, or the file `on_disk`."""
    known = sides_by_path(selection)
    if text in known:
        return text
    named = [path for path in known if Path(path).name == Path(text).name]
    found = [path for path in named if Path(selection.root, path).resolve() == on_disk.resolve()]
    if not found and not on_disk.exists():
        found = [path for path in named if f"/{path}".endswith(f"/{text}")]
    if len(found) > 1:
        raise UserError(f"{text} fits {some(found, 3)}; give more of its path.")
    if not found:
        raise UserError(f"{text} is none of this run's images; `ipo-tui add` takes in new ones.")
    return found[0]
