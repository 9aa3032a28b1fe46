"""Where Redis, Qdrant and the files are."""

from pathlib import Path

from pydantic import BaseModel, Field, SecretStr

DEV_REDIS_PORT = 6390


class ServiceSettings(BaseModel):
    redis_url: str = Field(f"redis://127.0.0.1:{DEV_REDIS_PORT}/0", repr=False)
    """The default is the Redis that `backbrief dev` starts. `rediss://` turns on TLS."""

    redis_cluster: bool = False
    """Whether `redis_url` is a node of a Redis Cluster. Workers then need `broker_url` too."""

    broker_url: str | None = Field(None, repr=False)
    """Celery's broker. Unset: `redis_url`."""

    qdrant_url: str | None = None
    """A Qdrant server. Unset: embedded in `data_dir`, which admits one worker process."""

    qdrant_api_key: SecretStr | None = None

    qdrant_collection: str = "backbrief"

    data_dir: Path = Path(".backbrief")
    """Holds embedded Qdrant, and the Redis files of `backbrief dev`."""

    openai_api_key: SecretStr | None = Field(None, validation_alias="OPENAI_API_KEY")
