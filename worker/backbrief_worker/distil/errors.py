"""The two ways in which distilling stops short. A message holds no user's text."""

from backbrief._errors import BackbriefError, Unavailable


class Postponed(Unavailable):
    """A limit or an outage is in the way. The runs are not at fault, so no attempt is counted."""

    def __init__(self, cause: str, seconds: float) -> None:
        super().__init__(cause)
        self.seconds = seconds


class BadAnswer(BackbriefError):
    """The LLM was reached, and gave nothing usable for these runs."""
