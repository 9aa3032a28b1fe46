"""Which model embeds memories."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field


class EmbeddingSettings(BaseModel):
    embedding_provider: Literal["local", "openai"] = "local"
    """`local` runs an ONNX model in the worker; `openai` calls any OpenAI-compatible endpoint."""

    embedding_model: str | None = None
    """Unset: all-MiniLM-L6-v2 in 8 bits for `local`, and text-embedding-3-small for `openai`."""

    embedding_base_url: str | None = Field(default=None, repr=False)
    """The endpoint for the `openai` provider. Unset: OpenAI's own."""

    embedding_model_dir: Path | None = None
    """A folder that holds the local model's files, for a machine that cannot download them."""

    embedding_threads: int = Field(default=1, ge=1)
    """Threads for each text in the local model. Tasks already embed side by side, so more seldom help."""

    cache_dir: Path | None = None
    """Holds downloaded models and the vocabulary's vectors. Unset: `backbrief` in the user's cache folder."""
