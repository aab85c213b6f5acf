"""A scope and those below it as a folder: an export for each collection, and a manifest that says whose each is."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from memdb.arguments import Progress, no_progress
from memdb.backup import exporting, restoring
from memdb.connections.long_calls import long_call
from memdb.connections.provider import Provider
from memdb.engine.catalog import Address, Scope, list_addresses
from memdb.engine.kind import named_problems
from memdb.engine.reference import Reference
from memdb.engine.scopes import below
from memdb.engine.values import wrong_type
from memdb.errors import FileError, InvalidInputError
from memdb.formats.files import file_errors, whole_file

_MANIFEST = "manifest.json"

Folder = str | os.PathLike[str]
Open = Callable[[Address], Reference[Any]]


class _Listed(BaseModel):
    # From the scope that was exported, so that the folder can be restored into any other.
    scope: Scope
    kind: str
    name: str


class _Manifest(BaseModel):
    memdb_folder: Literal[1]
    collections: list[_Listed]


def _file(folder: Path, position: int) -> Path:
    """Files are numbered, because a name may be anything, and a file system may ignore letter case."""
    return folder / f"{position + 1:06}.jsonl"


def _path(folder: Folder) -> Path:
    if not isinstance(folder, str | os.PathLike):
        raise wrong_type("folder", "a path", folder)
    return Path(folder)


def export_folder(provider: Provider, scope: Scope, open_: Open, folder: Folder, progress: Progress) -> int:
    """The folder appears when it is complete. Returns how many records it has."""
    with file_errors(folder):
        target = Path(os.path.realpath(_path(folder)))
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InvalidInputError(f"{folder} exists already, and is not an empty folder. Name a new one.")
        for parent in reversed(target.parents):
            if not parent.exists():
                parent.mkdir(mode=0o700, exist_ok=True)
        draft, count = Path(tempfile.mkdtemp(".part", ".memdb-", target.parent)), 0
    try:
        with provider.snapshot() as connection:
            addresses = list_addresses(connection, scope)
            for position, address in enumerate(addresses):
                count += exporting.export_from(connection, open_(address), _file(draft, position), no_progress)
                progress("collections", position + 1, len(addresses))
        listed = [_Listed(scope=a.scope[len(scope) :], kind=a.kind, name=a.name) for a in addresses]
        with whole_file(draft / _MANIFEST) as write:
            write(_Manifest(memdb_folder=1, collections=listed).model_dump_json(indent=1))
        with file_errors(folder):
            draft.replace(target)
    except FileError as error:
        error.filename = os.fspath(folder)  # the caller never named the draft
        raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return count


@long_call()
def restore_folder(scope: Scope, open_: Open, folder: Folder, on_conflict: str, progress: Progress) -> int:
    """Every file is checked first. Each collection is then one transaction, since PostgreSQL limits one's locks."""
    source = _path(folder)
    with file_errors(folder):
        present = {path.name for path in source.iterdir()}
    if _MANIFEST not in present:
        raise InvalidInputError(f"{folder} is not the export of a scope: it has no {_MANIFEST}.")
    with file_errors(source / _MANIFEST):
        manifest = (source / _MANIFEST).read_text("utf-8-sig", "replace")
    try:
        with named_problems():
            listed = _Manifest.model_validate_json(manifest).collections
    except InvalidInputError as error:
        raise InvalidInputError(f"{source / _MANIFEST} is damaged, or from a newer release: {error}") from None
    refs = [open_(Address(each.kind, each.name, below(scope, each.scope) if each.scope else scope)) for each in listed]
    for position, ref in enumerate(refs):
        if _file(source, position).name not in present:
            raise InvalidInputError(f"{_file(source, position)} is missing. Nothing was written.")
        with restoring.read_export(ref, _file(source, position), on_conflict):
            pass
    written = 0
    for position, ref in enumerate(refs):
        written += restoring.restore(ref, _file(source, position), on_conflict, no_progress)
        progress("collections", position + 1, len(refs))
    return written
