"""Baselines that any gain must beat: random words after the template, and published class descriptions."""

import random
import string
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ipo_tui.data.spelling import loose, some
from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import ClassName, PromptSet, fill
from ipo_tui.prompts.text import mend
from ipo_tui.search.methods import common_words
from ipo_tui.vision.embedder import Embedder

_PAIRS, _LETTERS = 4, 5  # WaffleCLIP takes 15 pairs; each template costs a text for every class


def random_words(template: str, seed: int) -> PromptSet:
    """WaffleCLIP's control: copies of a template that each end in two random words or strings of letters."""
    draw = random.Random(seed)
    tails = [draw.sample(common_words(), 2) for _ in range(_PAIRS)]
    tails += [
        ["".join(draw.choices(string.ascii_lowercase, k=_LETTERS)) for _ in "ab"] for _ in range(_PAIRS)
    ]
    return PromptSet(tuple(f"{template.rstrip('.')}, which has {' '.join(tail)}." for tail in tails))


def described(classes: Sequence[ClassName], embedder: Embedder) -> Tensor:
    """Unit vectors [classes, dim]: the mean of each class's descriptions, as in CuPL.

    Where most descriptions lack their class's name, as DCLIP's do, the name is put before each. One that is
    too long for the model is left out.
    """
    texts = [[fill(mend(text), each.name) for text in each.descriptions] for each in classes]
    named = [
        loose(each.name) in loose(text) for each, own in zip(classes, texts, strict=True) for text in own
    ]
    if 2 * sum(named) < len(named):
        texts = [[f"{each.name}: {text}" for text in own] for each, own in zip(classes, texts, strict=True)]
    texts = [[x for x in own if len((read := embedder.tokens(x)).ids) <= read.limit] for own in texts]
    if bare := [each.name for each, own in zip(classes, texts, strict=True) if not own]:
        raise UserError(f"The descriptions have none that the model can read for {some(bare)}; add some.")
    vectors = torch.split(embedder.texts([text for own in texts for text in own]), list(map(len, texts)))
    return normalize(torch.stack([each.mean(0) for each in vectors]), dim=-1)
