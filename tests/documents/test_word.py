import zipfile

import pytest

from memdb.documents import read_document
from memdb.errors import DocumentError
from tests.documents.builders import paragraph, run, table, write_docx


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.docx"


def texts(path):
    return [block.text for block in read_document(path).blocks]


def test_headings_are_found_by_name_inheritance_and_outline_level(path):
    styles = """
        <w:style w:styleId="1"><w:name w:val="heading 1"/></w:style>
        <w:style w:styleId="Chapter"><w:name w:val="Chapter"/><w:basedOn w:val="1"/></w:style>
        <w:style w:styleId="Titre"><w:name w:val="Titre"/><w:pPr><w:outlineLvl w:val="1"/></w:pPr></w:style>
        <w:style w:styleId="Lead"><w:basedOn w:val="1"/><w:pPr><w:outlineLvl w:val="9"/></w:pPr></w:style>
        <w:style w:styleId="Loop"><w:basedOn w:val="Loop"/></w:style>"""
    body = "".join(paragraph(style, style=style) for style in ["1", "Lead", "Chapter", "Loop", "Titre"])
    body += f'<w:p><w:pPr><w:outlineLvl w:val="0"/></w:pPr>{run("Direct")}</w:p>'
    blocks = read_document(write_docx(path, body, styles=styles)).blocks
    assert [block.heading for block in blocks] == ["1", "1", "Chapter", "Chapter", "Titre", "Direct"]


def test_nested_and_merged_cells_are_read_once(path):
    body = table(
        ['<w:tcPr><w:gridSpan w:val="2"/></w:tcPr>' + paragraph("Wide")],
        ['<w:tcPr><w:vMerge w:val="restart"/></w:tcPr>' + paragraph("Tall"), table([paragraph("A"), paragraph("B")])],
        ["<w:tcPr><w:vMerge/></w:tcPr><w:p/>", paragraph("Last")],
    )
    assert texts(write_docx(path, body)) == ["Wide", "Tall | A | B", "| Last"]


def test_a_text_box_is_read_once_after_its_paragraph(path):
    box = f"<w:txbxContent>{paragraph('Boxed.')}</w:txbxContent>"
    both = f"<mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent>"
    body = f"<w:p>{run('One ')}<w:r>{both}</w:r>{run('sentence.')}</w:p>"
    assert texts(write_docx(path, body)) == ["One sentence.", "Boxed."]


def test_notes_follow_the_paragraph_that_cites_them(path):
    marks = '<w:r><w:footnoteReference w:id="1"/><w:endnoteReference w:id="1"/></w:r>'
    write_docx(
        path,
        f"<w:p>{run('Claim.')}{marks}</w:p>{paragraph('Next.')}",
        footnotes=f'<w:footnote w:id="1">{paragraph("Foot.")}</w:footnote>',
        endnotes=f'<w:endnote w:id="1">{paragraph("End.")}</w:endnote>',
    )
    assert texts(path) == ["Claim.", "Foot.", "End.", "Next."]


def test_text_reads_as_if_all_changes_were_accepted(path):
    body = f"""<w:sdt><w:sdtContent><w:p>
        <w:pPr><w:tabs><w:tab w:pos="720"/></w:tabs></w:pPr>
        <w:hyperlink>{run("Leave")}</w:hyperlink><w:r><w:instrText>PAGEREF x</w:instrText><w:tab/></w:r>
        <w:del><w:r><w:delText>ten</w:delText><w:br/></w:r></w:del><w:ins>{run("twenty")}</w:ins>
        <w:moveFrom>{run(" days")}</w:moveFrom><w:sdt><w:sdtContent>{run(" weeks")}</w:sdtContent></w:sdt>
        </w:p></w:sdtContent></w:sdt>
        <w:tbl><w:tr><w:trPr><w:del/></w:trPr><w:tc>{paragraph("Gone")}</w:tc></w:tr></w:tbl>"""
    assert texts(write_docx(path, body)) == ["Leave\ttwenty weeks"]


def test_headers_and_footers_come_last_without_page_numbers(path):
    write_docx(path, paragraph("Body"), header=paragraph("Draft"), footer=paragraph("Draft") + paragraph("7"))
    assert texts(path) == ["Body", "Draft"]


def test_the_main_part_may_have_any_name(path):
    assert texts(write_docx(path, paragraph("Hello"), main="document2.xml")) == ["Hello"]


def test_a_file_of_pictures_is_refused(path):
    with pytest.raises(DocumentError, match="pictures but no text"):
        read_document(write_docx(path, "<w:p><w:r><w:drawing><blip/></w:drawing></w:r></w:p>"))


@pytest.mark.parametrize("body", ["<w:p>", "<w:sdt>" * 5000 + "</w:sdt>" * 5000], ids=["unclosed", "too deep"])
def test_broken_xml_is_damage(path, body):
    with pytest.raises(DocumentError, match="damaged"):
        read_document(write_docx(path, body))


def test_a_truncated_or_foreign_archive_is_damage(path):
    path.write_bytes(write_docx(path, paragraph("Hello")).read_bytes()[:-40])
    with pytest.raises(DocumentError, match="damaged"):
        read_document(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("notes.txt", "Hello")
    with pytest.raises(DocumentError, match=r"damaged.*no word/document\.xml"):
        read_document(path)


@pytest.mark.parametrize(("name", "limit"), [("word/document.xml", 64), ("word/media/film.mp4", 512)])
def test_a_file_that_unpacks_past_a_limit_is_refused_unread(path, name, limit):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(name, "never parsed")
        archive.getinfo(name).file_size = limit * 2**20 + 1
    with pytest.raises(DocumentError, match=f"unpacked.*too large.*{limit} MiB"):
        read_document(path)
