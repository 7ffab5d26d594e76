"""The method for tags, on arrays."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from ipo_tui.core.classifier import Linear, unit
from ipo_tui.core.tags import TaggedShots, average_precisions, calibration, doubts, fit_tags
from ipo_tui.core.words import Hyperparameters, Offers, Pool, fit_words
from ipo_tui.prompts.tags import likeliest_sets

TAGS, DIM = 4, 24
DIRECTIONS = np.eye(TAGS, DIM, dtype=np.float32)
WORDS = Linear(10 * unit(DIRECTIONS + np.roll(DIRECTIONS, TAGS, 1)), np.zeros(TAGS, np.float32))  # half right


def shots(count, seed):
    random = np.random.default_rng(seed)
    targets = (random.random((count, TAGS)) < 0.3).astype(np.float32)
    images = unit(targets @ DIRECTIONS + 0.4 * random.normal(size=(count, DIM)).astype(np.float32) + 0.3)
    return TaggedShots(images, targets.argmax(1), TAGS, np.arange(count), targets=targets)


def fitted(own):
    examples, held = fit_tags(own, [own.images], WORDS, lambda _: WORDS, seed=1)
    return examples.beside(range(TAGS), WORDS), held


def test_average_precision_is_scikit_learns_with_ties_and_without_uncertain_cells():
    random = np.random.default_rng(0)
    scores, targets = random.integers(0, 6, (50, 3)), random.choice([0, 1, np.nan], (50, 3))
    expected = [
        100 * average_precision_score(y[y >= 0], x[y >= 0]) for x, y in zip(scores.T, targets.T, strict=True)
    ]
    assert average_precisions(scores, targets) == pytest.approx(expected)


def test_examples_beat_the_words_and_the_held_out_pass_foretells_and_calibrates_new_images():
    (classifier, held), new = fitted(shots(200, 0)), shots(2000, 1)
    logits = classifier.logits(new.images)
    assert new.figure(logits) > new.figure(WORDS.logits(new.images)) + 5
    low, high = held.interval()
    assert low < new.figure(logits) < high < low + 15
    calibrated = calibration(held.logits, held.shots.targets)
    shares = calibrated.probabilities(logits)
    for least, most in ((0, 0.2), (0.2, 0.6), (0.6, 1)):
        rows = (least < shares) & (shares <= most)
        assert new.targets[rows].mean() == pytest.approx(shares[rows].mean(), abs=0.06)
    assert calibrated.onto(classifier).logits(new.images) == pytest.approx(
        calibrated.logits(logits), abs=1e-3
    )


def test_the_held_out_pass_finds_nothing_in_shuffled_tags():
    own = shots(120, 0)
    _, held = fitted(replace(own, targets=shots(120, 5).targets))
    assert held.shots.figure(held.logits) < 40  # a tag's rate is 30


def test_an_uncertain_cell_is_neither_present_nor_absent():
    own, new = shots(120, 0), shots(500, 1)
    hidden = (own.targets[:, 0] == 1) & (np.arange(120) % 3 > 0)
    figures, weights = {}, {}
    for name, value in (("uncertain", np.nan), ("absent", 0)):
        changed = replace(own, targets=own.targets.copy())
        changed.targets[hidden, 0] = value
        figures[name] = average_precisions(fitted(changed)[0].logits(new.images), new.targets)[0]
        pool = Pool(0 * WORDS.weights, DIRECTIONS, Offers.of(np.arange(TAGS)))
        weights[name] = fit_words(changed, pool, Hyperparameters()).weights
    assert figures["uncertain"] > figures["absent"] + 1
    assert weights["uncertain"][0] > weights["absent"][0] + 0.3
    assert weights["uncertain"][1:] == pytest.approx(weights["absent"][1:], abs=0.02)


def test_a_rare_tag_that_cannot_be_seen_casts_no_doubt_on_its_labels():
    random = np.random.default_rng(0)
    targets = (random.random((300, 2)) < 0.05).astype(np.float32)
    logits = random.normal(size=(300, 2)).astype(np.float32) + targets * [0, 6]
    wrong = np.flatnonzero(targets[:, 1] == 0)[0]
    targets[wrong, 1], logits[wrong, 1] = 1, -1
    found = doubts(logits, targets)
    assert (found[:, 0].max() < 0.5, found[:, 1].argmax(), found.max() > 0.5) == (True, wrong, True)


def test_the_likeliest_sets_of_tags_come_first():
    labels, shares = zip(*likeliest_sets(["cat", "dog"], np.array([0.9, 0.4]), 3), strict=True)
    assert (labels, shares) == (("cat", "cat|dog", "(none)"), pytest.approx((0.54, 0.36, 0.06)))
