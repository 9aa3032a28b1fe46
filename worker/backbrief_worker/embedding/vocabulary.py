"""A fixed word list in a model's vector space. The words nearest to a memory are its cues."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped, unused-ignore]

from backbrief._briefing.terms import key_of, terms_of
from backbrief._records.base import digest
from backbrief_worker.embedding.interface import Embedder, Vectors, unit_rows

_log = logging.getLogger(__name__)

# A message is less likely to use a rare word, so that has to be nearer to earn a place.
_COMMON_STEMS = 1300
_RARITY_COST = 0.05

# Whole numbers this small add up exactly in 32 bits, so a product is the same in a batch of any shape.
_STEPS = 2048
_ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class Vocabulary:
    keys: NDArray[np.uint32]
    vectors: Vectors
    costs: Vectors

    def nearest(self, dense: Vectors, counts: Sequence[int]) -> Iterator[tuple[NDArray[np.uint32], Vectors]]:
        """For each row, the keys of its nearest stems and each one's margin over the nearest one left out."""
        for start in range(0, len(dense), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            products = np.rint(dense[rows] * _STEPS) @ self.vectors.T
            for product, count in zip(products, counts[rows], strict=True):
                distance = self.costs - product / _STEPS**2
                order = np.argpartition(distance, count)
                yield self.keys[order[:count]], distance[order[count]] - distance[order[:count]]


def load_vocabulary(embedder: Embedder, name: str, cache: Path) -> Vocabulary:
    """Embeds the word list the first time that this machine meets the model."""
    # Tasks run side by side already, and BLAS's idle threads would spin on their cores.
    threadpool_limits(1, "blas")
    listed = files(__package__).joinpath("words.txt").read_text(encoding="utf-8")
    stems = [line.split() for line in listed.splitlines() if not line.startswith("#")]
    path = cache / f"vocabulary-{name}-{digest(listed)[:8]}.npy"
    with FileLock(path.with_suffix(".lock")):
        try:
            stored = np.load(path)
        except (OSError, ValueError, EOFError):
            _log.info("embedding the vocabulary, once for this model")
            stored = _embed_stems(embedder, stems).astype(np.float16)
            unfinished = path.with_suffix(".part.npy")
            np.save(unfinished, stored)
            unfinished.replace(path)
    keys = np.array([key_of(terms_of(forms[0])[0]) for forms in stems], np.uint32)
    costs = _RARITY_COST * np.log(np.maximum(np.arange(len(stems)) / _COMMON_STEMS, 1))
    return Vocabulary(keys, np.rint(stored.astype(np.float32) * _STEPS), costs.astype(np.float32))


def _embed_stems(embedder: Embedder, stems: list[list[str]]) -> Vectors:
    sizes = np.array([len(forms) for forms in stems])
    words = embedder.embed_words([word for forms in stems for word in forms])
    vectors = np.add.reduceat(words, np.cumsum(sizes) - sizes) / sizes[:, None].astype(np.float32)
    # What all single words have in common says nothing about their meaning.
    return unit_rows(vectors - vectors.mean(axis=0))
