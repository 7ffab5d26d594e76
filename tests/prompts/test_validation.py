import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipo_tui.prompts.sets import ClassName, PromptSet, Sentence
from ipo_tui.prompts.validation import Validator
from tests.prompts.words import tokenize

CLASSES = [ClassName("c", "cat"), ClassName("d", "great white dog")]
VALIDATOR = Validator(tokenize, CLASSES)
PLAIN = PromptSet.of("a <CLASS>")


@pytest.mark.parametrize(
    ("prompt_set", "problem"),
    [
        (PromptSet.of("a " * 9 + "<CLASS>"), None),
        (PromptSet.of("a " * 10 + "<CLASS>"), "too long: 13 tokens, and the model reads 12"),
        (PromptSet.of("<CLASS>" + "a" * 4000), "too long: over 4,000 characters"),
        (PromptSet.of("an aerial view"), "no <CLASS>"),
        (PromptSet(("a <CLASS>", "a view")), "no <CLASS>"),
        (PromptSet.of(""), "empty"),
        (PromptSet(()), "empty"),
        (PLAIN.with_sentences([Sentence("c", "a " * 11 + "<CLASS>", -0.2)]), None),
        (PLAIN.with_sentences([Sentence("d", "a " * 11 + "<CLASS>", 1)]), "too long: 14 tokens"),
        (PLAIN.with_sentences([Sentence("x", "fur", 1)]), "no class has the label 'x'"),
        (PLAIN.with_sentences([Sentence("c", "fur", 1)] * 9), "'c' has 9 sentences, and the limit is 8"),
        (PLAIN.with_sentences([Sentence("c", "fur", 0)]), "a sentence's weight"),
        (PLAIN.with_sentences([Sentence("c", "fur", float("nan"))]), "a sentence's weight"),
    ],
)
def test_a_set_is_judged_with_the_longest_name_that_it_will_hold(prompt_set, problem):
    found = VALIDATOR.problem(prompt_set)
    assert found is None if problem is None else found.startswith(problem)


@given(st.lists(st.sampled_from(["a", "photo", "<CLASS>"]), max_size=14))
def test_a_template_is_valid_exactly_when_it_has_the_placeholder_and_fits_every_class(words):
    length = len(words) + 2 * words.count("<CLASS>")
    valid = "<CLASS>" in words and length <= 12
    assert (VALIDATOR.problem(PromptSet.of(" ".join(words))) is None) == valid


def test_sets_that_tokenize_alike_share_a_fingerprint_and_others_do_not():
    fur, paws = Sentence("c", "fur", 1), Sentence("d", "paws", 0.5)
    one = PromptSet(("a <CLASS>", "the <CLASS>"), (fur, paws))
    same = PromptSet(("The <CLASS>", "A <CLASS>"), (paws, Sentence("c", "FUR", 1.0)))
    others = [
        PromptSet(one.templates),
        PromptSet(("a <CLASS>", "<CLASS> the"), one.sentences),
        one.with_sentences([fur, Sentence("d", "paws", -0.5)]),
        one.with_sentences([fur, Sentence("c", "paws", 0.5)]),
    ]
    assert VALIDATOR.fingerprint(one) == VALIDATOR.fingerprint(same)
    assert len(set(map(VALIDATOR.fingerprint, [one, *others]))) == 5


def test_rewording_a_class_changes_no_fingerprint():
    reworded = Validator(tokenize, [ClassName("c", "a very small tabby")])
    assert reworded.fingerprint(PLAIN) == VALIDATOR.fingerprint(PLAIN)
