"""How runs are scored and distilled."""

from pydantic import BaseModel, Field


class LearningSettings(BaseModel):
    llm_model: str | None = None
    """Unset: the rule-based distiller, and nothing is spent."""

    llm_base_url: str | None = None
    """Any OpenAI-compatible endpoint with structured outputs. Unset: OpenAI."""

    llm_guidance: str | None = Field(default=None, max_length=4_000)
    """The application's own words on what to keep and what to leave out, added to the prompt."""

    llm_judges: int = Field(default=1, ge=1, le=9)
    """Scores for each run, of which the median counts. Each beyond the first costs one more call."""

    llm_calls_per_minute: float = Field(default=300, gt=0)
    """Shared by all workers."""

    llm_daily_tokens: int = Field(default=10_000_000, ge=0)
    """Input and output tokens in one UTC day, shared by all workers. Work past it waits."""

    llm_max_output_tokens: int = Field(default=4_096, ge=64)
    """For one answer, a reasoning model's thinking included. An answer that is cut off has failed."""

    llm_timeout_seconds: float = Field(default=120, gt=0)
    """A call that takes longer counts as an outage."""

    distil_batch_runs: int = Field(default=8, ge=1)
    """A conversation is distilled once this many of its runs have gathered."""

    distil_quiet_seconds: float = Field(default=60, ge=0)
    """A conversation is also distilled once it has been quiet for this long."""
