"""Takes a sweep's unfinished jobs to their end. One that fails does not stop the rest."""

import time
from collections.abc import Callable, Sequence

from ipo_tui.experiments.jobs import Job
from ipo_tui.experiments.launchers import Launcher, log_folder
from ipo_tui.prompts.protocols import Progress


def run_jobs(
    jobs: Sequence[Job], launcher: Launcher, progress: Progress, note: Callable[[str], None]
) -> None:
    waiting = [job for job in jobs if not job.finished]
    running: list[Job] = []
    for job in waiting:
        job.file("failed").unlink(missing_ok=True)
    try:
        while waiting or running:
            active = launcher.active()
            for job in [each for each in running if each.name not in active]:
                running.remove(job)
                if not job.finished and not failure(job):
                    cause = f"It ended without a result, as when it is killed; see {log_folder(job)}."
                    job.file("failed").write_text(cause, encoding="utf-8")
                count = f"[{len(jobs) - len(waiting) - len(running)}/{len(jobs)}]"
                note(f"{count} {job.run}: {'done' if job.finished else f'failed. {failure(job)}'}")
            for job in list(waiting):
                if job.name in active or launcher.start(job):
                    waiting.remove(job)
                    running.append(job)
            progress(
                f"{len(running)} running or queued; ended:",
                len(jobs) - len(waiting) - len(running),
                len(jobs),
            )
            time.sleep(launcher.pause if waiting or running else 0)
    finally:
        launcher.leave()


def failure(job: Job) -> str | None:
    """Why the job's latest try gave no result."""
    failed = job.file("failed")
    return failed.read_text(encoding="utf-8") if failed.exists() and not job.finished else None
