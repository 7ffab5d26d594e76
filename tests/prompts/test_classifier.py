from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from ipo_tui.core.classifier import Linear
from ipo_tui.core.examples import Examples
from ipo_tui.prompts.classifier import Reference, classifier_of, packed, unpacked
from ipo_tui.prompts.sets import SEED, Centring, ClassName, PromptSet, Sentence
from tests.search.world import World

WORLD = World({"ana": "red fur", "bo": "green scales"}, 6)
CENTRED = PromptSet(
    ("a photo of <CLASS>", "a <CLASS> toy"),
    (Sentence("ana", "<CLASS> with red fur", 1.5), Sentence("bo", "red", -0.4)),
    Centring(0.3, (("ana", 0.7), ("bo", -0.7))),
)


def scores(prompt_set, classes=WORLD.classes):
    reference = Reference(WORLD.images, tuple(WORLD.classes[each].label for each in WORLD.labels))
    classifier = classifier_of(prompt_set, classes, WORLD.embed, WORLD.logit_scale, lambda: reference)
    return classifier.logits(WORLD.images)


def test_a_centred_set_compiles_to_the_manuals_formula():
    np.testing.assert_allclose(
        log_softmax(scores(CENTRED), axis=1), WORLD._log_probabilities(CENTRED), atol=1e-4
    )


def test_novel_classes_rank_among_themselves_as_if_nothing_were_centred():
    novel = World({"cy": "cy", "di": "di"}, 1)
    said = (Sentence("cy", "fur", 0.25),)
    whole = scores(CENTRED.with_sentences(CENTRED.sentences + said), (*WORLD.classes, *novel.classes))
    plain = novel._log_probabilities(PromptSet(CENTRED.templates, said), WORLD.images)
    np.testing.assert_allclose(log_softmax(whole[:, 2:], axis=1), plain, atol=1e-4)
    np.testing.assert_allclose(whole[:, :2], scores(CENTRED), atol=1e-5)


def test_a_novel_class_stays_in_reach_however_large_the_fitted_logits_are():
    far = replace(CENTRED, centring=Centring(0.3, (("ana", 100.0), ("bo", 100.0))))
    classes = (*WORLD.classes, ClassName("cy", "cy"))
    near = replace(far, centring=Centring(0.3, (("ana", 0.0), ("bo", 0.0))))
    np.testing.assert_allclose(scores(far, classes) - 100, scores(near, classes), atol=1e-3)


def test_a_stored_set_with_a_discriminant_gives_the_logits_that_it_gave_when_it_was_stored():
    stored = replace(CENTRED, centring=replace(CENTRED.centring, residual=0.7))
    found = scores(stored, (*WORLD.classes, ClassName("cy", "cy")))[[0, 11]]
    np.testing.assert_allclose(found, [[1.456, -1.0336, 6.2845], [-1.6792, 0.1242, -0.0401]], atol=2e-4)


def test_stored_examples_give_the_logits_of_the_fitted_ones_though_the_features_lie_far_from_zero():
    random = np.random.default_rng(0)
    features = (50 + random.normal(size=(20, 300))).astype(np.float32)
    linear = Linear(random.normal(size=(2, 300)).astype(np.float32) * 1e5, np.zeros(2, np.float32))
    stored = packed(Examples((0, 2), linear, 0.5, 1.0, 0.25), "abc", features.mean(0), "", "")
    found = unpacked(stored)
    assert (found.labels, found.share, found.lead, found.depth) == (("a", "c"), 0.5, 1.0, 0.25)
    assert abs(found.linear.logits(features) - linear.logits(features)).max() < 2e-3 * 1e5 * 300**0.5


def test_sources_leave_a_sets_key_alone_and_centring_changes_it():
    plain = SEED.with_sentences([Sentence("a", "fur", 0.5)])
    assert SEED.with_sentences([Sentence("a", "fur", 0.5, "llm")]).key == plain.key
    assert replace(plain, centring=CENTRED.centring).key != plain.key
