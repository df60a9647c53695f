"""Which photos look alike, by VLAD over a vocabulary learned from the photos themselves."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from planargs.capture.sfm.cameras import unit
from planargs.capture.sfm.features import Features
from planargs.core.progress import track

_WORDS = 64
_SAMPLES = 20_000
_BLOCK = 256


def most_alike(photos: Sequence[Features], count: int) -> Int[np.ndarray, "photo other"]:
    """For each photo up to `count` others, the most alike first."""
    words = _vocabulary(photos)
    summaries = np.empty((len(photos), words.size), np.float32)
    for index, photo in enumerate(track("Comparing photos", photos, len(photos))):
        summaries[index] = _summary(photo.descriptors(), words)
    summaries -= summaries.mean(axis=0)
    summaries /= np.linalg.norm(summaries, axis=1, keepdims=True) + 1e-9
    ranked = []
    for start in range(0, len(photos), _BLOCK):
        alike = summaries[start : start + _BLOCK] @ summaries.T
        np.fill_diagonal(alike[:, start:], -np.inf)
        ranked.append(np.argsort(-alike, kind="stable")[:, : min(count, len(photos) - 1)].copy())
    return np.vstack(ranked)


def _vocabulary(photos: Sequence[Features]) -> Float[np.ndarray, "word 128"]:
    """Spherical k-means on a sample of all descriptors."""
    random = np.random.default_rng(0)
    share = _SAMPLES // len(photos) + 1
    sample = np.vstack([random.permutation(p.descriptors())[:share].copy() for p in photos])
    words = random.permutation(sample)[:_WORDS]
    for _ in range(6):
        words = unit(_sums(sample, words))
    return words


def _summary(descriptors: np.ndarray, words: np.ndarray) -> np.ndarray:
    sums = _sums(descriptors, words)
    # Each word counts once, so that a repeated pattern cannot dominate.
    return unit(sums - (sums * words).sum(axis=1, keepdims=True) * words).ravel()


def _sums(descriptors: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The sum of the descriptors nearest to each word."""
    nearest = (descriptors @ words.T).argmax(axis=1)
    members = csr_array(
        (np.ones(len(nearest), np.float32), (nearest, np.arange(len(nearest)))),
        (len(words), len(nearest)),
    )
    return members @ descriptors
