"""The pool's copies of users' patterns and lessons.

The pool reads them from their origin's record, so it holds nothing that the origin has lost.
"""

from collections import defaultdict

from msgspec.structs import replace

from backbrief._records.base import digest
from backbrief._records.events import Share
from backbrief._records.learning import Finding
from backbrief._records.memories import Source
from backbrief_worker.learning.sharing import shared_copy
from backbrief_worker.qdrant.archive import Archive
from backbrief_worker.qdrant.records import Evidence
from backbrief_worker.writer.derive import Deriver
from backbrief_worker.writer.draft import Draft

COPIES_A_TOPIC = 32


def runs_to_share(draft: Draft) -> tuple[str, ...]:
    """The runs whose copies the draft's changes leave out of date."""
    return tuple(
        changed.id
        for old, new in draft.changes(Evidence)
        if (changed := new or old) and _copy_of(old, "") != _copy_of(new, "")
    )


def match_origin(deriver: Deriver, change: Share) -> None:
    origin = Archive(deriver.draft.archive.store, change.origin)
    if change.runs is None:
        originals = [record for record in origin.scan(type=["evidence"]) if isinstance(record, Evidence)]
        deriver.draft.load_matching(conversation=[change.origin])
        keys = {copy.id for copy in deriver.draft.loaded(Evidence) if copy.origin == change.origin}
    else:
        originals = origin.get(Evidence, change.runs)
        keys = {_copy_id(change.origin, run) for run in change.runs}
    copies = {copy.id: copy for original in originals if (copy := _copy_of(original, change.origin))}
    deriver.draft.load((Evidence, key) for key in keys | copies.keys())
    deriver.draft.load_matching(topics=sorted({f.topic for copy in copies.values() for f in copy.findings}))
    held: dict[str, list[Finding]] = defaultdict(list)
    for evidence in deriver.draft.loaded(Evidence):
        for finding in evidence.findings:
            held[finding.topic].append(finding)
    for key in keys | copies.keys():
        kept = tuple(
            f for f in (copies[key].findings if key in copies else ()) if _has_room(f, held[f.topic])
        )
        deriver.put_evidence(replace(copies[key], findings=kept) if kept else Evidence(id=key))


def _has_room(finding: Finding, held: list[Finding]) -> bool:
    """A task that every user asks would otherwise make each new copy cost as much as all before it."""
    alike = [other for other in held if (other.basis, other.denies) == (finding.basis, finding.denies)]
    return (
        len(alike) < COPIES_A_TOPIC
        or any(other.source == finding.source for other in held)
        or all((other.score or 0) < (finding.score or 0) for other in alike)
        or (finding.denies and any(other.value == finding.value and not other.denies for other in held))
    )


def _copy_id(origin: str, run: str) -> str:
    return digest("copy", origin, run)


def _copy_of(original: Evidence | None, origin: str) -> Evidence | None:
    if original is None or not original.shared:
        return None
    key = _copy_id(origin, original.id)
    redacted = filter(None, map(shared_copy, original.findings))
    findings = tuple(replace(finding, source=Source(run=key)) for finding in redacted)
    return Evidence(id=key, findings=findings, origin=origin) if findings else None
