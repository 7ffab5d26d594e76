import re
import shutil
from statistics import fmean, harmonic_mean

import pytest

from ipo_tui.run.folder import RunFolder
from tests.data.mess import messy_copy

BASE, NOVEL = ["blue", "green"], ["red", "yellow"]
PROMPTS = ["a photo of <CLASS>", "<CLASS> swatch", "a <CLASS> thing"]
FLAGS = [part for prompt in PROMPTS for part in ("--prompt", prompt)]


def test_base_and_novel_each_rank_their_own_classes_as_stock_code_does(cli, reference, images_of):
    cli.start("--novel", "half")
    test = images_of("r", "test")
    found = cli.json("eval", cli.data, *cli.scoring, "--novel", "half", *FLAGS)
    assert (found["classes"], found["images"]) == (4, len(test))
    for prompt, row in zip(PROMPTS, found["results"], strict=True):
        base, novel, every = (
            reference.score(prompt, names, test)[0] for names in (BASE, NOVEL, BASE + NOVEL)
        )
        assert row["prompt"] == prompt
        figures = row["base"], row["novel"], row["h"], row["all"]
        assert figures == pytest.approx((base, novel, harmonic_mean([base, novel]), every))
    assert any(row["h"] and row["base"] != row["novel"] for row in found["results"])


def test_a_users_own_images_hold_no_class_out(cli):
    [row] = cli.json("eval", cli.data, *cli.scoring)["results"]
    assert (row["prompt"], row["novel"], row["h"], row["base"]) == (PROMPTS[0], None, None, row["all"])


def test_recall_for_each_class_is_in_the_json_and_in_the_text(cli, reference, images_of):
    cli.start()
    names, test = BASE + NOVEL, images_of("r", "test")
    said = dict(zip(test, reference.logits(PROMPTS[1], names, test).argmax(1).tolist(), strict=True))
    recall = {
        name: fmean(100 * (said[path] == index) for path in test if path.parent.name == name)
        for index, name in enumerate(names)
    }
    arguments = "eval", cli.data, *cli.scoring, "--prompt", PROMPTS[1]
    found = cli.json(*arguments)
    assert found["recall"] == pytest.approx(recall)
    assert found["results"][0]["balanced"] == pytest.approx(fmean(recall.values()))
    lines = re.findall(r"(?m)^ *([\d.]+) +\d+  ([a-z]+)$", cli.text(*arguments))
    assert lines == [(f"{value:.1f}", name) for name, value in recall.items()]


def test_a_run_brings_its_split_and_adds_its_result_as_the_last_row(cli):
    cli.start("--novel", "half", "--seed", 5)
    cli.json("inject", "r", PROMPTS[1])
    alone = cli.json("eval", cli.data, *cli.scoring, "--novel", "half", "--seed", 5, *FLAGS[4:], *FLAGS[2:4])
    with_run = cli.json("eval", "--run", "r", *FLAGS[4:])
    assert with_run["results"] == alone["results"]
    assert (alone["linear_head"], with_run["linear_head"]) == (None, 100)


def test_a_run_counts_each_prompt_tried_on_its_test_images_once(cli, tmp_path):
    cli.start()

    def tried(*arguments):
        cli.json(*arguments, "--run", "r")
        return cli.json("show", "r")["tried_on_test"]

    assert tried("occlude") == 0
    assert tried("eval") == 1
    assert tried("eval", *FLAGS) == tried("eval", *FLAGS) == 3
    assert tried("occlude", "--split", "test") == 3 + 3
    assert tried("eval", shutil.copytree(cli.data, tmp_path / "other"), "--prompt", "x <CLASS>") == 6
    assert tried("eval", cli.data / ".." / "colours", "--prompt", "x <CLASS>") == 7
    assert "tried on the test images: 7" in cli.text("eval", "--run", "r")


def test_figures_taken_with_other_settings_are_counted_but_not_reported_as_the_runs(cli):
    cli.start()
    assert cli.json("eval", "--run", "r", "--novel", "half")["tried_on_test"] == 1
    assert "The result has no test figures" in cli.text("export", "r", "-", "--format", "markdown")
    [row, _] = cli.json("eval", "--run", "r")["results"]
    assert f"| {row['base']:.1f} | – | – |" in cli.text("export", "r", "-", "--format", "markdown")


@pytest.mark.parametrize("split", ["train", "test"])
def test_occlusion_gives_the_whole_prompt_and_then_each_word_removed(cli, reference, images_of, split):
    cli.start("--novel", "half")
    arguments = "occlude", "--run", "r", "--prompt", "a <CLASS> swatch thing", "--split", split
    rows = cli.json(*arguments)["rows"]
    assert [(row["removed"], row["prompt"]) for row in rows] == [
        (None, "a <CLASS> swatch thing"),
        ("a", "<CLASS> swatch thing"),
        ("swatch", "a <CLASS> thing"),
        ("thing", "a <CLASS> swatch"),
    ]
    for row in rows:
        images = images_of("r", split)
        novel = reference.score(row["prompt"], NOVEL, images)[0] if split == "test" else None
        assert (row["base"], row["novel"]) == pytest.approx(
            (reference.score(row["prompt"], BASE, images)[0], novel)
        )
    assert re.findall(r"(?m)\d  (\S+)$", cli.text(*arguments)) == ["(nothing)", "a", "swatch", "thing"]


def test_a_second_eval_embeds_no_image(cli, monkeypatch):
    from ipo_tui.vision.transformers_adapter import TransformersEncoder

    embedded, encode = [], TransformersEncoder.encode_images
    monkeypatch.setattr(
        TransformersEncoder,
        "encode_images",
        lambda self, pixels: embedded.extend(pixels) or encode(self, pixels),
    )
    first = cli.json("eval", cli.data, *cli.scoring)
    assert len(embedded) == first["images"]
    assert cli.json("eval", cli.data, *cli.scoring) == first
    assert len(embedded) == first["images"]


def test_all_shots_and_the_balanced_metric_rank_an_uneven_set_by_mean_recall(cli, tmp_path):
    data = shutil.copytree(cli.data, tmp_path / "uneven", ignore=shutil.ignore_patterns("[gry]*_0[0-6].png"))
    run = cli.start("--shots", "all", "--metric", "balanced", data=data)
    assert run["images"]["train"] + run["images"]["test"] == 12 + 3 * 5
    cli.json("inject", "r", *PROMPTS[1:], "<CLASS>", "zz <CLASS> q", "view 1 a of <CLASS>")
    state = RunFolder.named("r").state()
    scores = [state.current_scores[each.id] for each in state.memory]
    balanced, plain = (
        [round(getattr(score, name), 6) for score in scores] for name in ("balanced", "accuracy")
    )
    assert balanced == sorted(balanced, reverse=True)
    assert plain != sorted(plain, reverse=True)


def test_a_messy_copy_of_eurosat_and_its_manifest_score_as_the_clean_one_does(cli, real_sample, tmp_path):
    clean = real_sample("eurosat")
    figures = []
    for data in (clean, *messy_copy(clean, tmp_path)):
        flags = data, *cli.scoring, "--novel", "half"
        figures.append(
            (cli.json("eval", *flags, *FLAGS)["results"], cli.json("occlude", *flags)["rows"][0]["loss"])
        )
    for results, loss in figures[1:]:
        assert (results, loss) == (figures[0][0], pytest.approx(figures[0][1], abs=1e-5))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sample", "template", "plain", "written"),
    [
        (
            "eurosat",
            "a centered satellite photo of <CLASS>.",
            (58.6, 53.8, 56.1, 41.5),
            (57.0, 66.6, 61.4, 45.6),
        ),
        (
            "oxford_pets",
            "a photo of a <CLASS>, a type of pet.",
            (92.4, 98.3, 95.3, 90.5),
            (96.4, 99.0, 97.7, 93.9),
        ),
        (
            "oxford_flowers",
            "a photo of a <CLASS>, a type of flower.",
            (85.8, 82.4, 84.0, 81.7),
            (90.7, 84.6, 87.5, 86.2),
        ),
    ],
)
def test_siglip_on_a_real_sample_gives_the_figures_of_stock_transformers(
    cli, real_sample, warm_cache, sample, template, plain, written
):
    prompts = "--prompt", PROMPTS[0], "--prompt", template
    found = cli.json("eval", real_sample(sample), "--novel", "half", *prompts)
    figures = [tuple(row[name] for name in ("base", "novel", "h", "all")) for row in found["results"]]
    assert figures == [pytest.approx(plain, abs=1.5), pytest.approx(written, abs=1.5)]


def test_eval_and_occlude_take_a_whole_prompt_set(cli, tmp_path):
    (file := tmp_path / "classes.csv").write_text("label,description\nred,warm\nyellow,sunny")
    best = cli.start("--strategy", "full", "--no-residual", "--novel", "half", "--classes", file)["best"]
    sentences = best["prompt_set"]["sentences"]
    assert len(sentences) == 2
    last = cli.json("eval", "--run", "r")["results"][-1]
    on_train, on_test = (
        cli.json("occlude", "--run", "r", "--split", split)["rows"] for split in ("train", "test")
    )
    assert last == {key: value for key, value in on_test[0].items() if key != "removed"}
    assert (last["prompt"], on_train[0]["base"]) == (best["prompt"], best["accuracy"])
    assert [row["removed"].split(":")[0] for row in on_test[-len(sentences) :]] == [
        each["label"] for each in sentences
    ]
    report = cli.text("export", "r", "-", "--format", "markdown")
    assert all(f"| {each['label']} | {each['weight']:+.2f} |" in report for each in sentences)
