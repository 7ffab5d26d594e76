"""A sweep's watch over Slurm, with shell scripts in place of its commands."""

import os
import signal
from types import SimpleNamespace

import pytest
from submitit.core.job_environment import SignalHandler
from submitit.core.utils import DelayedSubmission

from ipo_tui.errors import UserError
from ipo_tui.experiments import launchers
from ipo_tui.experiments.jobs import SweepJob
from ipo_tui.settings import Settings

JOB = SweepJob("search", Settings("data"))


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """`squeue` prints the file `queue`, and fails without it."""
    scripts = {"sbatch": "echo Submitted batch job 7", "srun": "true", "squeue": f"cat '{tmp_path}/queue'"}
    for name, line in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return launchers.SlurmLauncher({"time": 5}, None, {JOB.name})


def test_while_squeue_fails_the_jobs_count_as_running_and_none_is_started_twice(slurm, tmp_path, monkeypatch):
    assert (slurm.active(), slurm.start(JOB)) == (set(), False)
    (tmp_path / "queue").write_text(JOB.name)
    assert slurm.active() == {JOB.name}
    (tmp_path / "queue").unlink()
    assert slurm.active() == {JOB.name}
    monkeypatch.setattr(launchers, "_SILENT_SECONDS", 0)
    with pytest.raises(UserError, match="squeue failed"):
        slurm.active()


def test_submitit_requeues_a_job_that_runs_out_of_time(slurm, tmp_path):
    (tmp_path / "queue").touch()
    assert (slurm.active(), slurm.start(JOB)) == (set(), True)
    [file], requeued = launchers.log_folder(JOB).glob("*_submitted.pkl"), []
    node = SimpleNamespace(global_rank=0, _requeue=requeued.append)
    handler = SignalHandler(node, SimpleNamespace(submitted_pickle=file), DelayedSubmission.load(file))
    assert handler.has_timed_out()
    with pytest.raises(SystemExit):
        handler.checkpoint_and_try_requeue(signal.SIGUSR2)
    assert (len(requeued), DelayedSubmission.load(file).args) == (1, (JOB,))
