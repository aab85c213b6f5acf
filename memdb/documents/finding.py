"""Which files some paths stand for, and what each is called as a source."""

import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path

from memdb.documents.reading import SUFFIXES
from memdb.errors import InvalidInputError

PathArgument = str | os.PathLike[str]

# Hidden files and folders, and the lock files that Office keeps beside an open document.
_PASSED_OVER = (".", "~$")
_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")


def spell(path: PathArgument) -> str:
    """A path as storable text. A byte that is not UTF-8 is spelt out, so that two names never become one."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def _checked(path: object, field: str) -> Path:
    given = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(given, str):
        raise InvalidInputError(f"{field} must be a string or a Path, not {type(path).__name__}.")
    # An empty path is most likely a variable that was not set, and would stand for the working folder.
    if not given or re.search("[\x00\ud800-\udc7f\udd00-\udfff]", given):
        raise InvalidInputError(f"{field} {given!r} names no file. For the working folder, write '.'.")
    return Path(os.path.expanduser(given))  # noqa: PTH111 (Path.expanduser raises on a file named "~draft.txt")


def _resolved(path: Path) -> Path:
    # Path.resolve raises on a loop of links before Python 3.13.
    return Path(os.path.realpath(path))


def _identity(folder: Path) -> tuple[int, int] | None:
    try:
        status = folder.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISDIR(status.st_mode) else None


def _unspelt(text: str) -> set[Path]:
    """The paths that `spell` writes this way."""
    spelt = text.encode()
    unescaped = _ESCAPED_BYTE.sub(lambda match: bytes([int(match[1], 16)]), spelt)
    return {Path(os.fsdecode(name)) for name in (spelt, unescaped)}


def is_folder(root: str) -> bool:
    """Whether the root is still where it was. A link left in its place is not."""
    return any(_identity(path) is not None and _resolved(path) == path for path in _unspelt(root))


def holds_file(root: str, source: str) -> bool:
    """Whether the source's file is still under this root, or may be."""
    return not all(_is_gone(folder / path) for folder in _unspelt(root) for path in _unspelt(source))


def other_names(root: str | None, source: str) -> list[tuple[str | None, str]]:
    """Each root and source under which the same file may have been stored."""
    path = Path(root or "", source)
    names = [(None, str(path)), *((str(folder), path.relative_to(folder).as_posix()) for folder in path.parents)]
    return [name for name in names if name != (root, source)]


class Listing:
    """The `files` to read, the `failures` met while looking for them, and the `skipped` of other types, by source."""

    def __init__(self, paths: PathArgument | Iterable[PathArgument], root: PathArgument | None) -> None:
        several = isinstance(paths, Iterable) and not isinstance(paths, str | bytes)
        given = [_checked(path, "The path") for path in (paths if several else [paths])]  # type: ignore[union-attr]
        self._root = None if root is None else _resolved(_checked(root, "root"))
        if self._root is not None and _identity(self._root) is None:
            raise InvalidInputError(f"root {spell(self._root)} is not a folder. Give the folder that holds the paths.")
        self.root = None if self._root is None else spell(self._root)
        self.files: dict[str, Path] = {}
        self.failures: dict[str, str] = {}
        self.skipped: set[str] = set()
        # The given folders that could be listed.
        self._folders: dict[Path, tuple[int, int]] = {}
        self._visited: dict[Path, bool] = {}
        # A link may lead to whatever the caller named, and nowhere else.
        self._allowed = set(map(_resolved, given))
        for path in given:
            if (identity := _identity(path)) is None:
                self._add(path)
            elif self._walk(folder := _resolved(path)):
                self._folders[folder] = identity

    def gone(self, sources: Iterable[str]) -> list[str]:
        """Those of the sources that lay under a given folder, and are certainly not there any more."""
        # A folder that was moved or unmounted since it was listed says nothing about its files.
        folders = {folder for folder, identity in self._folders.items() if _identity(folder) == identity}
        return [
            source
            for source in sources
            if source not in self.files
            and all(not folders.isdisjoint(path.parents) and _is_gone(path) for path in self._paths_of(source))
        ]

    def _paths_of(self, source: str) -> set[Path]:
        return {(self._root or Path()) / path for path in _unspelt(source)}

    def _source(self, resolved: Path) -> str | None:
        """None, with a failure, if the path is outside the root."""
        if self._root is None:
            return spell(resolved)
        if resolved.is_relative_to(self._root):
            return spell(resolved.relative_to(self._root).as_posix())
        self.failures[spell(resolved)] = (
            f"The path is outside the root, {spell(self._root)}. Give a root that holds it, or none."
        )
        return None

    def _add(self, path: Path) -> None:
        if (source := self._source(_resolved(path))) is not None:
            self.files.setdefault(source, path)

    def _walk(self, top: Path) -> bool:
        """Returns whether `top` itself could be listed."""
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            if folder in self._visited:
                continue
            self._visited[folder] = False
            if (source := self._source(folder)) is None:
                continue
            try:
                paths = sorted(path for path in folder.iterdir() if not path.name.startswith(_PASSED_OVER))
            except OSError as error:
                self.failures[source] = f"The folder is unreadable: {error.strerror}. Check its permissions."
                continue
            self._visited[folder] = True
            for path in paths:
                is_file, target = _identity(path) is None, _resolved(path)
                name = spell(path.relative_to(self._root).as_posix() if self._root else path)
                if is_file and path.suffix.lower() not in SUFFIXES:
                    self.skipped.add(name)
                elif self._source(target) is None:
                    continue
                elif self._allowed.isdisjoint([target, *target.parents]):
                    self.failures[spell(target)] = (
                        f"The link {name} leads outside the given folders, and was not followed. "
                        "To read it, give this path too."
                    )
                elif is_file:
                    self._add(path)
                else:
                    waiting.append(target)
        return self._visited[top]


def _is_gone(path: Path) -> bool:
    try:
        return not stat.S_ISREG(path.lstat().st_mode) or _resolved(path) != path
    except (FileNotFoundError, NotADirectoryError):
        return True
    except OSError:
        return False
