"""What analyzer 2 takes for the same word, and what it tells apart."""

import itertools

import pytest

from memdb import Text
from tests.support.samples import keys


@pytest.fixture
def stored(shared_db, own_name):
    """Stores texts under themselves as keys, and gives a function from a query to the texts that it finds."""

    def store(*texts, language="english"):
        collection = shared_db.texts(own_name, embedder=None, language=language)
        collection.add(Text(key=text, text=text) for text in texts)
        return lambda query: keys(collection.search(query, 50, mode="keyword"))

    return store


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("english", "étude", "etude"),
        ("french", "études", "etudes"),
        ("spanish", "información", "informacion"),
        ("german", "Häuser", "Hauser"),
        ("german", "Müller", "Mueller"),
        ("german", "Straße", "STRASSE"),
        ("simple", "Straße", "STRASSE"),
        ("simple", "Đường", "duong"),
        ("english", "Łódź", "lodz"),
        ("english", "œuvre", "oeuvre"),
        ("simple", "οδός", "ΟΔΟΣ"),
        ("greek", "καφές", "ΚΑΦΕΣ"),
        ("russian", "ёлка", "елка"),
        ("simple", "Ёлка", "елка"),
        ("russian", "за\u0301мок", "замок"),
        ("arabic", "مُحَمَّد", "محمد"),
        ("simple", "أحمد", "احمد"),
        ("english", "שָׁלוֹם", "שלום"),
        ("turkish", "KIR", "kir"),
        ("english", "ılık", "ILIK"),
    ],
)
def test_either_spelling_finds_both_and_its_own_first(stored, language, one, other):
    found = stored(one, other, "zebra", language=language)
    assert (found(one), found(other)) == ([one, other], [other, one])


@pytest.mark.parametrize(("one", "other"), [("мой", "мои"), ("їжак", "іжак"), ("कुल", "कल"), ("かき", "がぎ")])
def test_a_mark_that_makes_another_letter_counts(stored, one, other):
    found = stored(one, other, language="simple")
    assert (found(one), found(other)) == ([one], [other])


@pytest.mark.parametrize(
    ("language", "text", "query"),
    [
        ("turkish", "IŞIK", "ışık"),
        ("turkish", "İSTANBUL", "istanbul"),
        ("turkish", "LINUX", "linux"),
        ("english", "İzmir", "izmir"),
        ("simple", "λογος", "ΛΟΓΟΣ"),
        ("simple", "کتاب", "كتاب"),
        ("simple", "رقم ٤٢", "42"),
        ("english", "e-mail", "emails"),
        ("english", "Wi\u2011Fi", "wifi"),
        ("english", "user_id", "userid"),
        ("english", "a Node.js-based tool", "nodejs"),
        ("english", "the U.S.A.", "USA"),
        ("english", "O'Brien", "obrien"),
        ("english", "O\u2019Brien", "obrien"),
        ("english", "1,250,000", "1250000"),
    ],
)
def test_a_word_and_its_variant_find_each_other(stored, language, text, query):
    found = stored(text, query, "zebra", language=language)
    assert set(found(text)) == set(found(query)) == {text, query}


def test_an_accented_stop_word_stays_one(stored):
    assert stored("für dich", language="german")("für") == []


def test_invisible_characters_never_cut_a_word(stored):
    texts = [f"Daten{mark}bank" for mark in "\u00ad\u200b\u200c\u200d\u200e\u202c\u2060\ufeff\ufe0f\u034f\U000e0020"]
    found = stored(*texts, "Datenbank")
    assert len(found("Datenbank")) == len(found(texts[0])) == len(texts) + 1
    assert found("bank") == []


def test_symbols_that_make_a_name_count(stored):
    names = ["C", "C++", "C#", "F#", "F", ".NET", "net", "CD4", "CD4+", "Notepad++", "Notepad"]
    found = stored(*(f"We like {name}, mostly." for name in names))
    assert [found(name.lower())[0] for name in names] == [f"We like {name}, mostly." for name in names]
    assert found("C♯") == found("(C#)") == ["We like C#, mostly."]
    assert found("C++17") == ["We like C++, mostly."]
    assert len(found("notepad")) == 2


@pytest.mark.parametrize("form", ["{}.{}.{}", "v{}.{}.{}", "10.{}.{}.{}", "200{}-0{}-0{}", "x{}.x{}.x{}"])
def test_an_identifier_finds_its_own_record_first_and_its_parts_still_match(stored, form):
    identifiers = [form.format(*numbers) for numbers in itertools.product((1, 2, 3), (0, 1, 2), (0, 1, 2))]
    found = stored(*(f"Notes on {identifier}." for identifier in identifiers))
    assert [found(identifier)[0] for identifier in identifiers] == [f"Notes on {each}." for each in identifiers]
    assert len(found(identifiers[0])) > 9


def test_a_version_is_found_inside_a_longer_name(stored):
    found = stored("memdb-1.2.1.tar.gz", "v1.2.2", "1.1.2", "2.2.1", "2.1.1")
    assert [found(query)[0] for query in ("1.2.1", "1.2.2", "V2.1.1")] == ["memdb-1.2.1.tar.gz", "v1.2.2", "2.1.1"]


def test_a_word_is_found_in_every_script_that_has_no_spaces(stored):
    words = {
        "ฐานข้อมูลล่มเมื่อคืนนี้": ["ฐานข้อมูล", "เมื่อคืน", "ฐาน\u200bข้อมูล"],
        "ฉันอยากดื่มน้ำเย็น": ["น้ำ", "ดื่ม"],
        "ຂ້ອຍຮັກພາສາລາວຫຼາຍ": ["ພາສາ", "ລາວ"],
        "ខ្ញុំចូលចិត្តភាសាខ្មែរណាស់": ["ភាសា", "ខ្មែរ"],
        "ကျွန်တော်မြန်မာစာသင်နေတယ်": ["မြန်မာ", "စာ"],
        "ང་ལྷ་སའི་གྲོང་ཁྱེར་ལ་འགྲོ།": ["ལྷ་ས", "གྲོང་ཁྱེར", "ང"],
        "ꦲꦏꦸꦱꦶꦤꦲꦸꦧꦱꦗꦮ": ["ꦗꦮ"],
        "ꆈꌠꉙꁱꂷ": ["ꆈꌠ"],
        "ใช้Redisแทน": ["redis"],
    }
    found = stored(*words)
    expected = {query: [text] for text, queries in words.items() for query in queries}
    assert {query: found(query) for query in expected} == expected


def test_a_stop_word_in_capitals_is_an_acronym(stored):
    found = stored(
        "ask IT for a laptop", "it broke", "the WHO says", "who knows", "the US market", "call us", "THE END"
    )
    assert (found("IT"), found("WHO"), found("US")[0]) == (["ask IT for a laptop"], ["the WHO says"], "the US market")
    assert found("it") == found("who") == []
    assert found("WHERE IS THE LAPTOP") == ["ask IT for a laptop"]


@pytest.mark.parametrize("analyzer", [1, 2])
@pytest.mark.parametrize("pair", ["\u0301\u0316", "\u0e48\u0e38", "\u0651\u064b", "\U0001d185\U0001d165"])
def test_a_long_run_of_marks_is_not_sorted_whole(sql, analyzer, pair):
    # Sorting is what takes quadratic time. It would put all of the second mark before the first.
    text = "a" + pair * 16_000
    [(normalized,)] = sql("select memdb.normalized(%s)", [text])
    assert len(normalized) == 32_000
    assert max(len(list(run)) for _, run in itertools.groupby(normalized)) <= 64
    assert sql("select memdb.lexemes('english', %s, %s) @@ 'word'", [analyzer, f"word {text}"]) == [(True,)]


@pytest.mark.parametrize("unit", ["a.", "1.2 ", "é", "é ", "ก", "\u1039", "a+ ", "IT ", "'\\", "กิ" * 60 + "ิ" * 900])
def test_any_repeated_text_is_stored_and_found(texts, unit):
    texts.add([Text(key="a", text="needle " + unit * (40_000 // len(unit)))])
    assert keys(texts.search("needle", mode="keyword")) == ["a"]


@pytest.mark.parametrize("texts", [("at 10:30", "at 30:10"), ("3/4 cup", "4/3 cup"), ("type A+", "type A-", "type A*")])
def test_numbers_and_letters_that_differ_in_their_marks_are_told_apart(stored, texts):
    found = stored(*texts)
    assert [found(text)[0] for text in texts] == list(texts)
