"""Turns JSON, JSON Lines and Parquet into a grid. A nested value's column is named like `data.image`."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ipo_tui.data.catalog import split_in
from ipo_tui.data.files import is_image_name
from ipo_tui.data.readers.boxes import BOX_CELL, Boxes, holds_boxes
from ipo_tui.data.readers.grids import SEVERAL, Grid, NotAManifest, collected
from ipo_tui.data.readers.unpacked import opened_parquet, unpacked_records
from ipo_tui.data.spelling import loose, plain_number, some
from ipo_tui.data.text_files import Row, load_text
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress

_NOT_LABELS = ("predictions", "drafts")  # what labelling tools keep beside the labels that people gave
_NAMES = re.compile("class(es|_names)|categories|names|labels")


def read_json_grid(source: Path, progress: Progress) -> Grid:
    text, warnings = load_text(source)
    try:
        if re.match(r"\s*\{.*\}\s*\n\s*\{", text) or (
            source.suffix.lower() != ".json" and text.lstrip()[:1] != "["
        ):
            document = [
                _json_line(source, *each) for each in enumerate(text.split("\n"), 1) if each[1].strip()
            ]
        else:
            document = json.loads(text)  # unlike msgspec, it takes the NaN that data frames write
        records, names = _records(source, document)
        grid = _grid(source, records, {"label": names} if names else {}, progress)
        return replace(grid, warnings=list(warnings))
    except (ValueError, RecursionError) as error:
        raise NotAManifest(f"{source.name} is not valid JSON ({error}); export it again.") from None


def read_parquet_grid(source: Path, progress: Progress) -> Grid:
    """Reads a Parquet file. Embedded images are unpacked to the cache, since a run rereads them."""
    with opened_parquet(source) as file:
        names = _class_names(file.schema_arrow.metadata or {})
        return _grid(source, unpacked_records(source, file), names, progress)


def _json_line(source: Path, number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except ValueError as error:
        raise UserError(f"{source.name}, line {number} is not valid JSON ({error}); mend it.") from None


def _records(source: Path, document: Any) -> tuple[list[Any], list[str]]:
    """The records in a JSON document, and any list of class names beside them."""
    if not isinstance(document, dict):
        rows = document if isinstance(document, list) else []
        return [dict(enumerate(row, 1)) if isinstance(row, list) else row for row in rows], []
    if rows := _from_columns(document):
        return rows, []
    lists = {key: each for key, each in document.items() if each and isinstance(each, list)}
    named = [key for key in lists if _NAMES.fullmatch(key) and all(isinstance(x, str) for x in lists[key])]
    names = lists[named[0]] if named else []
    nested = {key: x for key, x in document.items() if key not in named and x and isinstance(x, list | dict)}
    tables = [key for key in lists if isinstance(lists[key][0], dict | list)]
    if nested and all(map(split_in, nested)):
        parts = ((key, record) for key, part in nested.items() for record in _records(source, part)[0])
        return [
            (x if isinstance(x, dict) else {"path": x}) | {"split": split_in(key)} for key, x in parts
        ], names
    filled = sum(value not in (None, [], {}) for value in document.values())  # some images have no label
    if not nested or (not tables and len(nested) >= max(2, filled if filled > 2 else len(document))):
        return [{"key": key, "label": value} for key, value in document.items()], names
    if {"images", "annotations"} <= set(tables) and holds_boxes(source):  # COCO
        raise Boxes(source.name)
    largest = max(nested.values(), key=len)
    if len(tables := [key for key in tables if len(lists[key]) > len(largest) / 20]) > 1:
        raise NotAManifest(
            f"{source.name} spreads its data over the lists {some(tables)}; "
            "export it for classification, with one record for each image."
        )
    return _records(source, largest)[0], names


def _from_columns(document: dict[str, Any]) -> list[Any]:
    """The records of a data frame saved by column or with a `columns` header. Otherwise none."""
    if isinstance(header := document.get("columns"), list) and isinstance(document.get("data"), list):
        rows = (row for row in document["data"] if isinstance(row, list))
        return [dict(zip(map(str, header), row, strict=False)) for row in rows]
    if not all(each and isinstance(each, list | dict) for each in document.values()):
        return []
    columns = {key: x if isinstance(x, dict) else dict(enumerate(x)) for key, x in document.items()}
    first = next(iter(columns.values()), {})
    if any(each.keys() != first.keys() for each in columns.values()):
        return []
    kinds = {all(isinstance(x, str) and is_image_name(x) for x in each.values()) for each in columns.values()}
    return [{key: each[row] for key, each in columns.items()} for row in first] if len(kinds) == 2 else []


def _grid(source: Path, records: Iterable[Any], names: Mapping[str, list[str]], progress: Progress) -> Grid:
    """The records as a grid. `names` has, for some columns, the class names that their numbers stand for."""
    places: dict[str, int] = {}
    meanings = {
        column: {str(n): name for n, name in enumerate(own)} | {"-1": ""} for column, own in names.items()
    }

    def row(number: int, record: Any) -> Row:
        cells: dict[int, dict[str, None]] = {}
        for column, text in _leaves(record, ""):
            if meaning := meanings.get(column.rpartition(".")[2]):
                text = meaning.get(plain_number(text) or "", text)
            cells.setdefault(places.setdefault(column, len(places)), {})[text] = None
        return number, [SEVERAL.join(filter(None, cells.get(place, ()))) for place in range(len(places))]

    rows = collected(source, (row(*each) for each in enumerate(records, 1)), progress)
    return Grid(
        list(places), [(n, cells + [""] * (len(places) - len(cells))) for n, cells in rows], unit="record"
    )


def _leaves(value: Any, column: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        if column and value.get("was_cancelled") is True:  # an annotation of Label Studio that was skipped
            return
        for key, inner in value.items():
            if key not in _NOT_LABELS and not (column and key == "prediction"):
                yield from _leaves(inner, f"{column}.{key}" if column else str(key))
    elif isinstance(value, list):
        if all(isinstance(x, int | float) for x in value) and BOX_CELL.fullmatch(
            loose(column.rpartition(".")[2])
        ):
            yield column, " ".join(map(str, value))  # one value, whose numbers may repeat
            return
        for inner in value:
            yield from _leaves(inner, column)
    elif value is not None:
        yield column, str(value).replace(SEVERAL, "").strip()


def _class_names(metadata: Mapping[bytes, bytes]) -> dict[str, list[str]]:
    """For each column, the class names that Hugging Face stores in a Parquet schema."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        inner = {name: each.get("feature", each) for name, each in features.items() if isinstance(each, dict)}
        return {name: list(map(str, each["names"])) for name, each in inner.items() if "names" in each}
    except (LookupError, TypeError, AttributeError, ValueError):
        return {}
