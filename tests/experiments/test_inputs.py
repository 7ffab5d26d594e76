"""What a sweep reuses is decided by what its files hold."""

import os
import shutil

import pytest
from PIL import Image

from ipo_tui.experiments.plan import plan
from tests.data.colours import colour_folders
from tests.data.scenes import scenes

SWEEP = """sets = ["own", "target"]
search = ["own"]
transfer = true
baselines = ["plain"]
seeds = [1]
[set.own]
path = "own"
classes = "classes.csv"
[set.target]
path = "target/labels.csv"
[settings]
model = "hf:./model"
llm = "local:./llm"
captioner = "local:./captioner"
"""


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "project"
    colour_folders(folder / "own")
    images = sorted(colour_folders(folder / "target", 3).glob("*/*.png"))
    rows = "".join(f"{x.parent.name}/{x.name},{x.parent.name}\n" for x in images)
    (folder / "target/labels.csv").write_text(f"path,label\n{rows}")
    (folder / "classes.csv").write_text("label,name,description\nred,crimson,a warm colour\n")
    for name in ("model", "llm", "captioner"):
        (folder / name).mkdir()
        (folder / name / "config.json").write_text("{}")
        (folder / name / "model.safetensors").write_text("weights 1")
    (folder / "sweep.toml").write_text(SWEEP)
    return folder


def names(folder):
    return {(x.job.kind, x.sets[0]): x.job.name for x in plan(folder / "sweep.toml", {}, None).planned}


def rewrite(file, old, new):
    """With the same size and the same date."""
    status = file.stat()
    file.write_bytes(file.read_bytes().replace(old, new, 1))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


SEARCH, OWN, TARGET = ("search", "own"), ("baselines", "own"), ("baselines", "target")


@pytest.mark.parametrize(
    ("pattern", "old", "new", "changed"),
    [
        ("own/red/*.png", b"IDAT", b"IDAX", {SEARCH, OWN}),
        ("target/red/*.png", b"IDAT", b"IDAX", {SEARCH, TARGET}),
        ("target/labels.csv", b",blue\n", b",red \n", {SEARCH, TARGET}),
        ("classes.csv", b"crimson", b"scarlet", {SEARCH, OWN}),
        ("classes.csv", b"warm", b"cold", {SEARCH, OWN}),
        ("model/model.safetensors", b"1", b"2", {SEARCH, OWN, TARGET}),
        ("model/config.json", b"{}", b"[]", {SEARCH, OWN, TARGET}),
        ("llm/model.safetensors", b"1", b"2", {SEARCH}),
        ("captioner/model.safetensors", b"1", b"2", {SEARCH}),
    ],
)
def test_a_change_of_content_renews_the_jobs_that_read_it_and_no_other(folder, pattern, old, new, changed):
    before = names(folder)
    rewrite(min(folder.glob(pattern)), old, new)
    assert {key for key, name in names(folder).items() if name != before[key]} == changed


def test_a_change_in_a_column_that_may_group_the_images_renews_their_jobs(folder):
    _, *rows = (file := folder / "target/labels.csv").read_text().splitlines()
    file.write_text("\n".join(["path,label,lesion_id", *(f"{x},L{n // 2}" for n, x in enumerate(rows))]))
    before = names(folder)
    rewrite(file, b",L0", b",L1")
    assert names(folder)[TARGET] != before[TARGET]


def test_a_changed_mask_renews_its_job(tmp_path):
    data = scenes(tmp_path / "scenes")
    (tmp_path / "sweep.toml").write_text('sets = ["scenes"]\n[settings]\nkind = "segmentation"')
    before = names(tmp_path)
    file = min(data.glob("**/masks/**/*.png"))
    Image.open(file).rotate(90).save(file)
    assert names(tmp_path) != before


def test_a_copy_under_other_names_and_dates_has_the_same_jobs(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copy)
    (copy / "own").rename(copy / "renamed")
    rewrite(copy / "sweep.toml", b'path = "own"', b'path = "renamed"')
    assert names(copy) == names(folder)


def test_after_labels_change_the_table_has_the_new_figures_and_after_a_move_it_costs_nothing(
    cli, launcher, sweep_file, tmp_path
):
    def swept(name):
        found = cli.json("sweep", sweep_file(f'search = []\nbaselines = ["plain"]\nset.four.path = "{name}"'))
        return found["rows"][0]["base"]["mean"], found["jobs"][0]["run"]

    data = colour_folders(tmp_path / "data")
    before, _ = swept("data")
    for old, new in (("blue", "was blue"), ("green", "blue"), ("was blue", "green")):
        (data / old).rename(data / new)
    after, run = swept("data")
    flags = *cli.scoring, "--shots", 4, "--novel", "half", "--prompt", "a photo of <CLASS>"
    assert after == cli.json("eval", data, *flags)["results"][0]["base"]
    data.rename(tmp_path / "moved")
    assert swept("moved") == (after, run)
    assert (len(launcher.started), before != after) == (2, True)


def test_a_job_whose_data_changes_while_it_waits_stores_nothing(cli, launcher, sweep_file, tmp_path):
    data, start = colour_folders(tmp_path / "data"), launcher.start
    launcher.start = lambda job: min(data.glob("red/*.png")).unlink() or start(job)
    done = cli("sweep", sweep_file('set.four.path = "data"'))
    assert (done.status, "changed during the sweep" in done.err) == (1, True)
    assert not launcher.started[0].finished
    assert cli.json("runs") == []
