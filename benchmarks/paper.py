"""The paper's loop on its own model: `--preset paper` at 1 shot, on whole sets in `IPO_TUI_DATA`.

The same command resumes. With `--llm manual` it stops at each run's request, and goes on after
`ipo-tui reply`. Test images are tried once every run has finished.
"""

import argparse
from statistics import fmean

from ipo_tui import api
from ipo_tui.analysis.evaluation import harmonic_mean
from ipo_tui.paths import runs_folder
from ipo_tui.run.options import PAPER
from ipo_tui.settings import DEFAULT_LLM

TASKS = {"eurosat": "satellite images of land use", "oxford_flowers": "photos of flowers"}


def searched(options, data, seed):
    """The run's name if it has finished."""
    name = f"{options.name}-{data}-{seed}"
    if not (runs_folder() / name).exists():
        own = {"task": TASKS[data], "shots": 1, "seed": seed, "llm": options.llm, "steps": options.steps}
        api.create(data, name, **PAPER | own, precision="fp32")
    run = api.Run(name)
    if run.summary()["status"] != "finished" and not run.request:
        run.search()
    if request := run.request:
        print(f"{name} waits for a reply to", request.text, *request.images)
    return name if run.summary()["status"] == "finished" else None


def report(data, names):
    rows = []
    for name in names:
        run = api.Run(name)
        figures, best, seed = run.evaluate(), run.summary()["best"], run.summary()["prompts"][0]
        rows.append((figures.base, figures.novel))
        trained = f"{seed['accuracy']:.1f} → {best['accuracy']:.1f}"
        print(name, trained, *(f"{each:.2f}" for each in figures.columns[:3]), best["prompt"], sep=" | ")
    base, novel = map(fmean, zip(*rows, strict=True))
    print(f"{data} | | {base:.2f} | {novel:.2f} | {harmonic_mean(base, novel):.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llm", default=DEFAULT_LLM)
    parser.add_argument("--name", default="paper", help="begins the runs' names")
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--sets", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--no-test", action="store_true", help="only search")
    options = parser.parse_args()
    names = {data: [searched(options, data, seed) for seed in options.seeds] for data in options.sets}
    if not options.no_test and all(map(all, names.values())):
        print("run | training accuracy | base | novel | H | prompt")
        for data, own in names.items():
            report(data, own)


if __name__ == "__main__":
    main()
