"""Waiting for the workers, for the commands that hand them a job."""

from contextlib import closing

from backbrief._redis.blocking import BlockingLink
from backbrief_config import Settings
from backbrief_worker.cli.terminal import counted, note, progress
from backbrief_worker.pipeline.backlog import Backlog, wait_until_drained
from backbrief_worker.pipeline.heartbeat import live_workers

_REMINDER_SECONDS = 30


def warn_without_workers(settings: Settings) -> None:
    with closing(BlockingLink(settings)) as link:
        if not live_workers(link):
            note("No worker is running, so this waits for one: start `backbrief dev` or `backbrief worker`.")


def wait_for_workers(settings: Settings) -> None:
    """It has no deadline, since a large job takes hours, but it says now and then what it waits for."""
    warn_without_workers(settings)
    with closing(BlockingLink(settings)) as link, progress() as bars:
        bar = bars.add_task("Waiting for the workers", total=None)

        def show(left: Backlog) -> None:
            events, spaces = (
                counted(left.live + left.batch, "event"),
                counted(left.undistilled_spaces, "space"),
            )
            bars.update(bar, description=f"{events} to index, {spaces} to distil")

        while True:
            try:
                wait_until_drained(link, _REMINDER_SECONDS, show)
            except TimeoutError as blocked:
                note(f"Still waiting: {str(blocked).partition(': ')[2]}")
            else:
                return
