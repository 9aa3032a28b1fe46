"""Which Redis server holds which partitions, and what it says of itself."""

from typing import Any, NamedTuple

from redis import RedisCluster

from backbrief._redis.blocking import BlockingLink
from backbrief._redis.keys import PARTITIONS, partition_key


class Node(NamedTuple):
    info: dict[str, Any]
    partitions: list[int]


def primaries(link: BlockingLink, section: str) -> list[Node]:
    """Each with that section of its INFO."""
    with link.client() as client:
        if not isinstance(client, RedisCluster):
            return [Node(client.info(section), list(range(PARTITIONS)))]
        owners = [client.get_node_from_key(partition_key(n)) for n in range(PARTITIONS)]
        return [
            Node(client.info(section, target_nodes=node), [n for n, own in enumerate(owners) if own == node])
            for node in client.get_primaries()
            if node in owners
        ]
