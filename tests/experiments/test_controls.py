import json

import numpy as np
import pytest
import scipy

from ipo_tui.experiments.jobs import Measured
from ipo_tui.experiments.paired import Gain, gains, p_value
from tests.data.colours import swatch


def measured(right):
    return Measured("", "", 100 * np.mean(right), right=(bytes(right),))


def test_with_one_seed_the_test_is_a_paired_one_over_images():
    first, second = np.random.default_rng(0).random((2, 2000)) < [[0.62], [0.6]]
    expected = scipy.stats.ttest_rel(first.astype(float), second.astype(float)).pvalue
    gain = gains(measured(first.tolist()), measured(second.tolist()))["base"]
    assert p_value([gain]) == pytest.approx(expected, rel=0.01)


def test_with_endless_images_the_test_is_a_paired_one_over_seeds():
    expected = scipy.stats.ttest_1samp([1, 2, 6], 0).pvalue
    assert p_value([Gain(each, 0) for each in (1, 2, 6)]) == pytest.approx(expected)


def test_descriptions_that_are_the_template_score_as_it_does_and_reach_no_search(
    cli, launcher, sweep_file, tmp_path
):
    shared = {name: [f"a {name} swatch", "x" * 99 + name] for name in ("Blue", "green", "red", "yellow")}
    (tmp_path / "cupl.json").write_text(json.dumps(shared))
    text = 'baselines = ["hand-written", "random-words", "descriptions"]\nset.four.descriptions = "cupl.json"'
    found = cli.json("sweep", sweep_file(text))
    rows = {row["method"]: row for row in found["rows"]}
    for measure in ("base", "novel", "h"):
        assert rows["descriptions"][measure] == rows["hand-written"][measure] | {"gain": 0, "p": 1}
    assert [bool(job.settings.classes) for job in launcher.started] == [False, True, False]
    waffle = found["jobs"][0]["results"][0]["rows"][1]["prompt"].split(" | ")
    assert len(set(waffle)) == 8 and all(each.startswith("a <CLASS> swatch, which has ") for each in waffle)


def test_the_descriptions_baseline_needs_a_file(cli, sweep_file):
    assert "four has no descriptions" in cli.refusal("sweep", sweep_file('baselines = ["descriptions"]'))


def test_a_result_transfers_to_a_variant_that_has_test_images_alone(cli, launcher, sweep_file, tmp_path):
    for number, colour in ((11, "red"), (11, "green"), (33, "blue")):
        swatch(tmp_path / f"variant/test/n000000{number}/{colour}.png", colour)
    names = {"n00000011": "tench", "n00000022": "hen", "n00000033": "sea lion"}
    (tmp_path / "names.json").write_text(json.dumps(names))
    text = """sets = ["four", "variant"]
    search = ["four"]
    transfer = true
    set.variant = { classes = "names.json", novel = "none" }"""
    [job] = cli.json("sweep", sweep_file(text))["jobs"]
    protocol = job["results"][1]["protocol"]
    assert (protocol["images"]["test"], protocol["classes"]) == (3, ["tench", "sea lion"])


def test_the_notes_do_not_take_the_random_search_for_the_papers_loop(cli, launcher, sweep_file):
    file = sweep_file('preset = "paper"\nbaselines = ["random-search"]\n[settings]\nllm = "manual"')
    assert cli("sweep", file).status == 1  # the loop waits for a reply
    [note] = [x for x in cli.json("sweep", file, "--report")["notes"] if x.startswith("Unlike the paper")]
    assert "the LLM is manual" in note and "the LLM is none" not in note
