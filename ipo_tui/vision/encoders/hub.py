"""A vision model's folder from the Hugging Face cache, downloaded if it is not whole there."""

from collections.abc import Sequence
from pathlib import Path

from ipo_tui.hub import Checkpoint
from ipo_tui.prompts.protocols import Progress


def fetch(
    repo: str, weights: Sequence[str], local_form: str, progress: Progress, required: Sequence[str] = ()
) -> Path:
    return Checkpoint(repo, weights, required, f"--model {local_form}").fetch(progress)
