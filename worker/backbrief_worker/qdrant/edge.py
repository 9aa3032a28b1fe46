"""Qdrant's embedded engine, for one worker process on one machine."""

import json
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import qdrant_edge as edge
from filelock import FileLock, Timeout

from backbrief._errors import BackbriefError
from backbrief_worker.qdrant.interface import (
    FLOAT_FIELDS,
    INTEGER_FIELDS,
    KEYWORD_FIELDS,
    Dense,
    Point,
    Sparse,
    Where,
    Write,
)
from backbrief_worker.qdrant.schema import SPARSE_VECTOR, candidates_for

Update = edge.UpdateOperation


class EdgeStore:
    def __init__(self, folder: Path, embedder: str, dimensions: int) -> None:
        self._folder = folder
        self._embedder = embedder
        self._writing = threading.RLock()
        folder.mkdir(parents=True, exist_ok=True)
        self._owner = FileLock(folder.with_suffix(".lock"), thread_local=False)
        try:
            self._owner.acquire(blocking=False)
        except Timeout:
            raise BackbriefError(
                f"another worker is using the embedded Qdrant in {folder}: stop it, "
                "or set BACKBRIEF_QDRANT_URL to a server"
            ) from None
        if (folder / "edge_config.json").exists():
            self._shard = edge.EdgeShard.load(str(folder))
        else:
            config = edge.EdgeConfig(
                vectors={embedder: edge.EdgeVectorParams(dimensions, edge.Distance.Cosine)},
                sparse_vectors={SPARSE_VECTOR: edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)},
            )
            self._shard = edge.EdgeShard.create(str(folder), config)
        if embedder not in self.embedders():
            self._shard.update(Update.create_dense_vector(embedder, dimensions, edge.Distance.Cosine))
        indexed = self._shard.info().payload_schema
        kinds = edge.PayloadSchemaType
        for fields, kind in (
            (KEYWORD_FIELDS, kinds.Keyword),
            (INTEGER_FIELDS, kinds.Integer),
            (FLOAT_FIELDS, kinds.Float),
        ):
            for name in fields:
                if name not in indexed:
                    self._shard.update(Update.create_field_index(name, kind))

    def write(self, writes: Sequence[Write]) -> None:
        with self._writing:
            for write in writes:
                not_newer = edge.FieldCondition("fence", range=edge.RangeFloat(lte=write.fence))
                if write.upserts:
                    points = [self._to_edge(point) for point in write.upserts]
                    self._shard.update(Update.upsert_points(points, edge.Filter(must=[not_newer])))
                for point in write.rewrites:
                    target = edge.Filter(must=[edge.HasIdCondition({point.id}), not_newer])
                    self._shard.update(Update.overwrite_payload_by_filter(target, point.payload))

    def get(self, ids: Sequence[str]) -> list[Point]:
        return _from_edge(
            self._shard.retrieve(list(dict.fromkeys(ids)), with_payload=True, with_vector=False)
        )

    def page(self, where: Where, limit: int, start: str | None = None) -> tuple[list[Point], str | None]:
        request = edge.ScrollRequest(start, limit, _filter(where), with_payload=True, with_vector=False)
        records, following = self._shard.scroll(request)
        return _from_edge(records), None if following is None else str(following)

    def newest(self, where: Where, limit: int) -> list[Point]:
        order = edge.OrderBy("at", edge.Direction.Desc)
        request = edge.ScrollRequest(None, limit, _filter(where), True, False, order)
        return _from_edge(self._shard.scroll(request)[0])

    def search(self, where: Where, dense: Dense, sparse: Sparse, limit: int) -> list[Point]:
        queries = [edge.Query.Nearest(dense.tolist(), using=self._embedder)]
        if sparse.indices:
            queries.append(edge.Query.Nearest(edge.SparseVector(*sparse), using=SPARSE_VECTOR))
        sides = [edge.Prefetch(candidates_for(limit), query, filter=_filter(where)) for query in queries]
        request = edge.QueryRequest(limit, query=edge.Fusion.Rrf(k=2), prefetches=sides, with_payload=True)
        return _from_edge(self._shard.query(request))

    def count(self, where: Where) -> int:
        return self._shard.count(edge.CountRequest(True, _filter(where)))

    def delete(self, where: Where) -> None:
        with self._writing:
            self._shard.update(Update.delete_points_by_filter(_filter(where)))

    def embedders(self) -> list[str]:
        return sorted(json.loads((self._folder / "edge_config.json").read_bytes())["vectors"])

    def drop_embedder(self, name: str) -> None:
        with self._writing:
            self._shard.update(Update.delete_vector_name(name))

    def close(self) -> None:
        self._shard.close()
        self._owner.release()

    def _to_edge(self, point: Point) -> edge.Point:
        vectors: dict[str, Any] = {}
        if point.dense is not None:
            vectors[self._embedder] = point.dense.tolist()
        if point.sparse is not None and point.sparse.indices:
            vectors[SPARSE_VECTOR] = edge.SparseVector(*point.sparse)
        return edge.Point(point.id, vectors, point.payload)


def _from_edge(records: Iterable[edge.Record | edge.ScoredPoint]) -> list[Point]:
    return [Point(str(record.id), record.payload or {}) for record in records]


def _filter(where: Where) -> edge.Filter:
    must: list[Any] = []
    if where.space is not None:
        must.append(edge.FieldCondition("space", edge.MatchValue(where.space)))
    for name, values in where.any_of.items():
        must.append(edge.FieldCondition(name, edge.MatchAny(list(values))))
    must += [edge.FieldCondition(name, range=edge.RangeFloat(lt=top)) for name, top in where.below.items()]
    must += [
        edge.FieldCondition(name, range=edge.RangeFloat(gte=low)) for name, low in where.at_least.items()
    ]
    return edge.Filter(must=must)
