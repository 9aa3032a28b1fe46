"""How events move from the inboxes through the workers."""

from pydantic import BaseModel, Field


class PipelineSettings(BaseModel):
    lease_seconds: float = Field(default=15, ge=0.5)
    """How long a dead worker holds up a space. A worker paused for longer does its work again."""

    index_slots: int = Field(default=2, ge=1)
    """Tasks for live saves that one worker keeps in flight."""

    distil_slots: int = Field(default=4, ge=1)
    """Distil tasks that one worker keeps in flight; each makes one LLM call at a time."""

    batch_slots: int = Field(default=1, ge=1)
    """Import, relearn and recovery tasks that one worker keeps in flight."""

    max_space_backlog: int = Field(default=5_000, ge=1)
    """Events waiting in one lane of one space. Past it a save is refused and an import waits."""

    max_backlog: int = Field(default=5_120_000, ge=256)
    """Events waiting in one lane overall, split evenly over the 256 partitions."""

    redis_soft_limit: float = Field(default=0.9, gt=0, le=1)
    """Share of Redis's `maxmemory` at which saves are refused, leaving room to drain."""

    idle_days: float = Field(default=30, gt=0)
    """Days without a read or write after which a space's cue index leaves Redis."""
