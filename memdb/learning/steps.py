"""One step of a job, which is at most one call of the LLM."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import uuid4

from memdb.collection import Collection
from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Address, read_catalog
from memdb.engine.kind import LIVE, text_hash
from memdb.engine.reads import ENTRIES_BY_KEY
from memdb.engine.vectors.choice import EmbedderArgument
from memdb.inference.llms import LLM
from memdb.kinds.experiences import reflection, unread
from memdb.kinds.facts.extractor import Extractor
from memdb.kinds.facts.prompt import MOST_TURNS, Prompt
from memdb.kinds.facts.turns import Turn, by_digest
from memdb.kinds.messages.collection import Messages
from memdb.learning.queue import Job
from memdb.records import Message

# Opens the collection at an address, with an embedder and a language as a handle's accessors take them.
Opener = Callable[[Address, EmbedderArgument, str | None], Any]

_MARKS_OF_JOB = "memdb.unlearned u where (u.collection_id, u.session) = (:collection::bigint, :session::text)"
_MOST_MARKS = 1000
# A page of turns ends at about this size.
_PAGE_BYTES = 4 * 2**20
_MESSAGE = Messages.kind


class Step(NamedTuple):
    # The marks that it has dealt with: the hash of each, by its entry's id.
    marks: dict[int, str]
    # Whether the job had no more work when the step began.
    last: bool
    facts: int = 0
    lessons: int = 0


class _Marked(NamedTuple):
    entry_id: int
    hash: str
    # None if it has expired.
    message: Message | None


class Steps:
    def __init__(self, provider: Provider, opener: Opener, instructions: str | None, has_embedder: bool) -> None:
        self._provider, self._open, self._has_embedder = provider, opener, has_embedder
        self._instructions, self._prompt = instructions, Prompt(instructions)

    def take(self, job: Job, llm: LLM) -> Step:
        return self._extract(job, llm) if job.address.kind == "messages" else self._reflect(job, llm)

    def calls_due(self, job: Job) -> int:
        if job.address.kind != "messages":
            return reflection.calls_due(self._open(job.address, ..., None), list(self._marks(job, None)))
        extractor = Extractor(self._facts(job.address), self._prompt)
        return sum(1 for _ in self._prompt.windows(self._every_unread(job, extractor)))

    def split(self, job: Job) -> Job | None:
        """Make the batch of experiences that has just failed a job of its own, so that it holds up no later one."""
        if job.address.kind == "messages" or job.session:
            return None
        among, batch = list(self._marks(job, _MOST_MARKS)), replace(job, session=uuid4().hex, failures=0, strikes=0)

        def move(connection: Connection) -> object:
            return connection.rows(
                f"""update memdb.unlearned set session = :batch::text
                    where (collection_id, session) = (:collection::bigint, '') and entry_id = any (array(
                      select entry_id from memdb.unlearned where (collection_id, session) = (:collection::bigint, '')
                      and entry_id = any (array(select e.id from {ENTRIES_BY_KEY})) for update skip locked))
                    returning 1""",
                collection=job.collection,
                batch=batch.session,
                keys=[key for copies in unread.next_batch(connection, job.address, among) for key in copies],
            )

        return batch if self._provider.write(move) else None

    def _marks(self, job: Job, most: int | None) -> dict[int, str]:
        sql = f"select entry_id, encode(text_hash, 'hex') from {_MARKS_OF_JOB} order by entry_id limit :most::int"
        return {row[0]: row[1] for row in self._rows(job, sql, most=most)}

    def _reflect(self, job: Job, llm: LLM) -> Step:
        marks, experiences = self._marks(job, _MOST_MARKS), self._open(job.address, ..., None)
        done = reflection.reflect(experiences, llm, instructions=self._instructions, max_calls=1, among=list(marks))
        return Step(marks if done.done else {}, done.done and len(marks) < _MOST_MARKS, lessons=len(done.lessons))

    def _extract(self, job: Job, llm: LLM) -> Step:
        page, total = self._page(job, 0)
        extractor = Extractor(self._facts(job.address), self._prompt)
        turns = self._unread(job, extractor, page)
        stated = []
        # Marks of turns that were read already go first, without a call, so that each call gets a full page.
        if turns and (len({turn.message.key for turn in turns}) == len(page) or len(page) == total):
            window = next(self._prompt.windows(turns))
            hashes = {each.message.key: text_hash(each.message.text) for each in page if each.message}
            stated, turns = extractor.read(llm, window, {job.collection: hashes}), turns[len(window) :]
        left = {turn.message.key for turn in turns}
        done = {each.entry_id: each.hash for each in page if each.message is None or each.message.key not in left}
        return Step(done, len(done) == total, facts=len(stated))

    def _every_unread(self, job: Job, extractor: Extractor) -> Iterator[Turn]:
        passed = 0
        while page := self._page(job, passed)[0]:
            yield from self._unread(job, extractor, page)
            passed += len(page)

    def _page(self, job: Job, passed: int) -> tuple[list[_Marked], int]:
        """The session's next marked turns in the order of adding, and how many marks it has in all."""
        rows = self._rows(
            job,
            f"""select {_MESSAGE.selection}, page.entry_id, page.hash, page.total from (
                  select *, sum(bytes) over (order by added_at, entry_id) - bytes bytes_before from (
                    select *, (select octet_length(text) from memdb.entries
                               where (collection_id, id) = (:collection::bigint, first.entry_id)) bytes from (
                      select u.entry_id, encode(u.text_hash, 'hex') hash, count(*) over () total, (
                        select added_at from memdb.messages m
                        where (m.collection_id, m.entry_id) = (u.collection_id, u.entry_id)) added_at
                      from {_MARKS_OF_JOB} order by added_at, u.entry_id limit {MOST_TURNS} offset :passed::int) first
                  ) sized) page
                left join (lateral (
                  select * from memdb.entries e where (e.collection_id, e.id) = (:collection::bigint, page.entry_id)
                  and {LIVE} offset 0) e {_MESSAGE.join}) on true
                where coalesce(bytes_before, 0) < {_PAGE_BYTES} order by page.added_at, page.entry_id""",
            passed=passed,
        )
        page = [_Marked(row[-3], row[-2], None if row[0] is None else _MESSAGE.to_record(row)) for row in rows]
        return page, rows[0][-1] if rows else 0

    def _unread(self, job: Job, extractor: Extractor, page: list[_Marked]) -> list[Turn]:
        if not (said := by_digest([each.message for each in page if each.message])):
            return []
        before = self._rows(
            job,
            f"""select {_MESSAGE.selection} from (
                  select t.entry_id from memdb.spoken_turns t
                  where (t.collection_id, t.session) = (:collection::bigint, :session::text) and t.added_at < (
                    select added_at from memdb.messages
                    where (collection_id, entry_id) = (:collection::bigint, :first::bigint))
                  order by t.added_at desc, t.entry_id + 0 desc limit 1) previous, lateral (
                select * from memdb.entries where (collection_id, id) = (:collection::bigint, previous.entry_id)
                offset 0) e {_MESSAGE.join}""",
            first=page[0].entry_id,
        )
        return extractor.unread(said, _MESSAGE.to_record(before[0]) if before else None)

    def _facts(self, messages: Address) -> Collection[Any]:
        """A new collection is made like that of the messages, since a learner's defaults are not the application's."""
        address, language = Address("facts", messages.name, messages.scope), None
        embedder: EmbedderArgument = ...
        found, like = self._provider.read(lambda c: (read_catalog(c, address), read_catalog(c, messages)), primary=True)
        if found is None and like is not None:
            language = like.language
            if not self._has_embedder:
                embedder = like.source.embedder if like.source and like.source.loadable else None
        facts: Collection[Any] = self._open(address, embedder, language)
        return facts

    def _rows(self, job: Job, sql: str, **more: Any) -> list[tuple[Any, ...]]:
        parameters = {"collection": job.collection, "session": job.session} | more
        return self._provider.read(lambda connection: connection.rows(sql, **parameters), primary=True)
