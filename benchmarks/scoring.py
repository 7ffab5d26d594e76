"""Times our text embedding beside the library's own call in fp32, with nothing cached."""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import open_clip
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import normalize

from ipo_tui.prompts.protocols import silent
from ipo_tui.prompts.sets import CLASS, fill
from ipo_tui.vision.devices import choose_device, choose_precision
from ipo_tui.vision.embedder import Embedder, load_encoder
from ipo_tui.vision.encoder import Encoder

# The base classes of Oxford Flowers.
NAMES = (  # noqa: SIM905
    "pink primrose,hard-leaved pocket orchid,canterbury bells,sweet pea,english marigold,tiger lily,"
    "moon orchid,bird of paradise,monkshood,globe thistle,snapdragon,colt's foot,king protea,spear thistle,"
    "yellow iris,globe-flower,purple coneflower,peruvian lily,balloon flower,giant white arum lily,fire lily,"
    "pincushion flower,fritillary,red ginger,grape hyacinth,corn poppy,prince of wales feathers,"
    "stemless gentian,artichoke,sweet william,carnation,garden phlox,love in the mist,mexican aster,"
    "alpine sea holly,ruby-lipped cattleya,cape flower,great masterwort,siam tulip,lenten rose,"
    "barbeton daisy,daffodil,sword lily,poinsettia,bolero deep blue,wallflower,marigold,buttercup,"
    "oxeye daisy,common dandelion,petunia"
).split(",")
STEP = [
    "a photo of a <CLASS>, a type of flower.",
    "a close-up photo of a <CLASS>",
    "a bright picture of a blooming <CLASS>",
    "a <CLASS> growing in a garden",
    "a macro shot of the petals of a <CLASS>.",
]
_WORDS = STEP[0].split()
_OCCLUDED = [" ".join(_WORDS[:i] + _WORDS[i + 1 :]) for i, word in enumerate(_WORDS) if CLASS not in word]
WORK = {"step": STEP, "occlusion": [STEP[0], *_OCCLUDED], "one-prompt": STEP[:1]}

_MOST_REPEATS, _ENOUGH_SECONDS = 5, 4


Clock = Callable[[], float]
CPU_TIME_HELP = "use one CPU thread and count its own seconds, for a machine that is busy with other work"


def choose_clock(cpu_time: bool) -> Clock:
    if not cpu_time:
        return time.perf_counter
    torch.set_num_threads(1)  # several would count the time that they wait for each other
    return time.process_time


def random_clip(folder: Path) -> str:
    """Saves the paper's architecture with random weights, which time the same, and gives its `--model`."""
    config = open_clip.get_model_config("ViT-B-16-quickgelu")
    torch.manual_seed(0)
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return f"open_clip:local-dir:{folder}"


def time_stock(encoder: Encoder, prompts: list[str], clock: Clock) -> tuple[float, Tensor]:
    """One call of the library for each prompt. Timed once, as it is slow enough to be steady."""
    with torch.no_grad():
        encoder.encode_texts(["warm up"] * 4).cpu()
        start = clock()
        rows = [encoder.encode_texts([fill(prompt, name) for name in NAMES]) for prompt in prompts]
        embeddings = normalize(torch.cat(rows)).cpu()
    return clock() - start, embeddings


def time_ours(
    encoder: Encoder, prompts: list[str], device: str, precision: str, clock: Clock
) -> tuple[float, Tensor]:
    """The median of a few runs, each with empty caches. Tokenizing and writing the cache are timed too."""
    seconds: list[float] = []
    while len(seconds) < _MOST_REPEATS and sum(seconds) < _ENOUGH_SECONDS:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["IPO_TUI_CACHE"] = cache
            encoder.model.to("cpu", torch.float32)
            embedder = Embedder(encoder, device, precision, "auto", silent)
            embedder.texts(["warm up"])
            start = clock()
            embeddings = embedder.texts([fill(prompt, name) for prompt in prompts for name in NAMES]).cpu()
            seconds.append(clock() - start)
    return statistics.median(seconds), embeddings


def measure(
    model: str, works: list[str], device: str, precisions: list[str], clock: Clock
) -> list[dict[str, object]]:
    cases: list[dict[str, object]] = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["IPO_TUI_CACHE"] = folder
        encoder = load_encoder(random_clip(Path(folder)) if model == "clip" else model)
        encoder.model.eval().to(device)
        stock = {work: time_stock(encoder, WORK[work], clock) for work in works}
        for precision in precisions:  # bf16 comes last, since it rounds the weights
            for work, (stock_seconds, expected) in stock.items():
                seconds, embeddings = time_ours(encoder, WORK[work], device, precision, clock)
                case = {"model": model, "work": work, "precision": precision}
                errors = {
                    "max_error": (embeddings - expected).abs().max().item(),
                    "min_cosine": (embeddings * expected).sum(1).min().item(),
                }
                times = {
                    "speedup": stock_seconds / seconds,
                    "seconds": seconds,
                    "stock_seconds": stock_seconds,
                }
                cases.append(case | times | errors)
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--model", choices=["clip", "siglip"], action="append", help="default: both")
    parser.add_argument("--work", choices=list(WORK), action="append", help="default: all")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--force-bf16", action="store_true", help="time bf16 on hardware that emulates it")
    parser.add_argument("--cpu-time", action="store_true", help=CPU_TIME_HELP)
    options = parser.parse_args()
    device = choose_device("cpu" if options.cpu_time else options.device)
    precisions = ["fp32", "bf16"]
    if choose_precision("auto", device) != "bf16" and not options.force_bf16:
        precisions.remove("bf16")
        print(
            f"This {device} has no bf16, so those cases are left out; --force-bf16 runs them.",
            file=sys.stderr,
        )
    cases = []
    for model in options.model or ["clip", "siglip"]:
        print(f"Timing {model} on {device}", file=sys.stderr)
        cases += measure(
            model, options.work or list(WORK), device, precisions, choose_clock(options.cpu_time)
        )
    if options.json:
        print(json.dumps({"cases": cases}))
        return
    row = (
        "{model:7}{work:11}{precision:5}{stock_seconds:7.2f} s → {seconds:6.2f} s "
        "{speedup:6.1f}×  error {max_error:.0e}"
    )
    for case in cases:
        print(row.format(**case))


if __name__ == "__main__":
    main()
