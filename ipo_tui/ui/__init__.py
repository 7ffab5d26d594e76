"""The terminal app. It reads records and writes commands."""

import os

# A jump waits for two frames, the panes' and then their scrollbars'. An idle screen draws none.
os.environ.setdefault("TEXTUAL_FPS", "240")
