"""Cuts a run into turns. The worker and the reader must cut alike, to know a turn by its id or its text."""

import re
from zlib import crc32

from backbrief._briefing.lines import FENCE
from backbrief._records.base import digest
from backbrief._records.memories import MemoryRecord, Source
from backbrief._records.runs import Run

PART_CHARS = 600

_BREAKS = (("\n",), (". ", "? ", "! ", "。", "\uff1f", "\uff01"), ("; ", ", ", "\uff0c"), (" ",))
_QUOTED_BRIEFING = re.compile(rf"<{FENCE}>\n.*?(?:\n</{FENCE}>|\Z)", re.DOTALL)


def parts_of(text: str) -> list[str]:
    """Pieces that fit a line and an embedder's window, cut between sentences where possible."""
    text = text.strip()
    parts, start = [], 0
    while len(text) - start > PART_CHARS:
        end = _next_break(text, start)
        parts.append(text[start:end].strip())
        start = end
    parts.append(text[start:].strip())
    return [part for part in parts if part]


def checksum(part: str) -> int:
    return crc32(part.encode("utf-8", "surrogatepass"))


def turns_of(run: Run) -> list[MemoryRecord]:
    """What the user and the agents said, verbatim."""
    if run.deleted:
        return []
    return [
        MemoryRecord(
            id=digest("turn", run.id, index, part),
            kind="turn",
            text=text,
            at=run.at,
            role=message.role,
            speaker=message.name,
            conversation=run.conversation,
            position=run.position,
            project=run.project,
            timezone=run.timezone,
            sources=(Source(run=run.id, message=index),),
            part=part,
        )
        for index, message in enumerate(run.messages)
        if message.role != "tool" and index not in run.erased
        for part, text in enumerate(parts_of(_own_words(message.text, message.role)))
    ]


def place_of(memory: MemoryRecord) -> int:
    """Orders the turns that share a time, as those of one run or one imported conversation do."""
    message = (memory.sources[0].message or 0) if memory.sources else 0
    return (memory.position % 2**31) << 24 | min(message, 0xFFFF) << 8 | min(memory.part, 0xFF)


def _own_words(text: str, role: str) -> str:
    # An agent that recites its briefing says nothing new, and the copy would outlive a correction.
    return _QUOTED_BRIEFING.sub("", text) if role == "assistant" else text


def _next_break(text: str, start: int) -> int:
    for marks in _BREAKS:
        found = max(text.rfind(mark, start + PART_CHARS // 2, start + PART_CHARS) for mark in marks)
        if found >= 0:
            return found + 1
    return start + PART_CHARS
