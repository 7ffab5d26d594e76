"""The runs behind `quality.py`: the product's own search, with the models loaded once for all runs."""

from contextlib import closing
from dataclasses import asdict
from functools import cache

from ipo_tui.datasets.selecting import select
from ipo_tui.history.events import RunStatus, StageEnded, StatusChanged, StepEnded
from ipo_tui.history.fold import advance, fold
from ipo_tui.llm.providers import open_llm
from ipo_tui.paths import runs_folder
from ipo_tui.prompts.protocols import silent
from ipo_tui.prompts.sets import SEED, PromptSet
from ipo_tui.runs.creation import checked, create_run
from ipo_tui.runs.folder import RunFolder
from ipo_tui.search.strategy import FEEDBACK, Search
from ipo_tui.vision.embedder import load_embedder
from ipo_tui.worker.context import reconcile
from ipo_tui.worker.journal import StoredJournal
from ipo_tui.worker.models import Models

_embedder = cache(load_embedder)


@cache
def _llm(spec, device):
    return open_llm(spec, lambda: device)


class SharedModels(Models):
    def __init__(self, journal):
        super().__init__(journal, silent)
        settings = journal.state().created.settings
        self.loaded = _embedder(settings.model, settings.device, settings.precision, settings.fit)

    def llm(self, spec):
        return _llm(spec, self.loaded.device)


def measure(name, settings, hand_written):
    """Takes the run `name` to its end, from wherever it stands, and only then reads the test images."""
    settings, folder = checked(settings), RunFolder(runs_folder() / name)
    if not folder.database.exists():
        create_run(settings, select(settings), name)
    lock = folder.lock()
    if lock is None:
        raise SystemExit(f"The run {name} is open in another process.")
    with lock, closing(folder.open()) as database:
        journal = StoredJournal(database)
        models = SharedModels(journal)
        _finish(journal, models)
        sets = {"plain": SEED, "hand-written": PromptSet.of(hand_written)}
        sets |= _stage_results(database.records()) if settings.strategy == "full" else {}
        sets[settings.strategy] = result = journal.state().result
        evaluated = models.scoring().on_test(list(sets.values()), with_linear_head=True)
    return {
        "figures": {
            column: {"base": row.base, "novel": row.novel, "h": row.h, "all": row.overall}
            for column, row in zip(sets, evaluated.rows, strict=True)
        },
        "linear_head": evaluated.linear_head,
        "steps": journal.state().steps_done,
        "prompt_set": asdict(result),
    }


def _finish(journal, models):
    search = Search(journal, models.sources, lambda: models.scoring().bench, silent)
    reconcile(journal, models)
    while journal.state().run.status is not RunStatus.FINISHED:
        # A run pauses after barren steps. It is resumed, so that every run gets all of its steps.
        if not journal.running:
            journal.append([StatusChanged(RunStatus.RUNNING, auto=True)])
        search.move()


def _stage_results(records):
    """What the run's result was as each stage ended."""
    state, results = fold(records[:1]), {}
    for record in records[1:]:
        advance(state, record)
        if isinstance(record.event, StageEnded | StepEnded):
            results[getattr(record.event, "stage", FEEDBACK)] = state.result
    return results
