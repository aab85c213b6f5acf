"""A span for each verb, by OpenTelemetry's GenAI conventions for memory.

OpenTelemetry is never imported here: only an application that has imported it can have set up a tracer.
"""

import functools
import hashlib
import inspect
import json
import os
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pydantic import BaseModel

_VERBS = {
    "upsert_memory": "add add_folder add_text extract import_history ingest learn reflect remember restore",
    "update_memory": "expire feedback unlearn update",
    "delete_memory": "clear delete forget pop remove sweep",
    "delete_memory_store": "drop erase",
    "search_memory": "about ask get get_many history latest page recall scan search",
}
# A verb for which the conventions have no operation, such as optimize, is named as "memdb.optimize".
_OPERATIONS = {verb: operation for operation, verbs in _VERBS.items() for verb in verbs.split()}
# The conventions renamed the first to the second.
_CAPTURE = ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_CONTENT")
_MOST_RECORDS = 100

# The object whose verb is running. A verb that calls another of the same object makes one span.
_running: ContextVar[object] = ContextVar("memdb_traced", default=None)


class Traced:
    """Each method of a subclass that has an async twin is a verb, and is traced. A twin runs it in a thread."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and name != "transaction" and hasattr(cls, f"a{name}"):
                setattr(cls, name, _traced(member, name))
        # It reads page by page, without calling `scan`.
        if "ascan" in vars(cls):
            setattr(cls, "ascan", _traced(vars(cls)["ascan"], "scan"))  # noqa: B010


def _traced(verb: Callable[..., Any], name: str) -> Callable[..., Any]:
    @functools.wraps(verb)
    def run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        trace = sys.modules.get("opentelemetry.trace")
        # Another thread may be half-way through importing it.
        if not hasattr(trace, "use_span") or trace is None or _running.get() is self:
            return verb(self, *args, **kwargs)
        operation = _OPERATIONS.get(name, f"memdb.{name}")
        attributes = {"gen_ai.operation.name": operation, "gen_ai.provider.name": "memdb", "memdb.verb": name}
        span = trace.get_tracer("memdb").start_span(operation, kind=trace.SpanKind.CLIENT, attributes=attributes)
        if not span.is_recording():
            return verb(self, *args, **kwargs)
        given = _arguments(verb, self, *args, **kwargs)
        span.set_attributes(_request_attributes(self._subject, given))
        outer = _running.set(self)
        try:
            # An exception's message may quote stored text, so only its type is recorded.
            with trace.use_span(span, record_exception=False, set_status_on_exception=False):
                result = verb(self, *args, **kwargs)
        except BaseException:
            with _ending(span):
                raise
        finally:
            _running.reset(outer)
        if name == "scan":
            return _scanned(span, result) if isinstance(result, Iterator) else _ascanned(span, result)
        with _ending(span):
            if name in _OPERATIONS:
                span.set_attributes(_result_attributes(given, result))
        return result

    return run


@contextmanager
def _ending(span: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        span.set_attribute("error.type", type(error).__name__)
        span.set_status(sys.modules["opentelemetry.trace"].StatusCode.ERROR)
        raise
    finally:
        span.end()


def _scanned(span: Any, records: Iterator[Any]) -> Iterator[Any]:
    with _ending(span):
        yield from records


async def _ascanned(span: Any, records: AsyncIterator[Any]) -> AsyncIterator[Any]:
    with _ending(span):
        async for record in records:
            yield record


def _arguments(verb: Callable[..., Any], /, *args: Any, **kwargs: Any) -> dict[str, Any]:
    """By name. Wrong ones are left for the verb to refuse."""
    return dict(zip(inspect.signature(verb).parameters, args, strict=False)) | kwargs


def _captures_content() -> bool:
    return any(os.environ.get(name, "").strip().lower() in ("true", "span_only", "span_and_event") for name in _CAPTURE)


def _request_attributes(subject: Any, given: dict[str, Any]) -> dict[str, Any]:
    """`subject` is a handle's scope, or a collection's address. A scope's names and a key may be personal data."""
    scope, label = (subject.scope, f"/{subject.kind}/{subject.name}") if hasattr(subject, "kind") else (subject, "")
    found = {"gen_ai.memory.store.id": hashlib.sha256(json.dumps(scope).encode()).hexdigest()[:16] + label}
    if _captures_content():
        content = {
            "gen_ai.memory.query.text": given.get("query", given.get("question")),
            "gen_ai.memory.record.id": given.get("key"),
        }
        found |= {"memdb.scope": scope} | {name: text for name, text in content.items() if isinstance(text, str)}
    return found


def _result_attributes(given: dict[str, Any], result: Any) -> dict[str, Any]:
    records = next((listed for name in ("hits", "items") if isinstance(listed := getattr(result, name, 0), list)), None)
    if isinstance(result, list):
        records = [record for record in result if record is not None]
    elif records is None and hasattr(result, "metadata"):
        records = [result]
    count = result if type(result) is int else None if records is None else len(records)
    found: dict[str, Any] = {} if count is None else {"gen_ai.memory.record.count": count}
    if _captures_content():
        written = given.get("items", given.get("text"))
        if records is None and isinstance(written, Sequence | BaseModel | dict):  # an iterator has been used up
            records = list(written[:_MOST_RECORDS]) if isinstance(written, list | tuple) else [written]
        if records is not None:
            spelt = [_record(record) for record in records[:_MOST_RECORDS]]
            found["gen_ai.memory.records"] = json.dumps(spelt, default=str)
    return found


def _record(record: Any) -> dict[str, Any]:
    scored = {"score": record.score} if hasattr(record, "signals") else {}
    content = record.item if scored else record
    return {"content": content.model_dump(warnings=False) if isinstance(content, BaseModel) else content} | scored
