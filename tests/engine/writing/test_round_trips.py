"""How often an add waits for the server, and what happens when statements that travel together go wrong."""

import selectors
import socket
import threading
from contextlib import suppress

import psycopg
import pytest
import sqlalchemy

import memdb
from tests.support.audit import faults
from tests.support.citus import on_citus
from tests.support.embedders import WordEmbedder


def connect_to(host, port):
    if not host.startswith("/"):
        return socket.create_connection((host, port))
    server = socket.socket(socket.AF_UNIX)
    server.connect(f"{host}/.s.PGSQL.{port}")
    return server


@pytest.fixture
def relayed(url):
    """A URL that leads to the test's database through a relay, and all that the server has answered there."""
    with psycopg.connect(url) as direct:
        host, port = direct.info.host, direct.info.port
    answers, ended = bytearray(), threading.Event()

    def relay():
        while not ended.is_set():
            for key, _ in sockets.select(0.05):
                if key.fileobj is listener:
                    client, server = listener.accept()[0], connect_to(host, port)
                    sockets.register(client, selectors.EVENT_READ, (server, bytearray()))
                    sockets.register(server, selectors.EVENT_READ, (client, answers))
                    continue
                other, seen = key.data
                with suppress(OSError):
                    if data := key.fileobj.recv(2**16):
                        seen += data
                        other.sendall(data)
                        continue
                sockets.unregister(key.fileobj)
                key.fileobj.close()

    with socket.create_server(("127.0.0.1", 0)) as listener, selectors.DefaultSelector() as sockets:
        sockets.register(listener, selectors.EVENT_READ)
        thread = threading.Thread(target=relay)
        thread.start()
        address = {"host": "127.0.0.1", "port": listener.getsockname()[1], "query": {"sslmode": "disable"}}
        yield sqlalchemy.make_url(url).set(**address), answers
        ended.set()
        thread.join()
        for key in sockets.get_map().values():
            key.fileobj.close()


@pytest.mark.parametrize("given", [False, True])
def test_adding_a_message_takes_three_round_trips(relayed, embedder, given):
    url, answers = relayed
    text = "We moved to Lisbon in the spring, after a long winter. " * 3 + "Which is the best market there?"
    with memdb.connect(url, embedder=embedder) as db:
        messages, trips = db.scope("ann").messages(), []
        for number in range(7):
            answers.clear()
            vectors = [embedder.embed_query(text)] if given else None
            messages.add(memdb.Message(key=str(number), text=text), vectors=vectors)
            trips.append(answers.count(b"Z\0\0\0\5"))  # ReadyForQuery, which ends a round trip
        assert [message.key for message in messages.history()] == list("0123456")
    # The first adds create the collection and prepare statements. On Citus each goes alone, and a write is marked.
    assert trips[4:] == [(9 if given else 11) if on_citus() else 3] * 3


class Interrupted(WordEmbedder):
    """Runs `meanwhile` once, after an add has read the catalog and before it locks."""

    meanwhile = None

    def embed_documents(self, texts):
        meanwhile, self.meanwhile = self.meanwhile, None
        if meanwhile:
            meanwhile()
        return super().embed_documents(texts)


@pytest.mark.parametrize("change", ["drop", "clear", "reembed", "reindex"])
def test_an_add_whose_collection_changes_while_it_embeds_is_stored_once(db, url, change):
    embedder = Interrupted()
    messages, other = db.messages(embedder=embedder), db.messages()
    messages.add(["first"])
    messages.add(["second"])
    embedder.meanwhile = {
        "drop": other.drop,
        "clear": other.clear,
        "reembed": lambda: other.reembed(WordEmbedder()),
        "reindex": lambda: other.reindex(language="simple"),
    }[change]
    assert messages.add(["running late"]) == 1
    kept = [] if change in {"drop", "clear"} else ["first", "second"]
    assert [message.text for message in messages.history()] == [*kept, "running late"]
    for mode in ("vector", "keyword"):
        assert messages.search("running late", 1, mode=mode)[0].item.text == "running late"
    assert faults(url) == {}


def test_a_failure_among_statements_that_travel_together_is_the_one_reported(db, sql, caplog):
    messages = db.messages()
    messages.add(["first"])
    sql("alter table memdb.entries add constraint short check (length(text) < 10)")
    for _ in range(3):
        with pytest.raises(memdb.DatabaseError, match="short"):
            messages.add(["far too long a text"])
    for text in "abc":
        messages.add([text])
    assert [message.text for message in messages.history()] == ["first", *"abc"]
    assert not caplog.records
