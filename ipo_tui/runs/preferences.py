"""The TOML files that a user keeps in the home folder."""

import tomllib
from pathlib import Path
from typing import Any

from ipo_tui.datasets.text_files import read_text
from ipo_tui.errors import UserError


def read_preferences(path: Path) -> dict[str, Any]:
    """Empty where there is no such file."""
    try:
        return tomllib.loads(read_text(path)) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None
