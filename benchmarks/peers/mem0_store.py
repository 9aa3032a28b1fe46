"""mem0 as its quick start sets it up, on embedded Qdrant. Run alone, it times `add`."""

import json
import os
import sys
import time

from mem0 import Memory


def open_mem0():
    store = {"path": os.environ["MEM0_DIR"] + "/qdrant"}
    return Memory.from_config({"vector_store": {"provider": "qdrant", "config": store}})


def exchange(message, answer):
    return [{"role": "user", "content": message}, {"role": "assistant", "content": answer}]


if __name__ == "__main__":
    runs, memory = json.load(sys.stdin), open_mem0()
    memory.add(exchange(*runs[0][1:]), user_id="warm-up")
    started = time.perf_counter()
    for user, message, answer in runs:
        memory.add(exchange(message, answer), user_id=user)
    print(len(runs) / (time.perf_counter() - started))
    memory.vector_store.client.close()
