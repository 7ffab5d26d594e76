"""Opens the LLM or the captioner that a spec names. Nothing loads or connects until it is used."""

from collections.abc import Callable

from ipo_tui.llm.captions import CachedCaptioner, ServiceDescriber
from ipo_tui.llm.local import LocalDescriber, LocalLLM
from ipo_tui.llm.service import ServiceLLM
from ipo_tui.llm.specs import check_spec, split_spec
from ipo_tui.prompts.protocols import LLM, Captioner, Progress, silent


def open_llm(spec: str, device: Callable[[], str], progress: Progress = silent) -> LLM:
    """Only a local model calls `device`. The spec `none` names nothing to open."""
    provider, model = split_spec(spec)
    check_spec(spec)
    return LocalLLM(model, device, progress) if provider == "local" else ServiceLLM(spec, progress)


def open_captioner(spec: str, device: Callable[[], str], progress: Progress = silent) -> Captioner:
    provider, model = split_spec(spec)
    check_spec(spec)
    if provider == "local":
        return CachedCaptioner(LocalDescriber(model, device, progress))
    return CachedCaptioner(ServiceDescriber(spec, progress))
