"""Writing a file whole or not at all."""

import codecs
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from memdb.formats.rows import File, check_file, is_binary


@contextmanager
def whole_file(name: File) -> Iterator[IO[str]]:
    """A text file that takes the place of `name` only if the block ends well. An open file is written as it is."""
    if not isinstance(name, str | os.PathLike):
        check_file(name, "write")
        yield codecs.getwriter("utf-8")(name) if is_binary(name) else name  # type: ignore[misc]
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
        raise OSError(error.errno, error.strerror, os.fspath(name)) from error
    finally:
        if draft.exists():
            draft.unlink()
