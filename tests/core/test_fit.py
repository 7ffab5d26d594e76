import subprocess
import sys

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.metrics import roc_auc_score

from ipo_tui import api
from ipo_tui.analysis.coverage import wilson
from ipo_tui.core.classifier import Linear, unit
from ipo_tui.core.examples import PENALTY, Ridge, fit_examples, layer_weights, standardizing
from ipo_tui.core.shots import Shots
from ipo_tui.core.words import aurocs

CLASSES, DIM = 6, 48
LOOKS, TEXTURES, JUNK = (np.random.default_rng(seed).normal(size=(CLASSES, DIM)) for seed in (101, 102, 103))


def images(shots, seed, look=0.0, texture=0.0):
    """An embedding and a middle layer, each with so much of its class in it, and the labels."""
    random, labels = np.random.default_rng(seed), np.repeat(np.arange(CLASSES), shots)
    last, middle = random.normal(size=(2, len(labels), DIM))
    return [last + look * LOOKS[labels], 20 + middle + texture * TEXTURES[labels]], labels


def on_new_images(classifier, **signal):
    features, labels = images(200, 99, **signal)
    return 100 * np.mean(classifier.predict(features) == labels)


def shots_of(labels, groups=None, balanced=False):
    groups = np.arange(len(labels)) if groups is None else np.array(groups)
    return Shots(np.zeros((len(labels), 2), np.float32), np.array(labels), max(labels) + 1, groups, balanced)


def test_the_core_needs_no_torch_and_no_run():
    code = "import sys, ipo_tui.core; print(*(x for x in sys.modules if x.startswith(('torch', 'ipo_tui.'))))"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {each.split(".")[1] for each in modules} == {"core"}


def test_examples_learn_from_a_middle_layer_what_neither_the_words_nor_the_embedding_hold():
    features, labels = images(8, 0, texture=0.6)
    classifier = api.fit(features, labels, JUNK)
    assert on_new_images(classifier, texture=0.6) > 85
    assert classifier.words_accuracy < 40 < 80 < classifier.accuracy
    for without in (api.fit(features[0], labels, JUNK), api.fit(features, labels, JUNK, residual=False)):
        assert on_new_images(without, texture=0.6) < 25


@pytest.mark.parametrize("shots", [1, 2, 4])
def test_a_few_noisy_examples_do_not_spoil_names_that_work(shots):
    fits = [api.fit(*images(shots, seed, look=0.5), LOOKS) for seed in range(10)]
    features, labels = images(200, 99, look=0.5)
    plain = 100 * np.mean((features[0] @ unit(LOOKS).T).argmax(1) == labels)
    assert np.mean([on_new_images(each, look=0.5) for each in fits]) > plain - 2 > 90


def test_descriptions_and_any_labels_go_in_by_name():
    features, labels = images(1, 0, look=0.6)
    sentences = {f"kind {each}": [JUNK[each], LOOKS[each]] for each in range(CLASSES)}
    classifier = api.fit(features[0].tolist(), list(sentences), sentences, logit_scale=10)
    features, labels = images(50, 1, look=0.6)
    assert (
        np.mean(np.array(classifier.predict(3 * features[0])) == [f"kind {each}" for each in labels]) > 0.85
    )
    assert classifier.accuracy is None


def test_the_estimate_and_the_probabilities_hold_on_new_images():
    fits = [api.fit(*images(16, seed, 0.25, 0.3), JUNK) for seed in range(12)]
    truth = np.mean([on_new_images(each, look=0.25, texture=0.3) for each in fits])
    assert 50 < truth < 90
    assert np.mean([each.accuracy for each in fits]) == pytest.approx(truth, abs=3.5)
    features, _ = images(200, 99, 0.25, 0.3)
    assert np.mean([100 * each.probabilities(features).max(1) for each in fits]) == pytest.approx(
        truth, abs=5
    )


def test_frames_of_one_object_go_out_together_and_count_once():
    objects, labels = images(4, 0, 0.25, 0.25)
    groups, random = np.repeat(np.arange(len(labels)), 6), np.random.default_rng(0)
    frames = [(x[groups] + random.normal(size=(len(groups), DIM)) / 20).astype("f4") for x in objects]
    assert api.fit(frames, labels[groups], JUNK).accuracy == 100
    classifier = api.fit(frames, labels[groups], JUNK, groups=groups)
    low, high = wilson(classifier.accuracy / 100 * len(labels), len(labels))
    assert low < on_new_images(classifier, look=0.25, texture=0.25) < high < 90
    words = Linear(np.zeros((CLASSES, DIM), "f4"), np.zeros(CLASSES, "f4"))
    _, held = fit_examples(
        Shots(frames[0], labels[groups], CLASSES, groups), frames, words, lambda _: words, 0
    )
    assert held.observations == pytest.approx(len(labels))


@pytest.mark.parametrize("shots", [5, 40], ids=["fewer images than features", "more"])
@pytest.mark.parametrize("depth", [0, 0.75, 1])
def test_the_ridge_without_a_fold_is_scikit_learns_on_the_rest(shots, depth):
    layers, labels = images(shots, 0, 0.3, 0.3)
    layers, labels = [each[3:].astype("f4") for each in layers], labels[3:]
    shots, held = shots_of(labels, balanced=True), np.arange(len(labels)) % 4 == 0
    targets = np.eye(CLASSES, dtype="f4")[labels]
    [ours] = Ridge(layers, shots).fits(targets, held, [depth])
    means, factors = standardizing(layers)
    inputs = (np.hstack(layers) - means) * factors * np.sqrt(layer_weights(layers, depth))
    weights = shots.shares * len(labels)
    theirs = linear_model.Ridge(PENALTY).fit(inputs[~held], targets[~held], weights[~held])
    np.testing.assert_allclose(ours.logits(np.hstack(layers)), theirs.predict(inputs), atol=1e-3)


def test_a_class_without_images_is_still_found_by_its_name():
    features, labels = images(8, 0, look=0.6)
    classifier = api.fit([each[labels > 0] for each in features], labels[labels > 0], LOOKS)
    features, labels = images(100, 1, look=0.6)
    right = classifier.predict(features) == labels
    assert right[labels == 0].mean() > 0.7
    assert right[labels > 0].mean() > 0.85


def test_copies_of_one_image_give_finite_probabilities():
    features = [np.ones((4, DIM)), np.ones((4, DIM))]
    assert np.isfinite(api.fit(features, [0, 0, 1, 1], JUNK[:2]).probabilities(images(1, 0)[0])).all()


def test_every_fold_holds_whole_groups_and_leaves_each_class_an_image():
    random = np.random.default_rng(0)
    for seed in range(50):
        groups = random.integers(0, 30, 60)
        labels = random.integers(0, 5, 30)[groups]
        folds = np.array(list(shots_of(labels, groups).folds(4, seed)))
        assert folds.sum(0).max() == 1
        for held in folds:
            assert set(groups[held]).isdisjoint(groups[~held])
            assert set(labels[~held]) == set(labels)


def test_the_patches_of_one_image_share_a_fold_and_a_classs_only_image_is_never_held_out():
    shots = shots_of([0, 0, 1, 0, 1, 1, 0, 2, 2], [0, 0, 0, 1, 1, 1, 2, 2, 2])
    assert shots.observed.tolist() == [3, 2, 1]
    assert sorted(np.flatnonzero(each).tolist() for each in shots.folds(4, 1)) == [[0, 1, 2], [3, 4, 5]]


def test_auroc_is_scikit_learns_with_ties():
    embeddings, labels = np.random.default_rng(0).integers(0, 4, (40, 2)).astype("f4"), np.arange(40) % 3
    found = aurocs(Shots(embeddings, labels, 4, np.arange(40)), np.eye(2, dtype="f4"), np.array([1, 3]))
    assert found[0] == pytest.approx(roc_auc_score(labels == 1, embeddings[:, 0]))
    assert np.isnan(found[1])


@pytest.mark.parametrize(
    ("features", "labels", "sentences", "cause"),
    [
        (np.ones((2, 3)), [0], np.eye(3), "a label"),
        (np.ones((2, 3)), [0, "cat"], np.eye(3), "'cat' has no sentences"),
        (np.ones((2, 4)), [0, 1], np.eye(3), "as wide as"),
        ([np.ones((2, 3)), np.ones((1, 3))], [0, 1], np.eye(3), "a row for each image"),
        (np.full((2, 3), np.nan), [0, 1], np.eye(3), "NaN"),
    ],
)
def test_arguments_that_do_not_fit_together_are_named(features, labels, sentences, cause):
    with pytest.raises(ValueError, match=cause):
        api.fit(features, labels, sentences)


@pytest.mark.parametrize("shots", [1, 8])
def test_classes_without_images_do_not_take_those_of_the_others(shots):
    features, labels = images(shots, 0, look=0.25, texture=1)
    classifier = api.fit([x[labels < 3] for x in features], labels[labels < 3], LOOKS, logit_scale=20)
    features, labels = images(100, 1, look=0.25, texture=1)
    right = classifier.predict(features) == labels
    assert right[labels < 3].mean() > 2 / 3
    assert shots == 1 or classifier.accuracy == pytest.approx(100 * right[labels < 3].mean(), abs=10)


def test_rare_classes_neither_remove_the_estimate_nor_crowd_its_first_folds():
    assert len(list(shots_of([0] * 100 + [1] * 100 + [2, 3, 4]).folds(8, 0))) == 8
    labels = np.array([0] * 800 + list(range(1, 41)) * 2)
    assert [(labels[held] > 0).sum() for held in shots_of(labels).folds(8, 0)] == [10] * 8
