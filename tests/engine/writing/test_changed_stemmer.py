from memdb import Text
from tests.support.audit import faults


def test_adding_unchanged_text_after_the_stemmer_changed_keeps_the_index_right(db, sql, url):
    sql("create text search configuration public.ours (copy = english)")
    texts = db.texts(language="ours")
    texts.add([Text(key="a", text="running quickly")])
    sql("alter text search configuration public.ours alter mapping for asciiword with simple")
    texts.add([Text(key="a", text="running quickly")])
    assert not faults(url)
    texts.delete(["a"])
    assert sql("select count(*) from memdb.postings") == [(0,)]
