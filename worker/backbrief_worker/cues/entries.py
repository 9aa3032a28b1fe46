"""What the cue index holds about a memory besides its postings."""

import math

import msgspec

from backbrief._briefing.layout import ENTRY_HEAD
from backbrief._briefing.parts import checksum, entry_of
from backbrief._briefing.terms import key_of, terms_of
from backbrief._records.memories import MemoryRecord
from backbrief_worker.cues.weights import searchable_text

_PRIORS = {"turn": 1.0, "fact": 1.3, "rule": 1.3, "commitment": 1.3, "episode": 0.6}
_OUTDATED_SHARE = 0.6
_GIST_TERMS = 3
_SECONDS_A_DAY = 86_400


def pack_entry(memory: MemoryRecord) -> bytes:
    entry = entry_of(memory)
    keys = sorted({key_of(term) for term in terms_of(searchable_text(memory)) if not term.isdecimal()})
    speaker = terms_of(memory.speaker or "")
    last_used = int((memory.last_at or memory.at).timestamp()) // _SECONDS_A_DAY
    head = ENTRY_HEAD.pack(
        checksum(entry.line if memory.kind == "pattern" else memory.text),
        # A MinHash: texts that share most of their terms mostly share their lowest keys.
        checksum(str(keys[:_GIST_TERMS])) if memory.kind == "turn" and memory.role == "assistant" else 0,
        key_of(speaker[0]) if speaker else 0,
        checksum(memory.project) if memory.project else 0,
        len(entry.line),
        min(max(last_used, 0), 0xFFFF),
        round(100 * _prior(memory)),
        min(max(len(keys), 1), 0xFF),
    )
    return head + msgspec.msgpack.encode(entry)


def _prior(memory: MemoryRecord) -> float:
    """What the memory's relevance is multiplied by."""
    if memory.kind == "pattern":
        return 0.5 + 0.05 * min(max(memory.score or 0, 0), 10)
    if memory.kind == "lesson":
        return min(0.6 + 0.4 * math.log2(len(memory.sources) or 1), 2.5)
    return _PRIORS[memory.kind] * (1 if memory.current else _OUTDATED_SHARE)
