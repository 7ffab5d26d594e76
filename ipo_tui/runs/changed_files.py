"""Notices the images of a run that were moved or changed since the run listed them."""

import shlex
from contextlib import suppress
from pathlib import Path

from ipo_tui.datasets.edits import SIDES
from ipo_tui.datasets.images import file_digest
from ipo_tui.datasets.readers.unpacked import restore
from ipo_tui.datasets.spelling import counted, some
from ipo_tui.errors import UserError
from ipo_tui.history.state import RunState


def file_notices(state: RunState, name: str) -> tuple[str, ...]:
    selection, gone, changed = state.selection, [], []
    for sample in (each for side in SIDES for each in getattr(selection, side)):
        path = Path(selection.root, sample.path)
        with suppress(UserError):  # whatever needs the image says why it cannot be read
            restore(path)
            if not path.exists():
                gone.append(sample.path)
            # A file is read only if its inode changed, a time that a copy cannot set back.
            elif path.stat().st_ctime > state.created_at and file_digest(path) != sample.digest:
                changed.append(sample.path)
    command = f"`ipo-tui add {shlex.quote(name)} FOLDER`"
    return tuple(
        f"{counted(len(paths), 'image')} {how} since the run listed them: {some(paths, 3)}. {command} {does}."
        for paths, how, does in (
            (gone, "moved or went", "finds them at their new place"),
            (changed, "changed", "takes in what they show now"),
        )
        if paths
    )
