"""Telling that two facts have the same text, topic or entity."""

import re
import unicodedata

from memdb.engine import values
from memdb.engine.kind import text_hash
from memdb.errors import InvalidInputError
from memdb.records import Fact

# NFC sorts a run of combining marks in quadratic time. As in Unicode's stream-safe format, U+034F cuts it every 30.
_MAYBE_MARKS = re.compile(r"[^\w\s\x00-\u02ff]{30}")
# Folding can lengthen a topic, and this many characters always fit an entry of an index.
_FOLDED_TOPIC = 640


def _folded(text: str) -> str:
    """NFKC would also equate 10² with 102."""
    return " ".join(unicodedata.normalize("NFC", text.casefold()).split())


def sameness(text: str) -> str:
    """Equal for texts that differ only in case and spacing."""
    cut = _MAYBE_MARKS.sub("\\g<0>\u034f", values.clean_text(text, "text").casefold())
    return text_hash(_folded(cut)).hex()


def folded_topic(topic: object) -> str:
    """Equal for topics that differ only in case and spacing. It never starts with a space."""
    return _folded(values.clean_key(topic, "topic"))[:_FOLDED_TOPIC]


def folded_entity(name: object) -> str:
    """Equal for names that differ only in case and spacing."""
    if not (folded := _folded(values.clean_key(name, "An entity's name"))):
        raise InvalidInputError("An entity's name cannot be blank.")
    return folded


def lineage_of_key(key: str) -> str:
    return f" {key}"


def lineage(fact: Fact) -> str:
    """What joins a fact to those that it has replaced."""
    return lineage_of_key(fact.key) if fact.topic is None else folded_topic(fact.topic)


def with_topic(text: str, topic: str | None) -> str:
    """The same as memdb.with_topic in SQL."""
    return text if topic is None else f"{topic}: {text}"
