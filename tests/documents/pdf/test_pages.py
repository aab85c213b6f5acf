from concurrent.futures import ThreadPoolExecutor

import pytest
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.pdfbase import pdfmetrics

from memdb.documents import read_document
from memdb.documents.pdf.pages import read_pages
from memdb.errors import DocumentError
from tests.documents.builders import SCAN, At, lines_at, write_pdf, write_raw_pdf

LEFT = ["The harbour opens at dawn and", "the first boats leave before the", "market has set out its stalls."]
MIDDLE = ["By noon the nets are drying on", "the long wall that faces south", "and shelters the older houses."]
RIGHT = ["At dusk the keeper climbs the", "tower to light the lamp that can", "be seen from both the islands."]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.pdf"


def texts(path):
    """Read in this process: starting the reader's own takes far longer than a page's layout."""
    with path.open("rb") as file:
        return [block.text for block in read_pages(file, None).blocks]


def texts_from_process(path, **options):
    return [block.text for block in read_document(path, **options).blocks]


def test_blocks_keep_their_page_and_heading(path):
    write_pdf(path, ["# Leave\nParents get twenty weeks.", "Ask a month ahead.\n# Travel\nTake the train."])
    assert [(block.text, block.page, block.heading) for block in read_document(path).blocks] == [
        ("Leave", 1, "Leave"),
        ("Parents get twenty weeks.", 1, "Leave"),
        ("Ask a month ahead.", 2, "Leave"),
        ("Travel", 2, "Travel"),
        ("Take the train.", 2, "Travel"),
    ]


@pytest.mark.parametrize("columns", [[LEFT, RIGHT], [LEFT, MIDDLE, RIGHT]])
@pytest.mark.parametrize("drawn", ["by column", "by row", "by uneven row", "backwards"])
def test_columns_are_read_one_after_the_other(path, columns, drawn):
    drop = 8 if drawn == "by uneven row" else 0
    placed = [lines_at(lines, x=30 + 185 * n, y=700 - drop * n) for n, lines in enumerate(columns)]
    groups = {"by column": placed, "backwards": placed[::-1]}.get(drawn) or zip(*placed, strict=True)
    title = At(30, 760, "A day in the life of a small harbour town in the north", 18)
    write_pdf(path, [[title, *(line for group in groups for line in group)]])
    assert texts(path) == [title.text, *map(" ".join, columns)]


def test_tables_are_read_row_by_row(path):
    rows = [
        ["Parental leave for either parent", "twenty weeks at full pay.", "20"],
        ["Sick leave with a doctor's note", "six weeks at full pay, then half.", "6"],
        ["Study leave after two years", "one week for each examination.", "1"],
    ]
    write_pdf(
        path, [[At(40 + 220 * x, 700 - 16 * y, cell) for y, row in enumerate(rows) for x, cell in enumerate(row)]]
    )
    assert texts(path) == [" | ".join(row) for row in rows]


@pytest.mark.parametrize(
    ("lines", "joined"),
    [
        (["Claims are reim-", "bursed monthly."], "Claims are reimbursed monthly."),
        (["It is self-", "service."], "It is self-service."),
        (["An on-call week is an on-", "call week."], "An on-call week is an on-call week."),
        (["Tests for COVID-", "19 are free."], "Tests for COVID-19 are free."),
        (["We visit Baden-", "Baden."], "We visit Baden-Baden."),
        (["员工每年享有十天带薪年", "假，需要提前申请。"], "员工每年享有十天带薪年假，需要提前申请。"),
    ],
)
def test_line_wraps_are_undone(path, lines, joined):
    assert texts(write_pdf(path, [lines_at(lines)])) == [joined]


def test_ligatures_become_letters(path):
    pdfmetrics.registerFont(pdfmetrics.Font("WithLigatures", "Times-Roman", "MacRomanEncoding"))
    write_pdf(path, [[At(72, 700, "The \ufb01rst \ufb02oor.", font="WithLigatures")]])
    assert texts(path) == ["The first floor."]


def test_a_footnote_mark_does_not_change_a_number(path):
    write_pdf(
        path,
        [[At(72, 700, "It costs 250"), At(72 + pdfmetrics.stringWidth("It costs 250", "Helvetica", 11), 707, "1", 6)]],
    )
    assert texts(path) == ["It costs 250^1"]


def test_turned_text_reads_like_upright_text(path):
    assert texts(write_pdf(path, [lines_at(LEFT, y=-100)], rotation=90)) == [" ".join(LEFT)]


def test_a_sentence_that_crosses_pages_stays_on_the_first(path):
    write_pdf(path, [[*lines_at(LEFT[:2]), At(300, 40, "1")], lines_at([LEFT[2], "Gulls follow them out to sea."])])
    assert [(block.text, block.page) for block in read_document(path).blocks] == [
        (" ".join(LEFT), 1),
        ("Gulls follow them out to sea.", 2),
    ]


def test_scanned_pages_are_named_and_blank_ones_are_not(path):
    write_pdf(path, ["Typed.", SCAN, "", [SCAN, At(300, 40, "4")], [SCAN, *lines_at(LEFT)]])
    assert read_document(path).pages_without_text == (2, 4)


@pytest.mark.parametrize("pages", [[SCAN], [SCAN, ""], [[SCAN, At(300, 40, "Scanned by a phone")]]])
def test_a_scan_is_refused(path, pages):
    with pytest.raises(DocumentError, match="scan with no text layer"):
        read_document(write_pdf(path, pages))


def test_a_blank_pdf_is_empty(path):
    assert texts(write_pdf(path, [""])) == []


def test_a_locked_pdf_needs_its_password(path):
    write_pdf(path, ["Salaries."], password="sesame")
    assert texts_from_process(path, password="sesame") == ["Salaries."]
    with pytest.raises(DocumentError, match=r"locked\. Give its password"):
        read_document(path)
    with pytest.raises(DocumentError, match="password is wrong") as caught:
        read_document(path, password="barley")
    assert "barley" not in str(caught.value)


@pytest.mark.parametrize("lock", [None, StandardEncryption("", ownerPassword="owner", canPrint=0)])
def test_a_password_meant_for_another_file_does_no_harm(path, lock):
    assert texts_from_process(write_pdf(path, ["Open."], password=lock), password="sesame") == ["Open."]


@pytest.mark.parametrize("kept", [0, 5, 400])
def test_a_truncated_pdf_is_damaged(path, kept):
    path.write_bytes(write_pdf(path, ["Text."]).read_bytes()[:kept])
    with pytest.raises(DocumentError, match="damaged"):
        read_document(path)


def test_a_pdf_with_too_many_pages_is_refused(path):
    pages = b"<</Type/Pages/Kids[3 0 R]/Count 20001>>"
    path.write_bytes(write_raw_pdf(path, "").read_bytes().replace(b"<</Type/Pages/Kids[3 0 R]/Count 1>>", pages))
    with pytest.raises(DocumentError, match=r"too large.*20,000 pages"):
        read_document(path)


@pytest.mark.parametrize(
    ("limit", "value", "reason"), [("pdf_memory_bytes", 2**27, "128 MiB"), ("pdf_page_seconds", 0, "0 seconds")]
)
def test_a_small_pdf_of_countless_shapes_is_refused(path, thresholds, limit, value, reason):
    thresholds(**{limit: value})
    with pytest.raises(DocumentError, match=f"too large.*{reason}"):
        read_document(write_raw_pdf(path, "1 1 2 2 re f\n" * 1_000_000))


def test_threads_read_long_pdfs_at_once(tmp_path):
    contents = [[f"File {file}, sheet {page}." for page in range(210)] for file in range(2)]
    paths = [write_pdf(tmp_path / f"{number}.pdf", pages) for number, pages in enumerate(contents)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(texts_from_process, paths)) == contents


def cells_at(rows, *, y=700, step=20):
    return [At(72 + 150 * x, y - step * at, cell) for at, row in enumerate(rows) for x, cell in enumerate(row) if cell]


def rows(path):
    return [(block.header, block.text) for block in read_document(path).blocks]


@pytest.mark.parametrize("shift", [0, 90], ids=["set left", "set right"])
def test_an_empty_cell_keeps_its_column(path, shift):
    body = cells_at([["Ana", "111", ""], ["Cy", "", ""], ["Ben", "", "222"], ["", "3", "4"]], y=680)
    body = [At(cell.x + shift * cell.text.isdigit(), cell.y, cell.text) for cell in body]
    write_pdf(path, [[*cells_at([["Name", "Phone", "Fax"]]), *body, At(72, 590, "That is all.")]])
    header = "Name | Phone | Fax"
    expected = [header, "Ana | 111 |", "Cy |  |", "Ben |  | 222", "| 3 | 4"]
    assert rows(path) == [*((header, row) for row in expected), ("", "That is all.")]


def test_a_wrapped_cell_stays_in_its_row(path):
    header, last = cells_at([["Leave", "Terms", "Weeks"]]), cells_at([["Sick", "Half pay", "6"]], y=646)
    wrapped = [At(72, 680, "Study"), *lines_at(["Only after", "two years"], x=222, y=680), At(372, 680, "1")]
    write_pdf(path, [[*header, *wrapped, *last]])
    assert texts(path)[1:] == ["Study | Only after two years | 1", "Sick | Half pay | 6"]


@pytest.mark.parametrize("repeated", [[], [["Name", "Phone", "Fax"]]])
def test_a_table_keeps_its_header_on_the_next_page(path, repeated):
    first = cells_at([["Name", "Phone", "Fax"], ["Ana", "111", "5"]], y=800)
    write_pdf(path, [first, cells_at([*repeated, ["Ben", "", "222"], ["Cy", "3", ""]], y=800)])
    assert rows(path)[-2:] == [("Name | Phone | Fax", "Ben |  | 222"), ("Name | Phone | Fax", "Cy | 3 |")]


@pytest.mark.parametrize("foot", ["{}", "- {} -", "Page {} of 40", "Staff handbook, sheet {}"])
def test_page_numbers_are_left_out_and_running_heads_are_kept_once(path, foot):
    bodies = ["Leave is paid.", "Trains are preferred.", "42", "Laptops are lent."]
    write_pdf(
        path,
        [
            [At(72, 800, "Acme Ltd", 9), At(480, 800, "Internal", 9), At(72, 600, body), At(280, 40, foot.format(n), 9)]
            for n, body in enumerate(bodies, 17)
        ],
    )
    rest_of_foot = ["Staff handbook"] if "Staff" in foot else []
    assert texts(path) == ["Acme Ltd", "Internal", bodies[0], *rest_of_foot, *bodies[1:]]


@pytest.mark.parametrize("y", [800, 40], ids=["head", "foot"])
@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Invoice 100{}", ["Invoice 1001", "Invoice 1002", "Invoice 1003"]),
        ("Data sheet {}", ["Data sheet 1", "Data sheet 2", "Data sheet 3"]),
        ("INV-{}/24", ["INV-1/24", "INV-2/24", "INV-3/24"]),
        ("第{}章", ["第1章", "第2章", "第3章"]),
        ("Order 7{0} - Page {0} of 3", ["Order 71", "Order 72", "Order 73"]),
        ("Handbook | {}", ["Handbook"]),
        ("DRAFT", ["DRAFT"]),
        ("2024", ["2024"]),
    ],
)
def test_a_margin_loses_nothing_but_its_page_number(path, y, written, kept):
    write_pdf(path, [[At(72, y, written.format(n)), At(72, 600, "Pay by transfer.")] for n in (1, 2, 3)])
    with path.open("rb") as file:
        found = [(block.page, block.text) for block in read_pages(file, None).blocks if "Pay" not in block.text]
    assert found == list(enumerate(kept, 1))


def test_a_number_beside_its_label_is_no_page_number(path):
    write_pdf(path, [[*cells_at([["Invoice no.", str(n)]], y=800), At(72, 600, "Pay.")] for n in (1, 2, 3)])
    assert texts(path)[::2] == ["Invoice no. | 1", "Invoice no. | 2", "Invoice no. | 3"]


@pytest.mark.parametrize(
    ("lines", "shown"),
    [
        ([(100, 703, 139), (100, 689, 121)], "~~It is 80 now~~ 95."),
        ([(125, 703, 139)], "It is ~~80~~ now 95."),
        ([(100, 698, 139)], "It is 80 now 95."),
        ([(20, 703, 500)], "It is 80 now 95."),
    ],
    ids=["two lines", "one word", "underline", "rule of a chart"],
)
def test_struck_out_text_is_marked(path, lines, shown):
    drawn = "".join(f"{left} {y} m {right} {y} l S\n" for left, y, right in lines)
    write_raw_pdf(path, f"0.5 w {drawn} BT /F 12 Tf 100 700 Td (It is 80) Tj 0 -14 Td (now 95.) Tj ET")
    assert texts(path) == [shown]


def test_a_heading_that_pages_share_is_no_running_head(path):
    write_pdf(path, [f"# Invoice {number}\nPay within {number * 7} days, by transfer." for number in (1, 2, 3)])
    assert texts(path)[::2] == ["Invoice 1", "Invoice 2", "Invoice 3"]


@pytest.mark.parametrize("joined", ["لا", "\ufefb"], ids=["two letters", "presentation form"])
def test_right_to_left_text_is_in_reading_order(path, joined):
    meanings = {"a": "س", "b": joined, "c": "م", "d": "ر", "e": "ق"}
    write_raw_pdf(path, "BT /F 12 Tf 400 700 Td (cba 2024 ced) Tj ET", meanings)
    assert texts(path) == ["رقم 2024 سلام"]


def test_a_picture_beside_text_is_named(path):
    assert read_document(write_pdf(path, [[SCAN, *lines_at(LEFT)]])).unread == ("pictures: 1",)


def test_a_head_of_two_rows_is_kept_once_and_page_numbers_in_capitals_are_left_out(tmp_path):
    bodies = ["Leave is paid.", "Travel is booked.", "Rooms are shared."]
    head = [At(72, 810, "Acme", 9), At(450, 810, "Edition B", 9), At(72, 798, "Handbook", 9), At(450, 798, "Draft", 9)]
    pages = [[*head, At(72, 700, body), At(290, 30, "I" * number, 9)] for number, body in enumerate(bodies, 1)]
    document = read_document(write_pdf(tmp_path / "a.pdf", pages))
    assert [block.text for block in document.blocks] == [*(line.text for line in head), *bodies]
