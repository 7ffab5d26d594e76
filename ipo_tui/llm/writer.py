"""Answers an `Ask` with a small text model, which reads the request once for all its texts."""

import copy
import math
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache, DynamicLayer

from ipo_tui.llm.loader import stop_tokens
from ipo_tui.prompts.protocols import CLOSE, OPEN, Ask, ContextOverflow, Progress, Reply

MAX_TOKENS = 32
_CHOICES, _EXAMPLES = 40, 3
_REQUIRED_BONUS = 3.5  # after "a photo of", where a small model would rather make up a class
# Of the likeliest allowed token's probability, before any bonus. Below it, closing would cut a phrase short.
_LEAST_TO_CLOSE = 0.1
_STUTTER = re.compile(r"\b(\w+) \1$")
# A "<" against a word can only begin the closing tag, and waiting for the rest of it costs passes.
_ENDING = re.compile(r"</|(?<=\S)<|[.\r\n]")
_BEFORE_NOUN = re.compile(r"\b(a|an|the|of|with|in|on|at|by|from|for)\s*$")
_UNFINISHED = re.compile(rf"{_BEFORE_NOUN.pattern}|(\b(and|or|to|as|is|are|its)|[,:;-])\s*$")


def gist(text: str) -> str:
    """Texts that differ only in case, spacing or punctuation have one gist."""
    return " ".join(re.findall(r"\w+", text.casefold()))


class Sampling(NamedTuple):
    temperature: float
    min_p: float  # of the likeliest allowed token's probability
    hurry_after: int  # each further token adds 1 to the logits of the required text and of closing


# Left alone, a small model copies a prompt from the memory and adds a tail, which mostly lowers the score.
TEMPLATES = Sampling(1.3, 0.02, 5)
DESCRIPTIONS = Sampling(1.0, 0.05, 9)


class _Move(NamedTuple):
    token: int
    text: str
    closes: bool
    logit: float


def opening(ask: Ask) -> str:
    """How the reply is begun for the model, which seldom opens the tag or grasps the form by itself.

    The examples are the run's own texts, so no word of ours is there to be copied.
    """
    lines = (f"{OPEN}{each}{CLOSE}\n" for each in reversed(ask.examples[:_EXAMPLES]))
    return "".join(lines) + OPEN + ask.prefill.rstrip()


class Decoding:
    """All texts of one request, of which the model has read `read` tokens.

    Answered texts are decoded too, though not given: the others steer around them, so a resumed
    request gives what an undisturbed one would have.
    """

    def __init__(self, ask: Ask, tokenizer: Any, stops: Set[int], read: int) -> None:
        self._taken = {gist(text) for text in ask.known}
        self._hypotheses = [
            Hypothesis(ask, index, tokenizer, stops, self._taken) for index in range(ask.count)
        ]
        self._uncounted = 0 if ask.answered else read
        self._replies: list[Reply] = []
        self.wanted = set(range(ask.count)) - ask.answered

    def advance(self, logits: Mapping[int, torch.Tensor]) -> dict[int, list[int]]:
        """From each hypothesis's logits [vocabulary] to the tokens that it adds, if it goes on."""
        added = {}
        for index, row in logits.items():
            hypothesis = self._hypotheses[index]
            if hypothesis.finished:
                continue
            tokens = hypothesis.advance(row)
            if not hypothesis.finished:
                added[index] = tokens
                continue
            self._taken.add(gist(hypothesis.text))
            if index in self.wanted:
                self.wanted.remove(index)
                reply = Reply(
                    index, hypothesis.reply, self._uncounted, len(hypothesis.tokens), not hypothesis.closed
                )
                self._replies.append(reply)
                self._uncounted = 0
        return added

    def take_replies(self) -> list[Reply]:
        """Those finished since the last call."""
        replies, self._replies = self._replies, []
        return replies


class Hypothesis:
    """One line between the tags. `taken` holds the gists it may not close on, and may grow."""

    def __init__(self, ask: Ask, index: int, tokenizer: Any, stops: Set[int], taken: Set[str]) -> None:
        self._required, self._tokenizer, self._stops, self._taken = ask.required, tokenizer, stops, taken
        self._sampling = TEMPLATES if ask.required else DESCRIPTIONS
        self._prefill = ask.prefill.rstrip()
        self._opening: list[int] = tokenizer.encode(OPEN + self._prefill, add_special_tokens=False)
        self._opening_length = len(self._decode([]))
        self._special = set(tokenizer.all_special_ids) - set(stops)
        self._random = random.Random(f"{ask.seed}/{index}")
        self.tokens: list[int] = []
        self.text = self._prefill
        self.closed = False

    @property
    def finished(self) -> bool:
        return self.closed or len(self.tokens) >= MAX_TOKENS

    @property
    def reply(self) -> str:
        return OPEN + self.text.strip() + (CLOSE if self.closed else "")

    def advance(self, logits: torch.Tensor) -> list[int]:
        """Samples from logits [vocabulary], and gives the tokens that it added."""
        moves = self._moves(logits)
        best = max(move.logit for move in moves)
        moves = [move for move in moves if move.logit >= best + math.log(self._sampling.min_p)]
        weights = [math.exp((move.logit - best) / self._sampling.temperature) for move in moves]
        [move] = self._random.choices(moves, weights)
        before = len(self.tokens)
        self.tokens.append(move.token)
        self.text, self.closed = move.text, move.closes
        self._hurry_through_required()
        return self.tokens[before:]

    def _moves(self, logits: torch.Tensor) -> list[_Move]:
        """The allowed tokens among the likeliest, or else the likeliest one that is allowed."""
        values, tokens = logits.topk(min(_CHOICES, len(logits)))
        if moves := [move for move in map(self._move, tokens.tolist(), values.tolist()) if move]:
            least = moves[0].logit + math.log(_LEAST_TO_CLOSE)
            return [self._hurried(move) for move in moves if not move.closes or move.logit >= least]
        ranked = logits.argsort(descending=True).tolist()
        return [next(move for token in ranked if (move := self._move(token, 0.0)))]

    def _move(self, token: int, logit: float) -> _Move | None:
        if token in self._special:
            return None
        text, closes = (self.text, True) if token in self._stops else self._read(token)
        if not self._is_sound(text) or (closes and not self._is_complete(text)):
            return None
        return _Move(token, text, closes, logit)

    def _hurried(self, move: _Move) -> _Move:
        logit, begun = move.logit, self._begun(move.text)
        if move.closes or begun:
            logit += max(0, len(self.tokens) - self._sampling.hurry_after)
        if begun and len(self.tokens) > 1 and _BEFORE_NOUN.search(self.text):
            logit += _REQUIRED_BONUS
        return move._replace(logit=logit)

    def _read(self, token: int) -> tuple[str, bool]:
        """The text with one more token, and whether that token ends it."""
        text = self._prefill + self._decode([*self.tokens, token])[self._opening_length :]
        ending = _ENDING.search(text, len(self._prefill))
        return (text[: ending.start()], True) if ending else (text, False)

    def _is_sound(self, text: str) -> bool:
        # After a capital or a digit, small models write about the task or make up scores.
        first = "" if self._prefill else text.lstrip()[:1]
        begins_well = first in ("", "<") or (first.isalpha() and not first.isupper())
        has_markup = re.search(r'[<>"\[\]{}=`*|]', self._own_words(text))
        return begins_well and not has_markup and not _STUTTER.search(text)

    def _is_complete(self, text: str) -> bool:
        has_words = self._required in text and bool(gist(self._own_words(text)))
        return has_words and not _UNFINISHED.search(text) and gist(text) not in self._taken

    def _own_words(self, text: str) -> str:
        """The text without what was asked of it."""
        words = text[len(self._prefill) : len(text) - len(self._begun(text))]
        return words if self._required in self._prefill else words.replace(self._required, "", 1)

    def _begun(self, text: str) -> str:
        """The beginning of a required tag, such as "<CL", that the text ends in."""
        tail = text[text.rfind("<") :] if "<" in text and self._required not in text else ""
        return tail if self._required.startswith(tail) else ""

    def _hurry_through_required(self) -> None:
        """Adds tokens that leave no choice, which saves a pass each.

        The tag's last character stays open, since tokenizers merge it with what follows.
        """
        if begun := self._begun(self.text):
            text = self.text + self._required[len(begun) : -1]
            tokens = self._tokenizer.encode(OPEN + text, add_special_tokens=False)
            so_far = self._opening + self.tokens
            if tokens[: len(so_far)] == so_far:
                self.tokens, self.text = tokens[len(self._opening) :], text

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(self._opening + tokens, clean_up_tokenization_spaces=False))


_CHUNK = 256  # prompt tokens in one pass; bounds memory, and the wait between progress calls


def open_branches(model: Any) -> "SharedBranches | CopiedBranches":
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


class Writer:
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
