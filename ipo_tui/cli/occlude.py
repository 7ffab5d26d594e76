"""`ipo-tui occlude`: what each word of a prompt is worth."""

from argparse import Namespace

from ipo_tui.analysis.occlusion import cuts_of
from ipo_tui.cli.evaluate import figures_row
from ipo_tui.cli.output import Reporter, print_json, print_table, say
from ipo_tui.cli.subject import open_subject, typed_prompt
from ipo_tui.prompts.figures import accuracy_name, percent
from ipo_tui.prompts.sets import SEED


def main(args: Namespace) -> None:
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
