"""A run's turns. They are cut on the agent side, which also shows those that wait in the inbox."""

from backbrief._briefing.parts import turns_of

__all__ = ["turns_of"]
