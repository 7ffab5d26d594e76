"""Labels: which of them are one class, and the readable names that they get in a prompt."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from unicodedata import normalize

from ipo_tui.data.catalog import Split, words_of
from ipo_tui.data.spelling import composed, loose, plain_number, some
from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import ClassName

_UNLABELLED = re.compile(
    r"(images?|imgs|photos|data)?(un|not|notyet|no|non|without|to|tobe|needs?)"
    r"(label+(s|ed|ing)?|tag(s|ged)?|annotat(e|ed|ions?)|sort(ed)?|classif(y|ied)|categori[sz]ed?|assigned"
    r"|predict(ed)?)(images?|imgs|photos|data|set|pool|batch|old|new)?\d*"
)
# What spreadsheets, data frames and databases write into a cell that has no value.
_MISSING = re.compile(r"(?i:#(n/\w|nv|\S{3,}[!?])|n/a|<na>|nan|null)|NA|\\N|[-?–—]+")
# Words for where images are kept, or for the state of work on them. They say nothing about the content.
_DOUBTFUL = re.compile(
    r"unknown|unseen|unsure|unsupervised|test|eval(uation)?|hold|out|holdout|misc|new|old|raw|all|extra|more"
    r"|inbox|incoming|pending|queue|pool|todo|te?mp|to|for|be|needs?|(un)?(check|review)(ed)?|later|backups?"
    r"|images?|imgs?|photos|pics|pictures|data|dataset|samples?|examples?|untitled|folder|batch|part|dcim"
    r"|camera|roll|inputs?|outputs?|results|uploads?|downloads?|thumbnails|thumbs|duplicates"
)
_ALSO_THINGS = {"camera", "roll", "pool", "folder", "queue", "check", "part", "old", "out"}  # if alone
# The doubtful names that are never a class.
_WORKING_FOLDER = re.compile(
    r"(new|untitled)folder|cameraroll|dcim|inbox|incoming|pending|todo|te?mp|backups?|thumbnails|duplicates"
    r"|(up|down)loads?|outputs?|results|holdout|(to|tobe|for|needs?)(check|review)(ed)?"
)
_COLUMN_TITLE = re.compile(
    r"((class|label|category|display|folder|common)?(name|label|id|index|number|title)s?|class(es)?|idx"
    r"|categor(y|ies)|tags?|types?|kinds?|species|breeds?|targets?|descriptions?"
    r"|klassen?|kategorie|classe|categorie|nom|clase|nombre|etiqueta|categoria|nome|класс|类别|标签|ラベル)"
)
_SHORT_WORDS = ("ok", "ng", "no")  # in other two-letter words, such as `Aa`, case may tell classes apart

_NUMBERED = re.compile(r"(n[0-9]{8}|[0-9]+)([._\-) ]+)(?=[^\W\d_])")
_FILLER = {"class", "cls", "label", "category", "type", "group", "folder", "img", "images", "sku", "nan"}
_PLAIN_SHORT_WORDS = {"ox", "tv", "pc", "cd", "up"}


def means_no_label(text: str) -> bool:
    return bool(_MISSING.fullmatch(text) or _UNLABELLED.fullmatch(loose(text)))


def is_doubtful(label: str) -> bool:
    """Whether the label looks like a storage folder's name, such as `New folder (2)` or `cat - Copy`."""
    words = words_of(label)
    if len(words) < 2:
        return any(_DOUBTFUL.fullmatch(word) and word not in _ALSO_THINGS for word in words)
    unlabelled = any(map(_UNLABELLED.fullmatch, words))
    return words[-1] == "copy" or unlabelled or all(map(_DOUBTFUL.fullmatch, words))


def is_working_folder(name: str, siblings: Collection[str]) -> bool:
    """Whether the folder is surely no class: `to review`, or `cat - Copy` beside `cat`."""
    original = re.sub(r"(?i)^copy of |[ _-]+copy( ?\(?\d+\)?)?$", "", name)
    return bool(_WORKING_FOLDER.fullmatch("".join(words_of(name)))) or name != original in siblings


def is_column_title(text: str) -> bool:
    """Whether the text is a usual heading for a list of classes."""
    return bool(_COLUMN_TITLE.fullmatch(composed(loose(text))))


def label_key(label: str) -> str:
    """A key that is equal for spellings that may be one class."""
    return plain_number(label) or loose(label)


def one_spelling(uses: Collection[tuple[str, Split | None]]) -> tuple[dict[str, str], list[str]]:
    """Each label's class, and warnings. `uses` has every label with the splits that it is in.

    `1`, `01` and `1.0` are one class, and so are `Sea_Lake` and `sea lake`. Spellings that differ in more,
    as `c` and `c++` do, are one class unless some split has both.
    """
    keys = {label: label_key(label) for label, _ in uses}
    plain = {label: typed_key(label) for label in keys}
    spellings = {(plain[label], keys[label], split) for label, split in uses}
    counts = Counter((key, split) for _, key, split in spellings)
    distinct = {key for (key, _), count in counts.items() if count > 1}
    first: dict[tuple[str, str], str] = {}
    spelled = {
        label: first.setdefault(
            (keys[label], plain[label] if keys[label] in distinct else ""), composed(label)
        )
        for label, _ in sorted(uses, key=lambda use: (use[1] != "train", len(use[0]), use[0]))
    }
    merged = [f"{own} = {label}" for label, own in spelled.items() if composed(label) != own]
    warnings = [f"These spellings are one class: {some(merged)}."] if merged else []
    if doubtful := sorted({label for label in spelled.values() if is_doubtful(label)}):
        warnings.append(
            f"{some(doubtful)} is taken for a class; if its images have no label, call it unlabelled."
        )
    return spelled, warnings


def typed_key(label: str) -> str:
    """The label without the differences in case and separators that come from typing a name twice."""
    words = re.split(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])", composed(label))
    return plain_number(label) or " ".join(
        word.casefold() if len(word) > 2 or word.lower() in _SHORT_WORDS else word for word in words
    )


def combined_labels(counts: Mapping[str, int], of_folders: bool = False) -> set[str]:
    """The labels that list other labels, as `cat|dog` does. `counts` has each label's images.

    A name may hold a separator, so a label counts as a list only if all its parts are labels. In a table, one
    such list with `|` or `;` makes a list of every label with that sign. So does a single known part, if the
    label has only one image.
    """
    combined: set[str] = set()
    for separator in "|;,":
        parts = {x: [part.strip() for part in x.split(separator)] for x in counts if separator in x}
        lists = {label for label, own in parts.items() if all(part in counts for part in own)}
        if not of_folders and separator != ",":
            lone = {x for x, own in parts.items() if counts[x] == 1 and any(part in counts for part in own)}
            lists = set(parts) if lists else lone
        combined |= lists
    return combined


def spaced_lists(counts: Mapping[str, int], column: str) -> set[str]:
    """The labels in which a space separates labels. `counts` has each label's number of images.

    `orange juice` is a class even beside `orange` and `juice`. A table of tags shows itself as a whole:
    most of its labels with a space extend another, and the column is named for several, or the words are
    numbers or hold underscores. Elsewhere only a lone image's `cat dog` is taken for two labels.
    """
    words = {label: frozenset(label.split(" ")) for label in counts}
    spaced = [label for label, own in words.items() if len(own) > 1]
    known = set(words.values())
    longer = [x for x in spaced if any(words[x] - {word} in known or word in counts for word in words[x])]
    codes = all("_" in label or label.replace(" ", "").isdigit() for label in longer)
    named = loose(column).endswith(("tags", "labels", "classes", "categories"))
    if len(longer) > max(1, len(spaced) / 2) and (named or codes):
        return set(spaced)
    return {label for label in spaced if counts[label] == 1 and words[label] <= counts.keys()}


def readable_names(labels: Sequence[str]) -> list[str]:
    """A name for each label: `001.Black_Tern` reads "black tern", but `10_euro` keeps its number."""
    numbers = [_NUMBERED.match(label) for label in labels]
    in_a_row = _count_up([match[1] if match else "" for match in numbers])
    bare = [
        _words(label[match.end() :] if match and (in_a_row or _is_index(match)) else label)
        for label, match in zip(labels, numbers, strict=True)
    ]
    uses = Counter(bare)
    return [
        name if uses[name] == 1 or label.startswith("n") else _words(label)
        for label, name in zip(labels, bare, strict=True)
    ]


def name_warnings(classes: Sequence[ClassName]) -> list[str]:
    warnings = []
    if empty := [item.label for item in classes if _means_nothing(item.name)]:
        warnings.append(f"These names tell the model nothing: {some(empty)}. Give real ones with --classes.")
    labels: dict[str, list[str]] = {}
    for item in classes:
        labels.setdefault(" ".join(normalize("NFKC", item.name).casefold().split()).rstrip("."), []).append(
            item.label
        )
    if shared := [f'"{name}" ({some(both, 3)})' for name, both in labels.items() if len(both) > 1]:
        warnings.append(
            f"Classes with the same name cannot be told apart: {some(shared, 3)}. "
            "Merge them, or name them with --classes."
        )
    return warnings


class LabelIndex:
    """Finds the class that a person means: by its label or name, exactly or else loosely."""

    def __init__(self, classes: Sequence[ClassName]) -> None:
        self._tiers: list[dict[str, list[int]]] = [{}, {}, {}, {}]
        for index, item in enumerate(classes):
            keys = (item.label, item.name, label_key(item.label), label_key(item.name))
            for tier, key in zip(self._tiers, keys, strict=True):
                tier.setdefault(key, []).append(index)

    def is_exact(self, text: str) -> bool:
        """Whether `text` is a label or a name, letter for letter."""
        return text in self._tiers[0] or text in self._tiers[1]

    def find(self, text: str) -> list[int]:
        """The indices of the classes that `text` fits best; empty if it fits none."""
        for tier, key in zip(self._tiers, (text, text, label_key(text), label_key(text)), strict=True):
            if key in tier:
                return tier[key]
        return []


def find_label(classes: Sequence[ClassName], text: str) -> str:
    """The label of the one class that `text` names, by its label or by its name."""
    if len(found := LabelIndex(classes).find(text)) != 1:
        labels = some([each.label for each in classes], 12)
        raise UserError(
            f"{text!r} names no one class; the labels are {labels}. `add --label` makes a new one."
        )
    return classes[found[0]].label


def _is_index(match: re.Match[str]) -> bool:
    return match[1].startswith(("0", "n")) or match[2].startswith((".", ")"))


def _count_up(numbers: list[str]) -> bool:
    """Whether all labels are numbered as a list is: from 0 or 1, or to one width with zeros."""
    if not all(numbers) or len(set(numbers)) < len(numbers):
        return False
    return any(number == "1" or number.startswith("0") for number in numbers)


def _words(label: str) -> str:
    words = (word for token in re.split(r"[_\s]+", label) for word in _camel_case_words(token))
    return " ".join(filter(None, words)).lower() or label


def _camel_case_words(token: str) -> list[str]:
    """Splits `AnnualCrop` and `USBCable` in two, and leaves `iPhone`, `McLaren` and `LEDs` whole."""
    starts = [0]
    for at in range(1, len(token)):
        word, rest = token[starts[-1] : at], token[at + 1 :]
        after_word = token[at - 1].islower() and len(word) > 1 and word != "Mc"
        after_acronym = token[at - 1].isupper() and rest[:2].isalpha() and rest[:1].islower() and rest != "s"
        if token[at].isupper() and (after_word or after_acronym):
            starts.append(at)
    return [token[start:end] for start, end in zip(starts, [*starts[1:], len(token)], strict=True)]


def _means_nothing(name: str) -> bool:
    words = (word.rstrip("0123456789") for word in re.findall(r"[^\W_]+", name.lower()))
    return not any(
        word.isalpha()
        and word not in _FILLER
        and (len(word) > 2 or word in _PLAIN_SHORT_WORDS or not word.isascii())
        for word in words
    )
