"""What the LLM is told is known while a space is relearned."""

from collections.abc import Sequence
from datetime import datetime

from backbrief._records.learning import Reading
from backbrief._records.memories import MemoryRecord
from backbrief_worker.distil.conversation import with_readings
from backbrief_worker.learning.standing import STANDING_KINDS
from backbrief_worker.qdrant.archive import Archive
from backbrief_worker.qdrant.records import Evidence, Indexed


class Known:
    """Notes, corrections, what earlier runs taught and what this relearn has found so far.

    The memories that it is about to replace are left out, or the model would copy their mistakes.
    """

    def __init__(self, archive: Archive, job: str | None, since: datetime | None) -> None:
        notes = set()
        self._readings: list[Reading] = []
        for evidence in archive.scan(type=["evidence"]):
            if not isinstance(evidence, Evidence):
                continue
            if evidence.note:
                notes.add(evidence.id)
            elif evidence.staged and evidence.staged_by == job:
                self._readings.append(evidence.staged)
        current = archive.scan(type=["memory"], kind=list(STANDING_KINDS))
        self._kept = [
            memory
            for memory in (indexed.memory for indexed in current if isinstance(indexed, Indexed))
            if (since and memory.at < since) or any(source.run in notes for source in memory.sources)
        ]

    def add(self, readings: Sequence[Reading]) -> None:
        self._readings += readings

    def memories(self) -> list[MemoryRecord]:
        return with_readings(self._kept, self._readings)
