"""Tags beside the plain prompt and logistic regressions; and boxes beside the same crops in class folders.

Its runs are ordinary ones under IPO_TUI_HOME, with the default model and no LLM.
"""

import argparse
import csv
import random
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
from samples import after, scoring
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from ipo_tui.data.crops import file_and_box, file_of
from ipo_tui.data.images import load_image
from ipo_tui.data.readers.layouts import read_catalog
from ipo_tui.data.selector import select
from ipo_tui.operations.search import Go
from ipo_tui.prompts.protocols import silent
from ipo_tui.prompts.sets import SEED
from ipo_tui.prompts.tags import TagRule
from ipo_tui.run.creation import create_run
from ipo_tui.search.estimate import estimator_of
from ipo_tui.settings import Settings

SHOTS, TESTED, AT_RANDOM = 16, 8, 124  # training and test images for each tag, and further test images
MOST_BOXES = 16  # of a class
WRONG, LOOKED_AT, PLANTINGS = 0.05, 0.10, 10


def finished(dataset):
    settings = Settings(str(dataset), llm="none")
    return after(create_run(settings, select(settings)), Go(auto=True))


def write_table(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def poster_sample(folder, scratch):
    """A table with 16 training images drawn for each genre that has 32 or more, and test images."""
    with (folder / "train.csv").open() as file:
        rows = list(csv.DictReader(file))
    genres = [name for name in list(rows[0])[2:] if sum(row[name] == "1" for row in rows) >= 2 * SHOTS]
    rows = [row for row in rows if any(row[name] == "1" for name in genres)]
    random.Random(1).shuffle(rows)
    drawn = []
    for split, count in (("train", SHOTS), ("test", TESTED)):
        for genre in genres:
            for row in [row for row in rows if row[genre] == "1"][:count]:
                rows.remove(row)
                drawn.append((split, row))
    drawn += [("test", row) for row in rows[:AT_RANDOM]]
    cells = (
        (folder / f"Images/{x['Id']}.jpg", split, "|".join(g for g in genres if x[g] == "1"))
        for split, x in drawn
    )
    return write_table(scratch / "posters.csv", ("path", "split", "tags"), cells)


def tags(folder, scratch):
    state = finished(poster_sample(folder, scratch))
    own = scoring(state)
    train, test = own.scorers.train, own.all_on_test()
    print(f"{len(state.classes)} tags, {len(train.targets())} training and {len(test.targets())} test images")

    def show(name, logits):
        print(f"{100 * average_precision_score(test.targets(), logits):5.1f}  {name}")

    show(SEED.text, plain := test.logits(SEED))
    show("the same, as a softmax over the tags", plain - np.logaddexp.reduce(plain, axis=1, keepdims=True))
    for strength in (1, 10, 100):
        fits = (
            LogisticRegression(C=strength, max_iter=1000).fit(train.layers()[0], y) for y in train.targets().T
        )
        show(
            f"logistic regressions, C = {strength}",
            np.array([x.decision_function(test.layers()[0]) for x in fits]).T,
        )
    show("the run's words alone", test.logits(state.result))
    show("with examples", logits := test.beside(state.examples).logits(state.result))
    print(f"The run's estimate: {state.estimate}")
    shares = TagRule.of(state.estimated.tags).calibration.probabilities(logits)
    for low, high in ((0, 0.1), (0.1, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 1)):
        cells = (low < shares) & (shares <= high)
        print(
            f"{cells.sum():5} cells at {shares[cells].mean():.2f}: {test.targets()[cells].mean():.2f} present"
        )


def boxes(folder, scratch):
    catalog, counts, rows = read_catalog(str(folder), silent), Counter(), []
    for entry in random.Random(1).sample(catalog.entries, len(catalog.entries)):
        counts[entry.label] += 1
        if counts[entry.label] <= MOST_BOXES:
            file, box = file_and_box(catalog.root / entry.path)
            rows.append((file, entry.label, *box))
    state = finished(write_table(scratch / "boxes.csv", ("path", "label", "x", "y", "w", "h"), rows))
    selection = state.selection
    for side in ("train", "test"):
        for number, sample in enumerate(getattr(selection, side)):
            path = scratch / "folders" / side / selection.classes[sample.label].label / f"{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            load_image(Path(selection.root, sample.path)).save(path)
    print(
        f"{len(state.classes)} classes, {len(selection.train)} training and {len(selection.test)} test crops"
    )
    assert {file_of(x.path) for x in selection.train}.isdisjoint(file_of(x.path) for x in selection.test)
    for name, run in (("boxes", state), ("class folders", finished(scratch / "folders"))):
        figures = scoring(run).on_test([run.result], examples=run.examples).rows[0]
        print(f"{figures.base:5.1f}  {name}; words alone {figures.words_only.base:.1f}")
    found = [found_by_audit(state, random.Random(seed)) for seed in range(PLANTINGS)]
    print(
        f"The audit's first tenth holds {100 * fmean(found):.1f}% of the planted labels: {np.round(found, 2)}"
    )


def found_by_audit(state, draws):
    train, classes = list(state.selection.train), range(len(state.classes))
    rows = draws.sample(range(len(train)), round(WRONG * len(train)))
    for row in rows:
        train[row] = replace(train[row], label=draws.choice([x for x in classes if x != train[row].label]))
    planted = replace(state, edited=replace(state.selection, train=tuple(train)))
    scorers = scoring(planted).scorers
    first = {each.path for each in estimator_of(planted, scorers).suspects()[: round(LOOKED_AT * len(train))]}
    return fmean(train[row].path in first for row in rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("tags", "boxes"))
    parser.add_argument(
        "folder", type=Path, help="the posters, with train.csv and Images/; or any set of boxes"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        {"tags": tags, "boxes": boxes}[args.what](args.folder.absolute(), Path(temporary))
