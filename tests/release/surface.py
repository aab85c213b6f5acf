"""What a program can depend on, as plain facts by name. It runs under a release's code and under today's."""

import dataclasses
import dis
import enum
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import click
import psycopg
from pydantic import BaseModel

import memdb

REQUIRED = "<required>"
_MODULES = ["memdb", "memdb.records", "memdb.errors", "memdb.documents", "memdb.embedded", "memdb.testing"]
_ACCESSORS = ["texts", "experiences", "skills", "search_space", "knowledge", "messages", "facts"]
_SPECIAL_METHODS = re.compile(r"__(a?enter|a?exit|a?iter|call|len|getitem|contains|eq)__")
_CODE = re.compile(r"```.*?```|`[^`]+`", re.DOTALL)
_VARIABLE = r"(?:MEMDB|OPENAI|HF)_[A-Z_]+"
_COLUMNS = """
    select relname, attnum, attname || ' ' || format_type(atttypid, atttypmod)
    from pg_class c join pg_attribute on attrelid = c.oid
    where relnamespace = 'memdb_report'::regnamespace and attnum > 0"""
_FUNCTIONS = """
    select proname, pg_get_function_arguments(oid), pg_get_function_result(oid)
    from pg_proc where pronamespace = 'memdb_report'::regnamespace order by pronargs desc"""


def surface(url, root):
    """`url` is a migrated database, and `root` the folder that holds the code and its docs."""
    with psycopg.connect(url) as connection:
        return python_surface(url) | command_surface() | sql_surface(connection) | variable_surface(Path(root))


def documented(facts, root):
    """The facts whose names, and the keyword arguments, that the user docs under `root` show in code."""
    pages = [page for page in [Path(root, "README.md"), *Path(root).glob("docs/*.md")] if page.stem != "architecture"]
    code = " ".join(code for page in pages for code in _CODE.findall(page.read_text(encoding="utf-8")))
    words = set(re.findall(r"\w+", code))

    def is_shown(name):
        module = re.match(r"memdb(\.(?:integrations\.)?[a-z_]+(?=\.))?", name)
        shown = {word for word in re.findall(r"\w+", name.partition(" column ")[0]) if not word.startswith("__")}
        return shown <= words and (module is None or module[0] in code)

    def is_shown_parameter(name, kind, default):
        return kind != "KEYWORD_ONLY" or default == REQUIRED or set(re.findall(r"\w+", name)) <= words

    kept = {name: dict(fact) for name, fact in facts.items() if is_shown(name)}
    for fact in kept.values():
        if "parameters" in fact:
            fact["parameters"] = [parameter for parameter in fact["parameters"] if is_shown_parameter(*parameter)]
    return kept


def python_surface(url):
    integrations = pkgutil.iter_modules(importlib.import_module("memdb.integrations").__path__, "memdb.integrations.")
    named = {}
    for module in map(importlib.import_module, [*_MODULES, *(found.name for found in integrations)]):
        named |= {f"{module.__name__}.{name}": getattr(module, name) for name in _public_names(module)}
    with memdb.connect(url) as db:
        named |= {f"db.{name}()": type(getattr(db, name)()) for name in _ACCESSORS}
    # Only memdb makes these, from arguments that are not public.
    return describe(named, unconstructed=(memdb.Handle, memdb.Collection))


def describe(named, unconstructed=()):
    facts = {}
    for name, thing in named.items():
        if not inspect.isclass(thing):
            facts[name] = _function(thing) if inspect.isroutine(thing) else _constant(thing)
            continue
        own = [cls for cls in thing.__mro__ if _package(cls) == _package(thing)]
        bases = {base for cls in own for base in cls.__bases__ if base not in own or base in named.values()}
        facts[name] = {
            "is": "class",
            "includes": sorted({base.__name__ for base in bases} - {"object", "ABC", "Generic"}),
            "abstract": sorted(getattr(thing, "__abstractmethods__", ())),
        }
        if not issubclass(thing, (enum.Enum, *unconstructed)):
            facts[name]["parameters"] = _constructor(thing)
        facts |= {f"{name}.{member}": fact for member, fact in _members(thing, own).items()}
    return facts


def _package(cls):
    return cls.__module__.partition(".")[0]


def _public_names(module):
    if hasattr(module, "__all__"):
        return module.__all__
    # A class from `memdb.__all__` may name `memdb` as its module, wherever it is defined.
    homes = (module.__name__, "memdb")
    return [
        name
        for name, thing in vars(module).items()
        if not name.startswith("_")
        and (getattr(thing, "__module__", None) in homes if callable(thing) else name in memdb.__all__)
    ]


def _members(thing, own):
    if issubclass(thing, enum.Enum):
        return {name: _constant(member.value) for name, member in thing.__members__.items()}
    names = {name for cls in own for name in [*vars(cls), *inspect.get_annotations(cls), *_assigned(cls)]}
    members = {}
    for name in sorted(names - {"model_config", "model_post_init"}):
        if not name.startswith("_") or _SPECIAL_METHODS.fullmatch(name):
            member = inspect.getattr_static(thing, name, None)
            if isinstance(member, classmethod | staticmethod):
                members[name] = _function(getattr(thing, name)) | {"includes": ["callable on the class"]}
            else:
                members[name] = _function(member, skip=1) if inspect.isfunction(member) else {"is": "attribute"}
    return members


def _assigned(cls):
    """The attributes that the class's `__init__` sets."""
    init = vars(cls).get("__init__")
    steps = dis.get_instructions(init) if inspect.isfunction(init) else ()
    return [step.argval for step in steps if step.opname == "STORE_ATTR"]


def _constructor(cls):
    if issubclass(cls, BaseModel) and cls.__init__ is BaseModel.__init__:
        return [[name, "KEYWORD_ONLY", _field_default(field)] for name, field in cls.model_fields.items()]
    return _function(cls.__init__, skip=1)["parameters"] if inspect.isfunction(cls.__init__) else []


def _field_default(field):
    if field.default_factory:
        return _shown(field.default_factory()) if inspect.isclass(field.default_factory) else "<computed>"
    return REQUIRED if field.is_required() else _shown(field.default)


def _function(function, skip=0):
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    return {
        "is": "coroutine" if inspect.iscoroutinefunction(function) else "function",
        "parameters": [
            [p.name, p.kind.name, REQUIRED if p.default is p.empty else _shown(p.default)] for p in parameters
        ],
    }


def _constant(value):
    if isinstance(value, set | frozenset):
        return {"is": "set", "includes": sorted(value)}
    return {"is": _shown(value)}


def _shown(value):
    """An object is shown by its class alone, because its repr may hold an address, or fields that were added since."""
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value) or " at 0x" in repr(value):
        return f"<{getattr(value, '__name__', type(value).__name__)}>"
    return repr(value)


def command_surface(command=None, path="memdb"):
    command = command or importlib.import_module("memdb.cli").cli
    context = click.Context(command, **command.context_settings)
    facts = {path: {"is": "command", "parameters": []}}
    for parameter in command.get_params(context):
        default = parameter.to_info_dict()["default"]
        is_flag = getattr(parameter, "is_flag", False)
        shown = REQUIRED if parameter.required else _shown(bool(default) if is_flag else default)
        if isinstance(parameter, click.Argument):
            kind = "VAR_POSITIONAL" if parameter.nargs == -1 else "POSITIONAL_ONLY"
            facts[path]["parameters"].append([parameter.name, kind, shown])
            continue
        traits = ["repeatable"] * parameter.multiple + [parameter.envvar] * bool(parameter.envvar)
        for flag in [*parameter.opts, *parameter.secondary_opts]:
            facts[path]["parameters"].append([flag, "KEYWORD_ONLY", shown])
            facts[f"{path} {flag}"] = {
                "is": "flag" if is_flag else "option",
                "includes": traits,
                "choices": list(getattr(parameter.type, "choices", ())),
            }
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        facts |= command_surface(command.get_command(context, name), f"{path} {name}")
    return facts


def sql_surface(connection):
    facts = {f"memdb_report.{view} column {n}": {"is": column} for view, n, column in connection.execute(_COLUMNS)}
    for name, arguments, result in connection.execute(_FUNCTIONS):
        parts = [argument.partition(" DEFAULT ") for argument in arguments.split(", ") if argument]
        parameters = [[typed, "POSITIONAL_OR_KEYWORD", default or REQUIRED] for typed, _, default in parts]
        facts[f"memdb_report.{name}()"] = {"is": "function", "parameters": parameters}
        for n, column in enumerate(result.removeprefix("TABLE(").removesuffix(")").split(", "), 1):
            facts[f"memdb_report.{name}() column {n}"] = {"is": column}
    return facts


def variable_surface(root):
    """The environment variables that the docs name, and that the code or the compose file reads."""

    def found(pattern, *globs):
        files = [file for glob in globs for file in root.glob(glob)]
        return {name for file in files for name in re.findall(pattern, file.read_text(encoding="utf-8"))}

    read = found(rf'(?:"|\$\{{)({_VARIABLE})["}}:]', "memdb/**/*.py", "docker-compose.yml")
    # settings.bound spells a variable's name from its argument.
    read |= {f"MEMDB_{name.upper()}" for name in found(r'\bbound\("(\w+)"', "memdb/**/*.py")}
    return {f"${name}": {"is": "variable"} for name in read & found(_VARIABLE, "README.md", "docs/**/*.md")}
