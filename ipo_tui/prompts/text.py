"""Makes outside text safe to show, and mends near misses of <CLASS> in prompts."""

import re
from dataclasses import replace

from ipo_tui.prompts.sets import CLASS, PromptSet

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NAME = r"\s*(?:class(?:[ _-]?(?:name|label))?|label|category)\s*"
_NEAR_MISS = re.compile(
    rf"<+/?{_NAME}/?>+|&lt;{_NAME}&gt;|\$?\{{+{_NAME}\}}+|\[+{_NAME}\]+|\{{+0?\}}+", re.IGNORECASE
)
_BARE = re.compile(r"[<$]?\bCLASS(?:_NAME)?\b>?")  # a word like any other, beside a real placeholder
_QUOTED = re.compile(r'"([^"]*)"|“([^“”]*)”|`([^`]*)`|\'([^\']*)\'')


def plain(text: str) -> str:
    """The text without escape codes and control characters. Line breaks stay, and tabs become spaces."""
    return _CONTROLS.sub("", _ESCAPES.sub("", text)).replace("\t", " ")


def one_line(text: str) -> str:
    return " ".join(plain(text.replace("\r", " ")).split())


def mend(prompt: str) -> str:
    """The prompt on one line, without wrapping quotes, and with `<class>`, `{}` and the like as <CLASS>."""
    prompt = one_line(prompt)
    while quoted := _QUOTED.fullmatch(prompt):
        prompt = quoted[quoted.lastindex or 0].strip()
    prompt = _NEAR_MISS.sub(CLASS, prompt)
    prompt = prompt if CLASS in prompt else _BARE.sub(CLASS, prompt)
    while (mended := _NEAR_MISS.sub(CLASS, prompt)) != prompt:  # `<{}>` has become `<<CLASS>>`
        prompt = mended
    return prompt


def mend_set(prompt_set: PromptSet) -> PromptSet:
    """The set with each text mended, and without any stored discriminant."""
    sentences = tuple(replace(each, text=mend(each.text)) for each in prompt_set.sentences)
    return replace(
        prompt_set.words_only, templates=tuple(map(mend, prompt_set.templates)), sentences=sentences
    )


def word_pattern(words: tuple[str, ...]) -> re.Pattern[str]:
    """A pattern for any of the words or phrases, whole and in any case, but not inside <CLASS>."""
    choices = "|".join(re.escape(word) for word in words)
    return re.compile(rf"(?<![\w<])(?:{choices})(?![\w>])", re.IGNORECASE)
