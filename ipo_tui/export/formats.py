"""The formats that a run is exported in, and which one a file's name asks for. Imports nothing heavy."""

from pathlib import Path
from typing import NamedTuple

from ipo_tui.errors import UserError


class Format(NamedTuple):
    name: str
    endings: tuple[str, ...]
    about: str
    has_model: bool = False  # then the export is several files, and not one text


# Of two formats with one ending, the first is the default.
_TABLE = (
    Format("history", (".jsonl", ".ndjson"), "everything, for import and replay"),
    Format("json", (".json",), "the result and its figures"),
    Format("csv", (".csv",), "every scored prompt"),
    Format("markdown", (".md", ".markdown"), "a short report"),
    Format("html", (".html", ".htm"), "a report to hand over"),
    Format("prompts", (".txt",), "the result, to edit and inject"),
    Format("manifest", (".csv",), "a table of the images with your corrected labels"),
    Format(
        "classifier",
        (),
        "small weights and a script, which needs torch and downloads the model",
        has_model=True,
    ),
    Format(
        "onnx",
        (".onnx",),
        "the whole model (about 400 MB) and a script, which needs no torch",
        has_model=True,
    ),
)
FORMATS = {each.name: each for each in _TABLE}
PRECISIONS = ("fp32", "int8")

# Endings that no format has. They are refused, since the default would write a history under such a name.
_FOREIGN = (
    *(".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".pkl", ".npy", ".npz", ".h5", ".tflite", ".mlmodel"),
    *(".pdf", ".doc", ".docx", ".xls", ".xlsx", ".tsv", ".parquet", ".tex", ".xml", ".yaml", ".yml", ".toml"),
    *(".png", ".jpg", ".jpeg", ".svg", ".zip", ".tar", ".gz", ".db", ".sqlite", ".py", ".ipynb"),
)


def choose_format(path: Path, name: str | None = None) -> Format:
    """The format `name`, or else the one of the path's ending, or else the history."""
    if name is not None and name not in FORMATS:
        raise UserError(f"--format is {name!r}; choose one of {', '.join(FORMATS)}.")
    ending = path.suffix.lower()
    if ending in _FOREIGN:
        known = ", ".join(dict.fromkeys(each.endings[0] for each in _TABLE if each.endings))
        raise UserError(
            f"No export is a {ending} file; end the name with one of {known}, "
            "or give a folder and --format classifier."
        )
    owners = [each for each in _TABLE if ending in each.endings]
    if name is None:
        return owners[0] if owners else FORMATS["history"]
    chosen = FORMATS[name]
    if owners and chosen not in owners and (ending != ".txt" or chosen.has_model):  # any text may be a .txt
        advice = f"end the name with {chosen.endings[0]}" if chosen.endings else "give a folder's name"
        raise UserError(
            f"A {ending} file is for the format {owners[0].name}, not {name}; {advice}, or drop --format."
        )
    return chosen
