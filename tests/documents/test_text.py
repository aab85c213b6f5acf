import pytest

from memdb.documents import read_document, read_text
from memdb.errors import DocumentError, InvalidInputError

ENGLISH = "The office opens at nine and the staff may enter. " * 100
CHINESE = ["你好", "年假十天", "# 请假\n\n员工每年享有十天年假。\n\n提前申请。\n", f"{ENGLISH}会议室在三楼。{ENGLISH}"]
WESTERN = ["café", "Größe", "5 €", "It’s “fine”", "# Congé\n\nÇa va très bien.\nSeñor Müller\n", "BM25 à gogo", "2024"]


def read(tmp_path, data, **options):
    path = tmp_path / "notes d'été.MD"
    path.write_bytes(data)
    return read_document(path, **options)


def outline(text):
    return [(block.heading, block.text) for block in read_text(text, markdown=True).blocks]


@pytest.mark.parametrize(
    ("text", "legacy"),
    [(text, "gb18030") for text in [*CHINESE, "It’s a café — “open”"]] + [(text, "cp1252") for text in WESTERN],
    ids=lambda value: value[:12],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text, legacy):
    expected = read_text(text, markdown=True)
    assert expected.blocks
    for line_end in ["\n", "\r\n", "\r", "  \n"]:
        saved = text.replace("\n", line_end)
        marked = [("\ufeff" + saved).encode(name) for name in ["utf-8", "utf-16-le", "utf-16-be", "gb18030"]]
        for data in [saved.encode(), saved.encode(legacy), *marked]:
            assert read(tmp_path, data) == expected, data[:40]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", [CHINESE[2], WESTERN[4]])
def test_utf16_needs_no_byte_order_mark(tmp_path, text, encoding):
    assert read(tmp_path, text.encode(encoding)) == read_text(text, markdown=True)


def test_an_ambiguous_file_asks_for_its_encoding(tmp_path, monkeypatch):
    # Which bytes chardet finds ambiguous changes with its version, so the tie is given here.
    tie = [{"encoding": name, "confidence": 0.5} for name in ("gb18030", "cp1252")]
    monkeypatch.setattr("chardet.detect_all", lambda data, **options: tie)
    data = "堡; z".encode("gb18030")
    with pytest.raises(DocumentError, match=r"ambiguous.*encoding="):
        read(tmp_path, data)
    assert read(tmp_path, data, encoding="gb18030").blocks[0].text == "堡; z"


def test_a_byte_order_mark_outranks_the_named_encoding(tmp_path):
    assert read(tmp_path, "café".encode("utf-16"), encoding="gb18030").blocks[0].text == "café"


@pytest.mark.parametrize(
    ("data", "encoding", "reason"),
    [
        (bytes(range(256)) * 8, None, "binary"),
        (bytes(500), None, "binary"),
        ("Größe über ".encode() * 9 + b"\xff", None, "undecodable.*position 126"),
        (b"caf\xe9 au lait", "utf-8", "undecodable"),
    ],
    ids=["every byte", "zeros", "damaged UTF-8", "misnamed"],
)
def test_what_is_not_text_is_refused(tmp_path, data, encoding, reason):
    with pytest.raises(DocumentError, match=reason):
        read(tmp_path, data, encoding=encoding)


@pytest.mark.parametrize("name", ["klingon", "zlib", ""])
def test_an_unknown_encoding_is_the_callers_error(tmp_path, name):
    with pytest.raises(InvalidInputError, match="not a text encoding"):
        read(tmp_path, b"hello", encoding=name)


@pytest.mark.parametrize("data", [b"", b" \r\n\r\n", b"\xef\xbb\xbf"])
def test_an_empty_file_has_no_blocks(tmp_path, data):
    assert read(tmp_path, data).blocks == ()


def test_a_stray_nul_or_no_break_space_does_not_spoil_a_file(tmp_path):
    assert read(tmp_path, "of\x00ce\xa0hours".encode()).blocks[0].text == "of\ufffdce hours"


def test_unstorable_characters_are_replaced():
    assert outline("of\x00ce \ud83d") == [("", "of\ufffdce \ufffd")]


def test_markdown_has_both_kinds_of_heading():
    assert outline("Intro\n# One #\nText\n\nThe *[second](to.md)*\n---\n#tag") == [
        ("", "Intro"),
        ("One", "One"),
        ("One", "Text"),
        ("The second", "The *[second](to.md)*"),
        ("The second", "#tag"),
    ]


@pytest.mark.parametrize(
    "text",
    ["```sh\n# comment\n```", "~~~\n```\n# comment\n~~~", "    # comment", "---\n# comment\ntitle: Leave\n---\nText"],
)
def test_code_and_front_matter_are_text_not_headings(text):
    blocks = outline(text)
    assert {heading for heading, _ in blocks} == {""}
    assert "\n".join(body for _, body in blocks) == text


def test_plain_text_has_no_headings():
    assert [(block.heading, block.text) for block in read_text("# One", markdown=False).blocks] == [("", "# One")]
