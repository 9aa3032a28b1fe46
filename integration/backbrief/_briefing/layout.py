"""The format of the cue index, a Redis hash that workers write and lua/read.lua reads.

A field's length tells what it holds:

    1 byte    the Totals
    2 bytes   a bucket of postings
    3 bytes   the memory with that number: an Entry, in MessagePack
    9 bytes   a memory's number by its id, or the next number of a conversation

A bucket is a run of big-endian 32-bit words. A word with the top bit set holds a term's key, and the
words up to the next such one are its postings: 7 bits of weight and a memory's number. A first posting
of weight 0 holds instead how many memories use the term themselves.
"""

from struct import Struct

import msgspec

from backbrief._records.memories import Kind
from backbrief_config import Settings

TOTALS_FIELD = b"t"
WEIGHT_STEPS = 24  # a posting's weight for a term weight of 1

# A number tells the script what it is scoring without a look at the entry.
FIRST_TURN = 4
FIRST_STATEMENT = 0xC00000  # facts, commitments, rules and episodes
FIRST_LESSON = 0xE00000
FIRST_PATTERN = 0xF00000
NUMBERS_END = 0x1000000

ENTRY_HEAD = Struct(">BBIBIBd")  # the start of an Entry, as far as the script reads it


class Entry(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """A memory as the reader needs it."""

    gist: int  # the same for repeats and echoes
    project: int  # a checksum of its name, or 0
    at: float  # seconds
    place: int  # orders the turns of one moment
    id: str
    kind: Kind
    line: str
    checksum: int  # of its text
    conversation: int  # a checksum of its name
    speaker: int  # the key of the speaker's first name, or 0
    prior: int  # in hundredths
    # These are left out where they do not apply.
    due: int = 0  # the ordinal of an open commitment's due date
    timezone: str | None = None  # where that date is counted
    terms: int = 0  # how many a pattern or a lesson has
    used: int = 0  # when a pattern or a lesson was last repeated


def index_lifetime_ms(settings: Settings) -> int:
    """How long an index that nobody uses stays in Redis."""
    return max(int(settings.idle_days * 86_400_000), 1)
