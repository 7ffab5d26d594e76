"""Every kind of work that uses a device. Run as a module, it does each on the CPU and on the simulated one.

New work belongs here: `test_work.py` fails for a command with `--device`, or a request to the worker, that
none of these uses.
"""

import io
import json
import os
import sys
import threading
import traceback
from contextlib import ExitStack, closing, redirect_stdout
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

WORK, USED = {}, set()
given = SimpleNamespace()  # the models and data, and the `device` and `folder` of this turn


def work(function):
    WORK[function.__name__] = function


def ipo(command, *arguments):
    from ipo_tui.cli.main import main

    USED.add(command)
    with redirect_stdout(io.StringIO()) as out:
        status = main([command, *map(str, arguments), "--device", given.device, "--json"])
    printed = json.loads(out.getvalue() or "{}")
    assert status == 0, printed.get("stop_reason") or printed.get("problems")
    return printed


def run(*flags, model="clip", data="colours"):
    usual = "--model", getattr(given, model), "--llm", "none", "--captioner", "none", "--shots", 4
    usual += "--strategy", "ipo"
    shown = ipo("run", getattr(given, data), "--name", "r", *usual, *flags)
    assert shown["status"] == "finished", shown["stop_reason"]
    return [row["loss"] for row in shown["prompts"]]


def classifying(model):
    losses = run("--novel", "half", "--val-shots", 2, model=model)
    evaluated, occluded = ipo("eval", "--run", "r"), ipo("occlude", "--run", "r")
    labelled = ipo("predict", "r", Path(given.colours, "red"), "--top-k", 2)
    ipo("export", "r", given.folder / "out", "--format", "classifier")
    figures = evaluated["linear_head"], evaluated["results"][0]["all"], labelled[0]["confidence"]
    return [*losses, *figures, *(row["loss"] for row in occluded["rows"])]


@work
def clip():
    return classifying("clip")


@work
def siglip():
    return classifying("siglip")


@work
def open_clip():
    return classifying("open_clip")


@work
def class_sentences():
    rows = [f"{name},{name[0]}{n} tint" for name in ("blue", "green", "red", "yellow") for n in range(8)]
    (file := given.folder / "classes.csv").write_text("\n".join(["label,description", *rows]))
    losses = run("--strategy", "full", "--classes", file, "--novel", "yellow")
    ipo("export", "r", given.folder / "out", "--format", "classifier")
    row = ipo("predict", "r", Path(given.colours, "red"), "--explain")[0]
    figures = row["confidence"], row["probability"], row["reasons"][0]["lead"]
    return [*losses, *figures, ipo("eval", "--run", "r")["results"][-1]["words_only"]["base"]]


@work
def segmentation():
    losses = run("--kind", "segmentation", "--strategy", "full", model="siglip", data="scenes")
    ipo("predict", "r", Path(given.scenes, "images"), "--out", given.folder / "masks")
    ipo("export", "r", given.folder / "report.html")
    if given.device != "cpu":  # tracing is slow, and gives no figure to compare
        ipo("export", "r", given.folder / "r.onnx", "--precision", "int8")
    return [*losses, ipo("eval", "--run", "r")["results"][-1]["all"]]


@work
def small_llm_with_a_captioner():
    flags = "--llm", given.llm, "--captioner", given.vlm, "--captions", 1, "--candidates", 2
    with patch("ipo_tui.llm.chat_model._CAPTION_TOKENS", 6):  # a random model never stops by itself
        run(*flags, "--steps", 1)
    return [row["loss"] for row in ipo("resume", "r", "--steps", 2)["prompts"]]


@work
def vision_language_llm():
    from ipo_tui.llm.chat_model import ChatModel
    from ipo_tui.prompts.protocols import Ask, Effort, silent
    from ipo_tui.vision.devices import choose_device

    model = ChatModel(Path(given.vlm[6:]), "vlm", True, choose_device(given.device), silent)
    ask = Ask("Write <CLASS>", 1, 1, pictures=(next(Path(given.colours).glob("*/*")).read_bytes(),))
    with patch("ipo_tui.llm.decoding.MAX_TOKENS", 8):
        replies = *model.answer(ask, Effort("none", 6)), *model.answer_in_format(ask)
    return [each.input_tokens for each in replies]


@work
def coop():
    from ipo_tui.experiments.jobs import SweepJob
    from ipo_tui.experiments.measurement import measure
    from ipo_tui.prompts.protocols import silent
    from ipo_tui.settings import Settings

    USED.add("sweep")
    settings = Settings(
        given.colours, model=given.clip, device=given.device, llm="none", shots=4, novel="half"
    )
    return [row.base for row in measure(SweepJob("coop", settings, updates=3), silent)[0].rows]


@work
def scorers():
    with patch("ipo_tui.experiments.speed._GPU_SIZES", (80, 10)):  # two batches, in place of 2,048 photos
        report = ipo("doctor", "--bench", "--model", given.clip, "--llm", given.llm)
    return [len(report["bench"]["timings"]), *(each["passed"] for each in report["bench"]["checks"])]


@work
def a_person_during_a_step():
    """Also: the simulated device, like MPS, must never have two threads at work."""
    from ipo_tui.operations.analyses import (
        Audit,
        Compare,
        CountConfusions,
        Evaluate,
        Explain,
        FindMistakes,
        Inspect,
        ListOutcomes,
        Occlude,
        Thumbnails,
    )
    from ipo_tui.operations.data import Add, NextImages
    from ipo_tui.operations.history import Update
    from ipo_tui.operations.prompts import Draft, Reweigh, Shorten, TryName
    from ipo_tui.operations.search import Go, Pause, Tune
    from ipo_tui.prompts.sets import SEED, PromptSet, Sentence
    from ipo_tui.run.folder import RunFolder
    from ipo_tui.worker.link import Link
    from ipo_tui.worker.server import Worker
    from tests.device.simulated import WATCHERS
    from tests.worker.served import Served

    run()
    folder, other = RunFolder.named("r"), PromptSet.of("a blurry <CLASS>")
    with ExitStack() as stack:
        stack.enter_context(folder.lock())
        served = Served(stack.enter_context(closing(Link(folder))), stack.enter_context(Worker(folder, True)))
        lanes, jobs = served.worker.lanes, []

        def watch():
            lane = threading.current_thread()
            jobs.append(lane._job if lane is lanes.interactive else None)

        WATCHERS.append(watch)
        stack.callback(WATCHERS.remove, watch)
        served.do(Tune.of(served.state.settings, {"llm": given.llm, "steps": "50"}))
        served.do(Go(auto=True))
        for number in range(5):
            served.until(lambda: lanes.search.doing and "LLM" in lanes.search.doing[0])
            served.submit(f"view {number} of <CLASS>")
        served.do(Pause())
        described = SEED.with_sentences([Sentence("red", "warm", 0.2)])
        requests = Occlude(other), FindMistakes(other), Compare(SEED, other), Evaluate(other)
        requests += Audit(), CountConfusions(other, "test"), Update()
        for request in (*requests, Shorten(other), Reweigh(described)):
            USED.add(type(request).__name__)
            served.do(request)
        path = served.state.selection.train[0].path
        served.do(Add(str(Path(given.scenes, "images")), review=True))
        for preview in (
            Draft(other),
            Thumbnails((path,), 8),
            Inspect(other, SEED),
            ListOutcomes(other),
            Explain(path),
            NextImages(),
            TryName("red", "rust"),
        ):
            USED.add(type(preview).__name__)
            served.do(preview)
    turns = [job for job, _ in groupby(jobs) if job]
    return [len(turns) - len(set(turns))]  # how often another lane came between a request's operations


@work
def planted_fault():
    """A table that stays on the CPU, as a careless change would leave it."""
    from ipo_tui.vision.classification import ClassificationScorer

    def on_cpu(scorer, width, real=ClassificationScorer._on_device):
        images, labels, shares = real(scorer, width)
        return images.cpu(), labels, shares

    with patch.object(ClassificationScorer, "_on_device", on_cpu):
        return run()


def main(root, inputs, names):
    import torch

    from ipo_tui.vision import devices
    from tests.device.simulated import WATCHERS

    # Both devices compute in fp32. No flag says so to a local LLM, which takes bf16 on a CPU that has it.
    torch.cpu._is_avx512_bf16_supported = lambda: False
    real, operations, results = devices.choose_device, [], {}
    devices.choose_device = lambda name, *flag: "sim:0" if name == "mps" else real(name, *flag)
    WATCHERS.append(lambda: operations.append(None))
    vars(given).update(inputs)
    for name in names or WORK:
        for device in ("cpu", "mps"):
            given.device, given.folder = device, root / f"{name}-{device}"
            os.environ["IPO_TUI_HOME"] = str(given.folder)
            given.folder.mkdir()
            operations.clear()
            try:
                found = {"figures": WORK[name]()}
            except Exception:
                found = {"error": traceback.format_exc()}
            results.setdefault(name, {})[device] = found | {"operations": len(operations)}
    (root / "results.json").write_text(json.dumps({"work": results, "used": sorted(USED)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]), sys.argv[3:])
