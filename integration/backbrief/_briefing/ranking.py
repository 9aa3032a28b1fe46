"""Puts the script's candidates in their final order. The script's half is in lua/read_rank.lua."""

import time
from math import sqrt
from operator import itemgetter
from typing import NamedTuple

from backbrief._briefing.briefing import Reason
from backbrief._briefing.layout import FIRST_LESSON, Entry
from backbrief._briefing.query import Candidates, Query

Match = tuple[float, int, Entry, Reason]  # its relevance, and its number in the index

_NAMED_SPEAKER = 2.5
_SAME_TASK = 1000  # what the script adds for the message's task term
_MIN_NEARNESS = {"pattern": 0.3, "lesson": 0.15}
_WEEKLY_AGEING = 0.98
_MIN_AGEING = 0.25
_SECONDS_A_WEEK = 7 * 86_400
_RELEVANCE = itemgetter(0, 1)


class Ranked(NamedTuple):
    """Each best first."""

    said: list[Match]  # turns, facts, commitments, rules and episodes
    advice: list[Match]  # patterns and lessons


def rank(candidates: Candidates, query: Query) -> Ranked:
    said: list[Match] = []
    advice: list[Match] = []
    named, held = set(query.keys), set(query.held)
    for number, score, entry in zip(*candidates, strict=True):
        if number >= FIRST_LESSON:
            if match := _advice(number, score, entry, len(query.keys)):
                advice.append(match)
        elif entry.checksum not in held:
            prior = entry.prior * _NAMED_SPEAKER if entry.speaker in named else entry.prior
            said.append((abs(score) * prior / 100, number, entry, "match" if score > 0 else "neighbour"))
    said.sort(key=_RELEVANCE, reverse=True)
    advice.sort(key=_RELEVANCE, reverse=True)
    return Ranked(said, advice)


def _advice(number: int, shared_terms: float, entry: Entry, asked_terms: int) -> Match | None:
    """None unless it is near. A pattern of the same task comes before all others."""
    same_task = shared_terms >= _SAME_TASK
    nearness = 1 if same_task else min(shared_terms / sqrt(max(asked_terms * entry.terms, 1)), 1)
    if nearness < _MIN_NEARNESS[entry.kind]:
        return None
    idle_weeks = max(time.time() - (entry.used or entry.at), 0) / _SECONDS_A_WEEK
    relevance = nearness * entry.prior / 100 * max(_WEEKLY_AGEING**idle_weeks, _MIN_AGEING)
    if entry.kind == "lesson":
        return relevance, number, entry, "match"
    return relevance + same_task, number, entry, "same task" if same_task else "adapt"
