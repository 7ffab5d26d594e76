from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ipo_tui.prompts.classifier import Reference, compile_set, discriminant, logits
from ipo_tui.prompts.sets import SEED, Centring, ClassName, PromptSet, Sentence
from tests.search.stages.world import World

WORLD = World({"ana": "red fur", "bo": "green scales"}, 6)
CENTRED = PromptSet(
    ("a photo of <CLASS>", "a <CLASS> toy"),
    (Sentence("ana", "<CLASS> with red fur", 1.5), Sentence("bo", "red", -0.4)),
    Centring(0.3, (("ana", 0.7), ("bo", -0.7))),
)


def scores(prompt_set, classes=WORLD.classes):
    reference = Reference(WORLD.images, tuple(WORLD.classes[each].label for each in WORLD.labels))
    return logits(compile_set(prompt_set, classes, WORLD.embed, WORLD.logit_scale, reference), WORLD.images)


def test_a_centred_set_compiles_to_the_manuals_formula():
    np.testing.assert_allclose(log_softmax(scores(CENTRED), axis=1), WORLD._log_chances(CENTRED), atol=1e-4)


def test_novel_classes_rank_among_themselves_as_if_nothing_were_centred():
    novel = World({"cy": "cy", "di": "di"}, 1)
    said = (Sentence("cy", "fur", 0.25),)
    whole = scores(CENTRED.with_sentences(CENTRED.sentences + said), (*WORLD.classes, *novel.classes))
    plain = novel._log_chances(PromptSet(CENTRED.templates, said), WORLD.images)
    np.testing.assert_allclose(log_softmax(whole[:, 2:], axis=1), plain, atol=1e-4)
    np.testing.assert_allclose(whole[:, :2], scores(CENTRED), atol=1e-5)


def test_a_novel_class_stays_in_reach_however_large_the_fitted_logits_are():
    far = replace(CENTRED, centring=Centring(0.3, (("ana", 100.0), ("bo", 100.0))))
    classes = (*WORLD.classes, ClassName("cy", "cy"))
    near = replace(far, centring=Centring(0.3, (("ana", 0.0), ("bo", 0.0))))
    np.testing.assert_allclose(scores(far, classes) - 100, scores(near, classes), atol=1e-3)


def test_with_many_images_the_discriminant_is_scikit_learns():
    random, labels = np.random.default_rng(0), np.arange(3000) % 3
    images = ((random.normal(size=(3000, 4)) + np.eye(4)[labels]) @ random.normal(size=(4, 4))).astype("f4")
    ours = logits(discriminant(images, labels, 3), images).argmax(1)
    assert (ours == LinearDiscriminantAnalysis().fit(images, labels).predict(images)).mean() > 0.98


def test_sources_leave_a_sets_key_alone_and_centring_changes_it():
    plain = SEED.with_sentences([Sentence("a", "fur", 0.5)])
    assert SEED.with_sentences([Sentence("a", "fur", 0.5, "llm")]).key == plain.key
    assert replace(plain, centring=CENTRED.centring).key != plain.key
    with pytest.raises(ValueError, match="centred"):
        CENTRED.terms(WORLD.classes[0])
