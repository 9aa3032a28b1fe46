"""Times one run bare and with each memory, in turns, in one process."""

import asyncio
import json
import os
import random
import sys
import time
from collections import defaultdict
from statistics import median, quantiles
from urllib.request import urlopen

from agents import Runner
from geniffy_agents import GeniffyMemory
from redis.asyncio import Redis

from backbrief import Client, Memory, Settings
from benchmarks.instant_model import CONFIG, instant_agent
from benchmarks.peers.mem0_store import exchange, open_mem0
from benchmarks.providers import BRIEFING

BLOCKS = 11  # the first only warms up
MEM0_RUNS_A_BLOCK = 8
COUNTED_RUNS = 3


def provider_calls():
    with urlopen(os.environ["GENIFFY_BASE_URL"]) as reply:
        return sum(json.load(reply).values())


async def redis_calls(redis):
    stats = await redis.info("commandstats")
    return sum(stats[f"cmdstat_{command}"]["calls"] for command in ("evalsha", "get", "xadd"))


async def compare(given):
    agent, redis = instant_agent(given["answer"]), Redis.from_url(given["redis_url"])
    ours = Memory(space=given["space"], timeout=5, client=Client(Settings(redis_url=given["redis_url"])))
    geniffy, mem0 = GeniffyMemory(space="user"), open_mem0()
    await redis.set("floor:briefing", BRIEFING)
    for text in given["history"]:
        mem0.add([{"role": "user", "content": text}], user_id="user", infer=False)

    async def bare(message):
        await Runner.run(agent, message, run_config=CONFIG)

    async def floor(message):
        await redis.get("floor:briefing")
        result = await Runner.run(agent, message, run_config=CONFIG)
        await redis.xadd("floor:runs", {"run": json.dumps(exchange(message, result.final_output))})

    async def backbrief(message):
        await ours.run(agent, message, run_config=CONFIG)

    async def with_geniffy(message):
        await geniffy.save(None, await Runner.run(agent, message, run_config=geniffy.run_config(CONFIG)))

    async def with_mem0(message):
        mem0.search(message, filters={"user_id": "user"})
        result = await Runner.run(agent, message, run_config=CONFIG)
        mem0.add(exchange(message, result.final_output), user_id="user")

    added, chance = defaultdict(list), random.Random(0)

    async def take_turns(ways, messages):
        """The paired difference from a bare run. The order is shuffled, so that none always runs cold."""
        for message in messages:
            taken = {}
            for name, way in chance.sample([("bare", bare), *ways.items()], len(ways) + 1):
                started = time.perf_counter()
                await way(message)
                taken[name] = 1000 * (time.perf_counter() - started)
            await redis.delete(given["inbox"])  # as a worker on another machine would have emptied it
            for name in ways:
                added[name].append(taken[name] - taken["bare"])

    # mem0 would leave the processor's caches cold for the others, so it has short blocks between theirs.
    quick = {"GET and XADD": floor, "Backbrief": backbrief, "Geniffy's client": with_geniffy}
    for block in range(BLOCKS):
        messages = given["messages"][block::BLOCKS]
        await take_turns(quick, messages)
        await take_turns({"mem0": with_mem0}, messages[:MEM0_RUNS_A_BLOCK])
        if not block:
            added.clear()
    figures = {name: {"p50": median(ms), "p95": quantiles(ms, n=20)[-1]} for name, ms in added.items()}

    async def calls_of(way):
        before = provider_calls(), await redis_calls(redis)
        await way(given["messages"][0])
        return provider_calls() - before[0], await redis_calls(redis) - before[1]

    for name, way in (quick | {"mem0": with_mem0}).items():
        # The least of a few, since a background thread asks Redis who it is twice a second.
        counts = min([await calls_of(way) for _ in range(COUNTED_RUNS)])
        figures[name] |= dict(zip(("provider calls", "Redis waits"), counts, strict=True))
    if ours.stats().reads["known"] != len(given["messages"]) + COUNTED_RUNS:
        raise SystemExit(f"some runs had no briefing: {ours.stats()}")
    return figures


if __name__ == "__main__":
    print(json.dumps(asyncio.run(compare(json.load(sys.stdin)))))
