import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ipo_tui.core.classifier import unit
from ipo_tui.prompts.classifier import Reference
from ipo_tui.prompts.decision import Decision, Novelty

DIM = 48
AXES = np.eye(DIM)


def cluster(centre, count, spread, seed):
    return unit(centre + spread * np.random.default_rng(seed).normal(size=(count, DIM)))


def decision(groups, labels="ab", keep=0.95, temperature=1.0, least=0.0):
    owners = [label for label, images in groups.items() for _ in images]
    reference = Reference.of(np.vstack(list(groups.values())), owners)
    return Decision.of(reference, list(labels), temperature, keep, least)


def known(made, images, label=0):
    return made.decide(images, np.eye(len(made.limits))[[label] * len(images)]).known.mean()


def test_an_image_that_differs_only_in_the_middle_layers_is_not_known():
    random = np.random.default_rng(0)
    features = (np.ones(2 * DIM) + random.normal(0, 0.1, (60, 2 * DIM))).astype(np.float32)
    train, own = features[:40], features[40:]
    foreign = np.hstack([own[:, :DIM], -own[:, DIM:]])
    made = Decision.of(Reference.of(train, ["a"] * 40, DIM), ["a"], 1.0, 0.95, 0.0)
    logits = np.zeros((20, 1), np.float32)
    assert made.decide(own, logits).known.mean() >= 0.8
    assert not made.decide(foreign, logits).known.any()


def test_the_distance_is_the_mean_of_two_each_to_a_clusters_mean_over_its_own_spacing():
    clusters = [cluster(AXES[i], 4, 0.01 * (i + 1), i) for i in range(4)]
    images = cluster(AXES[0], 1500, 0.2, 1)
    spacing = [np.diag(cdist(each, each.sum(0) - each, "cosine")).mean() for each in clusters]
    expected = np.sort(cdist(images, [each.mean(0) for each in clusters], "cosine") / spacing)[:, :2].mean(1)
    assert Novelty.of(np.vstack(clusters)).distances(images) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("count", [1, 2, 3, 7, 50])
def test_no_anchor_is_one_images_embedding_even_beside_an_outlier_or_its_copies(count):
    images = np.vstack([cluster(AXES[0], count, 0.1, 0), *[cluster(AXES[1], 1, 0.1, 1)] * 4])
    assert (decision({"a": images}).novelty.anchors @ images.T).max() < 0.96


@pytest.mark.parametrize("keep", [0.7, 0.95])
def test_it_keeps_the_share_that_was_set_of_new_images_though_training_images_are_copied(keep):
    groups = {label: cluster(AXES[i], 200, 0.05, i).repeat(2, 0) for i, label in enumerate("ab")}
    for images in groups.values():
        images[::4] = cluster(images[::4], 100, 0.005, 3)  # saved again, and not quite the same
    made = decision(groups, keep=keep)
    assert known(made, cluster(AXES[1], 2000, 0.05, 7)) == pytest.approx(keep, abs=0.06)
    assert known(made, cluster(AXES[2], 200, 0.05, 8)) == 0


def test_a_varied_class_does_not_open_the_door_beside_a_uniform_one():
    groups = {"a": cluster(AXES[0], 40, 0.02, 0), "b": cluster(AXES[1], 40, 0.15, 1)}
    foreign = cluster(AXES[0] + 0.6 * AXES[2], 100, 0.02, 2)
    nearest = cdist(foreign, groups["a"], "cosine").min(1)
    assert nearest.max() < np.sort(cdist(groups["b"], groups["b"], "cosine"))[:, 1].min()
    assert known(decision(groups), foreign) == 0


def test_a_novel_class_is_known_as_far_out_as_the_base_classes_lie_apart():
    groups = {label: cluster(2 * AXES[0] + AXES[i], 20, 0.06, i) for i, label in enumerate("abcd", 1)}
    made, sibling = decision(groups, "abcde"), cluster(2 * AXES[0] + AXES[5], 200, 0.06, 5)
    assert (known(made, sibling, 0), known(made, cluster(AXES[9], 50, 0.03, 6), 4)) == (0, 0)
    assert known(made, sibling, 4) > 0.8
    assert "1 has no training images" in made.notes[0]


@pytest.mark.parametrize(("count", "keep"), [(0, 0.95), (1, 0.95), (3, 0.95), (40, 1.0)])
def test_with_too_few_images_or_all_kept_every_image_is_known(count, keep):
    made = (
        decision({"a": cluster(AXES[0], count, 0.02, 0)}, "a", keep)
        if count
        else Decision.of(Reference(np.zeros((0, DIM), np.float32), ()), ["a"], 1.0, keep, 0.0)
    )
    assert known(made, cluster(AXES[1], 9, 0.02, 1)) == 1
    assert bool(made.notes) == (keep < 1)


def test_an_image_is_accepted_when_it_is_known_and_probable_enough():
    made = decision({"a": cluster(AXES[0], 30, 0.05, 0)}, temperature=2.0, least=0.8)
    logits = np.array([[4.0, 0], [2, 0], [900, 0]])
    verdicts = made.decide(unit(AXES[[0, 0, 1]]), logits)
    assert verdicts.probability == pytest.approx(softmax(logits / 2, axis=1)[:, 0])
    assert (verdicts.known.tolist(), verdicts.accepted.tolist()) == (
        [True, True, False],
        [True, False, False],
    )
