"""Writing a file whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def whole_file(name: str) -> Iterator[TextIO]:
    """A text file that takes the place of `name` only if the block ends well. `-` is standard output.

    click's atomic files are put in place even after a failure.
    """
    if name == "-":
        yield sys.stdout
        return
    if Path(name).exists() and not Path(name).is_file():
        # A pipe or a device must be written to, not replaced.
        with Path(name).open("w", encoding="utf-8", newline="\n") as stream:
            yield stream
        return
    path = Path(name).resolve()
    draft = path.with_name(f".memdb-{secrets.token_hex(8)}.part")
    try:
        with draft.open("x", encoding="utf-8", newline="\n") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from error
    finally:
        if draft.exists():
            draft.unlink()
