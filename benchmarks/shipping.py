"""What "none of these" keeps and turns away, and how well `probability` is calibrated, on test images.

It uses the runs of quality.py, and makes those that are missing. Beside each figure, in brackets, stands its
baseline: the plain distance to the nearest training image, or `confidence`.
"""

import argparse
from pathlib import Path
from statistics import fmean

import numpy as np
from quality import SAMPLES, searched
from samples import LOADED
from scipy.special import softmax

from ipo_tui.prompts.classifier import Reference
from ipo_tui.prompts.decision import Decision, limit
from ipo_tui.prompts.protocols import silent
from ipo_tui.search.result import Result

KEEP, BINS, MOST_CLASSES = 0.95, 15, 20


def test_images(state):
    embedder, test = LOADED.embedder_for(state.settings, silent), state.selection.test
    labels = np.array([state.classes[each.label].label for each in test])
    return embedder.features(Path(state.selection.root), test), labels


def kept_by_nearest(train, images):
    among = 1 - train @ train.T + 9 * np.eye(len(train))
    return 100 * np.mean((1 - images[:, : train.shape[1]] @ train.T).min(1) <= limit(among.min(1), KEEP))


def kept(decision, images, label):
    return 100 * np.mean(decision.novelty.distances(images) <= decision.limits[label])


def calibration_error(probabilities, right):
    bins = np.minimum((probabilities * BINS).astype(int), BINS - 1)
    return np.abs(np.bincount(bins, probabilities - right)).sum() / len(right)


def without(reference, gone):
    """The training images of the other classes, and a decision whose label 1 is novel."""
    rows = ~np.isin(reference.labels, gone)
    rest = Reference(reference.images[rows], tuple(np.array(reference.labels)[rows]), reference.middle[rows])
    return rest.images, Decision.of(rest, [rest.labels[0], gone[0]], 1.0, KEEP, 0.0)


def figures(state, own, truth, others):
    embedder, labels = LOADED.embedder_for(state.settings, silent), [each.label for each in state.classes]
    result = Result(embedder, state)
    reference, decision, (weights, offsets) = result.reference, result.decision, result.classifier.linear
    train, logits = reference().images, own @ weights.T + offsets
    verdicts = decision.decide(own, logits)
    right = np.array(labels)[verdicts.label] == truth
    away = {
        name: (
            100 - 100 * decision.decide(x, x @ weights.T + offsets).known.mean(),
            100 - kept_by_nearest(train, x),
        )
        for name, x in others.items()
    }
    held = []
    for label in labels[:: -(-len(labels) // MOST_CLASSES)]:
        (rest, made), images = without(reference(), [label]), own[truth == label]
        held.append((100 - kept(made, images, 0), 100 - kept_by_nearest(rest, images)))
    novel = labels[(len(labels) + 1) // 2 :]
    _, half = without(reference(), novel)
    return {
        "keeps": (100 * verdicts.known.mean(), kept_by_nearest(train, own)),
        "turns away": np.mean(list(away.values()), 0),
        "a held-out class": np.mean(held, 0),
        "ECE": [calibration_error(x, right) for x in (verdicts.probability, softmax(logits, axis=1).max(1))],
        # Here the baseline is the base classes' limit.
        "novel half kept": [kept(half, own[np.isin(truth, novel)], label) for label in (1, 0)],
        "with foreign turned away": [
            100 - fmean(kept(half, x, label) for x in others.values()) for label in (1, 0)
        ],
    }, away


def line(name, pairs):
    cells = (
        f"{key} {a:.{3 if key == 'ECE' else 1}f} ({b:.{3 if key == 'ECE' else 1}f})"
        for key, (a, b) in pairs.items()
    )
    print(name, *cells, sep=" | ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=lambda text: Path(text).absolute(), help="a folder of them")
    parser.add_argument("--sets", nargs="+", default=SAMPLES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--name", default="quality", help="begins the runs' names")
    parser.set_defaults(llm="none", descriptions="none", model="siglip2")
    options = parser.parse_args()
    states = {sample: searched(options, sample, options.seed) for sample in options.sets}
    tests, rows = {sample: test_images(state) for sample, state in states.items()}, []
    for sample, state in states.items():
        row, away = figures(
            state, *tests[sample], {name: x for name, (x, _) in tests.items() if name != sample}
        )
        rows.append(row)
        line(sample, row)
        line("    turns away of", away)
    line("mean", {key: np.mean([row[key] for row in rows], 0) for key in rows[0]})


if __name__ == "__main__":
    main()
