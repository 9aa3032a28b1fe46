"""Packs postings into buckets and merges changes into them. The format is in `_briefing/layout.py`.

In here a posting is one integer: 31 bits of key, 8 of weight, 24 of number. A weight of 0 marks a count.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from backbrief._briefing.layout import FIRST_LESSON, FIRST_PATTERN, FIRST_STATEMENT, WEIGHT_STEPS
from backbrief._briefing.terms import key_of, terms_of
from backbrief_worker.cues.weights import cue_weights, label_weights, prior_of, term_weights
from backbrief_worker.qdrant.records import Indexed

Postings = NDArray[np.int64]

NO_POSTINGS: Postings = np.empty(0, np.int64)

_KEY_FLAG = 1 << 31
_NUMBER = 0xFFFFFF
_WEIGHT = 0xFF000000
_MAX_WEIGHT = 127

# A term keeps its strongest postings of each sort, so a read's work has a bound and turns evict no fact.
_SORT_STARTS = np.array([FIRST_STATEMENT, FIRST_LESSON, FIRST_PATTERN])
_KEPT_OF_SORT = np.array([64, 24, 24, 24])


def postings_of(indexed: Indexed, terms: list[str], number: int) -> Postings:
    """The memory's postings, and a count of one for each term that it uses itself."""
    own = term_weights(indexed.memory, terms) | label_weights(indexed.memory)
    own_keys = np.fromiter(own, np.int64, len(own))
    cue_keys, cues = cue_weights(indexed.memory, indexed.cues)
    keys, places = np.unique(np.concatenate([own_keys, cue_keys]), return_inverse=True)
    weights: NDArray[np.number] = np.bincount(places, np.concatenate([list(own.values()), cues]), len(keys))
    if number >= FIRST_LESSON:
        # With its prior in its weights, a recurring lesson outlasts many slight ones in a term's list.
        weights = np.minimum(weights, 1) * prior_of(indexed.memory)
    steps = np.minimum(np.rint(weights * WEIGHT_STEPS), _MAX_WEIGHT).astype(np.int64)
    # Counting a speaker's name with each turn makes it the common word that it is in that space.
    used = np.fromiter(own.keys() | map(key_of, terms_of(indexed.memory.speaker or "")[:1]), np.int64)
    return np.concatenate([(keys << 32 | steps << 24 | number)[steps > 0], used << 32 | 1])


def bucket_of(postings: Postings, buckets: int) -> NDArray[np.int64]:
    """Linear hashing: one more bucket takes its terms from just one of the others."""
    span = 1 << (buckets - 1).bit_length()
    wide = (postings >> 32) % span
    return np.where(wide < buckets, wide, wide - span // 2)


def unpack(buckets: Iterable[bytes]) -> Postings:
    words = np.frombuffer(b"".join(buckets), ">u4").astype(np.int64)
    is_key = words >= _KEY_FLAG
    keys = (words[is_key] - _KEY_FLAG)[np.cumsum(is_key) - 1]
    postings: Postings = (keys << 32 | words)[~is_key]
    return postings


def merge(stored: Postings, added: Postings, removed: Postings) -> Postings:
    """In the order that `pack` needs: by key, with the count first."""
    stored_counts, stored = _split(stored)
    added_counts, added = _split(added)
    removed_counts, removed = _split(removed)
    if len(removed):
        stored = stored[~np.isin(stored & _NUMBER, removed & _NUMBER)]

    counts = np.concatenate([stored_counts, added_counts, removed_counts])
    changes = counts & _NUMBER
    changes[len(counts) - len(removed_counts) :] *= -1
    keys, places = np.unique(counts >> 32, return_inverse=True)
    totals = np.bincount(places, changes, len(keys)).astype(np.int64)
    counts = (keys << 32 | totals)[totals > 0]
    return np.sort(np.concatenate([counts, _strongest(np.concatenate([stored, added]))]))


def pack(postings: Postings, buckets: int) -> dict[int, bytes]:
    if not len(postings):
        return {}
    homes = bucket_of(postings, buckets)
    order = np.argsort(homes.astype(np.uint16), kind="stable")
    postings, homes = postings[order], homes[order]
    firsts = _run_starts(postings >> 32)
    words = np.insert(postings & 0xFFFFFFFF, firsts, postings[firsts] >> 32 | _KEY_FLAG)
    homes = np.insert(homes, firsts, homes[firsts])
    packed = words.astype(">u4").tobytes()
    starts = _run_starts(homes)
    edges = [*(4 * starts).tolist(), len(packed)]
    return {home: packed[edges[i] : edges[i + 1]] for i, home in enumerate(homes[starts].tolist())}


def _split(postings: Postings) -> tuple[Postings, Postings]:
    is_count = postings & _WEIGHT == 0
    return postings[is_count], postings[~is_count]


def _strongest(postings: Postings) -> Postings:
    """Of equal weights the higher number stays, which is the later memory."""
    sorts = np.searchsorted(_SORT_STARTS, postings & _NUMBER, side="right")
    # A weight takes 7 bits, so key, sort, weight and number just fit in 64.
    groups = (postings >> 32 << 2 | sorts).astype(np.uint64)
    order = np.argsort(groups << np.uint64(31) | (postings & 0x7FFFFFFF).astype(np.uint64))[::-1]
    starts = _run_starts(groups[order])
    ranks = np.arange(len(order)) - np.repeat(starts, np.diff(starts, append=len(order)))
    strongest: Postings = postings[order[ranks < _KEPT_OF_SORT[sorts[order]]]]
    return strongest


def _run_starts(values: NDArray[np.integer]) -> NDArray[np.intp]:
    differs = np.ones(len(values), bool)
    differs[1:] = values[1:] != values[:-1]
    return np.flatnonzero(differs)
