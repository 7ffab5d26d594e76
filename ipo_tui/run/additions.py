"""New, moved and changed images of a run. Images that the run knows stay on their side of the split."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ipo_tui.data.carry_over import entries_of
from ipo_tui.data.catalog import Catalog, CatalogEntry, Hints
from ipo_tui.data.checks import Checker
from ipo_tui.data.class_files import apply_class_file
from ipo_tui.data.crops import file_of
from ipo_tui.data.edits import (
    SIDES,
    WAITING,
    Added,
    Relabelled,
    Row,
    path_within,
    rows_of,
    sides_by_path,
    sides_of_groups,
)
from ipo_tui.data.files import existing, is_image_name, walk
from ipo_tui.data.groups import Groups
from ipo_tui.data.images import file_digest
from ipo_tui.data.labels import LabelIndex, find_label, label_key, name_warnings, readable_names
from ipo_tui.data.readers.annotations import any_boxes
from ipo_tui.data.readers.folders import NoClassFolders
from ipo_tui.data.readers.layouts import read_catalog
from ipo_tui.data.readers.unpacked import restore
from ipo_tui.data.selection import UNLABELLED, Sample, Selection, Tags, short_digest
from ipo_tui.data.spelling import counted, natural, some
from ipo_tui.data.splits import reserve_for_validation, split
from ipo_tui.data.tags import label_text, parse_tags, tagged, with_tags
from ipo_tui.errors import UserError
from ipo_tui.kinds import TAGS, Feature, Kind
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.sets import ClassName
from ipo_tui.prompts.text import one_line
from ipo_tui.run.state import RunState


@dataclass(frozen=True)
class Addition:
    added: Added
    notes: tuple[str, ...]
    labelled: Relabelled | None = None  # images that the run had, and that now get the given label

    @property
    def edits(self) -> Iterator[Added | Relabelled]:
        if self.added.images or self.added.replaced:
            yield self.added
        if self.labelled:
            yield self.labelled


def addition(
    state: RunState,
    path: str | Path,
    label: str | None = None,
    classes: str | None = None,
    review: bool = False,
    progress: Progress = silent,
) -> Addition:
    """`path` is a data set, or images of `label`. With `review`, or without a label, they wait for one.

    An image is new if the run has not seen its content. `classes` names and describes new classes, as
    `--classes` does.
    """
    selection = state.selection
    state.kind.require(Feature.ADD)
    catalog = _catalog(
        existing(path, "images, or a folder of class folders"), label, review, selection, progress
    )
    if selection.tagged and label:
        names = parse_tags(label, LabelIndex(state.classes))
        catalog = with_tags(replace(catalog, labels=[]), {each.path: names for each in catalog.entries})
    root, known = Path(selection.root), sides_by_path(selection)
    entries = [each._replace(path=path_within(root, catalog.root / each.path)) for each in catalog.entries]
    checker, index = Checker(root, progress), LabelIndex(state.classes)
    digests = checker.digests("Reading images", [each.path for each in entries])
    fresh, replacing, copies = _by_content(selection, entries, digests)
    unused = set(selection.unused_digests)
    wanted = [x for x in fresh if review or label or short_digest(digests[x.path]) not in unused]
    left_out = {"that the run already has": copies, "that the run left unused": len(fresh) - len(wanted)}
    readable = checker.readable("Checking images", [each.path for each in (*wanted, *replacing.values())])
    fresh = [each for each in wanted if each.path in readable]
    replacing = {was: each for was, each in replacing.items() if each.path in readable}
    refiled = {
        was: each.label
        for was, each in replacing.items()
        if each.label and not each.tags and Path(was).parent.name != Path(each.path).parent.name
    }

    present = {
        *(x for each in fresh for x in (each.tags.present if each.tags else [each.label])),
        *refiled.values(),
    }
    labels = [each for each in catalog.labels if each and each in present]
    new, notes = _new_classes(state, [each for each in labels if not index.find(each)], classes)
    grown = LabelIndex((*state.classes, *new))
    places = {each: _place(grown, each) for each in catalog.labels if each and grown.find(each)}
    places |= {
        x: _place(grown, x) for each in fresh if each.tags for x in each.tags.uncertain if grown.find(x)
    }
    replaced = {
        was: replace(known[was][1], path=x.path, digest=digests[x.path]) for was, x in replacing.items()
    }
    replaced |= {was: replace(replaced[was], label=places[each]) for was, each in refiled.items()}
    rows = [(side, replaced.get(each.path, each)) for side, each in rows_of(selection)]

    groups = Groups(checker, progress)
    groups.add(fresh, selection.pixels, entries_of(selection, (each for _, each in rows)))
    regrouped = {x.path: group for _, x in rows if (group := groups.names.get(x.path, x.group)) != x.group}
    rows = [(side, replace(each, group=regrouped.get(each.path, each.group))) for side, each in rows]
    samples = {
        x.path: tagged(
            Sample(x.path, places.get(x.label, UNLABELLED), digests[x.path], None, groups.names[x.path]),
            x.tags,
            places,
        )
        for x in fresh
    }
    added = _on_their_sides(state, replace(catalog, entries=entries), samples, rows, progress)

    left_out["of novel classes, which have test images alone"] = len(samples) - added.images
    notes += [f"Left out {counted(count, 'image')} {why}." for why, count in left_out.items() if count]
    notes += [f"Skipped {each.path}: {each.reason}" for each in (*catalog.skipped, *checker.skipped)]
    if new and selection.tagged:
        notes.append(
            f"Earlier images count as without {some([x.label for x in new])}; `audit` finds any with it."
        )
    if added.to_review and not review:
        notes.append("Images without a class folder wait in the labelling queue; --label gives them all one.")
    were_unused = sum(
        short_digest(each.digest) in unused if unused else not Path(each.path).is_absolute()
        for each in added.train + added.val + added.test + added.to_review
    )
    added = replace(
        added,
        classes=tuple(new),
        replaced=tuple(replaced.items()),
        regrouped=tuple(regrouped.items()),
        were_unused=min(were_unused, selection.unused),
    )
    if not label:
        return Addition(added, tuple(notes))
    # Only a new class takes images that have a label, so that adding a folder again undoes no correction.
    paths = [each.path for each in entries if each.path in known and each.path not in replaced]
    paths = [at for at in paths if known[at][0] in WAITING or not (selection.tagged or index.find(label))]
    edit = labelling(state.kind, [*state.classes, *new], paths, label) if paths else None
    return Addition(added, tuple(notes), edit)


def labelling(
    kind: Kind,
    classes: Sequence[ClassName],
    paths: Sequence[str],
    text: str,
    at_random: bool = False,
    may_be_new: bool = True,
) -> Relabelled:
    """The edit that gives images the class or the tags in `text`. Only a class may be new."""
    if kind is TAGS:
        return retagging(classes, paths, text, at_random)
    return relabelling(classes, paths, text if may_be_new else find_label(classes, text), at_random)


def retagging(
    classes: Sequence[ClassName], paths: Sequence[str], text: str, at_random: bool = False
) -> Relabelled:
    """The edit that gives images just the tags in `text`, as `parse_tags` reads them."""
    if not text.strip():
        raise UserError("The label is empty; give tags, as in cat,sofa, or none.")
    names, labels = parse_tags(text, LabelIndex(classes)), [each.label for each in classes]
    present, uncertain = ({labels.index(find_label(classes, x)) for x in each} for each in names)
    tags = Tags(tuple(sorted(present)), tuple(sorted(uncertain - present)))
    return Relabelled(tuple(paths), label_text(Sample("", 0, "", tags=tags), classes), at_random, tags=tags)


def relabelling(
    classes: Sequence[ClassName], paths: Sequence[str], label: str, at_random: bool = False
) -> Relabelled:
    """The edit that gives images a class, by its label or its name. It makes a class that is not there."""
    index = LabelIndex(classes)
    if index.find(label):
        return Relabelled(tuple(paths), classes[_place(index, label)].label, at_random)
    if not (label := one_line(label)):
        raise UserError("The label is empty; give a class.")
    name = readable_names([*(each.label for each in classes), label])[-1]
    return Relabelled(tuple(paths), label, at_random, name)


def _catalog(
    path: Path, label: str | None, review: bool, selection: Selection, progress: Progress
) -> Catalog:
    """Images without a label have the empty one. In a run of crops, any boxes stand for their images."""
    if not (label or review or is_image_name(path.name)):
        known = frozenset(label_key(each.label) for each in selection.classes if selection.tagged)
        try:
            return read_catalog(str(path), progress, 1, Hints(labels=known, tags=selection.tagged))
        except NoClassFolders:
            pass
    if selection.has_crops and (boxes := any_boxes(path, progress)):
        unique = dict.fromkeys(CatalogEntry(each.path, label or "") for each in boxes.entries)
        return replace(boxes, labels=[label or ""], entries=list(unique))
    listing = walk(path, progress) if path.is_dir() else None
    images = sorted(listing.images, key=natural) if listing else [path.name]
    if not images:
        raise UserError(f"{path} holds no image.")
    entries = [CatalogEntry(each, label or "") for each in images]
    root = path if listing else path.parent
    return Catalog(path.name, root, [label or ""], entries, listing.skipped if listing else [])


def _by_content(
    selection: Selection, entries: Sequence[CatalogEntry], digests: Mapping[str, str]
) -> tuple[list[CatalogEntry], dict[str, CatalogEntry], int]:
    """The new entries, the moved and changed ones by their former paths, and the number of mere copies."""
    known = {each.path: each.digest for _, each in rows_of(selection)}
    gone: dict[str, list[str]] = {}
    for at, digest in known.items():
        if digests.get(at) != digest and (at in digests or not file_of(Path(selection.root, at)).exists()):
            gone.setdefault(digest, []).append(at)
    replacing, others = {}, []
    for entry in (x for x in entries if x.path in digests and digests[x.path] != known.get(x.path)):
        if former := gone.get(digests[entry.path]):
            replacing[former.pop(0)] = entry
        else:
            others.append(entry)
    fresh, copies, held = [], 0, set(known.values())
    for entry in others:
        if entry.path in known and entry.path not in replacing:
            replacing[entry.path] = entry
        elif digests[entry.path] in held:
            copies += 1
        else:
            fresh.append(entry)
        held.add(digests[entry.path])
    # Two records cannot share a path, so a file that was moved over another counts as a change of that one.
    while was := next(
        (at for at, x in replacing.items() if x.path in known and x.path not in replacing), None
    ):
        entry = replacing.pop(was)
        replacing[entry.path] = entry
    return fresh, replacing, copies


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


def _on_their_sides(
    state: RunState, catalog: Catalog, fresh: Mapping[str, Sample], rows: Sequence[Row], progress: Progress
) -> Added:
    """By the data's own split, or else with their groups, or else by the run's seed.

    `rows` are the run's images. A novel class gets test images alone.
    """
    selection, settings = state.selection, state.settings
    if catalog.labels == [""]:
        return Added(len(selection.classes), to_review=tuple(fresh.values()))
    seed = settings.seed if selection.split_seed is None else selection.split_seed
    by_group = sides_of_groups(rows)
    sides = {each.path: side for side, each in rows if side not in WAITING}
    joined = {path: by_group[each.group] for path, each in fresh.items() if each.group in by_group}
    were_test = dict.fromkeys(selection.kept_for_training, False)
    were_test |= {path: side == "test" for path, side in (sides | joined).items()}
    groups = {each.path: each.group for each in (*(each for _, each in rows), *fresh.values())}
    entries = [each._replace(group=groups.get(each.path, each.group)) for each in catalog.entries]
    given = {each.path: each.split for each in entries}
    earlier = {path: were_test[path] for path in given if path in were_test}
    drawn = split(replace(catalog, entries=entries), seed, earlier, progress)
    for side in ("train", "val", "test"):
        sides |= {item.entry.path: side for items in getattr(drawn, side) for item in items}
    if set(given.values()) == {"train"} and selection.split_seed is None:  # the test images are elsewhere
        sides = dict.fromkeys(given, "train")
    # The data's split says nothing of the validation images that the run drew.
    sides |= {
        x: side for x, side in joined.items() if given[x] is None or (sides[x], side) == ("train", "val")
    }
    if not selection.val:  # a few of them would take the estimate over
        sides = {path: "train" if side == "val" else side for path, side in sides.items()}
    else:  # or the estimate would leave a new class out
        validated = {
            *range(len(selection.classes)),
            *(x.label for at, x in fresh.items() if sides[at] == "val"),
        }
        free = {at for at, x in fresh.items() if x.label not in validated and at not in joined}
        new = [[item for item in items if item.entry.path in free] for items in drawn.train]
        count = settings.val_shots or max(1, len(selection.val) // len(selection.base))  # as in a manifest
        units = reserve_for_validation(new, count, settings.seed)
        sides |= {item.entry.path: "val" for items in drawn.train for item in items if item.unit in units}
    train, val, test = (
        tuple(
            x
            for at, x in fresh.items()
            if sides[at] == side and (side == "test" or x.label not in selection.novel)
        )
        for side in ("train", "val", "test")
    )
    return Added(len(selection.classes), (), train, val, test)


def _place(index: LabelIndex, label: str) -> int:
    if len(found := index.find(label)) > 1:
        raise UserError(f"{label!r} fits several of the run's classes; name it as one of their labels.")
    return found[0]


def file_notices(state: RunState, name: str) -> tuple[str, ...]:
    selection, gone, changed = state.selection, [], []
    for sample in (each for side in SIDES for each in getattr(selection, side)):
        path = Path(selection.root, sample.path)
        with suppress(UserError):  # whatever needs the image says why it cannot be read
            restore(file := file_of(path))
            if not file.exists():
                gone.append(sample.path)
            # A file is read only if its inode changed, a time that a copy cannot set back.
            elif file.stat().st_ctime > state.created_at and file_digest(path) != sample.digest:
                changed.append(sample.path)
    command = f"`ipo-tui add {shlex.quote(name)} FOLDER`"
    return tuple(
        f"{counted(len(paths), 'image')} {how} since the run listed them: {some(paths, 3)}. {command} {does}."
        for paths, how, does in (
            (gone, "moved or went", "finds them at their new place"),
            (changed, "changed", "takes in what they show now"),
        )
        if paths
    )
