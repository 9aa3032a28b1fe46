"""Imports and scheduled refreshes."""

from pydantic import BaseModel, Field


class BatchSettings(BaseModel):
    import_backlog: int = Field(default=20_000, ge=1)
    """Batch events waiting in Redis, over all spaces, at which an import waits for the workers."""

    refresh_seconds: float = Field(default=60, ge=0.1)
    """How often the scheduler looks for spaces that the passing of time has changed."""

    retention_days: float | None = Field(default=None, gt=0, le=36_500)
    """Runs older than this are removed with what only they taught. Unset: kept for ever."""
