"""Decides which of the lines that Redis returned go into a briefing."""

from dataclasses import dataclass
from datetime import date
from itertools import zip_longest

from backbrief._briefing.briefing import Briefing, Line, Reason
from backbrief._briefing.layout import NUMBERS_END, Entry
from backbrief._briefing.lines import OVERDUE
from backbrief._briefing.parts import checksum, entry_of
from backbrief._briefing.query import REASONS, Found, Match, message_terms
from backbrief._briefing.render import INSTRUCTIONS, NOTICES, Block
from backbrief._briefing.tail import Tail, memories_of, read_tail
from backbrief._records.base import utc_now
from backbrief._records.memories import MemoryRecord
from backbrief._records.standing import StandingLine

MAX_LESSONS = 3

_SEPARATOR_CHARS = 2
_SHORTEST_LINE = 24
_TAIL_MEMORIES = 96


@dataclass(slots=True)
class Request:
    message: str
    budget_chars: int
    project: str | None
    conversation: str | None
    recall_limit: int
    held: list[int]
    instructions: str | None


def compose(request: Request, found: Found, pooled: list[Match]) -> Briefing:
    tail = read_tail(found.tail)
    state = "known" if found.state == "empty" and tail.has_text() else found.state
    instructions = INSTRUCTIONS if request.instructions is None else request.instructions
    preamble = f"{instructions}\n" if instructions else ""

    earlier, taught_here = _standing_lines(request, found.standing, tail)
    # Nothing that depends on the message or the state may touch the standing part.
    standing_text, standing = _standing_part(earlier, request.budget_chars // 3 - len(preamble))
    if standing_text:
        standing_text, preamble = preamble + standing_text, ""

    room = request.budget_chars - (len(standing_text) + _SEPARATOR_CHARS if standing_text else 0)
    notice = NOTICES.get(state, "")
    if len(notice) > room:
        notice = ""
    recall = _Recall(room - len(preamble) - (len(notice) + 1 if notice else 0), standing, tail)
    recall.fill(request, taught_here, found.matches, pooled)
    recall_text, recalled = recall.block.render()
    if recall_text:
        recall_text = preamble + recall_text + (f"\n{notice}" if notice else "")
    return Briefing(state, (*standing, *recalled), standing_text, recall_text or notice)


def _standing_lines(
    request: Request, lines: list[StandingLine], tail: Tail
) -> tuple[list[StandingLine], list[StandingLine]]:
    """Those from before this conversation, and those that it taught."""
    if request.project:
        lines = [line for line in lines if line.project in (None, request.project)]
    if tail.hidden or tail.hidden_conversations:
        lines = [
            line
            for line in lines
            if line.id not in tail.hidden
            and checksum(line.conversation or "") not in tail.hidden_conversations
        ]
    if (here := request.conversation) is None:
        return lines, []
    return [line for line in lines if line.conversation != here], [
        line for line in lines if line.conversation == here
    ]


def _standing_part(lines: list[StandingLine], budget: int) -> tuple[str, list[Line]]:
    """The kinds take turns, so that many facts leave room for a rule."""
    by_kind: dict[str, list[StandingLine]] = {}
    for line in lines:
        by_kind.setdefault(line.kind, []).append(line)
    block = Block(budget)
    for one_of_each in zip_longest(*by_kind.values()):
        for line in one_of_each:
            if line and len(line.text) < block.room:
                block.add(Line(text=line.text, kind=line.kind, id=line.id, why="standing"))
        if block.room < _SHORTEST_LINE:
            break
    return block.render()


class _Recall:
    """Fills the recall part. Each source but the last leaves a share of the room to those after it."""

    def __init__(self, budget: int, standing: list[Line], tail: Tail) -> None:
        self.block = Block(budget)
        self._tail = tail
        self._shown_ids = {line.id for line in standing} | tail.hidden
        self._shown_texts = {line.text for line in standing}

    def fill(
        self, request: Request, taught_here: list[StandingLine], matches: list[Match], pooled: list[Match]
    ) -> None:
        unplaced = self._add_waiting(_waiting_memories(request, self._tail), self.block.room * 3 // 5)
        keep_free = self.block.room * 3 // 4
        for line in taught_here:
            self._add(Entry(line.id, line.kind, line.text, 0, 0, 0), "this conversation", keep_free=keep_free)

        advice = 0
        while advice < len(matches) and matches[advice].entry.kind in ("pattern", "lesson"):
            advice += 1
        if advice or pooled:
            keep_free = self.block.room // 3 if advice < len(matches) else 0
            self._add_advice(matches[:advice], pooled, request.recall_limit, keep_free)

        for match in matches[advice:]:
            if len(match.entry.line) < self.block.room:
                self._add(match.entry, REASONS[match.reason], match.number, match.relevance)
        self._add_waiting(unplaced, 0)

    def _add_waiting(
        self, memories: list[tuple[int, MemoryRecord]], keep_free: int
    ) -> list[tuple[int, MemoryRecord]]:
        """Returns those that found no room."""
        return [
            (place, memory)
            for place, memory in memories
            if min(len(memory.text), 600) > self.block.room - keep_free
            or not self._add(entry_of(memory), "just saved", place, keep_free=keep_free)
        ]

    def _add_advice(self, own: list[Match], pooled: list[Match], recall_limit: int, keep_free: int) -> None:
        left = {"pattern": recall_limit, "lesson": MAX_LESSONS}
        # The pool holds a copy of the space's own advice too, under the same id.
        own_ids = {match.entry.id for match in own}
        offers = [(match, False) for match in own]
        offers += [(match, True) for match in pooled if match.entry.id not in own_ids]
        for match, shared in sorted(offers, key=lambda offer: -offer[0].relevance):
            entry, why = match.entry, REASONS[match.reason]
            if left.get(entry.kind):
                labels = ([why] if entry.kind == "pattern" else []) + (["shared"] if shared else [])
                text = f"[{', '.join(labels)}] {entry.line}" if labels else entry.line
                ranked = Entry(entry.id, entry.kind, text, 0, entry.conversation, 0)
                left[entry.kind] -= self._add(ranked, why, 0, match.relevance, keep_free, shared)

    def _add(
        self,
        entry: Entry,
        why: Reason,
        place: int = 0,
        relevance: float = 0,
        keep_free: int = 0,
        shared: bool = False,
    ) -> bool:
        text = entry.line
        if entry.id in self._shown_ids or text in self._shown_texts:
            return False
        if entry.conversation in self._tail.hidden_conversations and why != "just saved":
            return False
        if entry.due and date.fromordinal(entry.due) < utc_now().date():
            text += OVERDUE
        line = Line(text=text, kind=entry.kind, id=entry.id, why=why, relevance=relevance, shared=shared)
        if not self.block.add(line, entry.at, place, keep_free):
            return False
        if entry.id:
            self._shown_ids.add(entry.id)
        self._shown_texts.add(entry.line)
        return True


def _waiting_memories(request: Request, tail: Tail) -> list[tuple[int, MemoryRecord]]:
    """With each one's place in time. They have no cues yet, so shared words come first, then the newest."""
    if not tail.waiting:
        return []
    held = set(request.held)
    memories = []
    for age, item in enumerate(tail.waiting):
        if not request.project or item.project in (None, request.project):
            first = 2 * NUMBERS_END - age * 0x10000
            memories += [
                (first + offset, memory)
                for offset, memory in enumerate(memories_of(item))
                if checksum(memory.text) not in held
            ]
        if len(memories) >= _TAIL_MEMORIES:
            break
    if sum(len(memory.text) for _, memory in memories) > request.budget_chars // 6:
        terms = message_terms(request.message)

        def shared_terms(placed: tuple[int, MemoryRecord]) -> int:
            # A stem is nearly always the start of its word, and searching is cheaper than stemming.
            return sum(map(placed[1].text.lower().__contains__, terms))

        memories.sort(key=shared_terms, reverse=True)
    return memories
