"""The product's own search on the samples, with the models loaded once for all runs."""

import zipfile
from dataclasses import replace
from pathlib import Path

from ipo_tui.api import Run
from ipo_tui.data.selection import UNLABELLED
from ipo_tui.data.selector import select
from ipo_tui.errors import UserError
from ipo_tui.operations.history import Update
from ipo_tui.operations.search import Go
from ipo_tui.paths import cache_folder, runs_folder
from ipo_tui.prompts.protocols import silent
from ipo_tui.run.creation import checked, create_run
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.records import RunStatus
from ipo_tui.search.models import KeptModels
from ipo_tui.search.scoring import scoring_of

LOADED = KeptModels()


def sample_folder(samples: Path, name):
    if not (samples / name).is_dir() and not (cache_folder() / "samples" / name).is_dir():
        with zipfile.ZipFile(samples / f"{name}.zip") as file:
            file.extractall(cache_folder() / "samples")
    return next(each for each in (samples / name, cache_folder() / "samples" / name) if each.is_dir())


def without_labels(selection):
    unlabelled = tuple(replace(each, label=UNLABELLED) for each in selection.train)
    return replace(selection, train=(), unlabelled=unlabelled)


def opened(folder):
    return Run(folder.name, note=silent, models=LOADED)


def after(folder, *operations):
    """The run's state once they are done."""
    run = opened(folder)
    for each in operations:
        run.do(each)
    return run.state


def finished(name, settings, labelled=True):
    """The run's state at its end, from wherever it stands; None while it waits for a reply."""
    folder = RunFolder(runs_folder() / name)
    if not folder.database.exists():
        selection = select(settings)
        create_run(checked(settings), selection if labelled else without_labels(selection), name)
    state = folder.state()
    if not labelled:
        return after(folder, Update())
    if state.run.status is not RunStatus.FINISHED and not state.request:
        state = after(folder, Go(auto=True))
    if state.request:
        print(f"{name} waits for `ipo-tui reply`; its request is in {folder.path / 'request'}")
        return None
    if state.run.status is not RunStatus.FINISHED:
        raise UserError(f"{name}: {state.run.reason}")
    return state


def scoring(state, loaded=LOADED, settings=None):
    embedder = loaded.embedder_for(settings or state.settings, silent)
    return scoring_of(embedder, state.selection, state.classes, state.settings.metric)
