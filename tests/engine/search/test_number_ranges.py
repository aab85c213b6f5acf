import pytest

from memdb import Text

VALUES = [-(10**400), -1.5, 0, 5e-324, 2**53, 2**53 + 1, 1e308, 10**400]


@pytest.fixture
def texts(db):
    texts = db.texts(embedder=None)
    texts.add(Text(key=str(n), text="row", metadata={"a": {"b": value}, "b": 7}) for n, value in enumerate(VALUES))
    return texts


def test_ranges_are_exact_where_floats_are_not(texts):
    for position, value in enumerate(VALUES):
        assert texts.count({"metadata.a.b": {"$lt": value}}) == position
        assert texts.count({"metadata.a.b": {"$gt": value}}) == len(VALUES) - position - 1
        assert texts.count({"metadata.a.b": {"$gte": value, "$lte": value}, "metadata.b": {"$lt": 8}}) == 1


def test_ranges_follow_every_kind_of_write(texts, sql):
    texts.update(["0"], set={"metadata.b": 20})
    texts.add([Text(key="1", text="other", metadata={"b": 30})])
    sql("""update memdb.entries set metadata = '{"b": 40}' where key = '2'""")
    texts.delete(["3"])
    assert texts.count({"metadata.b": {"$gt": 10}}) == 3
    assert texts.count({"metadata.b": {"$lt": 10}}) == 4
    assert sql("select count(*) from memdb.numbers") == [(12,)]
    texts.clear()
    assert sql("select count(*) from memdb.numbers") == [(0,)]


def test_optimize_mends_a_damaged_number_index(texts, sql):
    sql("delete from memdb.numbers where value = 7")
    assert texts.count({"metadata.b": {"$lt": 10}}) == 0
    texts.optimize()
    assert texts.count({"metadata.b": {"$lt": 10}}) == len(VALUES)
