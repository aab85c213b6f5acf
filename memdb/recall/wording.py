"""Which words of a query say what it is about, and how many of them a text holds.

The keyword index cannot tell. It knows the grammar of one language only, so to it "ist" and "der" are rare words.
"""

import re
import unicodedata
from collections.abc import Callable
from itertools import islice

_MOST_WORDS = 200
# An embedder that needs this many tokens to spell a word does not know it.
_UNKNOWN_FROM_TOKENS = 3

_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_SPACED_LETTER = rf"(?:[^\W_{_UNSPACED.pattern[1:-2]}]|[\u0900-\u0963\u0966-\u0dff])"
_WORD = re.compile(rf"{_SPACED_LETTER}+(?:[-_./](?=\d){_SPACED_LETTER}+)*")
_ACCENT = re.compile(r"[\u0300-\u036f]")
# Such as 88213, A-17 or v1.2, but not a small or round number, a year, or 3rd.
_IDENTIFIER = re.compile(r"(?!(?:19|20)\d\ds?$|[\d./-]{1,3}$|\d{1,2}\.\d\d$|\d+00$|\d{1,3}[a-z]+$).*\d")
# What inflection adds to a word in the languages of Europe. Only a few unrelated words differ by one of these alone.
_ENDINGS = "ing|ies|ied|ed|es|en|er|st|as|os|[aeiosty]|[аеиуыюя]|е[тм]|ит|о[йм]"
_ENDING = re.compile(rf"(?<=\w{{3}})(?:{_ENDINGS})$")

# Pronouns, particles and question words, without accents. None is also a common English noun or name.
_GRAMMAR = frozenset(
    """
    a about after again all also am an and any anyone anything are as at be because been before being both but by can
    could d did didn do does doesn doing don each ever for from had has have having he her here him his how i if in into
    is isn it its just ll m many me mine more most much my myself no not now of off on or other our out over please re s
    she should so some someone something such t than that the their them then there these they this those to too up us
    ve very was we were what when where which while who whom whose why with would you your
    ask asked discuss discussed happen happened know mention mentioned recall remember remind said say talk talked tell
    told
    auf aus bei bin das dem den der des die du ein eine einem einen einer es fur gegen gibt habe haben ich im ist kann
    mein meine meinem meinen meiner mich mir mit nach nicht sich sie sind und viele von wann warum welche welchem
    welchen welcher welches wer wie wir wird wo woher zu zum zur
    al como con cual cuales cuando cuanto cuantos de del donde el en esta estoy la las le lo los mi mis para por puedo
    que quien se su tengo tiene un una y yo
    ai au avec ce combien dans elle est et il j je l les ma mes mon ne ou pas pour pourquoi qu quand quel quelle qui
    quoi suis sur une
    che chi cosa da dell della di e gli ho mia mio perche qual quale quando quanto si sono
    em eu meu minha na o onde os quem tenho um uma
    een heb het hoe ik mijn waar waarom wanneer wat welk welke
    в где и как какая какие какои когда кто меня мне мое мои моя на не почему с у что это я
    """.split()  # noqa: SIM905
)
# The same for Chinese and Japanese. A pair of these, such as "my", is in texts about anything.
_UNSPACED_GRAMMAR = re.compile("[我你您他她它们的了吗呢吧啊是在有这那哪个什么怎样私何\u3040-\u309f]")
# These have so many senses that a text which shares one is seldom about the same thing.
_COMMON = (
    "best call come day find first get give go good help kind last like long look make mean name need new old one "
    "people take thing think time type use want way will work world year"
)


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())))


def _stem(word: str) -> str:
    return _ENDING.sub("", word)


_COMMON_STEMS = frozenset(map(_stem, _COMMON.split()))


class Wording:
    """`count_tokens` is the embedder's tokenizer, which tells the words that it does not know."""

    def __init__(self, query: str, count_tokens: Callable[[str], int] | None = None) -> None:
        folded = _folded(query)
        words = [word for word in dict.fromkeys(_WORD.findall(folded)) if word not in _GRAMMAR]
        # In a script without spaces, each pair of characters stands for a word.
        runs = _UNSPACED.findall(_UNSPACED_GRAMMAR.sub(" ", folded))
        pairs = dict.fromkeys(run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1)))
        if len(words) > _MOST_WORDS:
            words = words[: _MOST_WORDS // 2] + words[-_MOST_WORDS // 2 :]
        self._pairs = list(islice(pairs, _MOST_WORDS))
        self._weights = {stem: 0.5 if stem in _COMMON_STEMS else 1 for stem in map(_stem, words)}
        self._rare = [
            word
            for word in words
            if _IDENTIFIER.match(word)
            or (count_tokens and word.isalpha() and count_tokens(word) >= _UNKNOWN_FROM_TOKENS)
        ]
        self.words = len(self._weights) + len(self._pairs)

    def held_by(self, text: str) -> tuple[float, bool]:
        """The share of the query's words that the text holds, and whether one of them is rare, such as a code."""
        folded = _folded(text)
        held = sum(weight for stem, weight in self._weights.items() if _holds(folded, stem, f"(?:{_ENDINGS})?s?"))
        held += sum(pair in folded for pair in self._pairs)
        total = sum(self._weights.values()) + len(self._pairs)
        return held / (total or 1), any(_holds(folded, word) for word in self._rare)


def _holds(text: str, stem: str, ending: str = "") -> bool:
    return stem in text and bool(
        re.search(rf"{re.escape(stem)}(?<![a-z\d\u0370-\u052f]{re.escape(stem)}){ending}(?![a-z\d\u0370-\u052f])", text)
    )
