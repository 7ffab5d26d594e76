"""Finds the images that show one picture, from their thumbnails and with no model.

An image's signature changes little when the image is shifted, cropped, turned, mirrored or brightened. Each
image is laid over the few whose signatures are nearest, and two are copies if their fine detail then agrees.
Different objects of one kind share an outline and colours, but not that detail.

A point is (x, y, 1), with x and y from -1 to 1. A warp [2, 3] takes one image's points to another's.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ipo_tui.data.parallel import cores
from ipo_tui.prompts.protocols import Progress

Array = NDArray[Any]

_SIDE, _ROUGH_SIDE, _COLOUR_SIDE = 40, 16, 8
THUMBNAIL_SOURCE = 2 * _SIDE  # an image may be decoded as small as this
_THUMBNAIL = np.dtype(
    [("grey", "u1", (_SIDE, _SIDE)), ("colour", "u1", (3, _COLOUR_SIDE, _COLOUR_SIDE)), ("aspect", "f4")]
)

_NEIGHBOURS = 3  # images that each image is aligned with
_DIMENSIONS, _TRIALS = 32, 256  # a signature's width, and the altered thumbnails that its weights come from
_LEAF, _TREES = 1024, 6  # neighbours are sought among this many similar images, this many times
_BATCH = 64

_NOISE = 2.0  # grey levels; fainter detail counts for less
_ROUGHLY = 0.75  # the correlation at the best rough pose from which a pair is aligned
# Copies of photos reach 0.97, and different objects stay under 0.8. Plain trousers of 28 pixels reach 0.9.
_SAME = 0.91
_STRETCH = 0.5  # the penalty for unequal scaling, which can make one outline fit another
_TINT = 0.35  # the most that a colour may differ, as a share of the brightness


def thumbnail(image: Image.Image) -> bytes:
    """The small form of an RGB image that `copy_sets` compares."""
    small = image.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC, reducing_gap=3)
    colour = np.asarray(small.reduce(_SIDE // _COLOUR_SIDE)).transpose(2, 0, 1)
    return np.array(
        (np.asarray(small.convert("L")), colour, image.width / image.height), _THUMBNAIL
    ).tobytes()


def copy_sets(thumbnails: Sequence[bytes], known: int, progress: Progress) -> list[int]:
    """For each thumbnail, a number that its copies share. The first `known` start no search.

    A set that grew is searched from again, so all frames of a long burst or a slow film end in one set.
    """
    images = np.frombuffer(b"".join(thumbnails), _THUMBNAIL)
    sets, seeking = np.arange(len(images)), np.arange(len(images)) >= known
    if len(images) < 2 or not seeking.any():
        return list(range(len(images)))
    tried: set[tuple[int, int]] = set()
    pool = ThreadPoolExecutor(cores())
    try:
        features: list[NDArray[np.float32]] = []
        for batch in pool.map(lambda each: _features(each["grey"], each["colour"]), _batches(images)):
            progress("Describing images", len(features) * _BATCH, len(images))
            features.append(batch)
        signatures = _signatures(images, np.vstack(features))
        while pairs := sorted(_nearest_pairs(signatures, sets, seeking) - tried):
            tried.update(pairs)
            links: list[list[int]] = []
            for done, found in enumerate(pool.map(partial(_copies, images), _batches(np.array(pairs)))):
                progress("Comparing images", done * _BATCH, len(pairs))
                links += found.tolist()
            sets = np.array(connected(len(images), [*enumerate(sets.tolist()), *links]))
            seeking = np.isin(sets, sets[[first for first, _ in links]])
    finally:
        pool.shutdown(cancel_futures=True)
    return list(map(int, sets))


def connected(count: int, links: Sequence[Sequence[int]]) -> list[int]:
    """For each of `count` rows, the lowest row that `links` connect it with."""
    parents = list(range(count))

    def root(row: int) -> int:
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    for link in links:
        low, high = sorted(map(root, link))
        parents[high] = low
    return [root(row) for row in range(count)]


def _batches(rows: Array) -> list[Array]:
    return [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]


# Which pairs to compare


def _features(grey: Array, colour: Array) -> Array:
    """Features [images, features] that do not change when an image is turned or mirrored."""
    count, grey, weights = len(grey), grey.astype(np.float32), _centre(_SIDE, 0.3)

    def mean(values: Array) -> Array:
        return np.asarray(values.reshape(count, -1) @ weights)[:, None]

    brightness = mean(grey)
    contrast = np.sqrt(mean((grey - brightness[..., None]) ** 2)) + 1
    grey = (grey - brightness[..., None]) / contrast[..., None]
    features = [np.log(brightness + 8), np.log(contrast)]
    features += [mean(np.tanh(2 * (grey - level))) for level in (-1.5, -0.75, 0, 0.75, 1.5)]
    features += _rings(_blurred(grey, 2.5), (0.15, 0.35, 0.55, 0.75), (1, 2, 3, 4, 5))

    finer = grey
    for sigma in (0.8, 1.6, 3.2):  # how much detail there is of each size, and where
        band, finer = finer - (coarser := _blurred(grey, sigma)), coarser
        amount = mean(np.abs(band)) + 1e-3
        band /= amount[..., None]
        features += [np.log(amount), np.sqrt(mean(band**2)), mean(band * np.abs(band))]
        features += _rings(_blurred(np.abs(band), 3.3), (0.25, 0.65), (1, 2, 3))

    waves = np.exp(-1j * np.pi * np.outer(np.arange(-7.5, 8), _points(_SIDE)[0, :_SIDE])).astype(np.complex64)
    window = (1 - _radii(_SIDE) ** 2).clip(0).reshape(_SIDE, _SIDE)
    spectrum = np.sqrt(np.abs(waves @ ((grey - _blurred(grey, 5)) * window) @ waves.T))  # ignores a shift
    spectrum /= spectrum.mean((1, 2), keepdims=True) + 1e-6
    features += _rings(spectrum, (0.2, 0.35, 0.5, 0.65, 0.8), (2, 4, 6))

    hues = (3.0 * colour / (colour.sum(1, keepdims=True) + 24)).reshape(count, 3, -1)
    features += [hues @ _centre(_COLOUR_SIDE, width) for width in (0.15, 0.6)]
    features.append(hues[..., _radii(_COLOUR_SIDE) < 0.9].std(2))
    return np.hstack(features, dtype=np.float32)


def _rings(images: Array, radii: Sequence[float], harmonics: Sequence[int]) -> list[Array]:
    """The mean on each ring around the centre, and how each harmonic of a ring goes with another ring's."""
    circle = np.outer(radii, np.exp(2j * np.pi * np.arange(32) / 32)).ravel()
    rings = _sampled(images, np.array([[circle.real, circle.imag]], np.float32))
    waves = np.fft.rfft(rings.reshape(len(images), len(radii), -1), norm="forward").transpose(0, 2, 1)
    first, second = np.triu_indices(len(radii))
    chosen = waves[:, list(harmonics)]
    products = (chosen[..., first] * chosen[..., second].conj()).real
    products /= np.linalg.norm(chosen, axis=2, keepdims=True) + 1e-4
    return [waves[:, 0].real, products.reshape(len(images), -1)]


def _signatures(images: Array, features: Array) -> Array:
    """The mixes of features that vary most between images, and least between altered copies of one."""
    rng = np.random.default_rng(0)
    rows = np.arange(_TRIALS) * len(images) // _TRIALS
    warps = np.eye(2, 3) * rng.uniform(0.82, 1, (_TRIALS, 1, 1))
    warps += rng.normal(0, (0.02, 0.02, 0.07), warps.shape)
    gain, offset = rng.uniform(0.75, 1.25, (_TRIALS, 1, 1)), rng.normal(0, 6, (_TRIALS, 1, 1))

    def altered(planes: Array) -> Array:
        lit = _warped(planes, warps) * gain * rng.normal(1, 0.015, gain.shape) + offset
        return np.asarray(lit + rng.normal(0, 1, lit.shape)).clip(0, 255)

    colour = np.stack([altered(images["colour"][rows, channel]) for channel in range(3)], 1)
    changes = (_features(altered(images["grey"][rows]), colour) - features[rows]).astype(float)
    spread = changes.T @ changes / _TRIALS
    spread += np.diag(0.1 * np.diag(spread) + 1e-6)
    whitened = (features - features.mean(0)) @ np.linalg.inv(np.linalg.cholesky(spread)).T
    return np.asarray(whitened @ np.linalg.eigh(whitened.T @ whitened)[1][:, -_DIMENSIONS:], np.float32)


def _nearest_pairs(signatures: Array, sets: Array, seeking: Array) -> set[tuple[int, int]]:
    """For each set that is seeking, the nearest few pairs of one image in it and one outside."""
    found = []
    for leaf in _leaves(signatures):
        if len(rows := leaf[seeking[leaf]]):
            own, others = signatures[rows], signatures[leaf]
            distances = (others**2).sum(1) - 2 * own @ others.T
            distances[sets[rows, None] == sets[leaf]] = np.inf
            for _ in range(_NEIGHBOURS):
                places = np.arange(len(rows)), distances.argmin(1)
                found.append(np.stack([rows, leaf[places[1]]], 1))
                distances[places] = np.inf
    if not found:
        return set()
    first, second = np.divmod(np.unique(np.vstack(found) @ [len(sets), 1]), len(sets))
    first, second = (each[sets[first] != sets[second]] for each in (first, second))
    order = np.lexsort((((signatures[first] - signatures[second]) ** 2).sum(1), sets[first]))
    owners = sets[first[order]]
    ranks = np.arange(len(order)) - np.searchsorted(owners, owners)
    kept = order[ranks < _NEIGHBOURS * np.bincount(sets)[owners].clip(max=_NEIGHBOURS)]
    return {(min(pair), max(pair)) for pair in zip(first[kept].tolist(), second[kept].tolist(), strict=True)}


def _leaves(signatures: Array) -> Iterator[Array]:
    """The rows in each leaf of a few random projection trees, which spare comparing all with all."""
    rng = np.random.default_rng(0)
    waiting = [np.arange(len(signatures))] * (_TREES if len(signatures) > _LEAF else 1)
    while waiting:
        if len(rows := waiting.pop()) <= _LEAF:
            yield rows
        else:
            one, other = signatures[rng.choice(rows, 2, replace=False)]
            waiting += np.array_split(rows[np.argsort(signatures[rows] @ (one - other), kind="stable")], 2)


# Whether a pair shows one picture


def _copies(images: Array, pairs: Array) -> Array:
    """The pairs, of row numbers [pairs, 2], whose two images are copies."""
    first, second = (images[rows] for rows in pairs.T)
    equal = (first["grey"] == second["grey"]).all((1, 2)) & (first["colour"] == second["colour"]).all(
        (1, 2, 3)
    )
    correlations, warps = _rough_poses(first["grey"], second["grey"])
    if (near := ~equal & (correlations > _ROUGHLY)).any():
        first, second = first[near], second[near]
        warps = _aligned(first["grey"], second["grey"], warps[near])
        agreement = _agreement(first["grey"], second["grey"], warps)
        agreement -= _STRETCH * _stretch(first["aspect"], second["aspect"], warps)
        equal[near] = (agreement > _SAME) & (_tint(first["colour"], second["colour"], warps) < _TINT)
    return np.asarray(pairs[equal])


def _rough_poses(first: Array, second: Array) -> tuple[Array, Array]:
    """Each pair's best correlation and its warp, over turns of `first` and moves of `second`."""
    (turns, turning), (moves, moving) = _poses()

    def posed(images: Array, poses: Array, sampling: Array) -> Array:
        detail = _detail(_blurred(images, 1.5, _ROUGH_SIDE), 0.1, 2).reshape(len(images), -1)
        return _unit((detail @ sampling).reshape(len(images), len(poses), -1))

    correlations = posed(first, turns, turning) @ posed(second, moves, moving).transpose(0, 2, 1)
    turn, move = np.divmod(correlations.reshape(len(first), -1).argmax(1), len(moves))
    return correlations.max((1, 2)), (moves[move] @ turns[turn].transpose(0, 2, 1))[:, :2]


@cache
def _poses() -> list[tuple[Array, Array]]:
    """The turns and the moves [poses, 3, 3], each with the matrix that samples a rough image in them all."""
    angles, shifts = np.arange(24) * np.pi / 12, np.arange(-2, 3) / 10
    turns = [
        [[np.cos(angle), -mirror * np.sin(angle), 0], [np.sin(angle), mirror * np.cos(angle), 0], [0, 0, 1]]
        for mirror in (1, -1)
        for angle in angles
    ]
    moves = [
        [[zoom, 0, x], [0, zoom, y], [0, 0, 1]] for zoom in (0.85, 1, 1.18) for x in shifts for y in shifts
    ]
    points = _points(_ROUGH_SIDE)[:, _radii(_ROUGH_SIDE) < 0.72]
    pixels = np.eye(_ROUGH_SIDE**2, dtype=np.float32).reshape(-1, _ROUGH_SIDE, _ROUGH_SIDE)
    return [
        (poses, _sampled(pixels, np.hstack(list(poses[:, :2] @ points))[None]))
        for poses in (np.array(turns, np.float32), np.array(moves, np.float32))
    ]


def _aligned(first: Array, second: Array, warps: Array) -> Array:
    """Refines the warps by Lucas and Kanade's method, from coarse to fine, with a free gain."""
    for sigma, side, steps in ((1.5, _SIDE // 2, 4), (0.8, _SIDE, 2)):
        points = _points(side)[:, _radii(side) < 0.9]
        fixed, moving = (_detail(each, sigma, 3 * sigma) for each in (first, second))
        down, across = np.gradient(fixed, 2 / _SIDE, axis=(1, 2))
        values, across, down = (_sampled(each, points[None, :2])[:, None] for each in (fixed, across, down))
        jacobian = np.concatenate([across * points, down * points, values], 1)
        for _ in range(steps):
            there = warps @ points
            inside = jacobian * (np.abs(there).max(1) < 0.95)[:, None]
            normal = inside @ jacobian.transpose(0, 2, 1) + 0.01 * np.eye(7)
            solved = np.linalg.solve(normal, inside @ _sampled(moving, there)[..., None]).astype(np.float32)
            step = solved[:, :6].reshape(-1, 2, 3) / solved[:, 6:].clip(0.5)
            warps = warps - warps[..., :2] @ step
    return warps


def _agreement(first: Array, second: Array, warps: Array) -> Array:
    """Each pair's correlation of fine detail, without the corners, which a turn leaves empty."""
    shared = (_radii(_SIDE) < 0.88) & (np.linalg.norm(warps @ _points(_SIDE), axis=1) < 0.88)
    one, other = (
        _unit(_detail(each, 0.7, 1.2).reshape(len(each), -1) * shared)
        for each in (first, _warped(second, warps))
    )
    return np.where(shared.mean(1) > 0.25, (one * other).sum(1), 0)


def _stretch(first: Array, second: Array, warps: Array) -> Array:
    """The log of each warp's unequal scaling: of the thumbnails or of the originals, whichever is less.

    `first` and `second` are the originals' aspect ratios.
    """
    whole = warps[..., :2].copy()
    whole[:, 0] *= second[:, None]
    whole[..., 0] /= first[:, None]
    scales = np.linalg.svd(np.stack([warps[..., :2], whole]), compute_uv=False) + 1e-6
    return np.asarray(np.log(scales[..., 0] / scales[..., 1]).min(0))


def _tint(first: Array, second: Array, warps: Array) -> Array:
    """Each pair's largest difference in colour."""
    second = np.stack([_warped(second[:, channel], warps) for channel in range(3)], 1)
    shared = (_radii(_COLOUR_SIDE) < 0.8) & (np.linalg.norm(warps @ _points(_COLOUR_SIDE), axis=1) < 0.8)
    one, other = (
        (each - each.mean(1, keepdims=True)) / (each.mean(1, keepdims=True) + 64) for each in (first, second)
    )
    return np.asarray((np.abs(one - other).max(1).reshape(len(one), -1) * shared).max(1))


# Square images [images, side, side]


def _detail(images: Array, fine: float, coarse: float) -> Array:
    """The difference of two blurs, scaled so that faint texture counts as much as a strong outline."""
    band = _blurred(images, fine) - _blurred(images, coarse)
    return np.asarray(band / np.sqrt(_blurred(band**2, 1.5 * coarse) + _NOISE**2))


def _blurred(images: Array, sigma: float, side: int | None = None) -> Array:
    weights = _gaussian(sigma, images.shape[-1], side or images.shape[-1])
    return np.asarray(weights @ images.astype(np.float32, copy=False) @ weights.T)


@cache
def _gaussian(sigma: float, before: int, after: int) -> Array:
    distances = ((np.arange(after) + 0.5) * before / after - 0.5)[:, None] - np.arange(before)
    weights = np.exp(-0.5 * (distances / sigma) ** 2) * (np.abs(distances) < 5 * sigma)
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


def _warped(images: Array, warps: Array) -> Array:
    return _sampled(images.astype(np.float32), warps @ _points(images.shape[-1])).reshape(images.shape)


def _sampled(images: Array, points: Array) -> Array:
    """Bilinear values [images, points] at points [images or 1, 2, points], clamped to the edge."""
    side, pixels = images.shape[-1], images.ravel()
    places = ((points + 1) * (side / 2) - 0.5).clip(0, side - 1.001)
    whole = np.floor(places)
    across, down = (places - whole).transpose(1, 0, 2)
    corners = (whole[:, 1] * side + whole[:, 0]).astype(np.intp) + side**2 * np.arange(len(images))[:, None]
    a, b, c, d = (pixels[offset:].take(corners) for offset in (0, 1, side, side + 1))
    upper = a + (b - a) * across
    return np.asarray(upper + (c + (d - c) * across - upper) * down)


@cache
def _points(side: int) -> Array:
    """The pixels' centres [3, pixels]."""
    x, y = np.meshgrid(*[(np.arange(side) + 0.5) * 2 / side - 1] * 2)
    return np.array([x.ravel(), y.ravel(), np.ones(side**2)], np.float32)


@cache
def _radii(side: int) -> Array:
    return np.asarray(np.hypot(*_points(side)[:2]))


@cache
def _centre(side: int, width: float) -> Array:
    """Weights [pixels] that add up to 1 and fall off from the centre."""
    weights = np.exp(-(_radii(side) ** 2) / width) * (_radii(side) < 1)
    return np.asarray(weights / weights.sum())


def _unit(rows: Array) -> Array:
    rows = rows - rows.mean(-1, keepdims=True)
    return np.asarray(rows / (np.sqrt(np.einsum("...i,...i", rows, rows))[..., None] + 1e-3))
