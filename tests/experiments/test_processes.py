"""Sweeps whose jobs are real processes of submitit."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from ipo_tui.experiments import launchers
from ipo_tui.experiments.plan import plan
from tests.llm.loopback import Hold


def test_a_killed_sweep_resumes_without_redoing_a_job_or_a_reply(cli, launcher, sweep_file, service):
    held = Hold()
    service.replies += ["<INS>a <CLASS></INS>", "<INS>one <CLASS></INS>", "<INS>my <CLASS></INS>", held]
    file = sweep_file('seeds = [1, 2]\n[settings]\nllm = "openai:m"\nsteps = 2')
    command = [sys.executable, "-m", "ipo_tui", "sweep", str(file), "--json"]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL) as sweep:
        arrived = held.arrived.wait(240)
        os.killpg(sweep.pid, signal.SIGKILL)
    assert arrived
    done = cli("sweep", file, "--json")  # in this process, since the first job has shown that real ones end
    assert "Jobs to do: 1 of 2" in done.err
    assert json.loads(done.out)["rows"][0]["seeds"] == [1, 2]
    assert len(service.requests) == 5  # four steps, and the request that was cut off


def test_each_gpu_gets_one_job_at_a_time(sweep_file, monkeypatch):
    submitted = []

    class Started:
        ended = False

        def done(self):
            return self.ended

    def submit(executor, function, job, environment):
        submitted.append((environment["CUDA_VISIBLE_DEVICES"], Started()))
        return submitted[-1][1]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,GPU-f00d")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("submitit.LocalExecutor.submit", submit)
    jobs, launcher = (
        plan(sweep_file("seeds = [1, 2, 3]"), {}, None).jobs,
        launchers.LocalLauncher(None, False),
    )
    assert [launcher.start(job) for job in jobs] == [True, True, False]
    submitted[1][1].ended = True
    assert launcher.active() == {jobs[0].name}
    assert launcher.start(jobs[2])
    assert [gpu for gpu, _ in submitted] == ["3", "GPU-f00d", "GPU-f00d"]


def test_a_job_that_dies_without_a_word_is_reported_with_its_log(cli, launcher, sweep_file):
    launcher.start = lambda job: True
    done = cli("sweep", sweep_file())
    assert done.status == 1
    assert "It ended without a result" in done.err
    assert "Jobs without a result: 1 of 1." in done.out


def test_slurm_is_asked_for_only_where_it_is(cli, sweep_file, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "There is no sbatch here" in cli.refusal("sweep", sweep_file("[slurm]"))


def test_a_slurm_parameter_that_submitit_lacks_is_named(cli, sweep_file, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert "partitoin" in cli.refusal("sweep", sweep_file('[slurm]\npartitoin = "gpu"'))


@pytest.mark.slow
@pytest.mark.skipif(
    not os.environ.get("TEST_SLURM_PARTITION"), reason="TEST_SLURM_PARTITION names no partition"
)
def test_jobs_run_on_a_real_slurm(cli, sweep_file):
    partition = json.dumps(os.environ["TEST_SLURM_PARTITION"])
    swept = cli.json("sweep", sweep_file(f"seeds = [1, 2]\n[slurm]\npartition = {partition}\ntime = 10"))
    assert swept["rows"][0]["seeds"] == [1, 2]
    assert len(list((launchers.sweeps_folder() / "logs").glob("*/*_submission.sh"))) == 2
