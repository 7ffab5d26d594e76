"""Find readable text prompts for vision-language classifiers."""

import sys

from ipo_tui.former_names import FormerPaths

__version__ = "0.1.0"

sys.meta_path.append(FormerPaths())
