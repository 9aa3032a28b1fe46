"""Decides which of the lines that Redis returned go into a briefing."""

from collections.abc import Iterable
from datetime import date
from itertools import chain, zip_longest

from backbrief._briefing.briefing import Briefing, Line
from backbrief._briefing.lines import due_mark, line_of, local_day
from backbrief._briefing.parts import checksum, place_of
from backbrief._briefing.query import Found, Query
from backbrief._briefing.ranking import Match, rank
from backbrief._briefing.render import INSTRUCTIONS, NOTICES, Block
from backbrief._briefing.tail import Tail, read_tail
from backbrief._records.base import utc_now
from backbrief._records.memories import MemoryRecord
from backbrief._records.standing import StandingLine

MAX_LESSONS = 3

_SEPARATOR_CHARS = 2
_SHORTEST_LINE = 24
_MISSES = 4
_FULL_STOPS = ".!"  # a rule that quotes a whole turn differs from it by these alone


def compose(query: Query, found: Found, pool: Found | None = None) -> Briefing:
    tail = read_tail(found.tail)
    state = "known" if found.state == "empty" and tail.has_text() else found.state
    instructions = INSTRUCTIONS if query.instructions is None else query.instructions
    preamble = f"{instructions}\n" if instructions else ""

    # Nothing that depends on the message or the state may touch the standing part.
    earlier, taught_here = _standing_lines(query, found.standing, tail)
    standing_text, standing = _standing_part(earlier, query.budget_chars // 3 - len(preamble))
    room = query.budget_chars
    if standing_text:
        standing_text, preamble = preamble + standing_text, ""
        room -= len(standing_text) + _SEPARATOR_CHARS

    notice = NOTICES.get(state, "")
    if len(notice) > room:
        notice = ""
    recall = _Recall(room - len(preamble) - (len(notice) + 1 if notice else 0), standing, tail)
    said, advice = rank(found, query)
    pooled = rank(pool, query).advice if pool else []

    # Each source but the last leaves a share of the room to those after it.
    waiting = tail.memories(query) if tail.waiting else iter(())
    unplaced = recall.add_waiting(waiting, keep_free=recall.block.room * 2 // 3 if said or advice else 0)
    recall.add_taught(taught_here, keep_free=recall.block.room * 3 // 4 if said else 0)
    if advice or pooled:
        recall.add_advice(advice, pooled, query.recall_limit, keep_free=recall.block.room // 3 if said else 0)
    recall.add_said(said)
    if unplaced and recall.block.room > _SHORTEST_LINE:
        recall.add_waiting(chain(unplaced, waiting), keep_free=0)

    recall_text, recalled = recall.block.render()
    if recall_text:
        recall_text = preamble + recall_text + (f"\n{notice}" if notice else "")
    return Briefing(state, (*standing, *recalled), standing_text, recall_text or notice)


def _standing_lines(
    query: Query, lines: list[StandingLine], tail: Tail
) -> tuple[list[StandingLine], list[StandingLine]]:
    """Those from before this conversation, and those that it taught."""
    if query.project:
        lines = [line for line in lines if line.project in (None, query.project)]
    if tail.hidden or tail.hidden_conversations:
        lines = [line for line in lines if not tail.hides(line.id, checksum(line.conversation or ""))]
    if query.conversation is None:
        return lines, []
    earlier = [line for line in lines if line.conversation != query.conversation]
    return earlier, [line for line in lines if line.conversation == query.conversation]


def _standing_part(lines: list[StandingLine], budget: int) -> tuple[str, list[Line]]:
    """The kinds take turns, so that many facts leave room for a rule."""
    by_kind: dict[str, list[StandingLine]] = {}
    for line in lines:
        by_kind.setdefault(line.kind, []).append(line)
    block = Block(budget)
    for one_of_each in zip_longest(*by_kind.values()):
        for line in one_of_each:
            if line and len(line.text) < block.room:
                block.add(Line(line.text, line.kind, line.id, "standing"))
        if block.room < _SHORTEST_LINE:
            break
    return block.render()


class _Recall:
    """The recall part as it fills. It shows nothing twice, and nothing that the standing part shows."""

    def __init__(self, budget: int, standing: list[Line], tail: Tail) -> None:
        self.block = Block(budget)
        self._tail = tail
        self._ids = {line.id for line in standing} | tail.hidden
        self._lines = {line.text.rstrip(_FULL_STOPS) for line in standing}
        self._checksums: set[int] = set()

    def add_waiting(self, waiting: Iterable[MemoryRecord], keep_free: int) -> list[MemoryRecord]:
        """Stops taking from `waiting` once a few have found no room, and returns those."""
        unplaced = []
        for memory in waiting:
            if memory.id in self._ids or (said := checksum(memory.text)) in self._checksums:
                continue
            text = line_of(memory, local_day(utc_now(), memory.timezone) if memory.due else None)
            line = Line(text, memory.kind, memory.id, "just saved")
            if self._shows(text) or self._add(line, memory.at.timestamp(), place_of(memory), keep_free):
                self._checksums.add(said)
                continue
            unplaced.append(memory)
            if len(unplaced) == _MISSES:
                break
        return unplaced

    def add_taught(self, lines: list[StandingLine], keep_free: int) -> None:
        for line in lines:
            if not self._shows(line.text):
                self._add(
                    Line(text=line.text, kind=line.kind, id=line.id, why="this conversation"), 0, 0, keep_free
                )

    def add_advice(self, own: list[Match], pooled: list[Match], recall_limit: int, keep_free: int) -> None:
        left = {"pattern": recall_limit, "lesson": MAX_LESSONS}
        # The pool holds a copy of the space's own advice too, under the same id.
        own_ids = {entry.id for _, _, _, entry, _ in own}
        offers = [(match, False) for match in own]
        offers += [(match, True) for match in pooled if match[2] not in own_ids]
        for (relevance, _, _, entry, why), shared in sorted(offers, key=lambda offer: -offer[0][0]):
            if (
                left[entry.kind]
                and entry.id not in self._ids
                and not self._tail.hides(entry.id, entry.conversation)
            ):
                labels = ([why] if entry.kind == "pattern" else []) + (["shared"] if shared else [])
                text = f"[{', '.join(labels)}] {entry.line}" if labels else entry.line
                line = Line(
                    text=text, kind=entry.kind, id=entry.id, why=why, relevance=relevance, shared=shared
                )
                left[entry.kind] -= self._add(line, 0, 0, keep_free)

    def add_said(self, matches: list[Match]) -> None:
        block, ids, checksums, shown = self.block, self._ids, self._checksums, self._lines
        hidden_conversations = self._tail.hidden_conversations
        for relevance, at, memory_id, entry, why in matches:
            text = entry.line
            if len(text) >= block.room or memory_id in ids or entry.checksum in checksums:
                continue
            if (wording := text.rstrip(_FULL_STOPS)) in shown or entry.conversation in hidden_conversations:
                continue
            if entry.due:
                text += due_mark(date.fromordinal(entry.due), local_day(utc_now(), entry.timezone))
            if block.add(Line(text, entry.kind, memory_id, why, relevance), at, entry.place):
                checksums.add(entry.checksum)
                shown.add(wording)

    def _add(self, line: Line, at: float, place: int, keep_free: int) -> bool:
        if not self.block.add(line, at, place, keep_free):
            return False
        if line.id:
            self._ids.add(line.id)
        self._lines.add(line.text.rstrip(_FULL_STOPS))
        return True

    def _shows(self, text: str) -> bool:
        return text.rstrip(_FULL_STOPS) in self._lines
