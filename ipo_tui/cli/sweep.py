"""`ipo-tui sweep`: sets × seeds × settings into one table."""

import sys
from argparse import Namespace

from ipo_tui.cli.flags import given
from ipo_tui.cli.output import Reporter, print_json, print_table, say
from ipo_tui.experiments.jobs import Measured
from ipo_tui.experiments.launchers import Launcher, LocalLauncher, SlurmLauncher, failure, run_jobs
from ipo_tui.experiments.plan import Planned, Sweep, plan
from ipo_tui.experiments.table import cells, csv, latex, markdown, tabulate
from ipo_tui.run.creation import checked, disclosures
from ipo_tui.run.summary import Json

_WRITERS = {"markdown": markdown, "csv": csv, "latex": latex}


def sweep(args: Namespace) -> int:
    with Reporter() as reporter:
        sweep = plan(args.file, given(args), None if args.report else reporter.note, reporter)
        if not args.report:
            _run(sweep, reporter)
        failed = [f"{job.run} failed. {cause}" for job in sweep.jobs if (cause := failure(job))]
        if failed:
            reporter.note(*failed, "The same command tries the failed jobs again.")
    table = tabulate(sweep)
    if args.json:
        jobs = list(map(_job, sweep.planned))
        print_json({"title": table.title, "rows": table.rows, "notes": table.notes, "jobs": jobs})
    elif args.format in _WRITERS:
        sys.stdout.write(_WRITERS[args.format](table))
    else:
        header, *rows = cells(table)
        if table.title:
            say(f"{table.title}\n")
        print_table(header, rows)
        say("\n".join(["", *table.notes]))
    return int(bool(failed) and not args.report)


def _run(sweep: Sweep, reporter: Reporter) -> None:
    jobs, file = sweep.jobs, sweep.file
    if not (due := [job for job in jobs if not job.finished]):
        return
    for job in due:
        checked(job.settings)
    launcher: Launcher
    if file.slurm is None:
        launcher = LocalLauncher(file.parallel, all(job.settings.device == "cpu" for job in due))
    else:
        launcher = SlurmLauncher(file.slurm, file.parallel, {job.name for job in jobs})
    reporter.note(*dict.fromkeys(line for job in due for line in disclosures(job.settings)))
    reporter.note(f"Jobs to do: {len(due)} of {len(jobs)}. If this stops, the same command resumes.")
    run_jobs(jobs, launcher, reporter, reporter.note)


def _figures(row: Measured) -> Json:
    return {name: value for name, value in vars(row).items() if name != "right"}


def _job(planned: Planned) -> Json:
    job, found = planned.job, planned.results()
    results = [
        {"set": name, "protocol": each.protocol, "rows": list(map(_figures, each.rows))}
        for name, each in found
    ]
    status = "finished" if job.finished else "failed" if failure(job) else "unfinished"
    return {
        "run": found[0][1].run if found else job.run,
        "kind": job.kind,
        "variant": planned.variant,
        "status": status,
        "error": failure(job),
        "results": results,
    }
