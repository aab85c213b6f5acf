"""Files that hold users' data: only their owner can read them, and each failure is a `FileError` with the path."""

import codecs
import io
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from memdb.errors import FileError, InvalidInputError, MemdbError

# A path, or a file that is open in text or binary mode.
File = str | os.PathLike[str] | IO[Any]


class _ClosedPipeError(FileError, BrokenPipeError):
    """Still a BrokenPipeError, at which a program whose output goes to `head` stops without a message."""


@contextmanager
def file_errors(name: object) -> Iterator[None]:
    """Raise a failure of the file `name` as a `FileError`."""
    try:
        yield
    except (MemdbError, UnicodeDecodeError):
        raise
    except (OSError, ValueError) as error:  # ValueError: a NUL in the path, or a closed file
        kind = _ClosedPipeError if isinstance(error, BrokenPipeError) else FileError
        raise kind(getattr(error, "errno", None), getattr(error, "strerror", None) or str(error), str(name)) from error


def check_file(file: object, method: str) -> None:
    if not hasattr(file, method):
        raise InvalidInputError(f"file must be a path or an open file, not {type(file).__name__}.")


def is_binary(file: IO[Any]) -> bool:
    return isinstance(file, io.RawIOBase | io.BufferedIOBase) or "b" in str(getattr(file, "mode", ""))


@contextmanager
def whole_file(file: File) -> Iterator[Callable[[str], None]]:
    """A function that writes text. A path gets its new contents only if the block ends well."""
    name = os.fspath(file) if isinstance(file, str | os.PathLike) else getattr(file, "name", "The open file")

    def write(text: str) -> None:
        with file_errors(name):
            stream.write(text)

    with ExitStack() as opened:
        with file_errors(name):
            stream = opened.enter_context(_stream_to(file))
        yield write
        with file_errors(name):
            opened.close()


@contextmanager
def _stream_to(file: File) -> Iterator[Any]:
    if not isinstance(file, str | os.PathLike):
        check_file(file, "write")
        yield codecs.getwriter("utf-8")(file) if is_binary(file) else file
    elif Path(file).exists() and not Path(file).is_file():
        # A pipe or a device must be written to, not replaced.
        with _closing(Path(file).open("w", encoding="utf-8", newline="\n")) as stream:
            yield stream
    else:
        path = Path(os.path.realpath(file))
        descriptor, draft = tempfile.mkstemp(".part", ".memdb-", path.parent)  # with mode 0600
        try:
            with _closing(os.fdopen(descriptor, "w", encoding="utf-8", newline="\n")) as stream:
                yield stream
                stream.flush()
                os.fsync(descriptor)
            # A file that is replaced keeps its mode, unless that would now apply to another group.
            if path.exists() and path.stat().st_gid == Path(draft).stat().st_gid:
                shutil.copymode(path, draft)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)


@contextmanager
def _closing(stream: IO[str]) -> Iterator[IO[str]]:
    """Closing repeats a write that failed, and that second error would hide the first."""
    try:
        yield stream
        stream.close()
    finally:
        with suppress(OSError):
            stream.close()


class TemporaryRows:
    """JSON values that wait in a private temporary file, so that memory does not grow with their number."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def append(self, value: object) -> None:
        with file_errors(tempfile.tempdir):
            # Flushed, so that a full disk shows here, and not in the transaction that reads the values.
            print(json.dumps(value), file=self._file, flush=True)

    def __iter__(self) -> Iterator[Any]:
        with file_errors(tempfile.tempdir):
            self._file.seek(0)
            yield from map(json.loads, iter(self._file.readline, ""))


@contextmanager
def temporary_rows() -> Iterator[TemporaryRows]:
    with file_errors(tempfile.tempdir or "TMPDIR"):
        file = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115 (closed below)
    with _closing(file):
        yield TemporaryRows(file)
