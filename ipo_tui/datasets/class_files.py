"""Reads `--classes`: a table that gives labels their names and descriptions."""

from collections.abc import Sequence
from dataclasses import replace

from ipo_tui.datasets.files import existing
from ipo_tui.datasets.names import LabelIndex
from ipo_tui.datasets.spelling import composed, printable, some
from ipo_tui.datasets.tables import Column, read_table
from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import MAX_SENTENCES, ClassName

_COLUMNS = (
    Column("label", "class|folder|id|classid|code"),
    Column("name", "classname|displayname"),
    Column("description", r"desc(riptions?)?\d*", repeats=True),
)


def apply_class_file(file: str, classes: Sequence[ClassName]) -> tuple[list[ClassName], list[str]]:
    """The classes as the file names them, and warnings. Those that it leaves out stay as they are."""
    path = existing(file, "--classes a CSV file with the columns label, name and description")
    index = LabelIndex(classes)

    def unnamed(cells: list[str]) -> list[str] | None:
        is_data = len(cells) > 1 and index.find(cells[0])
        return ["label", "name"] + ["description"] * MAX_SENTENCES if is_data else None

    table = read_table(path, _COLUMNS, [("label", "name"), ("label", "description")], unnamed)
    names: dict[int, str] = {}
    descriptions: dict[int, list[str]] = {}
    unknown: dict[str, None] = {}
    for line, cells in table.rows:
        label, name = table.cell(cells, "label"), composed(" ".join(table.cell(cells, "name").split()))
        found = index.find(label) if label else []
        if not found:
            unknown[label or f"(none, line {line})"] = None
            continue
        if len(found) > 1:
            meant = some([classes[place].label for place in found])
            raise UserError(
                f'{path.name}, line {line}: "{printable(label)}" fits {meant}; write one of these.'
            )
        if name and names.setdefault(found[0], name) != name:
            raise UserError(
                f'{path.name}, line {line} calls {printable(label)} "{printable(name)}", but an earlier line '
                f'calls it "{printable(names[found[0]])}"; keep one name.'
            )
        texts = (text for place in table.places["description"] for text in cells[place].splitlines())
        descriptions.setdefault(found[0], []).extend(composed(" ".join(text.split())) for text in texts)
    if not descriptions:
        raise UserError(
            f"{path.name} names none of the data's labels; "
            f"write {some([item.label for item in classes], 3)} in its label column."
        )
    named = [
        replace(
            item,
            name=names.get(place, item.name),
            descriptions=tuple(dict.fromkeys(filter(None, descriptions.get(place, ())))),
        )
        for place, item in enumerate(classes)
    ]
    return named, [f"{path.name} has labels that the data lacks: {some(unknown)}."] if unknown else []
