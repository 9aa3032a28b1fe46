"""Typed reads of one space's record."""

from collections.abc import Iterable, Iterator, Sequence

from backbrief_worker.qdrant.interface import Point, Store, Where
from backbrief_worker.qdrant.points import RecordT, Stored, from_point, point_id
from backbrief_worker.qdrant.records import Head

PAGE_POINTS = 512


class Archive:
    def __init__(self, store: Store, space: str) -> None:
        self.store = store
        self.space = space

    def head(self) -> Head | None:
        return next(iter(self.get(Head, [""])), None)

    def get(self, cls: type[RecordT], ids: Iterable[str]) -> list[RecordT]:
        """The records that exist, in any order."""
        points = self.store.get([point_id(self.space, cls, record_id) for record_id in ids])
        return records_in(points, cls)

    def scan(self, **any_of: Sequence[str]) -> Iterator[Stored]:
        """Streams the records whose payload matches, as in `scan(type=["run"])`."""
        for point in scan_points(self.store, Where(self.space, any_of)):
            if (record := from_point(point)) is not None:
                yield record


def records_in(points: Iterable[Point], cls: type[RecordT]) -> list[RecordT]:
    return [record for record in map(from_point, points) if isinstance(record, cls)]


def scan_points(store: Store, where: Where) -> Iterator[Point]:
    start = None
    while True:
        points, start = store.page(where, PAGE_POINTS, start)
        yield from points
        if start is None:
            return
