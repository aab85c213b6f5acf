import pytest

from memdb.documents import read_document, split_passages
from memdb.documents.delimited import Row, parse_delimited
from memdb.errors import DocumentError

CLEAN = 'name,city,price\n"Lee, Ann",Oslo,"1,5"\nBo,,"2,5"\n'


def read(tmp_path, text, name="file.csv"):
    (tmp_path / name).write_bytes(text.encode())
    return read_document(tmp_path / name)


@pytest.mark.parametrize("name", ["file.csv", "file.TSV"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        "sep=,\n" + CLEAN,
        "name;city;price\nLee, Ann;Oslo;1,5\nBo;;2,5",
        "name\tcity\tprice\nLee, Ann\tOslo\t1,5\nBo\t\t2,5",
        "name | city | price\nLee, Ann | Oslo | 1,5\nBo | | 2,5",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, name):
    [passage] = split_passages(read(tmp_path, text, name))
    assert passage.text == "name | city | price\n\nLee, Ann | Oslo | 1,5\n\nBo |  | 2,5"


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("title", ["In thousands of EUR\n\n", "In thousands of EUR,,\n"])
def test_a_title_stands_in_each_passage_of_its_table(tmp_path, title, separator):
    document = read(tmp_path, (title + "item,city,price\n" + "Pump,Oslo,3\n" * 100).replace(",", separator))
    passages = [passage.trail + passage.text for passage in split_passages(document)]
    assert (len(passages) > 1, document.unread) == (True, ())
    assert all(text.startswith("In thousands of EUR\n\nitem | city | price\n\nPump") for text in passages)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("name\nAnn\nLee, Bo\nCy", ["name", "Ann", "Lee, Bo", "Cy"]),
        ('name\n"Lee, Ann"\n"Lee, Bo"', ["name", "Lee, Ann", "Lee, Bo"]),
        ("name,notes\nAnn,\nBo,\nCy,late", ["name | notes", "Ann |", "Bo |", "Cy | late"]),
        (",2024\nOslo,7", ["| 2024", "Oslo | 7"]),
        ('size\tpart\n"5 inch\tbolt\n7\tnut', ["size | part", '"5 inch | bolt', "7 | nut"]),
        ('a,b\n"x|y","one\ntwo"', ["a | b", "x\\|y | one\ntwo"]),
        ("", []),
    ],
)
def test_an_unusual_table_loses_no_row(tmp_path, text, rows):
    assert [block.text for block in read(tmp_path, text).blocks] == rows


def test_rows_know_their_lines():
    table = parse_delimited(["Title\n", "\n", "a;b\n", '1;"x\n', 'y"\n', "2;z\n"])
    assert (table.titles, table.header) == ([Row(1, ["Title"])], Row(3, ["a", "b"]))
    assert list(table.rows) == [Row(4, ["1", "x\ny"]), Row(6, ["2", "z"])]


@pytest.mark.parametrize(
    ("text", "reason"),
    [('a,b\n1,2\n3,"open\n5,6\n', "quote on line 3 is never closed"), ("a,b\n" + "a," * 20_000, "16,384 columns")],
    ids=["quote", "columns"],
)
def test_a_table_that_cannot_be_read_is_refused(tmp_path, text, reason):
    with pytest.raises(DocumentError, match=reason):
        read(tmp_path, text)
