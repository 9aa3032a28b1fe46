"""The events that add to a space: runs, notes, feedback and readings."""

from msgspec.structs import replace

from backbrief._records.events import Adopt, Distilled, Remember, SaveRun
from backbrief._records.learning import Feedback, Reading
from backbrief._records.runs import Run
from backbrief_worker.qdrant.records import Evidence
from backbrief_worker.writer.derive import Deriver
from backbrief_worker.writer.erasing import erased_run
from backbrief_worker.writer.readings import is_reading_of, needs_reading, with_feedback, with_reading


def save_run(deriver: Deriver, change: SaveRun) -> None:
    run = change.run
    if stored := deriver.draft.get(Run, run.id):
        run = erased_run(
            run if run.revision > stored.revision else stored,
            messages={*stored.erased, *run.erased},
            topics={*stored.muted, *run.muted},
            whole=stored.deleted or run.deleted,
        )
    if run != stored:
        deriver.put_run(run)
    for feedback in change.feedback:
        give_feedback(deriver, feedback)
    if change.reading:
        _take_reading(deriver, run, change.reading)


def remember(deriver: Deriver, change: Remember) -> None:
    """A note is written once, so a resend or an import cannot undo its deletion."""
    if change.finding is None or not deriver.evidence(change.note).note:
        findings = (change.finding,) if change.finding else ()
        deriver.put_evidence(Evidence(id=change.note, note=True, findings=findings))


def give_feedback(deriver: Deriver, feedback: Feedback) -> None:
    deriver.put_evidence(with_feedback(deriver.evidence(feedback.run), feedback))


def take_readings(deriver: Deriver, change: Distilled) -> None:
    for reading in change.readings:
        run = deriver.draft.get(Run, reading.run)
        if run is None or run.deleted:
            continue
        if change.job is None:
            _take_reading(deriver, run, reading)
        elif is_reading_of(reading, run):
            deriver.put_evidence(replace(deriver.evidence(run.id), staged=reading, staged_by=change.job))


def adopt(deriver: Deriver, change: Adopt) -> None:
    deriver.settle()  # drops staged readings of runs that were edited since
    deriver.draft.load_matching()
    for evidence in deriver.draft.loaded(Evidence):
        if evidence.staged and evidence.staged_by == change.job:
            adopted = evidence if change.discard else with_reading(evidence, evidence.staged)
            deriver.put_evidence(replace(adopted, staged=None, staged_by=None))


def _take_reading(deriver: Deriver, run: Run, reading: Reading) -> None:
    evidence = deriver.evidence(run.id)
    if run.deleted or not is_reading_of(reading, run):
        deriver.look_again(run.id)  # the run changed under the distiller, so it queues again
    elif evidence.reading and evidence.reread and reading.made <= evidence.reading.made:
        deriver.look_again(run.id)  # begun before a deletion, so its episode may tell of it
    elif needs_reading(run, evidence) or (evidence.reading and reading.made > evidence.reading.made):
        deriver.put_evidence(with_reading(evidence, reading))
