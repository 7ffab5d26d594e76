"""What `eval` and `occlude` work on: a data set, a run, or a run's result on other data."""

from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path

from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.cli.flags import flagged, given
from ipo_tui.cli.output import Reporter
from ipo_tui.data.selection import Selection
from ipo_tui.errors import UserError
from ipo_tui.prompts.scores import ExamplesFitted
from ipo_tui.prompts.sets import CLASS, PromptSet
from ipo_tui.prompts.text import mend
from ipo_tui.prompts.validation import name_notices
from ipo_tui.run.creation import select_for
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.options import default_settings, refuse_columns_without_table
from ipo_tui.search.result import Result
from ipo_tui.search.scoring import Scoring, load_model, model_notices, reference_of
from ipo_tui.settings import SCORING
from ipo_tui.vision.specs import check_model
from ipo_tui.worker.foreground import drive

_DATA_FLAGS = {"kind", "novel", "classes", "shots", "val_shots", "seed", "image_column", "label_column"}


@dataclass(frozen=True)
class Subject:
    selection: Selection
    scoring: Scoring
    result: PromptSet | None
    examples: ExamplesFitted | None  # beside the result
    counting: RunFolder | None  # the run whose test images these are
    overrides: tuple[str, ...]  # the settings that flags have made differ from the run's

    def count(self, evaluated: Evaluated) -> int | None:
        """Record test figures in the run, and give the number of prompts that it has tried on them."""
        if self.counting is None:
            return None
        return len(drive(self.counting, [replace(evaluated, overrides=self.overrides)]).state.tested)


def typed_prompt(text: str) -> PromptSet:
    if CLASS not in mend(text):
        raise UserError(f"“{text}” has no {CLASS}; put it where the class's name goes.")
    return PromptSet.of(mend(text))


def open_subject(args: Namespace, reporter: Reporter, needs_shots: bool) -> Subject:
    if args.run is None and args.dataset is None:
        raise UserError("Give a data set, or a run with --run.")
    folder = None if args.run is None else RunFolder.named(args.run)
    state = folder.state() if folder else None
    own = state.settings if state else default_settings()
    settings = flagged(own, args)
    same_data = state is not None and Path(settings.dataset).resolve() == Path(own.dataset).resolve()
    if state and not same_data:
        settings = flagged(
            replace(own, novel="auto", classes=None, image_column="auto", label_column="auto"), args
        )
    if state and state.result is None:
        raise UserError(f"The run {args.run!r} has scored nothing yet; resume it first.")
    refuse_columns_without_table(settings, given(args))
    check_model(settings.model)
    changed = [name for name in SCORING if getattr(settings, name) != getattr(own, name)]
    if state and same_data and _DATA_FLAGS.isdisjoint(changed):
        selection = replace(state.selection, classes=state.classes)
    else:
        selection = select_for(settings, folder if same_data else None, reporter, not needs_shots)
        reporter.note(
            *selection.warnings, *(f"Skipped {each.path}: {each.reason}" for each in selection.skipped)
        )
    # On its own data, a run keeps the pixel rule that it was scored with.
    pixels = replace(selection.pixels, as_shown=own.as_shown) if state else selection.pixels
    embedder = load_model(settings if same_data else pixels.onto(settings), reporter)
    if state and "model" not in changed:
        reporter.note(*model_notices(embedder, state))
    else:
        reporter.note(*embedder.notices, *name_notices(embedder.tokens, selection.classes))
    result = state.result if state else None
    if result:
        result = result.among({each.label for each in selection.classes})
    reference = reference_of(embedder, state) if state else None
    # They know the run's own classes, so a data set with none of those gets the words alone.
    shared = state and not {x.label for x in state.base_classes}.isdisjoint(
        x.label for x in selection.classes
    )
    examples = Result(embedder, state).examples if state and shared else None
    scoring = Scoring(embedder, selection, selection.classes, settings.metric, reference)
    overrides = tuple(name for name in changed if name != "device")
    return Subject(selection, scoring, result, examples, folder if same_data else None, overrides)
