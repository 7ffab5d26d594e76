"""What `--from` carries into a new run."""

import shutil

import pytest

from ipo_tui.operations.prompts import Ban, BanWords, Choose, DescribeNovel, Judge, Pin
from ipo_tui.operations.search import Note
from ipo_tui.prompts.sets import PromptSet, Sentence
from tests.vision.tiny import tiny_transformers

COLD, LEAF, WARM = (
    Sentence("blue", "cold", 0.5),
    Sentence("green", "a leaf", -0.2),
    Sentence("red", "warm", 0.4),
)
WHOLE = PromptSet(("the <CLASS>",), (COLD, LEAF))


def texts(state, ids):
    return {state.candidates[id_].prompt_set.text for id_ in ids}


def test_prompts_pins_bans_and_the_note_are_carried_to_another_model_and_scored_there(serve, tmp_path):
    old = serve("old")
    pinned, banned, rejected, _ = old.submit(
        "one <CLASS>", "two <CLASS>", "three <CLASS>", "x" * 60 + " <CLASS>"
    )
    for action in (Pin(pinned), Ban(banned), Judge(reject=(rejected,)), Note("be brief")):
        old.do(action)
    old.do(BanWords(("photo",)))
    siglip = tiny_transformers(tmp_path / "siglip", "siglip")  # reads 64 tokens, where the other reads 77
    new, fresh = serve("new", old.link.folder, model=siglip), serve("fresh", model=siglip)
    state = new.state
    assert texts(state, new.memory) == {"a photo of <CLASS>", "one <CLASS>"}
    assert (texts(state, state.steering.pins), texts(state, state.steering.bans)) == (
        {"one <CLASS>"},
        {"two <CLASS>"},
    )
    assert new.status(*state.candidates) == ["accepted", "accepted", "banned", "invalid"]
    assert (state.steering.note, state.steering.banned_words) == ("be brief", ("photo",))
    [carried], [typed] = state.steering.pins, fresh.submit("one <CLASS>")
    assert state.current_scores[carried].loss == pytest.approx(fresh.state.current_scores[typed].loss)
    assert state.candidates[carried].proposal.reason == "carried over from old"


@pytest.mark.parametrize("rank", [0, 1, 2])
def test_a_result_that_was_chosen_over_better_scores_stays_the_result(serve, rank):
    old = serve("old")
    old.submit("one <CLASS>", "two <CLASS>")
    old.do(Choose(old.memory[rank]))
    assert serve("new", old.link.folder).state.result == old.state.memory[rank].prompt_set


@pytest.fixture
def described(serve):
    """Its result has sentences for both base classes and for the novel class red."""
    old = serve("old")
    [id_] = old.submit(WHOLE)
    old.do(Choose(id_))
    old.do(DescribeNovel((WARM,), id_))
    return old


def test_novel_sentences_stay_with_the_result_and_out_of_the_memory(serve, described):
    state = serve("new", described.link.folder).state
    assert (state.result.sentences, state.best.prompt_set) == ((COLD, LEAF, WARM), WHOLE)


def test_sentences_follow_their_classes_when_others_become_novel(serve, described):
    state = serve("new", described.link.folder, novel="blue").state
    [carried] = [each.prompt_set for each in state.memory if each.prompt_set.sentences]
    assert (carried.sentences, state.steering.novel.sentences) == ((LEAF, WARM), (COLD,))


def test_sets_that_differ_only_in_an_absent_class_become_one_and_keep_their_pin(
    serve, described, colours, tmp_path
):
    [twin] = described.submit(WHOLE.with_sentences([COLD]))
    described.do(Pin(twin))
    data = shutil.copytree(colours, tmp_path / "fewer", ignore=shutil.ignore_patterns("green"))
    state = serve("new", described.link.folder, dataset=str(data), novel="none").state
    _, carried = state.candidates.values()
    assert (carried.prompt_set.sentences, state.steering.pins) == ((COLD, WARM), {carried.id})
