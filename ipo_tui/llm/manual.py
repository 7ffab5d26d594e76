"""`--llm manual`: a person carries each request to an LLM, and brings the reply back."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from ipo_tui.paths import request_files, save_whole
from ipo_tui.prompts.protocols import Ask, Reply, ReplyNeeded


class ManualLLM:
    def check(self) -> None:
        pass

    def ask(self, ask: Ask) -> Iterator[Reply]:
        if not ask.answered:
            raise ReplyNeeded(ask)
        yield from ()


def write_request(run: Path, ask: Ask) -> None:
    """Writes the request's text and pictures into the run's folder, in place of the previous request."""
    text, *pictures = request_files(run, len(ask.pictures))
    shutil.rmtree(text.parent, ignore_errors=True)
    text.parent.mkdir(mode=0o700)
    for path, content in zip((*pictures, text), (*ask.pictures, f"{ask.text}\n".encode()), strict=True):
        save_whole(path, content)
