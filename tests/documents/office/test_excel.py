import re
import zipfile
from datetime import date, datetime

import pytest
from openpyxl import Workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.styles import Font

from memdb.documents import read_document, split_passages
from memdb.errors import DocumentError


@pytest.fixture
def book():
    return Workbook()


@pytest.fixture
def read(book, tmp_path):
    def read():
        book.save(tmp_path / "book.xlsx")
        return read_document(tmp_path / "book.xlsx")

    return read


@pytest.mark.parametrize(
    ("content", "form", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (0.075, "0.0%", "7.5%"),
        (7, '0"%"', "7 %"),
        (5, "0_%", "5"),
        (5, '0.0 "kg"', "5 kg"),
        (12.5, '#,##0.00\\ "zł"', "12.5 zł"),
        (5, '"R$" 0', "5 R$"),
        (-5, '_("$"* #,##0_);_("$"* \\(#,##0\\)', "-5 $"),
        (5, r"_-* #,##0\ _€_-", "5"),
        (1500000, '$0.0,,"M"', "1500000 $"),
        (21340001, r"00000\-0000", "021340001"),
        ("one_x000D_\ntwo", "General", "one\ntwo"),
        (501, "00000", "00501"),
        (12.5, "#,##0.00 [$€-407]", "12.5 €"),
        (date(2024, 2, 1), "dd/mm/yy", "2024-02-01"),
        (datetime.fromisoformat("2024-02-01 09:30"), "d/m/yy h:mm", "2024-02-01 09:30:00"),
        (False, "General", "FALSE"),
        (CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6")), "General", "10^6"),
    ],
)
def test_a_cell_keeps_its_value(book, read, content, form, shown):
    book.active["A1"] = content
    book.active["A1"].number_format = form
    assert read().blocks[-1].text == shown


def test_rows_keep_their_header_below_a_title_and_beside_empty_columns(book, read):
    book.active.title = "Sales"
    for row in [["Net"], [], ["Region", "Q1", "Q2"], ["North", 1, 2], [], ["South", None, 4], [None, 5, 6]]:
        book.active.append([None, *row])
    book.active.merge_cells("B1:D1")
    book.active.merge_cells("B6:B7")
    blocks = read().blocks
    assert {block.heading for block in blocks} == {"Sales"}
    assert [block.text for block in blocks if not block.header] == ["Sales", "Net"]
    assert [block.text for block in blocks[2:]] == [
        "Region | Q1 | Q2",
        "North | 1 | 2",
        "South |  | 4",
        "South | 5 | 6",
    ]


def test_what_is_left_out_is_named(book, read):
    book.active.append(["Sum", "=1+1"])
    book.active["A1"].comment = Comment("Check", "Ann")
    book.create_sheet("Empty")
    book.create_sheet("Draft").sheet_state = "hidden"
    document = read()
    assert [block.text for block in document.blocks] == ["Sheet", "Sum"]
    assert document.unread == ("comments: 1", "formulas without a saved result: 1", "hidden sheets: 1")


def test_a_merge_of_countless_cells_is_refused(book, read):
    book.active.merged_cells.add("A1:XFD1048576")
    with pytest.raises(DocumentError, match=r"too large.*merged cells"):
        read()


def test_a_cell_that_is_struck_out_whole_is_marked(book, read):
    book.active.append(["Price", 80, 95])
    book.active["B1"].font = Font(strike=True)
    assert read().blocks[-1].text == "Price | ~~80~~ | 95"


def test_styles_need_not_list_any_fonts(book, tmp_path):
    book.active["A1"] = "Price"
    book.save(tmp_path / "whole.xlsx")
    with zipfile.ZipFile(tmp_path / "whole.xlsx") as whole, zipfile.ZipFile(tmp_path / "bare.xlsx", "w") as bare:
        for name in whole.namelist():
            bare.writestr(name, re.sub(rb"<(fonts|cellStyles) .*</\1>", b"", whole.read(name)))
    assert read_document(tmp_path / "bare.xlsx").blocks[-1].text == "Price"


def test_a_title_and_struck_cells_are_marked_in_each_passage_of_a_sheet(book, read):
    for row in [["In thousands"], ["Item", "Terms"], ["Pump", "It was free. " * 200]]:
        book.active.append(row)
    book.active["B3"].font = Font(strike=True)
    first, *rest = (passage.trail + passage.text for passage in split_passages(read()))
    assert (first, len(rest) > 1) == ("Sheet\n\nIn thousands\n\nItem | Terms", True)
    assert all(re.fullmatch(r"In thousands\n\nItem: Pump \| Terms: ~~[^~]+~~", text) for text in rest)
