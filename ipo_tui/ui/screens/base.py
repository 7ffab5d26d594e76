"""What every whole screen has: help, the palette, and a way back."""

from typing import ClassVar

from textual.binding import BindingType
from textual.command import CommandPalette
from textual.screen import Screen

from ipo_tui.errors import UserError
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.pages import help_page
from ipo_tui.ui.look import tell


class BaseScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = bindings("Anywhere")
    PANE_KEYS = ""  # a group of actions that help lists whichever pane has the focus

    def action_help(self) -> None:
        self.app.push_screen(help_page(self, self.PANE_KEYS))

    def action_palette(self) -> None:
        self.app.push_screen(CommandPalette(placeholder="Find an action"))

    def go_back(self, parting: str | UserError | None = None) -> None:
        """To the screen beneath, or out of the app if the command line opened this one."""
        if self.app.screen_stack.index(self) == 1:
            self.app.exit(parting)
            return
        if parting:
            tell(self, str(parting), isinstance(parting, UserError))
        for _ in self.app.screen_stack[self.app.screen_stack.index(self) :]:
            self.app.pop_screen()
