import pytest

from memdb.documents import read_document, split_passages
from memdb.errors import DocumentError
from tests.documents.builders import shape, write_pptx


def cell(text, merge=""):
    return f"<a:tc {merge}><a:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></a:txBody></a:tc>"


def test_each_slide_is_a_page_under_its_title(tmp_path):
    power = '<a:r><a:t>10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>6</a:t></a:r>'
    rows = [cell("Region") + cell("Sum"), cell("North") + cell("1"), cell("", 'vMerge="1"') + cell("2")]
    path = write_pptx(
        tmp_path / "talk.pptx",
        {"shapes": shape(power) + shape("Growth", "title") + shape("1", "sldNum"), "notes": shape("Smile.", "body")},
        {"shapes": shape("Draft"), "hidden": True},
        {"shapes": "", "picture": True},
        {"shapes": f"<a:tbl>{''.join(f'<a:tr>{row}</a:tr>' for row in rows)}</a:tbl>"},
    )
    document = read_document(path)
    assert [(passage.page, passage.heading, passage.trail + passage.text) for passage in split_passages(document)] == [
        (1, "Growth", "Growth\n\n10^6\n\nSmile."),
        (4, "", "Region | Sum\n\nNorth | 1\n\nNorth | 2"),
    ]
    assert (document.pages_without_text, document.unread) == ((3,), ("hidden slides: 1", "pictures: 1"))


def test_slides_that_are_all_pictures_are_refused(tmp_path):
    with pytest.raises(DocumentError, match="pictures but no text"):
        read_document(write_pptx(tmp_path / "talk.pptx", {"shapes": "", "picture": True}))


def item(text, numbering=None, level=0, start=1):
    bullet = f'<a:buAutoNum type="{numbering}" startAt="{start}"/>' if numbering else ""
    return f'<a:p><a:pPr lvl="{level}">{bullet}</a:pPr><a:r><a:t>{text}</a:t></a:r></a:p>'


def test_list_items_have_the_numbers_that_the_slide_shows(tmp_path):
    items = [
        (item("Stop", "arabicPeriod"), "1. Stop"),
        (item("Wait", "alphaLcParenR", 1), "a) Wait"),
        (item("Look", "alphaLcParenR", 1), "b) Look"),
        (item("", "arabicPeriod") + item("Open", "arabicPeriod"), "2. Open"),
        (item("Slowly", "alphaLcParenR", 1), "a) Slowly"),
        (item("Then"), "Then"),
        (item("Close", "arabicPeriod"), "1. Close"),
        (item("Log", "romanUcParenBoth", start=4), "(IV) Log"),
        (item("Leave", "romanUcParenBoth", start=4), "(V) Leave"),
    ]
    shapes = f"<p:sp><p:txBody>{''.join(xml for xml, _ in items)}</p:txBody></p:sp>"
    blocks = read_document(write_pptx(tmp_path / "talk.pptx", {"shapes": shapes})).blocks
    assert [block.text for block in blocks] == [shown for _, shown in items]


def test_a_list_inherits_its_numbers_from_the_layout(tmp_path):
    start = '<p:sp><p:nvSpPr><p:nvPr><p:ph idx="1"/></p:nvPr></p:nvSpPr><p:txBody>'
    style = '<a:lstStyle><a:lvl1pPr><a:buAutoNum type="alphaUcPeriod"/></a:lvl1pPr></a:lstStyle>'
    end = "</p:txBody></p:sp>"
    slide = {"shapes": start + item("Stop") + item("Open") + end, "layout": start + style + end}
    blocks = read_document(write_pptx(tmp_path / "talk.pptx", slide)).blocks
    assert [block.text for block in blocks] == ["A. Stop", "B. Open"]


def test_a_footer_is_stored_once(tmp_path):
    slides = ({"shapes": shape(text) + shape("Draft", "ftr")} for text in ("One", "Two"))
    blocks = read_document(write_pptx(tmp_path / "talk.pptx", *slides)).blocks
    assert [block.text for block in blocks] == ["One", "Draft", "Two"]
