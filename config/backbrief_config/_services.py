"""Where Redis, Qdrant and the files are."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field, SecretStr

DEV_REDIS_PORT = 6390


def _url_like(example: str, *schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        url = url.strip()
        try:
            parts = urlsplit(url)
            _ = parts.port
        except ValueError:
            # urllib's own message quotes a part of the URL, which may be the password.
            raise ValueError("its port is not valid; in a password, write / ? # as %2F %3F %23") from None
        if (schemes and parts.scheme not in schemes) or "://" not in url:
            raise ValueError(f"must be a URL such as {example}")
        if not parts.hostname and not parts.path.strip("/"):
            raise ValueError(f"names no host, as {example} does")
        return url

    return AfterValidator(check)


RedisUrl = Annotated[str, _url_like("redis://:password@host:6379/0", "redis", "rediss", "unix")]
BrokerUrl = Annotated[str, _url_like("redis://:password@host:6379/1")]
QdrantUrl = Annotated[str, _url_like("http://host:6333", "http", "https")]


class ServiceSettings(BaseModel):
    redis_url: RedisUrl = Field(default=f"redis://127.0.0.1:{DEV_REDIS_PORT}/0", repr=False)
    """The default is the Redis that `backbrief dev` starts. `rediss://` turns on TLS."""

    redis_cluster: bool = False
    """Whether `redis_url` is a node of a Redis Cluster. Workers then need `broker_url` too."""

    broker_url: BrokerUrl | None = Field(default=None, repr=False)
    """Celery's broker. Unset: `redis_url`."""

    qdrant_url: QdrantUrl | None = Field(default=None, repr=False)
    """A Qdrant server, 1.19 or later. Unset: embedded in `data_dir`, which admits one worker process."""

    qdrant_api_key: SecretStr | None = None
    """The Qdrant server's API key."""

    qdrant_collection: str = Field(default="backbrief", pattern=r"^[A-Za-z0-9_.-]+$")
    """The one collection on the Qdrant server that holds every space."""

    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = Path(".backbrief")
    """Holds embedded Qdrant, and the Redis files of `backbrief dev`."""

    metrics_port: int | None = Field(default=None, ge=1, le=65535)
    """Where `backbrief worker` serves Prometheus metrics. Unset: nowhere."""

    metrics_host: str = "127.0.0.1"
    """The address that the metrics listen on. They need no login, and hold no user's text."""

    openai_api_key: SecretStr | None = Field(default=None, validation_alias="OPENAI_API_KEY")
    """For the LLM and the `openai` embedding provider."""
