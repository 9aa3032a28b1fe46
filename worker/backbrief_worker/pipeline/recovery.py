"""Brings a new or wiped Redis level with Qdrant."""

import time
from collections.abc import Sequence
from itertools import islice
from uuid import uuid4

from backbrief._redis.keys import partition_key, space_key
from backbrief._redis.scripts import Call, Script
from backbrief_worker.qdrant.archive import PAGE_POINTS, scan_heads
from backbrief_worker.services import Services

_BEGIN = Script("recovery_begin", __package__)
_SPACE = Script("recovery_space", __package__)
_END = Script("recovery_end", __package__)

_TASK_SECONDS = 2


def recover_partitions(services: Services, partitions: Sequence[int]) -> None:
    """Only lists the spaces. Their caches are rebuilt on the batch lane, or at once when one is read."""
    store, deadline = services.store, time.monotonic() + _TASK_SECONDS
    for partition in partitions:
        token = services.redis.call(Call(_BEGIN, partition_key(partition), (uuid4().hex,)))
        if token is None:
            continue
        calls = (
            Call(_SPACE, space_key(space), (head.version,)) for space, head in scan_heads(store, partition)
        )
        while page := list(islice(calls, PAGE_POINTS)):
            services.redis.call_all(page)
        services.redis.call(Call(_END, partition_key(partition), (token,)))
        if time.monotonic() > deadline:
            return
