"""Celery beat without its state file: what is due is kept in Redis, so any number may run."""

import threading
from datetime import timedelta

from celery import Celery
from celery.beat import Scheduler, Service

from backbrief._records.base import utc_now


def run_scheduler(app: Celery) -> None:
    """Blocks. The first tick comes at once, to make up for the time that no scheduler ran."""
    service = Service(app, scheduler_cls=Scheduler)
    for entry in service.scheduler.schedule.values():
        entry.last_run_at = utc_now() - timedelta(days=36_500)
    service.start()


def start_scheduler_thread() -> None:
    from backbrief_worker.app import app

    threading.Thread(target=run_scheduler, args=(app,), name="scheduler", daemon=True).start()
