"""Hand a text to the person's own editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from textual.app import SuspendNotSupported
from textual.dom import DOMNode

from ipo_tui.prompts.text import plain
from ipo_tui.ui.look import tell


def edited(node: DOMNode, text: str) -> str:
    """The text as it was saved; unchanged, with a message, if the editor fails."""
    try:
        with node.app.suspend():
            outcome = _edit(text)  # raising in here would leave the terminal suspended
    except SuspendNotSupported as error:
        outcome = error
    if isinstance(outcome, str):
        return plain(outcome).strip()
    tell(node, f"Cannot edit with $EDITOR: {outcome}", error=True)
    return text


def _edit(text: str) -> str | Exception:
    try:
        command = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "prompt.txt"
            path.write_text(text + "\n", encoding="utf-8")
            subprocess.run([*command, path], check=True)
            return path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        return error
