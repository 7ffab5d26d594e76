"""Repeats the table of `sweeps/controls.toml`, with the large model's stored replies in place of an LLM.

The sets must be in `IPO_TUI_DATA`. The replies are model-written, each by a model that saw only its request
and pictures. The same command resumes.
"""

import argparse
import json
import sys
from pathlib import Path

from ipo_tui.api import Run
from ipo_tui.data.selector import select
from ipo_tui.experiments.measurement import measure
from ipo_tui.experiments.plan import plan
from ipo_tui.experiments.table import markdown, tabulate
from ipo_tui.paths import runs_folder
from ipo_tui.prompts.protocols import silent
from ipo_tui.run.creation import create_run
from ipo_tui.run.records import RunStatus
from ipo_tui.search.models import KeptModels

HERE = Path(__file__).resolve().parent


def key_of(job):
    return f"{Path(job.settings.dataset).name} {job.settings.strategy} {job.settings.seed}"


def search(job, replies, models):
    """Runs the job's search, and gives it the replies in their order."""
    if not (runs_folder() / job.run).exists():
        create_run(job.settings, select(job.settings), job.run)
    run = Run(job.run, note=silent, models=models)
    if not run.request and run.state.run.status is not RunStatus.FINISHED:
        run.search()
    while run.request:
        run.reply(replies[len(run.state.descriptions) + run.state.steps_done])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="skip the jobs whose run's name lacks this text")
    only = parser.parse_args().only
    replies = json.loads((HERE / "controls-replies.json").read_text(encoding="utf-8"))
    sweep, models = plan(HERE.parent / "sweeps" / "controls.toml", {"llm": "manual"}, None), KeptModels()
    for job in sweep.jobs:
        if only in job.run and not job.finished:
            print(job.run, file=sys.stderr, flush=True)
            if job.settings.llm == "manual":
                search(job, replies[key_of(job)], models)
            job.store(measure(job, silent, models))
    print(markdown(tabulate(sweep)))


if __name__ == "__main__":
    main()
