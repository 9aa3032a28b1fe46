"""Work that kept failing, set aside with its cause until an operator retries or drops it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

import msgspec

from backbrief._records.base import Record
from backbrief._records.events import Distilled, encode_event, new_event
from backbrief._records.learning import Reading
from backbrief._redis.blocking import BlockingLink
from backbrief._redis.keys import PARTITIONS, partition_key, space_key
from backbrief._redis.scripts import Call, Script

_FAIL = Script("fail", __package__)
_UNFAIL = Script("unfail", __package__)


class Failure(Record, frozen=True, kw_only=True):
    id: str
    space: str  # its id
    stage: Literal["index", "distil"]
    cause: str  # holds no user's text
    at: datetime
    event: bytes | None = None  # for the index stage, the event as it was queued
    runs: tuple[str, ...] = ()  # for the distil stage, the runs, which are safe in Qdrant


def set_aside(failure: Failure) -> Call:
    arguments = (failure.id, msgspec.json.encode(failure), int(failure.at.timestamp() * 1e6))
    return Call(_FAIL, space_key(failure.space), arguments)


def list_failures(link: BlockingLink) -> Iterator[Failure]:
    with link.client() as client:
        pipeline = client.pipeline(transaction=False)
        for partition in range(PARTITIONS):
            pipeline.smembers(partition_key(partition, "failing"))
        for space in sorted(set().union(*pipeline.execute())):
            for _, failure in client.hscan_iter(space_key(space.decode(), "failed")):
                yield msgspec.json.decode(failure, type=Failure)


def retry(link: BlockingLink, failure: Failure) -> bool:
    """False if it was retried, dropped or forgotten meanwhile."""
    # A reading that matches no run's text has the writer queue that run for distilling again.
    readings = tuple(Reading(run=run, of="", distiller="") for run in failure.runs)
    event = failure.event or encode_event(new_event(None, Distilled(readings=readings)))
    return bool(link.call(Call(_UNFAIL, space_key(failure.space), (failure.id, event))))


def drop(link: BlockingLink, failure: Failure) -> bool:
    return bool(link.call(Call(_UNFAIL, space_key(failure.space), (failure.id,))))
