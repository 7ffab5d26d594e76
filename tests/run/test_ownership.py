"""Someone else's run calls no service until its new owner names one, however it arrives."""

import shutil
from contextlib import closing

import pytest

from ipo_tui import api
from ipo_tui.api import Run
from ipo_tui.errors import UserError
from ipo_tui.operations.history import Redo, Undo
from ipo_tui.operations.search import Tune
from ipo_tui.paths import runs_folder
from ipo_tui.run.catalogue import add_run, fork_run, import_run
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.history_file import history_text, read_history
from ipo_tui.run.options import with_options
from ipo_tui.run.records import Undone
from ipo_tui.run.steering import Noted, Tuned
from tests.run.story import Story


@pytest.fixture
def theirs(cli, service, tmp_path, monkeypatch):
    """The folder of a run that sent pictures to a service, with its history beside it, from another home."""
    cli.start("--llm", "openai:m", "--pictures", "on", "--strategy", "ipo", "--steps", 1)
    folder = RunFolder.named("r")
    Run(folder.name).do(Tune.of(folder.state().settings, {"steps": "2"}))
    cli.text("export", "r", tmp_path / "r.jsonl")
    with closing(folder.open()) as database:
        database.send(Tune(Tuned.of(folder.state().settings)))
    assert "data:image" in str(service.requests)
    service.requests.clear()
    monkeypatch.setenv("IPO_TUI_HOME", str(tmp_path / "mine"))
    return folder


def test_however_a_run_arrives_it_is_whole_and_calls_no_service(cli, theirs, service, tmp_path):
    _, records = read_history(tmp_path / "r.jsonl")
    assert "until you name one" in cli("import", tmp_path / "r.jsonl").err
    shutil.copytree(theirs.path, runs_folder() / "copied")
    cli.json("fork", "r", "--step", 0, "--name", "early")
    cli.json("fork", "r", "--name", "late")
    cli.json("fork", "late", "--step", 0, "--name", "twice")
    fork_run("unknown", records, "replayed")
    cli.json("run", cli.data, "--from", "r", "--name", "carried")
    for name in ("r", "copied", "late", "replayed"):
        assert RunFolder.named(name).records()[: len(records)] == records
    api.Run("late").search(steps=3)
    for name in ("r", "copied", "early", "twice", "replayed"):
        assert cli.json("resume", name)["settings"]["llm"] == "none"
    assert service.requests == []


def test_naming_a_service_goes_on_from_there_without_the_last_owners_consent_to_pictures(
    cli,
    theirs,
    service,
    tmp_path,
):
    cli.json("import", tmp_path / "r.jsonl")
    cli.json("resume", "r")
    assert cli.json("resume", "r", "--llm", "openai:m")["steps_done"] == 2
    assert len(service.requests) == 1
    assert "data:image" not in str(service.requests)
    assert cli.json("fork", "r")["settings"]["llm"] == "openai:m"


def test_an_imported_captioner_is_not_called(cli, service, tmp_path):
    options = {"model": cli.scoring[1], "device": "cpu", "shots": 2, "steps": 1, "strategy": "full"}
    api.create(cli.data, "r", llm="manual", captioner="openai:m", pictures="on", **options).export(
        tmp_path / "r.jsonl"
    )
    cli.json("import", tmp_path / "r.jsonl", "--name", "mine")
    assert cli.json("resume", "mine")["status"] == "finished"
    assert cli.json("resume", "mine", "--llm", "manual")["request"]
    assert service.requests == []
    assert (
        cli.json("resume", "mine", "--captioner", "openai:m", "--pictures", "on")["settings"]["captioner"]
        == "openai:m"
    )


def imported(story, tmp_path):
    (tmp_path / "s.jsonl").write_text(history_text("s", story.records))
    return import_run(tmp_path / "s.jsonl")


@pytest.mark.parametrize("way", ["still named", "dropped", "undone"])
def test_undo_and_redo_bring_no_service_back(tmp_path, way):
    story = Story(llm="none" if way == "undone" else "openai:m")
    if way != "still named":
        llm = "openai:m" if way == "undone" else "none"
        change = story.add(Tuned.of(with_options(story.state.settings, {"llm": llm})))
    if way == "undone":
        story.add(Undone(change))
    folder = imported(story, tmp_path)
    with pytest.raises(UserError, match="last owner"):
        Run(folder.name).do(Redo() if way == "undone" else Undo())
    assert folder.state().settings.llm == "none"


def test_a_history_without_a_service_is_imported_as_it_is_and_can_be_undone(tmp_path):
    story = Story(llm="manual")
    story.add(Noted("mind the owls"))
    folder = imported(story, tmp_path)
    assert folder.records() == story.records
    Run(folder.name).do(Undo())
    assert folder.state().steering.note == ""


def test_a_replayed_file_that_has_the_name_of_a_run_here_is_still_someone_elses():
    add_run("s", Story().records)
    assert fork_run("s", Story().records).state().settings.llm == "openai:m"
    assert fork_run("s", Story(llm="anthropic:m").records).state().settings.llm == "none"


def test_a_home_folder_that_moves_keeps_its_services(tmp_path, monkeypatch):
    shutil.move(add_run("s", Story().records).path.parents[1], tmp_path / "moved")
    monkeypatch.setenv("IPO_TUI_HOME", str(tmp_path / "moved"))
    assert RunFolder.named("s").state().settings.llm == "openai:m"
