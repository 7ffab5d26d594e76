"""The models that a worker holds, each loaded when it is first needed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from ipo_tui.data.pixel_rule import PixelRule
from ipo_tui.llm.function import FunctionLLM
from ipo_tui.llm.local import LocalLLM
from ipo_tui.llm.manual import write_request
from ipo_tui.llm.providers import Remembered
from ipo_tui.llm.service import ServiceLLM
from ipo_tui.llm.specs import price_of
from ipo_tui.plugins import Plugin, is_plugin, load_plugin
from ipo_tui.prompts.protocols import LLM, Ask, Captioner, Effort, Progress, Reply
from ipo_tui.run.additions import file_notices
from ipo_tui.run.journal import StoredJournal
from ipo_tui.run.records import LlmChosen
from ipo_tui.search.methods import checked_score
from ipo_tui.search.scoring import Scoring, load_model, model_notices, scoring_of
from ipo_tui.search.sources import Sources
from ipo_tui.settings import DEFAULT_LLM, GPU_LLM, Settings
from ipo_tui.stored import digest

if TYPE_CHECKING:
    from ipo_tui.vision.embedder import Embedder


@dataclass
class _Watched:
    """An LLM that tells whether its caller is waiting for it."""

    spec: str
    device: str
    llm: LLM
    awaited: bool = False

    def check(self) -> None:
        self.llm.check()

    def ask(self, ask: Ask) -> Iterator[Reply]:
        try:
            self.awaited = True
            for reply in self.llm.ask(ask):
                self.awaited = False
                yield reply
        finally:
            self.awaited = False


@dataclass
class KeptModels:
    """Models that outlive a worker, for a caller that drives one run many times."""

    embedder: "Embedder | None" = None
    llm: _Watched | None = None
    chosen_by: tuple[object, ...] = ()  # the settings that the embedder was loaded with
    effort: Effort = field(default_factory=Effort)
    functions: Mapping[str, Plugin] = field(default_factory=dict)  # that a program handed over, by name

    def plugin(self, spec: str) -> Plugin:
        return self.functions[spec] if spec in self.functions else load_plugin(spec)

    @staticmethod
    def key(settings: Settings) -> tuple[object, ...]:
        """The settings that choose an embedder, besides the precision."""
        return settings.model, settings.device, settings.image_fit, PixelRule.of(settings)

    def embedder_for(self, settings: Settings, progress: Progress) -> "Embedder":
        chosen_by, own = self.key(settings), self.embedder
        if not own or chosen_by != self.chosen_by or settings.precision not in ("auto", own.facts.precision):
            if own:
                from ipo_tui.llm.loader import release_memory

                own = self.embedder = None
                release_memory()
            own = load_model(settings, progress)
        self.embedder, self.chosen_by = own, chosen_by
        self.embedder.progress = progress
        return self.embedder


class Models:
    def __init__(self, journal: StoredJournal, progress: Progress, kept: KeptModels | None = None) -> None:
        self._journal, self._progress, self.kept = journal, progress, kept or KeptModels()
        self.loaded: Embedder | None = None
        self._loaded_by = "", ""
        self.notices: tuple[str, ...] = ()
        self._scoring: Scoring | None = None
        self._scored_by = ""
        self.sources = Sources(
            journal,
            self.llm,
            # A function may change under its name, so its answers are not shared between runs.
            lambda spec: self.llm(spec) if is_plugin(spec) else Remembered(spec, self.llm(spec)),
            self.captioner,
            self._usd,
            partial(write_request, journal.folder),
            self.kept.plugin,
        )

    def embedder(self) -> "Embedder":
        state = self._journal.state()
        if self.loaded is None or self._loaded_by != (state.settings.model, state.settings.device):
            self.loaded = self._scoring = None
            self.loaded = self.kept.embedder_for(state.settings, self._progress)
            self._loaded_by = state.settings.model, state.settings.device
            self.notices = model_notices(self.loaded, state) + file_notices(state, self._journal.folder.name)
        return self.loaded

    @property
    def thread_safe(self) -> bool:
        """MPS is not: two threads that use it at once can crash, or get wrong results."""
        return self.loaded is None or self.loaded.device.startswith(("cpu", "cuda"))

    def scoring(self) -> Scoring:
        embedder, state = self.embedder(), self._journal.state()
        own = self._scoring  # another thread may see other data, while a change is not yet committed
        score = state.settings.score
        wanted = state.classes, state.selection, score
        if own is None or (own.classes, own.selection, self._scored_by) != wanted:
            own = scoring_of(embedder, state.selection, state.classes, state.settings.metric)
            if score != "metric":
                context = digest((own.scorers.context, score))
                ranking = checked_score(score, self.kept.plugin)
                own.scorers = replace(own.scorers, context=context, own_score=ranking)
            self._scoring, self._scored_by = own, score
        return own

    def llm(self, spec: str) -> _Watched:
        """Only the latest is kept, so that changing a local LLM frees the old one's memory."""
        from ipo_tui.llm.providers import open_llm

        settings, own = self._journal.state().settings, self.kept.llm
        device = settings.device if settings.llm_device == "auto" else settings.llm_device
        if own is None or (own.spec, own.device) != (spec, device):
            if own and isinstance(own.llm, LocalLLM):
                own.llm.unload()
            llm: LLM = FunctionLLM(spec, self.kept.plugin)
            if not is_plugin(spec):
                llm = open_llm(spec, self._device, self._progress, lambda: self.kept.effort)
            own = self.kept.llm = _Watched(spec, device, llm)
        self.kept.effort = Effort(settings.reasoning, settings.reply_tokens)
        return own

    def choose_llm(self) -> None:
        """Settles what `auto` means, once for a run."""
        state = self._journal.state()
        if state.chosen_llm is None:
            self._progress("Choosing an LLM")

            self._journal.append([choose_llm(self._device())])

    @property
    def paid_reply_due(self) -> bool:
        """A request is out to the run's service, and is not failing."""
        own = self.kept.llm
        if own is None or not own.awaited or own.spec != self._journal.state().settings.llm:
            return False
        return isinstance(own.llm, ServiceLLM) and not own.llm.trouble()

    def captioner(self, spec: str) -> Captioner:
        """Any model but the LLM is loaded for one call alone: a run describes its images once."""
        from ipo_tui.llm.providers import as_captioner, open_captioner

        if spec != self._journal.state().settings.llm:
            return open_captioner(spec, self._device, self._progress)
        return as_captioner(self.llm(spec).llm, self._progress)

    def check_language_models(self) -> None:
        if self._journal.state().settings.llm_device != "auto":
            self._device()
        state = self._journal.state()
        if state.settings.llm != "none":
            self._progress(f"Checking {state.settings.llm}")
            self.llm(state.settings.llm).check()
        if state.captioner != "none":
            self.captioner(state.captioner).check()

    def memory_held(self) -> int | None:
        if self.loaded is None:
            return None
        from ipo_tui.vision.devices import memory_held

        return memory_held(self.loaded.device)

    def _device(self) -> str:
        settings = self._journal.state().settings
        if settings.llm_device == "auto":
            return self.embedder().device
        from ipo_tui.vision.devices import choose_device

        return choose_device(settings.llm_device, "--llm-device")

    def _usd(self, spec: str, reply: Reply) -> float | None:
        price = price_of(spec, self._journal.state().settings)
        if price is None:
            return None
        return ((reply.input_tokens or 0) * price.input + (reply.output_tokens or 0) * price.output) / 1e6


# GPU_LLM is Qwen3.5 because its makers report it ahead of Qwen3-VL on reasoning and on images.
# 9.3 GB of weights in bf16, and room for a long request and for scoring. Older cards compute in fp32.
_NEEDED_BF16, _NEEDED_FP32 = 14e9, 26e9


def choose_llm(device: str) -> LlmChosen:
    """What `--llm auto` means on this device."""
    from ipo_tui.vision.devices import choose_precision, free_memory

    if not device.startswith("cuda"):
        return LlmChosen(DEFAULT_LLM, f"{device} is no CUDA GPU")
    free = free_memory(device)
    needed = _NEEDED_BF16 if choose_precision("auto", device) == "bf16" else _NEEDED_FP32
    room = f"{device} has {free // 1e9:.0f} GB free"
    if free < needed:
        return LlmChosen(DEFAULT_LLM, f"{room}, and the 4B needs {needed / 1e9:.0f}")
    return LlmChosen(GPU_LLM, room)
