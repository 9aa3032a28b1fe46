"""The one Redis call of a read, and its reply."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from backbrief._briefing.briefing import State
from backbrief._briefing.layout import Entry, index_lifetime_ms
from backbrief._briefing.parts import PART_CHARS, checksum, parts_of
from backbrief._briefing.terms import dates_named, key_of, task_term, terms_in, terms_of, words_of
from backbrief._errors import Unavailable
from backbrief._records.standing import StandingLine
from backbrief._redis.keys import space_key
from backbrief._redis.scripts import Call, Script
from backbrief_config import Settings

# These bound the script's work, whatever the message. A long message has its point at one of its ends.
MAX_TERMS = 48
_END_CHARS = 1000
_MAX_HELD = 512
_MAX_HELD_MATCHES = 40
_HELD_LINE_CHARS = 60
_MAX_PATTERNS = 100
_MAX_BUDGET_CHARS = 1_000_000

# These can matter in a question, but a message of nothing else asks for nothing.
_SMALL_TALK = frozenset(
    terms_of(
        "afternoon ahead alright awesome cheers continue cool evening fine go good got great haha hmm later "
        "lol lot morning next nice night nope perfect right see sorry sounds today welcome well"
    )
)

_READ = Script("read")
_OPTIONS = struct.Struct(">IIBB")
_KEY_FLAG = 1 << 31


@dataclass(slots=True)
class Query:
    """What a briefing is asked for."""

    terms: list[str]
    keys: list[int]
    task: int  # the key of the message as a task
    held: list[int]  # checksums of what the model's input holds
    budget_chars: int
    standing: bool
    project: str | None
    conversation: str | None
    recall_limit: int
    instructions: str | None
    more_held: bool = False  # a Session will add history that `held` does not have yet


class Found(NamedTuple):
    state: State  # "empty" does not count the tail
    standing: list[StandingLine]
    scores: list[int]
    entries: list[Entry | None]  # one for each score
    tail: list[bytes]  # events, newest first


_decode_candidates = msgspec.msgpack.Decoder(tuple[list[int], list[Entry | None]]).decode
_decode_standing = msgspec.msgpack.Decoder(list[StandingLine]).decode


def query_for(
    message: str,
    *,
    budget_chars: int = 6000,
    standing: bool = True,
    project: str | None = None,
    conversation: str | None = None,
    recall_limit: int = 3,
    held: Iterable[str] = (),
    instructions: str | None = None,
) -> Query:
    if not isinstance(message, str):
        raise TypeError(f"a briefing's message must be a string, not {type(message).__name__}")
    for name, value in (("budget_chars", budget_chars), ("recall_limit", recall_limit)):
        if not isinstance(value, int) or value < 0:
            raise ValueError(f"{name} must be a whole number of 0 or more, not {value!r}")
    terms = message_terms(message)
    return Query(
        terms=terms,
        keys=[key_of(term) for term in terms],
        task=key_of(task_term(message)),
        held=held_checksums(held),
        budget_chars=budget_chars,
        standing=standing,
        project=project,
        conversation=conversation,
        recall_limit=recall_limit,
        instructions=instructions,
    )


def message_terms(message: str) -> list[str]:
    if len(message) > 2 * _END_CHARS:
        message = f"{message[:_END_CHARS]} {message[-_END_CHARS:]}"
    words = words_of(message)
    terms = terms_in(words) + dates_named(message, words)
    if _SMALL_TALK.issuperset(terms):
        return []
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


def read_call(settings: Settings, space: str, query: Query, *, advice_only: bool = False) -> Call:
    keys = [key | _KEY_FLAG for key in (*query.keys, query.task)]
    # What the model holds matches its own conversation best, and is then skipped: ask for more.
    held = _MAX_HELD_MATCHES if query.more_held else min(len(query.held), _MAX_HELD_MATCHES)
    wanted_chars = query.budget_chars + held * _HELD_LINE_CHARS
    options = _OPTIONS.pack(
        0 if advice_only else min(wanted_chars, _MAX_BUDGET_CHARS),
        checksum(query.project) if query.project else 0,
        min(query.recall_limit, _MAX_PATTERNS),
        bool(query.standing and not advice_only),
    )
    life = index_lifetime_ms(settings)
    return Call(_READ, space_key(space), (struct.pack(f">{len(keys)}I", *keys), options, life))


def parse_reply(reply: Any, space: str) -> Found:
    # A connection that two processes share hands out other callers' replies.
    if not isinstance(reply, list) or len(reply) < 4 or reply[0] != space.encode():
        raise Unavailable("Redis answered for another space: check any proxy between it and the agent")
    _, state, standing, candidates, *tail = reply
    scores, entries = _decode_candidates(candidates) if candidates else ([], [])
    return Found(state.decode(), _decode_standing(standing) if standing else [], scores, entries, tail)
