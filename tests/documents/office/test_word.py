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


def test_nested_and_merged_cells_keep_their_columns(path):
    body = table(
        ['<w:tcPr><w:gridSpan w:val="2"/></w:tcPr>' + paragraph("Wide"), paragraph("Sum")],
        ['<w:tcPr><w:vMerge w:val="restart"/></w:tcPr>' + paragraph("Tall"), table([paragraph("A"), paragraph("B")])],
        ["<w:tcPr><w:vMerge/></w:tcPr><w:p/>", paragraph("Last")],
        ['<w:tcPr><w:gridSpan w:val="2"/></w:tcPr><w:p/>', paragraph("7")],
    )
    assert texts(write_docx(path, body)) == ["Wide | Wide | Sum", "Tall | A \\| B |", "Tall | Last |", "|  | 7"]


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
    write_docx(path, paragraph("Body"), header=paragraph("Draft"), footer=paragraph("Draft") + paragraph("Page 7 of 9"))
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


RAISED, LOWERED = (f'<w:vertAlign w:val="{name}script"/>' for name in ("super", "sub"))


def term(tag, text):
    return f"<m:{tag}><m:r><m:t>{text}</m:t></m:r></m:{tag}>"


def equation(tag, **terms):
    return f"<m:oMath><m:{tag}>{''.join(term(*pair) for pair in terms.items())}</m:{tag}></m:oMath>"


@pytest.mark.parametrize(
    ("runs", "shown"),
    [
        (run("10") + run("6", RAISED), "10^6"),
        (run("10") + run("-", RAISED) + run("3", RAISED) + run("5"), "10^-3 5"),
        (run("$250") + run("3", '<w:rStyle w:val="Mark"/>'), "$250^3"),
        (run("2") + run("n+1", '<w:position w:val="8"/>'), "2^(n+1)"),
        (run("1") + run("st", RAISED) + run(" H") + run("2", LOWERED) + run("O"), "1st H2O"),
        (run("101") + run("2", LOWERED), "101_2"),
        (run("80", "<w:strike/>") + run("95", '<w:strike w:val="0"/>'), "~~80~~ 95"),
        (run("3") + equation("f", num="1", den="2"), "3 1/2"),
        (equation("f", num="a+b", den="2"), "(a+b)/2"),
        (equation("rad", e="16"), "√16"),
        (equation("rad", deg="3", e="27"), "27^(1/3)"),
        (equation("sSup", e="10", sup="6"), "10^6"),
        (equation("d", e="x"), "(x)"),
        (equation("nary", sub="0", sup="1", e="x"), "∫_0^1 x"),
        (equation("sSup", e="10", sup="2") + run("5"), "10^2 5"),
        (equation("f", num="6", den="(1)+(2)"), "6/((1)+(2))"),
        (equation("f", num="5", den="2").replace("<m:f>", '<m:f><m:fPr><m:type m:val="noBar"/></m:fPr>'), "5 atop 2"),
        (run("0.") + equation("bar", e="3").replace("<m:e>", '<m:barPr><m:pos m:val="top"/></m:barPr><m:e>'), "0.3̅"),
        (equation("acc", e="p"), "p̂"),
        (run("101") + run("2", '<w:position w:val="-6"/>'), "101_2"),
        (run("10") + run("6", '<w:position w:val="3pt"/>'), "10^6"),
        (run("5 ") + run("m", '<w:rStyle w:val="Greek"/><w:rFonts w:hint="eastAsia"/>') + run("g"), "5 μg"),
        (run("5 ") + '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("g"), "5 μg"),
        (run("\xb3 5 m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "≥ 5 μg"),
    ],
    ids=lambda value: value[-12:],
)
def test_no_number_changes_its_value(path, runs, shown):
    styles = f'<w:style w:styleId="Mark"><w:rPr>{RAISED}</w:rPr></w:style>'
    styles += '<w:style w:styleId="Greek"><w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr></w:style>'
    assert texts(write_docx(path, f"<w:p>{runs}</w:p>", styles=styles)) == [shown]


def test_what_is_left_out_is_named(path):
    body = f'<w:p>{run("Price")}{run("99", "<w:vanish/>")}<w:r><w:sym w:font="Odd" w:char="F041"/></w:r></w:p>'
    body += '<w:altChunk r:id="aFChunk"/>'
    document = read_document(write_docx(path, body, inserted=("a.rtf", "{}"), comments="<w:comment/>", chart=""))
    assert [block.text for block in document.blocks] == ["Price\uf041"]
    assert document.unread == (
        "charts: 1",
        "comments: 1",
        "embedded files: 1",
        "pieces of hidden text: 1",
        "symbols: 1",
    )


@pytest.mark.parametrize("name", ["a.html", "a.txt", "a.mht", "a.docx"])
def test_an_inserted_file_is_read_in_its_place(path, name):
    content = {
        "a.html": "<p>Middle</p>",
        "a.txt": "Middle",
        "a.mht": "Content-Type: text/html\nContent-Transfer-Encoding: quoted-printable\n\n<p>Mid=\ndle</p>",
        "a.docx": write_docx(path, paragraph("Middle")).read_bytes(),
    }[name]
    body = paragraph("First") + '<w:altChunk r:id="aFChunk"/>' + paragraph("Last")
    assert texts(write_docx(path, body, inserted=(name, content))) == ["First", "Middle", "Last"]


def test_clauses_keep_their_automatic_numbers(path):
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (form, text) in enumerate([("upperRoman", "%1."), ("lowerLetter", "%1(%2)"), ("bullet", "o")])
    )
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    body = "".join(
        f'<w:p><w:pPr><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="1"/></w:numPr></w:pPr>{run("x")}</w:p>'
        for depth in (0, 1, 1, 2, 0, 1)
    )
    assert texts(write_docx(path, body, numbering=numbering)) == ["I. x", "I(a) x", "I(b) x", "x", "II. x", "II(a) x"]


def test_headings_have_their_levels(path):
    body = "".join(paragraph("x", style=style) for style in ["Title", "Heading1", "Heading3"])
    assert [block.level for block in read_document(write_docx(path, body)).blocks] == [0, 1, 3]


def field(instruction, form=""):
    start = f'<w:fldChar w:fldCharType="begin"><w:ffData>{form}</w:ffData></w:fldChar>'
    return f'<w:r>{start}<w:instrText>{instruction}</w:instrText><w:fldChar w:fldCharType="end"/></w:r>'


def test_a_form_keeps_its_answers(path):
    box = '<w:checkBox><w:default w:val="0"/>{}</w:checkBox>'.format
    plans = '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Basic"/><w:listEntry w:val="Gold"/></w:ddList>'
    runs = field("FORMCHECKBOX", box("<w:checked/>")) + run(" Yes ") + field("FORMCHECKBOX", box("")) + run(" No, ")
    assert texts(write_docx(path, f"<w:p>{runs}{field('FORMDROPDOWN', plans)}</w:p>")) == ["☒ Yes ☐ No, Gold"]


def test_word_art_is_read_and_fields_that_word_draws_are_named(path):
    runs = field(r" EQ \f(1,2)") + field("SYMBOL 109") + field("PAGE") + '<w:r><textpath string="Draft"/></w:r>'
    document = read_document(write_docx(path, f"<w:p>{run('Cups')}{runs}</w:p>"))
    assert [block.text for block in document.blocks] == ["Cups", "Draft"]
    assert document.unread == ("equation and symbol fields: 2",)


@pytest.mark.parametrize(("charset", "letter"), [("", "=C3=A9"), ("; charset=windows-1252", "=E9")])
def test_an_inserted_web_archive_keeps_its_accents(path, charset, letter):
    content = f"Content-Type: text/html{charset}\nContent-Transfer-Encoding: quoted-printable\n\n<p>Caf{letter}</p>"
    assert texts(write_docx(path, '<w:altChunk r:id="aFChunk"/>', inserted=("a.mht", content))) == ["Café"]
