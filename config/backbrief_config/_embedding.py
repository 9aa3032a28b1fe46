"""Which model embeds memories."""

from typing import Literal

from pydantic import BaseModel


class EmbeddingSettings(BaseModel):
    embedding_provider: Literal["local", "openai"] = "local"
    """`local` runs an ONNX model in the worker; `openai` calls any OpenAI-compatible endpoint."""

    embedding_model: str | None = None
    """Unset: the provider's default."""

    embedding_base_url: str | None = None
