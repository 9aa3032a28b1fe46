"""Reads a briefing: one wait on Redis, and no model."""

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING

from backbrief._briefing.briefing import Briefing
from backbrief._briefing.compose import Request, compose
from backbrief._briefing.query import held_checksums, parse_reply, read_call
from backbrief._records.spaces import POOL_ID
from backbrief._redis.keys import space_key
from backbrief_config import Settings

if TYPE_CHECKING:
    from backbrief._redis.link import AsyncLink


async def read(
    link: "AsyncLink",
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
    if not isinstance(message, str):
        raise TypeError(f"a briefing's message must be a string, not {type(message).__name__}")
    for name, value in (("budget_chars", budget_chars), ("recall_limit", recall_limit)):
        if not isinstance(value, int) or value < 0:
            raise ValueError(f"{name} must be a whole number of 0 or more, not {value!r}")

    request = Request(
        message, budget_chars, project, conversation, recall_limit, held_checksums(held), instructions
    )
    call = read_call(
        settings,
        space_id,
        message,
        budget_chars=budget_chars,
        standing=standing,
        project=project,
        recall_limit=recall_limit,
        held=request.held,
    )
    if not pool or space_id == POOL_ID:
        return compose(request, parse_reply(await link.call(call, timeout), space_id), [])

    own, shared = await asyncio.gather(
        link.call(call, timeout),
        link.call(call._replace(key=space_key(POOL_ID)), timeout),
        return_exceptions=True,
    )
    if isinstance(own, BaseException):
        raise own
    # The pool may be on another shard, and the user's own memory is worth having without it.
    pooled = [] if isinstance(shared, BaseException) else parse_reply(shared, POOL_ID).matches
    return compose(request, parse_reply(own, space_id), pooled)
