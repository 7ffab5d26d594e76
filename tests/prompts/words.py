"""A tokenizer that can be followed by eye: a lower-cased word is a token, and twelve fit."""

import zlib

from ipo_tui.prompts.scores import Tokens


def tokenize(text):
    words = text.lower().split()
    return Tokens(tuple(zlib.crc32(word.encode()) for word in words), 12, " ".join(words))
