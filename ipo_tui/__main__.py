"""`python -m ipo_tui` is the `ipo-tui` command."""

import sys

from ipo_tui.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
