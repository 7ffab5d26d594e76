import csv
import io
import re
from pathlib import Path
from statistics import fmean, stdev

import pytest
import torch

from ipo_tui.experiments.jobs import JobResult, Measured, Protocol
from ipo_tui.experiments.plan import plan
from ipo_tui.experiments.table import tabulate
from ipo_tui.run.folder import RunFolder
from tests.data.colours import colour_folders
from tests.llm.loopback import Status
from tests.run.story import FACTS

BASE, NOVEL = ["blue", "green"], ["red", "yellow"]
LLM = '[settings]\nllm = "openai:m"\n'


def rows_of(swept):
    return {(row["set"], row["method"]): row for row in swept["rows"]}


def test_the_table_has_the_mean_and_spread_of_what_stock_code_gives_each_seed(
    cli, launcher, sweep_file, service, reference, images_of
):
    swept = cli.json("sweep", sweep_file(f'seeds = [1, 2]\nbaselines = ["hand-written"]\n{LLM}'))
    assert list(rows_of(swept)) == [("four", "hand-written"), ("four", "ipo")]
    for method, kind in (("hand-written", "baselines"), ("ipo", "search")):
        expected = []
        for run in (job["run"] for job in swept["jobs"] if job["kind"] == kind):
            prompt = cli.json("show", run)["best"]["prompt"] if kind == "search" else "a <CLASS> swatch"
            base, novel = (reference.score(prompt, half, images_of(run, "test"))[0] for half in (BASE, NOVEL))
            expected.append((base, novel, 2 * base * novel / (base + novel)))
        row = rows_of(swept)["four", method]
        assert row["seeds"] == [1, 2]
        for measure, values in zip(("base", "novel", "h"), zip(*expected, strict=True), strict=True):
            assert (row[measure]["mean"], row[measure]["sd"]) == pytest.approx((fmean(values), stdev(values)))


def test_each_job_is_a_finished_run_that_holds_its_test_figures_and_states_its_protocol(
    cli, launcher, sweep_file, tmp_path
):
    text = 'baselines = ["plain", "ensemble", "linear-head", "coop"]\n[coop]\nupdates = 3'
    swept = cli.json("sweep", sweep_file(text))
    occluded = [f"CoOp without vector {place}" for place in (1, 2, 3, 4)]
    methods = ["plain", "ensemble", "linear head", "CoOp", *occluded, "ipo"]
    assert [row["method"] for row in swept["rows"]] == methods
    runs = [cli.json("show", job["run"]) for job in swept["jobs"]]
    assert [(run["status"], run["tried_on_test"]) for run in runs] == [("finished", n) for n in (2, 5, 1)]
    for run in runs:
        cli.text("export", run["name"], tmp_path / "history.jsonl", "--force")
        assert cli.json("import", tmp_path / "history.jsonl")["prompts"] == run["prompts"]
    protocol = swept["jobs"][0]["results"][0]["protocol"]
    assert (protocol["classes"], protocol["novel"]) == (BASE + NOVEL, [2, 3])
    assert (protocol["settings"]["shots"], protocol["settings"]["seed"]) == (4, 1)
    assert (protocol["model"], protocol["images"]) == (runs[0]["model"], runs[0]["images"])
    assert torch.__version__.startswith(protocol["versions"]["torch"])


def test_a_changed_file_runs_only_its_new_jobs_and_searches_share_their_baselines(cli, launcher, sweep_file):
    cli.json("sweep", sweep_file('baselines = ["plain"]'))
    launcher.started.clear()
    swept = cli.json("sweep", sweep_file('baselines = ["plain"]\n[vary]\nhistory = [0, 20]'))
    assert [(job.kind, job.settings.history) for job in launcher.started] == [("search", 0)]
    assert [row["method"] for row in swept["rows"]] == ["plain", "ipo, history 0", "ipo, history 20"]
    cli.json("sweep", sweep_file("attempt = 2"))
    assert len(launcher.started) == 2


def test_transfer_tries_each_result_on_the_other_sets_and_repeats_no_search(
    cli, launcher, sweep_file, service
):
    text = f'sets = ["four", "six"]\nsearch = ["four"]\n{LLM}'
    run = cli.json("sweep", sweep_file(text))["jobs"][0]["run"]
    asked = len(service.requests)
    file = sweep_file(f"transfer = true\n{text}")
    rows = rows_of(cli.json("sweep", file))
    assert len(service.requests) == asked
    [there] = cli.json("eval", file.parent / "six", "--run", run, "--novel", "half")["results"][-1:]
    moved = rows["six", "ipo, from four"]
    assert (moved["base"]["mean"], moved["novel"]["mean"]) == (there["base"], there["novel"])


@pytest.mark.parametrize(
    ("searched", "means"),
    [
        ('["four"]', {"plain": 65, "ipo, from four": 65}),
        ('["four", "six"]', {"plain": 140 / 3, "ipo, from four": 65, "ipo, from six": 50}),
    ],
)
def test_the_mean_of_a_transfer_is_that_of_the_targets(sweep_file, tmp_path, searched, means):
    colour_folders(tmp_path / "five", 5)
    text = f'sets = ["four", "six", "five"]\nsearch = {searched}\ntransfer = true\nbaselines = ["plain"]'
    sweep, figures = plan(sweep_file(text), {}, None), {"four": 10, "six": 40, "five": 90}
    for each in sweep.planned:
        protocol = Protocol(each.job.settings, FACTS, "cpu", None, "", {}, (), (), {})
        method = "ipo" if each.job.kind == "search" else "plain"
        each.job.store([JobResult(protocol, (Measured(method, "", figures[x]),), "") for x in each.sets])
    assert {row.method: row.base.mean for row in tabulate(sweep).rows if row.set is None} == pytest.approx(
        means
    )


def test_a_result_with_a_residual_has_a_row_for_its_words_alone(cli, launcher, sweep_file):
    swept = cli.json("sweep", sweep_file('[settings]\nstrategy = "full"\nresidual = true\nnovel = "none"'))
    [tested] = [x.event for x in RunFolder.named(swept["jobs"][0]["run"]).state().findings]
    whole = tested.rows[-1]
    rows = {row["method"]: row["base"]["mean"] for row in swept["rows"]}
    assert rows == {"full": whole.base, "full, words alone": whole.words_only.base}


def test_a_failed_job_does_not_stop_the_rest_and_is_tried_again(cli, launcher, sweep_file, service):
    service.replies.append(Status(401))
    file = sweep_file(f"seeds = [1, 2]\n{LLM}")
    done = cli("sweep", file, "--format", "csv")
    assert done.status == 1
    assert re.search(r"seed1-\w+ failed\..*OPENAI_API_KEY", done.err)
    assert [row["seeds"] for row in csv.DictReader(io.StringIO(done.out))] == ["1"]
    assert [job["status"] for job in cli.json("sweep", file, "--report")["jobs"]] == ["failed", "finished"]
    assert cli.json("sweep", file)["rows"][0]["seeds"] == [1, 2]
    assert [job.settings.seed for job in launcher.started] == [1, 2, 1]


def test_a_flag_overrides_the_file_and_what_it_varies(cli, launcher, sweep_file):
    [job] = cli.json("sweep", sweep_file("[vary]\nshots = [1, 2]"), "--shots", 3)["jobs"]
    assert RunFolder.named(job["run"]).state().settings.shots == 3


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("seeds = [1", "not valid TOML"),
        ("seed = [1]", '"seed", which is none of'),
        ('seeds = ["one"]', "seeds[0]"),
        ("seeds = [1, 1]", "seeds lists 1 twice"),
        ("seeds = [-1]", "--seed is -1"),
        ('sets = ["four", "eurosatt"]', '"eurosatt" is neither a known set nor a path'),
        ('sets = ["four", "ucf101"]', "UCF-101-midframes/ and split_zhou_UCF101.json"),
        ('sets = ["four", "six"]\nbaselines = ["hand-written"]', "six has no hand-written template"),
        ('baselines = ["maple"]', '"maple"'),
        ('search = ["six"]', '`search` has "six"'),
        ("search = []", "has no job"),
        ('quoted = "none.csv"', "none.csv: No such file"),
        ("[settings]\nshot = 1", '[settings] has "shot"'),
        ("[settings]\nshots = [1, 2]", "Lists go under [vary]"),
        ('[settings]\nllm = "openai:m"', "OPENAI_API_KEY"),
        ('[settings]\nmodel = "sigmoid"', "sigmoid"),
        ('[settings]\ndevice = "cuda:1"', "CUDA_VISIBLE_DEVICES"),
        ('[set.four]\nnovel = "mauve"', "mauve"),
        ('[set.four]\ntemplate = "a swatch"', "has no <CLASS>"),
        ('[set.fuor]\ntask = "swatches"', "[set.fuor]"),
        ("[vary]\nhistory = 5", "no list"),
        ("[vary]\nhistory = [5, 5000]", "--history is 5000"),
        ("[coop]\nupdates = 0", "coop.updates"),
    ],
)
def test_a_mistake_is_named_before_any_job_starts(cli, launcher, sweep_file, text, named):
    assert named in cli.refusal("sweep", sweep_file(text))
    assert launcher.started == []


def test_a_file_cannot_extend_itself(cli, tmp_path):
    (tmp_path / "a.toml").write_text('extends = "a.toml"')
    assert "a.toml extends itself" in cli.refusal("sweep", tmp_path / "a.toml")


def test_a_file_saved_on_windows_plans_the_same_jobs(sweep_file):
    file = sweep_file("seeds = [1, 2]\n[vary]\nhistory = [0, 5]\n")
    clean = plan(file, {}, None)
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert plan(file, {}, None) == clean


@pytest.mark.parametrize(
    ("name", "searches"),
    [
        ("base-to-novel-1", 33),
        ("base-to-novel-16", 33),
        ("transfer", 3),
        ("ablation-llm", 66),
        ("ablation-captioner", 66),
        ("ablation-captions-on-off", 66),
        ("ablation-caption-count", 165),
        ("ablation-history", 198),
        ("reduced", 18),
    ],
)
def test_the_shipped_files_plan_their_searches(coop_data, name, searches, monkeypatch):
    monkeypatch.setattr("ipo_tui.experiments.plan.Inputs.digest", lambda self, settings: repr(settings))
    sweep = plan(Path(__file__).parents[2] / "sweeps" / f"{name}.toml", {}, None)
    found = [job.settings for job in sweep.jobs if job.kind == "search"]
    assert len(found) == searches
    assert {(each.strategy, each.shots in (1, 16)) for each in found} == {("ipo", True)}
    assert {(each.model, bool(each.task)) for each in found} == {
        ("siglip" if name == "reduced" else "clip", True)
    }
