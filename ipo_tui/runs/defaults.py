"""The user's own defaults for new runs, from `config.toml`."""

from difflib import get_close_matches
from pathlib import Path

from ipo_tui.errors import UserError
from ipo_tui.paths import home
from ipo_tui.runs.options import with_options
from ipo_tui.runs.preferences import read_preferences
from ipo_tui.settings import HELP, Settings, is_switch


def config_file() -> Path:
    return home() / "config.toml"


def default_settings() -> Settings:
    table = read_preferences(path := config_file())
    try:
        return with_options(Settings(""), dict(_option(*item) for item in table.items()))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _option(key: str, value: object) -> tuple[str, str]:
    name = key.replace("-", "_")
    if name not in HELP:
        near = "".join(f", such as {each}" for each in get_close_matches(name, HELP, 1))
        raise UserError(f"{key} is no setting; use the flags of `ipo-tui run`{near}.")
    if (isinstance(value, bool) and not is_switch(name)) or not isinstance(value, str | int | float):
        raise UserError(f"give {key} a number, or its flag's text in quotes.")
    return name, str(value)
