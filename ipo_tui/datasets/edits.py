"""Changes to a run's images and labels. They are records of the run; the user's files stay as they are."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ipo_tui.datasets.selection import UNLABELLED, Sample, Selection
from ipo_tui.datasets.spelling import some
from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import ClassName
from ipo_tui.stored import stored

SIDES = ("train", "val", "test", "unlabelled", "to_review")
WAITING = ("unlabelled", "to_review")


@stored("relabelled")
class Relabelled:
    """An image that had no label becomes a training image."""

    paths: tuple[str, ...]
    label: str
    at_random: bool = False  # the queue drew it at random, so it may count in the estimate


@stored("excluded")
class Excluded:
    paths: tuple[str, ...]
    on: bool = True


@stored("added")
class Added:
    """The samples' labels index the run's classes followed by `classes`."""

    known_classes: int  # how many the run had
    classes: tuple[ClassName, ...] = ()
    train: tuple[Sample, ...] = ()
    val: tuple[Sample, ...] = ()
    test: tuple[Sample, ...] = ()
    to_review: tuple[Sample, ...] = ()
    replaced: tuple[tuple[str, Sample], ...] = ()  # moved or changed files, by their former paths

    @property
    def images(self) -> int:
        return len(self.train + self.val + self.test + self.to_review)


DataEdit = Relabelled | Excluded | Added


def edited(selection: Selection, edits: Iterable[DataEdit]) -> Selection:
    """Raises `LookupError` or `ValueError` for an image or a class that is not there."""
    classes, queued, excluded = selection.classes, set(selection.queued), set[str]()
    # A row keeps its place through every edit, so that the folds of the other images change little.
    rows = [(side, each) for side in SIDES for each in getattr(selection, side)]
    places = {each.path: place for place, (_, each) in enumerate(rows)}
    for edit in edits:
        match edit:
            case Relabelled(paths, label, at_random):
                index = [each.label for each in classes].index(label)
                for place in map(places.__getitem__, paths):
                    side, sample = rows[place]
                    queued |= {sample.path} if side in WAITING and not at_random else set()
                    rows[place] = "train" if side in WAITING else side, replace(sample, label=index)
            case Excluded(paths, on):
                named = {rows[places[path]][1].path for path in paths}
                excluded = excluded | named if on else excluded - named
            case Added():
                classes += edit.classes
                for path, sample in edit.replaced:
                    places[sample.path] = place = places.pop(path)
                    rows[place] = rows[place][0], sample
                    for marked in (each for each in (queued, excluded) if path in each):
                        marked.remove(path)
                        marked.add(sample.path)
                for side in set(SIDES) & vars(edit).keys():
                    places |= {each.path: place for place, each in enumerate(getattr(edit, side), len(rows))}
                    rows += [(side, each) for each in getattr(edit, side)]
    if any(not UNLABELLED * (side in WAITING) <= each.label < len(classes) for side, each in rows):
        raise ValueError("an image has a class that is not there")

    def on_side(name: str) -> tuple[Sample, ...]:
        return tuple(each for side, each in rows if side == name and each.path not in excluded)

    base = set(range(len(classes))) - set(selection.novel)
    return replace(
        selection,
        classes=classes,
        train=tuple(each for each in on_side("train") if each.label in base),
        val=tuple(each for each in on_side("val") if each.label in base),
        test=on_side("test"),
        unlabelled=on_side("unlabelled"),
        to_review=on_side("to_review"),
        queued=tuple(sorted(queued - excluded)),
        excluded=tuple(each for _, each in rows if each.path in excluded),
    )


def sides_by_path(selection: Selection) -> dict[str, tuple[str, Sample]]:
    """Every image of a run with its side, which is one of `SIDES` or "excluded"."""
    return {each.path: (side, each) for side in (*SIDES, "excluded") for each in getattr(selection, side)}


def find_image(selection: Selection, text: str) -> str:
    """The path under which a run knows an image: given as that, as a path on disk, or as its end."""
    known = sides_by_path(selection)
    if text in known:
        return text
    named = [path for path in known if Path(path).name == Path(text).name]
    found = [path for path in named if Path(selection.root, path).resolve() == Path(text).resolve()]
    if not found and not Path(text).exists():
        found = [path for path in named if f"/{path}".endswith(f"/{text}")]
    if len(found) > 1:
        raise UserError(f"{text} fits {some(found, 3)}; give more of its path.")
    if not found:
        raise UserError(f"{text} is none of this run's images; `ipo-tui add` takes in new ones.")
    return found[0]
