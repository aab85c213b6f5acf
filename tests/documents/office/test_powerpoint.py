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
