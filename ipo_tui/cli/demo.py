"""`ipo-tui demo`: a real run on the bundled sample, which starts stepping by itself."""

from argparse import Namespace

from ipo_tui.cli.flags import flagged
from ipo_tui.cli.run import start
from ipo_tui.run.creation import demo_settings
from ipo_tui.run.options import default_settings


def main(args: Namespace) -> int:
    return start(flagged(demo_settings(default_settings()), args), args, go=True)
