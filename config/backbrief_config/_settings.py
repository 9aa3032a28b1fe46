"""Reads the settings from the environment and `.env`."""

from typing import TYPE_CHECKING, Any

from pydantic_settings import BaseSettings, SettingsConfigDict

from backbrief_config._agent import AgentSettings
from backbrief_config._batch import BatchSettings
from backbrief_config._embedding import EmbeddingSettings
from backbrief_config._learning import LearningSettings
from backbrief_config._pipeline import PipelineSettings
from backbrief_config._services import ServiceSettings


class Settings(
    BaseSettings,
    ServiceSettings,
    AgentSettings,
    PipelineSettings,
    EmbeddingSettings,
    LearningSettings,
    BatchSettings,
):
    """Each field is set by `BACKBRIEF_<NAME>` in the environment or in `.env`."""

    model_config = SettingsConfigDict(
        env_prefix="BACKBRIEF_",
        env_file=".env",
        env_file_encoding="utf-8-sig",  # Notepad's byte order mark would hide the first setting
        env_ignore_empty=True,
        extra="ignore",
        hide_input_in_errors=True,
        populate_by_name=True,
    )

    if not TYPE_CHECKING:  # type checkers keep the signature that pydantic derives from the fields

        def __init__(self, **values: Any) -> None:
            try:
                super().__init__(**values)
            except UnicodeDecodeError:
                raise ValueError("the .env file is not UTF-8 text: save it again as UTF-8") from None
