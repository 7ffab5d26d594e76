"""Test accuracy of `full` on the samples: templates, words, words with the residual, and a linear head.

Its runs are ordinary ones under IPO_TUI_HOME, so the same command resumes. With `--llm manual` it
stops at each run's request. A sample's NAME-descriptions.csv, if there is one, is its `--classes`.
"""

import argparse
import csv
import random
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from samples import finished, sample_folder, scoring

from ipo_tui.paths import cache_folder
from ipo_tui.prompts.sets import SEED, PromptSet
from ipo_tui.settings import Settings
from ipo_tui.worker.models import Loaded

TASKS = {
    "steel": "defects on hot-rolled steel",
    "tomato": "diseases on tomato leaves",
    "trash": "waste, by its material",
    "eurosat": "satellite images of land use",
    "oxford_flowers": "photos of flowers",
    "oxford_pets": "photos of cat and dog breeds",
}
OTHER_MODEL = Loaded()


def descriptions(options, sample, seed):
    file = options.samples / f"{sample}-descriptions.csv"
    if options.descriptions == "none" or not file.exists():
        return None
    if options.descriptions == "true":
        return str(file)
    header, *rows = csv.reader(file.read_text(encoding="utf-8").splitlines())
    labels, texts = map(list, zip(*rows, strict=True))
    random.Random(seed).shuffle(texts)
    with (shuffled := cache_folder() / f"{sample}-shuffled-{seed}.csv").open("w", newline="") as out:
        csv.writer(out).writerows([header, *zip(labels, texts, strict=True)])
    return str(shuffled)


def searched(options, sample, seed):
    settings = Settings(
        str(sample_folder(options.samples, sample)),
        TASKS[sample],
        llm=options.llm,
        strategy="full",
        shots=options.shots,
        seed=seed,
        novel=options.novel,
        classes=descriptions(options, sample, seed),
        steps=0,
        residual=True,
    )
    parts = options.llm.partition(":")[0], options.descriptions, sample, options.shots, options.novel, seed
    return finished("-".join(map(str, (options.name, *parts))), settings)


def figures(options, state):
    result = state.result
    sets = {
        "plain": SEED,
        "templates": PromptSet(result.templates),
        "words": result.words_only,
        "residual": result,
    }
    evaluated = scoring(state).on_test(list(sets.values()), with_linear_head=True)
    found = {name: row.h or row.base for name, row in zip(sets, evaluated.rows, strict=True)}
    if state.selection.novel:
        found |= {f"words, {side}": getattr(evaluated.rows[2], side) for side in ("base", "novel", "overall")}
        found |= {"plain, overall": evaluated.rows[0].overall, "residual, base": evaluated.rows[3].base}
    if options.carry_to:
        other = scoring(state, OTHER_MODEL, replace(state.settings, model=options.carry_to))
        found[f"words on {options.carry_to}"] = other.on_test([result.words_only]).rows[0].base
    return found | {"linear head": evaluated.linear_head}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "samples", type=lambda text: Path(text).absolute(), help="a folder of them, zipped or not"
    )
    parser.add_argument("--sets", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--llm", default="none")
    parser.add_argument("--descriptions", choices=("true", "shuffled", "none"), default="true")
    parser.add_argument("--shots", type=int, default=16)
    parser.add_argument("--novel", choices=("none", "half"), default="none", help="half gives H")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--carry-to", metavar="MODEL", help="also score the words there, only centred anew")
    parser.add_argument("--name", default="quality", help="begins the runs' names")
    parser.add_argument("--no-test", action="store_true", help="only search")
    options = parser.parse_args()
    for sample in options.sets:
        states = [searched(options, sample, seed) for seed in options.seeds]
        if all(states) and not options.no_test:
            rows = [figures(options, state) for state in states]
            cells = (f"{name} {fmean(row[name] for row in rows):.1f}" for name in rows[0])
            print(
                sample,
                *cells,
                "words by seed " + " ".join(f"{row['words']:.1f}" for row in rows),
                sep=" | ",
                flush=True,
            )


if __name__ == "__main__":
    main()
