"""A handle: one scope of a database, on its pool or inside one transaction."""

import os
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from datetime import date, tzinfo
from functools import partial
from types import EllipsisType
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import UUID

from sqlalchemy import Connection
from sqlalchemy.orm import Session

from memdb.arguments import OnConflict, Progress, Where, no_progress
from memdb.backup.folders import Folder, export_folder, restore_folder
from memdb.collection import Collection
from memdb.connections import transactions
from memdb.connections.joined import borrow
from memdb.connections.long_calls import long_call
from memdb.connections.pool import Pool
from memdb.connections.provider import Provider
from memdb.connections.twins import offload, twin
from memdb.engine import expiry, scopes, values
from memdb.engine.catalog import Address, Scope, list_collections
from memdb.engine.reference import Reference
from memdb.engine.vectors.choice import EmbedderArgument, EmbedderChoice
from memdb.errors import InvalidInputError
from memdb.forgetting.forgetting import Forgettable, forget
from memdb.formats.zones import read_zone
from memdb.importing.storing import ImportReport, import_history
from memdb.kinds import KINDS, parse_label
from memdb.kinds.experiences.collection import Experiences
from memdb.kinds.facts.collection import Facts
from memdb.kinds.knowledge.collection import Knowledge
from memdb.kinds.messages.collection import Messages
from memdb.kinds.records.collection import Records, with_kind
from memdb.kinds.records.kind import model_kind
from memdb.kinds.search_space.collection import Nodes
from memdb.kinds.skills.collection import Skills
from memdb.kinds.texts.collection import Texts
from memdb.learning.learner import Learned, learn
from memdb.learning.steps import Steps
from memdb.recall.asking import read_question
from memdb.recall.gathering import InScope, Sources
from memdb.recall.recalling import Recall, recall
from memdb.records import CollectionInfo, R
from memdb.reports.figures import Selection
from memdb.reports.report import Report, read_report
from memdb.tokens import Tokens
from memdb.tracing import Traced

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession

C = TypeVar("C", bound=Collection[Any])


class Handle(Traced):
    """Gives the collections of one scope. Nothing done through it reaches outside that scope and those below it."""

    def __init__(self, pool: Pool, provider: Provider, choice: EmbedderChoice, scope: Scope, zone: tzinfo) -> None:
        self._pool = pool
        self._provider = provider
        self._choice = choice
        self._scope = scope
        self._zone = zone

    def __repr__(self) -> str:
        return f"<Handle {self._pool} {self._scope}>"

    def scope(self, *names: str | UUID) -> "Handle":
        """The scope below this one that has these names, such as a tenant's and a user's. It needs no creating."""
        return Handle(self._pool, self._provider, self._choice, scopes.below(self._scope, names), self._zone)

    def texts(self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None) -> Texts:
        return self._open(Texts, name, embedder, language)

    def experiences(
        self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None
    ) -> Experiences:
        return self._open(Experiences, name, embedder, language)

    def skills(self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None) -> Skills:
        return self._open(Skills, name, embedder, language)

    def search_space(
        self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None
    ) -> Nodes:
        return self._open(Nodes, name, embedder, language)

    def knowledge(
        self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None
    ) -> Knowledge:
        return self._open(Knowledge, name, embedder, language)

    def messages(
        self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None
    ) -> Messages:
        return self._open(Messages, name, embedder, language)

    def facts(self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None) -> Facts:
        return self._open(Facts, name, embedder, language)

    def records(
        self,
        model: type[R],
        name: str = "default",
        *,
        key: str,
        search: str | Sequence[str],
        embedder: EmbedderArgument = ...,
        language: str | None = None,
    ) -> Records[R]:
        """A collection of your own pydantic model. `key` names its unique field, and `search` those searched."""
        return with_kind(self._open(Records, name, embedder, language), model_kind(model, key, search))

    def collection(
        self, label: str, *, embedder: EmbedderArgument = ..., language: str | None = None
    ) -> Collection[Any]:
        """The collection that "KIND/NAME" stands for; "KIND" alone is that kind's default one."""
        return self._open(*parse_label(label), embedder, language)

    def recall(
        self,
        query: str,
        *,
        session: str | None = None,
        where: Where | None = None,
        timezone: str | tzinfo | None = None,
        max_tokens: int = 1000,
        collections: Iterable[Collection[Any] | str] | None = None,
        min_similarity: float | EllipsisType | None = ...,
        count_tokens: Callable[[str], int] | None = None,
    ) -> Recall:
        """What this scope's collections, or the given ones, hold about a query, as text of at most `max_tokens`.

        `session` is the conversation going on: its latest turns explain a follow-up, and are not recalled. A collection
        that lacks a field of `where` gives nothing. `min_similarity` replaces the judgement of what is related with a
        fixed cosine, and None lets everything through.
        """
        asked = read_question(query, session, where, self._zone if timezone is None else read_zone(timezone))
        return recall(self._recalled(collections), asked, max_tokens, min_similarity, count_tokens)

    def forget(self, hits: Forgettable, *, dry_run: bool = False) -> list[tuple[str, str]]:
        """Remove recall's hits, or pairs of a label and a key, all at once. Returns the pairs that went, or would go.

        A fact takes its history and its source messages along. A message or an experience takes along the facts and
        lessons that have no other source.
        """
        return forget(self._provider, self._scope, hits, dry_run)

    def learn(
        self,
        *,
        llm: object | None = None,
        instructions: str | None = None,
        max_calls: int | None = None,
        dry_run: bool = False,
        retry: bool = False,
        backoff: bool = False,
    ) -> Learned:
        """Draw facts from the unread turns, and lessons from the unread experiences, of this scope and those below it.

        `instructions` says what is worth keeping. `dry_run` only counts the calls. `retry` also tries the sessions that
        were set aside. `backoff`, for a loop, passes over those that have just failed.
        """

        def open_at(at: Address, embedder: EmbedderArgument, language: str | None) -> Collection[Any]:
            choice = EmbedderChoice.of(embedder, self._choice)
            return KINDS[at.kind](self._provider, at.scope, at.name, choice, language, self._zone)

        steps = Steps(self._provider, open_at, instructions, self._choice.given)
        return learn(
            self._provider, self._scope, steps, llm, max_calls=max_calls, dry_run=dry_run, retry=retry, backoff=backoff
        )

    def collections(self) -> list[CollectionInfo]:
        """This scope's own collections, by kind and name."""
        return self._provider.read(lambda connection: list_collections(connection, self._scope))

    def scopes(self, *, containing: str = "", after: Sequence[str] = (), limit: int | None = None) -> Iterator[Scope]:
        """The scopes below this one that have a collection, in order, each as the names that `scope` takes.

        `containing` is a part of those names, joined by slashes, in any letter case. `after` is the last one seen.
        """
        return iter(self._provider.read(lambda c: scopes.list_scopes(c, self._scope, containing, after, limit)))

    async def ascopes(
        self, *, containing: str = "", after: Sequence[str] = (), limit: int | None = None
    ) -> AsyncIterator[Scope]:
        """`scopes`, for `async for`."""
        for names in await offload(
            self._provider, lambda: self.scopes(containing=containing, after=after, limit=limit)
        ):
            yield names

    def tokens(self) -> Tokens:
        """The tokens with which a request to `memdb web` reaches this scope, or one below it."""
        return Tokens(self._provider, self._scope)

    def erase(self) -> int:
        """Remove this scope and those below it, all at once. Returns how many records they had."""
        if not self._scope:
            raise InvalidInputError("The root scope cannot be erased. Erase a scope below it, or drop its collections.")
        return scopes.erase(self._provider, self._scope)

    def sweep(self) -> int:
        """Delete the expired records in this scope and those below it. Returns how many there were."""
        swept = expiry.sweep_scope(self._provider, self._scope)
        hooks = [collection.kind.hooks for collection in KINDS.values()]
        return swept + self._provider.write(lambda c: sum(each.sweep(c, self._scope) for each in hooks), self._scope)

    def export(self, folder: Folder, *, progress: Progress | None = None) -> int:
        """Write one snapshot of this scope and those below it to a new folder. Returns how many records it has."""
        return export_folder(self._provider, self._scope, self._reference, folder, progress or no_progress)

    def restore(self, folder: Folder, *, on_conflict: OnConflict = "replace", progress: Progress | None = None) -> int:
        """Add what `export` wrote to this scope and those below it. Returns how many records were written."""
        return restore_folder(self._scope, self._reference, folder, on_conflict, progress or no_progress)

    @long_call()
    def import_history(
        self,
        path: str | os.PathLike[str],
        *,
        name: str = "default",
        tool_output: bool = False,
        embedder: EmbedderArgument = ...,
        language: str | None = None,
        progress: Progress | None = None,
    ) -> ImportReport:
        """Add an export of ChatGPT, Claude, Open WebUI or Claude Code to `messages(name)`, or mem0's to `facts(name)`.

        mem0's memories go to a scope below this one for each `user_id`. Nothing is added twice.
        """

        def opened(collection: type[C], user: str) -> C:
            return (self.scope(user) if user else self)._open(collection, name, embedder, language)

        return import_history(
            path, partial(opened, Messages), partial(opened, Facts), tool_output, progress or no_progress
        )

    def report(self, collection: str | None = None, *, since: date | None = None, all_scopes: bool = False) -> Report:
        """The figures of this scope's collections, or of "KIND/NAME". With `all_scopes`, those below are added in.

        `since` leaves out the experiences before that UTC day.
        """
        found = None if collection is None else parse_label(collection)
        selection = Selection(self._scope, all_scopes, found and (found[0].kind.name, found[1]), since)
        return read_report(self._provider, selection)

    acollections = twin(collections)
    arecall = twin(recall)
    aforget = twin(forget)
    alearn = twin(learn)
    aerase = twin(erase)
    asweep = twin(sweep)
    aexport = twin(export)
    arestore = twin(restore)
    aimport_history = twin(import_history)
    areport = twin(report)

    @contextmanager
    def transaction(self) -> Iterator["Handle"]:
        """Collections whose writes are committed together when the block ends, or not at all if it raises."""
        with transactions.transaction(self._provider, self._scope) as provider:
            yield Handle(self._pool, provider, self._choice, self._scope, self._zone)

    @asynccontextmanager
    async def atransaction(self) -> AsyncIterator["Handle"]:
        """`transaction`, for `async with`."""
        async with transactions.atransaction(self._provider, self._scope) as provider:
            yield Handle(self._pool, provider, self._choice, self._scope, self._zone)

    def using(self, connection: "Connection | Session | AsyncConnection | AsyncSession") -> "Handle":
        """Collections that join the caller's own transaction, through a savepoint. memdb never commits it."""
        return Handle(self._pool, borrow(connection, self._pool.bounds), self._choice, self._scope, self._zone)

    @property
    def _subject(self) -> Scope:
        """What its async calls queue by."""
        return self._scope

    def _open(self, collection: type[C], name: str, embedder: EmbedderArgument, language: str | None) -> C:
        choice = EmbedderChoice.of(embedder, self._choice)
        return collection(self._provider, self._scope, name, choice, language, self._zone)

    def _recalled(self, given: Iterable[Collection[Any] | str] | None) -> Sources:
        if given is None:
            return InScope(self._provider, self._scope, lambda at: self._open(KINDS[at.kind], at.name, ..., None))
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise values.wrong_type("collections", "a list of collections", given)
        opened = (each if isinstance(each, Collection) else self.collection(each) for each in given)
        return list({(each._provider, each._ref.address): each for each in opened}.values())

    def _reference(self, address: Address) -> Reference[Any]:
        if address.kind not in KINDS:
            raise InvalidInputError(f"{address} is of a kind that this release does not know. Upgrade memdb.")
        choice = EmbedderChoice.of(..., self._choice)
        return KINDS[address.kind](self._provider, address.scope, address.name, choice, None, self._zone)._ref
