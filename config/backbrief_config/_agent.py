"""What an agent's process does with saves that Redis has not safely got."""

from pydantic import BaseModel, Field


class AgentSettings(BaseModel):
    buffer_saves: int = Field(default=10_000, ge=1)
    """Saves that an agent's process holds while Redis is away or full. Past it the oldest is dropped."""

    buffer_megabytes: float = Field(default=64, gt=0)
    """The same bound, by size."""

    resend_seconds: float = Field(default=5, ge=0)
    """How long an acknowledged save is kept, to be sent again if Redis restarts or fails over. 0: never."""

    exit_flush_seconds: float = Field(default=3, ge=0)
    """How long an exiting process keeps trying to send the saves that it holds."""
