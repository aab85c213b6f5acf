"""Which rows a filtered update or delete locks, and when it is refused."""

import threading
from concurrent.futures import ThreadPoolExecutor

from memdb import Text
from tests.engine.writing.test_races import deadlocks, together
from tests.support.audit import faults
from tests.support.citus import beside
from tests.support.samples import keys
from tests.support.waiting import lock_waiters, until


def owned(key, user):
    return Text(key=key, text="common words", metadata={"user": user})


def test_tenants_who_add_and_then_write_by_filter_do_not_deadlock(db, url, sql):
    db.texts().add([owned(f"old{user}", user) for user in range(4)])
    all_have_added = threading.Barrier(4, timeout=60)

    def tenant(user):
        with db.transaction() as tx:
            texts, own = tx.texts(), {"metadata.user": user}
            texts.add([owned(f"new{user}", user)])
            all_have_added.wait()
            return texts.delete(where=own) if user % 2 else texts.update(where=own, set={"metadata.seen": True})

    assert together(*(lambda user=user: tenant(user) for user in range(4))) == [2] * 4
    assert keys(db.texts().scan({"metadata.seen": True})) == ["new0", "new2", "old0", "old2"]
    assert (db.texts().count(), faults(url), deadlocks(db, sql)) == (4, {}, 0)


def test_writers_of_other_rows_go_on_beside_an_open_transaction(shared_db, own_name, texts):
    texts.add([owned(user, user) for user in "abc"])
    with ThreadPoolExecutor(1) as thread, shared_db.transaction() as tx:
        tx.texts(own_name).add([owned("open", "b")])
        tx.texts(own_name).update(where={"metadata.user": "a"}, set={"metadata.seen": True})
        assert thread.submit(texts.delete, where={"metadata.user": "b"}).result(60) == 1
        assert thread.submit(texts.add, [owned("d", "d")]).result(60) == 1
        assert thread.submit(texts.delete, ["c", *map(str, range(2000))]).result(60) == 1
    assert keys(texts.scan()) == ["a", "d", "open"]


def test_rows_are_locked_in_key_order_and_tested_again_after_the_wait(db, url):
    texts = db.texts()
    for key in "cba":
        texts.add([owned(key, "old")])
    with ThreadPoolExecutor(1) as thread:
        with db.transaction() as tx:
            tx.texts().update(["b"], set={"metadata.user": "new"})
            deleted = thread.submit(texts.delete, where={"metadata.user": "old"})
            until(lambda: lock_waiters(url))
            assert beside(texts, "select key from memdb.entries for update skip locked") == [("c",)]
        assert deleted.result(60) == 2
    assert keys(texts.scan()) == ["b"]
