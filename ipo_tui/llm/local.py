"""A model that runs in this process, as the LLM, the captioner or both. It imports torch at first use."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ipo_tui.errors import UserError
from ipo_tui.llm import model_files
from ipo_tui.llm.captions import Keep
from ipo_tui.prompts.protocols import Ask, Effort, PicturesRefused, Progress, Reply

if TYPE_CHECKING:
    from ipo_tui.llm.chat_model import ChatModel
    from ipo_tui.llm.writer import Writer


class LocalLLM:
    def __init__(
        self, name: str, device: Callable[[], str], progress: Progress, effort: Callable[[], Effort] = Effort
    ) -> None:
        self._name, self._device, self._progress, self._effort = name, device, progress, effort

    def check(self) -> None:
        model_files.check_available(self._name, self._progress)

    def ask(self, ask: Ask) -> Iterator[Reply]:
        if ask.answered.issuperset(range(ask.count)):
            return
        if ask.pictures and not self._sees:
            raise PicturesRefused(f"{self._name} reads text alone")
        model = self._model
        from ipo_tui.llm.loader import device_memory_advice

        with device_memory_advice(self._name):
            if not model.is_small:
                yield from model.answer(ask, self._effort())
            elif self._sees:
                yield from model.answer_in_format(ask)
            else:
                yield from self._writer.write(ask)

    def identity(self) -> str:
        if not model_files.is_folder(self._name):
            return self._name
        files = sorted(self._folder.glob("*.safetensors"))
        return ascii([(str(file.resolve()), file.stat().st_mtime_ns) for file in files])

    def describe(self, images: Mapping[int, Path], instruction: str, keep: Keep) -> Iterator[Reply]:
        if not self._sees:
            raise UserError(f"{self._name} cannot chat about images; choose another captioner, or none.")
        from ipo_tui.llm.loader import device_memory_advice

        with device_memory_advice(self._name):
            yield from map(keep, self._model.describe(images, instruction))

    def unload(self) -> None:
        """Frees the model's memory. The model is loaded again when it is next needed."""
        vars(self).pop("_writer", None)
        if vars(self).pop("_model", None) is not None:
            from ipo_tui.llm.loader import release_memory

            release_memory()

    @cached_property
    def _folder(self) -> Path:
        return model_files.fetch(self._name, self._progress)

    @cached_property
    def _sees(self) -> bool:
        folder = self._folder
        self._progress(f"Loading {self._name}")
        from ipo_tui.llm.loader import takes_images

        return takes_images(folder, self._name)

    @cached_property
    def _model(self) -> "ChatModel":
        sees = self._sees
        from ipo_tui.llm.chat_model import ChatModel

        return ChatModel(self._folder, self._name, sees, self._device(), self._progress)

    @cached_property
    def _writer(self) -> "Writer":
        from ipo_tui.llm.writer import Writer

        return Writer(self._model.model, self._model.tokenizer, self._model.progress)
