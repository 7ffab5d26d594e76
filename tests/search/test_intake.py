from dataclasses import replace

from ipo_tui.prompts.sets import PromptSet
from ipo_tui.prompts.validation import Validator
from ipo_tui.run.records import PromptStatus, Proposed
from ipo_tui.run.steering import Banned, WordsBanned
from ipo_tui.search.intake import Scorers, scored, vet
from tests.analysis.table import Table
from tests.prompts.words import tokenize
from tests.run.story import SELECTION, Story

PREDICTIONS = {"a <CLASS>": "0011", "the <CLASS>": "0001", "new <CLASS>": "1111"}
# Scoring any other prompt is a KeyError.
TRAIN = Table("0011", PREDICTIONS.__getitem__)
BENCH = Scorers("first", TRAIN, None, Validator(tokenize, SELECTION.classes))


def admit(story, *texts, scorers=BENCH):
    offers = [Proposed(PromptSet.of(text), "llm", PromptStatus.ACCEPTED) for text in texts]
    return scored(scorers, vet(story.state, scorers, offers))


def test_only_new_valid_allowed_prompts_are_scored_and_the_rest_say_why():
    story = Story()
    twin = story.add(*admit(story, "a <CLASS>"))
    story.add(Banned(story.add(*admit(story, "the <CLASS>"))), WordsBanned(("dark",)))
    texts = (
        "a view",
        "so " * 12 + "{}",
        "A  <class>",
        "THE <CLASS>",
        "a Dark <CLASS>",
        "new {}",
        "NEW <CLASS>",
    )
    found = admit(story, *texts)
    assert [(each.status, each.reason, each.score and each.score.accuracy) for each in found] == [
        ("invalid", "no <CLASS>", None),
        ("invalid", "too long: 13 tokens, and the model reads 12", None),
        ("duplicate", "reads the same as “a <CLASS>”", None),
        ("banned", "this prompt is banned", None),
        ("banned", "“Dark” is banned", None),
        ("accepted", None, 50),
        ("duplicate", "reads the same as one before it", None),
    ]
    assert found[2].parents == (twin,)


def test_a_score_carries_the_validation_figures_where_there_are_any():
    [found] = admit(Story(), "the <CLASS>", scorers=replace(BENCH, val=Table("1111", PREDICTIONS.get)))
    assert (found.score.accuracy, found.score.val.accuracy) == (75, 25)
