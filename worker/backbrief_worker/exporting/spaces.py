"""The names of all spaces, as a worker lists them."""

from collections.abc import AsyncIterator

from backbrief._client import Client
from backbrief._records.queries import ListSpaces
from backbrief._records.spaces import POOL_LABEL, name_of

_PAGE_SECONDS = 30


async def space_names(client: Client) -> AsyncIterator[str | None]:
    """None is the application's own. The order is that of their ids, so the first few are a fair sample."""
    cursor = None
    while True:
        answer = await client.space(None)._ask(ListSpaces(cursor=cursor), _PAGE_SECONDS)
        for label in answer.labels:
            if label != POOL_LABEL:
                yield name_of(label)
        if (cursor := answer.cursor) is None:
            return
