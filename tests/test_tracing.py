"""Spans of verbs, read from OpenTelemetry's own SDK."""

import json
import subprocess
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import memdb


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # OpenTelemetry lets a process set its provider only once.
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


@pytest.fixture
def alice(shared_db, own_name):
    return shared_db.scope(own_name, "alice@example.com")


def test_each_verb_makes_one_span_named_by_the_conventions(alice, spans):
    facts = alice.facts()
    facts.add(["Likes tea", "Has a cat"])
    key = facts.remember("Lives in Lisbon").key
    facts.search("Lisbon", k=1)
    facts.get(key)
    facts.update([key], set={"pinned": True})
    facts.delete([key])
    facts.count()
    alice.erase()
    seen = [(s.name, s.attributes["memdb.verb"], s.attributes.get("gen_ai.memory.record.count")) for s in spans()]
    assert seen == [
        ("upsert_memory", "add", 2),
        ("upsert_memory", "remember", 1),
        ("search_memory", "search", 1),
        ("search_memory", "get", 1),
        ("update_memory", "update", 1),
        ("delete_memory", "delete", 1),
        ("memdb.count", "count", None),
        ("delete_memory_store", "erase", 2),
    ]
    assert all(s.attributes["gen_ai.operation.name"] == s.name and s.kind is trace.SpanKind.CLIENT for s in spans())
    first, last = (spans()[n].attributes["gen_ai.memory.store.id"] for n in (0, -1))
    assert first == f"{last}/facts/default"


async def test_an_async_verb_is_a_child_of_the_callers_span(alice, spans):
    with trace.get_tracer("agent").start_as_current_span("turn") as turn:
        await alice.messages().aadd(["hello"])
        await alice.arecall("hello")
        assert len([message async for message in alice.messages().ascan()]) == 1
    assert [(s.attributes["memdb.verb"], s.parent.span_id) for s in spans()[:-1]] == [
        (verb, turn.get_span_context().span_id) for verb in ("add", "recall", "scan")
    ]


def test_the_span_of_a_scan_ends_with_its_last_record(alice, spans):
    alice.texts().add(["one", "two"])
    records = alice.texts().scan()
    next(records)
    assert len(spans()) == 1
    assert len(list(records)) == 1
    assert spans()[-1].attributes["memdb.verb"] == "scan"


def test_no_span_has_a_text_a_key_or_a_scopes_name_even_after_an_error(alice, spans):
    alice.facts().add(memdb.Fact(key="zebra-key", text="Takes zebrafinch pills", topic="zebra"))
    alice.recall("zebrafinch")
    with pytest.raises(memdb.NotFoundError, match="zebra-missing"):
        alice.facts().usage("zebra-missing")
    everything = "".join(span.to_json() for span in spans())
    assert "zebra" not in everything and "alice" not in everything
    assert (spans()[-1].status.status_code, spans()[-1].attributes["error.type"]) == (
        trace.StatusCode.ERROR,
        "NotFoundError",
    )


@pytest.mark.parametrize("name, value", [("MESSAGE_CONTENT", "true"), ("CONTENT", "SPAN_ONLY")])
def test_text_is_recorded_once_that_is_turned_on(alice, spans, monkeypatch, name, value):
    monkeypatch.setenv(f"OTEL_INSTRUMENTATION_GENAI_CAPTURE_{name}", value)
    alice.texts().add(["a zebrafinch sings"])
    [hit] = alice.texts().search("zebrafinch")
    added, searched = (span.attributes for span in spans())
    assert json.loads(added["gen_ai.memory.records"]) == [{"content": "a zebrafinch sings"}]
    [found] = json.loads(searched["gen_ai.memory.records"])
    assert (found["content"]["text"], found["score"]) == ("a zebrafinch sings", hit.score)
    assert (searched["gen_ai.memory.query.text"], searched["memdb.scope"][1]) == ("zebrafinch", "alice@example.com")


def test_opentelemetry_is_not_imported_for_an_application_that_does_not_use_it(shared_url, own_name):
    program = f"""
import sys, memdb
scope = memdb.connect({shared_url!r}, embedder=None).scope({own_name!r})
scope.facts().remember("Likes tea")
print(len(scope.facts().search("tea")), [name for name in sys.modules if name.startswith("opentelemetry")])"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "1 []\n"
