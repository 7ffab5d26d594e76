"""`ipo-tui eval`: base, novel and H on the test images."""

import sys
from argparse import Namespace
from dataclasses import replace

from ipo_tui.analysis.evaluation import Evaluated, Figures
from ipo_tui.cli.output import Reporter, print_json, print_table, say
from ipo_tui.cli.subject import Subject, open_subject, typed_prompt
from ipo_tui.data.selection import images_by_class
from ipo_tui.prompts.figures import percent, recall_name, tested_on
from ipo_tui.prompts.sets import SEED
from ipo_tui.run.summary import Json


def main(args: Namespace) -> None:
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
