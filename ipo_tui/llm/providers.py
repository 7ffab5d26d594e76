"""The LLM or captioner that a spec names, and an LLM whose answers are kept on disk."""

import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import msgspec

from ipo_tui.llm.captions import CachedCaptioner, ServiceDescriber
from ipo_tui.llm.local import LocalLLM
from ipo_tui.llm.manual import ManualLLM
from ipo_tui.llm.service import ServiceLLM
from ipo_tui.llm.specs import check_spec, split_spec
from ipo_tui.paths import cache_folder, save_if_possible
from ipo_tui.prompts.protocols import LLM, Ask, Captioner, Effort, Progress, Reply, silent


def open_llm(
    spec: str, device: Callable[[], str], progress: Progress = silent, effort: Callable[[], Effort] = Effort
) -> LLM:
    """The LLM that `spec` names, which may not be `auto` or `none`. Only a local model calls `device`."""
    if spec == "manual":
        return ManualLLM()
    provider, model = split_spec(spec)
    check_spec(spec)
    if provider == "local":
        return LocalLLM(model, device, progress, effort)
    return ServiceLLM(spec, progress, effort)


def open_captioner(spec: str, device: Callable[[], str], progress: Progress = silent) -> Captioner:
    """The captioner that `spec` names. A local one is unloaded after each call, to make room for the LLM."""
    llm = open_llm(spec, device, progress)
    return CachedCaptioner(llm, llm.unload) if isinstance(llm, LocalLLM) else as_captioner(llm, progress)


def as_captioner(llm: LLM, progress: Progress = silent) -> Captioner:
    """A captioner that uses `llm`, so that a local model is loaded once for both jobs."""
    if isinstance(llm, ServiceLLM):
        return CachedCaptioner(ServiceDescriber(llm, progress))
    assert isinstance(llm, LocalLLM)
    return CachedCaptioner(llm)


@dataclass(frozen=True)
class Remembered:
    """An LLM whose replies are cached on disk, by the request."""

    spec: str
    llm: LLM

    def check(self) -> None:
        self.llm.check()

    def ask(self, ask: Ask) -> Iterator[Reply]:
        """Yields the cached replies, which count 0 tokens, or else asks the LLM and caches its replies."""
        server = os.environ.get(f"{self.spec.partition(':')[0].upper()}_BASE_URL")
        facts = self.spec, server, ask.text, ask.count, ask.seed, sorted(ask.known), ask.required, ask.prefill
        key = repr(facts if ask.temperature is None else (*facts, ask.temperature))
        digest = hashlib.sha256(key.encode() + b"".join(ask.pictures)).hexdigest()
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
