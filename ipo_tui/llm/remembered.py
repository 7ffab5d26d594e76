"""An LLM whose answers are kept on disk, for questions that many runs ask alike."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

import msgspec

from ipo_tui.paths import cache_folder
from ipo_tui.prompts.protocols import LLM, Ask, Reply
from ipo_tui.saving import save_if_possible


@dataclass(frozen=True)
class Remembered:
    spec: str
    llm: LLM

    def check(self) -> None:
        self.llm.check()

    def ask(self, ask: Ask) -> Iterator[Reply]:
        """A remembered reply costs 0 tokens."""
        server = os.environ.get(f"{self.spec.partition(':')[0].upper()}_BASE_URL")
        facts = self.spec, server, ask.text, ask.count, ask.seed, sorted(ask.known), ask.required, ask.prefill
        digest = hashlib.sha256(repr(facts).encode() + b"".join(ask.pictures)).hexdigest()
        path = cache_folder() / "answers" / f"{digest}.json"
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=list[Reply])
        except (OSError, ValueError):  # absent or damaged
            stored = []
        if stored and all(reply.reusable for reply in stored):
            yield from (reply for reply in stored if reply.index not in ask.answered)
            return
        latest = {}
        for reply in self.llm.ask(ask):
            latest[reply.index] = replace(reply, input_tokens=0, output_tokens=0, estimated=False)
            yield reply
        if not ask.answered and all(reply.reusable for reply in latest.values()):
            save_if_possible(path, msgspec.json.encode(list(latest.values())))
