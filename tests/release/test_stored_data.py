"""What a release stored or exported opens whole, and its searches still find their records."""

import json

import pytest

import memdb
from tests.release import sample
from tests.release.record import load, recordings
from tests.support import audit
from tests.support.commands import memdb_command
from tests.support.databases import run_sql

every_release = pytest.mark.parametrize("recording", recordings(), ids=lambda folder: folder.name)

# These hold the caller's own JSON, where an added key is a change.
_CALLERS_OWN = ("metadata", "parameters", "example")


def differences(released, current, path=""):
    """Later releases add fields and columns, so only the released ones are compared."""
    if "/searches/" in path and isinstance(current, list):
        # Ranking changes from release to release, so only the loss of a hit counts.
        return [f"{path}: lost {key!r}" for key in released if key not in current]
    if isinstance(released, dict) and isinstance(current, dict) and not path.endswith(_CALLERS_OWN):
        parts = [(name, value, current.get(name, "<missing>")) for name, value in released.items()]
    elif isinstance(released, list) and isinstance(current, list) and len(released) == len(current):
        parts = zip(range(len(released)), released, current, strict=True)
    else:
        # Processors round sums of half-precision numbers differently.
        expected = pytest.approx(released, abs=1e-5) if isinstance(released, float) else released
        return [] if current == expected else [f"{path}: was {released!r}, is {current!r}"]
    return [found for name, old, new in parts for found in differences(old, new, f"{path}/{name}")]


def exports(recording):
    return {file.stem.replace(".", "/"): file for file in sorted(recording.glob("exports/*.jsonl"))}


def lines_of(export):
    lines = [json.loads(line) for line in export.read_bytes().splitlines()]
    del lines[0]["_memdb"]["format"]
    if export.name.startswith("facts."):
        # A fact's topic is searched with its text, so its vector may be made anew.
        for line in lines:
            line["_memdb"].pop("vector", None)
        # Two of them have the same time, and a restore puts such records in the order of their keys.
        whole = {"collection": lines[0]["_memdb"].pop("collection"), "records": lines[-1]["_memdb"].pop("records")}
        return [whole, *sorted(lines, key=lambda line: line["key"])]
    return lines


def export_differences(recording, url, folder):
    """Exports show what no verb does: each vector's bits, and each document's hash."""
    found = []
    for label, file in exports(recording).items():
        assert memdb_command("export", label, folder / file.name, "--url", url).status == 0
        found += differences(lines_of(file), lines_of(folder / file.name), label)
    return found


def check_merged_topics(facts):
    """0.2.0 kept "Home" and "home " apart, each with a current fact and a past one."""
    assert [fact.text.split()[-1] for fact in facts.history("home")] == ["Berlin", "Paris", "Oslo", "Lisbon"]
    assert [fact.text for fact in facts.scan() if fact.text.startswith("Lives")] == ["Lives in Lisbon"]
    assert facts.search("Lisbon", 1)[0].item.text == "Lives in Lisbon"


@pytest.fixture
def upgraded(recording, create_database):
    """The URL of the release's database, after today's `migrate`."""
    url = create_database()
    run_sql(url, (recording / "database.sql").read_text(encoding="utf-8"))
    with memdb.connect(url) as db:
        db.migrate()
    return url


@every_release
def test_a_released_database_is_whole(recording, upgraded, tmp_path):
    with memdb.connect(upgraded, embedder=sample.HashEmbedder()) as db:
        assert differences(load(recording, "contents.json"), sample.read_back(db)) == []
    reports = load(recording, "reports.json")
    # The view `usage` shows the searched text, which for a fact now starts with its topic.
    topics = {fact["key"]: fact["topic"] for fact in reports.get("facts", []) if fact["topic"]}
    for row in reports.get("usage", []):
        if row["kind"] == "facts" and row["key"] in topics:
            row["text"] = f"{topics[row['key']]}: {row['text']}"
    assert differences(reports, sample.report_rows(upgraded)) == []
    assert export_differences(recording, upgraded, tmp_path) == []
    assert audit.faults(upgraded) == {}
    assert len(audit.hnsw_indexes(upgraded)) == 1


@pytest.mark.parametrize("recording", recordings()[1:], ids=lambda folder: folder.name)
def test_topics_that_become_one_and_a_fact_that_expired_lose_no_history(upgraded):
    with memdb.connect(upgraded, embedder=sample.HashEmbedder()) as db:
        facts = db.scope(*sample.CAROL).facts()
        check_merged_topics(facts)
        db.sweep()
        assert facts.history("work")[0].text == "Works in Bonn"
        assert facts.count({"topic": "work"}) == 0


@pytest.mark.plain(reason="it downgrades")
@every_release
def test_a_released_database_goes_down_to_its_revision_and_up_again_whole(recording, upgraded, tmp_path):
    with memdb.connect(upgraded, embedder=sample.HashEmbedder()) as db:
        db.texts("notes").add(memdb.Text(key="long", text="The pump hums at night, every night. " * 1000))
        db.migrate(max(load(recording, "migrations.json"))[:4])
        db.migrate()
        db.texts("notes").delete(["long"])
        assert differences(load(recording, "contents.json"), sample.read_back(db)) == []
        if (recording / "acme").exists():
            check_merged_topics(db.scope(*sample.CAROL).facts())
    assert export_differences(recording, upgraded, tmp_path) == []
    assert audit.faults(upgraded) == {}


@every_release
def test_work_goes_on_in_a_released_database(upgraded, tmp_path):
    [(token,)] = run_sql(upgraded, "select token from memdb.frontier where leased_until > now()")
    with memdb.connect(upgraded, embedder=sample.HashEmbedder()) as db:
        assert sample.ingest(db.knowledge("handbook"), tmp_path) == (["manual.md"], "unchanged")
        space = db.search_space("plan")
        assert sorted(claim.node.key for claim in space.claim(5)) == ["lapsed", "leaf"]
        space.complete(memdb.Claim(space.get("held"), token, 60), children=[memdb.Node(key="next")])
        assert [node.key for node in space.children("held")] == ["leaf", "next"]
        indexed = db.texts("indexed")
        assert indexed.add([memdb.Text(key="k00", text="a new gasket"), memdb.Text(key="new", text="gasket")]) == 2
        assert {hit.item.key for hit in indexed.search("gasket", 2)} == {"new", "k00"}
    assert audit.faults(upgraded) == {}


@every_release
def test_released_exports_restore_whole(recording, url, tmp_path):
    for label, file in exports(recording).items():
        added = memdb_command("add", label, file, "--url", url)
        assert added.status == 0, added.err
    if (recording / "acme").exists():
        restored = memdb_command("restore", recording / "acme", "--scope", "acme", "--url", url)
        assert restored.status == 0, restored.err
    expected = load(recording, "contents.json")
    # A node that was claimed is open again after a restore.
    [held] = [node for node in expected["search_space/plan"]["records"] if node["status"] == "claimed"]
    held["status"] = "open"
    with memdb.connect(url, embedder=sample.HashEmbedder()) as db:
        assert differences(expected, sample.read_back(db)) == []
        if (recording / "acme").exists():
            check_merged_topics(db.scope(*sample.CAROL).facts())
    assert export_differences(recording, url, tmp_path) == ["search_space/plan/1/status: was 'claimed', is 'open'"]


@pytest.mark.parametrize("recording", recordings()[-1:])
def test_a_lost_edge_history_vector_or_key_is_noticed(recording, upgraded):
    [table] = audit.hnsw_indexes(upgraded)
    run_sql(upgraded, f"delete from memdb.edges; delete from memdb.past_facts; delete from memdb.{table}")
    with memdb.connect(upgraded, embedder=sample.HashEmbedder()) as db:
        db.skills().update(["prime"], set={"metadata.stray": 1})
        found = "\n".join(differences(load(recording, "contents.json"), sample.read_back(db)))
    for path in (
        "/children/root",
        "/facts/default/histories/pump",
        "/texts/indexed/searches/vector",
        "/skills/default/records/1/metadata",
    ):
        assert path in found
