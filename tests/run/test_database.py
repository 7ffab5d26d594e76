import sqlite3
from contextlib import closing

import pytest

from ipo_tui.errors import Cancelled, UserError
from ipo_tui.operations.search import Go, Pause
from ipo_tui.run.database import Ack, RunDatabase
from ipo_tui.run.records import Redone, Undone
from ipo_tui.run.steering import Banned, Judged, Pinned, WordsBanned
from tests.run.story import Story

STORY = Story()
STORY.step(62.5)


@pytest.fixture
def database(tmp_path):
    with closing(RunDatabase(tmp_path / "run.db")) as database:
        database.append(STORY.records[:3])
        yield database


@pytest.fixture
def sql(database, tmp_path):
    with closing(sqlite3.connect(tmp_path / "run.db", isolation_level=None)) as connection:
        yield lambda statement: connection.execute(statement).fetchall()


def test_a_commands_records_and_its_acknowledgement_commit_together_or_not_at_all(database):
    go, pause = database.send(Go(auto=True)), database.send(Pause())
    with pytest.raises(UserError):
        database.append([STORY.records[3], STORY.records[0]], (go, Ack()))
    assert (database.records(), database.ack(go)) == (STORY.records[:3], None)
    database.append(STORY.records[3:], (go, Ack(4)))
    assert (database.records(), database.ack(go)) == (STORY.records, Ack(4))
    assert [(each.id, each.kind) for each in database.waiting()] == [(pause, "pause")]


@pytest.mark.parametrize("statement", ["UPDATE records SET step = 1", "DELETE FROM records"])
def test_records_cannot_be_changed(sql, statement):
    with pytest.raises(sqlite3.IntegrityError, match="never changed"):
        sql(statement)


def test_the_views_show_a_run_to_plain_sql(database, sql):
    database.append(STORY.records[3:])
    assert sql("SELECT step, prompt, accuracy, origin FROM prompts") == [
        (0, "a photo of <CLASS>", 50.0, "seed"),
        (1, "try 5 <CLASS>", 62.5, "llm"),
    ]
    assert sql("SELECT step, llm, text FROM meta_prompts") == [(1, "openai:m", "meta")]
    assert sql("SELECT step, text, input_tokens, output_tokens FROM replies") == [(1, "reply", 100, 20)]


def test_the_prompts_view_follows_verdicts_bans_and_undo(database, sql):
    story, stored = Story(), 3
    first, second = (story.propose(text, 60, status="pending") for text in ("a <CLASS>", "an ÉLAN <CLASS>"))
    verdict = len(story.records) + 1
    for event, expected in [
        (Pinned(first), ["pending", "pending"]),
        (Judged(accept=(second,), reject=(first,)), ["rejected", "accepted"]),
        (Undone(verdict + 1), ["pending", "pending"]),
        (Redone(verdict + 1), ["rejected", "accepted"]),
        (WordsBanned(("élan",)), ["rejected", "banned"]),
        (Banned(first), ["banned", "banned"]),
    ]:
        story.add(event)
        database.append(story.records[stored:])
        stored = len(story.records)
        assert [status for (status,) in sql("SELECT status FROM prompts")] == ["accepted", *expected]


def test_records_that_were_rolled_back_leave_no_status_behind(database, sql):
    lost, kept = Story(), Story()
    lost.propose("a <CLASS>", 60)
    kept.propose("a <CLASS>", 60, status="pending")
    database.withdraw([command := database.send(Pause())])
    with pytest.raises(Cancelled):
        database.append(lost.records[3:], (command, Ack()))
    database.append(kept.records[3:])
    assert sql("SELECT id, status FROM prompts") == [(3, "accepted"), (4, "pending")]


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES ('ipo_tui', 'm999', '')",
        "INSERT INTO records VALUES (4, 0, 0, 'dreamt', 1, '{}')",
        "INSERT INTO records VALUES (4, 0, 0, 'step_ended', 2, '{}')",
    ],
)
def test_a_newer_database_asks_for_an_upgrade(sql, tmp_path, statement):
    sql(statement)
    with (
        pytest.raises(UserError, match="A newer ipo-tui"),
        closing(RunDatabase(tmp_path / "run.db")) as newer,
    ):
        newer.records()
