"""Starts jobs through submitit: on this machine, a job to a GPU, or on Slurm."""

import fcntl
import os
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import submitit

from ipo_tui.errors import UserError, memory_advice
from ipo_tui.experiments.jobs import SweepJob
from ipo_tui.llm.specs import redact
from ipo_tui.paths import sweeps_folder
from ipo_tui.prompts.figures import progress_text
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.text import one_line

_NO_TIME_LIMIT = 10**7  # minutes; submitit's own is 2
_SILENT_SECONDS = 1800  # how long `squeue` may fail, as while the controller restarts
_SLURM_DEFAULTS = {"time": 24 * 60}


class Launcher(Protocol):
    pause: float  # seconds between polls

    def active(self) -> set[str]:
        """The names of the jobs that run or wait in a queue."""

    def start(self, job: SweepJob) -> bool:
        """Starts or queues the job. False if there is no room now."""

    def leave(self) -> None:
        """Called when the sweep ends or is interrupted."""


def log_folder(job: SweepJob) -> Path:
    return sweeps_folder() / "logs" / job.name


def perform(job: SweepJob, environment: Mapping[str, str]) -> None:
    """Runs a job in its own process, and stores its result or the cause of its failure."""
    os.environ.update(environment)  # before torch is imported
    with (sweeps_folder() / f"{job.run}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # a job that outlived its sweep may still be running
        if job.finished:
            return
        said = [0.0]

        def progress(doing: str, done: int = 0, total: int = 0, /) -> None:
            if time.monotonic() - said[0] > 5:
                said[0] = time.monotonic()
                print(progress_text(one_line(doing), done, total), file=sys.stderr, flush=True)

        try:
            from ipo_tui.experiments.measurement import measure

            with memory_advice():
                job.store(measure(job, progress))
        except Exception as error:
            print(redact(traceback.format_exc()), file=sys.stderr)
            cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            job.file("failed").write_text(redact(cause), encoding="utf-8")
            raise SystemExit(1) from None


class _Requeued(submitit.helpers.Checkpointable):
    """A job that Slurm queues again at its time limit. Its run resumes from the last record."""

    def __call__(self, job: SweepJob) -> None:
        perform(job, {})


class LocalLauncher:
    pause = 0.2

    def __init__(self, parallel: int | None, on_cpu: bool) -> None:
        gpus = [] if on_cpu else _gpus()
        count = parallel or len(gpus) or 1
        threads = os.environ.get("OMP_NUM_THREADS") or str(max((os.cpu_count() or 1) // count, 1))
        shared = {"OMP_NUM_THREADS": threads} if count > 1 else {}
        self._places = [
            shared | {"CUDA_VISIBLE_DEVICES": gpus[place % len(gpus)] if gpus else ""}
            for place in range(count)
        ]
        self._started: dict[int, tuple[str, submitit.Job[None]]] = {}

    def active(self) -> set[str]:
        self._started = {place: each for place, each in self._started.items() if not each[1].done()}
        return {name for name, _ in self._started.values()}

    def start(self, job: SweepJob) -> bool:
        place = next((each for each in range(len(self._places)) if each not in self._started), None)
        if place is None:
            return False
        executor = submitit.LocalExecutor(log_folder(job))
        executor.update_parameters(timeout_min=_NO_TIME_LIMIT, stderr_to_stdout=True)
        self._started[place] = job.name, executor.submit(perform, job, self._places[place])
        return True

    def leave(self) -> None:
        for _, started in self._started.values():
            started.cancel()


class SlurmLauncher:
    """Finds jobs by name in `squeue`, which needs no accounting and also shows those of an earlier sweep."""

    pause = 10.0

    def __init__(self, parameters: Mapping[str, Any], parallel: int | None, names: set[str]) -> None:
        if missing := [each for each in ("sbatch", "srun", "squeue") if not shutil.which(each)]:
            raise UserError(f"There is no {missing[0]} here; sweep from a Slurm login node, or drop [slurm].")
        self._parameters = _SLURM_DEFAULTS | dict(parameters) | {"stderr_to_stdout": True}
        self._parallel, self._names, self._queued = parallel, names, set[str]()
        self._answers, self._answered_at = False, time.monotonic()
        try:
            self._executor(sweeps_folder() / "logs", "check")
        except (ValueError, TypeError) as error:
            cause = str(error).splitlines()[0]
            raise UserError(
                f"[slurm] is wrong ({cause}); it takes the parameters of submitit's SlurmExecutor."
            ) from None

    def active(self) -> set[str]:
        command = ["squeue", "--me", "--noheader", "--format=%j"]
        listed = subprocess.run(command, capture_output=True, text=True)
        self._answers = not listed.returncode
        if self._answers:
            self._queued, self._answered_at = self._names & set(listed.stdout.split()), time.monotonic()
        elif time.monotonic() - self._answered_at > _SILENT_SECONDS:
            raise UserError(f"squeue failed ({one_line(listed.stderr)}); sweep again when Slurm answers.")
        return set(self._queued)

    def start(self, job: SweepJob) -> bool:
        if not self._answers or (self._parallel and len(self._queued) >= self._parallel):
            return False
        try:
            requeued = _Requeued()  # type: ignore[no-untyped-call]
            self._executor(log_folder(job), job.name).submit(requeued, job)
        except submitit.core.utils.FailedJobError as error:
            raise UserError(f"Slurm refused a job ({one_line(str(error))[:300]}); mend [slurm].") from None
        self._queued.add(job.name)
        return True

    def leave(self) -> None:
        """Leaves the jobs running."""

    def _executor(self, folder: Path, name: str) -> submitit.SlurmExecutor:
        executor = submitit.SlurmExecutor(folder)
        executor.update_parameters(**self._parameters | {"job_name": name})
        return executor


def _gpus() -> list[str]:
    import torch

    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]


def run_jobs(
    jobs: Sequence[SweepJob], launcher: Launcher, progress: Progress, note: Callable[[str], None]
) -> None:
    """Runs the unfinished jobs and waits for them. `note` gets a line as each one ends."""
    waiting = [job for job in jobs if not job.finished]
    running: list[SweepJob] = []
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


def failure(job: SweepJob) -> str | None:
    """Why the job's latest try gave no result."""
    failed = job.file("failed")
    return failed.read_text(encoding="utf-8") if failed.exists() and not job.finished else None
