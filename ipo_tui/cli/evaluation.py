"""`eval` and `occlude`: figures for a data set, a run, or a run's result on other data."""

import sys
from argparse import Namespace
from dataclasses import replace

from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.cli.flags import given
from ipo_tui.cli.output import Reporter, print_json, print_table, say
from ipo_tui.data.selection import images_by_class
from ipo_tui.errors import UserError
from ipo_tui.experiments.subject import Subject, figures_row, open_subject
from ipo_tui.prompts.figures import accuracy_name, percent, recall_name, tested_on
from ipo_tui.prompts.sets import CLASS, SEED, PromptSet
from ipo_tui.prompts.text import mend
from ipo_tui.run.summary import Json


def typed_prompt(text: str) -> PromptSet:
    if CLASS not in mend(text):
        raise UserError(f"“{text}” has no {CLASS}; put it where the class's name goes.")
    return PromptSet.of(mend(text))


def evaluate(args: Namespace) -> None:
    prompts = [typed_prompt(text) for text in args.prompts] or [SEED]
    with Reporter() as reporter:
        subject = open_subject(args.run, given(args), args.shots is not None, reporter, reporter.note)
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
        (percent(recall[index]), str(counts[index]), f"{each.name} (novel)" if index in novel else each.name)
        for index, each in enumerate(classes)
    )
    print_table((recall_name(metric), "images", "class"), lines, numeric=2)
    say(f"\n{len(classes)} classes; {tested_on(evaluated.base_images, evaluated.novel_images, metric)}")
    rows = [[*map(percent, row.columns), name] for each in evaluated.rows for row, name in each.lines]
    print_table(("base", "novel", "H", "all", "balanced", "prompt"), rows, numeric=5)
    if evaluated.note:
        say(evaluated.note)
    sys.stdout.flush()


def occlude(args: Namespace) -> None:
    typed = None if args.prompt is None else typed_prompt(args.prompt)
    with Reporter() as reporter:
        subject = open_subject(args.run, given(args), args.split == "train", reporter, reporter.note)
        found = subject.occlusion(typed or subject.result or SEED, args.split, args.span)
    if args.json:
        print_json(found)
        return
    rows, tried = found["rows"], found["tried_on_test"]
    images = f"{found['images']} {'test' if args.split == 'test' else 'training'} images"
    say(f"{rows[0]['prompt']}\n{accuracy_name(subject.scoring.metric)} on {images}\n")
    shown = [name for name in ("base", "novel", "h") if rows[0][name] is not None]
    if subject.scoring.metric == "balanced":
        shown.append("balanced")
    loss = ["loss"] if args.split == "train" else []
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
