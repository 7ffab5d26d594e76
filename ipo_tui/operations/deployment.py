"""Operations that put a run's result to use: thresholds, predictions and exports."""

import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import field, replace
from pathlib import Path

from ipo_tui.analysis.coverage import among_known, of_tag, parse_keep, parse_share, probability_for
from ipo_tui.core.tags import LOWEST_THRESHOLD
from ipo_tui.data.checks import pixel_warnings
from ipo_tui.data.labels import find_label
from ipo_tui.data.masks import class_colours, indexed, overlay
from ipo_tui.data.pixel_rule import PixelRule
from ipo_tui.data.readers.annotations import find_images_or_crops
from ipo_tui.data.spelling import some
from ipo_tui.errors import UserError
from ipo_tui.export.class_folders import Sorter
from ipo_tui.export.predictions import Predicted
from ipo_tui.export.scripts.labels import verdict
from ipo_tui.export.source import ExportOptions
from ipo_tui.export.writers import Exported, export_run
from ipo_tui.kinds import MASKS, TAGS, Feature
from ipo_tui.operations.base import Change, Output, Priority
from ipo_tui.operations.context import Changed, Context
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.scores import Outcome
from ipo_tui.run.documents import held_out
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.options import with_options
from ipo_tui.run.state import RunState
from ipo_tui.search.result import Result
from ipo_tui.search.scoring import model_notices
from ipo_tui.stored import stored


@stored("set_thresholds")
class SetThresholds(Change):
    """Sets the thresholds that are given, each as a share or as text such as `95%`."""

    keep: float | str | None = None  # of the held-out training images, those that count as known
    probability: float | str | None = None  # the least that is accepted; for tags also `cat=0.7` or `auto`
    for_precision: float | str | None = None  # choose the probability so that this precision holds

    def run(self, context: Context) -> Changed:
        context.state.kind.require(Feature.THRESHOLDS)
        for_tags = context.state.kind is TAGS
        wanted = context.state.steering.thresholds
        if self.keep is not None:
            wanted = replace(wanted, keep=parse_keep(self.keep, "keep"))
        if self.probability is not None and self.for_precision is not None:
            raise UserError("Give a probability or a precision, not both.")
        if self.probability is not None and for_tags:
            wanted = replace(wanted, tags=_typed_thresholds(context.state, str(self.probability)))
        elif self.probability is not None:
            wanted = replace(wanted, probability=parse_share(self.probability, "The probability"))
        precision = None if self.for_precision is None else parse_share(self.for_precision, "The precision")
        if not context.state.estimated:
            context.update()
        state = context.state
        if precision is not None:
            if not held_out(state):
                raise UserError(f"No precision is known: {state.estimate.note}; set the probability itself.")
            assert state.estimated
            groups = {x.path: x.group or x.digest for x in state.selection.train + state.selection.val}
            objects = {groups[each.path]: each for each in among_known(state.estimated.outcomes, wanted.keep)}
            if for_tags:
                wanted = replace(wanted, tags=_precise_thresholds(context, list(objects.values()), precision))
            else:
                wanted = replace(wanted, probability=probability_for(list(objects.values()), precision))
        return Changed() if wanted == state.steering.thresholds else context.steer(wanted)


def _typed_thresholds(state: RunState, text: str) -> tuple[tuple[str, float], ...]:
    """The tags' thresholds after `0.7` for all, or `cat=0.7,dog=auto` for some."""
    found = dict(state.steering.thresholds.tags)
    for name, value in re.findall(r"(?:([^=]*)=)?([^=]*?)(?:,(?=[^,]*=)|$)", text.strip())[:-1] or [("", "")]:
        for label in [find_label(state.classes, name.strip())] if name else [x.label for x in state.classes]:
            found.pop(label, None)
            if value.strip() != "auto":
                found[label] = parse_share(value, "A tag's threshold", LOWEST_THRESHOLD)
    return tuple(sorted(found.items()))


def _precise_thresholds(
    context: Context, outcomes: Sequence[Outcome], precision: float
) -> tuple[tuple[str, float], ...]:
    """The tags' thresholds, raised for each tag whose held-out images can promise the precision."""
    state, refusals = context.state, {}
    assert state.estimated
    found = dict(state.steering.thresholds.tags)
    for index, (name, fit) in enumerate(zip(state.classes, state.estimated.tags, strict=True)):
        said = [each for each in of_tag(outcomes, index) if each.confidence >= fit.threshold]
        try:
            if not said:
                raise UserError("No held-out image gets it.")
            found[name.label] = max(probability_for(said, precision), fit.threshold)
        except UserError as error:
            refusals[name.label] = error
    if len(refusals) == len(state.classes):
        raise UserError("No tag can be set. For {}: {}".format(*next(iter(refusals.items()))))
    if refusals:
        context.note(
            f"Too few held-out images show that precision for {some(refusals, 20)}, which stay as they were."
        )
    return tuple(sorted(found.items()))


@stored("export")
class Export(Output[Exported]):
    """Writes the run's history or result to a file. A caller that does not wait gives an absolute path."""

    path: str
    format: str | None = None  # by default the path's ending chooses it
    options: ExportOptions = field(default_factory=ExportOptions)

    priority = Priority.ANALYSIS

    def run(self, context: Context) -> Exported:
        context.path(self.path)  # refuses an empty one
        path = Path(os.path.expanduser(self.path))  # noqa: PTH111 (never raises)
        return export_run(
            RunFolder(context.journal.folder), path, self.format, self.options, context.progress
        )


@stored("predict")
class Predict(Output[Iterable[Predicted]]):
    """Labels or segments images, a batch at a time. A caller that does not wait gives absolute paths."""

    paths: tuple[str, ...]  # images, folders of them, or files of boxes
    top_k: int = 1
    explain: bool = False
    sort_into: str | None = None  # link each image into a folder for its class
    copy: bool = False  # copy in place of linking
    out: str | None = None  # the folder for masks and overlays
    force: bool = False  # write into a folder that is not empty
    overrides: dict[str, str] = field(default_factory=dict)  # `model` and `device`, in place of the run's

    priority = Priority.ANALYSIS

    def run(self, context: Context) -> Iterator[Predicted]:
        if self.copy and not self.sort_into:
            raise UserError("--copy goes with --sort-into FOLDER.")
        paths = self.images(context.state, context.progress, context.note)
        predict = self._segment if context.state.kind is MASKS else self._label
        return predict(context, paths)

    def images(self, state: RunState, progress: Progress, note: Callable[[str], None]) -> list[Path]:
        """The images that `paths` stand for. A run of crops also looks for boxes in a folder."""
        if not self.paths or not all(map(str.strip, self.paths)):
            raise UserError("No path is given; give one or more.")
        return find_images_or_crops(list(map(Path, self.paths)), state.selection.has_crops, progress, note)

    def _load(self, context: Context) -> Result:
        state, _ = context.state, context.best  # which refuses a run without a result
        embedder = context.models.kept.embedder_for(
            with_options(state.settings, self.overrides), context.progress
        )
        result = Result.to_ship(embedder, state)
        for notice in model_notices(embedder, state):
            context.note(notice)
        return result

    def _label(self, context: Context, paths: Sequence[Path]) -> Iterator[Predicted]:
        if self.out:
            raise UserError(
                "--out takes the masks of a segmentation run; redirect the output to keep labels."
            )
        sorter = None
        if self.sort_into:
            labels = [each.label for each in context.state.classes]
            sorter = Sorter(
                Path(self.sort_into), labels, self.copy, self.force, PixelRule.of(context.state.settings)
            )
            if not (paths := [path for path in paths if not sorter.holds(path)]):
                raise UserError(
                    f"These images are already sorted into {self.sort_into}; give another folder."
                )
        result, errors = self._load(context), []
        for note in result.decision.notes:
            context.note(note)
        for each in result.label(paths, self.top_k, self.explain):
            if each.error:
                errors.append(each.error)
                yield _skipped(context, each.path, each.error)
                continue
            said = verdict(bool(each.known), bool(each.accepted))
            found = Predicted(
                each.path, None, each.top, each.probability, each.known, each.accepted, said, each.explanation
            )
            found = replace(found, tags=each.tags, probabilities=each.probabilities)
            if sorter:
                own = (each.top[0][0],) if each.tags is None else each.tags
                targets = [sorter.put(Path(each.path), x) for x in (own if own and each.accepted else [None])]
                found = replace(found, sorted_to=str(targets[0]))
            yield found
        _finish(context, result, paths, errors)

    def _segment(self, context: Context, paths: Sequence[Path]) -> Iterator[Predicted]:
        flags = {"--top-k": self.top_k > 1, "--sort-into": self.sort_into, "--explain": self.explain}
        if flag := next(filter(flags.get, flags), None):
            raise UserError(
                f"{flag} is for classification; the JSON of a segmentation has every class's share."
            )
        selection, out = context.state.selection, Path(self.out) if self.out else None
        if out:
            paths = self._outside(out, Path(selection.root), paths)
        result, colours, errors = self._load(context), class_colours(selection), []
        for done, (path, name, each) in enumerate(
            zip(paths, _names(paths), result.segment(paths), strict=True)
        ):
            if isinstance(each, UserError):
                errors.append(str(each))
                yield _skipped(context, str(path), str(each))
                continue
            label, confidence, shares = each.summary(selection)
            found = Predicted(str(path), top=((label, confidence),), shares=shares)
            if not out:
                indexed(each.labels, selection).save(png := io.BytesIO(), "PNG")
                yield replace(found, mask=png.getvalue())
                continue
            mask, tinted = out / "masks" / f"{name}.png", out / "overlays" / f"{name}.jpg"
            for file in (mask, tinted):
                file.parent.mkdir(parents=True, exist_ok=True)
            if done == len(errors):  # the first that could be read
                rows = zip(selection.mask_indices, selection.classes, strict=True)
                (out / "classes.txt").write_text(
                    "".join(f"{i} {x.label}\n" for i, x in rows), encoding="utf-8"
                )
            indexed(each.labels, selection).save(mask)
            overlay(each.image, each.labels, colours).save(tinted, quality=90)
            yield replace(found, mask_file=str(mask), overlay_file=str(tinted))
        _finish(context, result, paths, errors)

    def _outside(self, out: Path, data: Path, paths: Sequence[Path]) -> list[Path]:
        """Checks the folder for the masks, and gives the paths that are not earlier output in it."""
        if out.exists() and not out.is_dir():
            raise UserError(f"{out} is a file; give --out a folder.")
        if out.resolve() == data.resolve():
            raise UserError(f"{out} holds the run's own masks; give --out another folder.")
        written_to = [(out / name).resolve() for name in ("masks", "overlays")]
        outside = [path for path in paths if not any(map(path.resolve().is_relative_to, written_to))]
        if not outside:
            raise UserError(
                f"These images are where the masks would go; give --out a folder other than {out}."
            )
        if out.is_dir() and any(out.iterdir()) and not self.force:
            raise UserError(f"{out} is not empty; give --out another folder, or --force to write into it.")
        return outside


def _skipped(context: Context, path: str, error: str) -> Predicted:
    context.note(f"Skipped: {error}")
    return Predicted(path, error)


def _finish(context: Context, result: Result, paths: Sequence[Path], errors: Sequence[str]) -> None:
    if len(errors) == len(paths):
        raise UserError(f"None of these images could be read. {errors[0]}")
    for warning in pixel_warnings(paths, result.embedder.pixel_rule):
        context.note(warning)


def _names(paths: Sequence[Path]) -> list[Path]:
    """The paths below the images' common folder, without endings unless two would then be the same."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (drops `..` and follows no link)
    shared = os.path.commonpath([path.parent for path in whole])
    uses = Counter(name for path in whole for name in {path.with_suffix(""), path})
    return [
        (path if uses[path.with_suffix("")] > 1 else path.with_suffix("")).relative_to(shared)
        for path in whole
    ]
