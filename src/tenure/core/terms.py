"""Text as search terms, alike for every index."""

import re
import unicodedata

import Stemmer  # type: ignore[import-not-found]

VERSION = 3  # raise it with any change to what `terms` returns: stored indexes then rebuild

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"  # Thai, kana, Han and Hangul
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # whose vowel signs are no letters to a regular expression
# These ranges are slow to compile, and most texts need none of them.
_WORD, _ASCII_WORD = rf"([{_UNSPACED}]+)|[{_INDIC}]+|[^\W_{_UNSPACED}]+", r"()[^\W_]+"
_UNSPACED_RUN = f"[{_UNSPACED}]{{2,}}"
# Accents, and the vowel points of Hebrew and Arabic.
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]")
_STOP = frozenset(
    re.findall(
        r"\w+",
        """a about an and any are as at be been but by can could d did do does for from had has have he her him his how
        i if in into is it its ll m me my of on or our re s she so t than that the their them then there these they
        this those to us ve was we were what when where which who whom why will with would you your""",
    )
)
_IRREGULAR = dict(
    re.findall(
        r"(\w+):(\w+)",
        """ate:eat became:become began:begin begun:begin bought:buy broke:break broken:break brought:bring built:build
        came:come caught:catch children:child chose:choose chosen:choose drawn:draw drew:draw driven:drive drove:drive
        eaten:eat felt:feel flew:fly flown:fly forgot:forget found:find gave:give given:give gone:go got:get gotten:get
        grew:grow grown:grow heard:hear held:hold kept:keep knew:know known:know lost:lose made:make men:man met:meet
        paid:pay ran:run said:say sang:sing saw:see seen:see sent:send slept:sleep sold:sell spent:spend spoke:speak
        swam:swim taken:take taught:teach thought:think told:tell took:take went:go women:woman won:win wore:wear
        written:write wrote:write""",
    )
)


def terms(text: str) -> list[str]:
    """Stems without case, accents or stop words. A script without spaces gives overlapping pairs of characters."""
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())))
    words: list[str] = []
    for found in re.finditer(_ASCII_WORD if plain.isascii() else _WORD, plain):
        if run := found[1]:
            words += [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
        elif found[0] not in _STOP:
            words.append(_IRREGULAR.get(found[0], found[0]))
    return list(Stemmer.Stemmer("english", 0).stemWords(words))  # one for each call: threads cannot share it


def ideographs(text: str) -> list[str]:
    """Han characters that `terms` gives only in pairs. One may be a word, and so a query."""
    return [each for run in re.findall(_UNSPACED_RUN, text) for each in run if "\u3400" <= each <= "\u9fff"]
