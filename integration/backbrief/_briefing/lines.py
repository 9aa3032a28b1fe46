"""The one line that stands for a memory in a briefing."""

import re
from datetime import date, datetime
from zoneinfo import ZoneInfo

from backbrief._records.memories import MemoryRecord

FENCE = "memory"

_TEXT_CHARS = 700
_TASK_CHARS = 200
_OUTPUT_CHARS = 400
_NAME_CHARS = 40
_APPROACH_CHARS = 160

# Controls, halves of surrogate pairs, and characters that hide or reorder text. Joiners are spelling.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u202a-\u202e\u2060-\u2069\ud800-\udfff\ufeff"
    "\U000e0000-\U000e007f]"
)
_FENCE_TAG = re.compile(rf"[<\uff1c\ufe64](?=[\W_]{{0,8}}{FENCE})", re.IGNORECASE)
_ENDS_A_NAME = re.compile(r"[:\[\]()]")


def flatten(text: str, limit: int = _TEXT_CHARS) -> str:
    """Text that stays on its line and cannot pass for the fence."""
    text = text[: limit * 8]
    if not text.isprintable():
        text = _INVISIBLE.sub("", text)
    text = " ".join(text.split())
    if "<" in text or not text.isascii():
        text = _FENCE_TAG.sub("&lt;", text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def local_day(moment: datetime, timezone: str | None) -> date:
    if timezone:
        try:
            return moment.astimezone(ZoneInfo(timezone)).date()
        except (KeyError, ValueError, OSError, OverflowError):
            pass  # a zone that this machine does not know must not cost the line
    return moment.date()


def day_of(memory: MemoryRecord) -> date:
    """The date on the speaker's own calendar."""
    return local_day(memory.at, memory.timezone)


def open_due_date(memory: MemoryRecord) -> date | None:
    return memory.due if memory.status not in ("done", "dropped") else None


def line_of(memory: MemoryRecord, today: date | None = None) -> str:
    """`2025-03-01 Ana: text`. A commitment is marked due or overdue only when `today` is given."""
    notes = [] if memory.current else ["outdated, no longer holds"]
    text = flatten(memory.text, _OUTPUT_CHARS if memory.kind == "pattern" else _TEXT_CHARS)
    if memory.kind == "commitment":
        notes.append(memory.status or "open")
        if memory.due:
            notes.append(f"due {memory.due}")
    elif memory.kind == "pattern":
        if memory.score is not None:
            notes.append(f"score {round(memory.score, 1):g}/10")
        tools = flatten(", ".join(memory.approach), _APPROACH_CHARS)
        task = flatten(memory.task or "", _TASK_CHARS)
        text = f"Task: {task} | " + (f"Tools: {tools} | " if tools else "") + f"Result: {text}"
    elif memory.kind == "lesson" and (times := len(memory.sources)) > 1:
        notes.append(f"seen {times} times")
    line = f"{day_of(memory)} {_who(memory)}" + (f" ({', '.join(notes)})" if notes else "") + f": {text}"
    due = open_due_date(memory)
    return line + due_mark(due, today) if due and today else line


def due_mark(due: date, today: date) -> str:
    return " [overdue]" if due < today else " [due today]" if due == today else ""


def _who(memory: MemoryRecord) -> str:
    if memory.speaker and (name := flatten(_ENDS_A_NAME.sub(" ", memory.speaker), _NAME_CHARS)):
        return name
    return memory.role or {"episode": "summary", "pattern": "agent", "lesson": "agent"}.get(
        memory.kind, "note"
    )
