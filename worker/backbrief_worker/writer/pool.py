"""The pool's copies of users' patterns and lessons.

The pool reads them from their origin's record, so it holds nothing that the origin has lost.
"""

from msgspec.structs import replace

from backbrief._records.base import digest
from backbrief._records.events import Share
from backbrief._records.memories import Source
from backbrief_worker.learning.sharing import shared_copy
from backbrief_worker.qdrant.archive import Archive
from backbrief_worker.qdrant.records import Evidence
from backbrief_worker.writer.derive import Deriver
from backbrief_worker.writer.draft import Draft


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
    for key in keys | copies.keys():
        deriver.put_evidence(copies.get(key) or Evidence(id=key))


def _copy_id(origin: str, run: str) -> str:
    return digest("copy", origin, run)


def _copy_of(original: Evidence | None, origin: str) -> Evidence | None:
    if original is None or not original.shared:
        return None
    key = _copy_id(origin, original.id)
    redacted = filter(None, map(shared_copy, original.findings))
    findings = tuple(replace(finding, source=Source(run=key)) for finding in redacted)
    return Evidence(id=key, findings=findings, origin=origin) if findings else None
