"""Backbrief's settings, shared by the agent side and the workers."""

from backbrief_config._settings import Settings

__all__ = ["Settings"]
