"""Checks that a worker can work, then runs it."""

import os
import socket
from collections.abc import Callable

from backbrief._errors import BackbriefError
from backbrief_config import Settings
from backbrief_worker.distil.stage import describe_distiller
from backbrief_worker.pipeline.background import store_identity
from backbrief_worker.pipeline.celery_app import create_app
from backbrief_worker.pipeline.heartbeat import live_workers
from backbrief_worker.services import Services, process_services


def run_worker(
    settings: Settings, *, pool: str = "threads", on_ready: Callable[[], None] | None = None
) -> None:
    """Returns after SIGTERM or SIGINT, once the tasks in hand are done."""
    if pool == "prefork" and not settings.qdrant_url:
        raise BackbriefError("embedded Qdrant admits one process: use threads, or set BACKBRIEF_QDRANT_URL")
    app = create_app(settings)
    services = process_services()
    try:
        _refuse_second_record(services)
        _introduce(services)
        worker = app.Worker(
            hostname=f"backbrief-{os.getpid()}@{socket.gethostname()}",
            pool_cls=pool,
            loglevel="WARNING",
            quiet=True,
            redirect_stdouts=False,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
            on_ready=on_ready,
        )
        worker.start()
    finally:
        services.close()
    if worker.exitcode:
        raise SystemExit(worker.exitcode)


def _refuse_second_record(services: Services) -> None:
    """Two workers with a record each would split every space between them."""
    identity, embedded = store_identity(services.settings), not services.settings.qdrant_url
    for other in live_workers(services.redis):
        if other.store != identity and (embedded or other.embedded):
            raise BackbriefError(
                f"a worker on this Redis (process {other.pid} on {other.host}) uses another Qdrant: "
                "stop it, or give all workers one BACKBRIEF_QDRANT_URL"
            )


def _introduce(services: Services) -> None:
    encoder = services.encoder
    print(f"embedder: {encoder.description}", flush=True)
    print(f"distiller: {describe_distiller(services.settings)}", flush=True)
    if others := [name for name in services.store.embedders() if name != encoder.name]:
        print(
            f"Stored vectors were made by another embedder ({', '.join(others)}). Until you run "
            "`backbrief relearn --all --embeddings`, search finds those memories by their words alone.",
            flush=True,
        )
