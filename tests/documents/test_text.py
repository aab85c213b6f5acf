import tracemalloc

import pytest

from memdb.documents import read_document, read_text
from memdb.errors import DocumentError, InvalidInputError

CHINESE = ["你好", "年假十天", "# 请假\n\n员工每年享有十天年假。\n\n提前申请。\n"]
WESTERN = [
    "café",
    "Größe",
    "5 €",
    "It’s “fine”",
    "# Congé\n\nLe congé dure seize semaines.\nÇa va très bien.\n",
    "2024",
]


def read(tmp_path, data, **options):
    path = tmp_path / "notes d'été.MD"
    path.write_bytes(data)
    return read_document(path, **options)


def outline(text):
    return [(block.heading, block.text) for block in read_text(text, markdown=True).blocks]


@pytest.mark.parametrize(
    ("text", "legacy"),
    [(text, "gb18030") for text in CHINESE] + [(text, "cp1252") for text in WESTERN],
    ids=lambda value: value[:12],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text, legacy):
    expected = read_text(text, markdown=True)
    assert expected.blocks
    for line_end in ["\n", "\r\n", "\r", "  \n"]:
        saved = text.replace("\n", line_end)
        marked = [("\ufeff" + saved).encode(name) for name in ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"]]
        for data in [saved.encode(), saved.encode(legacy), *marked]:
            assert read(tmp_path, data) == expected, data[:40]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", [CHINESE[2], WESTERN[4]])
def test_utf16_needs_no_byte_order_mark(tmp_path, text, encoding):
    assert read(tmp_path, text.encode(encoding)) == read_text(text, markdown=True)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Отчёт нужно сдать до конца месяца. Подпись обязательна.", "cp1251"),
        ("Отчёт нужно сдать до конца месяца. Подпись обязательна.", "koi8-r"),
        ("請在星期五之前提交申請，並附上收據。", "big5"),
        ("申請は金曜日までに提出してください。", "shift_jis"),
        ("신청서는 금요일까지 제출하세요.", "euc-kr"),
        ("Η αίτηση πρέπει να υποβληθεί σήμερα.", "cp1253"),
    ],
)
def test_a_guessed_encoding_is_named(tmp_path, text, encoding):
    document = read(tmp_path, text.encode(encoding))
    assert document.blocks[0].text == text == text.encode(encoding).decode(document.guessed_encoding)
    assert read(tmp_path, text.encode(encoding), encoding=encoding).guessed_encoding is None


@pytest.mark.parametrize("data", [b"BM25 ranks", "à gogo".encode(), "é".encode("utf-16"), "é".encode("utf-8-sig")])
def test_an_encoding_that_the_bytes_prove_is_no_guess(tmp_path, data):
    assert read(tmp_path, data).guessed_encoding is None


def test_a_byte_order_mark_outranks_the_named_encoding(tmp_path):
    assert read(tmp_path, "café".encode("utf-16"), encoding="gb18030").blocks[0].text == "café"


@pytest.mark.parametrize(
    ("data", "encoding", "reason"),
    [
        (bytes(range(256)) * 8, None, "binary"),
        (bytes(500), None, "binary"),
        (b"caf\xe9 au lait", "utf-8", "undecodable"),
    ],
    ids=["every byte", "zeros", "misnamed"],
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
    [
        "```sh\n# comment\n```",
        "~~~\n```\n# comment\n~~~",
        "    # comment",
        "- ```\n  # comment\n  ```",
        "<!--\n# comment\n-->",
        "- item\n---",
        "---\n# comment\ntitle: Leave\n---\nText",
    ],
)
def test_code_and_front_matter_are_text_not_headings(text):
    blocks = outline(text)
    assert {heading for heading, _ in blocks} == {""}
    assert "\n".join(body for _, body in blocks) == text


def test_plain_text_has_no_headings():
    assert [(block.heading, block.text) for block in read_text("# One", markdown=False).blocks] == [("", "# One")]


PICTURE = "data:image/png;base64," + "iVBORw0KGgo+/" * 2400


@pytest.mark.parametrize(
    ("written", "left"),
    [
        (f"![Floor plan]({PICTURE})", "Floor plan"),
        (f'![Floor plan]({PICTURE} "Level 2")', "Floor plan Level 2"),
        (f"![Floor plan]({PICTURE}\n{'A' * 76}\nAA==)", "Floor plan"),
        (f"![Floor plan][image1]\n\n[image1]: <{PICTURE}>", "![Floor plan][image1]"),
        (f'<img alt="Floor plan" src="{PICTURE}">', '<img alt="Floor plan" src="">'),
        (f"![Floor plan](data:image/svg+xml,{'%3Cg%2F%3E' * 99})", "Floor plan"),
    ],
    ids=["inline", "titled", "wrapped", "by reference", "tag", "percent-encoded"],
)
def test_an_embedded_picture_leaves_its_description(written, left):
    document = read_text(f"{written}\n\nNext.", markdown=True)
    assert ([block.text for block in document.blocks], document.unread) == ([left, "Next."], ("embedded files: 1",))


@pytest.mark.parametrize("table", ["| a | b |\n|:--|--:|\n|   | 1 \\| 2 |", "a | b\n--- | ---\n|| 1 \\| 2"])
def test_a_markdown_table_is_rows_under_a_header(table):
    blocks = read_text(f"Before\n{table}\n# After", markdown=True).blocks
    assert [(block.header, block.text) for block in blocks] == [
        ("", "Before"),
        ("a | b", "a | b"),
        ("a | b", "| 1 \\| 2"),
        ("", "After"),
    ]


@pytest.mark.parametrize(
    "text", ["|h" * 200 + "|\n" + "|-" * 200 + "|\n" + "|a\n" * 2000, "- a\n" * 20_000], ids=["table", "list"]
)
def test_markdown_needs_little_memory(text):
    tracemalloc.start()
    try:
        read_text(text, markdown=True)
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


def test_too_many_paragraphs_are_refused(thresholds):
    thresholds(document_parts=2)
    with pytest.raises(DocumentError, match=r"too large.*more than 2 paragraphs"):
        read_text("a\n\nb\n\nc", markdown=False)


@pytest.mark.parametrize("encoding", [None, "UTF8"])
@pytest.mark.parametrize("text", ["Café in Zürich, crème brûlée. " * 5, "It’s fine. ", "\ufeffCafé ", CHINESE[1]])
@pytest.mark.parametrize("damage", [b"\xff", b"\xe9 Next.", "年".encode()[:2], "é".encode()[:1]])
def test_a_damaged_byte_spoils_only_itself(tmp_path, text, damage, encoding):
    document = read(tmp_path, text.encode() + damage, encoding=encoding)
    assert document == read_text(text + damage.decode(errors="replace"), markdown=True)
    assert (document.guessed_encoding, document.unread) == (None, ("damaged characters: 1",))


@pytest.mark.parametrize("encoding", ["utf-16", "gb18030", "shift_jis"])
def test_a_file_may_be_cut_within_a_character(tmp_path, encoding):
    text = "申請は金曜日までに提出してください。" if encoding == "shift_jis" else "员工每年享有十天年假，需要提前申请。"
    assert read(tmp_path, (text * 3).encode(encoding)[:-1]).blocks[0].text == (text * 3)[:-1] + "\ufffd"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "written",
    [
        "\x1b[31mERROR\x1b[0m",
        "\x1b[2K\x1b[1;38;5;196mERROR\x1b(B\x1b[m\x07",
        "\x1b]0;title\x07\x1b]8;;file:///a\x1b\\ERROR\x1b]8;;\x1b\\",
        "E\bER\bRR\bRO\bOR\bR",
    ],
    ids=["colour", "erase", "link", "typed over"],
)
def test_a_log_is_read_without_its_terminal_codes(tmp_path, written, encoding):
    document = read(tmp_path, (f"{written} café\x1b[1Cfull\n" * 20).encode(encoding))
    assert document.blocks[0].text.split("\n") == ["ERROR café full"] * 20
