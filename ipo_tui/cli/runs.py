"""`ipo-tui runs`: list the runs."""

from argparse import Namespace

from ipo_tui.cli.output import print_json, print_table, say
from ipo_tui.prompts.figures import estimate_text, percent
from ipo_tui.run.listing import Listing, RunRow
from ipo_tui.run.summary import Json


def main(args: Namespace) -> None:
    runs = Listing(with_best=args.json).rows()
    if args.json:
        print_json([_row(run) for run in runs])
    elif runs:
        print_table(
            ("name", "status", "steps", "estimate", "words", "train", "best prompt"), map(_cells, runs)
        )
    else:
        say("No runs yet. Try `ipo-tui demo`, or `ipo-tui run FOLDER`.")


def _row(run: RunRow) -> Json:
    overview = run.overview
    return {
        "name": run.name,
        "status": str(run.status),
        "steps_done": overview and overview.steps_done,
        "stop_reason": run.reason,
        "dataset": overview and overview.dataset,
        "model": overview and overview.model,
        "best": run.best,
        "host": run.host,
        "estimate": overview and overview.estimate,
    }


def _cells(run: RunRow) -> tuple[str, ...]:
    status = f"{run.status} on {run.host}" if run.host else run.status
    if not (overview := run.overview):
        return run.name, status, "0", percent(None), percent(None), percent(None), run.reason or ""
    text = overview.prompt or run.reason or ""
    return (
        run.name,
        status,
        str(overview.steps_done),
        estimate_text(overview.estimate),
        percent(overview.estimate.words_alone if overview.estimate else None),
        percent(overview.score),
        text,
    )
