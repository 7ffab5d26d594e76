"""Answers an `Ask` with a small text model, which reads the request once for all its texts."""

from collections.abc import Iterator
from typing import Any

from ipo_tui.llm.local_models.branches import open_branches
from ipo_tui.llm.local_models.decoding import MAX_TOKENS, Decoding, opening
from ipo_tui.llm.local_models.loading import stop_tokens
from ipo_tui.prompts.protocols import Ask, ContextOverflow, Progress, Reply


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
