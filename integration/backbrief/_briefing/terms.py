"""Turns text into the terms that memories are indexed under and messages look up."""

import re
import threading
import unicodedata
from datetime import date
from functools import lru_cache
from zlib import crc32

import Stemmer  # type: ignore[import-not-found, unused-ignore]

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces, or endings joined to the word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # their vowel signs are marks, which \w leaves out
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]|[{_INDIC}])+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_IS_HAN = re.compile("[\u3400-\u9fff]").match
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u0652]")
_ASCII_TASK_TOKEN = re.compile(r"[a-z0-9_]+|[+#*/<>=%]")
_TASK_TOKEN = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[{_INDIC}])+|[+#*/<>=%]")
_MAX_WORD_CHARS = 40
_MAX_TASK_CHARS = 4000
_STEMS_KEPT = 8192

_STOP_WORDS = """
    a about above after again against all also am an and any are aren as at be because been before being
    below between both but by can cannot could couldn d did didn do does doesn doing don down during each
    else ever few for from further had hadn has hasn have haven having he her here hers herself him himself
    his how i if in into is isn it its itself just let ll m may me might more most much must my myself no
    nor not now of off on once only or other our ours ourselves out over own re s same shall she should
    shouldn so some such t than that the their theirs them themselves then there these they this those
    through to too under until up us ve very was wasn we were weren what when where which while who whom
    whose why will with would wouldn you your yours yourself yourselves
    hi hello hey thanks thank please ok okay yes yeah yep oh wow bye goodbye sure really
    的 了 是 我 你 他 她 它 们 吗 呢 吧 啊 在 有 和 也 都 就 不 这 那 个 什 么 什么 一 很 好 你好 谢 谢谢
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# The stemmer handles endings only. Questions use a verb's base form, and answers its past.
_IRREGULAR_FORMS = """
    ate:eat eaten:eat became:become began:begin begun:begin bought:buy broke:break broken:break
    brought:bring built:build came:come caught:catch children:child chose:choose chosen:choose drank:drink
    drawn:draw drew:draw driven:drive drove:drive feet:foot fell:fall felt:feel flew:fly flown:fly
    forgot:forget forgotten:forget fought:fight found:find gave:give given:give gone:go got:get gotten:get
    grew:grow grown:grow heard:hear held:hold kept:keep knew:know known:know led:lead lent:lend lost:lose
    made:make meant:mean men:man met:meet paid:pay ran:run rode:ride said:say sang:sing sat:sit saw:see
    seen:see sent:send slept:sleep sold:sell spent:spend spoke:speak spoken:speak stole:steal stolen:steal
    swam:swim taken:take taught:teach teeth:tooth thought:think threw:throw told:tell took:take went:go
    woke:wake women:woman won:win wore:wear worn:wear written:write wrote:write
"""
_BASE_FORMS = dict(pair.split(":") for pair in _IRREGULAR_FORMS.split())

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name: number for number, name in enumerate(_MONTH_NAMES.split(), 1)}
_MONTHS |= {name[:3]: number for name, number in _MONTHS.items()}
_ISO_DATE = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)")
_DAY = re.compile(r"(\d\d?)(?:st|nd|rd|th)?").fullmatch
_BEFORE_A_MONTH = frozenset(("in", "of", "during", "last", "since", "early", "late", "mid"))

_local = threading.local()  # a stemmer keeps state, so each thread has its own


def words_of(text: str) -> list[str]:
    """Without case or accents. A stretch of a script without spaces is one word."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _WORD.findall(_folded(text))


def terms_in(words: list[str]) -> list[str]:
    """Stems without stop words, in order and with repeats; character pairs where there are no spaces."""
    terms = []
    for word in words:
        if not word.isascii() and _IS_UNSPACED(word):
            terms += [piece for piece in _pieces(word) if piece not in STOP_WORDS]
        elif word not in STOP_WORDS:
            terms.append(_stem(word[:_MAX_WORD_CHARS]))
    return terms


def terms_of(text: str) -> list[str]:
    return terms_in(words_of(text))


def key_of(term: str) -> int:
    """The 31 bits that stand for a term in the cue index and in sparse vectors."""
    return crc32(term.encode()) >> 1


def task_key(text: str) -> str:
    """Equal for the same words in the same order. Signs count, so that C++ is not C#."""
    if text.isascii():
        return " ".join(_ASCII_TASK_TOKEN.findall(text.lower()))
    return " ".join(_TASK_TOKEN.findall(_folded(text)))


def task_term(text: str) -> str:
    """The term that only this very task has."""
    if len(text) > _MAX_TASK_CHARS:
        return f"task {crc32(text.encode(errors='ignore'))}"  # normalizing so much would hold up a request
    return f"task {task_key(text)}"


def date_terms(day: date) -> list[str]:
    """The terms of a memory from that day."""
    return _date_terms(day.year, day.month, day.day) + _date_terms(None, day.month, day.day)


def dates_named(text: str, words: list[str]) -> list[str]:
    """The terms for dates such as 2025-03-01, 1 March 2025, March 1st and "in March"."""
    terms = []
    if "-" in text:
        for year, month, day in _ISO_DATE.findall(text):
            terms += _date_terms(int(year), int(month), int(day))
    if _MONTHS.keys().isdisjoint(words):
        return terms
    padded = ["", "", *words, "", ""]
    for index, word in enumerate(words):
        if word not in _MONTHS:
            continue
        earlier, before, _, after, later = padded[index : index + 5]
        day = _DAY(after) or _DAY(earlier if before == "of" else before)
        year = next((int(w) for w in (after, later) if len(w) == 4 and w.isdecimal()), None)
        # "May" and "march" are also verbs.
        if day or year or before in _BEFORE_A_MONTH:
            terms += _date_terms(year, _MONTHS[word], int(day[1]) if day else None)
    return terms


@lru_cache(_STEMS_KEPT)
def _stem(word: str) -> str:
    try:
        stemmer = _local.stemmer
    except AttributeError:
        stemmer = _local.stemmer = Stemmer.Stemmer("english", 0)
    stem: str = stemmer.stemWord(_BASE_FORMS.get(word, word))
    return stem


def _date_terms(year: int | None, month: int, day: int | None) -> list[str]:
    in_month = f"date {year or ''}-{month}"
    return [in_month, f"{in_month}-{day}"] if day else [in_month]


def _folded(text: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold()


def _pieces(stretch: str) -> list[str]:
    pairs = [stretch[index : index + 2] for index in range(len(stretch) - 1)]
    # One Han character is often a whole word.
    return pairs + [character for character in stretch if _IS_HAN(character) or not pairs]
