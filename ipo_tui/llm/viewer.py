"""Describes images with a local image-text-to-text model."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from transformers import AutoModelForImageTextToText, AutoProcessor

from ipo_tui.errors import UserError
from ipo_tui.llm.captions import bare_pixels
from ipo_tui.llm.loading import LayerProgress, load_model, load_part, stop_tokens
from ipo_tui.prompts.protocols import Progress, Reply

_BATCH = 4
_MAX_TOKENS = 40


class Viewer:
    def __init__(self, folder: Path, name: str, device: str, progress: Progress) -> None:
        self._processor = load_part(AutoProcessor, folder, name)
        if not hasattr(self._processor, "image_processor") or not self._processor.chat_template:
            raise UserError(f"{name} cannot chat about images; choose another captioner, or none.")
        self._processor.tokenizer.padding_side = "left"
        self._processor.image_processor.do_image_splitting = False  # SmolVLM would look at 17 tiles
        self._model = load_model(AutoModelForImageTextToText, folder, name, device, progress)
        self._progress = LayerProgress(self._model, progress)

    def describe(self, images: Mapping[int, Path], instruction: str) -> Iterator[Reply]:
        content = [{"type": "image"}, {"type": "text", "text": instruction}]
        prompt = self._processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        indices = list(images)
        for first in range(0, len(indices), _BATCH):
            self._progress("Describing images", first, len(indices))
            yield from self._describe_batch(
                {index: images[index] for index in indices[first : first + _BATCH]}, prompt
            )

    def _describe_batch(self, images: Mapping[int, Path], prompt: str) -> Iterator[Reply]:
        tokenizer = self._processor.tokenizer
        stops = stop_tokens(self._model, tokenizer)
        inputs = self._processor(
            text=[prompt] * len(images),
            images=[[bare_pixels(path)] for path in images.values()],
            padding=True,
            return_tensors="pt",
        ).to(self._model.device, self._model.dtype)
        output = self._model.generate(
            **inputs, max_new_tokens=_MAX_TOKENS, do_sample=False, eos_token_id=sorted(stops)
        )
        written = output[:, inputs["input_ids"].shape[1] :].tolist()
        for index, tokens, mask in zip(images, written, inputs["attention_mask"], strict=True):
            end = next((place for place, token in enumerate(tokens) if token in stops), None)
            text = tokenizer.decode(tokens[:end], skip_special_tokens=True)
            yield Reply(index, text, int(mask.sum()), len(tokens[:end]), cut_off=end is None)
