"""The arguments and options that commands share, and what they open."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, TypeVar

import click

import memdb
from memdb.cli.output import note
from memdb.errors import InvalidInputError, NotFoundError
from memdb.formats.display import visible
from memdb.formats.scope_path import parse_scope, spell_scope
from memdb.formats.strict_json import parse_json

# A model's name, None for keywords only, or `...` if the option was left out.
EmbedderArgument = str | EllipsisType | None
F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound="memdb.Collection[Any]")
_URL, _DATABASE, _SCOPE = "memdb.url", "memdb.database", "memdb.scope"
_NAMES_SHOWN = 10


def example(*commands: str) -> str:
    """The end of a command's help. The \\b keeps click from wrapping the lines."""
    return "\b\nExample:\n" + "\n".join(f"  memdb {command}" for command in commands)


def given_url() -> str | None:
    """`--url`, from before or after the command's name."""
    url: str | None = click.get_current_context().meta.get(_URL)
    return url


def database() -> memdb.Database:
    """The database that this command works on. It is closed when the command ends."""
    context = click.get_current_context()
    if _DATABASE not in context.meta:
        context.meta[_DATABASE] = context.find_root().with_resource(memdb.connect(given_url()))
    db: memdb.Database = context.meta[_DATABASE]
    return db


def given_scope() -> tuple[str, ...]:
    """The names in `--scope`."""
    names: tuple[str, ...] = click.get_current_context().meta.get(_SCOPE, ())
    return names


def handle(below: tuple[str, ...] = ()) -> memdb.Handle:
    """The scope that this command works on, or one below it."""
    names = given_scope() + below
    return database().scope(*names) if names else database()


def in_scope(below: tuple[str, ...] = ()) -> str:
    """What follows a collection's label in a message."""
    return f" in scope {spell_scope(names)}" if (names := given_scope() + below) else ""


@dataclass(frozen=True)
class Target:
    """The collection that KIND[/NAME] names."""

    label: str
    # The names that lead from the command's scope to the collection's.
    below: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.label + in_scope(self.below)

    def open(self, *, embedder: EmbedderArgument = ..., language: str | None = None) -> memdb.Collection[Any]:
        return handle(self.below).collection(self.label, embedder=embedder, language=language)

    def open_as(self, wanted: type[C], refusal: str, **options: Any) -> C:
        """The collection, for a command that only one kind has. `refusal` says what the others lack."""
        collection = self.open(**options)
        if not isinstance(collection, wanted):
            raise click.UsageError(f"{self} {refusal}, such as {wanted.kind.name}/{collection.name}.")
        return collection

    def absence(self) -> str | None:
        """A message if there is no such collection. To the library, a mistyped name is only an empty collection."""
        labels = [f"{info.kind}/{info.name}" for info in handle(self.below).collections()]
        if self.label in labels:
            return None
        if not labels:
            place = "that scope" if in_scope(self.below) else "this database"
            return f"There is no collection {self}: {place} has none yet."
        others = f"There are: {', '.join(labels)}." if len(labels) <= _NAMES_SHOWN else "`memdb ls` lists them."
        return f"There is no collection {self}. {others}"

    def require(self) -> None:
        if message := self.absence():
            raise NotFoundError(message)

    def warn_if_absent(self) -> None:
        if message := self.absence():
            note(message)


def covered_targets(target: Target | None, all_scopes: bool) -> list[Target]:
    """The scope's collections and, with `all_scopes`, those below it. With `target`, only those of its name."""
    found = [
        Target(f"{info.kind}/{info.name}", below)
        for below in [(), *(handle().scopes() if all_scopes else [])]
        for info in handle(below).collections()
    ]
    if target is not None and not (found := [each for each in found if each.label == target.label]):
        target.require()
    return found


def open_covered(target: Target | None, all_scopes: bool) -> Iterator[tuple[Target, memdb.Collection[Any]]]:
    """Each of `covered_targets` that this release can open."""
    targets = covered_targets(target, all_scopes)
    for each in targets:
        try:
            collection = each.open()
        except InvalidInputError:
            note(f"Passed over {each}: this release does not know its kind.")
        else:
            yield each, collection
    if not targets:
        note("There are no collections yet.")


def confirm(question: str, yes: bool) -> None:
    """Go on only with `--yes`, or a yes typed at a terminal."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise InvalidInputError(f"{question} There is no terminal to ask on, so nothing was changed. Pass --yes.")
    if not click.confirm(visible(question), err=True):
        raise click.ClickException("Nothing was changed.")


def _target(context: click.Context, parameter: click.Parameter, value: str | None) -> Target | None:
    return None if value is None else parse_target(value)


def parse_target(value: str) -> Target:
    db = database()
    try:
        collection = db.collection(value)
    except InvalidInputError as error:
        raise click.BadParameter(str(error)) from None
    return Target(f"{collection.kind.name}/{collection.name}")


def _url(context: click.Context, parameter: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta[_URL] = value


def _scope(context: click.Context, parameter: click.Parameter, value: tuple[str, ...]) -> None:
    if len(value) > 1:
        raise click.BadParameter("Give it once. Join the names of a nested scope with slashes, as in acme/alice.")
    if value:
        try:
            context.meta[_SCOPE] = parse_scope(value[0])
        except InvalidInputError as error:
            raise click.BadParameter(str(error)) from None


def json_value(context: click.Context, parameter: click.Parameter, value: str | None) -> Any:
    """The callback of an option that takes JSON."""
    if value is None:
        return None
    try:
        return parse_json(value)
    except InvalidInputError as error:
        raise click.BadParameter(f"{error} Put the JSON in single quotes, and its strings in double quotes.") from None


def _where(context: click.Context, parameter: click.Parameter, value: str | None) -> dict[str, Any] | None:
    where = json_value(context, parameter, value)
    if value is not None and not isinstance(where, dict):
        raise click.BadParameter("""A filter is a JSON object, such as '{"metadata.team": "search"}'.""")
    return where  # type: ignore[no-any-return]


def _embedder(context: click.Context, parameter: click.Parameter, value: str | None) -> EmbedderArgument:
    if value is None:
        return ...
    return None if value.lower() == "none" else value


def target_argument(command: F) -> F:
    return click.argument("target", metavar="KIND[/NAME]", callback=_target)(scope_option(command))


def optional_target_argument(command: F) -> F:
    return click.argument("target", metavar="[KIND[/NAME]]", required=False, callback=_target)(scope_option(command))


scope_option = click.option(
    "--scope",
    metavar="NAME[/NAME...]",
    multiple=True,
    expose_value=False,
    callback=_scope,
    help="The scope, such as acme/alice. In a name, write a slash as \\/ and a backslash as \\\\. Default: the root.",
)
all_scopes_option = click.option("--all-scopes", is_flag=True, help="Cover the scopes below it too.")
url_option = click.option(
    "--url",
    metavar="URL",
    expose_value=False,
    is_eager=True,
    callback=_url,
    help="The PostgreSQL database. Default: MEMDB_URL, else the embedded server.",
)
where_option = click.option(
    "--where", metavar="JSON", callback=_where, help="""A filter, such as '{"metadata.year": {"$gt": 2020}}'."""
)
embedder_option = click.option(
    "--embedder",
    metavar="MODEL",
    callback=_embedder,
    help="A model's name or folder, or `none` for keywords only. Default: the collection's own.",
)
language_option = click.option(
    "--language", metavar="NAME", help="A new collection's text search configuration. Default: english."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
on_conflict_option = click.option(
    "--on-conflict",
    type=click.Choice(["replace", "skip"]),
    default="replace",
    show_default=True,
    help="What to do with a row whose key is stored already.",
)
