import json
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ipo_tui.errors import UserError
from ipo_tui.run import records as e
from ipo_tui.run.history_file import history_text, read_history
from ipo_tui.run.steering import Noted, Pinned
from tests.run.story import SELECTION, Story

STORY = Story()
STORY.step(60, 70)
STORY.add(Noted("très\u2028bien\n"))
TEXT = history_text("pets-1", STORY.records)
LINES = TEXT.removesuffix("\n").split("\n")
one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "run.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_history(tmp_path / "run.jsonl")

    return read


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + "\r\n".join(LINES),
        "\n\n".join(LINES) + "\n\n",
        "\n".join(json.dumps(json.loads(line)) for line in LINES),
        "\n".join(json.dumps(json.loads(line), sort_keys=True) for line in LINES),
        TEXT.encode("utf-16"),
    ],
    ids=[
        "as written",
        "from Windows",
        "blank lines",
        "through another JSON library",
        "sorted keys",
        "UTF-16",
    ],
)
def test_a_history_comes_back_whole(read, text):
    assert read(text) == ("pets-1", STORY.records)


@pytest.mark.parametrize("kept", range(1, len(LINES)))
def test_a_file_cut_at_the_end_of_a_line_is_truncated(read, kept):
    with pytest.raises(UserError, match="truncated"):
        read("\n".join(LINES[:kept]) + "\n")


@one_folder
@given(st.integers(0, len(TEXT.encode()) - 2))
def test_a_file_cut_anywhere_is_refused(read, length):
    with pytest.raises(UserError, match=r"truncated|damaged|empty"):
        read(TEXT.encode()[:length])


@one_folder
@given(st.integers(len(LINES[0]), len(TEXT.encode()) - 1), st.integers(0, 7))
def test_a_flipped_bit_never_gives_another_history(read, position, bit):
    damaged = bytearray(TEXT.encode())
    damaged[position] ^= 1 << bit
    try:
        _, records = read(bytes(damaged))
    except UserError:
        return
    assert records == STORY.records


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ('{"prompt": "a <CLASS>"}\n', "no ipo-tui history"),
        (TEXT.replace('"version":1', '"version":2', 1), r"newer ipo-tui.*format version 2"),
        (TEXT.replace('"noted","version":1', '"noted","version":2'), r"newer ipo-tui.*line 10"),
        (TEXT.replace('"noted"', '"nosed"'), "damaged.*checksum"),
        (TEXT.replace('"accuracy":70.0', '"accuracy":99.0'), "damaged.*checksum"),
        (TEXT.replace(LINES[4], LINES[4][:40]), "damaged at line 5"),
        (TEXT.replace(LINES[4], "[" * 100_000), "damaged at line 5"),
        (TEXT.replace(LINES[4] + "\n", ""), "holds 8 records, and should hold 9"),
        (TEXT + TEXT, "damaged at line 11"),
    ],
    ids=range(10),
)
def test_a_damaged_or_newer_file_names_the_cause(read, text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("index", "event", "cause"),
    [
        (0, Noted(""), "begins with a `created` record"),
        (0, replace(STORY.records[0].event, selection=replace(SELECTION, novel=(7,))), "a class that is not"),
        (8, Pinned(99), "record 9 names a prompt that is not there"),
        (8, e.Undone(3), "record 9 does not follow"),
        (3, e.StepEnded(), "record 4 does not follow"),
    ],
)
def test_records_that_make_no_history_are_refused_though_their_checksum_holds(read, index, event, cause):
    records = list(STORY.records)
    records[index] = replace(records[index], event=event)
    with pytest.raises(UserError, match=cause):
        read(history_text("pets-1", records))
