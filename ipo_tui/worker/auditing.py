"""A run's audit: every label against a prediction that did not see it, and the images that repeat."""

from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit

from ipo_tui.analysis.audit import Audited, Duplicate, Suspect
from ipo_tui.analysis.duplicates import near_duplicates
from ipo_tui.core.classifier import Floats
from ipo_tui.core.held_out import HeldOutLogits
from ipo_tui.datasets.edits import SIDES
from ipo_tui.datasets.images import load_image
from ipo_tui.datasets.parallel import read_each
from ipo_tui.datasets.pixel_rule import PixelRule
from ipo_tui.datasets.selection import Selection
from ipo_tui.errors import UserError
from ipo_tui.history.state import RunState
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.search.estimating import compiled, held_out_pass, on_validation
from ipo_tui.search.intake import Scorers
from ipo_tui.search.stages.shots import plain_words, shots_of
from ipo_tui.worker.scoring import Scoring

_SIDE = 16  # of a thumbnail, in which resizing and compression leave little trace
# Pixels find resized and recompressed copies. Embeddings find cropped and mirrored ones, and second shots.
_PIXEL_RATIO, _EMBEDDING_RATIO = 0.6, 0.5
_DETAIL = 4  # the weight of an image's pattern beside its colours, which compression shifts


def audit(state: RunState, scoring: Scoring, progress: Progress) -> Audited:
    selection = state.selection
    if selection.mask_indices:
        return Audited((), _duplicates(selection, None, progress))
    suspects = suspect_labels(state, scoring.scorers, progress) if selection.train else ()
    return Audited(suspects, _duplicates(selection, scoring, progress))


def suspect_labels(state: RunState, scorers: Scorers, progress: Progress) -> tuple[Suspect, ...]:
    """By the held-out pass, with examples whatever the run ships, since they see what words miss."""
    assert state.best
    words, train, selection = state.best.prompt_set.words_only, shots_of(scorers.train), state.selection
    examples, held = held_out_pass(state, scorers, words, True, progress, len(train.labels))
    # A class's only image cannot be held out of the fit, so the templates judge it.
    alone = np.setdiff1d(np.arange(len(train.labels)), held.rows if held else [])
    logits = plain_words(scorers.train, PromptSet(words.templates)).logits(train.images[alone])
    judged = [
        (held, selection.train),
        (HeldOutLogits(alone, train.take(alone), logits, logits), selection.train),
    ]
    if scorers.val:
        judged.append((on_validation(scorers.val, compiled(scorers, words, examples)), selection.val))
    labels, found = [each.label for each in scorers.train.classes], []
    for part, samples in judged:
        if part and len(part.rows):
            others, leads = part.rivals()
            rows = zip(part.rows, part.shots.labels, others, leads / part.temperature, strict=True)
            found += [(lead, samples[row].path, labels[own], labels[other]) for row, own, other, lead in rows]
    found.sort(key=lambda each: -each[0])
    return tuple(Suspect(path, a, b, round(float(expit(lead)), 4)) for lead, path, a, b in found)


def _duplicates(selection: Selection, scoring: Scoring | None, progress: Progress) -> tuple[Duplicate, ...]:
    sides = {each.path: side for side in SIDES for each in getattr(selection, side)}
    spaces = [(*_thumbnails(selection, list(sides), progress), _PIXEL_RATIO)]
    if scoring:
        samples, images = scoring.readable([each for side in SIDES for each in getattr(selection, side)])
        spaces.append(([each.path for each in samples], images, _EMBEDDING_RATIO))
    ratios: dict[tuple[str, str], float] = {}
    for paths, features, most in reversed(spaces):
        progress("Comparing images")
        ratios |= {(paths[a], paths[b]): ratio for (a, b), ratio in near_duplicates(features, most).items()}
    found = (Duplicate(pair, (sides[pair[0]], sides[pair[1]])) for pair in ratios)
    return tuple(sorted(found, key=lambda each: (not each.across_splits, ratios[each.paths])))


def _thumbnails(selection: Selection, paths: list[str], progress: Progress) -> tuple[list[str], Floats]:
    """Of those that can be read."""
    found = {}
    with closing(read_each(partial(_thumbnail, Path(selection.root), selection.pixels), paths)) as results:
        for done, (path, result) in enumerate(zip(paths, results, strict=True)):
            progress("Reading images", done, len(paths))
            if not isinstance(result, UserError):
                found[path] = result
    pixels = np.frombuffer(b"".join(found.values()), np.uint8).reshape(len(found), 3 * _SIDE**2)
    grey = pixels.reshape(len(found), _SIDE**2, 3) @ np.array([0.3, 0.59, 0.11])
    return list(found), np.hstack([pixels, _DETAIL * (grey - grey.mean(1, keepdims=True))], dtype=np.float32)


def _thumbnail(root: Path, rule: PixelRule, path: str) -> bytes:
    return load_image(root / path, rule).resize((_SIDE, _SIDE)).tobytes()
