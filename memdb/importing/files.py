"""Finding the JSON files of an export, whether it is one file, a folder or a zip archive."""

import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from memdb.errors import InvalidInputError
from memdb.formats.files import file_errors

# It counts only the files that are read, so an export's pictures may take any room.
MAX_UNPACKED_BYTES = 4 * 2**30
_CONVERSATIONS = re.compile(r"conversations(?:-\d+)?\.json", re.IGNORECASE)
# OpenAI's privacy portal sends the usual export inside another archive.
_INNER_ARCHIVE = re.compile(r"conversations.*\.zip", re.IGNORECASE)


class ExportFile(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes]]
    # If so, its damage is an error. Any other file may have nothing to do with the export.
    expected: bool = False


class Export(NamedTuple):
    files: list[ExportFile]
    other_files: int


@contextmanager
def open_export(path: Path) -> Iterator[Export]:
    with ExitStack() as opened:
        with read_errors(str(path)):
            if path.is_dir():
                export = _chosen(list(_in_folder(path)))
            elif _is_archive(path):
                export = _in_archive(opened.enter_context(zipfile.ZipFile(path)), opened)
            else:
                export = Export([_on_disk(path)._replace(expected=True)], 0)
        yield export


@contextmanager
def read_errors(name: str) -> Iterator[None]:
    with file_errors(name):
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise InvalidInputError(
                f"{name}: the archive is damaged or cut short ({error}). Download it again."
            ) from error


def _is_archive(path: Path) -> bool:
    if path.exists() and not path.is_file():
        raise InvalidInputError(f"{path} is a pipe or a device. Save the export as a file first.")
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def _on_disk(path: Path) -> ExportFile:
    return ExportFile(str(path), path.stat().st_size, lambda: path.open("rb"))


def _in_folder(folder: Path) -> Iterator[ExportFile]:
    def refuse(error: OSError) -> None:
        with file_errors(error.filename):
            raise error

    for parent, _, names in os.walk(folder, onerror=refuse):
        yield from (_on_disk(path) for name in names if (path := Path(parent, name)).is_file())


def _in_archive(archive: zipfile.ZipFile, opened: ExitStack) -> Export:
    members = _members(archive)
    inner = [member for member in members if _INNER_ARCHIVE.fullmatch(Path(member.name).name)]
    _check_size(inner)
    for member in inner:
        # An archive is read from its end, and each step back in a packed file would unpack it from its start.
        copy = opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 (closed by `opened`)
        with member.open() as packed:
            shutil.copyfileobj(packed, copy)
        members.remove(member)
        members += _members(opened.enter_context(zipfile.ZipFile(copy)))
    export = _chosen(members)
    _check_size(export.files)
    return export


def _members(archive: zipfile.ZipFile) -> list[ExportFile]:
    """zipfile unpacks no more of a member than its declared size."""
    members = [member for member in archive.infolist() if not member.is_dir()]
    if any(member.flag_bits & 1 for member in members):
        raise InvalidInputError("The archive has a password. Unpack it, and import the folder.")
    return [ExportFile(member.filename, member.file_size, partial(archive.open, member)) for member in members]


def _check_size(files: list[ExportFile]) -> None:
    if (size := sum(file.size for file in files)) > MAX_UNPACKED_BYTES:
        raise InvalidInputError(
            f"The archive unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED_BYTES >> 30} GiB. "
            "If you trust it, unpack it and import the folder."
        )


def _chosen(files: list[ExportFile]) -> Export:
    """Beside conversations.json, any other .json is the account's settings, or a file that the user once uploaded."""
    # macOS keeps a file's attributes in another, whose name starts with "._".
    named = [(Path(file.name).name.lower(), file) for file in files if not Path(file.name).name.startswith("._")]
    chosen = [file._replace(expected=True) for name, file in named if _CONVERSATIONS.fullmatch(name)]
    endings = (".jsonl",) if chosen else (".jsonl", ".json")
    chosen += [file for name, file in named if name.endswith(endings)]
    return Export(sorted(chosen, key=lambda file: file.name), len(named) - len(chosen))
