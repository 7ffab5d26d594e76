"""Test accuracy of the plain prompt, a hand-written template, `ipo`, `full` and a tuned linear head.

Each run is kept under --work with its figures, so the same command resumes where it stopped.
"""

import argparse
import fcntl
import json
import os
import sys
import time
import zipfile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ipo_tui.errors import UserError
from ipo_tui.paths import cache_folder
from ipo_tui.prompts.meta_template import DEFAULT_TEMPLATE
from ipo_tui.settings import CHOICES, DEFAULT_LLM, STAGES, Settings

# The task, and the template that CLIP's and CoOp's authors wrote for the set.
SAMPLES = {
    "eurosat": ("satellite images of land use", "a centered satellite photo of <CLASS>."),
    "oxford_flowers": ("photos of flowers", "a photo of a <CLASS>, a type of flower."),
    "oxford_pets": ("photos of cat and dog breeds", "a photo of a <CLASS>, a type of pet."),
}
STRATEGIES = CHOICES["strategy"]


class Case(NamedTuple):
    sample: str
    shots: int
    measure: str  # "h" holds half of the classes out; "all" holds none out
    goal: float


CASES = {
    f"{case.sample.removeprefix('oxford_')}-{case.shots}-{case.measure}": case
    for case in (
        Case("eurosat", 16, "h", 79),
        Case("eurosat", 16, "all", 80),
        Case("eurosat", 1, "h", 70),
        Case("oxford_flowers", 4, "h", 90),
        Case("oxford_flowers", 4, "all", 93),
        Case("oxford_pets", 1, "h", 96.7),
        Case("oxford_pets", 16, "h", 96.7),
    )
}


def sample_folder(options, sample):
    for parent in (options.samples, options.work / "samples"):
        if (parent / sample).is_dir():
            return parent / sample
    archive = options.samples / f"{sample}.zip"
    if not archive.is_file():
        raise UserError(f"{options.samples} holds neither {sample}/ nor {archive.name}; give --samples.")
    # Moved into place when whole, so that an interruption leaves no half of a sample.
    with zipfile.ZipFile(archive) as file:
        file.extractall(options.work / "unzipping")
    (options.work / "samples").mkdir(exist_ok=True)
    return (options.work / "unzipping" / sample).rename(options.work / "samples" / sample)


def result_file(options, case, strategy, seed):
    return options.work / f"{case}-{strategy}-seed{seed}.json"


def run(options, name, strategy, seed):
    from quality_runs import measure

    case, file = CASES[name], result_file(options, name, strategy, seed)
    task, hand_written = SAMPLES[case.sample]
    settings = Settings(
        str(sample_folder(options, case.sample).absolute()),
        task,
        model=options.model,
        llm=options.llm,
        strategy=strategy,
        shots=case.shots,
        seed=seed,
        novel="half" if case.measure == "h" else "none",
        steps=options.steps,
    )
    with (options.lock or options.work / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        began = time.monotonic()
        result = measure(file.stem, settings, hand_written)
        seconds = round(time.monotonic() - began)
    file.with_suffix(".part").write_text(json.dumps(result | {"seconds": seconds}, indent=1))
    file.with_suffix(".part").replace(file)
    print(f"{file.stem}: {seconds} s", file=sys.stderr, flush=True)
    time.sleep(0.2)  # or this process takes the lock again before one that waits for it wakes


def summary(options, name):
    """Means over the seeds that every chosen strategy has finished, so that the columns compare."""
    case, results = CASES[name], {}
    for seed in options.seeds:
        files = [result_file(options, name, strategy, seed) for strategy in options.strategies]
        if all(file.exists() for file in files):
            results[seed] = [json.loads(file.read_text()) for file in files]
    by_seed = {
        seed: {column: figures for run in runs for column, figures in run["figures"].items()}
        | {"linear head": {"all" if case.measure == "all" else "base": runs[0]["linear_head"]}}
        for seed, runs in results.items()
    }
    means = {
        column: {
            key: fmean(each[column][key] for each in by_seed.values())
            for key, value in figures.items()
            if value is not None
        }
        for column, figures in next(iter(by_seed.values()), {}).items()
    }
    return {"measure": case.measure, "goal": case.goal, "mean": means, "seeds": by_seed}


def print_table(title, summaries, columns, key=None):
    rows = [["case", "seeds", *columns]]
    for name, each in summaries.items():
        figures = each["mean"] | {"goal": {each["measure"]: each["goal"]}}
        values = (figures.get(column, {}).get(key or each["measure"]) for column in columns)
        seeds = ",".join(map(str, each["seeds"])) or "none"
        rows.append([name, seeds, *("–" if value is None else f"{value:.1f}" for value in values)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(title)
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
    print()


def report(options):
    summaries = {name: summary(options, name) for name in options.cases}
    if options.json:
        print(json.dumps(summaries, indent=1))
        return
    columns = ["plain", "hand-written", *options.strategies]
    print_table("Test accuracy: H, or over all classes", summaries, [*columns, "linear head", "goal"])
    if halves := {name: each for name, each in summaries.items() if each["measure"] == "h"}:
        print_table("Base classes", halves, [*columns, "linear head"], "base")
        print_table("Novel classes, which a linear head cannot rank", halves, columns, "novel")
    if "full" in options.strategies:
        print_table("The result of `full` after each stage", summaries, ["plain", *STAGES])


def keep_to_one_setup(options):
    file = options.work / "setup"
    setup = f"--model {options.model} --llm {options.llm} --steps {options.steps}\n{DEFAULT_TEMPLATE}"
    if not file.exists():
        file.write_text(setup)
    if file.read_text() != setup:
        raise UserError(
            f"The runs in {options.work} had other flags or another meta-prompt; give a new --work."
        )


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    samples = os.environ.get("IPO_TUI_SAMPLES") or Path(__file__).resolve().parents[2] / "shared" / "data"
    parser.add_argument("--samples", type=Path, default=samples, help="the samples, zipped or unzipped")
    parser.add_argument("--work", type=Path, help="default: quality/ in the cache; delete it to start over")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--strategies", nargs="+", choices=STRATEGIES, default=STRATEGIES)
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--model", default=Settings.model)
    parser.add_argument("--llm", default=DEFAULT_LLM)
    parser.add_argument("--lock", type=Path, help="a file to lock during each run, to share the machine")
    parser.add_argument("--report", action="store_true", help="print the finished runs, and start none")
    parser.add_argument("--json", action="store_true")
    return parser.parse_args()


def main():
    options = parse()
    options.work = options.work or cache_folder() / "quality"
    options.work.mkdir(parents=True, exist_ok=True)
    # The runs stay out of the user's list, and still share the user's cache.
    os.environ.update(IPO_TUI_CACHE=str(cache_folder()), IPO_TUI_HOME=str(options.work))
    if not options.report:
        keep_to_one_setup(options)
        for seed in options.seeds:
            for name in options.cases:
                for strategy in options.strategies:
                    if not result_file(options, name, strategy, seed).exists():
                        run(options, name, strategy, seed)
    report(options)


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped; the same command resumes, and --report prints what is finished.")
