"""What memdb reads from the environment, and the limits that it enforces."""

import os
from contextlib import suppress

from memdb.errors import InvalidInputError

MAX_KEY_CHARACTERS = 512
MAX_TEXT_BYTES = 16 * 2**20
MAX_METADATA_BYTES = 2**20
MAX_NESTING = 64
MAX_SCOPE_DEPTH = 32
MAX_K = 10_000
# The most that pgvector stores in one halfvec.
MAX_DIMENSIONS = 16_000


def configured_url() -> str | None:
    """`MEMDB_URL`, if it is set. An empty one is returned as it is, for the caller to refuse."""
    return os.environ.get("MEMDB_URL")


def embedded_allowed() -> bool:
    """Whether `MEMDB_EMBEDDED` lets memdb start a server of its own."""
    value = os.environ.get("MEMDB_EMBEDDED", "1").strip().lower()
    if value not in {"1", "true", "yes", "on", "0", "false", "no", "off"}:
        raise InvalidInputError(f"MEMDB_EMBEDDED must be 0 or 1, not {value!r}.")
    return value in {"1", "true", "yes", "on"}


def llm_model() -> str | None:
    """`MEMDB_LLM_MODEL`. Only this turns the endpoint's LLM on: a key in the environment may be another program's."""
    return os.environ.get("MEMDB_LLM_MODEL", "").strip() or None


def endpoint_timeout() -> float:
    """`MEMDB_LLM_TIMEOUT`: how many seconds each attempt waits for the OpenAI-compatible endpoint."""
    return bound("llm_timeout", None, 60)


def endpoint_backoff() -> float:
    """`MEMDB_LLM_BACKOFF`: how many seconds the pauses between one request's attempts may add up to."""
    # Twice the minute over which hosted quotas are counted, since other clients may share the quota.
    return bound("llm_backoff", None, 120)


def llm_window() -> int:
    """`MEMDB_LLM_WINDOW`: how many tokens the LLM takes, for a prompt and its reply together."""
    # Ollama's default. It cuts a longer prompt without saying so.
    return _whole_number("MEMDB_LLM_WINDOW", least=2048) or 4096


def embedding_batch() -> int | None:
    """`MEMDB_EMBEDDING_BATCH`: the most texts in one request to the endpoint."""
    return _whole_number("MEMDB_EMBEDDING_BATCH", least=1)


def embedding_window() -> int | None:
    """`MEMDB_EMBEDDING_WINDOW`: how many tokens of a text the endpoint's embedder takes."""
    return _whole_number("MEMDB_EMBEDDING_WINDOW", least=16)


def cache_bytes() -> int:
    """`MEMDB_CACHE_MB`: the memory that a process may use for copies of vectors."""
    megabytes = _whole_number("MEMDB_CACHE_MB", least=0)
    # The default holds eight sets of the default model at the size where a set gets an index instead.
    return 2**20 * (128 if megabytes is None else megabytes)


def bound(name: str, given: object, default: float) -> float:
    """The seconds that a wait may last: the argument `name`, else the variable MEMDB_NAME, else the default."""
    if given is None:
        name = f"MEMDB_{name.upper()}"
        given = os.environ.get(name, "").strip() or default
        with suppress(ValueError):
            given = float(given)
    if isinstance(given, bool) or not isinstance(given, int | float) or not 0 < given <= 86_400:
        raise InvalidInputError(f"{name} must be a number of seconds above 0, up to 86400, not {given!r}.")
    return given


def _whole_number(variable: str, *, least: int) -> int | None:
    value = os.environ.get(variable, "").strip()
    if value and not (value.isdecimal() and len(value) <= 6 and int(value) >= least):
        raise InvalidInputError(f"{variable} must be a whole number from {least} to 999999, not {value!r}.")
    return int(value) if value else None
