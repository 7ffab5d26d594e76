"""A history whose checksum holds, though a value in it was replaced."""

import hashlib
import json
from functools import reduce
from pathlib import Path

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ipo_tui.errors import UserError
from ipo_tui.export.markdown import markdown_report
from ipo_tui.run.fold import Timeline
from ipo_tui.run.history_file import read_history
from ipo_tui.run.narration import narrate
from ipo_tui.run.summary import run_summary
from ipo_tui.search.meta_prompt import render
from ipo_tui.ui.chart import Chart
from ipo_tui.ui.findings import details
from ipo_tui.ui.header import data_page, figures_of
from ipo_tui.ui.session import Session

HEADER, *LINES, _ = (Path(__file__).parents[1] / "fixtures/history-v1.jsonl").read_text("utf-8").splitlines()


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    )
    return [path, *(place for key, child in children for place in places(child, (*path, key)))]


PLACES = [place for place in places(dict(enumerate(map(json.loads, LINES)))) if len(place) > 1]
VALUES = [None, -1, 0, 1, 3, 999, "", "x", [], [0], [999], {}]


def opens(folder, place, value):
    records = list(map(json.loads, LINES))
    reduce(lambda inside, key: inside[key], place[:-1], records)[place[-1]] = value
    body = b"\n".join(map(msgspec.json.encode, records))
    seal = json.dumps({"records": len(records), "sha256": hashlib.sha256(body).hexdigest()})
    (path := folder / "edited.jsonl").write_text("\n".join([HEADER, body.decode(), seal]), "utf-8")
    try:
        name, records = read_history(path)
    except UserError as error:
        assert str(path) in str(error)
        return False
    timeline = Timeline(records)
    for record in records:
        state = timeline.at(record.seq)
        assert narrate(record.event, state)
        assert render(state).text
        figures_of(Session(None, name, state))
        assert Chart(state).lines(40, 8, None)
    assert len(run_summary(name, state.run.status, state)["prompts"]) == len(state.candidates)
    assert all([markdown_report(name, state), data_page(Session(None, name, state))])
    assert all(details(state, each) for each in state.candidates.values())
    return True


@pytest.mark.parametrize(
    ("kind", "place", "value"),
    [
        ("created", ("payload", "settings", "shots"), 0),
        ("proposed", ("step",), 999),
        ("tuned", ("payload", "steps"), -1),
        ("context_changed", ("payload", "facts", "precision"), "x"),
    ],
)
def test_a_value_out_of_range_is_refused(tmp_path, kind, place, value):
    line = next(number for number, text in enumerate(LINES) if json.loads(text)["kind"] == kind)
    assert not opens(tmp_path, (line, *place), value)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(PLACES), st.sampled_from(VALUES))
def test_it_is_refused_by_name_or_can_be_replayed_and_shown(tmp_path, place, value):
    opens(tmp_path, place, value)
