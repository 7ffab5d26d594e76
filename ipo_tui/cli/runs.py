"""`ipo-tui runs`: list the runs."""

from argparse import Namespace

from ipo_tui.cli.output import print_json, print_table, say
from ipo_tui.exports.summary import Json, best_row
from ipo_tui.prompts.figures import percent
from ipo_tui.runs.catalogue import Listed, list_runs


def main(args: Namespace) -> None:
    runs = list_runs()
    if args.json:
        print_json([_row(run) for run in runs])
    elif runs:
        print_table(("name", "status", "steps", "train", "best prompt"), map(_cells, runs))
    else:
        say("No runs yet. Try `ipo-tui demo`, or `ipo-tui run FOLDER`.")


def _row(run: Listed) -> Json:
    state = run.state
    return {
        "name": run.name,
        "status": str(run.status),
        "steps_done": state and state.steps_done,
        "stop_reason": run.reason,
        "dataset": state and state.settings.dataset,
        "model": state and state.settings.model,
        "best": state and best_row(state),
    }


def _cells(run: Listed) -> tuple[str, ...]:
    state, best, text = run.state, None, run.reason or ""
    if state and state.best and state.result:
        best, text = state.current_scores[state.best.id].objective(state.settings.metric), state.result.text
    return run.name, run.status, str(state.steps_done if state else 0), percent(best), text
