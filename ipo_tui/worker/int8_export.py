"""Quantizes a run's image tower on its training images, and compares it with the model on its others."""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from ipo_tui.core.classifier import Floats, Linear
from ipo_tui.datasets.selection import Sample
from ipo_tui.errors import UserError
from ipo_tui.exports.onnx_storage import session_of
from ipo_tui.exports.quantization import int8_share, quantized
from ipo_tui.vision.encoders.preprocessing import Preprocessing
from ipo_tui.worker.model_exports import Loaded

_MEASURED, _CHECKED = 16, 200  # images, at most
_LEAST_AGREEMENT = 0.95

_Frames = dict[Sample, NDArray[np.uint8]]


class Int8:
    def __init__(self, loaded: Loaded, stock: Preprocessing) -> None:
        """Images that the classifier was fitted to are easy, so they are checked only for want of others."""
        self._loaded, embedder, selection = loaded, loaded.embedder, loaded.source.state.selection
        fit = "squash" if selection.mask_indices else loaded.source.state.settings.fit
        self._preprocessing = replace(stock.with_fit(fit), rule=embedder.pixel_rule)
        self._root = Path(selection.root)
        own, others = (
            _shuffled(selection.train + selection.unlabelled),
            _shuffled(selection.val + selection.test),
        )
        self._measured = self._read(own + others, _MEASURED)
        if not self._measured:
            raise UserError(
                f"int8 is made and checked with the run's images, and none in {self._root} is as it was; "
                "put them back, or use --precision fp32."
            )
        self._checked = self._read(others, _CHECKED) or self._read(own, _CHECKED)
        self._side = "held-out" if others and not self._checked.keys().isdisjoint(others) else "training"

    def convert(self, tower: onnx.ModelProto, classifier: Linear) -> tuple[onnx.ModelProto, list[str]]:
        """The int8 tower, and lines that say how well it agrees."""
        model = quantized(tower, list(self._measured.values()), self._loaded.source.progress)
        exact, rounded = self._features(model)
        same = classifier.logits(exact).argmax(-1) == classifier.logits(rounded).argmax(-1)
        images, precision = f"{len(same)} {self._side} images", self._loaded.embedder.facts.precision
        if decision := self._loaded.decision:
            before, after = (decision.decide(each, classifier.logits(each)) for each in (exact, rounded))
            moved = abs(before.probability - after.probability).mean()
            lines = [
                f"int8 agrees with {precision} on the label of {same.sum()} of {images} ({same.mean():.1%}), "
                f"and on `known` for {(before.known == after.known).sum()}. "
                f"Probabilities differ by {moved:.3f} on average."
            ]
        else:
            lines = [f"int8 agrees with {precision} on {same.mean():.1%} of the patches of {images}."]
        lines.append(f"{int8_share(model):.0%} of the weights are int8; the rest stay fp32.")
        if same.mean() < _LEAST_AGREEMENT:
            lines.append("Warning: int8 changes many of this classifier's labels; prefer --precision fp32.")
        return model, lines

    def _read(self, samples: Sequence[Sample], count: int) -> _Frames:
        frames: _Frames = {}
        for sample in samples:
            if len(frames) == count:
                break
            self._loaded.source.progress("Reading images", len(frames), min(count, len(samples)))
            with suppress(UserError):  # gone or changed since
                frames[sample] = self._preprocessing.read((self._root / sample.path, sample.digest))
        return frames

    def _features(self, model: onnx.ModelProto) -> tuple[Floats, Floats]:
        """Of the checked images, by the run's model and by this one."""
        embedder, frames, rounded = self._loaded.embedder, self._checked, []
        session = session_of(model)
        if self._loaded.decision:
            exact = embedder.features(self._root, list(frames))
        else:
            exact = embedder.patches(self._root, list(frames)).cpu().numpy()
        for done, frame in enumerate(frames.values()):
            embedder.progress("Checking int8", done, len(frames))
            rounded.append(session.run(None, {"frames": frame[None]})[0][0])
        return exact, np.array(rounded)


def _shuffled(samples: Sequence[Sample]) -> list[Sample]:
    return random.Random(0).sample(samples, len(samples))
