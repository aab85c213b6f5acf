"""Which stored experiences a call may see in its prompt, and which may answer it."""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from memdb.arguments import Where
from memdb.kinds.experiences.lessons import ATTEMPTS, ORIGIN, is_lesson
from memdb.managers.cache.fingerprints import closure_variables, fingerprint, is_stateless
from memdb.signatures import definition_of


@dataclass(frozen=True)
class Caller:
    """One call, as two hashes that are stored with its experience."""

    # Calls with the same `group` differ only in `req`, and see each other's experiences.
    group: str
    # Calls with the same `call` and the same text of `req` are identical. Empty if tag and serializer alone decide.
    call: str
    # Whether the request's text says all about the call, so that an experience with no origin may be meant for it.
    only_req: bool
    # Whether the user's own judge, which is shown the arguments, decides on such an experience.
    has_judge: bool = False

    def filter(self, *, reusing: bool) -> Where:
        """`accepts`, as a filter."""
        field, value = ("call", self.call) if reusing else ("group", self.group)
        own = {f"metadata.{ORIGIN}.{field}": value}
        no_origin: dict[str, Any] = {f"metadata.{ORIGIN}": {"$exists": False}}
        if self.call and (reusing or not self.only_req):
            no_origin["$or"] = [{"time_cost": {"$in": [0, None]}}, {"entry_type": "Manual"}]
        wanted = own if reusing and not (self.only_req or self.has_judge) else {"$or": [own, no_origin]}
        return {**wanted, **ATTEMPTS} if reusing else wanted

    def accepts(self, exp: Any, *, reusing: bool) -> bool:
        """Whether the experience may answer the call, if `reusing`, or else go into its prompt."""
        if reusing and is_lesson(exp):
            return False
        if isinstance(origin := getattr(exp, "metadata", {}).get(ORIGIN), dict):
            return bool(origin.get("call") == self.call if reusing else origin.get("group") == self.group)
        if not self.call:
            return True
        # One that was timed and has no origin was cached by release 0.1.0 or 0.2.0, for a call that is not known.
        added_by_user = not (exp.metric and exp.metric.time_cost) or exp.entry_type.value == "Manual"
        return added_by_user and (self.only_req or self.has_judge) if reusing else added_by_user or self.only_req


class CachedFunction:
    """Makes the `Caller` for each call of one function."""

    def __init__(self, func: Callable[..., Any], *, has_tag: bool, has_serializer: bool, has_judge: bool) -> None:
        self._func, self._has_tag, self._has_serializer, self._has_judge = func, has_tag, has_serializer, has_judge
        definition = definition_of(func)
        is_function = inspect.isfunction(func) or isinstance(func, functools.partial)
        # A closure's variables are read once, so that a counter among them does not make each call a new one.
        self._definition = fingerprint(func if is_function else getattr(definition, "__func__", definition))
        # Functions that were given one tag learn from each other, but a closure may have been made for one user.
        self._group = fingerprint(closure_variables(func)) if has_tag and inspect.isfunction(func) else self._definition
        # A bound method's object, or a callable object, is an argument like any other.
        self._owner = {} if is_function else {"self": getattr(func, "__self__", func)}

    def caller(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Caller:
        if self._has_serializer:
            name = "" if self._has_tag else self._definition
            return Caller(group=name, call=name, only_req=True)
        others = self._other_arguments(args, kwargs) | self._owner
        # A method's object with no state counts as its class, and a class says no more than the default tag does.
        own = {name: others.pop(name) for name in ("self", "cls") if name in others}
        own = {name: type(value) if is_stateless(value) else value for name, value in own.items()}
        arguments, req = fingerprint([own, others]), kwargs["req"]
        return Caller(
            group=fingerprint([self._group, arguments]),
            call=fingerprint([self._definition, arguments, None if type(req) is str else [req]]),
            only_req=not others and all(isinstance(value, type) for value in own.values()),
            has_judge=self._has_judge,
        )

    def _other_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """All but `req`, by name and with defaults, so that it does not matter how each was passed."""
        named = {f"*{position}": value for position, value in enumerate(args)} | kwargs
        with suppress(TypeError, ValueError):  # the function itself will say what is wrong with the call
            bound = inspect.signature(self._func, follow_wrapped=False).bind(*args, **kwargs)
            bound.apply_defaults()
            kinds = {name: parameter.kind for name, parameter in bound.signature.parameters.items()}
            named = {}
            for name, value in bound.arguments.items():
                if kinds[name] is inspect.Parameter.VAR_KEYWORD:
                    named |= {f"**{key}": member for key, member in value.items() if key != "req"}
                elif kinds[name] is not inspect.Parameter.VAR_POSITIONAL or value:
                    named[name] = value
        return {name: value for name, value in named.items() if name != "req"}
