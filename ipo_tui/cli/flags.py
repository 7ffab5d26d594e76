"""From parsed flags to settings."""

from argparse import Namespace

from ipo_tui.cli.arguments import SETTING_FLAGS
from ipo_tui.runs.options import with_options
from ipo_tui.settings import Settings


def given(args: Namespace) -> dict[str, str]:
    names = ("dataset", *SETTING_FLAGS)
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def flagged(settings: Settings, args: Namespace) -> Settings:
    return with_options(settings, given(args))
