"""`ipo-tui predict` on a segmentation run: a mask and an overlay for each image."""

import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ipo_tui.cli.output import Reporter, printable
from ipo_tui.cli.result import load_result
from ipo_tui.cli.streaming import stream_csv, stream_json
from ipo_tui.data.checks import pixel_warnings
from ipo_tui.data.masks import class_colours, indexed, overlay
from ipo_tui.errors import UserError
from ipo_tui.prompts.text import one_line
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import Json

_COLUMNS = ("path", "label", "confidence", "mask", "overlay")


def write_masks(state: RunState, paths: Sequence[Path], args: Namespace) -> None:
    out, selection = args.out or Path(f"{args.run}-masks"), state.selection
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file; give --out a folder.")
    if out.resolve() == Path(selection.root).resolve():
        raise UserError(f"{out} holds the run's own masks; give --out another folder.")
    written_to = [(out / name).resolve() for name in ("masks", "overlays")]
    paths = [path for path in paths if not any(map(path.resolve().is_relative_to, written_to))]
    if not paths:
        raise UserError(f"These images are where the masks would go; give --out a folder other than {out}.")
    if out.is_dir() and any(out.iterdir()) and not args.force:
        raise UserError(f"{out} is not empty; give --out another folder, or --force to write into it.")
    with Reporter() as reporter:
        rows = _written(state, paths, out, args, reporter)
        if args.json:
            stream_json(rows)
        elif args.csv:
            stream_csv(_COLUMNS, ([row[column] for column in _COLUMNS] for row in rows))
        else:
            _print_table(rows, [each.label for each in selection.classes])
        reporter.note(f"Wrote masks/, overlays/ and classes.txt in {out}.")


def _written(
    state: RunState, paths: Sequence[Path], out: Path, args: Namespace, reporter: Reporter
) -> Iterator[Json]:
    result = load_result(state, args, reporter)
    selection, colours, begun = state.selection, class_colours(state.selection), False
    for path, name, found in zip(paths, _names(paths), result.segment(paths), strict=True):
        if isinstance(found, UserError):
            reporter.note(f"Skipped: {found}")
            continue
        files = {"mask": out / "masks" / f"{name}.png", "overlay": out / "overlays" / f"{name}.jpg"}
        for file in files.values():
            file.parent.mkdir(parents=True, exist_ok=True)
        if not begun:
            lines = (
                f"{i} {x.label}\n" for i, x in zip(selection.mask_indices, selection.classes, strict=True)
            )
            (out / "classes.txt").write_text("".join(lines), encoding="utf-8")
            begun = True
        indexed(found.labels, selection).save(files["mask"])
        overlay(found.image, found.labels, colours).save(files["overlay"], quality=90)
        summary = dict(zip(("label", "confidence", "shares"), found.summary(selection), strict=True))
        reporter.clear()
        yield {
            "path": printable(str(path)),
            **summary,
            **{key: printable(str(x)) for key, x in files.items()},
        }
    if not begun:
        raise UserError("None of these images could be read.")
    reporter.note(*pixel_warnings(paths, result.embedder.pixel_rule))


def _print_table(rows: Iterable[Json], labels: Sequence[str]) -> None:
    width = max(len(one_line(each)) for each in ("largest class", *labels))
    for count, row in enumerate(rows):
        if not count:
            print(f"area  {'largest class':{width}}  mask")
        print(
            f"{row['shares'][row['label']]:4.0%}  {one_line(row['label']):{width}}  {one_line(row['mask'])}"
        )


def _names(paths: Sequence[Path]) -> list[Path]:
    """Below the folder that the images share. Those that differ only in their ending keep it."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (drops `..` and follows no link)
    shared = os.path.commonpath([path.parent for path in whole])
    uses = Counter(name for path in whole for name in {path.with_suffix(""), path})
    return [
        (path if uses[path.with_suffix("")] > 1 else path.with_suffix("")).relative_to(shared)
        for path in whole
    ]
