"""A loaded transformers model, driven through its own chat template and `generate`."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from ipo_tui.errors import UserError
from ipo_tui.llm.allowance import TEXT_TOKENS, Allowance
from ipo_tui.llm.captions import bare_pixels
from ipo_tui.llm.decoding import COLDEST, MAX_TOKENS, Decoding, opening
from ipo_tui.llm.loader import LayerProgress, load_model, load_part, stop_tokens
from ipo_tui.prompts.protocols import Ask, ContextOverflow, Effort, Progress, Reply

SMALL = 3e9  # parameters. Smaller models seldom keep to a format, and are held to it token by token.
_CAPTIONS_AT_ONCE, _CAPTION_TOKENS = 4, 40
# For a model that names no sampling of its own: what Qwen3.5's card advises, without and with thinking.
_SAMPLING: dict[bool, dict[str, Any]] = {
    False: {"temperature": 0.7, "top_p": 0.8, "top_k": 20},
    True: {"temperature": 1.0, "top_p": 0.95, "top_k": 20},
}


class ChatModel:
    def __init__(self, folder: Path, name: str, sees: bool, device: str, progress: Progress) -> None:
        self._name, self._sees = name, sees
        self._chat = load_part(
            transformers.AutoProcessor if sees else transformers.AutoTokenizer, folder, name
        )
        self.tokenizer = getattr(self._chat, "tokenizer", self._chat)
        self.tokenizer.padding_side = "left"
        if sees:
            if not hasattr(self._chat, "image_processor") or not self._chat.chat_template:
                raise UserError(f"{name} cannot chat about images; choose a model with a chat template.")
            self._chat.image_processor.do_image_splitting = False  # SmolVLM would look at 17 tiles
        kind = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
        self.model = load_model(kind, folder, name, device, progress)
        # Without a chat template it is a base model, which follows no instruction at any size.
        self.is_small = self.model.stored_parameters < SMALL or not self._chat.chat_template
        self._window = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        self._stops = stop_tokens(self.model, self.tokenizer)
        self.progress = LayerProgress(self.model, progress)

    def answer(self, ask: Ask, effort: Effort) -> Iterator[Reply]:
        """One reply in the model's own words, as a service gives."""
        if 0 in ask.answered:
            return
        thinking = effort.reasoning not in ("auto", "none")
        inputs = self._inputs([self._turn(ask.text, _opened(ask.pictures))], thinking)
        read = inputs["input_ids"].shape[1]
        room = self._room(read, TEXT_TOKENS * ask.count)
        # Some templates open the thought themselves, and a reply that is cut off then shows no sign of it.
        ending = self.tokenizer.decode(inputs["input_ids"][0, -8:]).rstrip()
        begun = "<think>" if ending.endswith("<think>") else ""
        sampling = {} if self.model.generation_config.do_sample else _SAMPLING[thinking]
        if ask.temperature is not None:
            sampling = sampling | {"temperature": max(ask.temperature, COLDEST)}
        allowance = Allowance(self._name, effort.reply_tokens, ask.count)
        while True:
            with self._own_randomness():
                torch.manual_seed(ask.seed)
                [tokens] = self._generate(inputs, min(allowance.tokens, room), do_sample=True, **sampling)
            reply = self._reply(0, read, tokens, begun)
            yield reply
            if not reply.only_reasoned:
                return
            allowance.grow(0 if room <= allowance.tokens else len(tokens))

    def answer_in_format(self, ask: Ask) -> Iterator[Reply]:
        """A reply for each text, sampled among the tokens that keep it usable."""
        conversation = self._turn(ask.text, _opened(ask.pictures))
        inputs = self._inputs([conversation], begun=opening(ask))
        read = inputs["input_ids"].shape[1]
        self._room(read, MAX_TOKENS)
        decoding = Decoding(ask, self.tokenizer, self._stops, read)
        forced = _Forced(decoding, min(self._stops))
        # Sampling, since only that makes several sequences of one prompt. Each has one token to choose from.
        options: dict[str, Any] = {
            "do_sample": True,
            "num_return_sequences": ask.count,
            "logits_processor": [forced],
        }
        with self._own_randomness():
            self._generate(inputs, 2 * MAX_TOKENS, **options)
        yield from decoding.take_replies()

    def describe(self, images: Mapping[int, Path], instruction: str) -> Iterator[Reply]:
        indices = list(images)
        for first in range(0, len(indices), _CAPTIONS_AT_ONCE):
            batch = indices[first : first + _CAPTIONS_AT_ONCE]
            inputs = self._inputs([self._turn(instruction, [bare_pixels(images[each])]) for each in batch])
            doing = "Describing images", first, len(indices)
            limit = _CAPTION_TOKENS if self.is_small else 2 * _CAPTION_TOKENS
            written = self._generate(inputs, limit, doing, do_sample=False)
            for index, tokens, mask in zip(batch, written, inputs["attention_mask"], strict=True):
                yield self._reply(index, int(mask.sum()), tokens)

    def _own_randomness(self) -> AbstractContextManager[None]:
        """A context after which torch's random state is as before."""
        device = self.model.device
        return torch.random.fork_rng(devices=[device] if device.type == "cuda" else [])

    def _turn(self, text: str, images: Sequence[Image.Image]) -> list[dict[str, Any]]:
        # A user's "<image>" stays text. The library's `sanitize_control_tokens` fails on SmolVLM.
        for token in self.tokenizer.added_tokens_decoder.values():
            if token.special:
                text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
        parts = [*({"type": "image", "image": each} for each in images), {"type": "text", "text": text}]
        return [{"role": "user", "content": parts if self._sees else text}]

    def _inputs(self, turns: list[list[dict[str, Any]]], thinking: bool = False, begun: str = "") -> Any:
        """The model's inputs for a batch of conversations. Each reply is made to start with `begun`."""
        if begun:
            started = {"role": "assistant", "content": [{"type": "text", "text": begun}]}
            turns = [[*each, started] for each in turns]
        padding = {"padding": len(turns) > 1}
        inputs = self._chat.apply_chat_template(
            turns,
            add_generation_prompt=not begun,
            continue_final_message=bool(begun),
            enable_thinking=thinking,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **({"processor_kwargs": padding} if self._sees else padding),
        )
        return inputs.to(self.model.device, self.model.dtype) if self._sees else inputs.to(self.model.device)

    def _room(self, read: int, least: int) -> int:
        """The tokens left in the window after `read`. Raises `ContextOverflow` if fewer than `least`."""
        room: int = (self._window or 2**31) - read
        if room < least:
            raise ContextOverflow(
                f"The request needs {read + least:,} tokens and the LLM takes {self._window:,}."
            )
        return room

    def _generate(
        self, inputs: Any, limit: int, doing: tuple[str, int, int] | None = None, **options: Any
    ) -> list[list[int]]:
        read = inputs["input_ids"].shape[1]

        def report(tokens: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
            self.progress(*doing or ("LLM writing", tokens.shape[1] - read, 0))
            return tokens.new_zeros(len(tokens), dtype=torch.bool)

        self.progress(*doing or ("LLM reading", 0, 0))
        output = self.model.generate(
            **inputs,
            max_new_tokens=limit,
            eos_token_id=sorted(self._stops),
            stopping_criteria=[report],
            **options,
        )
        written: list[list[int]] = output[:, read:].tolist()
        return written

    def _reply(self, index: int, read: int, tokens: list[int], begun: str = "") -> Reply:
        end = next((place for place, token in enumerate(tokens) if token in self._stops), None)
        text = begun + self.tokenizer.decode(tokens[:end], skip_special_tokens=True)
        return Reply(index, text, read, len(tokens[:end]), cut_off=end is None)


class _Forced:
    """A logits processor that leaves each row the one token that its hypothesis has chosen."""

    def __init__(self, decoding: Decoding, stop: int) -> None:
        self._decoding, self._stop = decoding, stop
        self._due: dict[int, list[int]] = {}

    def __call__(self, tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """Logits [hypotheses, vocabulary]."""
        rows = logits.float().cpu()
        self._due |= self._decoding.advance({i: row for i, row in enumerate(rows) if not self._due.get(i)})
        chosen = [self._due[i].pop(0) if self._due.get(i) else self._stop for i in range(len(rows))]
        forced = torch.full_like(logits, -torch.inf)
        return forced.scatter_(1, tokens.new_tensor(chosen)[:, None], 0.0)


def _opened(pictures: Sequence[bytes]) -> list[Image.Image]:
    return [Image.open(io.BytesIO(each)) for each in pictures]
