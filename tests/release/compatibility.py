"""Which differences between two surfaces would break a program. Additions never do."""

from tests.release.surface import REQUIRED

_POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_NAMED = ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")
_VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")


def breaks(released, current):
    return [f"{name}: {fault}" for name, old in released.items() for fault in _faults(old, current.get(name))]


def _faults(old, new):
    if new is None:
        yield "is gone"
        return
    if old["is"] != new["is"]:
        yield f"was {old['is']}, is {new['is']}"
        return
    for lost in sorted({*old.get("includes", ())} - {*new.get("includes", ())}):
        yield f"lost {lost}"
    for demanded in sorted({*new.get("abstract", ())} - {*old.get("abstract", ())}):
        yield f"subclasses must now define {demanded}"
    if new.get("choices") and not (old.get("choices") and {*old["choices"]} <= {*new["choices"]}):
        yield f"now takes only {new['choices']}"
    if "parameters" in old:
        yield from _parameter_faults(old["parameters"], new.get("parameters", []))


def _parameter_faults(old, new):
    # A command may declare its options anywhere among its arguments.
    old, new = (sorted(parameters, key=lambda parameter: parameter[1] == "KEYWORD_ONLY") for parameters in (old, new))
    kept = []
    for position, (name, kind, default) in enumerate(old):
        successor = _successor(position, name, kind, new)
        kept.append(successor)
        if successor is None:
            yield f"{name} is gone, or is not passed as before"
        elif default not in (REQUIRED, successor[2]):
            yield f"the default of {name} was {default}, is {successor[2]}"
    took_any_number = any(kind == "VAR_POSITIONAL" for _, kind, _ in old)
    for name, kind, default in (parameter for parameter in new if parameter not in kept):
        if default == REQUIRED and kind not in _VARIADIC:
            yield f"{name} is new, and required"
        elif took_any_number and kind in _POSITIONAL:
            yield f"{name} is new, and takes a value from the variable arguments"


def _successor(position, name, kind, new):
    """The parameter that now receives what a caller passed for this one."""
    if kind in _VARIADIC:
        return next((parameter for parameter in new if parameter[1] == kind), None)
    if kind == "KEYWORD_ONLY":
        return next((parameter for parameter in new if parameter[0] == name and parameter[1] in _NAMED), None)
    if position >= len(new):
        return None
    if kind == "POSITIONAL_ONLY":
        return new[position] if new[position][1] in (*_POSITIONAL, "VAR_POSITIONAL") else None
    return new[position] if new[position][:2] == [name, kind] else None
