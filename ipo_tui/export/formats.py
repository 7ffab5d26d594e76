"""The formats that a run is exported in, and which one a file's name asks for. Imports nothing heavy."""

from pathlib import Path
from typing import NamedTuple

from ipo_tui.errors import UserError


class Format(NamedTuple):
    """`writer` names a function of a `Source`, which gives the text.

    With `has_model`, it also takes the path, writes the files itself, and gives lines that say how it went.
    """

    name: str
    endings: tuple[str, ...]
    about: str
    writer: str
    has_model: bool = False


# Of two formats with one ending, the first is the default.
_TABLE = (
    Format("history", (".jsonl", ".ndjson"), "everything, for import and replay", "export.writers:history"),
    Format("json", (".json",), "the result and its figures", "export.writers:result_json"),
    Format("csv", (".csv",), "every scored prompt", "export.writers:scored_prompts"),
    Format("markdown", (".md", ".markdown"), "a short report", "export.writers:markdown"),
    Format("html", (".html", ".htm"), "a report to hand over", "export.html.report:html"),
    Format("prompts", (".txt",), "the result, to edit and inject", "export.writers:prompts"),
    Format("manifest", (".csv",), "the images with corrected labels", "export.writers:manifest"),
    Format("classifier", (), "weights and a script for torch", "export.classifier:classifier", True),
    Format("onnx", (".onnx",), "one file and a script, without torch", "export.onnx:onnx_file", True),
)
FORMATS = {each.name: each for each in _TABLE}
PRECISIONS = ("fp32", "int8")

# What people may expect of an export, and would get a history under.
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
