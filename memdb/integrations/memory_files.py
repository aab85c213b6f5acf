"""The commands of Anthropic's memory tool, on a collection of texts whose keys are the files' paths.

The replies are worded as Claude expects them. A command that fails raises a `MemdbError`, and changes nothing.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from memdb import Handle, InvalidInputError, NotFoundError, Text, Texts, Where

ROOT = "/memories"
# A reply to str_replace shows this many lines on each side of the change.
_AROUND = 2


class MemoryFiles:
    def __init__(self, db: Handle, collection_name: str) -> None:
        self._db, self._name, self._files = db, collection_name, db.texts(collection_name)

    def view(self, path: str, view_range: list[int] | None = None) -> str:
        if (file := self._files.get(path := _normal(path))) is None:
            return self._listing(path)
        lines = file.text.split("\n")
        if view_range and len(view_range) != 2:
            raise InvalidInputError("view_range must be the first and the last line, or -1 for the file's end.")
        first, last = view_range or (1, -1)
        return f"Here's the content of {path} with line numbers:\n{_numbered(lines, first, last)}"

    def create(self, path: str, file_text: str) -> str:
        taken = f"File {(path := _normal(path))} already exists"
        _check_free(self._files, path, taken)
        if not self._files.add(Text(key=path, text=file_text), on_conflict="skip"):
            raise InvalidInputError(taken)
        return f"File created successfully at: {path}"

    def str_replace(self, path: str, old_str: str, new_str: str = "") -> str:
        with self._editing(path := _normal(path)) as file:
            if not old_str or (at := file.text.find(old_str)) < 0:
                raise InvalidInputError(
                    f"No replacement was performed, old_str `{old_str}` did not appear verbatim in {path}."
                )
            numbers, line = [], 1
            for before in file.text.split(old_str)[:-1]:
                numbers.append(line := line + before.count("\n"))
                line += old_str.count("\n")
            if file.text.find(old_str, at + 1) >= 0:
                raise InvalidInputError(
                    f"No replacement was performed. Multiple occurrences of old_str `{old_str}` in lines: "
                    f"{', '.join(map(str, numbers))}. Please ensure it is unique"
                )
            file.text = file.text.replace(old_str, new_str)
        shown = _numbered(file.text.split("\n"), numbers[0] - _AROUND, numbers[0] + _AROUND)
        return f"The memory file has been edited. Here is the snippet showing the change (with line numbers):\n{shown}"

    def insert(self, path: str, insert_line: int, insert_text: str) -> str:
        with self._editing(path := _normal(path)) as file:
            lines = file.text.removesuffix("\n").split("\n") if file.text else []
            if not 0 <= insert_line <= len(lines):
                raise InvalidInputError(
                    f"Invalid `insert_line` parameter: {insert_line}. It should be within the range [0, {len(lines)}]."
                )
            lines.insert(insert_line, insert_text.rstrip("\n"))
            file.text = "\n".join(lines) + "\n"
        return f"The file {path} has been edited."

    def delete(self, path: str) -> str:
        if (path := _normal(path)) == ROOT:
            raise InvalidInputError(f"Cannot delete the {ROOT} directory itself")
        if not self._files.delete(where=_tree(path)):
            raise NotFoundError(f"The path {path} does not exist")
        return f"Successfully deleted {path}"

    def rename(self, old_path: str, new_path: str) -> str:
        old, new = _normal(old_path), _normal(new_path)
        if old == ROOT or new.startswith(f"{old}/"):
            raise InvalidInputError(f"Cannot move {old} into itself")
        taken = f"The destination {new} already exists"
        with self._db.transaction() as tx:
            files = tx.texts(self._name)
            if not (found := _locked(files, [file.key for file in files.scan(_tree(old))])):
                raise NotFoundError(f"The path {old} does not exist")
            _check_free(files, new, taken)
            moved = [file.model_copy(update={"key": new + file.key.removeprefix(old)}) for file in found]
            if files.add(moved, on_conflict="skip") < len(moved):
                raise InvalidInputError(taken)
            files.delete([file.key for file in found])
        return f"Successfully renamed {old} to {new}"

    def clear(self) -> str:
        self._files.delete(where=_tree(ROOT))
        return "All memory cleared"

    @contextmanager
    def _editing(self, path: str) -> Iterator[Text]:
        """The file, which is stored when the block ends. Other writers of it wait until then."""
        with self._db.transaction() as tx:
            files = tx.texts(self._name)
            if not (found := _locked(files, [path])):
                raise NotFoundError(f"The path {path} does not exist. Please provide a valid path.")
            yield found[0]
            files.add(found)

    def _listing(self, path: str) -> str:
        sizes = Counter({path: 0} if path == ROOT else {})
        for file in self._files.scan(_tree(path)):
            names, size = file.key.removeprefix(f"{path}/").split("/"), len(file.text.encode())
            sizes[path] += size
            for depth, name in enumerate(names[:2], 1):
                if name.startswith("."):
                    break
                sizes["/".join([path, *names[:depth]]) + "/" * (depth < len(names))] += size
        if not sizes:
            raise NotFoundError(f"The path {path} does not exist. Please provide a valid path.")
        lines = "\n".join(f"{_size(size)}\t{name}" for name, size in sorted(sizes.items()))
        return f"Here're the files and directories up to 2 levels deep in {path}, excluding hidden items:\n{lines}"


def _normal(path: str) -> str:
    """The one spelling of a path. A step upwards is refused however it is spelt, and wherever it would lead."""
    normal = "/" + "/".join(name for name in path.split("/") if name not in ("", "."))
    if not (path.startswith("/") and f"{normal}/".startswith(f"{ROOT}/")):
        raise InvalidInputError(f"Path must start with {ROOT}, got: {path}")
    if ".." in re.split(r"[/\\]", unquote(path)) or re.search(r"[\x00-\x1f]", path):
        raise InvalidInputError(f"Path {path!r} must stay inside {ROOT}, with no .. and no control character")
    return normal


def _tree(path: str) -> Where:
    # "0" is the character after "/".
    return {"$or": [{"key": path}, {"key": {"$gt": f"{path}/", "$lt": f"{path}0"}}]}


def _locked(files: Texts, paths: list[str]) -> list[Text]:
    # An update holds its records' locks until the transaction ends.
    return list(filter(None, files.get_many(paths))) if files.update(paths, increment={"metadata.edits": 1}) else []


def _check_free(files: Texts, path: str, taken: str) -> None:
    if path == ROOT or files.count(_tree(path)):
        raise InvalidInputError(taken)
    if file := next(filter(None, files.get_many(path[: slash.start()] for slash in re.finditer("/", path))), None):
        raise InvalidInputError(f"{file.key} is a file, not a directory")


def _numbered(lines: list[str], first: int, last: int) -> str:
    first = max(first, 1)
    return "\n".join(f"{at:6}\t{line}" for at, line in enumerate(lines[first - 1 : None if last < 0 else last], first))


def _size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 3)
    return f"{size / 1024**power:.1f}".removesuffix(".0") + "BKMG"[power]
