"""Redis's account of itself, in one shape for a single server and a cluster."""

from typing import Any, cast

from redis import RedisCluster

from backbrief._redis.blocking import BlockingLink


def info_by_node(link: BlockingLink) -> list[dict[str, Any]]:
    """INFO of each primary. Managed services allow it where they forbid CONFIG."""
    with link.client() as client:
        if isinstance(client, RedisCluster):
            return [client.info(target_nodes=node) for node in client.get_primaries()]
        return [cast(dict[str, Any], client.info())]
