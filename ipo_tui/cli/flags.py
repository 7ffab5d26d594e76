"""From parsed flags to settings."""

from argparse import Namespace

from ipo_tui.cli.arguments import SETTING_FLAGS
from ipo_tui.cli.output import Reporter
from ipo_tui.experiments.downloads import with_dataset
from ipo_tui.plugins import allow
from ipo_tui.run.options import as_in_paper, as_text
from ipo_tui.settings import Settings


def given(args: Namespace) -> dict[str, str]:
    """The text of each flag that is given. Code that one of them names may run from now on."""
    names = ("dataset", *SETTING_FLAGS)
    options = {name: as_text(value) for name in names if (value := getattr(args, name, None)) is not None}
    allow(options)
    return options


def flagged(settings: Settings, args: Namespace) -> Settings:
    """Downloads a known set that the flags name and that is not here."""
    start = as_in_paper(settings) if getattr(args, "preset", None) else settings
    return with_dataset(start, given(args), Reporter().note)
