"""Hashes that are equal for equal values of equal types, in any process. A `repr` may leave things out."""

import dis
import hashlib
import itertools
import os
import types
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from uuid import uuid4

# A random name for each living object whose state cannot be read, by its id.
_object_names: dict[int, str] = {}
_sentinels: set[object] = set()


def fingerprint(value: object) -> str:
    """The value's hash. One that cannot be compared, such as a generator, gets a hash that nothing else has."""
    try:
        return _Hasher().of(value, 0)
    except Exception:  # `__reduce_ex__` is the object's own code, and may raise anything
        return uuid4().hex


def _qualified_name(definition: Any) -> str:
    """A function's or class's name with its module. Every script is `__main__`, so there the path stands in."""
    module = definition.__module__
    if module in ("__main__", "__mp_main__") and (file := getattr(definition, "__globals__", {}).get("__file__")):
        module = os.path.realpath(file)
    return f"{module}:{definition.__qualname__}"


class _Hasher:
    """In its methods, `depth` counts the objects that hold the value. Lists, dicts and the like do not count."""

    def __init__(self) -> None:
        # By id. The value is kept so that its id is not used again.
        self._seen: dict[int, tuple[object, str]] = {}

    def of(self, value: Any, depth: int) -> str:
        if value is None or type(value) in (str, bytes, bool, int, float, complex):
            return _hash(ascii(value))
        if id(value) not in self._seen:
            # What a value that holds itself finds there.
            self._seen[id(value)] = value, f"cycle {len(self._seen)}"
            try:
                self._seen[id(value)] = value, _hash(_qualified_name(type(value)), *self._parts(value, depth))
            except BaseException:
                del self._seen[id(value)]
                raise
        return self._seen[id(value)][1]

    def _parts(self, value: Any, depth: int) -> list[str]:
        if type(value) in (list, tuple):
            return [self.of(member, depth) for member in value]
        if type(value) in (set, frozenset, dict):
            return sorted(self.of(member, depth) for member in (value.items() if type(value) is dict else value))
        if isinstance(value, type):
            return [_qualified_name(value)]
        if isinstance(value, types.ModuleType):
            return [value.__name__]
        if isinstance(value, types.CodeType):
            return [self.of((value.co_code, value.co_consts, value.co_names), depth)]
        if isinstance(value, types.FunctionType):
            code = value.__code__ if value.__name__ == "<lambda>" else None
            inputs = code, closure_variables(value), value.__defaults__, value.__kwdefaults__
            return [_qualified_name(value), self.of(inputs, depth)]
        if isinstance(value, types.MethodType):
            return [value.__name__, self.of(value.__self__, depth)]
        return [self._object(value, depth)]

    def _object(self, value: Any, depth: int) -> str:
        """The hash of the state that `copy` would read or, for a lock or an attribute that holds one, a random name."""
        try:
            state = value.__reduce_ex__(4)
        except Exception:
            # An argument that is a file or a generator gives other items each time.
            if depth > 1 or (depth == 0 and isinstance(value, Iterator)):
                raise
            return _name_of(value)
        if isinstance(state, str):
            return self.of([getattr(value, "__module__", ""), state, getattr(value, "__wrapped__", None)], depth)
        if depth == 0 and is_stateless(value):
            return _name_of(value)
        try:
            # The fourth and fifth parts are iterators over the members of a list or dict.
            return self.of([list(part) if isinstance(part, Iterator) else part for part in state], depth + 1)
        except Exception:
            if depth != 1:
                raise
            return _name_of(value)


def closure_variables(function: types.FunctionType) -> dict[str, object]:
    """The variables of the enclosing function, less the lists that this one appends to, which are its output."""
    steps = itertools.pairwise(dis.get_instructions(function))
    outputs = {one.argval for one, following in steps if one.opname == "LOAD_DEREF" and following.argval == "append"}
    variables: dict[str, object] = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            variables |= {} if name in outputs else {name: cell.cell_contents}
    return variables


def is_stateless(value: object) -> bool:
    """Whether nothing but its identity tells an object from others of its class."""
    with suppress(Exception):
        return value.__reduce_ex__(4)[1:] == ((type(value),), None, None, None)
    return False


def _name_of(value: object) -> str:
    if type(value) is object:
        # It takes no weak reference, so it is kept alive, or another object could get its id.
        _sentinels.add(value)
    elif id(value) not in _object_names:
        weakref.finalize(value, _object_names.pop, id(value), None)
    return _object_names.setdefault(id(value), uuid4().hex)


def _hash(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
