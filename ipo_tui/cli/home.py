"""`ipo-tui` with no command: the home screen. It imports only what its first frame needs."""

import sys

from ipo_tui.errors import UserError


def open_home() -> int:
    require_terminal("give a command; `ipo-tui --help` lists them")
    from ipo_tui.ui.app import IpoApp

    return IpoApp().launch()


def require_terminal(otherwise: str) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UserError(f"The screen needs a terminal; without one, {otherwise}.")
