"""`eval` and `occlude`: figures for a data set, a run, or a run's result on other data."""

import sys
from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path

from ipo_tui.analysis.evaluation import Evaluated, Figures
from ipo_tui.analysis.occlusion import cuts_of
from ipo_tui.api import Run
from ipo_tui.cli.flags import flagged, given
from ipo_tui.cli.output import Reporter, print_json, print_table, say
from ipo_tui.data.selection import Selection, images_by_class
from ipo_tui.errors import UserError
from ipo_tui.operations.analyses import CountTry
from ipo_tui.prompts.figures import accuracy_name, percent, recall_name, tested_on
from ipo_tui.prompts.scores import ExamplesFitted
from ipo_tui.prompts.sets import CLASS, SEED, PromptSet
from ipo_tui.prompts.text import mend
from ipo_tui.prompts.validation import name_notices
from ipo_tui.run.creation import select_for
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.options import default_settings, refuse_columns_without_table
from ipo_tui.run.summary import Json
from ipo_tui.search.result import Result
from ipo_tui.search.scoring import Scoring, load_model, model_notices, reference_of
from ipo_tui.settings import SCORING
from ipo_tui.vision.specs import check_model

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
        run = Run(self.counting.name)
        run.do(CountTry(replace(evaluated, overrides=self.overrides)))
        return len(run.state.tested)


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


def evaluate(args: Namespace) -> None:
    prompts = [typed_prompt(text) for text in args.prompts] or [SEED]
    with Reporter() as reporter:
        subject = open_subject(args, reporter, needs_shots=args.shots is not None)
        prompts += [subject.result] if subject.result else []
        evaluated = subject.scoring.on_test(prompts, examples=subject.examples)
        try:
            if not args.json:  # before the linear head, which takes far longer
                reporter.clear()
                _print_figures(subject, evaluated)
            if not args.no_linear_head:
                evaluated = replace(evaluated, linear_head=subject.scoring.linear_head())
        finally:  # figures that were shown count as a try, even if the head is interrupted
            tried = subject.count(evaluated)
    if args.json:
        print_json(_document(subject, evaluated) | {"tried_on_test": tried})
        return
    if evaluated.linear_head is not None:
        say(f"Base accuracy of a linear head on the same shots: {percent(evaluated.linear_head)}")
    if tried is not None:
        say(f"Prompts that this run has tried on the test images: {tried}")


def _recall(evaluated: Evaluated) -> list[float | None]:
    return [100 * right / total if total else None for right, total in evaluated.recall]


def _document(subject: Subject, evaluated: Evaluated) -> Json:
    classes = subject.selection.classes
    return {
        "classes": len(classes),
        "images": evaluated.base_images + evaluated.novel_images,
        "metric": subject.scoring.metric,
        "base_images": evaluated.base_images,
        "novel_images": evaluated.novel_images,
        "results": [figures_row(row) for row in evaluated.rows],
        "recall": {each.label: value for each, value in zip(classes, _recall(evaluated), strict=True)},
        "linear_head": evaluated.linear_head,
        "note": evaluated.note,
    }


def _print_figures(subject: Subject, evaluated: Evaluated) -> None:
    classes, metric, novel = subject.selection.classes, subject.scoring.metric, set(subject.selection.novel)
    say(f"The last prompt's {recall_name(metric)} for each class, among all classes")
    counts, recall = images_by_class(subject.selection.test), _recall(evaluated)
    lines = (
        (percent(recall[index]), str(counts[index]), each.name + " (novel)" * (index in novel))
        for index, each in enumerate(classes)
    )
    print_table((recall_name(metric), "images", "class"), lines, numeric=2)
    say(f"\n{len(classes)} classes; {tested_on(evaluated.base_images, evaluated.novel_images, metric)}")
    rows = [[*map(percent, row.columns), name] for each in evaluated.rows for row, name in each.lines]
    print_table(("base", "novel", "H", "all", "balanced", "prompt"), rows, numeric=5)
    if evaluated.note:
        say(evaluated.note)
    sys.stdout.flush()


def figures_row(row: Figures) -> Json:
    figures = {"base": row.base, "novel": row.novel, "h": row.h, "all": row.overall, "balanced": row.balanced}
    words = {"words_only": figures_row(row.words_only)} if row.words_only else {}
    return {"prompt": row.prompt, **figures, **words}


def occlude(args: Namespace) -> None:
    typed = None if args.prompt is None else typed_prompt(args.prompt)
    with Reporter() as reporter:
        subject = open_subject(args, reporter, needs_shots=args.split == "train")
        whole = typed or subject.result or SEED
        subject.scoring.require(whole)
        selection, tried = subject.selection, None
        if args.split == "train":
            base = {selection.classes[index].label for index in selection.base}
            whole = whole.among(base)
        cuts = cuts_of(whole, args.span)
        variants = [whole, *(cut.apply(whole) for cut in cuts)]
        if args.split == "test":
            evaluated = subject.scoring.on_test(variants)
            rows = [figures_row(row) for row in evaluated.rows]
            images, tried = len(selection.test), subject.count(evaluated)
        else:
            scores, images = subject.scoring.scorers.train.score(variants), len(selection.train)
            rows = [
                {"prompt": each.text, "base": score.accuracy, "novel": None, "h": None}
                | {"balanced": score.balanced, "loss": score.loss}
                for each, score in zip(variants, scores, strict=True)
            ]
    removed = [None, *(cut.removed(whole) for cut in cuts)]
    rows = [{"removed": words} | row for words, row in zip(removed, rows, strict=True)]
    if args.json:
        print_json({"split": args.split, "images": images, "rows": rows, "tried_on_test": tried})
        return
    measure = accuracy_name(subject.scoring.metric)
    say(f"{whole.text}\n{measure} on {images} {'test' if args.split == 'test' else 'training'} images\n")
    shown = [name for name in ("base", "novel", "h") if rows[0][name] is not None]
    shown += ["balanced"] * (subject.scoring.metric == "balanced")
    loss = ["loss"] * (args.split == "train")
    cells = (
        [
            *(percent(row[name]) for name in shown),
            f"{row[shown[-1]] - rows[0][shown[-1]]:+.1f}",
            *(f"{row[name]:.3f}" for name in loss),
            row["removed"] or "(nothing)",
        ]
        for row in rows
    )
    figures = [*(name.replace("h", "H") for name in shown), "change", *loss]
    print_table([*figures, "removed"], cells, len(figures))
    if tried is not None:
        say(f"\nPrompts that this run has tried on the test images: {tried}")
