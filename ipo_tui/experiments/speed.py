"""What `doctor --bench` measures: the device against the CPU, and our code beside the stock libraries."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize
from torch.utils.data import DataLoader, Dataset

from ipo_tui.data.images import file_digest
from ipo_tui.data.parallel import cores
from ipo_tui.data.selection import Sample
from ipo_tui.llm import model_files
from ipo_tui.llm.local import LocalLLM
from ipo_tui.prompts.protocols import Ask, Effort, Progress
from ipo_tui.prompts.sets import ClassName, PromptSet, fill
from ipo_tui.vision.classification import ClassificationScorer
from ipo_tui.vision.embedder import Embedder, load_encoder
from ipo_tui.vision.encoder import Encoder, Preprocessing

T = TypeVar("T")

_CPU_SIZES, _GPU_SIZES = (16, 10), (2048, 100)  # images and classes: seconds of work on either
_COMPARED = 4  # images and texts that the CPU embeds too
_LEAST_COSINE = {"fp32": 0.9999, "bf16": 0.99}
_STOCK_BATCH, _KERNEL_SIDE, _STOCK_TOKENS = 64, 2048, 24
_STEP = (
    "a close-up of a <CLASS>",
    "a <CLASS> in a garden",
    "a blurry <CLASS>",
    "the <CLASS>",
    "<CLASS>, seen",
)
_DRAFTS = ("a sharp view of a <CLASS>", "one small <CLASS> by day", "an old picture of <CLASS>")
_REQUEST = "Write 5 captions for a photo of a flower. Put <CLASS> for its name, and each in <INS> and </INS>."


@dataclass(frozen=True)
class Check:
    name: str
    value: float
    passed: bool


@dataclass(frozen=True)
class Timing:
    work: str
    unit: str
    ours: float
    stock: float


def check_kernel(device: str) -> Check:
    """Checks the largest error of a matrix product on the device, as a share of the largest entry."""
    matrix = torch.randn(_KERNEL_SIDE, _KERNEL_SIDE, generator=torch.Generator().manual_seed(0))
    expected, moved = matrix[:64].double() @ matrix.double(), matrix.to(device)
    error = float(((moved @ moved)[:64].cpu() - expected).abs().max() / expected.abs().max())
    return Check("error of a matrix product", error, error < 1e-2)  # TF32 is off by about 1e-3


def time_vision(
    model: str, device: str, precision: str, progress: Progress
) -> tuple[list[Check], list[Timing]]:
    """Checks and times embedding and scoring, with no cache, beside the stock library.

    The stock figures are of the library's own calls in fp32, behind a `DataLoader`.
    """
    count, classes = _CPU_SIZES if device == "cpu" else _GPU_SIZES
    names = [ClassName(str(number), f"flower {number}") for number in range(classes)]
    texts = [fill(_STEP[0], each.name) for each in names[:_COMPARED]]
    encoder = load_encoder(model, progress)
    with _empty_cache() as folder, torch.no_grad():
        progress("Writing images")
        samples = _photos(folder, count + _COMPARED, classes)
        first, rest = samples[:_COMPARED], samples[_COMPARED:]
        encoder.model.eval()
        expected = _stock_images(encoder, first, "cpu"), normalize(encoder.encode_texts(texts), dim=-1)

        progress("Timing the stock library")
        encoder.model.to(device)
        _stock_images(encoder, first, device)  # a device's first pass is slow
        stock_seconds, images = _timed(lambda: _stock_images(encoder, rest, device))
        images = images.to(device)

        def stock(prompts: Sequence[str]) -> object:
            rows = [encoder.encode_texts([fill(prompt, each.name) for each in names]) for prompt in prompts]
            return [(images @ normalize(row, dim=-1).T).log_softmax(1).mean().item() for row in rows]

        stock_step, stock_draft = _scoring_times(stock)

        progress("Timing ipo-tui")
        encoder.model.to("cpu")
        embedder = Embedder(encoder, device, precision, "auto", progress)
        found = embedder.images(folder, first).cpu(), embedder.texts(texts).cpu()
        seconds, _ = _timed(lambda: embedder.images(folder, rest).cpu())
        scorer = ClassificationScorer(embedder, folder, names, rest)
        step, draft = _scoring_times(lambda prompts: scorer.score([PromptSet.of(x) for x in prompts]))
    cosines = [float((one * other).sum(1).min()) for one, other in zip(expected, found, strict=True)]
    checks = [
        Check(f"least cosine to the CPU's {what}", cosine, cosine >= _LEAST_COSINE[precision])
        for what, cosine in zip(("images", "texts"), cosines, strict=True)
    ]
    return checks, [
        Timing(f"embed {count:,} photos", "images/s", count / seconds, count / stock_seconds),
        Timing(f"score a step of {len(_STEP)} prompts, {classes} classes", "s", step, stock_step),
        Timing("score a typed draft", "s", draft, stock_draft),
    ]


def time_llm(name: str, device: str, progress: Progress) -> Timing:
    """Times a local LLM's answer to a short request, in tokens a second, beside the stock `generate`."""
    import transformers

    from ipo_tui.llm.loader import dtype_for, load_part, takes_images

    llm = LocalLLM(name, lambda: device, progress, lambda: Effort("none", 0))
    list(llm.ask(Ask("Write a word.", 1, 0, required="")))
    seconds, replies = _timed(lambda: list(llm.ask(Ask(_REQUEST, len(_STEP), 0))))
    llm.unload()

    progress("Timing the stock library")
    folder = model_files.fetch(name, progress)
    sees = takes_images(folder, name)
    kind = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
    model = load_part(kind, folder, name, dtype=dtype_for(device)).to(device).eval()
    inputs = load_part(transformers.AutoTokenizer, folder, name)(_REQUEST, return_tensors="pt").to(device)

    def generate(tokens: int) -> Any:
        lengths = {"min_new_tokens": tokens, "max_new_tokens": tokens}
        return model.generate(**inputs, **lengths, do_sample=True, num_return_sequences=len(replies)).cpu()

    generate(1)
    stock_seconds, _ = _timed(lambda: generate(_STOCK_TOKENS))
    written = sum(each.output_tokens or 0 for each in replies)
    return Timing("LLM writing", "tokens/s", written / seconds, len(replies) * _STOCK_TOKENS / stock_seconds)


def _scoring_times(score: Callable[[Sequence[str]], object]) -> tuple[float, float]:
    """Seconds for a step, and the median for one new prompt."""
    score(["a <CLASS>"])
    drafts = [_timed(lambda draft=draft: score([draft]))[0] for draft in _DRAFTS]  # type: ignore[misc]
    return _timed(lambda: score(_STEP))[0], statistics.median(drafts)


def _timed(work: Callable[[], T]) -> tuple[float, T]:
    """The seconds that `work` takes, and its result. `work` must wait for the device."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


@dataclass
class _Files(Dataset[Tensor]):
    samples: Sequence[Sample]
    preprocessing: Preprocessing

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Tensor:
        with Image.open(self.samples[index].path) as image:
            return torch.from_numpy(self.preprocessing.pixels(image.convert("RGB")))


def _stock_images(encoder: Encoder, samples: Sequence[Sample], device: str) -> Tensor:
    workers = cores() if len(samples) > _STOCK_BATCH else 0
    batches = DataLoader(_Files(samples, encoder.preprocessing), _STOCK_BATCH, num_workers=workers)
    return normalize(torch.cat([encoder.encode_images(each.to(device)) for each in batches]), dim=-1).cpu()


def _photos(folder: Path, count: int, classes: int) -> list[Sample]:
    """Writes JPEG files of smooth noise at ImageNet's usual size."""
    generator, samples = np.random.default_rng(0), []
    for number in range(count):
        path = folder / f"{number}.jpg"
        Image.fromarray(generator.integers(0, 256, (75, 100, 3), np.uint8)).resize((500, 375)).save(path)
        samples.append(Sample(str(path), number % classes, file_digest(path)))
    return samples


@contextmanager
def _empty_cache() -> Iterator[Path]:
    before = os.environ.get("IPO_TUI_CACHE", "")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["IPO_TUI_CACHE"] = folder
        try:
            yield Path(folder)
        finally:
            os.environ["IPO_TUI_CACHE"] = before
