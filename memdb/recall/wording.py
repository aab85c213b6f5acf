"""Which words of a query say what it is about, and how many of them a text holds.

The keyword index cannot tell. It knows the grammar of one language only, so to it "ist" and "der" are rare words.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache

from memdb.formats.scripts import HAN_AND_KANA, HANGUL, SOUTHEAST_ASIAN

# Of a longer query, this many words count: the first and the last.
_MOST_WORDS = 40
# A word is rare if the embedder spells it with this many more tokens than a long word that it knows.
_MORE_TOKENS, _KNOWN_WORD = 2, "international"

_UNSPACED = HAN_AND_KANA + HANGUL + SOUTHEAST_ASIAN
_RUN = re.compile(f"[{_UNSPACED}]+")
# To `\w`, the vowel signs of Indian scripts are no letters.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"
_WORD = re.compile(rf"{_LETTER}+(?:[-_./](?=\d){_LETTER}+)*")
_IS_LETTER = re.compile(_LETTER).match
_ACCENT = re.compile(r"[\u0300-\u036f]")
# Such as 88213, A-17 or v1.2, but not a small or round number, a price, a year, or 3rd.
_IDENTIFIER = re.compile(r"(?!(?:19|20)\d\ds?$|[\d./-]{1,3}$|\d+\.\d\d?$|\d+00$|\d{1,3}[a-z]+$).*\d")
# What inflection adds to a word in the languages of Europe. Only a few unrelated words differ by one of these alone.
_ENDINGS = "ing|ies|ied|ed|es|en|er|st|as|os|[aeiosty]|[аеиуыюя]|е[тм]|ит|о[ийм]"
_ENDING = re.compile(rf"(?<=\w{{3}})(?:{_ENDINGS})$")
_INFLECTED_END, _END = re.compile(f"(?:{_ENDINGS})?s?(?!{_LETTER})"), re.compile(f"(?!{_LETTER})")
_ENGLISH = re.compile(r"\b(?:the|what|which|who|where|when|why|how|my|you|did|does|(?:do|am|can) i|and|with)\b")
# The "I" of "How do I solder a pipe?" is anybody. What to recommend depends on who asks.
_PERSONAL = re.compile(
    r"\b(?:(?<!how do )(?<!how can )i|(?<!tell )me|my|we|our|you (?:said|told)|did you|recommend|suggest)\b"
)

# Pronouns, particles and question words, without accents. None is also a common English noun or name.
_GRAMMAR = frozenset(
    """
    a about after again all also am an and any anyone anything are as at be because been before being both but by can
    could d did didn do does doesn doing don each ever for from had has have having he her here him his how i if in into
    is isn it its just ll m many me mine more most much my myself no not now of off on or other our out over please re s
    she should so some someone something such t than that the their them then there these they this those to too up us
    ve very was we were what when where which while who whom whose why with would you your
    ask asked discuss discussed happen happened know mention mentioned recall remember remind said say talk talked tell
    told summarize summarise explain describe thank thanks hello hi hey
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
# These have so many senses that they count half.
_COMMON = frozenset(
    _ENDING.sub("", word)
    for word in """best call come day find first get give go good help kind last like long look make mean name need new
    old one people take thing think time type use want way will work world year""".split()  # noqa: SIM905
)


class Wording:
    """`count_tokens` is the embedder's tokenizer, which tells the words that it does not know."""

    def __init__(self, query: str, count_tokens: Callable[[str], int] | None) -> None:
        self._query, folded = query, _folded(query)
        words = [word for word in dict.fromkeys(_WORD.findall(folded)) if word not in _GRAMMAR]
        # In a script without spaces, each pair of characters stands for a word.
        runs = _RUN.findall(_UNSPACED_GRAMMAR.sub(" ", folded))
        pairs = dict.fromkeys(run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1)))
        self._pairs = _outer(list(pairs))
        self._codes = _outer([word for word in words if _IDENTIFIER.match(word)])
        self._stems = {_ENDING.sub("", word): word for word in _outer(words)}
        self._count = count_tokens and cache(count_tokens)
        self.words = _weight(self._stems) + len(self._pairs)
        self.is_english = bool(_ENGLISH.search(folded))
        self.is_personal = bool(_PERSONAL.search(folded))

    def share_in(self, text: str) -> tuple[float, str | None]:
        """The share of the query's words that the text holds, and one of them that is rare, such as a code."""
        folded = _folded(text)
        held = [stem for stem in self._stems if stem in folded and _holds(folded, stem, _INFLECTED_END)]
        unknown = filter(self._is_unknown, map(self._stems.__getitem__, held))
        rare = next((word for word in (*self._codes, *unknown) if _holds(folded, word)), None)
        return (_weight(held) + sum(pair in folded for pair in self._pairs)) / max(1, self.words), rare

    def is_a_name(self, texts: list[str]) -> bool:
        """Whether the query is about one name of one or two words, which some of the texts hold."""
        words = list(self._stems.values())
        if not 0 < len(words) == self.words <= 2:
            return False
        # A capital in a text may only start a sentence, so no other text may do without it.
        capital = all(_holds(self._query, word.title()) for word in words)
        return any(all(_holds(text, word.title()) for word in words) for text in texts) and (
            capital or not any(_holds(text, word) for text in texts for word in words)
        )

    def _is_unknown(self, word: str) -> bool:
        count = self._count
        return count is not None and word.isalpha() and count(word) >= count(_KNOWN_WORD) + _MORE_TOKENS


def _weight(stems: Iterable[str]) -> float:
    return sum(0.5 if stem in _COMMON else 1 for stem in stems)


def _outer(words: list[str]) -> list[str]:
    return words if len(words) <= _MOST_WORDS else words[: _MOST_WORDS // 2] + words[-_MOST_WORDS // 2 :]


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())))


def _holds(text: str, start: str, end: re.Pattern[str] = _END) -> bool:
    """Whether a word of the text starts and ends so. Compiling a pattern for each word would take far longer."""
    at = -1
    while (at := text.find(start, at + 1)) >= 0:
        if not (at and _IS_LETTER(text, at - 1)) and end.match(text, at + len(start)):
            return True
    return False
