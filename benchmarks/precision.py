"""Whether `threshold --for-precision` holds on the test images, seed by seed, and at what coverage."""

import argparse
from pathlib import Path

import numpy as np
from quality import run_name, searched
from samples import LOADED, after

from ipo_tui.errors import UserError
from ipo_tui.operations.deployment import SetThresholds
from ipo_tui.prompts.protocols import silent
from ipo_tui.run.folder import RunFolder
from ipo_tui.search.result import Result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=lambda text: Path(text).absolute(), help="a folder of them")
    parser.add_argument("--sets", nargs="+", default=["trash", "eurosat"])
    parser.add_argument("--precision", default="95%")
    parser.set_defaults(llm="none", descriptions="none", model="siglip2", name="precision")
    options = parser.parse_args()
    for sample in options.sets:
        for seed in range(1, 11):
            searched(options, sample, seed)
            folder = RunFolder.named(run_name(options, sample, seed, 16))
            try:
                state = after(folder, SetThresholds(for_precision=options.precision))
            except UserError as error:
                print(sample, seed, error, sep=" | ", flush=True)
                continue
            result, test = Result(LOADED.embedder_for(state.settings, silent), state), state.selection.test
            features = result.embedder.features(Path(state.selection.root), test)
            found = result.decision.decide(features, result.classifier.linear.logits(features))
            right = (found.label == [each.label for each in test])[found.accepted]
            figures = f"precision {100 * right.mean():.1f}", f"coverage {100 * np.mean(found.accepted):.1f}"
            print(sample, seed, *figures, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
