"""New images and classes for a run. Images that it knows stay on their side of the split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ipo_tui.datasets.catalog import Catalog, Entry
from ipo_tui.datasets.checking import Checker
from ipo_tui.datasets.class_files import apply_class_file
from ipo_tui.datasets.edits import WAITING, Added, sides_by_path
from ipo_tui.datasets.files import existing, is_image_name, walk
from ipo_tui.datasets.names import LabelIndex, name_warnings, readable_names
from ipo_tui.datasets.readers.folders import NoClassFolders
from ipo_tui.datasets.readers.layouts import read_catalog
from ipo_tui.datasets.selection import UNLABELLED, Sample
from ipo_tui.datasets.spelling import counted, natural, some
from ipo_tui.datasets.splitting.splits import split
from ipo_tui.errors import UserError
from ipo_tui.history.commands import Command, Go, Update
from ipo_tui.history.events import RunStatus
from ipo_tui.history.state import RunState
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.sets import ClassName
from ipo_tui.runs.changed_files import is_newer


@dataclass(frozen=True)
class Addition:
    added: Added
    notes: tuple[str, ...]

    @property
    def is_empty(self) -> bool:
        return not (self.added.images or self.added.replaced)


def addition(
    state: RunState,
    path: str | Path,
    label: str | None = None,
    classes: str | None = None,
    review: bool = False,
    progress: Progress = silent,
) -> Addition:
    """`path` is a data set, or images of `label`. With `review`, or without a label, they wait for one.

    `classes` names and describes new classes, as `--classes` does.
    """
    selection = state.selection
    if selection.mask_indices:
        raise UserError("A segmentation run cannot grow; start one on all the data, with --from.")
    catalog = _catalog(existing(path, "images, or a folder of class folders"), label, review, progress)
    root, known = Path(selection.root), sides_by_path(selection)
    paths = {entry: _within(root, catalog.root / entry.path) for entry in catalog.entries}
    index = LabelIndex(state.classes)
    gone = {each.digest: at for at, (_, each) in known.items() if not (root / at).exists()}

    def is_news(entry: Entry) -> bool:
        """In the run's own data, the files that it left out when it drew its shots are none."""
        return bool(review or label) or not index.find(entry.label) or is_newer(root / paths[entry], state)

    if catalog.root.resolve() == root.resolve() and not gone:
        paths = {entry: at for entry, at in paths.items() if at in known or is_news(entry)}
    checker = Checker(root, progress)
    digests = checker.readable("Checking images", list(paths.values()))
    own_data = catalog.root.resolve() == root.resolve() or not gone.keys().isdisjoint(digests.values())
    present = {entry.label for entry, at in paths.items() if at in digests}
    labels = [each for each in catalog.labels if each and each in present]
    new, notes = _new_classes(state, [each for each in labels if not index.find(each)], classes)
    grown = LabelIndex((*state.classes, *new))
    places = {each: _place(grown, each) for each in labels} | {"": UNLABELLED}

    held = {each.digest for _, each in known.values()}
    fresh: dict[str, Sample] = {}
    replaced, copies = [], 0
    for entry, at in ((entry, at) for entry, at in paths.items() if at in digests):
        digest = digests[at]
        if at in known:
            replaced += [(at, replace(known[at][1], digest=digest))] * (known[at][1].digest != digest)
        elif digest in gone:
            side, old = known[was := gone.pop(digest)]
            refiled = entry.label and side not in WAITING and Path(was).parent.name != Path(at).parent.name
            replaced.append((was, Sample(at, places[entry.label] if refiled else old.label, digest)))
        elif digest in held:
            copies += 1
        elif is_news(entry) or not own_data:
            held.add(digest)
            fresh[entry.path] = Sample(at, places[entry.label], digest)
    added = _on_their_sides(state, catalog, fresh, progress)
    notes += [f"Left out {counted(copies, 'image')} that the run already has."] * bool(copies)
    if unused := len(fresh) - added.images:
        notes.append(
            f"Left out {counted(unused, 'training image')} of novel classes, which are never fitted."
        )
    notes += [f"Skipped {each.path}: {each.reason}" for each in (*catalog.skipped, *checker.skipped)]
    if added.to_review and not review:
        notes.append("Images without a class folder wait in the labelling queue; --label gives them all one.")
    return Addition(replace(added, classes=tuple(new), replaced=tuple(replaced)), tuple(notes))


def commands_for(addition: Addition, state: RunState) -> list[Command]:
    """A finished `full` run also looks for a new class's sentences, as it did for the others."""
    if addition.is_empty:
        return []
    searches = state.settings.strategy == "full" and state.run.status is RunStatus.FINISHED
    wanted = any(state.settings.llm != "none" or not each.descriptions for each in addition.added.classes)
    return [addition.added, Update(), *[Go(True, ("sentences",))] * (searches and wanted)]


def _catalog(path: Path, label: str | None, review: bool, progress: Progress) -> Catalog:
    """Images without a label have the empty one."""
    if not (label or review or is_image_name(path.name)):
        try:
            return read_catalog(str(path), progress, fewest_classes=1)
        except NoClassFolders:
            pass
    listing = walk(path, progress) if path.is_dir() else None
    images = sorted(listing.images, key=natural) if listing else [path.name]
    if not images:
        raise UserError(f"{path} holds no image.")
    entries = [Entry(each, label or "") for each in images]
    root = path if listing else path.parent
    return Catalog(path.name, root, [label or ""], entries, listing.skipped if listing else [])


def _new_classes(
    state: RunState, labels: Sequence[str], file: str | None
) -> tuple[list[ClassName], list[str]]:
    names = readable_names([*(each.label for each in state.classes), *labels])[len(state.classes) :]
    new = [ClassName(*pair) for pair in zip(labels, names, strict=True)]
    if file and not new:
        raise UserError("--classes describes new classes, and there is none here.")
    if file:
        new = apply_class_file(file, [*state.classes, *new])[0][len(state.classes) :]
    bare = [each.label for each in new if not each.descriptions]
    described = state.result is not None and state.result.sentences and state.settings.llm == "none"
    notes = [f"Nothing describes {some(bare)}; --classes takes descriptions."] if bare and described else []
    before = name_warnings(state.classes)
    return new, notes + [each for each in name_warnings([*state.classes, *new]) if each not in before]


def _on_their_sides(state: RunState, catalog: Catalog, fresh: dict[str, Sample], progress: Progress) -> Added:
    """By the data's own split, or else by the run's seed. A novel class gets test images alone."""
    selection = state.selection
    if catalog.labels == [""]:
        return Added(len(selection.classes), to_review=tuple(fresh.values()))
    seed = state.settings.seed if selection.split_seed is None else selection.split_seed
    root = Path(selection.root)
    were_test = dict.fromkeys(selection.kept_for_training, False)
    were_test |= {
        at: side == "test" for at, (side, _) in sides_by_path(selection).items() if side != "excluded"
    }
    earlier = {
        e.path: were_test[at]
        for e in catalog.entries
        if (at := _within(root, catalog.root / e.path)) in were_test
    }
    given = Counter(entry.split for entry in catalog.entries)
    if given.keys() == {"train"} and selection.split_seed is None:  # the run has its test images elsewhere
        sides = {"train": [entry.path for entry in catalog.entries]}
    else:
        drawn = vars(split(catalog, seed, earlier, progress))
        sides = {
            x: [item.entry.path for items in drawn[x] for item in items] for x in ("train", "val", "test")
        }
    train, val, test = (
        tuple(
            fresh[path]
            for path in sides.get(side, ())
            if path in fresh and (side == "test" or fresh[path].label not in selection.novel)
        )
        for side in ("train", "val", "test")
    )
    if not selection.val:  # a few of them would take the estimate over
        train, val = train + val, ()
    elif not val:  # or the estimate would leave a new class out
        for new in {each.label for each in train if each.label >= len(selection.classes)}:
            own = [each for each in train if each.label == new]
            val += tuple(own[: min(state.settings.val_shots, len(own) // 2)])
        train = tuple(each for each in train if each not in val)
    return Added(len(selection.classes), (), train, val, test)


def _place(index: LabelIndex, label: str) -> int:
    if len(found := index.find(label)) > 1:
        raise UserError(f"{label!r} fits several of the run's classes; name it as one of their labels.")
    return found[0]


def _within(root: Path, path: Path) -> str:
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
