"""Describes images through any model that can see, and keeps the descriptions on disk."""

import hashlib
import io
import math
import queue
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import msgspec

from ipo_tui import paths
from ipo_tui.background import as_finished
from ipo_tui.data.images import file_digest, load_image
from ipo_tui.errors import UserError
from ipo_tui.llm.service import ServiceLLM
from ipo_tui.llm.specs import base_url, split_spec
from ipo_tui.paths import save_if_possible
from ipo_tui.prompts.protocols import ContextOverflow, PicturesRefused, Progress, Reply

if TYPE_CHECKING:
    from PIL.Image import Image

_INSTRUCTION = (
    "Describe the colours, textures, background and viewpoint of this image in one short sentence. "
    "Do not name the class of what it shows."
)
_LONGEST_SIDE = 512
_MOST_ASPECT = 16  # a thinner image is widened, since models refuse one that is under a patch across
_AT_ONCE = 8

Keep = Callable[[Reply], Reply]


class Describer(Protocol):
    def check(self) -> None: ...

    def identity(self) -> str:
        """A cache key for the model, which changes whenever its answers may."""

    def describe(self, images: Mapping[int, Path], instruction: str, keep: Keep) -> Iterator[Reply]:
        """Yields `keep(reply)` for each image, and calls `keep` the moment the reply exists."""


class CachedCaptioner:
    def __init__(self, describer: Describer, after: Callable[[], None] = lambda: None) -> None:
        self._describer, self._after = describer, after

    def check(self) -> None:
        self._describer.check()

    def describe(self, images: Sequence[Path], task: str) -> Iterator[Reply]:
        instruction = f"{task} {_INSTRUCTION}".strip()
        identity = self._describer.identity()
        files, missing = {}, {}
        for index, image in enumerate(images):
            key = hashlib.sha256(ascii((identity, instruction, file_digest(image))).encode()).hexdigest()
            files[index] = paths.cache_folder() / "captions" / f"{key}.json"
            try:
                cached = msgspec.json.decode(files[index].read_bytes(), type=Reply)
            except (OSError, ValueError):  # absent or damaged
                cached = Reply(index, "")
            if cached.reusable:
                yield replace(cached, index=index, input_tokens=0, output_tokens=0, estimated=False)
            else:
                missing[index] = image

        def keep(reply: Reply) -> Reply:
            reply = replace(reply, text=" ".join(reply.answer.split()))
            if reply.reusable:
                save_if_possible(files[reply.index], msgspec.json.encode(reply))
            return reply

        if missing:
            try:
                yield from self._describer.describe(missing, instruction, keep)
            finally:
                self._after()


class ServiceDescriber:
    def __init__(self, service: ServiceLLM, progress: Progress) -> None:
        self._service, self._progress = service, progress

    def check(self) -> None:
        self._service.check()

    def identity(self) -> str:
        return f"{self._service.spec} {base_url(split_spec(self._service.spec)[0])}"

    def describe(self, images: Mapping[int, Path], instruction: str, keep: Keep) -> Iterator[Reply]:
        def describe_one(index: int, unwanted: threading.Event) -> None:
            jpeg = io.BytesIO()
            bare_pixels(images[index]).save(jpeg, "JPEG", quality=90)
            spec = self._service.spec
            try:
                for reply in self._service.replies(
                    instruction, [jpeg.getvalue()], 1, lambda send: send(unwanted)
                ):
                    paid.put(keep(replace(reply, index=index)))
            except ContextOverflow as error:
                raise UserError(
                    f"One image does not fit {spec} ({error}); choose another captioner."
                ) from None
            except PicturesRefused as error:
                raise UserError(f"{spec} takes no images ({error}); choose another captioner.") from None

        def tick() -> None:
            self._progress(self._service.trouble() or "Describing images", len(done), len(images))

        def arrived() -> Iterator[Reply]:
            while not paid.empty():
                done.add((reply := paid.get()).index)
                yield reply

        done: set[int] = set()
        paid: queue.SimpleQueue[Reply] = queue.SimpleQueue()
        try:
            for _ in as_finished([partial(describe_one, index) for index in images], tick, _AT_ONCE):
                yield from arrived()
        except UserError:
            yield from arrived()
            raise


def bare_pixels(path: Path) -> "Image":
    """A small copy without the file's metadata, which may name the class or a place."""
    image = load_image(path)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    least = math.ceil(max(image.size) / _MOST_ASPECT)
    image = image.resize((max(image.width, least), max(image.height, least)))
    image.info.clear()
    return image
