"""Which runs a relearn reads, and in what portions."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from backbrief._records.runs import Run
from backbrief_worker.qdrant.archive import Archive, records_in, scan_points
from backbrief_worker.qdrant.interface import Where


def plan_chunks(archive: Archive, since: datetime | None, size: int) -> list[list[str]]:
    """Ids of runs that follow each other in one conversation, the oldest chunk first."""
    where = Where(archive.space, {"type": ["run"]}, at_least={"at": since.timestamp()} if since else {})
    conversations: dict[str, list[tuple[datetime, int, str]]] = defaultdict(list)
    for point in scan_points(archive.store, where):
        for run in records_in([point], Run):
            if not run.deleted:
                conversations[run.conversation].append((run.at, run.position, run.id))
    chunks = [
        runs[start : start + size]
        for runs in map(sorted, conversations.values())
        for start in range(0, len(runs), size)
    ]
    return [[id for _, _, id in chunk] for chunk in sorted(chunks)]


def load_chunk(archive: Archive, ids: Sequence[str]) -> list[Run]:
    """In order, and without those that were deleted since the plan was made."""
    runs = [run for run in archive.get(Run, ids) if not run.deleted]
    return sorted(runs, key=lambda run: (run.at, run.position, run.id))
