"""Answers an `Ask` with a small text model, which reads the request once for all its texts."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from transformers import DynamicCache, DynamicLayer

from ipo_tui.llm.decoding import MAX_TOKENS, Decoding, opening
from ipo_tui.llm.loader import stop_tokens
from ipo_tui.prompts.protocols import Ask, ContextOverflow, Progress, Reply

_CHUNK = 256  # prompt tokens in one pass; bounds memory, and the wait between progress calls


class Writer:
    """Writes all texts of a request together, as branches of one prompt."""

    def __init__(self, model: Any, tokenizer: Any, progress: Progress) -> None:
        self._tokenizer = tokenizer
        self._branches = open_branches(model)
        self._progress = progress
        self._window = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self._stops = stop_tokens(model, tokenizer)

    def write(self, ask: Ask) -> Iterator[Reply]:
        prompt = self._encode(ask)
        if self._window and len(prompt) + MAX_TOKENS > self._window:
            raise ContextOverflow(
                f"The request needs {len(prompt) + MAX_TOKENS:,} tokens and the LLM takes {self._window:,}."
            )
        decoding = Decoding(ask, self._tokenizer, self._stops, len(prompt))
        first = self._branches.start(prompt, lambda done, total: self._progress("LLM reading", done, total))
        logits = dict.fromkeys(range(ask.count), first)
        while True:
            added = decoding.advance(logits)
            yield from decoding.take_replies()
            if not decoding.wanted:
                return
            self._progress("LLM writing", ask.count - len(decoding.wanted), ask.count)
            logits = self._branches.extend(added)

    def _encode(self, ask: Ask) -> list[int]:
        begun = self._tokenizer.encode(opening(ask), add_special_tokens=False)
        if self._tokenizer.chat_template is None:
            return [*self._tokenizer.encode(ask.text + "\n"), *begun]
        chat = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": ask.text}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return [*self._tokenizer.encode(chat, add_special_tokens=False), *begun]


# Not transformers' `generate`: with a reused prefix cache and a logits processor it writes the same texts,
# but copies the prompt's keys for each. SmolLM2-1.7B took 33 CPU seconds for 5 texts that way, and 15 here.
def open_branches(model: Any) -> "SharedBranches | CopiedBranches":
    """A cache in which several texts continue one prompt, in the cheapest form that the model allows."""
    layers = DynamicCache(config=model.config).layers
    plain = all(type(layer) is DynamicLayer for layer in layers)
    return SharedBranches(model) if plain and model.is_backend_compatible() else CopiedBranches(model)


class SharedBranches:
    """All branches stand in one sequence after the prompt, and a mask keeps them apart.

    So the prompt's keys are stored and read once, however many branches there are, and they
    outlive the request. This needs a model with full attention in every layer.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._cache = DynamicCache(config=model.config)
        self._cache.layers = [_InPlaceLayer() for _ in self._cache.layers]
        self._prompt: list[int] = []
        self._owners: list[int] = []  # the branch of each cached token after the prompt

    @torch.inference_mode()
    def start(self, prompt: Sequence[int], report: Callable[[int, int], None]) -> torch.Tensor:
        """Logits [vocabulary] after the prompt. `report` gets the tokens read and to be read."""
        kept = 0
        while kept < min(len(self._prompt), len(prompt) - 1) and self._prompt[kept] == prompt[kept]:
            kept += 1
        self._prompt, self._owners = list(prompt[:kept]), []
        for layer in self._cache.layers:  # one by one, since a cancelled pass leaves them uneven
            layer.crop(kept - layer.get_seq_length())
        for first in range(kept, len(prompt), _CHUNK):
            report(first - kept, len(prompt) - kept)
            chunk = prompt[first : first + _CHUNK]
            logits, _ = _last_logits(self._model, chunk, self._cache)
            self._prompt += chunk
        return logits

    @torch.inference_mode()
    def extend(self, tokens: Mapping[int, Sequence[int]]) -> dict[int, torch.Tensor]:
        """Adds tokens to the branches named, and gives the logits [vocabulary] after each."""
        positions: list[int] = []
        last = {}
        for branch, added in tokens.items():
            first = len(self._prompt) + self._owners.count(branch)
            positions += range(first, first + len(added))
            last[branch] = len(positions) - 1
            self._owners += [branch] * len(added)
        owners = torch.tensor(self._owners)
        count = len(positions)
        visible = (owners[-count:, None] == owners).tril(len(owners) - count)
        mask = torch.zeros(count, len(self._prompt) + len(owners), dtype=self._model.dtype)
        mask[:, len(self._prompt) :].masked_fill_(~visible, torch.finfo(mask.dtype).min)
        device = self._model.device
        output = self._model(
            input_ids=torch.tensor([[token for added in tokens.values() for token in added]], device=device),
            position_ids=torch.tensor([positions], device=device),
            attention_mask=mask[None, None].to(device),
            cache=self._cache,
            use_cache=True,
        )
        logits = output.logits[0].float().cpu()
        return {branch: logits[row] for branch, row in last.items()}


class CopiedBranches:
    """Each branch has a copy of the prompt's cache: for sliding windows and recurrent layers."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._prompt_cache: Any = None
        self._caches: dict[int, Any] = {}

    @torch.inference_mode()
    def start(self, prompt: Sequence[int], report: Callable[[int, int], None]) -> torch.Tensor:
        self._prompt_cache, self._caches = None, {}
        report(0, len(prompt))
        logits, self._prompt_cache = _last_logits(self._model, prompt, None)
        return logits

    @torch.inference_mode()
    def extend(self, tokens: Mapping[int, Sequence[int]]) -> dict[int, torch.Tensor]:
        logits = {}
        for branch, added in tokens.items():
            if branch not in self._caches:
                self._caches[branch] = copy.deepcopy(self._prompt_cache)
            for token in added:  # recurrent layers continue their state only one token at a time
                logits[branch], _ = _last_logits(self._model, [token], self._caches[branch])
        return logits


class _InPlaceLayer(DynamicLayer):  # type: ignore[misc]
    """The stock layer copies its whole cache for every token; this one keeps room to spare."""

    _stores: tuple[torch.Tensor, ...] = ()
    keys: torch.Tensor
    values: torch.Tensor

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *args: object, **kwargs: object
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Appends keys and values [1, heads, tokens, dim], and gives all so far."""
        start = self.get_seq_length()
        end = start + keys.shape[-2]
        if not self._stores or end > self._stores[0].shape[-2]:
            self._stores = tuple(
                states.new_empty(*states.shape[:2], end + _CHUNK, states.shape[-1])
                for states in (keys, values)
            )
            if start:
                self._stores[0][:, :, :start], self._stores[1][:, :, :start] = self.keys, self.values
        self._stores[0][:, :, start:end], self._stores[1][:, :, start:end] = keys, values
        self.keys, self.values = (store[:, :, :end] for store in self._stores)
        self.device, self.is_initialized = keys.device, True
        return self.keys, self.values


def _last_logits(model: Any, tokens: Sequence[int], cache: Any) -> tuple[torch.Tensor, Any]:
    ids = torch.tensor([tokens], device=model.device)
    output = model(input_ids=ids, cache=cache, use_cache=True, logits_to_keep=1)
    return output.logits[0, -1].float().cpu(), output.cache
