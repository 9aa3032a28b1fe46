"""Puts the script's candidates in their final order. The script's half is in lua/read_rank.lua."""

import time
from math import sqrt
from typing import NamedTuple

from backbrief._briefing.briefing import Reason
from backbrief._briefing.layout import Entry
from backbrief._briefing.parts import checksum
from backbrief._briefing.query import Found, Query

# Relevance first. The time and id settle ties, so that the order of arrival does not.
Match = tuple[float, float, str, Entry, Reason]

_SCORE_STEPS = 1000
_SCALE = 1 / (100 * _SCORE_STEPS)  # a prior is in hundredths
_NAMED_SCALE = 2.5 * _SCALE  # for the words of a speaker whom the message names
_SAME_TASK = 1000  # what the script adds for the message's task term
_MIN_NEARNESS = {"pattern": 0.3, "lesson": 0.2}
_WEEKLY_AGEING = 0.98
_MIN_AGEING = 0.25
_SECONDS_A_WEEK = 7 * 86_400


class Ranked(NamedTuple):
    """Each best first."""

    said: list[Match]  # turns, facts, commitments, rules and episodes
    advice: list[Match]  # patterns and lessons


def rank(found: Found, query: Query) -> Ranked:
    said: list[Match] = []
    advice: list[Match] = []
    named, held = set(query.keys), set(query.held)
    project = checksum(query.project) if query.project else 0
    for score, entry in zip(found.scores, found.entries, strict=True):
        if entry is None or (project and entry.project not in (0, project)):
            continue
        if entry.kind in _MIN_NEARNESS:
            if match := _advice(score / _SCORE_STEPS, entry, len(query.keys)):
                advice.append(match)
        elif entry.checksum not in held:
            relevance = score * entry.prior * (_NAMED_SCALE if entry.speaker in named else _SCALE)
            if score > 0:
                said.append((relevance, entry.at, entry.id, entry, "match"))
            else:
                said.append((-relevance, entry.at, entry.id, entry, "neighbour"))
    said.sort(reverse=True)
    advice.sort(reverse=True)
    return Ranked(said, advice)


def _advice(score: float, entry: Entry, asked_terms: int) -> Match | None:
    """None unless it is near. A pattern of the same task comes before all others."""
    same_task = score >= _SAME_TASK
    shared_terms = score * 100 / entry.prior
    nearness = 1 if same_task else min(shared_terms / sqrt(max(asked_terms * entry.terms, 1)), 1)
    if nearness < _MIN_NEARNESS[entry.kind]:
        return None
    idle_weeks = max(time.time() - (entry.used or entry.at), 0) / _SECONDS_A_WEEK
    relevance = nearness * entry.prior / 100 * max(_WEEKLY_AGEING**idle_weeks, _MIN_AGEING)
    if entry.kind == "lesson":
        return relevance, entry.at, entry.id, entry, "match"
    return relevance + same_task, entry.at, entry.id, entry, "same task" if same_task else "adapt"
