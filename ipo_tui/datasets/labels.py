"""Tells which labels, of folders or in tables, are one class, and which are no class at all."""

import re
from collections import Counter
from collections.abc import Collection

from ipo_tui.datasets.catalog import Split
from ipo_tui.datasets.spelling import composed, loose, plain_number, some

_UNLABELLED = re.compile(
    r"(un|not|no|non|without|to|tobe|needs?)(label+(s|ed|ing)?|tag(s|ged)?|annotat(e|ed|ions?)|sort(ed)?"
    r"|classif(y|ied)|categori[sz]ed?|assigned|predict(ed)?)(images?|imgs|photos|data|set)?\d*"
)
# What spreadsheets, data frames and databases write into a cell that has no value.
_MISSING = re.compile(r"(?i:#(n/a|nv|ref!|value!|name\?|div/0!|num!|null!)|n/a|<na>|nan|null)|NA|\\N|[-?–—]+")
_DOUBTFUL = re.compile(r"unknown|test|misc|new|raw|all|extra|inbox|todo|te?mp|images?|imgs|photos|data")


def means_no_label(text: str) -> bool:
    return bool(_MISSING.fullmatch(text) or _UNLABELLED.fullmatch(loose(text)))


def label_key(label: str) -> str:
    """The same for spellings that may be one class."""
    return plain_number(label) or loose(label)


def one_spelling(uses: Collection[tuple[str, Split | None]]) -> tuple[dict[str, str], list[str]]:
    """Each label's class, and warnings. `uses` has every label with the splits that it is in.

    `1`, `01` and `1.0` are one class. So are `Sea_Lake` in train and `sea lake` in test, unless some split
    has both spellings.
    """
    keys = {label: label_key(label) for label, _ in uses}
    spellings = {(composed(label), keys[label], split) for label, split in uses}
    counts = Counter((key, split) for _, key, split in spellings)
    distinct = {key for (key, _), count in counts.items() if count > 1 and not key.lstrip("-").isdigit()}
    first: dict[str, str] = {}
    spelled = {
        label: composed(label) if keys[label] in distinct else first.setdefault(keys[label], composed(label))
        for label, _ in sorted(uses, key=lambda use: (use[1] != "train", len(use[0]), use[0]))
    }
    merged = [f"{own} = {label}" for label, own in spelled.items() if label != own and plain_number(label)]
    warnings = [f"Labels that are the same number are one class: {some(merged)}."] if merged else []
    if doubtful := sorted({label for label in spelled.values() if _DOUBTFUL.fullmatch(loose(label))}):
        warnings.append(
            f"{some(doubtful)} is taken for a class; if its images have no label, call it unlabelled."
        )
    return spelled, warnings


def combined_labels(labels: Collection[str]) -> set[str]:
    """Those that list other labels, as `cat|dog` does, or `cat;dog` beside `cat`.

    A single name may hold a comma or a space, so with these every part must be a label.
    """

    def is_combined(label: str) -> bool:
        for separator, enough in ((r"\s*;\s*", any), (r"\s*,\s*", all), (" ", all)):
            parts = re.split(separator, label)
            if len(parts) > 1 and enough(part in labels for part in parts):
                return True
        return "|" in label.strip("|")

    return set(filter(is_combined, labels))
