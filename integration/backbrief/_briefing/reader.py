"""Reads a briefing: one wait on Redis, and no model."""

import asyncio
from collections.abc import Iterable

from backbrief._briefing.briefing import Briefing
from backbrief._briefing.compose import compose
from backbrief._briefing.query import parse_reply, query_for, read_call
from backbrief._records.spaces import POOL_ID
from backbrief._redis.link import AsyncLink
from backbrief_config import Settings


async def read(
    link: AsyncLink,
    settings: Settings,
    space_id: str,
    message: str,
    *,
    budget_chars: int = 6000,
    standing: bool = True,
    project: str | None = None,
    conversation: str | None = None,
    recall_limit: int = 3,
    pool: bool = False,
    held: Iterable[str] = (),
    instructions: str | None = None,
    timeout: float,
) -> Briefing:
    """Raises as the link does. `held` are the texts that the model's input already holds."""
    query = query_for(
        message,
        budget_chars=budget_chars,
        standing=standing,
        project=project,
        conversation=conversation,
        recall_limit=recall_limit,
        held=held,
        instructions=instructions,
    )
    reading = link.call(read_call(settings, space_id, query), timeout)
    if not pool or space_id == POOL_ID:
        return compose(query, parse_reply(await reading, space_id))

    reading_pool = link.call(read_call(settings, POOL_ID, query, advice_only=True), timeout)
    own, shared = await asyncio.gather(reading, reading_pool, return_exceptions=True)
    if isinstance(own, BaseException):
        raise own
    # The pool may be on another shard, and the user's own memory is worth having without it.
    pooled = None if isinstance(shared, BaseException) else parse_reply(shared, POOL_ID)
    return compose(query, parse_reply(own, space_id), pooled)
