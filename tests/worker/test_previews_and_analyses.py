from contextlib import closing

import pytest

from ipo_tui.operations.analyses import Compare, Evaluate, FindMistakes, Occlude, Thumbnails
from ipo_tui.operations.prompts import BanWords, Draft, Shorten
from ipo_tui.operations.search import Go, Pause, Tune
from ipo_tui.prompts.sets import SEED, PromptSet
from ipo_tui.worker.link import Link
from tests.data.colours import COLOURS
from tests.llm.loopback import Status, text_of

MINE = PromptSet.of("my own <CLASS> swatch")


def finding(run, analysis):
    found = run.do(analysis)
    assert run.state.findings[-1].event == found
    return found


def test_a_person_is_served_while_the_llms_reply_is_held(serve, service):
    run, held = serve(steps=2), service.hold()
    run.do(Go(auto=True))
    run.until(held.arrived.is_set)
    [mine] = run.submit(MINE)
    assert run.do(Draft(SEED)).score
    assert finding(run, Occlude(MINE)).rows
    assert (mine in run.memory, run.state.steps[0].replies) == (True, ())
    held.release()
    run.until(lambda: run.state.run.status == "finished")
    assert MINE.text in text_of(service.requests[1])


@pytest.fixture
def paused_mid_request(serve, service):
    run, held = serve(), service.hold()
    run.do(Go(auto=True))
    run.until(held.arrived.is_set)
    run.do(Pause())
    assert run.state.run.status == "paused"
    return run, held


def test_a_pause_does_not_wait_for_a_paid_reply_and_does_not_lose_it(paused_mid_request, service):
    run, held = paused_mid_request
    lanes = run.worker.lanes
    seen = lanes.search.doing
    run.until(lambda: lanes.search.doing is not seen)  # the search has had its chance to give up
    held.release()
    run.until(lambda: not run.worker.busy)
    assert (run.state.run.status, run.state.usage.tokens, run.state.steps_done) == ("paused", 120, 0)
    run.go()
    assert (run.state.steps_done, len(run.state.steps[0].candidates), len(service.requests)) == (1, 5, 1)


def test_a_service_that_hangs_is_left_for_another_llm(paused_mid_request):
    run, _ = paused_mid_request
    run.do(Tune.of(run.state.settings, {"llm": "openai:other"}))
    run.until(lambda: not run.worker.busy)
    run.go()
    assert [step.asked.llm for step in run.state.steps] == ["openai:other"]


def test_a_paused_run_does_not_try_a_failing_service_again(paused_mid_request, service):
    run, held = paused_mid_request
    held.reply = Status(429, retry_after="60")
    held.release()
    run.until(lambda: not run.worker.busy)
    assert (len(service.requests), run.state.usage.tokens) == (1, 0)


def test_a_draft_gets_the_score_that_submitting_it_gives_and_leaves_no_record(serve):
    run = serve()
    last = run.state.last
    answer = run.do(Draft(PromptSet.of("My own {} swatch")))
    assert (answer.tokens, answer.seen) == ((2 + len("myownyellowswatch"), 77), "my own yellow swatch")
    assert (run.state.last, answer.twin) == (last, None)
    [id_] = run.submit(MINE)
    assert answer.score.loss == pytest.approx(run.state.current_scores[id_].loss)
    assert run.do(Draft(MINE)).twin == id_


def test_a_draft_replaces_the_same_screens_earlier_ones_and_none_stays_in_the_database(serve):
    run, earlier, theirs = serve(), [], []
    with closing(Link(run.link.folder)) as other:
        other.send(Draft(PromptSet.of("no class")), theirs.append, theirs.append)
        for length in range(5):
            run.link.send(Draft(PromptSet.of("<CLASS> " + "x" * length)), earlier.append, earlier.append)
            run.worker.turn()
        assert run.do(Draft(MINE)).seen == "my own yellow swatch"
        run.until(lambda: other.collect() or theirs)
    assert (earlier, theirs[0].problem) == ([], "no <CLASS>")
    assert run.link.database._query("SELECT * FROM commands") == []


def test_a_draft_that_cannot_be_scored_says_why(serve):
    run = serve()
    run.do(BanWords(("swatch",)))
    long = run.do(Draft(PromptSet.of("x" * 80 + " <CLASS>")))
    assert (long.tokens, long.score) == ((88, 77), None)
    assert run.do(Draft(MINE)).problem == "“swatch” is banned"


def test_thumbnails_are_the_pixels_that_the_model_saw(serve):
    answer = serve().do(Thumbnails(("blue/blue_00.png", "gone.png"), 2))
    assert list(answer[0]) == pytest.approx(COLOURS["blue"] * 4, abs=5)
    assert answer[1] == b""


def test_analyses_use_training_or_validation_images_and_only_evaluating_counts(serve):
    run = serve(val_shots=2)
    selection = run.state.selection
    diagnosed = finding(run, FindMistakes(SEED, "val"))
    assert [images for _, images in diagnosed.recall] == [2, 2]
    assert {each.path for each in diagnosed.mistakes} <= {each.path for each in selection.val}
    assert finding(run, Compare(SEED, MINE)).scores[0].images == len(selection.train) == 8
    assert len(run.state.tested) == 0
    evaluated = finding(run, Evaluate(MINE))
    assert [row.prompt for row in evaluated.rows] == [SEED.text, MINE.text]
    assert evaluated.base_images + evaluated.novel_images == len(selection.test)
    run.do(Evaluate(MINE))
    assert len(run.state.tested) == 2


def test_an_analysis_of_validation_images_that_are_not_there_is_refused(serve):
    assert "--val-shots" in serve().refusal(FindMistakes(SEED, "val"))


def test_shortening_adds_a_shorter_prompt_that_is_no_worse_as_a_child(serve):
    run = serve()
    long = PromptSet.of("a very large and old photo of the <CLASS> over here")
    [parent] = run.submit(long)
    [child] = run.do(Shorten(long, parent)).records
    proposal, scores = run.state.candidates[child].proposal, run.state.current_scores
    assert (proposal.parents, proposal.reason) == ((parent,), "shortened")
    assert set(proposal.prompt_set.text.split()) < set(long.text.split())
    assert scores[child].accuracy >= scores[parent].accuracy
    assert "nothing was removed" in run.do(Shorten(PromptSet.of("<CLASS>"))).message
