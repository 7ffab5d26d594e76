"""Holds a small model to the form of a reply, by choosing among its tokens one at a time."""

import math
import random
import re
from collections.abc import Mapping, Set
from typing import Any, NamedTuple

import torch

from ipo_tui.prompts.protocols import CLOSE, OPEN, Ask, Reply

MAX_TOKENS = 32
COLDEST = 0.001  # stands for a temperature of 0, which cannot divide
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
    """The text's words in lower case, so that case, spacing and punctuation make no text new."""
    return " ".join(re.findall(r"\w+", text.casefold()))


class Sampling(NamedTuple):
    temperature: float
    min_p: float  # of the likeliest allowed token's probability
    bonus_after: int  # each further token adds 1 to the logits of the required text and of closing


# Left alone, a small model copies a prompt from the memory and adds a tail, which mostly lowers the score.
TEMPLATES = Sampling(1.3, 0.02, 5)
DESCRIPTIONS = Sampling(1.0, 0.05, 9)


class _Move(NamedTuple):
    """A token that may come next, the text with that token, and whether the token ends the text."""

    token: int
    text: str
    closes: bool
    logit: float


def opening(ask: Ask) -> str:
    """The start of the reply: examples and an open tag. A small model seldom finds the form by itself.

    The examples are the run's own texts, so no word of ours is there to be copied.
    """
    lines = (f"{OPEN}{each}{CLOSE}\n" for each in reversed(ask.examples[:_EXAMPLES]))
    return "".join(lines) + OPEN + ask.prefill.rstrip()


class Decoding:
    """Decodes all texts of one request, whose prompt has `read` tokens.

    Texts that are already answered are decoded again, but give no reply. The other texts must differ from
    them, so a resumed request gives the same replies as an undisturbed one.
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
        """The replies that were finished since the last call."""
        replies, self._replies = self._replies, []
        return replies


class Hypothesis:
    """One text being written between the tags. Its final gist must not be in `taken`, a set that grows."""

    def __init__(self, ask: Ask, index: int, tokenizer: Any, stops: Set[int], taken: Set[str]) -> None:
        self._required, self._tokenizer, self._stops, self._taken = ask.required, tokenizer, stops, taken
        self._sampling = TEMPLATES if ask.required else DESCRIPTIONS
        if ask.temperature is not None:
            self._sampling = self._sampling._replace(temperature=max(ask.temperature, COLDEST))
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
        """Samples the next token from logits [vocabulary], and returns all tokens that were added."""
        moves = self._moves(logits)
        best = max(move.logit for move in moves)
        moves = [move for move in moves if move.logit >= best + math.log(self._sampling.min_p)]
        weights = [math.exp((move.logit - best) / self._sampling.temperature) for move in moves]
        [move] = self._random.choices(moves, weights)
        before = len(self.tokens)
        self.tokens.append(move.token)
        self.text, self.closed = move.text, move.closes
        self._complete_required()
        return self.tokens[before:]

    def _moves(self, logits: torch.Tensor) -> list[_Move]:
        """The allowed tokens among the likeliest, or else the likeliest one that is allowed."""
        values, tokens = logits.topk(min(_CHOICES, len(logits)))
        if moves := [move for move in map(self._move, tokens.tolist(), values.tolist()) if move]:
            least = moves[0].logit + math.log(_LEAST_TO_CLOSE)
            return [self._with_bonus(move) for move in moves if not move.closes or move.logit >= least]
        ranked = logits.argsort(descending=True).tolist()
        return [next(move for token in ranked if (move := self._move(token, 0.0)))]

    def _move(self, token: int, logit: float) -> _Move | None:
        if token in self._special:
            return None
        text, closes = (self.text, True) if token in self._stops else self._read(token)
        if not self._is_sound(text) or (closes and not self._is_complete(text)):
            return None
        return _Move(token, text, closes, logit)

    def _with_bonus(self, move: _Move) -> _Move:
        """The move, with a higher logit if it begins the required text or closes a long text."""
        logit, begun = move.logit, self._begun(move.text)
        if move.closes or begun:
            logit += max(0, len(self.tokens) - self._sampling.bonus_after)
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
        """The text without the prefill and the required text."""
        words = text[len(self._prefill) : len(text) - len(self._begun(text))]
        return words if self._required in self._prefill else words.replace(self._required, "", 1)

    def _begun(self, text: str) -> str:
        """The beginning of a required tag, such as "<CL", that the text ends in."""
        tail = text[text.rfind("<") :] if "<" in text and self._required not in text else ""
        return tail if self._required.startswith(tail) else ""

    def _complete_required(self) -> None:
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
