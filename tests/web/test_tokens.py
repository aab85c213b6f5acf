"""Tokens in Python and on the command line, and `memdb web`."""

import signal
import socket

import httpx2
import psycopg
import pytest

import memdb
from tests.support.commands import start_memdb
from tests.support.databases import run_sql


def test_a_token_is_printed_once_and_only_its_hash_is_stored(run, db, sql):
    made = run("token", "create", "--scope", "acme/alice", "--read-only")
    secret = made.out.strip()
    [listed] = run("token", "list", "--scope", "acme", "--json").json
    assert (listed["scope"], listed["read_only"]) == (["acme", "alice"], True) and listed["id"] in made.err
    assert db.tokens().check(secret).id == listed["id"]
    shown = run("token", "list").out
    assert "acme/alice" in shown and secret not in f"{shown} {listed} {sql('select * from memdb.tokens')}"
    mistaken = run("token", "revoke", secret)
    assert mistaken.status == 1 and secret not in mistaken.err
    assert run("token", "revoke", listed["id"]).status == 0
    assert db.tokens().check(secret) is None


async def test_a_handle_manages_only_the_tokens_of_its_scope_and_below(tenant):
    alice, bob = tenant.scope("alice").tokens(), tenant.scope("bob").tokens()
    above, token = await tenant.tokens().acreate(), await alice.acreate()
    assert token.secret not in repr(token)
    assert [each.scope for each in await tenant.tokens().alist()] == [(), ("alice",)]
    assert (await bob.alist(), await bob.acheck(token.secret)) == ([], None)
    for other in (above, token):
        with pytest.raises(memdb.NotFoundError):
            await bob.arevoke(other.id)


def test_erase_revokes_the_tokens_of_its_scope_and_below_unless_it_is_rolled_back(tenant):
    for names in (["alice"], ["alice", "phone"], ["alicia"]):
        tenant.scope(*names).tokens().create()
    with pytest.raises(ZeroDivisionError), tenant.scope("alice").transaction() as transaction:
        raise ZeroDivisionError(transaction.erase())
    assert len(tenant.tokens().list()) == 3
    tenant.scope("alice").erase()
    assert [token.scope for token in tenant.tokens().list()] == [("alicia",)]


def test_a_writer_manages_tokens_and_a_reporter_cannot_read_them(url, create_role):
    (writer, writers_url), (reporter, reporters_url) = create_role(url), create_role(url)
    run_sql(url, memdb.grants_sql(writer=writer, reporter=reporter))
    with memdb.connect(writers_url) as db:
        assert db.tokens().check(db.tokens().create().secret)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        run_sql(reporters_url, "select * from memdb.tokens")


def test_the_first_run_prints_an_address_that_signs_in_and_logs_nothing_else(url):
    with start_memdb("web", "--port", 0, "--url", url, text=True) as server:
        try:
            address, _, token = server.stdout.readline().strip().partition("/#token=")
            assert address.startswith("http://127.0.0.1:")
            assert httpx2.post(f"{address}/v1/token?token={token}", timeout=30).status_code == 401
            reply = httpx2.post(f"{address}/v1/token", headers={"Authorization": f"Bearer {token}"})
            assert reply.json() == {"scope": [], "read_only": False}
        finally:
            server.send_signal(signal.SIGINT)
        out, err = server.communicate(timeout=30)
    assert (server.returncode, out, err.splitlines()[1:]) == (0, "", ["Stopped."])


def test_a_port_in_use_is_one_plain_error(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = run("web", "--port", taken.getsockname()[1])
    assert (ran.status, ran.out) == (1, "") and "Give another --host or --port" in ran.err
