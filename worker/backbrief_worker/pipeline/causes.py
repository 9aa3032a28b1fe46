"""Describing an error without any user's text."""

from backbrief._errors import BackbriefError


def cause_of(error: BaseException) -> str:
    """Another library's message may quote what a user said, so only its type and place are given."""
    if isinstance(error, BackbriefError):
        return str(error)
    place = error.__traceback__
    while place and place.tb_next:
        place = place.tb_next
    where = f" in {place.tb_frame.f_globals.get('__name__')}, line {place.tb_lineno}" if place else ""
    return f"{type(error).__name__}{where}"
