import subprocess

import pytest

from backbrief._records.events import SaveRun, new_event
from backbrief._records.spaces import label_of, space_id
from backbrief._redis.blocking import BlockingLink
from backbrief._redis.inbox import check_accepted, enqueue
from backbrief.testing import Stack
from backbrief_worker.distil.budget import GATE_KEY
from tests.llm_server import LlmServer, attentive
from tests.processes import BACKBRIEF

QUIET_SECONDS = 3


class User:
    """One space on a running stack."""

    def __init__(self, stack, name):
        self.stack = stack
        self.name = name
        self.id = space_id(label_of(name))
        self.space = stack.client.space(name)
        self.link = BlockingLink(stack.settings)

    def send(self, *runs):
        for run in runs:
            event = new_event(label_of(self.name), SaveRun(run=run))
            check_accepted(self.link.call(enqueue(self.stack.settings, self.id, event)))

    async def say(self, *runs):
        self.send(*runs)
        await self.space.wait()

    async def texts(self, kind, **options):
        return [memory.text for memory in await self.space.memories(kind=kind, **options)]

    async def lines(self, message, kind=None, **options):
        briefing = await self.space.briefing(message, **options)
        return [line.text for line in briefing.lines if kind in (None, line.kind)]

    def command(self, *arguments):
        return subprocess.run([*BACKBRIEF, *arguments], env=self.stack.env, capture_output=True, text=True)


@pytest.fixture
def user(stack, space_name):
    """On the stack without an LLM."""
    return User(stack, space_name)


@pytest.fixture(scope="session")
def _llm_and_stack():
    with LlmServer() as server:
        env = {
            "BACKBRIEF_DISTIL_QUIET_SECONDS": str(QUIET_SECONDS),
            "BACKBRIEF_LLM_CALLS_PER_MINUTE": "60000",
            "BACKBRIEF_LLM_GUIDANCE": "Keep every shoe size.",
            "BACKBRIEF_LEASE_SECONDS": "2",
        }
        with Stack(env=server.env | env) as running:
            yield server, running


@pytest.fixture
def llm(_llm_and_stack):
    server, running = _llm_and_stack
    server.reply = attentive
    server.requests.clear()
    with BlockingLink(running.settings).client() as client:
        client.delete(GATE_KEY)
    return server


@pytest.fixture
def llm_user(_llm_and_stack, llm, space_name):
    return User(_llm_and_stack[1], space_name)
