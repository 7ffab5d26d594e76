from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from ipo_tui.analysis.linear_head import linear_head
from ipo_tui.errors import Cancelled
from ipo_tui.prompts.sets import ClassName

CLASSES, DIM = 4, 12
PENALTIES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4)
SCALE = 10.0
CENTRES = np.random.default_rng(0).normal(size=(CLASSES, DIM)) * 0.04
TEXTS = {f"a photo of c{index}": centre / np.linalg.norm(centre) for index, centre in enumerate(CENTRES)}


def draw(each, seed):
    """Classes that differ in quiet dimensions beside loud ones of noise, so that the penalty matters."""
    labels = np.repeat(np.arange(CLASSES), each)
    spread = np.where(np.arange(DIM) < 6, 0.02, 0.3)
    images = 1 + CENTRES[labels] + np.random.default_rng(seed).normal(size=(len(labels), DIM)) * spread
    return (images / np.linalg.norm(images, axis=1, keepdims=True)).astype(np.float32), labels


def scorer(examples):
    return SimpleNamespace(
        classes=[ClassName(f"c{index}", f"c{index}") for index in range(CLASSES)],
        logit_scale=SCALE,
        embed=lambda texts: np.array([TEXTS[each] for each in texts], np.float32),
        examples=lambda: examples,
    )


def scipy_accuracy(train, test, penalty):
    def features(images):
        return np.c_[images.astype(np.float64) - train[0].mean(0), np.ones(len(images))]

    def logits_of(images, flat):
        plain = SCALE * images @ np.array(list(TEXTS.values())).T
        return plain / 2 + features(images) @ flat.reshape(-1, CLASSES)

    inputs, truth = features(train[0]), np.eye(CLASSES)[train[1]]

    def objective(flat):
        logits = logits_of(train[0], flat)
        slope = (inputs.T @ (softmax(logits, 1) - truth)).ravel() + penalty * flat
        return -(truth * log_softmax(logits, 1)).sum() + penalty / 2 * flat @ flat, slope

    weights = minimize(objective, np.zeros((DIM + 1) * CLASSES), jac=True, method="BFGS").x
    return 100 * (logits_of(test[0], weights).argmax(1) == test[1]).mean()


def test_with_one_shot_it_is_scipys_logistic_regression_at_the_default_penalty():
    train, test = draw(1, 1), draw(250, 2)
    expected = scipy_accuracy(train, test, 1e-2)
    assert linear_head(scorer(train), None, scorer(test)) == pytest.approx(expected, abs=0.3)


def test_validation_images_choose_the_penalty():
    train, val, test = draw(16, 1), draw(200, 3), draw(250, 2)
    best = max(PENALTIES, key=lambda penalty: scipy_accuracy(train, val, penalty))
    expected = scipy_accuracy(train, test, best)
    assert expected > scipy_accuracy(train, test, 1e-2) + 3
    assert linear_head(scorer(train), scorer(val), scorer(test)) == pytest.approx(expected, abs=0.5)


def test_without_validation_images_the_shots_are_cross_validated():
    train, test = draw(16, 1), draw(250, 2)
    assert linear_head(scorer(train), None, scorer(test)) > scipy_accuracy(train, test, 1e-2) + 3


def test_the_fit_can_be_cancelled():
    def progress(doing):
        raise Cancelled

    with pytest.raises(Cancelled):
        linear_head(scorer(draw(4, 1)), None, scorer(draw(4, 2)), progress)


def test_test_labels_have_no_say_in_the_head():
    """One fixed head is right about each image under exactly one of the labellings."""
    train, (images, labels) = draw(8, 1), draw(50, 2)
    relabelled = [scorer((images, (labels + shift) % CLASSES)) for shift in range(CLASSES)]
    assert sum(linear_head(scorer(train), None, test) for test in relabelled) == pytest.approx(100)


def test_classes_with_one_image_or_none_do_not_stop_the_others():
    images, labels = draw(16, 1)
    test_images, test_labels = draw(50, 2)
    train = images[:33], labels[:33]  # 16, 16, 1 and 0 images
    test = test_images[test_labels < 2], test_labels[test_labels < 2]
    worst = min(scipy_accuracy(train, test, penalty) for penalty in PENALTIES)
    assert linear_head(scorer(train), None, scorer(test)) >= worst > 50
