"""The one Redis call of a read, and its reply."""

import struct
import time
from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import msgspec

from backbrief._briefing.briefing import Reason, State
from backbrief._briefing.layout import Entry
from backbrief._briefing.parts import PART_CHARS, checksum, parts_of
from backbrief._briefing.terms import dates_named, key_of, task_term, terms_in, words_of
from backbrief._errors import Unavailable
from backbrief._records.standing import StandingLine
from backbrief._redis.keys import space_key
from backbrief._redis.scripts import Call, Script
from backbrief_config import Settings

# These bound the script's work, whatever the message. A long message has its point at one of its ends.
MAX_TERMS = 48
_END_CHARS = 1000
_MAX_TASK_CHARS = 8000
_MAX_HELD = 512
_MAX_PATTERNS = 100
_MAX_BUDGET_CHARS = 1_000_000

REASONS: tuple[Reason, ...] = ("match", "neighbour", "same task", "adapt")

_READ = Script("read")
_OPTIONS = struct.Struct(">IIIHBB")
_KEY_FLAG = 1 << 31
_SECONDS_A_DAY = 86_400


class Match(msgspec.Struct, array_like=True, gc=False):
    entry: Entry
    number: int
    relevance: float
    reason: int  # an index into REASONS


class Found(NamedTuple):
    state: State  # "empty" does not count the tail
    standing: list[StandingLine]
    matches: list[Match]  # patterns, lessons, then the rest; each best first
    tail: list[bytes]  # events, newest first


_decode_matches = msgspec.msgpack.Decoder(list[Match]).decode
_decode_standing = msgspec.msgpack.Decoder(list[StandingLine]).decode


def message_terms(message: str) -> list[str]:
    if len(message) > 2 * _END_CHARS:
        message = f"{message[:_END_CHARS]} {message[-_END_CHARS:]}"
    words = words_of(message)
    terms = terms_in(words) + dates_named(message, words)
    if len(distinct := list(dict.fromkeys(terms))) <= MAX_TERMS:
        return distinct
    last = list(dict.fromkeys(reversed(terms)))[: MAX_TERMS // 2]
    return list(dict.fromkeys(last + distinct))[:MAX_TERMS]


def held_checksums(held: Iterable[str]) -> list[int]:
    """Of the newest texts, cut as their turns are."""
    checksums = []
    for text in list(held)[-_MAX_HELD:]:
        if len(text) <= PART_CHARS:
            checksums.append(checksum(text.strip()))
        else:
            checksums += map(checksum, parts_of(text))
    return checksums[-_MAX_HELD:]


def read_call(
    settings: Settings,
    space: str,
    message: str,
    *,
    budget_chars: int,
    standing: bool,
    project: str | None,
    recall_limit: int,
    held: list[int],
) -> Call:
    task = key_of(task_term(message[:_MAX_TASK_CHARS]))
    keys = [key_of(term) | _KEY_FLAG for term in message_terms(message)]
    keys.append(task | _KEY_FLAG)
    options = _OPTIONS.pack(
        min(budget_chars, _MAX_BUDGET_CHARS),
        checksum(project) if project else 0,
        task,
        int(time.time()) // _SECONDS_A_DAY,
        min(recall_limit, _MAX_PATTERNS),
        standing,
    )
    life = max(int(settings.idle_days * _SECONDS_A_DAY * 1000), 1)
    return Call(_READ, space_key(space), (_packed(keys), _packed(held), options, life))


def parse_reply(reply: Any, space: str) -> Found:
    # A connection that two processes share hands out other callers' replies.
    if not isinstance(reply, list) or len(reply) < 5 or reply[0] != space.encode():
        raise Unavailable("Redis answered for another space: check any proxy between it and the agent")
    _, state, standing, matches, count, *tail = reply
    return Found(
        cast(State, state.decode()),
        _decode_standing(standing) if standing else [],
        _decode_matches(b"\xdc" + count.to_bytes(2) + matches) if count else [],
        tail,
    )


def _packed(numbers: list[int]) -> bytes:
    return struct.pack(f">{len(numbers)}I", *numbers)
