"""The LLM and the captioner that run in this process. They import torch at first use."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ipo_tui.llm import hub
from ipo_tui.llm.captions import Keep
from ipo_tui.prompts.protocols import Ask, Progress, Reply

if TYPE_CHECKING:
    from ipo_tui.llm.writer import Writer


class _LocalModel:
    def __init__(self, name: str, device: Callable[[], str], progress: Progress) -> None:
        self._name, self._device, self._progress = name, device, progress

    def check(self) -> None:
        hub.check_available(self._name, self._progress)

    def _fetch(self) -> Path:
        folder = hub.fetch(self._name, self._progress)
        self._progress(f"Loading {self._name}")
        return folder


class LocalLLM(_LocalModel):
    def ask(self, ask: Ask) -> Iterator[Reply]:
        if not ask.answered.issuperset(range(ask.count)):
            writer = self._writer
            from ipo_tui.llm.loading import fitting

            with fitting(self._name):
                yield from writer.write(ask)

    @cached_property
    def _writer(self) -> "Writer":
        folder = self._fetch()
        from transformers import AutoModelForCausalLM, AutoTokenizer

        from ipo_tui.llm.loading import load_model, load_part
        from ipo_tui.llm.writer import Writer

        tokenizer = load_part(AutoTokenizer, folder, self._name)
        model = load_model(AutoModelForCausalLM, folder, self._name, self._device(), self._progress)
        return Writer(model, tokenizer, self._progress)


class LocalDescriber(_LocalModel):
    def identity(self) -> str:
        if not hub.is_folder(self._name):
            return self._name
        files = sorted(hub.fetch(self._name, self._progress).glob("*.safetensors"))
        return ascii([(str(file.resolve()), file.stat().st_mtime_ns) for file in files])

    def describe(self, images: Mapping[int, Path], instruction: str, keep: Keep) -> Iterator[Reply]:
        """Loads the model for this call alone: a run describes its images once."""
        folder = self._fetch()
        from ipo_tui.llm.loading import fitting
        from ipo_tui.llm.viewer import Viewer

        with fitting(self._name):
            viewer = Viewer(folder, self._name, self._device(), self._progress)
            yield from map(keep, viewer.describe(images, instruction))
