"""Imports and scheduled refreshes."""

from pydantic import BaseModel, Field


class BatchSettings(BaseModel):
    retention_days: float | None = Field(None, gt=0)
    """Runs older than this are removed with what only they taught. Unset: kept for ever."""
