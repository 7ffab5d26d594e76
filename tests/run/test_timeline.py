from copy import deepcopy
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from ipo_tui.run import records as e
from ipo_tui.run import steering as s
from ipo_tui.run.fold import Timeline, advance, check_history, fold, following, preceding
from tests.run.story import FACTS, Story, score


def act(story, move, number):
    state = story.state
    some = list(state.candidates)[number % len(state.candidates)]
    match move:
        case "step":
            story.step(number, 100 - number)
        case "type":
            story.propose(f"typed {len(story.records)} <CLASS>", number, origin="human")
        case "reject" | "ban" if some != story.seed:
            story.add(s.Judged(reject=(some,)) if move == "reject" else s.Banned(some))
        case "rename":
            context = f"context {number % 3}"
            story.add(s.Renamed("c", context), e.ContextChanged(context, FACTS, (context, "dog"), "cpu"))
            story.add(e.Rescored(some, context, score(number)))
        case "undo" if state.undoable:
            story.add(e.Undone(state.undoable[-1]))
        case "redo" if state.redoable:
            story.add(e.Redone(state.redoable[-1]))


moves = st.sampled_from(["step", "type", "reject", "ban", "rename", "undo", "redo"])


@settings(max_examples=40)
@given(st.lists(st.tuples(moves, st.integers(0, 100)), min_size=5, max_size=15))
def test_replay_at_any_moment_is_the_state_as_it_was_live(script):
    story = Story()
    for move, number in script:
        act(story, move, number)
    check_history(story.records)
    state = fold(story.records[:1])
    live = [deepcopy(state)]
    for record in story.records[1:]:
        advance(state, record)
        live.append(deepcopy(state))
    with patch("ipo_tui.run.fold._STRIDE", 7):
        timeline = Timeline(story.records)
        replayed = [timeline.at(position) for position in range(len(live), 0, -1)][::-1]
    assert replayed == live
    assert [each.memory for each in replayed] == [each.memory for each in live]


def test_the_marks_are_the_ends_of_steps_and_the_moments_of_improvement():
    story = Story()
    better, _ = story.step(60, 55)
    note = story.add(s.Noted("between steps"))
    story.step(40)
    pending = story.propose("waiting <CLASS>", 90, status="pending")
    accepted = story.add(s.Judged(accept=(pending,)))
    timeline = Timeline(story.records)
    assert timeline.improvements == [better, accepted]
    assert timeline.step_ends == [1, story.seed, note, accepted]
    assert (following(timeline.improvements, better), following(timeline.improvements, accepted)) == (
        accepted,
        None,
    )
    assert (preceding(timeline.improvements, accepted), preceding(timeline.improvements, better)) == (
        better,
        None,
    )
