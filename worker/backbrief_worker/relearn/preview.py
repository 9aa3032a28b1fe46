"""What a relearn of one space would cost or change. Nothing is stored."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from backbrief._briefing.lines import line_of
from backbrief_worker.distil.conversation import estimate, read_runs
from backbrief_worker.learning.fold import fold
from backbrief_worker.qdrant.archive import Archive
from backbrief_worker.qdrant.records import Evidence
from backbrief_worker.relearn.known import Known
from backbrief_worker.relearn.plan import load_chunk, plan_chunks
from backbrief_worker.services import Services
from backbrief_worker.writer.readings import settled, with_reading

# A preview calls the LLM while someone waits, so it reads only the newest runs.
_PREVIEW_CHUNKS = 4


def preview(services: Services, space: str, since: datetime | None, estimate_only: bool) -> dict[str, Any]:
    settings, archive = services.settings, services.archive(space)
    chunks = plan_chunks(archive, since, settings.distil_batch_runs)
    details: dict[str, Any] = {"runs": sum(map(len, chunks)), "model": settings.llm_model}
    if estimate_only:
        costs = [estimate(settings, load_chunk(archive, chunk)) for chunk in chunks if settings.llm_model]
        return details | {"calls": sum(calls for calls, _ in costs), "tokens": sum(n for _, n in costs)}

    sample = [load_chunk(archive, chunk) for chunk in chunks[-_PREVIEW_CHUNKS:]]
    known = Known(archive, None, min((run.at for runs in sample for run in runs), default=None))
    before: dict[str, Evidence] = {}
    after: dict[str, Evidence] = {}
    for runs in sample:
        readings = {
            reading.run: reading for reading in read_runs(services, space, runs, known=known.memories())
        }
        known.add(list(readings.values()))
        before |= {evidence.id: evidence for evidence in archive.get(Evidence, readings)}
        for run in runs:
            after[run.id] = settled(
                run, with_reading(before.get(run.id) or Evidence(id=run.id), readings[run.id])
            )

    topics = {finding.topic for one in (*before.values(), *after.values()) for finding in one.findings}
    stored = _evidence_on(archive, topics)
    old, new = _lines(stored.values(), topics), _lines((stored | after).values(), topics)
    return details | {"read": len(after), "removed": sorted(old - new), "added": sorted(new - old)}


def _evidence_on(archive: Archive, topics: set[str]) -> dict[str, Evidence]:
    records = archive.scan(type=["evidence"], topics=sorted(topics))
    return {record.id: record for record in records if isinstance(record, Evidence)}


def _lines(evidence: Iterable[Evidence], topics: set[str]) -> set[str]:
    by_topic = defaultdict(list)
    for finding in (finding for one in evidence for finding in one.findings):
        if finding.topic in topics and finding.text:
            by_topic[finding.topic].append(finding)
    memories = (memory for findings in by_topic.values() for memory in fold(findings).memories)
    return {f"{memory.kind}: {line_of(memory)}" for memory in memories if memory.current}
