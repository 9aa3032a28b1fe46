"""Refuses saves a little before Redis is full, which leaves the broker and the commits room to work."""

from backbrief._redis.blocking import BlockingLink
from backbrief._redis.keys import partition_key
from backbrief._redis.scripts import Call, Script
from backbrief_worker.monitoring.redis_info import share_used
from backbrief_worker.pipeline.nodes import primaries

_MARK_FULL = Script("mark_full", __package__)


def enforce_soft_limit(link: BlockingLink, share: float, seconds: float) -> None:
    """Marks the partitions on each node that has used `share` of its maxmemory."""
    full = (node for node in primaries(link, "memory") if share_used(node.info) >= share)
    lifetime = (int(seconds * 1000),)
    link.call_all([Call(_MARK_FULL, partition_key(n), lifetime) for node in full for n in node.partitions])
