"""The format of the cue index, a Redis hash that workers write and lua/read.lua reads.

A field's length tells what it holds:

    1 byte    the Totals
    2 bytes   a bucket of postings
    3 bytes   the memory with that number: an ENTRY_HEAD for the script, then an Entry for the reader
    9 bytes   a memory's number by its id, or the next number of a conversation

A bucket is a run of big-endian 32-bit words. A word with the top bit set holds a term's key, and the
words up to the next such one are its postings: 7 bits of weight and a memory's number. A first posting
of weight 0 holds instead how many memories use the term themselves.
"""

from struct import Struct

import msgspec

from backbrief._records.memories import Kind

TOTALS_FIELD = b"t"
WEIGHT_STEPS = 24  # a posting's weight for a term weight of 1

# A number tells the script what it is scoring without a look at the entry.
FIRST_TURN = 4
FIRST_STATEMENT = 0xC00000  # facts, commitments, rules and episodes
FIRST_LESSON = 0xE00000
FIRST_PATTERN = 0xF00000
NUMBERS_END = 0x1000000

# Checksums of the text, of its gist, of the speaker and of the project; then the line's length, the
# day it was last used, its prior in hundredths and its count of terms.
ENTRY_HEAD = Struct(">IIIIHHBB")


class Entry(msgspec.Struct, array_like=True, gc=False):
    """A memory as the reader needs it."""

    id: str
    kind: Kind
    line: str
    at: int  # seconds
    conversation: int  # a checksum of its name
    due: int  # the ordinal of an open commitment's due date, or 0
