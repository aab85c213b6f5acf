"""Short ways to make texts and to read results."""

from memdb import Text

MODES = ["hybrid", "keyword", "vector", "exact"]


def keyed(**texts):
    return [Text(key=key, text=text) for key, text in texts.items()]


def numbered(count, start=0, text="note"):
    return [Text(key=f"k{n:05}", text=f"{text} w{n}", metadata={"n": n}) for n in range(start, start + count)]


def keys(results):
    """The keys of records or hits, in order."""
    return [getattr(result, "item", result).key for result in results]
