"""Files that the first version wrote. They are never written again: every later version opens them."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ipo_tui.api import Run
from ipo_tui.cli.main import main
from ipo_tui.operations.search import SetTemplate
from ipo_tui.paths import runs_folder
from ipo_tui.run.database import RunDatabase
from ipo_tui.run.fold import Timeline
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.narration import narrate

FIXTURES = Path(__file__).parents[1] / "fixtures"
HISTORY = FIXTURES / "history-v1.jsonl"
KINDS = """asked banned captioned chosen compared consulted context_changed created diagnosed evaluated forked
inherited judged noted novel_described occluded pinned proposed recaptioned redone renamed replied rescored
stage_ended stages_queued status_changed step_ended templated tuned undone words_banned"""


def holds(now, then):
    """Whether all of `then` is in `now`, which may have gained keys."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def records_in(text):
    return [json.loads(line) for line in text.splitlines()[1:-1]]


@pytest.fixture(params=["history", "database"])
def run(request, capsys):
    if request.param == "history":
        assert main(["import", str(HISTORY)]) == 0
    else:
        (runs_folder() / "first").mkdir()
        with closing(sqlite3.connect(runs_folder() / "first/run.db")) as connection:
            connection.executescript((FIXTURES / "run-v1.sql").read_text(encoding="utf-8"))
    capsys.readouterr()
    return RunFolder.named("first")


def test_every_field_of_every_kind_of_record_is_kept(run, capsys):
    stored = records_in(HISTORY.read_text(encoding="utf-8"))
    assert {each["kind"] for each in stored} == set(KINDS.split())
    assert main(["export", "first", "-"]) == 0
    assert holds(records_in(capsys.readouterr().out)[: len(stored)], stored)


def test_the_run_shows_as_it_did_but_for_the_service_of_an_import(run, capsys, request):
    assert main(["show", "first", "--json"]) == 0
    then = json.loads((FIXTURES / "show-v1.json").read_text(encoding="utf-8"))
    if request.node.callspec.params["run"] == "history":
        then["settings"] |= {"llm": "none", "captioner": "none", "price": None}
    assert holds(json.loads(capsys.readouterr().out), then)


def test_the_views_give_the_current_statuses_and_the_test_figures(run):
    run.state()  # opening it migrates it
    shown = json.loads((FIXTURES / "show-v1.json").read_text(encoding="utf-8"))["prompts"]
    tests = [
        x["payload"] for x in records_in(HISTORY.read_text(encoding="utf-8")) if x["kind"] == "evaluated"
    ]
    with closing(sqlite3.connect(run.database)) as connection:
        statuses = connection.execute("SELECT id, status FROM prompts").fetchall()
        figures = connection.execute("SELECT prompt, base, overall, base_images FROM evaluations").fetchall()
    assert statuses == [(each["id"], each["status"]) for each in shown]
    assert figures
    assert figures == [
        (x["prompt"], x["base"], x["overall"], y["base_images"]) for y in tests for x in y["rows"]
    ]


def test_a_database_that_cannot_be_written_is_read_without_its_migration(tmp_path):
    with closing(sqlite3.connect(tmp_path / "run.db")) as connection:
        connection.executescript((FIXTURES / "run-v1.sql").read_text(encoding="utf-8"))
    before = (tmp_path / "run.db").read_bytes()
    with closing(RunDatabase(tmp_path / "run.db", detached=True)) as database:
        assert len(database.records()) == len(records_in(HISTORY.read_text(encoding="utf-8")))
    assert (tmp_path / "run.db").read_bytes() == before


def test_every_moment_can_be_replayed_and_told(run):
    records = run.records()
    timeline = Timeline(records)
    assert all(narrate(record.event, timeline.at(record.seq)) for record in records)


def test_a_prompt_that_was_tried_on_the_test_images_is_still_known_as_tried(run):
    state = run.state()
    assert state.result.key in state.tested


def test_it_keeps_its_meta_prompt_and_its_llm_gets_no_pictures(run):
    state = Timeline(run.records()).at(1)
    assert "Short ones do best." in state.template
    assert state.settings.pictures == "off"


def test_a_history_with_masks_is_kept_whole(capsys):
    history = FIXTURES / "history-v1-masks.jsonl"
    assert main(["import", str(history), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["settings"]["metric"] == "miou"
    assert main(["export", "masks", "-"]) == 0
    assert holds(records_in(capsys.readouterr().out), records_in(history.read_text(encoding="utf-8")))


def test_what_a_screen_sent_to_a_worker_that_died_is_served_after_the_upgrade():
    (runs_folder() / "first").mkdir()
    with closing(sqlite3.connect(runs_folder() / "first/run.db")) as connection:
        connection.executescript((FIXTURES / "run-v1.sql").read_text(encoding="utf-8"))
        connection.execute("""INSERT INTO commands VALUES (2, 0, 'noted', '{"text":"typed last"}', NULL)""")
        connection.commit()
    run = Run("first")
    run.do(SetTemplate(""))
    assert run.state.steering.note == "typed last"
