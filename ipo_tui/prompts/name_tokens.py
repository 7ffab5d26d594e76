"""Class names as a model's tokenizer reads them."""

import unicodedata
from collections.abc import Callable, Sequence

from ipo_tui.errors import UserError
from ipo_tui.prompts.scores import Tokens
from ipo_tui.prompts.sets import SEED, ClassName, fill
from ipo_tui.prompts.text import one_line

Tokenize = Callable[[str], Tokens]

_MULTILINGUAL = "siglip2"
_COMMON_WORDS = ("вода", "νερό", "ماء", "पानी", "動物")
_SHOWN = 3


def name_notices(tokenize: Tokenize, classes: Sequence[ClassName]) -> tuple[str, ...]:
    by_ids: dict[tuple[int, ...], list[str]] = {}
    for each in classes:
        by_ids.setdefault(_ids(tokenize, each.name), []).append(each.name)
    notices = []
    # The data's summary has warned of names that are spelled alike.
    if alike := [names for names in by_ids.values() if len({name.casefold() for name in names}) > 1]:
        groups = "; ".join(_quoted(names) for names in alike[:_SHOWN]) + "; and more" * (len(alike) > _SHOWN)
        notices.append(
            f"Classes with the same name cannot be told apart, and the model reads these as one: {groups}. "
            "Put the difference into words with --classes."
        )
    foreign = [each.name for each in classes if not _is_latin(each.name)]
    if foreign and not _is_multilingual(tokenize):
        notices.append(
            f"The model hardly reads the script of {_quoted(foreign)}. Give English names with --classes, "
            f"or use SigLIP 2, which reads many languages: --model {_MULTILINGUAL}."
        )
    return tuple(notices)


def check_name_tokens(tokenize: Tokenize, classes: Sequence[ClassName], label: str, name: str) -> None:
    """Refuses a new name for one class that the model would take for another's."""
    ids = _ids(tokenize, name)
    for other in classes:
        if other.label != label and _ids(tokenize, other.name) == ids:
            raise UserError(
                f"The model reads {_quoted([name, other.name])} as one name; put the difference into words."
            )


def _ids(tokenize: Tokenize, name: str) -> tuple[int, ...]:
    return tokenize(fill(SEED.templates[0], name)).ids


def _is_latin(name: str) -> bool:
    """Mostly, as “α-helix” is."""
    scripts = [unicodedata.name(each, "").partition(" ")[0] for each in name if each.isalpha()]
    return 2 * scripts.count("LATIN") >= len(scripts)


def _is_multilingual(tokenize: Tokenize) -> bool:
    """An English tokenizer drops other scripts, or spells them by the letter or the byte."""
    tokens = [tokenize(word) for word in _COMMON_WORDS]
    kept = all(word in each.seen for word, each in zip(_COMMON_WORDS, tokens, strict=True))
    pieces = sum(len(each.ids) - len(tokenize("a").ids) + 1 for each in tokens)
    return kept and pieces < len("".join(_COMMON_WORDS))


def _quoted(names: Sequence[str]) -> str:
    shown = ", ".join(f"“{one_line(name)[:60]}”" for name in names[:_SHOWN])
    return shown + f" and {len(names) - _SHOWN:,} more" * (len(names) > _SHOWN)
