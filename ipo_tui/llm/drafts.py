"""Samples one text token by token, among the tokens that keep it usable."""

import math
import random
import re
from collections.abc import Iterator, Set
from typing import Any, NamedTuple

import torch

from ipo_tui.prompts.protocols import CLOSE, OPEN, Ask

MAX_TOKENS = 32
TEMPERATURE = 1.0
MIN_P = 0.05  # of the likeliest allowed token's probability
_CHOICES = 40
# From these lengths on, each token adds `_URGE` to the logit of writing the required text, or of closing.
_REQUIRED_AFTER, _CLOSE_AFTER, _URGE = 5, 10, 1.0


def gist(text: str) -> str:
    """Texts that differ only in case, spacing or punctuation have one gist."""
    return " ".join(re.findall(r"\w+", text.casefold()))


class _Move(NamedTuple):
    token: int
    text: str
    closes: bool
    logit: float


class Draft:
    """One line between the tags. `taken` holds the gists it may not close on, and may grow."""

    def __init__(self, ask: Ask, index: int, tokenizer: Any, stops: Set[int], taken: Set[str]) -> None:
        self._required, self._tokenizer, self._stops, self._taken = ask.required, tokenizer, stops, taken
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
        moves = list(self._moves(logits))
        best = max(move.logit for move in moves)
        moves = [move for move in moves if move.logit >= best + math.log(MIN_P)]
        weights = [math.exp((move.logit - best) / TEMPERATURE) for move in moves]
        [move] = self._random.choices(moves, weights)
        before = len(self.tokens)
        self.tokens.append(move.token)
        self.text, self.closed = move.text, move.closes
        self._hurry_through_required()
        return self.tokens[before:]

    def _moves(self, logits: torch.Tensor) -> Iterator[_Move]:
        """The allowed tokens among the likeliest, or else the likeliest one that is allowed."""
        values, tokens = logits.topk(min(_CHOICES, len(logits)))
        moves = [move for move in map(self._move, tokens.tolist(), values.tolist()) if move]
        yield from moves
        if not moves:
            ranked = logits.argsort(descending=True).tolist()
            yield next(move for token in ranked if (move := self._move(token, 0.0)))

    def _move(self, token: int, logit: float) -> _Move | None:
        if token in self._special:
            return None
        if token in self._stops:
            text, closes = self.text, True
        else:
            written = self._decode([*self.tokens, token])[self._opening_length :]
            # Once nothing is owed, a "<" against the last word can only begin the closing tag.
            ending = r"</|[\r\n]|(?<=\S)<$" if self._required in self.text else r"</|[\r\n]"
            line, *rest = re.split(ending, written, maxsplit=1)
            text, closes = self._prefill + line, bool(rest)
        begun = self._begun(text)
        plain = text[len(self._prefill) : len(text) - len(begun)]
        if self._required not in self._prefill:
            plain = plain.replace(self._required, "", 1)
        # After a capital, small models write a sentence about the task, not a caption.
        if re.search(r'[<>"\[\]{}]', plain) or (not self._prefill and text.lstrip()[:1].isupper()):
            return None
        if closes:
            if self._required not in text or not gist(plain) or gist(text) in self._taken:
                return None
            logit += _URGE * max(0, len(self.tokens) - _CLOSE_AFTER)
        elif begun:
            logit += _URGE * max(0, len(self.tokens) - _REQUIRED_AFTER)
        return _Move(token, text, closes, logit)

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
