"""Reporting a model's failure without the keys and passwords that its library may have put in the message."""

import os
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from memdb.errors import MemdbError, ModelError

# An error page from a proxy can be any size.
MAX_CAUSE_CHARACTERS = 400
_SECRET_VARIABLES = ("OPENAI_API_KEY", "HF_TOKEN")
# Local servers take placeholders such as "x" or "none" for a key; hiding those would garble every message.
_SHORTEST_KEY = 6
_URL_PASSWORD = re.compile(r"://[^:/]*:(.+)@")
_SECRET_SHAPES = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=Bearer )[\w.+/=-]{8,}|\bsk-[\w*-]{8,}|(?<=[?&_]key=)[\w-]{16,}")


def redact(text: str) -> str:
    """`text` without configured keys, or anything shaped like a key or a URL's credentials."""
    passwords = _URL_PASSWORD.findall(os.environ.get("OPENAI_BASE_URL", ""))
    keys = [os.environ.get(variable, "").strip() for variable in _SECRET_VARIABLES]
    for secret in (*keys, *passwords, *map(unquote, passwords)):
        if len(secret) >= _SHORTEST_KEY:
            text = text.replace(secret, "***")
    return _SECRET_SHAPES.sub("***", text)


@contextmanager
def model_errors(what: str, advice: str = "") -> Iterator[None]:
    """Turn whatever a model's library raises into a `ModelError` that is safe to show."""
    try:
        yield
    except MemdbError:
        raise
    except Exception as error:
        cause = " ".join(redact(f"{type(error).__name__}: {error}").split())[:MAX_CAUSE_CHARACTERS].rstrip(".: ")
        # A traceback prints the cause too, so one that holds a secret is left out.
        printed = "".join(traceback.format_exception(error))
        safe = error if redact(printed) == printed else None
        raise ModelError(f"{redact(what)}: {cause}. {advice}".rstrip()) from safe
