"""The one reader. It never raises: without Redis, a run goes on without a briefing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agents import get_current_trace

from backbrief._agent.cleaning import Redactor, safe_text
from backbrief._agent.history import held_texts, latest_text
from backbrief._agent.monitor import Monitor, Step
from backbrief._agent.outbox import Outbox
from backbrief._agent.scopes import Scope
from backbrief._briefing.briefing import UNAVAILABLE, Briefing
from backbrief._briefing.reader import read
from backbrief._client import Client
from backbrief._errors import Unavailable
from backbrief._redis.keys import space_key


@dataclass(frozen=True, slots=True, kw_only=True)
class Reader:
    client: Client
    outbox: Outbox
    monitor: Monitor
    redactor: Redactor | None
    timeout: float
    budget_chars: int
    standing: bool
    instructions: str | None
    recall_limit: int
    pool: bool

    async def once(self, scope: Scope, items: Sequence[Any], recall_limit: int | None = None) -> Briefing:
        """The run's briefing. Only an agent that asks for another `recall_limit` makes it read again."""
        if scope.briefing is None or recall_limit not in (None, scope.recall_limit):
            scope.recall_limit = self.recall_limit if recall_limit is None else recall_limit
            if scope.message is None:
                scope.message = latest_text(items)
            scope.trace = scope.trace or get_current_trace()
            scope.briefing = await self.read(scope, scope.message, items, standing=self.standing)
        return scope.briefing

    async def read(self, scope: Scope, message: str, items: Sequence[Any], *, standing: bool) -> Briefing:
        step = Step(self.monitor, "read", get_current_trace(), nested=True)
        briefing = UNAVAILABLE
        try:
            briefing = await self._read(scope, message, items, standing)
        except Exception as error:
            self.monitor.report(error)
        finally:
            self.monitor.count(briefing.state)
            characters = len(briefing.standing_text) + len(briefing.recall_text)
            step.finish(state=briefing.state, lines=len(briefing.lines), characters=characters)
        return briefing

    async def _read(self, scope: Scope, message: str, items: Sequence[Any], standing: bool) -> Briefing:
        link, key = self.client._link, space_key(scope.address.space)
        node = link.node_of(key)
        self.outbox.breaker.check(node)
        try:
            briefing = await read(
                link,
                self.client.settings,
                scope.address.space,
                safe_text(message, redactor=self.redactor),
                budget_chars=self.budget_chars,
                standing=standing,
                project=scope.address.project,
                conversation=scope.conversation,
                recall_limit=self.recall_limit if scope.recall_limit is None else scope.recall_limit,
                pool=self.pool,
                held=held_texts(items),
                instructions=self.instructions,
                timeout=self.timeout,
            )
        except Unavailable as error:
            self.outbox.failed(key, self.timeout, error)
            raise
        self.outbox.breaker.answered(node)
        return briefing
