"""Tells which labels, of folders or in tables, are one class, and which are no class at all."""

import re
from collections import Counter
from collections.abc import Collection

from ipo_tui.datasets.catalog import Split, words_of
from ipo_tui.datasets.spelling import composed, loose, plain_number, some

_UNLABELLED = re.compile(
    r"(images?|imgs|photos|data)?(un|not|notyet|no|non|without|to|tobe|needs?)"
    r"(label+(s|ed|ing)?|tag(s|ged)?|annotat(e|ed|ions?)|sort(ed)?|classif(y|ied)|categori[sz]ed?|assigned"
    r"|predict(ed)?)(images?|imgs|photos|data|set|pool|batch|old|new)?\d*"
)
# What spreadsheets, data frames and databases write into a cell that has no value.
_MISSING = re.compile(r"(?i:#(n/\w|nv|\S{3,}[!?])|n/a|<na>|nan|null)|NA|\\N|[-?–—]+")
# Words for where images are kept, or how far work on them is. A name of only these says nothing they show.
_DOUBTFUL = re.compile(
    r"unknown|unseen|unsure|unsupervised|test|eval(uation)?|hold|out|holdout|misc|new|old|raw|all|extra|more"
    r"|inbox|incoming|pending|queue|pool|todo|te?mp|to|for|be|needs?|(un)?(check|review)(ed)?|later|backups?"
    r"|images?|imgs?|photos|pics|pictures|data|dataset|samples?|examples?|untitled|folder|batch|part|dcim"
    r"|camera|roll|inputs?|outputs?|results|uploads?|downloads?|thumbnails|thumbs|duplicates"
)
_ALSO_THINGS = {"camera", "roll", "pool", "folder", "queue", "check", "part", "old", "out"}  # if alone


def means_no_label(text: str) -> bool:
    return bool(_MISSING.fullmatch(text) or _UNLABELLED.fullmatch(loose(text)))


def is_doubtful(label: str) -> bool:
    """Whether it is named as a store of images is, rather than a class: `New folder (2)`, `cat - Copy`."""
    words = words_of(label)
    if len(words) < 2:
        return any(_DOUBTFUL.fullmatch(word) and word not in _ALSO_THINGS for word in words)
    unlabelled = any(map(_UNLABELLED.fullmatch, words))
    return words[-1] == "copy" or unlabelled or all(map(_DOUBTFUL.fullmatch, words))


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
    if doubtful := sorted({label for label in spelled.values() if is_doubtful(label)}):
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
