"""What the cue index holds about a memory besides its postings."""

import msgspec

from backbrief._briefing.layout import ENTRY_HEAD, Entry
from backbrief._briefing.lines import line_of, open_due_date
from backbrief._briefing.parts import checksum, place_of
from backbrief._briefing.query import MAX_TERMS
from backbrief._briefing.terms import key_of
from backbrief._records.memories import MemoryRecord
from backbrief_worker.cues.weights import prior_of, speaker_key

# Most of a lesson's words describe the fault, which no request resembles.
_MOST_TERMS = {"lesson": 8, "pattern": MAX_TERMS}
_GIST_TERMS = 4

_ARRAY, _UINT32, _FLOAT64 = 0x90, 0xCE, 0xCB  # MessagePack's type bytes


def pack_entry(memory: MemoryRecord, terms: list[str]) -> bytes:
    """`terms` are those of the memory's searchable text."""
    line, due = line_of(memory), open_due_date(memory)
    is_advice = memory.kind in _MOST_TERMS
    entry = Entry(
        gist=_gist(memory, terms),
        project=checksum(memory.project) if memory.project else 0,
        id=memory.id,
        kind=memory.kind,
        line=line,
        at=memory.at.timestamp(),
        place=place_of(memory),
        # A commitment's line says more than the turn that it quotes, so it is no repeat of that.
        checksum=checksum(line if memory.kind == "commitment" else memory.text),
        conversation=checksum(memory.conversation or ""),
        speaker=speaker_key(memory),
        prior=round(100 * prior_of(memory)),
        timezone=memory.timezone if due else None,
        terms=min(len(set(terms)), _MOST_TERMS[memory.kind]) if is_advice else 0,
        due=due.toordinal() if due else 0,
        used=int(memory.last_at.timestamp()) if is_advice and memory.last_at else 0,
    )
    # MessagePack would shorten small numbers, and the script reads the first three at fixed places.
    gist, project, at, *rest = msgspec.to_builtins(entry)
    head = ENTRY_HEAD.pack(_ARRAY + 3 + len(rest), _UINT32, gist, _UINT32, project, _FLOAT64, at)
    return head + msgspec.msgpack.encode(rest)[1:]


def _gist(memory: MemoryRecord, terms: list[str]) -> int:
    """The same for repeats, and for most of an agent's rewordings of one thing."""
    if memory.kind != "turn":
        return checksum(memory.id)
    keys = memory.role == "assistant" and sorted({key_of(term) for term in terms if not term.isdecimal()})
    if not keys:
        return checksum(memory.text)
    # A MinHash: texts that share most of their terms mostly share their lowest keys.
    return checksum(str(keys[:_GIST_TERMS]))
