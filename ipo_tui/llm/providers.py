"""Opens the LLM or the captioner that a spec names. Nothing loads or connects until it is used."""

from collections.abc import Callable

from ipo_tui.llm.captions import CachedCaptioner, ServiceDescriber
from ipo_tui.llm.local_models.local import LocalLLM
from ipo_tui.llm.manual import ManualLLM
from ipo_tui.llm.services.service import ServiceLLM
from ipo_tui.llm.specs import check_spec, split_spec
from ipo_tui.prompts.protocols import LLM, Captioner, Effort, Progress, silent


def open_llm(
    spec: str, device: Callable[[], str], progress: Progress = silent, effort: Callable[[], Effort] = Effort
) -> LLM:
    """Only a local model calls `device`. The specs `auto` and `none` name nothing to open."""
    if spec == "manual":
        return ManualLLM()
    provider, model = split_spec(spec)
    check_spec(spec)
    if provider == "local":
        return LocalLLM(model, device, progress, effort)
    return ServiceLLM(spec, progress, effort)


def open_captioner(spec: str, device: Callable[[], str], progress: Progress = silent) -> Captioner:
    """A local model leaves its device after each call, to make room for the LLM."""
    llm = open_llm(spec, device, progress)
    return CachedCaptioner(llm, llm.unload) if isinstance(llm, LocalLLM) else as_captioner(llm, progress)


def as_captioner(llm: LLM, progress: Progress = silent) -> Captioner:
    """A local model is loaded once for both jobs."""
    if isinstance(llm, ServiceLLM):
        return CachedCaptioner(ServiceDescriber(llm, progress))
    assert isinstance(llm, LocalLLM)
    return CachedCaptioner(llm)
