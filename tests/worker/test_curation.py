from dataclasses import replace

import pytest

from ipo_tui.operations.history import Redo, Undo
from ipo_tui.operations.prompts import Ban, BanWords, Choose, DescribeNovel, Judge, Pin, Reword, Submit
from ipo_tui.operations.search import Note, Recaption, SetTemplate, Tune
from ipo_tui.prompts.sets import SEED, PromptSet, Sentence
from ipo_tui.run import steering as s
from ipo_tui.run.fold import Timeline
from ipo_tui.search.intake import Scorers
from ipo_tui.settings import Budget
from tests.llm.loopback import text_of


def test_a_single_step_waits_for_verdicts_and_the_next_accepts_what_was_left(serve, service):
    run = serve()
    run.go()
    rejected, edited, *rest = run.state.steps[0].candidates
    assert (run.state.run.status, run.status(rejected, *rest)) == ("paused", ["pending"] * 4)
    assert run.memory == [run.state.seed.id]
    run.do(Judge(reject=(rejected,)))
    [edit] = run.submit("my edit of <CLASS>", parent=edited)
    assert run.state.candidates[edit].proposal.parents == (edited,)
    run.go()
    assert run.status(rejected, edited, edit, *rest) == ["rejected"] * 2 + ["accepted"] * 4
    assert set(run.state.steps[1].asked.shown) == {run.state.seed.id, edit, *rest}
    assert "my edit of <CLASS>" in text_of(service.requests[1])


def test_undo_and_redo_walk_back_and_forth_through_every_kind_of_steering(serve, service):
    run = serve()
    one, two, three = run.submit("one <CLASS>", "two <CLASS>", "three <CLASS>")
    tuned = Tune.of(run.state.settings, {"llm": "anthropic:m", "candidates": "2"})
    commands = [
        Pin(one),
        Choose(run.memory[-1]),
        Ban(two),
        Judge(reject=(three,)),
        BanWords(("dark",)),
        Note("be brief"),
        SetTemplate("$note\n$memory\nWrite $count."),
        Recaption("blue/blue_00.png", "flat"),
        Reword("blue", "navy"),
        tuned,
        DescribeNovel((Sentence("red", "warm", 0.5),), one),
    ]

    def seen():
        return run.state.steering, run.memory, run.state.context.names

    trail = [seen()]
    for command in commands:
        run.do(command)
        trail.append(seen())
    assert all(trail.count(each) == 1 for each in trail)
    assert [run.do(Undo()) and seen() for _ in commands] == trail[-2::-1]
    assert [run.do(Redo()) and seen() for _ in commands] == trail[1:]
    assert "nothing to redo" in run.refusal(Redo())
    run.go()
    assert "anthropic-version" in service.headers[0]
    assert text_of(service.requests[0]).startswith("Keep in mind: be brief\n\nNever use these words: dark.")
    assert len(run.state.steps[0].candidates) == 2
    assert Timeline(run.link.folder.records()).at(run.state.last.seq) == run.state


def test_rewording_a_class_scores_the_best_twenty_and_the_pins_again(serve, tmp_path):
    run = serve()
    run.submit(*(f"number {n} <CLASS>" for n in range(25)))
    before, ranked = dict(run.state.current_scores), run.memory
    run.do(Pin(ranked[-1]))
    run.do(Reword("blue", "navy"))
    assert set(run.memory) == {*ranked[:20], ranked[-1], run.state.seed.id}

    (tmp_path / "classes.csv").write_text("label,name\nblue,navy\n")
    fresh = serve("fresh", classes=str(tmp_path / "classes.csv"))
    loss = run.state.current_scores[run.state.seed.id].loss
    assert loss == pytest.approx(fresh.state.current_scores[fresh.state.seed.id].loss)
    assert loss != pytest.approx(before[run.state.seed.id].loss)

    run.do(Undo())
    assert run.state.current_scores == before


def test_typing_a_rejected_prompt_again_takes_it_back_and_a_banned_one_stays_out(serve):
    run = serve()
    rejected, banned = run.submit("one <CLASS>", "two <CLASS>")
    run.do(Judge(reject=(rejected,)))
    run.do(Ban(banned))
    again = run.submit("ONE <CLASS>", "TWO <CLASS>")[:2]
    assert run.status(rejected, banned, *again) == ["accepted", "banned", "duplicate", "banned"]


def test_what_cannot_be_done_is_refused_with_the_reason_and_records_nothing(serve):
    run = serve()
    [invalid], seed, tuned = run.submit("no class"), run.state.seed.id, s.Tuned.of(run.state.settings)
    last = run.state.last
    refusals = [
        (Undo(), "nothing to undo"),
        (Judge(reject=(seed,)), "The seed prompt stays"),
        (Ban(seed), "The seed prompt stays"),
        (Pin(invalid), "has no score"),
        (Reword("blue", "Green"), "already called"),
        (Reword("blue", " "), "needs a name"),
        (Reword("blue", "very " * 20), "too long"),
        (Reword("pink", "rose"), "names no one class"),
        (SetTemplate("$memroy"), "no placeholder"),
        (Tune(replace(tuned, llm="gpt")), "names no LLM"),
        (Tune(replace(tuned, candidates=0)), "--candidates is 0"),
        (Tune(replace(tuned, budget=Budget(1, "usd"))), "No price is known"),
        (Submit((SEED.with_sentences([Sentence("red", "warm", 1)]),)), "novel classes stay out"),
        (DescribeNovel((Sentence("blue", "cold", 1),)), "base classes belong in a prompt set"),
    ]
    for command, reason in refusals:
        assert reason in run.refusal(command)
    assert run.state.last == last


@pytest.mark.parametrize("reports", [True, False])
def test_a_command_that_is_withdrawn_while_it_is_scored_leaves_nothing(serve, monkeypatch, reports):
    run, score, finished = serve(), Scorers.score, []

    def withdrawing(scorers, prompt_sets):
        if prompt_sets:
            run.link.database.withdraw([id_])
            if reports:
                run.worker.lanes.progress("Scoring")
            finished.append(True)
        return score(scorers, prompt_sets)

    monkeypatch.setattr(Scorers, "score", withdrawing)
    id_ = run.link.database.send(Submit((PromptSet.of("late <CLASS>"),)))
    run.until(lambda: run.link.database.is_withdrawn(id_) and not run.worker.lanes.interactive.busy)
    assert (len(run.state.candidates), bool(finished)) == (1, not reports)
