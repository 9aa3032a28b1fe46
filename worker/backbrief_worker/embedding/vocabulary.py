"""A fixed word list in a model's vector space. The words nearest to a memory are its cues."""

import logging
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from backbrief._briefing.terms import key_of, terms_of
from backbrief._records.base import digest
from backbrief_worker.embedding.interface import Embedder, Vectors, unit_rows

_log = logging.getLogger(__name__)

_BACKGROUND_SHARE = 0.5


@dataclass(frozen=True)
class Vocabulary:
    keys: NDArray[np.uint32]
    vectors: Vectors
    background: Vectors

    def nearest(self, dense: Vectors, count: int) -> tuple[NDArray[np.uint32], Vectors]:
        """The keys of the nearest words, and each one's margin over the nearest word left out."""
        similarity = self.vectors @ unit_rows(dense - _BACKGROUND_SHARE * self.background)
        order = np.argpartition(-similarity, count)
        return self.keys[order[:count]], similarity[order[:count]] - similarity[order[count]]


def load_vocabulary(embedder: Embedder, name: str, cache: Path) -> Vocabulary:
    """Embeds the word list the first time that this machine meets the model."""
    words, background = _listed("words.txt"), _listed("background.txt")
    path = cache / f"vocabulary-{name}-{digest(words, background)[:8]}.npz"
    with FileLock(path.with_suffix(".lock")):
        try:
            with np.load(path) as stored:
                vectors, mean = stored["vectors"], stored["background"]
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            _log.info("embedding %d vocabulary words, once for this model", len(words))
            mean = embedder.embed(background).mean(axis=0)
            vectors = embedder.embed_words(words).astype(np.float16)
            unfinished = path.with_suffix(".part.npz")
            np.savez(unfinished, vectors=vectors, background=mean)
            unfinished.replace(path)
    vectors = vectors.astype(np.float32)
    keys = np.array([key_of(terms_of(word)[0]) for word in words], np.uint32)
    return Vocabulary(keys, unit_rows(vectors - vectors.mean(axis=0)), mean)


def _listed(name: str) -> list[str]:
    lines = files(__package__).joinpath(name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]
