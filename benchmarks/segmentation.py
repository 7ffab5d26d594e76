"""Test mIoU of the background alone, the plain prompt, a hand-written one, `ipo`, and `full` by stage.

Its runs are ordinary ones under IPO_TUI_HOME, so the same command resumes.
"""

import argparse
from collections import Counter
from pathlib import Path
from statistics import fmean

import numpy as np
from samples import finished, scoring

from ipo_tui.data.masks import IGNORED, read_labels
from ipo_tui.data.selector import select
from ipo_tui.paths import runs_folder
from ipo_tui.prompts.sets import SEED, PromptSet
from ipo_tui.run.fold import fold
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.options import with_options
from ipo_tui.run.records import StageEnded
from ipo_tui.settings import Settings


def background_alone(selection):
    """It is right on the background's pixels, and every other class has an IoU of 0."""
    pixels = Counter()
    for sample in selection.test:
        labels = read_labels(Path(selection.root), sample.mask)
        pixels.update(dict(zip(*np.unique_counts(labels[labels != IGNORED]), strict=True)))
    return 100 * pixels[selection.background] / pixels.total() / len(pixels)


def results(name, strategy):
    """The run's result at its end; for `full`, after each stage."""
    records = RunFolder(runs_folder() / name).records()
    if strategy != "full":
        return {strategy: fold(records).result}
    ends = (each for each in records if isinstance(each.event, StageEnded))
    return {f"full: {each.event.stage}": fold(records[: each.seq]).result for each in ends}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--task", default="photos of pets")
    parser.add_argument("--template", default="a close-up of a <CLASS>", help="a hand-written one")
    parser.add_argument("--shots", type=int, default=16)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--llm", default=Settings.llm)
    parser.add_argument("--strategies", nargs="+", default=["ipo", "full"])
    args = parser.parse_args()
    columns = {}
    for seed in args.seeds:
        for strategy in args.strategies:
            options = {"shots": args.shots, "steps": args.steps, "seed": seed, "strategy": strategy}
            settings = Settings(str(args.dataset.absolute()), args.task, llm=args.llm, **options)
            settings = with_options(settings, {"kind": "segmentation"})
            name = f"masks-{args.dataset.name}-{strategy}-{args.shots}-{args.steps}-{seed}"
            state = finished(name, settings)
            sets = {"plain": SEED, "hand-written": PromptSet.of(args.template), **results(name, strategy)}
            for column, row in zip(sets, scoring(state).on_test(list(sets.values())).rows, strict=True):
                columns.setdefault(column, {})[seed] = row.overall
            if state.examples:
                [row] = scoring(state).on_test([state.result], examples=state.examples).rows
                columns.setdefault("with examples", {})[seed] = row.overall
    print(f"{'background':18}{background_alone(select(settings)):.1f}")
    for column, by_seed in columns.items():
        print(
            f"{column:18}{fmean(by_seed.values()):.1f}  ({', '.join(f'{x:.1f}' for x in by_seed.values())})"
        )


if __name__ == "__main__":
    main()
