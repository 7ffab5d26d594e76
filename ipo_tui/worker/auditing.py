"""A run's audit: every label against a prediction that did not see it, and the images that repeat."""

from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit

from ipo_tui.analysis.audit import Audited, Duplicate, Suspect
from ipo_tui.analysis.calibration import temperature
from ipo_tui.analysis.duplicates import near_duplicates
from ipo_tui.datasets.edits import SIDES
from ipo_tui.datasets.images import load_image
from ipo_tui.datasets.parallel import read_each
from ipo_tui.datasets.pixel_rule import PixelRule
from ipo_tui.datasets.selection import Selection
from ipo_tui.errors import UserError
from ipo_tui.history.state import RunState
from ipo_tui.prompts.classifier import Floats, discriminant, logits
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.search.estimating import compiled, cross_validated
from ipo_tui.search.intake import Scorers
from ipo_tui.search.stages.sentence_parameters import ESTIMATE_FOLDS
from ipo_tui.search.stages.shots import Shots, labelled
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
    """The words and a discriminant vote, each as sure as it proves to be on held-out images."""
    assert state.best
    every, train = labelled(scorers.train, scorers.val), Shots.of(scorers.train)
    words_only, count = state.best.prompt_set.words_only, len(train.labels)
    # A class's only image cannot be held out of the fit, so the templates judge it.
    words = logits(compiled(scorers, PromptSet(words_only.templates)), every.images)
    words[count:] = logits(compiled(scorers, words_only), every.images[count:])
    if (train.counts > 1).any():
        held = cross_validated(state, scorers, words_only, np.ones(count, bool), count, progress)
        words[held.rows] = held.logits
    means, folds = np.zeros_like(words), every.folds(ESTIMATE_FOLDS, state.settings.seed)
    for fold in np.unique(folds[folds >= 0]):
        progress("Auditing labels", int(fold), ESTIMATE_FOLDS)
        rest = every.take(folds != fold)
        fitted = logits(discriminant(rest.images, rest.labels, rest.classes), every.images[folds == fold])
        means[folds == fold] = fitted / (fitted.std(1).mean() or 1)
    votes = words / temperature(words, every.labels) + means / temperature(means, every.labels)
    rows = np.arange(len(votes))
    own = votes[rows, every.labels]
    votes[rows, every.labels] = -np.inf
    leads, samples = votes.max(1) - own, state.selection.train + state.selection.val
    labels = [each.label for each in scorers.train.classes]
    return tuple(
        Suspect(
            samples[row].path,
            labels[every.labels[row]],
            labels[votes[row].argmax()],
            round(float(expit(leads[row] / 2)), 4),
        )
        for row in np.argsort(-leads, kind="stable")
    )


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
