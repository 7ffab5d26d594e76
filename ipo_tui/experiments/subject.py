"""What `eval` and `occlude` measure: a data set, a run, or a run's result on other data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ipo_tui.analysis.evaluation import Evaluated, Figures
from ipo_tui.analysis.occlusion import cuts_of
from ipo_tui.api import Run
from ipo_tui.data.selection import Selection
from ipo_tui.errors import UserError
from ipo_tui.experiments.downloads import with_dataset
from ipo_tui.operations.analyses import CountTry
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.scores import ExamplesFitted
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.prompts.validation import name_notices
from ipo_tui.run.creation import select_for
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.options import default_settings, refuse_columns_without_table
from ipo_tui.run.summary import Json
from ipo_tui.search.result import Result
from ipo_tui.search.scoring import Scoring, load_model, model_notices, reference_of, scoring_of
from ipo_tui.settings import SCORING
from ipo_tui.vision.specs import check_model

_DATA_FLAGS = {"kind", "novel", "classes", "shots", "val_shots", "seed", "image_column", "label_column"}


@dataclass(frozen=True)
class Subject:
    """A selection under a loaded model, with a run's result if a run was named."""

    selection: Selection
    scoring: Scoring
    result: PromptSet | None
    examples: ExamplesFitted | None  # beside the result
    counting: RunFolder | None  # the run whose test images these are
    overrides: tuple[str, ...]  # the settings that flags have made differ from the run's

    def count(self, evaluated: Evaluated) -> int | None:
        """Records test figures in the run, and gives the number of prompts that the run has tried."""
        if self.counting is None:
            return None
        run = Run(self.counting.name)
        run.do(CountTry(replace(evaluated, overrides=self.overrides)))
        return len(run.state.tested)

    def occlusion(self, whole: PromptSet, split: str, span: int) -> Json:
        """Scores `whole`, and then `whole` without each run of up to `span` words, on `train` or `test`."""
        self.scoring.require(whole)
        selection, tried = self.selection, None
        if split == "train":
            whole = whole.among({selection.classes[index].label for index in selection.base})
        cuts = cuts_of(whole, span)
        variants = [whole, *(cut.apply(whole) for cut in cuts)]
        if split == "test":
            evaluated = self.scoring.on_test(variants)
            rows = [figures_row(row) for row in evaluated.rows]
            images, tried = len(selection.test), self.count(evaluated)
        else:
            scores, images = self.scoring.scorers.train.score(variants), len(selection.train)
            rows = [
                {"prompt": each.text, "base": score.accuracy, "novel": None, "h": None}
                | {"balanced": score.balanced, "loss": score.loss}
                for each, score in zip(variants, scores, strict=True)
            ]
        removed = [None, *(cut.removed(whole) for cut in cuts)]
        rows = [{"removed": words} | row for words, row in zip(removed, rows, strict=True)]
        return {"split": split, "images": images, "rows": rows, "tried_on_test": tried}


def open_subject(
    run: str | None,
    options: Mapping[str, str],
    needs_shots: bool,
    progress: Progress,
    note: Callable[..., None],
) -> Subject:
    """Reads the data and loads the model. `options` are the flags' texts, with any `dataset` among them."""
    if run is None and "dataset" not in options:
        raise UserError("Give a data set, or a run with --run.")
    folder = None if run is None else RunFolder.named(run)
    state = folder.state() if folder else None
    own = state.settings if state else default_settings()
    settings = with_dataset(own, options, note)
    same_data = state is not None and Path(settings.dataset).resolve() == Path(own.dataset).resolve()
    if state and not same_data:
        settings = with_dataset(
            replace(own, novel="auto", classes=None, image_column="auto", label_column="auto"), options, note
        )
    if state and state.result is None:
        raise UserError(f"The run {run!r} has scored nothing yet; resume it first.")
    refuse_columns_without_table(settings, options)
    check_model(settings.model)
    changed = [name for name in SCORING if getattr(settings, name) != getattr(own, name)]
    if state and same_data and _DATA_FLAGS.isdisjoint(changed):
        selection = replace(state.selection, classes=state.classes)
    else:
        selection = select_for(settings, folder if same_data else None, progress, not needs_shots)
        note(*selection.warnings, *(f"Skipped {each.path}: {each.reason}" for each in selection.skipped))
    # On its own data, a run keeps the pixel rule that it was scored with.
    pixels = replace(selection.pixels, as_shown=own.as_shown) if state else selection.pixels
    embedder = load_model(settings if same_data else pixels.onto(settings), progress)
    if state and "model" not in changed:
        note(*model_notices(embedder, state))
    else:
        note(*embedder.notices, *name_notices(embedder.tokens, selection.classes))
    result = state.result if state else None
    if result:
        result = result.among({each.label for each in selection.classes})
    reference = reference_of(embedder, state) if state else None
    # Examples know only the run's own classes, so a data set with none of those gets the words alone.
    shared = state and not {x.label for x in state.base_classes}.isdisjoint(
        x.label for x in selection.classes
    )
    examples = Result(embedder, state).examples if state and shared else None
    scoring = scoring_of(embedder, selection, selection.classes, settings.metric, reference)
    overrides = tuple(name for name in changed if name != "device")
    return Subject(selection, scoring, result, examples, folder if same_data else None, overrides)


def figures_row(row: Figures) -> Json:
    figures = {"base": row.base, "novel": row.novel, "h": row.h, "all": row.overall, "balanced": row.balanced}
    words = {"words_only": figures_row(row.words_only)} if row.words_only else {}
    return {"prompt": row.prompt, **figures, **words}
