"""How runs are scored and distilled."""

from pydantic import BaseModel, Field


class LearningSettings(BaseModel):
    llm_model: str | None = None
    """Unset: the rule-based distiller, and nothing is spent."""

    llm_base_url: str | None = None

    distil_batch_runs: int = Field(8, ge=1)
    """A conversation is distilled once this many of its runs have gathered."""

    distil_quiet_seconds: float = Field(60, ge=0)
    """A conversation is also distilled once it has been quiet for this long."""
