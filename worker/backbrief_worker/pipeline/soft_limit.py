"""Refuses saves a little before Redis is full, which leaves the broker and the commits room to work."""

from typing import Any, cast

from redis import RedisCluster

from backbrief._redis.blocking import BlockingLink
from backbrief._redis.keys import PARTITIONS, partition_key
from backbrief._redis.scripts import Call, Script

_MARK_FULL = Script("mark_full", __package__)


def enforce_soft_limit(link: BlockingLink, share: float, seconds: float) -> None:
    """Marks the partitions on each node that has used `share` of its maxmemory."""
    with link.client() as client:
        if isinstance(client, RedisCluster):
            nodes = [
                node for node in client.get_primaries() if _is_full(client.get_redis_connection(node), share)
            ]
            keys = [key for key in _keys() if client.get_node_from_key(key) in nodes] if nodes else []
        else:
            keys = _keys() if _is_full(client, share) else []
    link.call_all([Call(_MARK_FULL, key, (int(seconds * 1000),)) for key in keys])


def _keys() -> list[str]:
    return [partition_key(partition) for partition in range(PARTITIONS)]


def _is_full(node: Any, share: float) -> bool:
    memory = cast(dict[str, int], node.info("memory"))
    used = memory["used_memory"] - memory.get("mem_not_counted_for_evict", 0)
    return 0 < memory.get("maxmemory", 0) * share <= used
