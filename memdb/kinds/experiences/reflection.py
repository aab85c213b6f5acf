"""Drawing lessons: read a batch, ask the LLM with nothing held, and write if what it read still stands."""

import itertools
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from memdb.arguments import Where
from memdb.collection import Collection
from memdb.connections.connection import Connection
from memdb.connections.long_calls import long_call
from memdb.engine import reads, values
from memdb.engine.catalog import Catalog
from memdb.engine.learning import outcomes
from memdb.engine.reference import Reference
from memdb.engine.writing.adding import store, write_spool
from memdb.engine.writing.entries import lock_entries
from memdb.engine.writing.validating import spooled
from memdb.errors import ConflictError, InvalidInputError, NotFoundError
from memdb.inference.llms import LLM, as_llm
from memdb.kinds.experiences import unread
from memdb.kinds.experiences.asking import Drawn, Reading, ask_for_lessons
from memdb.kinds.experiences.lessons import ATTEMPTS, LESSONS, ORIGIN, SOURCES, keeps_failing, sources_of
from memdb.records import MAX_SCORE, EntryType, Experience, ExperienceType, Metric

_MOST_EARLIER, _MOST_KNOWN = 3, 5
# The newest are kept, so that a lesson which is confirmed for years stays within the limit of metadata.
_MOST_SOURCES = 200
# After this many batches in a row that changed while they were read, the rest is left to a later call.
_MOST_OVERTAKEN = 3
# A request is searched for by this many of its characters.
_SEARCHED = 1000
_WENT_BADLY: Where = {"$or": [{"exp_type": ExperienceType.FAILURE.value}, {"score": {"$lte": MAX_SCORE // 2}}]}


class Reflected(NamedTuple):
    # Those that were written, new or revised, as they are stored.
    lessons: list[Experience]
    calls: int
    # Whether no unread experience is left.
    done: bool


class _Overtaken(ConflictError):
    """Some of what the LLM read has since been changed, deleted, or reflected on by another."""


@long_call()
def reflect(
    collection: Collection[Experience],
    llm: object,
    *,
    instructions: str | None = None,
    max_calls: int | None = None,
    among: list[int] | None = None,
) -> Reflected:
    """Each batch is written in a transaction of its own, so an error loses none of the earlier ones.

    `among` limits it to the entries of these ids.
    """
    ref = collection._ref
    ref.refuse_in_transaction("reflect")
    if (model := as_llm(llm)) is None:
        raise InvalidInputError("reflect has no LLM. Pass llm=, or set MEMDB_LLM_MODEL to use an endpoint.")
    instructions = None if instructions is None else values.clean_text(instructions, "instructions")
    most = None if max_calls is None else values.clean_integer(max_calls, "max_calls", 0)
    written: dict[object, Experience] = {}
    calls = overtaken = 0
    while batch := ref.provider.read(lambda c: unread.next_batch(c, ref.address, among), primary=True):
        if calls == most or overtaken == _MOST_OVERTAKEN:
            break
        try:
            reading = _read(collection, batch)
            calls += 1
            lessons = _draw(collection, model, reading, batch, instructions)
            written |= {lesson.uuid: lesson for lesson in _write(ref, reading, batch, lessons)}
            overtaken = 0
        except _Overtaken:
            overtaken += 1
    return Reflected(list(written.values()), calls, not batch)


def calls_due(collection: Collection[Experience], among: list[int] | None = None) -> int:
    """How many calls of the LLM `reflect` would make now. For a backlog of thousands it may be some more."""
    ref = collection._ref
    return ref.provider.read(lambda connection: unread.count_batches(connection, ref.address, among), primary=True)


def _read(collection: Collection[Experience], batch: list[list[str]]) -> Reading:
    ref, newest = collection._ref, [copies[0] for copies in batch]
    found = ref.provider.read(lambda c: reads.get_records(c, ref.kind, ref.address, newest), primary=True)
    if len(new := [exp for exp in found if exp]) < len(batch):
        raise _Overtaken
    otherwise = [{"$and": [ATTEMPTS, {"$not": _WENT_BADLY} if _went_badly(exp) else _WENT_BADLY]} for exp in new]
    earlier = _similar(collection, new, otherwise, _MOST_EARLIER)
    known = _similar(collection, new, [LESSONS] * len(new), _MOST_KNOWN)
    try:
        return Reading(new, earlier, [(lesson, collection.usage(str(lesson.uuid))) for lesson in known])
    except NotFoundError:
        raise _Overtaken from None


def _went_badly(exp: Experience) -> bool:
    score = exp.metric and exp.metric.score
    return exp.exp_type is ExperienceType.FAILURE or bool(score and score.val <= MAX_SCORE // 2)


def _similar(
    collection: Collection[Experience], new: list[Experience], filters: Sequence[Where], most: int
) -> list[Experience]:
    """Others that pass each new one's filter. Every request's best comes before any request's second."""
    found = [
        collection.search(exp.req[:_SEARCHED], most + len(new), where={"$and": [_audience_filter(exp), where]})
        for exp, where in zip(new, filters, strict=True)
        if exp.req[:_SEARCHED].strip()
    ]
    seen, audience = {(exp.req, exp.resp, exp.exp_type) for exp in new}, unread.audience_of(new[0])
    others = []
    for exp in (hit.item for rank in itertools.zip_longest(*found) for hit in rank if hit):
        if _is_for(exp, audience) and (identity := (exp.req, exp.resp, exp.exp_type)) not in seen:
            seen.add(identity)
            others.append(exp)
    return others[:most]


def _audience_filter(exp: Experience) -> Where:
    """It may pass too much, so the hits are tested with `_is_for`."""
    if not (audience := unread.audience_of(exp)):
        return {"tag": exp.tag, f"metadata.{ORIGIN}.group": {"$exists": False}}
    labels = {name: value for name, value in _without_sources(audience).items() if name and "." not in name}
    labels[f"{ORIGIN}.group"] = labels.pop(ORIGIN).get("group")
    return {"tag": exp.tag} | {f"metadata.{name}": {"$eq": value} for name, value in labels.items()}


def _is_for(exp: Experience, audience: dict[str, Any]) -> bool:
    return _without_sources(unread.audience_of(exp)) == _without_sources(audience)


def _without_sources(metadata: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metadata.items() if name != SOURCES}


def _draw(
    collection: Collection[Experience], llm: LLM, reading: Reading, batch: list[list[str]], instructions: str | None
) -> list[tuple[Experience | None, Experience]]:
    """Each lesson to write, after the stored one that it revises."""
    began = time.perf_counter()
    reply = ask_for_lessons(llm, reading, instructions)
    blank = _blank_lesson(reading, time.perf_counter() - began)
    keys = [*(copies[::-1] for copies in batch), *([str(exp.uuid)] for exp in reading.earlier)]
    lessons: dict[object, tuple[Experience | None, Experience]] = {}
    for drawn in reply:
        when, do = values.clean_text(drawn.when, "when"), values.clean_text(drawn.do, "do")
        drawn = drawn.model_copy(update={"when": when, "do": do})
        old = _same_lesson(collection, reading, drawn)
        if old is not None and not sources_of(old):
            continue  # it repeats a lesson that a person wrote
        if old is None and drawn.revises and sources_of(named := reading.lessons[drawn.revises - 1][0]):
            old = None if named.uuid in lessons else named
        identity = old.uuid if old else _wording(when, do)
        before = lessons[identity][1] if identity in lessons else old
        cited = [key for number in drawn.from_ or range(1, len(keys) + 1) for key in keys[number - 1]]
        sources = list(dict.fromkeys([*(sources_of(before) if before else []), *cited]))[-_MOST_SOURCES:]
        fields = {"req": when, "resp": do, "metadata": blank["metadata"] | {SOURCES: sources}}
        kept = before.model_dump(include={"uuid", "timestamp", "created_at", "expires_at"}) if before else {}
        lessons[identity] = old, Experience(**blank | fields | kept)
    return list(lessons.values())


def _blank_lesson(reading: Reading, seconds: float) -> dict[str, Any]:
    """The fields that let a lesson be read only by those who could read all that it was drawn from."""
    first, *others = (unread.audience_of(exp) or exp.metadata for exp in reading.shown)
    shared = {name: value for name, value in first.items() if all(name in o and o[name] == value for o in others)}
    # `exp_cache` takes a timed experience with no origin for an unknown caller's, and keeps it from other callers.
    timed = ORIGIN not in shared and any(
        exp.metric and exp.metric.time_cost and exp.entry_type is EntryType.AUTOMATIC for exp in reading.shown
    )
    metric = Metric(time_cost=seconds * 1000) if timed else None
    return {"exp_type": ExperienceType.INSIGHT, "tag": reading.new[0].tag, "metadata": shared, "metric": metric}


def _wording(when: str, do: str) -> tuple[str, ...]:
    return tuple(" ".join(text.casefold().split()).rstrip(".") for text in (when, do))


def _same_lesson(collection: Collection[Experience], reading: Reading, drawn: Drawn) -> Experience | None:
    """A stored lesson in these very words, whether or not the LLM was shown it."""
    like = reading.new[0]
    hits = collection.search(drawn.when, _MOST_KNOWN, where={"$and": [_audience_filter(like), LESSONS]})
    stored = [*(lesson for lesson, _ in reading.lessons), *(hit.item for hit in hits)]
    same = (each for each in stored if _wording(each.req, each.resp) == _wording(drawn.when, drawn.do))
    return next((each for each in same if _is_for(each, unread.audience_of(like))), None)


def _write(
    ref: Reference[Experience],
    reading: Reading,
    batch: list[list[str]],
    lessons: list[tuple[Experience | None, Experience]],
) -> list[Experience]:
    read = [*reading.shown, *(old for old, _ in lessons if old)]
    keys = [key for copies in batch for key in copies]
    stored: list[Experience | None] = []
    failing = {lesson.uuid for lesson, usage in reading.lessons if keeps_failing(usage.helped, usage.failed)}
    # Its failures were those of other advice, and would keep the new out of every prompt.
    renewed = [
        str(new.uuid)
        for old, new in lessons
        if old and old.uuid in failing and _wording(old.req, old.resp) != _wording(new.req, new.resp)
    ]

    def mark(connection: Connection, catalog: Catalog) -> None:
        now = reads.get_records(connection, ref.kind, ref.address, [str(exp.uuid) for exp in read])
        if now != read or unread.mark_read(connection, catalog.id, keys) < len(keys):
            raise _Overtaken

    def write(connection: Connection, catalog: Catalog) -> int:
        mark(connection, catalog)
        outcomes.forget(connection, catalog.id, lock_entries(connection, catalog.id, renewed, None))
        written = write_spool(connection, catalog, ref, spool)
        stored[:] = reads.get_records(connection, ref.kind, ref.address, [str(new.uuid) for _, new in lessons])
        return written

    if not lessons:
        ref.write(mark, exclusive=True)
        return []
    with spooled(ref.kind, [new for _, new in lessons]) as spool:
        store(ref, spool, write, exclusive=True)
    return [lesson for lesson in stored if lesson]
