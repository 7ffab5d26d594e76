"""Names and digests that are in users' files. The expected values never change."""

from ipo_tui.data.sheets import Panel
from ipo_tui.prompts.scores import ModelFacts
from ipo_tui.prompts.sets import Centring, PromptSet, Sentence
from ipo_tui.run.codec import encode
from ipo_tui.stored import identity, stored
from ipo_tui.vision.patch_tower import CLASS_TOKEN


def test_a_prompt_sets_key():
    templates, sentence = ("a <CLASS>", "it's “<CLASS>”"), Sentence("x", "red", 0.5, "llm", True)
    centred = PromptSet(templates, (sentence, sentence), Centring(0.5, (("x", 0.25),), 0.1))
    keys = [each.key for each in (PromptSet(templates[:1]), PromptSet(templates, (sentence,)), centred)]
    assert keys == ["efcc87d7a7c15e32", "2faeecc52b3c2f8a", "99d3e07c06954c1c"]


def test_what_a_context_and_a_question_are_known_by():
    assert identity((ModelFacts("w", "fp32", "p"), ["a"], (Panel(("b",)),), CLASS_TOKEN)) == (
        "(ModelFacts(weights='w', precision='fp32', preprocessing='p'), ['a'], "
        "(Panel(paths=('b',), heading=''),), Recipe(attention='qq', residual=False, smoothing=0))"
    )


def test_a_renamed_class_is_stored_as_before():
    @stored("old")
    class New:
        size: int

    assert encode(New(1)) == ("old", '{"size":1}')
    assert identity(New(1)) == "old(size=1)"
