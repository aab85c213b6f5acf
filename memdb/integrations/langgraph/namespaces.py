"""How a namespace and an item's key make a record's key, and listing namespaces from those keys.

The item "diet" in ("users", "alice") has the key "users alice  diet": each label ends in a space, and one more space
ends the namespace. A space sorts before every character of an escaped label, so keys sort as their namespaces do.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from urllib.parse import unquote

from langgraph.store.base import InvalidNamespaceError, ListNamespacesOp, MatchCondition

from memdb import InvalidInputError, Texts
from memdb.settings import MAX_KEY_CHARACTERS

Namespace = tuple[str, ...]

# Escaping the percent sign and all that sorts before it keeps the order of labels.
_ESCAPED = re.compile(r"[\x00-%]")
# One read passes over several small namespaces, and wastes little on a large one.
_KEYS_PER_READ = 16


def prefix_of(namespace: Sequence[str]) -> str:
    """What the keys in this namespace, and in those below it, start with."""
    if isinstance(namespace, str) or not all(isinstance(label, str) and label for label in namespace):
        raise InvalidNamespaceError(f"A namespace must be a tuple of strings, none empty, not {namespace!r:.100}.")
    return "".join(_ESCAPED.sub(lambda found: f"%{ord(found[0]):02X}", label) + " " for label in namespace)


def join_key(namespace: Namespace, key: str) -> str:
    if len(joined := f"{prefix_of(namespace)} {key}") > MAX_KEY_CHARACTERS:
        raise InvalidInputError(
            f"The namespace and key {joined[:60]!r}... take {len(joined):,} characters together; "
            f"the limit is {MAX_KEY_CHARACTERS}. Use a shorter key, such as a hash."
        )
    return joined


def split_key(joined: str) -> tuple[Namespace, str]:
    labels, _, key = joined.partition("  ")
    return tuple(map(unquote, labels.split(" "))), key


def list_namespaces(texts: Texts, op: ListNamespacesOp) -> list[Namespace]:
    """The namespaces that hold an item, in order. It skips from each to the next, and stops when it has enough."""
    conditions = op.match_conditions or ()
    prefix = next((condition.path for condition in conditions if condition.match_type == "prefix"), ())
    fixed = tuple(takewhile(lambda label: label != "*", prefix))

    def found() -> Iterator[Namespace]:
        start, end = prefix_of(fixed), _after(prefix_of(fixed))
        while True:
            where = {"key": {"$gte": start, "$lt": end}}
            keys = [text.key for text in texts.scan(where, limit=_KEYS_PER_READ)]
            for key in keys:
                if key < start:
                    continue
                namespace, _ = split_key(key)
                start = _after(key[: key.find("  ") + 2]) if "  " in key else key + "\x01"
                if "  " in key and all(_matches(namespace, condition) for condition in conditions):
                    yield namespace[: op.max_depth]
                    if op.max_depth is not None and len(namespace) >= op.max_depth:
                        start = _after(prefix_of(namespace[: op.max_depth]))
            if len(keys) < _KEYS_PER_READ:
                return

    return list(islice(found(), op.offset, op.offset + op.limit))


def _after(prefix: str) -> str:
    """A string that sorts after every key with this prefix, and before the keys that follow those."""
    return prefix[:-1] + "!" if prefix else "\U0010ffff" * MAX_KEY_CHARACTERS


def _matches(namespace: Namespace, condition: MatchCondition) -> bool:
    path = condition.path
    labels = namespace[: len(path)] if condition.match_type == "prefix" else namespace[len(namespace) - len(path) :]
    return len(namespace) >= len(path) and all(want in ("*", label) for want, label in zip(path, labels, strict=True))
