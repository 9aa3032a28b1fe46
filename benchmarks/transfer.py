"""Peak memory of import and export as a file grows: `python -m benchmarks.transfer`. Linux only.

The real commands run against a real stack: Redis, a Celery worker and embedded Qdrant. Only the embedder is
a loopback stand-in that hashes the text, which spares hours and runs in neither command's process.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from backbrief._redis.blocking import BlockingLink
from backbrief.testing import Stack
from backbrief_worker.pipeline.backlog import backlog
from tests.faults.embedding_server import EmbeddingServer

RUNS_A_LINE = 10
MOST_GROWTH = 1.2
WORDS = ("train", "invoice", "garden", "report", "lisbon", "monday", "budget", "recipe", "ticket", "piano")


def write_chats(path, runs, runs_a_space):
    chance = random.Random(1)
    with path.open("w", encoding="utf-8") as file:
        for first in range(0, runs, RUNS_A_LINE):
            messages = [
                {"role": role, "content": f"{' '.join(chance.choices(WORDS, k=8))} {number}"}
                for number in range(first, first + RUNS_A_LINE)
                for role in ("user", "assistant")
            ]
            line = {"space": f"user_{first // runs_a_space}", "at": 1.7e9 + first, "messages": messages}
            print(json.dumps(line), file=file)


def megabytes(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure(stack, arguments, output, watch, pause=0.05):
    """The command's peak resident memory, and the most that `watch` returned while it ran."""
    command = [sys.executable, "-m", "backbrief_worker", *arguments]
    peak = watched = 0
    with subprocess.Popen(command, env=stack.env, stdout=output, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            # Not getrusage, whose peak for a child includes this process's at the fork.
            with suppress(TypeError, FileNotFoundError):  # it ended just now
                peak = megabytes(process.pid, "VmHWM")
            watched = max(watched, watch())
            time.sleep(pause)
    if process.returncode:
        sys.exit(f"`backbrief {arguments[0]}` failed:\n{stack.log}")
    return peak, watched


def transfer(runs, runs_a_space, folder, embeddings):
    chats, exported = folder / "chats.jsonl", folder / "export.jsonl"
    write_chats(chats, runs, runs_a_space)
    data = folder / f"data-{runs}"
    settings = embeddings.env("worker") | {"cache_dir": folder / "cache", "data_dir": data}
    env = {f"BACKBRIEF_{name.upper()}": str(value) for name, value in settings.items()}
    with Stack(env) as stack, closing(BlockingLink(stack.settings, timeout=120)) as link:
        import_peak, queued = measure(
            stack, ["import", chats, "--wait"], subprocess.DEVNULL, lambda: backlog(link).batch, pause=1
        )
        worker = json.loads((data / "pids.json").read_text())["worker"]
        # Its own memory, without the pages of Qdrant's files that it maps.
        before = megabytes(worker, "RssAnon")
        with exported.open("wb") as output:
            export_peak, during = measure(stack, ["export"], output, lambda: megabytes(worker, "RssAnon"))
    with exported.open("rb") as lines:
        found = sum(line.startswith(b'{"type":"run"') for line in lines)
    if found != runs:
        sys.exit(f"{runs:,} runs went in, and {found:,} came out")
    sizes = " | ".join(f"{path.stat().st_size / 2**20:.0f}" for path in (chats, exported))
    print(
        f"| {runs:,} | {sizes} | {import_peak:.1f} | {export_peak:.1f} | {during - before:+.1f} "
        f"| {queued:,} |",
        flush=True,
    )
    return import_peak, export_peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs=2, default=[10_000, 100_000])
    parser.add_argument("--runs-a-space", type=int, default=200)
    options = parser.parse_args()

    print("| Runs | File, MB | Export, MB | import's peak, MB | export's peak, MB ", end="")
    print("| Worker's growth in the export, MB | Most events queued |")
    print("|---" * 7 + "|", flush=True)
    with tempfile.TemporaryDirectory() as folder, EmbeddingServer() as embeddings:
        small, large = (
            transfer(runs, options.runs_a_space, Path(folder), embeddings) for runs in options.runs
        )
    growth = [after / before for before, after in zip(small, large, strict=True)]
    print(f"\nPeak memory grew by a factor of {growth[0]:.2f} for import and {growth[1]:.2f} for export.")
    sys.exit(max(growth) > MOST_GROWTH)


if __name__ == "__main__":
    main()
