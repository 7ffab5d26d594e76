"""Answers an `Ask` with a loaded causal language model."""

from collections.abc import Iterator
from typing import Any

from ipo_tui.llm.branches import open_branches
from ipo_tui.llm.drafts import MAX_TOKENS, Draft, gist
from ipo_tui.llm.loading import LayerProgress, stop_tokens
from ipo_tui.prompts.protocols import OPEN, Ask, ContextOverflow, Progress, Reply


class Writer:
    def __init__(self, model: Any, tokenizer: Any, progress: Progress) -> None:
        self._tokenizer = tokenizer
        self._branches = open_branches(model)
        self._progress = LayerProgress(model, progress)
        self._window = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self._stops = stop_tokens(model, tokenizer)

    def write(self, ask: Ask) -> Iterator[Reply]:
        prompt = self._encode(ask)
        if self._window and len(prompt) + MAX_TOKENS > self._window:
            raise ContextOverflow(
                f"The request needs {len(prompt) + MAX_TOKENS:,} tokens and the LLM takes {self._window:,}."
            )
        taken = {gist(text) for text in ask.known}
        # Answered texts are drafted too, though not yielded: the others steer around them, so a
        # resumed request gives what an undisturbed one would have.
        drafts = {index: Draft(ask, index, self._tokenizer, self._stops, taken) for index in range(ask.count)}
        wanted = set(drafts) - ask.answered
        uncounted = 0 if ask.answered else len(prompt)
        first = self._branches.start(prompt, lambda done, total: self._progress("LLM reading", done, total))
        logits = dict.fromkeys(drafts, first)
        while True:
            added = {}
            for index, row in logits.items():
                draft = drafts[index]
                tokens = draft.advance(row)
                if not draft.finished:
                    added[index] = tokens
                    continue
                taken.add(gist(draft.text))
                if index in wanted:
                    wanted.remove(index)
                    yield Reply(index, draft.reply, uncounted, len(draft.tokens), cut_off=not draft.closed)
                    uncounted = 0
            if not wanted:
                return
            self._progress("LLM writing", ask.count - len(wanted), ask.count)
            logits = self._branches.extend(added)

    def _encode(self, ask: Ask) -> list[int]:
        """The request, and the reply's beginning: small models seldom open the tag themselves."""
        opening = self._tokenizer.encode(OPEN + ask.prefill.rstrip(), add_special_tokens=False)
        if self._tokenizer.chat_template is None:
            return [*self._tokenizer.encode(ask.text + "\n"), *opening]
        chat = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": ask.text}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return [*self._tokenizer.encode(chat, add_special_tokens=False), *opening]
