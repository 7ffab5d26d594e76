"""`ipo-tui eval`: base, novel and H on the test images."""

from argparse import Namespace

from ipo_tui.cli.output import Reporter, print_json, print_table, say
from ipo_tui.cli.subject import open_subject, typed_prompt
from ipo_tui.datasets.selection import images_by_class
from ipo_tui.exports.summary import Json
from ipo_tui.history.findings import Figures
from ipo_tui.prompts.figures import percent, recall_name, tested_on
from ipo_tui.prompts.sets import SEED


def main(args: Namespace) -> None:
    prompts = [typed_prompt(text) for text in args.prompts] or [SEED]
    with Reporter() as reporter:
        subject = open_subject(args, reporter, needs_shots=args.shots is not None)
        prompts += [subject.result] if subject.result else []
        evaluated = subject.scoring.on_test(prompts, with_linear_head=bool(subject.selection.train))
        tried = subject.count(evaluated)
    classes, images = subject.selection.classes, evaluated.base_images + evaluated.novel_images
    recall = [100 * right / total if total else None for right, total in evaluated.recall]
    if args.json:
        print_json(
            {
                "classes": len(classes),
                "images": images,
                "metric": subject.scoring.metric,
                "base_images": evaluated.base_images,
                "novel_images": evaluated.novel_images,
                "results": [figures_row(row) for row in evaluated.rows],
                "recall": {each.label: value for each, value in zip(classes, recall, strict=True)},
                "linear_head": evaluated.linear_head,
                "tried_on_test": tried,
            }
        )
        return
    metric, novel = subject.scoring.metric, set(subject.selection.novel)
    say(f"The last prompt's {recall_name(metric)} for each class, among all classes")
    counts = images_by_class(subject.selection.test)
    lines = (
        (percent(recall[index]), str(counts[index]), each.name + " (novel)" * (index in novel))
        for index, each in enumerate(classes)
    )
    print_table((recall_name(metric), "images", "class"), lines, numeric=2)
    say(f"\n{len(classes)} classes; {tested_on(evaluated.base_images, evaluated.novel_images, metric)}")
    rows = [[*map(percent, row.columns), name] for each in evaluated.rows for row, name in each.lines]
    if evaluated.linear_head is not None:
        rows.append([percent(evaluated.linear_head), *"––––", "(a linear head on the same shots)"])
    print_table(("base", "novel", "H", "all", "balanced", "prompt"), rows, numeric=5)
    if tried is not None:
        say(f"Prompts that this run has tried on the test images: {tried}")


def figures_row(row: Figures) -> Json:
    figures = {"base": row.base, "novel": row.novel, "h": row.h, "all": row.overall, "balanced": row.balanced}
    words = {"words_only": figures_row(row.words_only)} if row.words_only else {}
    return {"prompt": row.prompt, **figures, **words}
